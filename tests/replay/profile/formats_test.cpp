// Every format gives the same profile, and a bad file is refused by name.
#include <sqlite3.h>

#include "core/text/file.hpp"
#include "profile_files.hpp"

namespace plait::replay::profile {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

/// Two ranks gather 8 MB in 2 ms, after rank 0 has waited 3 ms for rank 1.
class Formats : public ProfileFiles {
 protected:
  static WrittenCall gather(Rank rank) {
    return {"allGather__007_0_1@5007", rank == 0 ? 1.0 : 4.0, rank == 0 ? 5.0 : 2.0, 4, 0, 1.5};
  }
  static double start_us(Rank rank) { return epoch_us + gather(rank).start * 1e3; }

  static void expect_the_gather(const Profile& profile, SizeBasis basis = SizeBasis::transfers) {
    ASSERT_EQ(profile.calls.size(), 1);
    const MeasuredCall& call = profile.calls.front();
    EXPECT_EQ(call.collective.op, Op::allgather);
    EXPECT_EQ(call.bytes, 8'000'000);
    EXPECT_EQ(call.basis, basis);
    EXPECT_THAT(profile.group_of(call).members, ElementsAre(0, 1));
    EXPECT_THAT(call.own, is_ms(2));
    EXPECT_THAT(call.parts.at(0).wait, is_ms(3));
    EXPECT_THAT(call.parts.at(1).wait, is_ms(0));
  }

  void write_database(const std::string& file, const std::string& sql) const {
    write(file, "");
    sqlite3* connection = nullptr;
    ASSERT_EQ(sqlite3_open(path(file).c_str(), &connection), SQLITE_OK);
    EXPECT_EQ(sqlite3_exec(connection, sql.c_str(), nullptr, nullptr, nullptr), SQLITE_OK)
        << sqlite3_errmsg(connection);
    sqlite3_close(connection);
  }

  /// `tables` starts the tables' names. A cluster's rows have a rank, and some other column names.
  static std::string analysis_sql(const std::string& tables, const std::vector<Rank>& ranks) {
    const bool is_cluster = tables.starts_with("Cluster");
    std::string sql = fmt::format(
        "PRAGMA journal_mode = WAL;"
        "CREATE TABLE {0}Time ({1}, hccl_op_name, group_name, start_timestamp, {2}, step);"
        "CREATE TABLE {0}Bandwidth ({1}, hccl_op_name, group_name, {3}, transit_size, "
        "transit_time, "
        "package_size, step);",
        tables, is_cluster ? "rank_id" : "type", is_cluster ? "elapsed_time" : "elapse_time",
        is_cluster ? "band_type" : "transport_type");
    for (const Rank rank : ranks) {
      sql += fmt::format(
          "INSERT INTO {0}Time VALUES ({1}, 'Total Op Info', '', 0, 9, 'step1'), ({1}, {2}, "
          "{3:.3f}, {4}, 'step1');"
          "INSERT INTO {0}Bandwidth VALUES ({1}, {2}, 'HCCS', 4, 1.5, 3, 'step1'), "
          "({1}, {2}, 'HCCS', 4, 1.5, 1, 'step1'), ({1}, {2}, 'SDMA', 4, 1.5, 0, 'step1');",
          tables, rank, "'hcom_allGather__007_0_1', '5007'", start_us(rank), gather(rank).elapsed);
    }
    return sql;
  }

  static std::string trace_json(Rank rank) {
    return fmt::format(
        R"json([{{"ph": "X", "name": "hcom_allGather_", "cat": "cpu_op", "pid": 1, "tid": 1, "ts": "{0:.3f}", "dur": 9}},
        {{"ph": "X", "name": "ProfilerStep#1", "cat": "cpu_op", "pid": 1, "tid": 1, "ts": "{0:.3f}", "dur": 9000}},
        {{"name": "Computing", "pid": 3, "tid": 0, "ts": "{0:.3f}", "dur": 1000, "ph": "X"}},
        {{"name": "hcom_allGather__007_0_1", "pid": 2, "tid": 0, "ts": "{1:.3f}", "dur": {2},
          "args": {{"data_type": "BFP16", "alg_type": "MESH-RING", "count": 2000000}}, "ph": "X"}},
        {{"name": "Memcpy", "pid": 2, "tid": 1, "ts": "{1:.3f}", "dur": 1500, "ph": "X",
          "args": {{"src rank": {3}, "dst rank": {4}, "size(Byte)": 4000000, "link type": "HCCS"}}}}])json",
        epoch_us, start_us(rank), gather(rank).elapsed * 1e3, rank, 1 - rank);
  }
};

TEST_F(Formats, Text) {
  for (const Rank rank : {0, 1}) write_calls(rank, {gather(rank)});
  expect_the_gather(load());
}

TEST_F(Formats, AnalysisDatabaseLeavesNoFileBehind) {
  for (const Rank rank : {0, 1}) {
    write_output(rank, "analysis.db", "");
    write_database(output(rank) + "analysis.db", analysis_sql("CommAnalyzer", {rank}));
  }
  expect_the_gather(load());
  EXPECT_FALSE(std::filesystem::exists(path(output(0) + "analysis.db-shm")));
}

TEST_F(Formats, ClusterDatabasesOldAndNew) {
  for (const std::string tables : {"ClusterCommAnalyzer", "ClusterCommunication"}) {
    write_database("a?b#c%/cluster_analysis.db", analysis_sql(tables, {0, 1}));
    expect_the_gather(load());
  }
}

TEST_F(Formats, ClusterJson) {
  write("cluster_analysis_output/cluster_communication.json",
        fmt::format(R"json({{"(0, 1)": {{"step1": {{"hcom_{}": {{"0": {}, "1": {}}}}}}}}})json",
                    gather(0).name, call_json(gather(0)), call_json(gather(1))));
  write("cluster_analysis_output/cluster_step_trace_time.csv",
        "Step,Type,Index,Computing,Communication(Not Overlapped),Free\n1,rank,0,1000,5000,500\n"
        "1,rank,1,4000,2000,0\n1,stage,\"(0, 1)\",4000,5000,500\n");
  expect_the_gather(load());
  EXPECT_THAT(load().measured, is_ms(6.5));
}

TEST_F(Formats, TraceStatesSizeTypeAndLinks) {
  for (const Rank rank : {0, 1}) write_output(rank, "trace_view.json", trace_json(rank));
  const Profile profile = load();
  expect_the_gather(profile, SizeBasis::stated);
  EXPECT_EQ(profile.step, 1);
  EXPECT_EQ(profile.calls.at(0).collective.type, DataType::bf16);
  EXPECT_THAT(profile.links.at(0).time, is_ms(1.5));
  EXPECT_THAT(profile.timelines.at(1).events.at(0).compute, is_ms(1));
  EXPECT_THAT(profile.timelines.at(1).events.at(0).idle, is_ms(3));
}

TEST_F(Formats, TraceAddsArgumentsToTheText) {
  for (const Rank rank : {0, 1}) write_calls(rank, {gather(rank)});
  write_output(1, "trace_view.json", R"({"traceEvents": )" + trace_json(1) + "}");
  expect_the_gather(load(), SizeBasis::stated);
}

TEST_F(Formats, ProfilerDatabase) {
  for (const Rank rank : {0, 1}) {
    write_database(
        fmt::format("worker{}/ascend_pytorch_profiler.db", 7 - rank),
        fmt::format(
            "CREATE TABLE STRING_IDS (id, value); CREATE TABLE RANK_DEVICE_MAP (rankId);"
            "CREATE TABLE ENUM_HCCL_DATA_TYPE (id, name); CREATE TABLE META_DATA (name, value);"
            "CREATE TABLE COMMUNICATION_OP (opName, groupName, startNs, endNs, dataType, count);"
            "INSERT INTO STRING_IDS VALUES (1, 'hcom_allGather__097_0_1'), (2, 'group_name_5');"
            "INSERT INTO RANK_DEVICE_MAP VALUES ({}); INSERT INTO ENUM_HCCL_DATA_TYPE VALUES (4, "
            "'FP32');"
            "INSERT INTO COMMUNICATION_OP VALUES (1, 2, {:.0f}, {:.0f}, 4, 1000000);"
            R"(INSERT INTO META_DATA VALUES ('parallel_group_info',
                       '{{"group_name_5": {{"group_name": "tp", "global_ranks": [0, 1]}}}}');)",
            rank, start_us(rank) * 1e3, (epoch_us + 6000) * 1e3));
  }
  expect_the_gather(load(), SizeBasis::stated);
  EXPECT_EQ(load().groups.at(0).kind, Parallelism::tensor);
}

TEST_F(Formats, OneRanksFolderOrAnyFileOfIt) {
  for (const Rank rank : {0, 1}) write_calls(rank, {gather(rank)});
  for (const std::string& part :
       {home(1), output(1), output(1) + "communication.json", home(1) + "profiler_info_1.json"}) {
    EXPECT_TRUE(is_profile(path(part)));
    const Profile profile = load(part);
    EXPECT_THAT(profile.timelines, ElementsAre(testing::Key(1))) << part;
    EXPECT_EQ(profile.calls.at(0).bytes, 8'000'000);
    EXPECT_THAT(profile.notes, Contains(HasSubstr("Give the folder above")));
  }
}

TEST_F(Formats, RenamedFilesAreKnownByContent) {
  write("slow job.txt", trace_json(0));
  write("step.yaml", "ranks: 2\nsteps: []\n");
  EXPECT_EQ(load("slow job.txt").calls.at(0).bytes, 8'000'000);
  EXPECT_FALSE(is_profile(path("step.yaml")));
}

TEST_F(Formats, TablesAsSpreadsheetsSaveThem) {
  write_output(0, "kernel_details.csv",
               "\xEF\xBB\xBFKernels of rank 0\r\n\r\nop name;task type;task start time(us);task "
               "duration(us)\r\n"
               "Add;AI_CORE;1700000000000000,5;1250,5\r\n;;;\r\n");
  EXPECT_THAT(load().measured, is_ms(1.2505));
  write_output(0, "kernel_details.csv", "Name,Start Time(us),Duration(us)\nAdd,1.76425E+15,2\n");
  EXPECT_THAT(error_of(), AllOf(HasSubstr("kernel_details.csv:2"), HasSubstr("spreadsheet")));
}

TEST_F(Formats, Level0NamesTheSetting) {
  write_output(
      0, "kernel_details.csv",
      "Name,Accelerator Core,Start Time(us),Duration(us)\nhcom_allReduce__868_0_1,HCCL,5,2\n");
  write(home(0) + "profiler_info_0.json",
        R"({"config": {"experimental_config": {"_profiler_level": "Level0"}}, "rank_id": 0})");
  EXPECT_THAT(error_of(),
              AllOf(HasSubstr("profiled at Level0"), HasSubstr("ProfilerLevel.Level1")));
}

TEST_F(Formats, AnUnparsedFolderNamesTheParser) {
  write(home(0) + "profiler_info_0.json", R"({"rank_id": 0})");
  EXPECT_THAT(error_of(), HasSubstr("torch_npu.profiler.profiler.analyse"));
}

TEST_F(Formats, TwoRunsAreNotMixed) {
  write_calls(0, {gather(0)});
  std::filesystem::copy(path(home(0)), path("again"), std::filesystem::copy_options::recursive);
  EXPECT_THAT(error_of(), HasSubstr("both hold the same step of rank 0"));
}

TEST_F(Formats, EveryTruncationOfATraceIsRefused) {
  const std::string whole = trace_json(0);
  for (std::size_t length = 1; length < whole.size(); length += 7) {
    write("trace_view.json", whole.substr(0, length));
    EXPECT_THAT(error_of(), HasSubstr("trace_view.json: it is cut short")) << length;
  }
}

TEST_F(Formats, ATruncatedDatabaseIsRefused) {
  write_database("analysis.db", analysis_sql("CommAnalyzer", {0}));
  std::filesystem::resize_file(path("analysis.db"), 5000);
  EXPECT_THAT(error_of(), HasSubstr("analysis.db: the database is cut short"));
}

struct BadFile {
  const char* name;
  const char* file;
  const char* contents;
  const char* cause;
};

class BadFiles : public ProfileFiles, public testing::WithParamInterface<BadFile> {};

TEST_P(BadFiles, AreRefusedByName) {
  write(GetParam().file, GetParam().contents);
  EXPECT_THAT(error_of(), AllOf(HasSubstr(GetParam().file), HasSubstr(GetParam().cause)));
}

INSTANTIATE_TEST_SUITE_P(
    Profile, BadFiles,
    testing::Values(
        BadFile{"Empty", "communication.json", "", "it is empty"},
        BadFile{"NotJson", "communication.json", "<html></html>", "not JSON"},
        BadFile{"OtherJson", "communication.json", R"({"email": "yes"})", "not the profiler's"},
        BadFile{
            "NoStart", "communication.json",
            R"json({"hcom_allReduce__1_1": {"Communication Time Info": {"Elapse Time(ms)": 1}}})json",
            "has no 'Start Timestamp(us)'"},
        BadFile{"NegativeTime", "kernel_details.csv",
                "Name,Start Time(us),Duration(us)\nAdd,5,-2\n", "-2 is not a plausible duration"},
        BadFile{"CutRow", "kernel_details.csv",
                "Name,Start Time(us),Duration(us),Cores\nAdd,5,20,\nAdd,9,2", "cut short"},
        BadFile{"OtherTable", "kernel_details.csv", "a,b\n1,2\n", "not the profiler's table"},
        BadFile{
            "GpuTrace", "trace_view.json",
            R"({"traceEvents": [{"ph": "X", "cat": "kernel", "name": "ncclKernel", "ts": 1, "dur": 2}]})",
            "no kernel or collective of an NPU"},
        BadFile{"NotSqlite", "analysis.db", "version https://git-lfs.github.com/spec/v1\n",
                "not an SQLite database"}),
    [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace plait::replay::profile

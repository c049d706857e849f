// The profiler's SQLite files. Tables and columns are looked up by name, since they vary by
// release.
#include <fmt/core.h>
#include <sqlite3.h>

#include <algorithm>
#include <filesystem>
#include <initializer_list>
#include <memory>
#include <set>
#include <sstream>
#include <tuple>

#include "plait/error.hpp"
#include "replay/profile/files/fields.hpp"
#include "replay/profile/files/readers.hpp"

namespace plait::replay::profile {
namespace {

[[noreturn]] void fail_with(sqlite3* connection) {
  switch (sqlite3_errcode(connection)) {
    case SQLITE_NOTADB: throw InputError("it is not an SQLite database");
    case SQLITE_CORRUPT:
      throw InputError("the database is cut short or damaged; copy or export it again");
    default:
      throw InputError(fmt::format("SQLite cannot read it: {:.200}", sqlite3_errmsg(connection)));
  }
}

/// The rows of a query. A column that the result lacks reads as empty, or as 0.
class Query {
 public:
  Query(sqlite3* connection, const std::string& sql) : connection_(connection) {
    sqlite3_stmt* prepared = nullptr;
    if (sqlite3_prepare_v2(connection, sql.c_str(), -1, &prepared, nullptr) != SQLITE_OK) {
      fail_with(connection);
    }
    statement_.reset(prepared);
    for (int column = 0; column < sqlite3_column_count(prepared); ++column) {
      columns_.emplace(sqlite3_column_name(prepared, column), column);
    }
  }

  bool next() {
    const int status = sqlite3_step(statement_.get());
    if (status != SQLITE_ROW && status != SQLITE_DONE) fail_with(connection_);
    return status == SQLITE_ROW;
  }

  bool has(std::string_view column) const { return columns_.contains(column); }
  void require(std::initializer_list<std::string_view> columns) const {
    for (const std::string_view column : columns) {
      if (!has(column)) throw InputError(fmt::format("a table lacks the column '{}'", column));
    }
  }
  std::string text(std::string_view column) const {
    const auto found = columns_.find(column);
    if (found == columns_.end()) return {};
    const unsigned char* const value = sqlite3_column_text(statement_.get(), found->second);
    return value == nullptr ? "" : reinterpret_cast<const char*>(value);
  }
  double number(std::string_view column) const {
    const auto found = columns_.find(column);
    return found == columns_.end() ? 0 : sqlite3_column_double(statement_.get(), found->second);
  }

 private:
  using Statement =
      std::unique_ptr<sqlite3_stmt,
                      std::integral_constant<decltype(&sqlite3_finalize), sqlite3_finalize>>;

  sqlite3* connection_;
  Statement statement_;
  std::map<std::string, int, std::less<>> columns_;
};

class DatabaseReader {
 public:
  explicit DatabaseReader(sqlite3* connection) : connection_(connection) {
    // Views are left out: a file's own queries could take any time.
    for (Query row(connection, "SELECT name FROM sqlite_master WHERE type = 'table'");
         row.next();) {
      tables_.push_back(row.text("name"));
    }
  }

  Records read() && {
    read_analysis();
    if (has("STRING_IDS")) read_profiler_tables();
    if (!knew_a_table_) {
      throw InputError("it is an SQLite database, but has none of the profiler's tables");
    }
    return std::move(records_);
  }

 private:
  bool has(std::string_view table) const { return std::ranges::count(tables_, table) > 0; }

  /// Calls `take` on each row of whichever of the tables there are.
  template <class Take>
  void for_rows(std::initializer_list<std::string_view> tables, Take take) {
    for (const std::string_view table : tables) {
      if (!has(table)) continue;
      knew_a_table_ = true;
      for (Query row(connection_, fmt::format("SELECT * FROM {}", table)); row.next();) take(row);
    }
  }

  static Rank rank_in(const Query& row, std::string_view column) {
    if (!row.has(column)) return own_rank;
    if (const auto rank = rank_of(row.number(column))) return *rank;
    throw InputError(fmt::format("{} is not a plausible rank", row.number(column)));
  }
  static std::string full_name(const Query& row) {
    const std::string group = row.text("group_name");
    return row.text("hccl_op_name") + (group.empty() ? "" : '@' + group);
  }

  /// The tables of analysis.db, and those of cluster_analysis.db, which add a rank to each row.
  void read_analysis() {
    for_rows({"CommAnalyzerTime", "ClusterCommAnalyzerTime", "ClusterCommunicationTime"},
             [&](const Query& row) { add_call(row); });
    for_rows(
        {"CommAnalyzerBandwidth", "ClusterCommAnalyzerBandwidth", "ClusterCommunicationBandwidth"},
        [&](const Query& row) { add_transfers(row); });
    for_rows({"CommAnalyzerMatrix"}, [&](const Query& row) { add_link(row, false); });
    for_rows({"ClusterCommAnalyzerMatrix", "ClusterCommunicationMatrix"},
             [&](const Query& row) { add_link(row, true); });
    for_rows({"StepTraceTime", "ClusterStepTraceTime"}, [&](const Query& row) {
      if (row.has("type") && row.text("type") != "rank") return;
      const auto time = [&](const char* column) {
        return duration_of(std::max(0.0, row.number(column)), microsecond);
      };
      records_.ranks[rank_in(row, "index")].step_times[step_number(row.text("step"))] = {
          time("computing"), time("overlapped"), time("communication_not_overlapped"),
          time("free")};
    });
    for_rows({"CommunicationGroup", "CommunicationGroupMapping"}, [&](const Query& row) {
      if (row.text("group_name").empty()) return;
      GroupRecord& group = records_.groups[group_id(row.text("group_name"))];
      group.role = row.text("pg_name");
      if (row.text("type") != "p2p") group.seen = ranks_of(row.text("rank_set"));
    });
  }

  void add_call(const Query& row) {
    const std::optional<CallName> name = parse_call_name(full_name(row));
    const char* const elapsed = row.has("elapse_time") ? "elapse_time" : "elapsed_time";
    row.require({"hccl_op_name", "start_timestamp", elapsed});
    if (!name) return;
    const Rank rank = rank_in(row, "rank_id");
    std::vector<CallRecord>& calls = records_.ranks[rank].calls;
    // A cluster's table may list a call once for each set of ranks.
    if (!places_.try_emplace({rank, row.text("step"), full_name(row)}, calls.size()).second) return;
    calls.push_back({.name = *name,
                     .step = step_number(row.text("step")),
                     .start = timestamp_of(row.number("start_timestamp"), microsecond),
                     .duration = duration_of(row.number(elapsed), millisecond),
                     .signal_wait = duration_of(row.number("wait_time"), millisecond),
                     .lists_transfers = true});
  }

  /// There is a row for each size of transfer, and each repeats the sums of its kind of link.
  void add_transfers(const Query& row) {
    const Rank rank = rank_in(row, "rank_id");
    const auto place = places_.find({rank, row.text("step"), full_name(row)});
    if (place == places_.end()) return;
    const std::string link = row.text(row.has("band_type") ? "band_type" : "transport_type");
    Transfers* const sums = transfers_named(records_.ranks[rank].calls[place->second], link);
    if (sums == nullptr) return;
    sums->largest = std::max(sums->largest, bytes_of(row.number("package_size"), megabyte));
    if (!summed_.emplace(rank, place->second, link).second) return;
    sums->bytes += bytes_of(row.number("transit_size"), megabyte);
    sums->time += duration_of(row.number("transit_time"), millisecond);
  }

  void add_link(const Query& row, bool is_global) {
    std::optional<LinkRecord> link = link_named(full_name(row));
    const std::optional<Rank> from = rank_of(row.number("src_rank"));
    const std::optional<Rank> to = rank_of(row.number("dst_rank"));
    if (!link || !from || !to) return;
    link->step = step_number(row.text("step"));
    link->from = *from;
    link->to = *to;
    link->is_global = is_global;
    link->is_rdma = is_rdma(row.text("transport_type"));
    link->bytes = bytes_of(row.number("transit_size"), megabyte);
    link->time = duration_of(row.number("transit_time"), millisecond);
    records_.ranks[is_global ? *from : own_rank].links.push_back(*link);
  }

  using Names = std::map<double, std::string>;

  /// A table that gives numbers their meaning.
  Names names_in(std::string_view table, std::string_view column) {
    Names names;
    for_rows({table}, [&](const Query& row) { names[row.number("id")] = row.text(column); });
    return names;
  }

  /// The tables of the profiler's own database, which hold what the trace does.
  void read_profiler_tables() {
    strings_ = names_in("STRING_IDS", "value");
    RankRecords& rank = records_.ranks[own_rank];
    for_rows({"RANK_DEVICE_MAP"},
             [&](const Query& row) { records_.rank = rank_of(row.number("rankId")); });
    for_rows({"STEP_TIME"}, [&](const Query& row) {
      rank.step_starts[timestamp_of(row.number("startNs"), nanosecond)] =
          step_number(row.text("id"));
    });
    read_metadata();
    read_kernel_tasks(rank);
    read_operators(rank);
    read_operator_tasks(rank);
  }

  static Kernel span_in(const Query& row) {
    return {timestamp_of(row.number("startNs"), nanosecond),
            duration_of(row.number("endNs") - row.number("startNs"), nanosecond)};
  }

  /// Its values are the members of profiler_metadata.json.
  void read_metadata() {
    for_rows({"META_DATA"}, [&](const Query& row) {
      const std::string key = row.text("name");
      if (key != "parallel_group_info" && key != "distributed_args" && key != "ENV_VARIABLES")
        return;
      std::istringstream json(fmt::format("{{\"{}\": {}}}", key, row.text("value")));
      Records stated = read_settings(json);
      records_.groups.merge(stated.groups);
      records_.variables.merge(stated.variables);
      records_.world_size = std::max(records_.world_size, stated.world_size);
    });
  }

  void read_kernel_tasks(RankRecords& rank) {
    if (!has("TASK") || !has("COMPUTE_TASK_INFO")) return;
    Query row(connection_,
              "SELECT name, startNs, endNs FROM TASK JOIN COMPUTE_TASK_INFO USING (globalTaskId)");
    while (row.next()) {
      if (!is_communication_kernel(strings_[row.number("name")]))
        rank.kernels.push_back(span_in(row));
    }
  }

  void read_operators(RankRecords& rank) {
    Names types = names_in("ENUM_HCCL_DATA_TYPE", "name");
    for_rows({"COMMUNICATION_OP"}, [&](const Query& row) {
      const auto name = parse_call_name(strings_[row.number("opName")]);
      if (!name) return;
      const Kernel span = span_in(row);
      CallRecord call{.name = *name, .start = span.start, .duration = span.duration};
      if (row.has("groupName")) call.name.group = group_id(strings_[row.number("groupName")]);
      set_arguments(call, types[row.number("dataType")], row.number("count"));
      if (const auto size = rank_of(row.number("rankSize")); size > 0) {
        records_.groups[call.name.group].size = *size;
      }
      rank.calls.push_back(call);
    });
  }

  /// The tasks show who is in each group. Their times are in analysis.db.
  void read_operator_tasks(RankRecords& rank) {
    Names link_types = names_in("ENUM_HCCL_LINK_TYPE", "name");
    std::map<std::tuple<double, Rank, Rank>, bool> uses_rdma;
    for_rows({"COMMUNICATION_TASK_INFO"}, [&](const Query& row) {
      const std::optional<Rank> from = rank_of(row.number("srcRank"));
      const std::optional<Rank> to = rank_of(row.number("dstRank"));
      if (!from || !to) return;
      uses_rdma[{row.number("groupName"), *from, *to}] |=
          is_rdma(link_types[row.number("linkType")]);
    });
    for (const auto& [key, over_rdma] : uses_rdma) {
      const auto& [group, from, to] = key;
      rank.links.push_back(
          {.group = group_id(strings_[group]), .from = from, .to = to, .is_rdma = over_rdma});
    }
  }

  sqlite3* connection_;
  std::vector<std::string> tables_;
  bool knew_a_table_ = false;
  Records records_;
  Names strings_;
  /// By rank, step and name: a call's index among those of its rank.
  std::map<std::tuple<Rank, std::string, std::string>, std::size_t> places_;
  /// The rank, call and kind of link whose sums have been added.
  std::set<std::tuple<Rank, std::size_t, std::string>> summed_;
};

}  // namespace

Records read_database(sqlite3* connection) { return DatabaseReader(connection).read(); }

Records read_database(const std::string& path) {
  // Without `immutable`, SQLite creates files beside a database that was written in WAL mode, and
  // fails where it may not. If that log is there already, it may hold rows, and must be read.
  std::error_code ignored;
  const std::uintmax_t logged = std::filesystem::file_size(path + "-wal", ignored);
  std::string uri = "file:";
  for (const unsigned char letter : path) uri += fmt::format("%{:02X}", letter);
  if (ignored || logged == 0) uri += "?immutable=1";

  sqlite3* opened = nullptr;
  const int status =
      sqlite3_open_v2(uri.c_str(), &opened, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, nullptr);
  const std::unique_ptr<sqlite3, decltype(&sqlite3_close)> connection(opened, sqlite3_close);
  if (status != SQLITE_OK) fail_with(opened);
  return read_database(opened);
}

}  // namespace plait::replay::profile

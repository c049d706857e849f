// Probe, tune and restart, on the virtual CANN.
#include <gmock/gmock.h>

#include "cli/run_plait.hpp"

namespace plait::cli {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class Degraded : public RunsPlait {
 protected:
  Ran bench(const std::string& variables, int ranks, const std::string& arguments) const {
    return shell(variables + " plait run -t real.yaml -n " + std::to_string(ranks) +
                 " -- plait-bench --iters 2 --warmup 1 " + arguments);
  }

  /// plait-bench checks the result before it gives a time.
  double time_of_allgather(const std::string& variables) const {
    const Ran ran = bench(variables, 4, "--op allgather --bytes 32MiB");
    EXPECT_EQ(ran.status, 0) << ran.err;
    return std::stod(ran.out.substr(ran.out.rfind(',') + 1));
  }

  std::string probed(const std::string& topology, int ranks) const {
    write("real.yaml", topology);
    const Ran ran = bench("", ranks, "--probe --bytes 16MiB");
    EXPECT_EQ(ran.status, 0) << ran.err;
    return ran.out;
  }

  void tune_for_a_slow_link() const {
    write(
        "real.yaml",
        "{product: atlas-800t-a2, servers: [4], faults: [{link: [0, 1], bandwidth_factor: 0.25}]}");
    ASSERT_EQ(plait("tune -t real.yaml --op allgather --bytes 32MiB -o table.yaml").status, 0);
  }

  Ran predict_with_table(const std::string& arguments) const {
    return plait("predict --op allgather --bytes 32MiB --tuning-file table.yaml " + arguments);
  }
};

TEST_F(Degraded, ProbingAndTuningRecoverWhatTheLinksAllow) {
  write(
      "probed.yaml",
      probed(
          "{product: atlas-800t-a2, servers: [4], faults: [{link: [1, 3], bandwidth_factor: 0.2}]}",
          4));
  ASSERT_EQ(plait("tune -t probed.yaml --op allgather --bytes 32MiB -o table.yaml").status, 0);
  // Rank 1 takes in three shares over 2.2 links, and not one share over 0.2 of a link.
  const double possible = (1 / 0.2) / (3 / 2.2);
  const double tuned = time_of_allgather("PLAIT_MODE=auto PLAIT_TUNING_FILE=table.yaml");
  EXPECT_GT(time_of_allgather("PLAIT_MODE=vendor") / tuned, 0.8 * possible);
}

TEST_F(Degraded, TheProbeNamesTheSlowPartsAndNoOthers) {
  const std::string found = probed(
      "{product: atlas-800t-a2, servers: [3, 3], faults: [{nic: 4, bandwidth_factor: 0.5}, "
      "{link: [0, 2], bandwidth_factor: 0.25}]}",
      6);
  EXPECT_THAT(found, ContainsRegex("servers: \\[3, 3\\]\nfaults:\n"
                                   "  - \\{link: \\[0, 2\\], bandwidth_factor: 0.2[45][0-9]*\\}\n"
                                   "  - \\{nic: 4, bandwidth_factor: 0.(5|49|50)[0-9]?\\}\n$"));
}

TEST_F(Degraded, TheProbeFindsASlowPort) {
  EXPECT_THAT(
      probed("{product: atlas-800t-a3, servers: [6], faults: [{port: 3, bandwidth_factor: 0.2}]}",
             6),
      ContainsRegex("faults:\n  - \\{port: 3, bandwidth_factor: 0.(19|2)[0-9]*\\}\n$"));
}

TEST_F(Degraded, TheProbeWarnsIfAllNicsAreSlow) {
  EXPECT_THAT(probed("{product: atlas-800t-a2, servers: [2, 2], faults: [{server: 1, "
                     "bandwidth_factor: 0.25}]}",
                     4),
              HasSubstr("Warning: most network links move only"));
  EXPECT_THAT(probed("{product: atlas-800t-a2, servers: [2, 2]}", 4),
              testing::AllOf(HasSubstr("faults: []"), Not(HasSubstr("Warning"))));
}

TEST_F(Degraded, AJobRunsRoundADeadLinkAtSizesThatWereNotTuned) {
  write("real.yaml",
        "{product: atlas-800t-a2, servers: [4], faults: [{link: [0, 1], down_at: 0}]}");
  ASSERT_EQ(plait("tune -t real.yaml --bytes 1MiB -o table.yaml").status, 0);
  const std::string sweep = "--op allreduce,alltoall,broadcast,allgather --bytes 4KiB,4MiB";
  const Ran ran = bench("PLAIT_MODE=auto PLAIT_TUNING_FILE=table.yaml", 4, sweep);
  EXPECT_EQ(ran.status, 0) << ran.err;
  EXPECT_EQ(bench("PLAIT_MODE=auto", 4, sweep).status, 1);
}

TEST_F(Degraded, ADamagedTableIsRefusedBeforeAnyRankStarts) {
  tune_for_a_slow_link();
  const std::string intact = read("table.yaml");
  std::string changed = intact;
  char& letter = changed[changed.size() - 40];
  letter = letter == 'A' ? 'B' : 'A';
  for (const auto& [table, cause] :
       {std::pair(changed, "the schedule is damaged"),
        std::pair(intact.substr(0, intact.size() - 20), "the schedule is damaged"),
        std::pair(intact.substr(0, intact.find("    npus")), "schedule 0 is missing")}) {
    write("table.yaml", table);
    const Ran ran =
        shell("PLAIT_TUNING_FILE=table.yaml plait run -t real.yaml -n 4 -- echo started");
    EXPECT_EQ(ran.status, 2);
    EXPECT_EQ(ran.out, "");
    EXPECT_THAT(ran.err, HasSubstr(cause));
  }
}

TEST_F(Degraded, ATableForAnotherClusterIsRefused) {
  tune_for_a_slow_link();
  for (const char* other :
       {"{product: atlas-800t-a2, servers: [3]}", "{product: atlas-800t-a2, servers: [2, 2]}",
        "{product: ascend-950, servers: [4]}"}) {
    write("other.yaml", other);
    const Ran ran = predict_with_table("-t other.yaml");
    EXPECT_EQ(ran.status, 2);
    EXPECT_THAT(ran.err, HasSubstr("its schedules were made for 4 ranks")) << other;
  }
  // The library checks it too, for jobs that another launcher starts.
  write("real.yaml", "{product: atlas-800t-a2, servers: [2, 2]}");
  const Ran ran = shell(
      "plait run -t real.yaml -n 4 -- env PLAIT_TUNING_FILE=table.yaml plait-bench --bytes 4KiB");
  EXPECT_EQ(ran.status, 1);
  EXPECT_THAT(ran.err, HasSubstr("its schedules were made for 4 ranks"));
}

TEST_F(Degraded, AGroupOnOtherNpusDoesNotTakeTheSchedules) {
  write("real.yaml", "{product: atlas-800t-a2, faults: [{link: [0, 1], bandwidth_factor: 0.25}]}");
  ASSERT_EQ(
      plait("tune -t real.yaml --ranks 0-3 --op allgather --bytes 32MiB -o table.yaml").status, 0);
  EXPECT_THAT(predict_with_table("-t real.yaml --ranks 0-3").out, HasSubstr("forest"));
  EXPECT_THAT(predict_with_table("-t real.yaml --ranks 4-7").out,
              testing::AllOf(HasSubstr("plait"), Not(HasSubstr("forest"))));
}

}  // namespace
}  // namespace plait::cli

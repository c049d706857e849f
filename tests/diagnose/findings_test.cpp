// Each finding, on a profile that is simulated with its cause. A saving is checked against a second
// simulation of the job, without that cause.
#include <gmock/gmock.h>

#include "core/base/arithmetic.hpp"
#include "core/topology/load.hpp"
#include "diagnose/diagnose.hpp"
#include "diagnose/simulated_profile.hpp"
#include "diagnose/step_time.hpp"
#include "replay/profile/profile_files.hpp"

namespace plait::diagnose {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Cluster a2(int servers, const std::string& fault = "") {
  return parse_cluster(
      fmt::format("{{product: atlas-800t-a2, servers: {}, faults: [{}]}}", servers, fault));
}

class Findings : public replay::profile::ProfileFiles {
 protected:
  /// Returns the step's time.
  Seconds simulate(const SimulatedJob& job, const Cluster& cluster) {
    std::filesystem::remove_all(path("job"));
    const Seconds step = write_simulated_profile(job, cluster, path("job"));
    profile_ = replay::profile::load_profile(path("job"), {.cluster = cluster});
    diagnosis_ = diagnose(profile_, cluster, {.algorithm = "stock"});
    return step;
  }
  Seconds step_without_profile(const SimulatedJob& job, const Cluster& cluster) const {
    return write_simulated_profile(job, cluster, path("other"));
  }

  std::vector<std::string> faults() const {
    std::vector<std::string> subjects;
    for (const Finding& finding : diagnosis_.findings) {
      if (is_fault(finding.kind)) subjects.push_back(finding.subject);
    }
    return subjects;
  }
  Finding finding(FindingKind kind) const {
    const auto found = std::ranges::find(diagnosis_.findings, kind, &Finding::kind);
    return found == diagnosis_.findings.end() ? Finding{.subject = "none"} : *found;
  }
  const Profile& profile() const { return profile_; }
  const Diagnosis& diagnosis() const { return diagnosis_; }

 private:
  Profile profile_;
  Diagnosis diagnosis_;
};

struct FaultCase {
  const char* name;
  int servers;
  SimulatedJob job;
  const char* fault;
  const char* subject;
};

class OneFault : public Findings, public testing::WithParamInterface<FaultCase> {};

TEST_P(OneFault, IsTheOnlyOneAndCostsWhatItSaves) {
  SimulatedJob job = GetParam().job;
  job.layers = 2;
  job.kernel_noise = 0.01;
  const Seconds healthy = simulate(job, a2(GetParam().servers));
  EXPECT_THAT(faults(), ElementsAre());
  EXPECT_NEAR(diagnosis().predicted.step, healthy, 0.01 * healthy);

  const Seconds faulty = simulate(job, a2(GetParam().servers, GetParam().fault));
  EXPECT_NEAR(step_time(profile(), measured_times(profile())), faulty, 0.005 * faulty);
  ASSERT_THAT(faults(), ElementsAre(GetParam().subject));
  EXPECT_NEAR(diagnosis().findings.front().saved, faulty - healthy, 0.2 * (faulty - healthy));
}

INSTANTIATE_TEST_SUITE_P(
    Simulated, OneFault,
    testing::Values(
        FaultCase{"Link", 1, {}, "{link: [2, 5], bandwidth_factor: 0.5}", "link 2-5"},
        FaultCase{"LinkOfTwoRanks",
                  1,
                  {.tensor = 2},
                  "{link: [0, 1], bandwidth_factor: 0.5}",
                  "link 0-1"},
        FaultCase{"LinkWithoutMatrix",
                  1,
                  {.writes_matrix = false},
                  "{link: [2, 5], bandwidth_factor: 0.5}",
                  "link 2-5"},
        FaultCase{"Nic", 4, {.data = 4}, "{nic: 9, bandwidth_factor: 0.25}", "nic 9"},
        FaultCase{"NicOfTwoServers",
                  2,
                  {.data = 2},
                  "{nic: 9, bandwidth_factor: 0.25}",
                  "nic 1 or nic 9"},
        FaultCase{"Server", 4, {.data = 4}, "{server: 2, bandwidth_factor: 0.25}", "server 2"},
        FaultCase{"LateNpu", 1, {}, "{npu: 3, late_by: 2ms}", "rank 3"},
        FaultCase{"LateNpuAndWrongClocks",
                  2,
                  {.data = 2, .clock_error = 0.1},
                  "{npu: 11, late_by: 2ms}",
                  "rank 11"},
        FaultCase{"SlowNpuInAPipeline",
                  1,
                  {.tensor = 2, .data = 2, .pipeline = 2},
                  "{npu: 6, compute_factor: 0.7}",
                  "rank 6"},
        FaultCase{"SlowNpuWithoutKernels",
                  1,
                  {.writes_kernels = false},
                  "{npu: 0, compute_factor: 0.8}",
                  "rank 0"}),
    [](const auto& test) { return test.param.name; });

TEST_F(Findings, ALateRanksRemedyFollowsTheCause) {
  simulate({.layers = 1}, a2(1, "{npu: 3, compute_factor: 0.8}"));
  EXPECT_THAT(finding(FindingKind::late_rank).remedy, HasSubstr("npu-smi"));
  simulate({.layers = 1}, a2(1, "{npu: 3, late_by: 2ms}"));
  EXPECT_THAT(finding(FindingKind::late_rank).remedy, HasSubstr("data loading"));
}

TEST_F(Findings, ASlightlySlowRankCountsOnlyAmongEvenPeers) {
  const Cluster cluster = a2(1, "{npu: 3, compute_factor: 0.98}");
  simulate({.layers = 1}, cluster);
  EXPECT_THAT(faults(), ElementsAre("rank 3"));
  simulate({.layers = 1, .speed_noise = 0.005}, cluster);
  EXPECT_THAT(faults(), ElementsAre());
}

TEST_F(Findings, AnUnprofiledLateRankIsNotBlamedOnTheOthers) {
  simulate({.layers = 1, .profiled = {0, 1}}, a2(1, "{npu: 5, late_by: 20ms}"));
  EXPECT_THAT(faults(), ElementsAre("ranks that were not profiled"));
  EXPECT_NEAR(diagnosis().findings.front().saved, 20e-3, 1e-3);
}

TEST_F(Findings, UnalignedSize) {
  SimulatedJob job{.layers = 1, .is_sharded = true};
  const Seconds aligned = step_without_profile(job, a2(1));
  job.activations += 16;
  const Seconds unaligned = simulate(job, a2(1));
  EXPECT_EQ(diagnosis().findings.at(0).kind, FindingKind::unaligned_size);
  EXPECT_THAT(diagnosis().findings.at(0).remedy, HasSubstr("from 33554448 to 33558528 bytes"));
  Seconds saved = 0;
  for (const Finding& found : diagnosis().findings) saved += is_fault(found.kind) ? found.saved : 0;
  EXPECT_NEAR(saved, unaligned - aligned, 0.1 * (unaligned - aligned));
}

TEST_F(Findings, SmallBuffer) {
  SimulatedJob job{.layers = 1};
  const Seconds usual = step_without_profile(job, a2(1));
  job.settings.buffer_size = 2 * MiB;
  const Seconds small = simulate(job, a2(1));
  ASSERT_THAT(faults(), ElementsAre("HCCL_BUFFSIZE"));
  EXPECT_THAT(diagnosis().findings.front().evidence, HasSubstr("about 2 MiB"));
  EXPECT_NEAR(diagnosis().findings.front().saved, small - usual, 0.1 * (small - usual));
}

TEST_F(Findings, OnlyADifferenceBeyondTheRangeCounts) {
  for (const auto& [rate, expected] : {std::pair("17.5GB/s", 0), std::pair("9GB/s", 1)}) {
    write_simulated_profile(
        {.layers = 1},
        parse_cluster(fmt::format("{{product: atlas-800t-a2, mesh: {{bandwidth: {}}}}}", rate)),
        path(rate));
    const std::vector<Finding> found = diagnose(load(rate), a2(1), {.algorithm = "stock"}).findings;
    EXPECT_EQ(std::ranges::count(found, FindingKind::slow_calls, &Finding::kind), expected) << rate;
    for (const Finding& finding : found) EXPECT_THAT(finding.ranks, ElementsAre());
  }
}

TEST_F(Findings, BetterEngineForSmallCalls) {
  SimulatedJob job{.compute = 100e-6, .activations = 64 * KiB};
  const Seconds usual = simulate(job, a2(1));
  job.settings.expansion_mode = "AIV";
  const Seconds gain = usual - step_without_profile(job, a2(1));
  EXPECT_THAT(finding(FindingKind::better_engine).remedy, HasSubstr("HCCL_OP_EXPANSION_MODE=AIV"));
  EXPECT_NEAR(finding(FindingKind::better_engine).saved, gain, 0.1 * gain);
}

TEST_F(Findings, BetterAlgorithmThanTheOneThatTheJobSet) {
  SimulatedJob job{.tensor = 1, .data = 32, .layers = 1, .gradients = 512 * MiB};
  job.settings.hccl_algo = "level0:NA;level1:ring";
  const Seconds ring = simulate(job, a2(4));
  const auto found =
      std::ranges::find(diagnosis().findings, "HCCL's pipeline between servers", &Finding::subject);
  ASSERT_NE(found, diagnosis().findings.end());
  job.settings.hccl_algo = "level0:NA;level1:pipeline";
  const Seconds gain = ring - step_without_profile(job, a2(4));
  EXPECT_NEAR(found->saved, gain, 0.1 * gain);
  EXPECT_EQ(std::ranges::count(diagnosis().findings, "Plait's algorithms", &Finding::subject), 1);
}

TEST_F(Findings, OnlyCallsThatBlockCountAsNotOverlapped) {
  SimulatedJob job{.tensor = 1, .data = 8};
  simulate(job, a2(1));
  const Finding both = finding(FindingKind::not_overlapped);
  EXPECT_THAT(both.remedy, HasSubstr("--overlap-grad-reduce"));
  job.overlaps_gradients = true;
  simulate(job, a2(1));
  // The bucket that is left has a third of the bytes.
  EXPECT_LT(finding(FindingKind::not_overlapped).saved, 0.4 * both.saved);
}

}  // namespace
}  // namespace plait::diagnose

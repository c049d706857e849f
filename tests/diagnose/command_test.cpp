// `plait diagnose`, `replay` and `calibrate` on a profile, as a user runs them.
#include <gmock/gmock.h>

#include "cli/run_plait.hpp"
#include "core/topology/load.hpp"
#include "diagnose/simulated_profile.hpp"

namespace plait::cli {
namespace {

using testing::HasSubstr;
using testing::Not;

class ProfileCommands : public RunsPlait {
 protected:
  /// Returns the step's time in milliseconds.
  double simulate(const diagnose::SimulatedJob& job, const std::string& topology,
                  const std::string& folder = "job") const {
    std::string here = shell("pwd").out;
    here.pop_back();
    return 1e3 * write_simulated_profile(job, parse_cluster(topology), here + '/' + folder);
  }
};

constexpr const char* slow_link =
    "{product: atlas-800t-a2, faults: [{link: [1, 2], bandwidth_factor: 0.25}]}";

TEST_F(ProfileCommands, DiagnoseGivesFindingsAndCallsAsJson) {
  const double step = simulate({.layers = 1}, slow_link);
  const Json json = plait("diagnose job -t atlas-800t-a2 --format json").json();
  EXPECT_NEAR(json.at("measured_ms").get<double>(), step, 0.01);
  EXPECT_EQ(json.at("step"), 7);
  const Json& first = json.at("results").at(0);
  EXPECT_EQ(first.at("kind"), "slow_link");
  EXPECT_EQ(first.at("ranks"), Json({1, 2}));
  EXPECT_EQ(json.at("calls").at(0).at("verdict"), "slower");
  EXPECT_THAT(plait("diagnose job -t atlas-800t-a2 --format csv").out,
              HasSubstr("slow_link,fault,link 1-2,"));
}

TEST_F(ProfileCommands, ThePageKeepsUsersTextAsText) {
  simulate({.layers = 1}, slow_link, "<b>job");
  ASSERT_EQ(plait("diagnose '<b>job' -t atlas-800t-a2 --report page.html").status, 0);
  EXPECT_THAT(read("page.html"), HasSubstr("link 1-2 (slow link)"));
  EXPECT_THAT(read("page.html"), Not(HasSubstr("<b>job")));
}

TEST_F(ProfileCommands, BadInputIsStatus2) {
  simulate({.data = 2, .layers = 1}, "{product: atlas-800t-a2, servers: 2}");
  write("step.yaml", "ranks: 2\n");
  for (const auto& [arguments, cause] :
       {std::pair("job", "16"), std::pair("step.yaml", "not an Ascend profile"),
        std::pair("missing", "no such file"),
        std::pair("job/node_1000_ascend_pt --step 1", "no step 1")}) {
    const Ran ran = plait(std::string("diagnose -t atlas-800t-a2 ") + arguments);
    EXPECT_EQ(ran.status, 2) << arguments;
    EXPECT_THAT(ran.err, HasSubstr(cause));
  }
  EXPECT_EQ(plait("diagnose -t $SOURCE/topologies/a2-16.yaml job --algo nonesuch").status, 2);
}

TEST_F(ProfileCommands, APrintedStepReplaysAsItsProfileDoes) {
  const double step =
      simulate({.tensor = 2, .data = 2, .pipeline = 2, .layers = 1, .overlaps_gradients = true},
               "{product: atlas-800t-a2}");
  const auto step_ms = [&](const std::string& workload) {
    return plait("replay -t atlas-800t-a2 --algo stock --format json " + workload)
        .json()
        .at("results")
        .at(0)
        .at("step_ms")
        .get<double>();
  };
  ASSERT_EQ(plait("replay job --print-step > step.yaml").status, 0);
  EXPECT_NEAR(step_ms("job"), step, 0.01 * step);
  EXPECT_NEAR(step_ms("step.yaml"), step_ms("job"), 1e-4 * step);
}

TEST_F(ProfileCommands, CalibrateFindsTheLinksRateWhateverTheWaits) {
  simulate({.tensor = 4, .data = 2, .layers = 1, .is_sharded = true},
           "{product: atlas-800t-a2, mesh: {bandwidth: 12GB/s}, faults: [{npu: 1, compute_factor: "
           "0.5}]}");
  const Ran ran = plait("calibrate -t atlas-800t-a2 job -o ours.yaml --leave-out none");
  ASSERT_EQ(ran.status, 0) << ran.err;
  EXPECT_NEAR(parse_cluster(read("ours.yaml")).product().mesh.bandwidth, 12e9, 0.5e9);
}

}  // namespace
}  // namespace plait::cli

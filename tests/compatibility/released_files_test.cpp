// Files of each released format must keep opening. In version-1, the product, the tuning table and
// the step were written by release a08e2fa, and the others were its input. Version 2 exists only
// of the tuning table. Never edit them.
#include <gmock/gmock.h>

#include <filesystem>

#include "cli/run_plait.hpp"

namespace plait::cli {
namespace {

class Version1 : public RunsPlait {
 protected:
  void SetUp() override {
    RunsPlait::SetUp();
    ASSERT_EQ(shell("cp '" PLAIT_SOURCE_DIR "'/tests/compatibility/version-1/* .").status, 0);
  }

  Json first_result(const std::string& arguments) const {
    const Ran ran = plait(arguments + " --format json");
    EXPECT_EQ(ran.status, 0) << ran.err;
    return ran.json().at("results").at(0);
  }
};

TEST_F(Version1, ATopologyKeepsItsNetworkAndTakesCounts) {
  const Json sent = first_result("predict -t topology.yaml --op sendrecv --bytes 125MB");
  EXPECT_DOUBLE_EQ(sent.at("bound_us").get<double>(), 125e6 / 12.5e9 * 1e6);
  const Json gathered =
      first_result("predict -t topology.yaml --op allgatherv --counts counts.csv");
  EXPECT_EQ(gathered.at("bytes"), 360 * 4);
}

TEST_F(Version1, ACalibratedProductStillGivesItsMeasurements) {
  const Json row = first_result(
      "predict -t product.yaml --op allreduce --bytes 64MiB --ranks 0-1 --algo stock --iters 20");
  EXPECT_NEAR(row.at("time_us").get<double>(), 4510, 45);
  EXPECT_EQ(row.at("confidence"), "validated");
}

TEST_F(Version1, MeasurementsCalibrate) {
  const Ran ran = plait("calibrate -t atlas-800t-a2 measurements.csv --iters 20 -o new.yaml");
  EXPECT_EQ(ran.status, 0) << ran.err;
}

TEST_F(Version1, ATuningTableStillChooses) {
  const Json row = first_result(
      "predict -t topology.yaml --op allreduce --bytes 16MiB --tuning-file tuning-table.yaml");
  EXPECT_EQ(row.at("algorithm"), "weighted:50/50/100/100");
}

TEST_F(Version1, AModelAndItsStepKeepTheirTime) {
  write("ideal.yaml", "{product: ideal, npus_per_server: 8}");
  for (const std::string file : {"model.yaml", "step.yaml"}) {
    const Json row = first_result("replay " + file + " -t ideal.yaml --algo ring");
    EXPECT_NEAR(row.at("step_ms").get<double>(), 4.256422600018571, 1e-4) << file;
  }
}

class Version2 : public RunsPlait {};

TEST_F(Version2, StoredSchedulesStillGoRoundTheDeadLink) {
  for (const std::string op : {"allgather", "allreduce"}) {
    const Ran ran = shell(
        "cd $SOURCE/tests/compatibility/version-2; plait predict -t topology.yaml --bytes 64KiB "
        "--tuning-file tuning-table.yaml --check --format json --op " +
        op);
    ASSERT_EQ(ran.status, 0) << ran.err;
    EXPECT_EQ(ran.json().at("results").at(0).at("algorithm"), "forest");
    EXPECT_EQ(ran.json().at("results").at(0).at("check"), "passed");
  }
}

}  // namespace
}  // namespace plait::cli

#include <gmock/gmock.h>

#include "cli/run_plait.hpp"

namespace plait::cli {
namespace {

class Calibrate : public RunsPlait {
 protected:
  // Two cards whose link carries 10 GB/s: an AllReduce moves the buffer once each way.
  void SetUp() override {
    RunsPlait::SetUp();
    std::string csv = "op,ranks,bytes,time_us\n";
    for (int megabytes = 20; megabytes <= 200; megabytes += 20) {
      csv += "allreduce,2," + std::to_string(megabytes) + "MB," +
             std::to_string(100 * megabytes + 70) + "\n";
    }
    write("times.csv", csv);
    write("old.yaml", old_);
  }

  const std::string old_ = "product: atlas-800t-a2\nservers: [2]\n";
};

TEST_F(Calibrate, WritesATopologyThatPredictsTheMeasurements) {
  const Ran ran = plait("calibrate -t old.yaml times.csv -o new.yaml --format json");
  ASSERT_EQ(ran.status, 0) << ran.err;
  const Json left_out = ran.json().at("errors").back();
  EXPECT_EQ(left_out.at("set"), "left out");
  EXPECT_EQ(left_out.at("rows"), 2);
  EXPECT_GT(left_out.at("median_before_percent").get<double>(), 40);
  EXPECT_LT(left_out.at("median_after_percent").get<double>(), 1);
  EXPECT_EQ(read("old.yaml"), old_);

  const Json row =
      plait("predict -t new.yaml --op allreduce --bytes 90MB --algo stock --format json")
          .json()
          .at("results")

          .front();
  EXPECT_NEAR(row.at("time_us").get<double>(), 9070, 90);
  EXPECT_EQ(row.at("confidence"), "validated");
}

TEST_F(Calibrate, RefusesBadRequestsAndWritesNothing) {
  write("wide.csv", "op,ranks,servers,bytes,time_us\nallreduce,16,2,1MB,100\n");
  for (const auto& [arguments, message] : std::vector<std::pair<std::string, std::string>>{
           {"times.csv -o old.yaml", "it exists"},
           {"times.csv -o nowhere/new.yaml", "its folder does not exist"},
           {"times.csv", "--output is required"},
           {"-o new.yaml", "FILE is required"},
           {"--suggest times.csv", "excludes"},
           {"wide.csv -o new.yaml", "servers: 2"},
           {"times.csv -o new.yaml --leave-out ranks=2", "leaves no rows"},
           {"times.csv -o new.yaml --leave-out op=reduce", "no row matches"}}) {
    const Ran ran = plait("calibrate -t old.yaml " + arguments);
    EXPECT_EQ(ran.status, 2) << arguments;
    EXPECT_THAT(ran.err, testing::HasSubstr(message));
  }
  EXPECT_EQ(read("old.yaml"), old_);
  EXPECT_NE(shell("test -e new.yaml").status, 0);
}

}  // namespace
}  // namespace plait::cli

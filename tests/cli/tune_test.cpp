#include <gmock/gmock.h>

#include "cli/run_plait.hpp"

namespace plait::cli {
namespace {

using testing::HasSubstr;
using testing::Not;

class Tune : public RunsPlait {
 protected:
  Json predicted(const std::string& arguments) const {
    const Ran ran = plait("predict --format json " + arguments);
    EXPECT_EQ(ran.status, 0) << ran.err;
    return ran.json().at("results");
  }
};

TEST_F(Tune, MakesAutoAsFastAsBestRoundASlowNic) {
  write("slow.yaml",
        "{product: atlas-800t-a2, servers: [4, 4], faults: [{nic: 3, bandwidth_factor: 0.1}]}");
  const std::string call = "-t slow.yaml --op allreduce --bytes 8KiB,64MiB";
  const Json untuned = predicted(call);
  ASSERT_EQ(plait("tune -o table.yaml " + call).status, 0);
  const Json tuned = predicted(call + " --tuning-file table.yaml");
  const Json best = predicted(call + " --algo best");
  for (const int size : {0, 1}) {
    EXPECT_EQ(tuned.at(size).at("time_us").get<double>(),
              best.at(size).at("time_us").get<double>());
  }
  EXPECT_LT(tuned.at(1).at("time_us").get<double>(), untuned.at(1).at("time_us").get<double>());
}

TEST_F(Tune, HandsToTheVendorOnlyWhatItDoesFaster) {
  write("one-by-one.yaml", "{product: atlas-800t-a2, engines: {plait: host_ts}}");
  const std::string call = "-t one-by-one.yaml --op allreduce --bytes 1KiB";
  const Json rows = predicted(call + " --algo stock,best");
  ASSERT_LT(rows.at(0).at("time_us").get<double>(), rows.at(1).at("time_us").get<double>());
  EXPECT_THAT(plait("tune " + call).out, HasSubstr("vendor: true"));
  EXPECT_THAT(
      plait("tune -t $SOURCE/topologies/ideal-16.yaml --ranks 0-3,8-11 --op allreduce --bytes 1GiB")
          .out,
      testing::AllOf(HasSubstr("op: allreduce"), Not(HasSubstr("vendor"))));
}

TEST_F(Tune, CoversOnlySizesNearItsSamplesForEachShape) {
  const Ran ran = shell(
      "PLAIT_TUNING_FILE=not-yet.yaml plait tune -t atlas-800t-a2 --op broadcast "
      "--bytes 1GiB,2KiB,1KiB,1KiB,1025 --ranks 0-1 --ranks 4-6");
  ASSERT_EQ(ran.status, 0) << ran.err;
  for (const char* part : {"version: 1", "servers: [2]", "servers: [3]", "from: 768 B, to: 3071 B",
                           "from: 768 MiB, to: 1610612735 B"}) {
    EXPECT_THAT(ran.out, HasSubstr(part));
  }
}

TEST_F(Tune, RefusesWhatATableCannotSay) {
  write("table.yaml", "kept");
  for (const char* arguments : {"--op alltoallv", "--ranks 0-1 --ranks 2-3", "--dtype hif8"}) {
    EXPECT_EQ(plait(std::string("tune -t atlas-800t-a2 -o table.yaml ") + arguments).status, 2);
    EXPECT_EQ(read("table.yaml"), "kept");
  }
}

}  // namespace
}  // namespace plait::cli

#include <gmock/gmock.h>

#include "cli/run_plait.hpp"

namespace plait::cli {
namespace {

using testing::HasSubstr;

class VerifyCommand : public RunsPlait {
 protected:
  Ran faulty(const std::string& arguments) const {
    return plait("verify -t atlas-800t-a2 --ranks 0-2 --plugin '" FAULTY_PLUGIN "' " + arguments);
  }
};

TEST_F(VerifyCommand, ProvesEveryAlgorithmByDefault) {
  write("uneven.yaml", "{product: atlas-800t-a2, servers: [3, 2]}");
  const Ran ran = plait("verify -t uneven.yaml --op allreduce --bytes 20,1GiB --format json");
  ASSERT_EQ(ran.status, 0) << ran.err;
  const Json rows = ran.json().at("results");
  EXPECT_GE(rows.size(), 8);
  for (const Json& row : rows) {
    EXPECT_EQ(row.at("verdict").get<std::string>(), "passed");
    EXPECT_EQ(row.at("ranks").get<double>(), 5);
    EXPECT_GT(row.at("tasks").get<double>(), 0);
  }
}

TEST_F(VerifyCommand, ReportsAFailureAndGoesOn) {
  const Ran ran = faulty("--op allgather --bytes 48 --algo idle,ring --format json");
  EXPECT_EQ(ran.status, 1);
  EXPECT_THAT(ran.err, HasSubstr("idle, 48 B: wrong output: output[0, 16) on rank 0"));
  const Json rows = ran.json().at("results");
  ASSERT_EQ(rows.size(), 2);
  EXPECT_EQ(rows[0].at("verdict").get<std::string>(), "failed");
  EXPECT_THAT(rows[0].at("failure").get<std::string>(), HasSubstr("no task writes it"));
  EXPECT_EQ(rows[1].at("verdict").get<std::string>(), "passed");

  const Ran thrown = faulty("--op scatter --bytes 48 --algo thrower,ring");
  EXPECT_EQ(thrown.status, 1);
  EXPECT_THAT(thrown.err, HasSubstr("thrower threw an exception: oops"));
  EXPECT_THAT(thrown.out, HasSubstr("passed"));
}

TEST_F(VerifyCommand, HoldsAlgorithmsToTheirBits) {
  EXPECT_THAT(faulty("--op allreduce --bytes 1KiB --algo selfish").err,
              HasSubstr("ranks reduce an element in different orders"));
  EXPECT_EQ(faulty("--op allreduce --bytes 1KiB,2KiB --algo fickle").status, 0);
  const Ran strict =
      faulty("--op allreduce --bytes 1KiB,2KiB --algo fickle --deterministic strict");
  EXPECT_EQ(strict.status, 1);
  EXPECT_THAT(strict.err,
              HasSubstr("fickle, 2 KiB: the order of reduction is not that of the first"));
}

TEST_F(VerifyCommand, AsksNoFixedOrderOfIntegers) {
  const std::string command =
      "verify -t atlas-800t-a2 --op allreduce --bytes 1MiB --algo ring --deterministic strict";
  EXPECT_EQ(plait(command + " --dtype fp16").status, 1);
  EXPECT_EQ(plait(command + " --dtype int8").status, 0);
}

TEST_F(VerifyCommand, RefusesWhatCannotRun) {
  for (const auto& [arguments, cause] : {
           std::pair{"--op allgather --bytes 48 --algo picky", "it needs a full moon"},
           {"--op allreduce --bytes 48 --algo idle", "it has no allreduce"},
           {"--op allreduce --bytes 48 --algo selfish --deterministic strict",
            "DETERMINISTIC=strict"},
           {"--op allreduce --bytes 48 --algo nonesuch", "nonesuch"},
       }) {
    const Ran ran = faulty(arguments);
    EXPECT_EQ(ran.status, 2) << arguments;
    EXPECT_THAT(ran.err, HasSubstr(cause));
    EXPECT_EQ(ran.out, "");
  }
  write("huge.yaml", "{product: atlas-800t-a2, servers: 2048}");
  const Ran huge = plait("verify -t huge.yaml --op allgather --bytes 1GiB --algo ring");
  EXPECT_EQ(huge.status, 2);
  EXPECT_THAT(huge.err, HasSubstr("--force"));
}

}  // namespace
}  // namespace plait::cli

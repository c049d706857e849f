#include "cli/sweep.hpp"

#include <gmock/gmock.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "plait/error.hpp"

namespace plait::cli {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;

SweepPoint giving(const Json& value, HostUsage cost = {}) {
  return {"fine", cost, [value] { return value; }};
}

TEST(Sweep, ReturnsValuesInOrderAndUnchanged) {
  const Json large = Json{{"text", std::string(1 << 18, 'x')}, {"time", 1.0 / 3}};
  const SweepResults results = sweep({giving(large), giving(1), giving(2)}, {.jobs = 2});
  EXPECT_EQ(results.status, Exit::success);
  EXPECT_EQ(results.values[0].value().at("text").get<std::string>(),
            large.at("text").get<std::string>());
  EXPECT_EQ(results.values[0].value().at("time").get<double>(), 1.0 / 3);
  EXPECT_EQ(results.values[2].value(), 2);
}

TEST(Sweep, RunsPointsAtOnce) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  char byte = 0;
  const SweepResults results = sweep({{"reader", {}, [&] { return read(ends[0], &byte, 1); }},
                                      {"writer", {}, [&] { return write(ends[1], &byte, 1); }}},
                                     {.jobs = 2});
  EXPECT_EQ(results.values[0].value(), 1);
}

TEST(Sweep, GoesOnAfterAFailureOrACrash) {
  testing::internal::CaptureStderr();
  const SweepResults results = sweep({{"first", {}, []() -> Json { throw JobFailure("dead"); }},
                                      {"second", {}, [] { return raise(SIGKILL); }},
                                      giving(3)},
                                     {});
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              AllOf(HasSubstr("first: dead"), HasSubstr("second: the simulation ended")));
  EXPECT_EQ(results.status, Exit::failed);
  EXPECT_FALSE(results.values[0] || results.values[1]);
  EXPECT_EQ(results.values[2].value(), 3);
}

TEST(Sweep, KeepsWhatHasFinishedOnCtrlC) {
  const SweepPoint endless{"endless", {}, [] { return kill(getppid(), SIGINT) + pause(); }};
  const SweepResults results = sweep({giving(1), endless, giving(3)}, {.jobs = 1});
  EXPECT_EQ(results.status, Exit::interrupted);
  EXPECT_EQ(results.values[0].value(), 1);
  EXPECT_FALSE(results.values[1] || results.values[2]);
}

TEST(Sweep, RefusesTooMuchUnlessForced) {
  for (const auto& [cost, estimate] : {std::pair(HostUsage{.processor = 9000}, "2.5 hours"),
                                       std::pair(HostUsage{.memory = 0x1p50}, "1048576.0 GiB")}) {
    const std::vector points{giving(1, cost)};
    EXPECT_THAT([&] { sweep(points, {}); },
                ThrowsMessage<InputError>(AllOf(HasSubstr(estimate), HasSubstr("--force"))));
    EXPECT_EQ(sweep(points, {.force = true}).status, Exit::success);
  }
}

}  // namespace
}  // namespace plait::cli

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "cli/progress_line.hpp"
#include "cli/worker.hpp"
#include "core/base/progress.hpp"

namespace plait::cli {
namespace {

TEST(ProgressLine, SaysHowFarAndHowLong) {
  EXPECT_EQ(describe({0, 1, 0.25, "ring"}, 10), "25% in 10 s, about 30 s left; simulating ring");
  EXPECT_EQ(describe({1, 3, 0.1, "ring"}, 60),
            "10% in 60 s, about 9 min left; 1 of 3 done; simulating ring");
  EXPECT_EQ(describe({0, 1, 0, "ring"}, 2), "0% in 2 s; simulating ring");
}

TEST(ProgressLine, HearsFromNestedPartsInAWorker) {
  Worker worker([] {
    const ProgressPart second_half(0.5, 1);
    const ProgressPart first_quarter(0, 0.25);
    report_progress(0.5);
    return Json();
  });
  while (!worker.receive()) continue;
  EXPECT_EQ(worker.progress(), 0.5625);
}

}  // namespace
}  // namespace plait::cli

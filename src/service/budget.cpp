#include "service/budget.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "plait/error.hpp"
#include "service/host_resources.hpp"

namespace plait {
namespace {

constexpr Seconds hour = 3600;

}  // namespace

Budget::Budget(const BudgetOptions& options)
    : forced_(options.force),
      cores_(std::min(options.jobs.value_or(available_cores()), available_cores())),
      memory_(available_memory()) {}

void Budget::spend(const std::string& label, const HostUsage& cost) {
  if (forced_) return;
  if (cost.memory > memory_) {
    throw InputError(fmt::format(
        "{} would need about {:.1f} GiB of memory, and {:.1f} GiB is available; ask for less, or "
        "add --force to try anyway",
        label, cost.memory / gibibyte, memory_ / gibibyte));
  }
  total_ += cost.processor;
  if (cost.processor > longest_) longest_label_ = label;
  longest_ = std::max(longest_, cost.processor);
  if (const Seconds wait = std::max(total_ / cores_, longest_); wait > hour / 2) {
    throw InputError(fmt::format(
        "this would take about {:.1f} hours or more (longest so far: {}); ask for less, or add "
        "--force to run it",
        wait / hour, longest_label_));
  }
}

}  // namespace plait

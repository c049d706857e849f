#include "cli/sweep.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <map>
#include <nlohmann/json.hpp>
#include <utility>

#include "cli/progress_line.hpp"
#include "cli/worker.hpp"
#include "core/base/log.hpp"
#include "plait/error.hpp"
#include "service/host_resources.hpp"

namespace plait::cli {
namespace {

/// While it lives, Ctrl-C and SIGTERM make a descriptor readable, and reach no worker.
class Interruption {
 public:
  Interruption() {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, &before_);
    descriptor_ = signalfd(-1, &signals, SFD_NONBLOCK);
  }
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;
  ~Interruption() {
    // A shell may send it twice, and one left pending would end us before we print.
    while (happened()) continue;
    close(descriptor_);
    sigprocmask(SIG_SETMASK, &before_, nullptr);
  }

  int descriptor() const { return descriptor_; }
  bool happened() const {
    signalfd_siginfo signal{};
    return read(descriptor_, &signal, sizeof signal) > 0;
  }

 private:
  sigset_t before_{};
  int descriptor_;
};

class Sweep {
 public:
  Sweep(const std::vector<SweepPoint>& points, int jobs, double memory)
      : points_(points), jobs_(jobs), spare_memory_(memory) {
    results_.values.resize(points.size());
  }

  SweepResults run() && {
    while (done() < points_.size()) {
      start_what_fits();
      progress_.show(
          {done(), points_.size(), fraction_done(), points_[running_.begin()->first].label});
      collect();
      if (!interruption_.happened()) continue;
      report(Exit::interrupted,
             fmt::format("interrupted after {} of {} simulations", done(), points_.size()));
      break;
    }
    progress_.clear();
    return std::move(results_);
  }

 private:
  std::size_t done() const { return started_ - running_.size(); }

  /// Each point counts in proportion to its expected cost.
  double fraction_done() const {
    double all = 0;
    double done = 0;
    for (std::size_t index = 0; index < points_.size(); ++index) {
      const double weight = std::max(points_[index].cost.processor, 0.01);
      const auto worker = running_.find(index);
      all += weight;
      if (index < started_)
        done += weight * (worker == running_.end() ? 1 : worker->second.progress());
    }
    return done / all;
  }

  void start_what_fits() {
    for (; started_ < points_.size() && running_.size() < jobs_; ++started_) {
      const SweepPoint& point = points_[started_];
      if (!running_.empty() && point.cost.memory > spare_memory_) return;
      log::debug("{} should take {:.1f} s and {:.2f} GiB", point.label, point.cost.processor,
                 point.cost.memory / gibibyte);
      spare_memory_ -= point.cost.memory;
      running_.try_emplace(started_, point.simulate);
    }
  }

  void collect() {
    std::vector<pollfd> watched{{interruption_.descriptor(), POLLIN}};
    for (const auto& [index, worker] : running_) watched.push_back({worker.descriptor(), POLLIN});
    constexpr int redraw_ms = 250;
    poll(watched.data(), watched.size(), redraw_ms);
    auto event = watched.begin();
    for (auto entry = running_.begin(); entry != running_.end();) {
      const bool ended = (++event)->revents != 0 && entry->second.receive();
      if (ended) finish(entry->first, entry->second);
      entry = ended ? running_.erase(entry) : std::next(entry);
    }
  }

  void finish(std::size_t index, const Worker& worker) {
    spare_memory_ += points_[index].cost.memory;
    try {
      results_.values[index] = worker.result();
    } catch (const Error& error) {
      const bool input = dynamic_cast<const InputError*>(&error) != nullptr;
      report(input ? Exit::bad_input : Exit::failed,
             fmt::format("{}: {}", points_[index].label, error.what()));
    }
  }

  void report(Exit status, std::string_view message) {
    progress_.clear();
    fmt::print(stderr, "plait: {}\n", message);
    results_.status = std::max(results_.status, status);
  }

  const std::vector<SweepPoint>& points_;
  std::size_t jobs_;
  double spare_memory_;
  Interruption interruption_;
  ProgressLine progress_;
  std::map<std::size_t, Worker> running_;
  std::size_t started_ = 0;
  SweepResults results_;
};

}  // namespace

std::vector<Json> SweepResults::finished() const {
  std::vector<Json> present;
  for (const std::optional<Json>& value : values) {
    if (value) present.push_back(*value);
  }
  return present;
}

void add_budget_flags(Options& options, BudgetOptions& budget) {
  options.add("-j,--jobs", budget.jobs, "Simulations to run at once; by default, one for each core")
      .at_least(1);
  options.flag("--force", budget.force,
               "Run even if it should exceed memory or take over half an hour");
}

SweepResults sweep(const std::vector<SweepPoint>& points, const BudgetOptions& options) {
  if (points.empty()) return {};
  Budget budget(options);
  for (const SweepPoint& point : points) budget.spend(point.label, point.cost);
  return Sweep(points, options.jobs.value_or(available_cores()), available_memory()).run();
}

}  // namespace plait::cli

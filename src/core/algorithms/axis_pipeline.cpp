#include "core/algorithms/axis_pipeline.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "core/fabric/timing_fabric.hpp"

namespace plait {
namespace {

class AxisPipeline {
  using Access = AxisStage::Access;

 public:
  AxisPipeline(LaneScope& scope, std::span<const Axis> axes, std::span<const AxisStage> stages,
               int chunks)
      : scope_(scope), axes_(axes), stages_(stages), chunks_(chunks), progress_(axes.size()) {
    for (const AxisStage& stage : stages) {
      ticks_ = std::max(ticks_, stage.lag + chunks);
      if (!stage.axis) continue;
      int& last = progress_[*stage.axis].last_tick;
      last = std::max(last, stage.lag + chunks - 1);
    }
  }

  // A posted write holds no lane, so one lane does everything: it posts a tick's writes, and does
  // the local work while they travel. The sync that follows them tells that they have arrived, and
  // the next acknowledges them.
  void run_posted() {
    const auto is_early = [&](const AxisStage& stage) {
      return tick_ > 0 && stage.access == Access::writes_input;
    };
    for_each_axis([&](int axis) { begin_posted_sync(axis); });
    for (; tick_ < ticks_; ++tick_) {
      for_each_axis([&](int axis) { transfer(scope_, axis, 0, is_early); });
      for_each_axis([&](int axis) { end_posted_sync(axis); });
      for_each_axis([&](int axis) { transfer(scope_, axis, 0, std::not_fn(is_early)); });
      for_each_axis([&](int axis) {
        if (has_work(axis) || tick_ == progress_[axis].last_tick + 1) begin_posted_sync(axis);
      });
      work_locally(scope_);
    }
    for_each_axis([&](int axis) { end_posted_sync(axis); });
  }

  // Each axis has lanes of its own. A sync before the transfers tells that the peer has finished
  // the tick before. Another follows if there were writes, and after the last reads.
  void run_blocking() {
    for (; tick_ < ticks_; ++tick_) {
      std::vector<LaneScope::Branch> branches;
      for_each_axis([&](int axis) {
        if (!has_work(axis)) return;
        const bool closes = tick_ == progress_[axis].last_tick ||
                            std::ranges::any_of(stages_, [&](const AxisStage& stage) {
                              return is_due(stage, axis) && stage.access != Access::reads;
                            });
        const int sync = progress_[axis].syncs;
        progress_[axis].syncs += closes ? 2 : 1;
        for (int lane = 0; lane < axes_[axis].lanes; ++lane) {
          branches.emplace_back([=, this](LaneScope& own) {
            synchronise(own, axis, lane, sync);
            transfer(own, axis, lane, [](const AxisStage&) { return true; });
            if (closes) synchronise(own, axis, lane, sync + 1);
          });
        }
      });
      if (has_work(std::nullopt)) branches.emplace_back([&](LaneScope& own) { work_locally(own); });
      scope_.concurrently(branches);
    }
  }

 private:
  struct AxisProgress {
    int last_tick = 0;
    int syncs = 0;
    bool awaits_peers = false;
  };

  // Only signal 0 may open a call. After it two signals take turns: a peer that has sent one sync
  // has consumed our signal of the sync before, so that signal can be raised again.
  static Signal signal_of(int sync) { return static_cast<Signal>(sync == 0 ? 0 : 2 - sync % 2); }

  template <class Visit>
  void for_each_axis(const Visit& visit) const {
    for (int axis = 0; axis < std::ssize(axes_); ++axis) visit(axis);
  }
  template <class Visit>
  void for_each_distance(int axis, int lane, const Visit& visit) const {
    for (int distance = 1 + lane; distance < axes_[axis].size(); distance += axes_[axis].lanes) {
      visit(distance);
    }
  }

  bool is_due(const AxisStage& stage, std::optional<int> axis) const {
    return stage.axis == axis && tick_ >= stage.lag && tick_ - stage.lag < chunks_;
  }
  bool has_work(std::optional<int> axis) const {
    return std::ranges::any_of(stages_,
                               [&](const AxisStage& stage) { return is_due(stage, axis); });
  }

  void signal_peers(LaneScope& scope, int axis, int lane, int sync) const {
    for_each_distance(axis, lane, [&](int distance) {
      scope.fabric().signal(scope.lane(), axes_[axis].peer_at(distance), signal_of(sync));
    });
  }
  void await_peers(LaneScope& scope, int axis, int lane, int sync) const {
    for_each_distance(axis, lane, [&](int distance) {
      scope.fabric().wait(scope.lane(), axes_[axis].peer_at(distance), signal_of(sync));
    });
  }
  void synchronise(LaneScope& scope, int axis, int lane, int sync) const {
    signal_peers(scope, axis, lane, sync);
    await_peers(scope, axis, lane, sync);
  }
  void begin_posted_sync(int axis) {
    signal_peers(scope_, axis, 0, progress_[axis].syncs++);
    progress_[axis].awaits_peers = true;
  }
  void end_posted_sync(int axis) {
    if (!std::exchange(progress_[axis].awaits_peers, false)) return;
    await_peers(scope_, axis, 0, progress_[axis].syncs - 1);
  }

  template <class Select>
  void transfer(LaneScope& scope, int axis, int lane, const Select& selects) const {
    for_each_distance(axis, lane, [&](int distance) {
      for (const AxisStage& stage : stages_) {
        if (is_due(stage, axis) && selects(stage)) stage.run(scope, tick_ - stage.lag, distance);
      }
    });
  }
  void work_locally(LaneScope& scope) const {
    for (const AxisStage& stage : stages_) {
      if (is_due(stage, std::nullopt)) stage.run(scope, tick_ - stage.lag, 0);
    }
  }

  LaneScope& scope_;
  std::span<const Axis> axes_;
  std::span<const AxisStage> stages_;
  int chunks_;
  std::vector<AxisProgress> progress_;
  int ticks_ = 0;
  int tick_ = 0;
};

}  // namespace

void run_axis_pipeline(LaneScope& scope, std::span<const Axis> axes,
                       std::span<const AxisStage> stages, int chunks) {
  if (auto* timing = dynamic_cast<TimingFabric*>(&scope.fabric())) timing->mirror_signals();
  AxisPipeline pipeline(scope, axes, stages, chunks);
  axes.front().link.posted ? pipeline.run_posted() : pipeline.run_blocking();
}

}  // namespace plait

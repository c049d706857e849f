#include "backend_sim/job/lane_source.hpp"

namespace plait::sim {
namespace {

/// In a shorter repeat, looking for a period costs more than skipping saves.
constexpr std::int64_t long_repeat = 8;

}  // namespace

Feed::Feed(Stage& stage, const Role& role, Lane lane, Seconds called, bool paces)
    : stage_(stage),
      role_(role),
      lane_(lane),
      paces_(paces),
      queue_(stage.machine.add_queue(stage.lower.placement(role.rank).device)),
      cursor_(role.program, lane),
      issue_(Issuer().begin(stage.costs, called)) {}

bool Feed::next(Submission& submission) {
  Task task;
  std::uint64_t number = 0;
  while (!cursor_.next(task, number)) {
    if (!next_call()) return false;
  }
  ++tasks_fed_;
  number_ = call_ * role_.program.tasks + number;
  issued_ = issue_.issued(number);
  submission = {stage_.lower(role_.rank, task),
                issued_ - stage_.skipped,
                no_tag,
                number_,
                !role_.program.deterministic,
                stage_.cores};
  if (submission.issued > stage_.machine.now()) ++issued_late_;
  if (stage_.tagger)
    submission.tag = stage_.tagger(stage_.lower.placement(role_.rank).device, task);
  if (task.verb == Verb::signal && task.peer != no_peer && !role_.mirrors.empty()) {
    const Channel mirror = role_.mirrors.at(task.peer);
    task.peer = mirror.to;
    submission.task.notify = stage_.lower(mirror.from, task).notify;
  }
  if (paces_) set_pace();
  return true;
}

bool Feed::next_call() {
  Issuer issuer;
  issuer.end(issue_, role_.program.tasks);
  if (++call_ == stage_.calls) {
    stage_.lane_finished(issuer.free());
    return false;
  }
  issue_ = issuer.begin(stage_.costs, 0);
  cursor_ = Cursor(role_.program, lane_);
  if (paces_ && lane_ == Lane::main) stage_.began_call = true;
  return true;
}

void Feed::set_pace() {
  if (!cursor_.began_iteration() || steady_iterations_left() < long_repeat) return;
  if (stage_.pacer == nullptr || stage_.pacer->steady_iterations_left() < long_repeat) {
    stage_.pacer = this;
  }
  if (stage_.pacer == this) stage_.began_iteration = true;
}

void Feed::skip(int calls, std::int64_t iterations, Seconds issuing) {
  call_ += calls;
  if (calls > 0) issue_.first += issuing;
  cursor_.skip(iterations);
  issued_ += issuing;
}

}  // namespace plait::sim

#include "backend_sim/job/lane_source.hpp"

namespace plait::sim {
namespace {

/// In a shorter repeat, looking for a period costs more than skipping saves.
constexpr std::int64_t long_repeat = 8;

}  // namespace

LaneSource::LaneSource(JobContext& context, const RankProgram& program, Lane lane, Seconds called,
                       bool sets_marks)
    : context_(context),
      program_(program),
      lane_(lane),
      sets_marks_(sets_marks),
      queue_(context.machine.add_queue(context.lower.placement(program.rank).device)),
      cursor_(program.schedule, lane),
      issue_(Issuer().begin(context.costs, called)) {}

bool LaneSource::next(Submission& submission) {
  if (!repeats_.empty()) {
    take_repeat(submission);
    submission.is_repeat = true;
    ++context_.repeats_simulated;
    return true;
  }
  Task task;
  std::uint64_t number = 0;
  while (!cursor_.next(task, number)) {
    if (!next_call()) return false;
  }
  ++context_.tasks_simulated;
  number_ = call_ * program_.schedule.tasks + number;
  issued_ = issue_.issued(number);
  submission = {context_.lower(program_.rank, task),
                issued_ - context_.skipped,
                no_tag,
                number_,
                !program_.schedule.deterministic,
                context_.cores,
                context_.has_unaligned_shares && task.touches_user_memory(),
                context_.detour};
  if (submission.issued > context_.machine.now()) ++issued_late_;
  if (context_.tagger)
    submission.tag = context_.tagger(context_.lower.placement(program_.rank).device, task);
  if (!program_.devices.empty()) apply_to_class(task, submission);
  if (sets_marks_) mark_iteration();
  return true;
}

void LaneSource::apply_to_class(const Task& task, Submission& submission) {
  if (task.peer == no_peer) {
    submission.bundle = &program_.local_tasks;
    return;
  }
  const ClassChannel& channel = program_.channels.at(task.peer);
  submission.bundle = &channel.transfers;
  if (moves_data(task.verb)) return;
  signal_ = task.signal;
  repeats_ = task.verb == Verb::signal ? channel.signals_sent : channel.signals_awaited;
  take_repeat(submission);
}

void LaneSource::take_repeat(Submission& submission) {
  const Task signal{.verb = Verb::signal, .signal = signal_, .peer = repeats_.front().to};
  submission.task.notify = context_.lower(repeats_.front().from, signal).notify;
  repeats_ = repeats_.subspan(1);
}

bool LaneSource::next_call() {
  Issuer issuer;
  issuer.end(issue_, program_.schedule.tasks);
  if (++call_ == context_.calls) {
    context_.lane_finished(issuer.free());
    return false;
  }
  issue_ = issuer.begin(context_.costs, 0);
  cursor_ = LaneCursor(program_.schedule, lane_);
  if (sets_marks_ && lane_ == Lane::main) context_.began_call = true;
  return true;
}

void LaneSource::mark_iteration() {
  if (!cursor_.began_iteration() || steady_iterations_left() < long_repeat) return;
  if (context_.marker_lane == nullptr ||
      context_.marker_lane->steady_iterations_left() < long_repeat) {
    context_.marker_lane = this;
  }
  if (context_.marker_lane == this) context_.began_iteration = true;
}

void LaneSource::skip(int calls, std::int64_t iterations, Seconds issuing) {
  call_ += calls;
  if (calls > 0) issue_.first += issuing;
  cursor_.skip(iterations);
  issued_ += issuing;
}

}  // namespace plait::sim

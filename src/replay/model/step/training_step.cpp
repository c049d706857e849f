#include "replay/model/step/training_step.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <ranges>
#include <set>
#include <utility>

#include "plait/error.hpp"
#include "replay/model/cost/pipeline_order.hpp"
#include "replay/model/cost/stages.hpp"
#include "replay/model/step/communicators.hpp"

namespace plait::replay::model {
namespace {

constexpr double most_actions = 5e6;
constexpr double most_rank_actions = 2.5e8;

using Actions = std::vector<std::shared_ptr<const Action>>;
using Names = std::vector<std::string>;

/// The messages that a chunk has sent one way, and that their receiver has not yet waited for. An
/// action waits for the latest of a name, so each has a number that none of the others has.
class Messages {
 public:
  bool is_empty() const { return waiting_.empty(); }
  int send() {
    int number = 0;
    while (!in_use_.insert(number).second) ++number;
    return waiting_.emplace_back(number);
  }
  int receive() {
    const int number = waiting_.front();
    waiting_.pop_front();
    in_use_.erase(number);
    return number;
  }

 private:
  std::deque<int> waiting_;
  std::set<int> in_use_;
};

class StepBuilder {
 public:
  StepBuilder(const Training& training, const ComputeModel& device)
      : training_(training),
        layout_(training.layout),
        device_(device),
        stages_(stages_of(training, device)),
        ranks_(training.layout),
        progress_(stages_.size()),
        step_{.ranks = layout_.ranks()} {}

  Step build() && {
    require_bounded_length();
    if (overlaps_parameters()) {
      for (int stage = 0; stage < layout_.pipeline; ++stage) prefetch_parameters(stage);
    }
    add_passes();
    for (int stage = 0; stage < layout_.pipeline; ++stage) finish_gradients(stage);
    if (const double table = stages_.front().shared_embedding; table > 0) {
      add(ranks_.between(0, layout_.pipeline - 1, "pipeline_embedding", Op::allreduce, table,
                         training_.storage.gradient_type));
    }
    // Clipping needs the norm of all gradients, so no stage updates before the last has its own.
    if (layout_.pipeline > 1) add(ranks_.across_stages());
    for (int stage = 0; stage < layout_.pipeline; ++stage) update(stage);
    return std::move(step_);
  }

 private:
  /// A chunk's passes in one direction. `chunk` counts over all stages.
  struct Channel {
    int chunk = 0;
    bool is_forward = true;

    const char* direction() const { return is_forward ? "forward" : "backward"; }
    Channel before() const { return {chunk + (is_forward ? -1 : 1), is_forward}; }
    Channel next() const { return {chunk + (is_forward ? 1 : -1), is_forward}; }
    auto operator<=>(const Channel&) const = default;
  };
  struct ChannelState {
    int passes = 0;
    Messages sent{};
    /// The actions of a pass, by what it waits for, and those of a send, by the message's number.
    std::map<Names, Actions> known_passes{};
    std::map<int, std::shared_ptr<const Action>> known_sends{};
  };
  struct StageProgress {
    int passes = 0;
    bool has_sent = false;
    bool is_reducing = false;
  };

  bool overlaps_parameters() const {
    return training_.overlaps.parameters && training_.storage.sharding == Sharding::optimizer;
  }
  bool sends_block() const { return layout_.chunks_per_stage == 1 || !training_.overlaps.pipeline; }
  bool exists(Channel channel) const {
    return channel.chunk >= 0 && channel.chunk < layout_.chunks();
  }
  int stage_of(Channel channel) const { return channel.chunk % layout_.pipeline; }
  const Chunk& chunk_of(Channel channel) const {
    return stages_[stage_of(channel)].chunks[channel.chunk / layout_.pipeline];
  }
  static std::string message_name(Channel sender, int number) {
    return fmt::format("{} from chunk {}, buffer {}", sender.direction(), sender.chunk, number);
  }
  static std::string weights_name(int chunk, std::size_t block) {
    return fmt::format("weights of chunk {}, block {}", chunk, block);
  }

  void add(Action action) {
    step_.actions.push_back(std::make_shared<const Action>(std::move(action)));
  }
  void add(const Actions& actions) {
    step_.actions.insert(step_.actions.end(), actions.begin(), actions.end());
  }

  void require_bounded_length() const {
    double actions = 0;
    for (const Stage& stage : stages_) {
      for (const Chunk& chunk : stage.chunks) {
        const std::size_t calls =
            chunk.total.forward.calls.size() + chunk.total.backward.calls.size();
        actions += (6 + 2 * static_cast<double>(calls)) * training_.microbatches();
      }
    }
    if (actions <= most_actions && actions * layout_.stage_ranks() <= most_rank_actions) return;
    throw InputError(fmt::format(
        "{} microbatches through {} chunks make too long a step; lower the global batch",
        training_.microbatches(), layout_.chunks()));
  }

  /// Half of the plain compute, the collectives, and the other half, which gets the name. The main
  /// stream holds the collectives, and compute that runs beside one has a stream of its own.
  Actions actions_of(int stage, const Work& work, const Names& after, const std::string& name) {
    std::vector<Action> actions;
    Names awaited = after;
    const auto add_to_main = [&](Action action) {
      action.after = std::exchange(awaited, {});
      actions.push_back(std::move(action));
    };
    if (!work.calls.empty()) add_to_main(ranks_.compute(stage, work.compute / 2));
    int overlaps = 0;
    for (const auto& [call, beside, count] : work.calls) {
      if (beside == 0) {
        add_to_main(ranks_.calls(stage, call, count));
        continue;
      }
      // The call waits for the compute beside the call before it, so two names alternate.
      const std::string own = overlaps++ % 2 == 0 ? "overlapped" : "overlapped too";
      actions.back().names = {"before overlap"};
      Action& compute = actions.emplace_back(ranks_.compute(stage, beside * count));
      compute.stream = "overlap";
      compute.after = {"before overlap"};
      compute.names = {own};
      add_to_main(ranks_.calls(stage, call, count));
      awaited = {own};
    }
    add_to_main(ranks_.compute(stage, work.compute / (work.calls.empty() ? 1 : 2)));
    actions.back().names = {name};

    Actions shared;
    for (Action& action : actions)
      shared.push_back(std::make_shared<const Action>(std::move(action)));
    return shared;
  }

  /// Returns whether there were any calls.
  bool add_calls(int stage, const Work& work, const char* stream, const Names& after = {},
                 const Names& names = {}) {
    for (const RepeatedCall& repeated : work.calls) {
      Action action = ranks_.calls(stage, repeated.call, repeated.count);
      action.stream = stream;
      action.after = after;
      action.names = names;
      add(std::move(action));
    }
    return !work.calls.empty();
  }

  /// The weights that the step before has updated arrive block by block, in the order of their use.
  void prefetch_parameters(int stage) {
    for (int chunk = stage; chunk < layout_.chunks(); chunk += layout_.pipeline) {
      const auto& blocks = chunk_of({chunk}).blocks;
      for (std::size_t block = 0; block < blocks.size(); ++block) {
        add_calls(stage, parameter_gathering(training_, blocks[block]->weights), "data", {},
                  {weights_name(chunk, block)});
      }
    }
  }

  void add_first_forward(Channel channel, Names after) {
    const auto& blocks = chunk_of(channel).blocks;
    for (std::size_t block = 0; block < blocks.size(); ++block) {
      if (!parameter_gathering(training_, blocks[block]->weights).calls.empty()) {
        after.push_back(weights_name(channel.chunk, block));
      }
      add(actions_of(stage_of(channel), blocks[block]->forward, std::exchange(after, {}),
                     "forward"));
    }
  }

  /// A block's gradients are complete, and are reduced while the blocks before it compute.
  void add_last_backward(Channel channel, Names after) {
    const int stage = stage_of(channel);
    for (const auto& block : std::views::reverse(chunk_of(channel).blocks)) {
      add(actions_of(stage, block->backward, std::exchange(after, {}), "backward"));
      progress_[stage].is_reducing |=
          add_calls(stage, gradient_reduction(training_, block->weights), "data", {"backward"},
                    {fmt::format("gradients of stage {}", stage)});
    }
  }

  void add_send(Channel channel) {
    const int stage = stage_of(channel);
    ChannelState& state = channels_[channel];
    const int number = state.sent.send();
    std::shared_ptr<const Action>& known = state.known_sends[number];
    if (!known) {
      Action send =
          ranks_.between(stage, stage_of(channel.next()),
                         channel.is_forward ? "pipeline_forward" : "pipeline_backward",
                         Op::sendrecv, boundary_elements(training_), training_.storage.type);
      send.stream = fmt::format("{}{}", channel.direction(), stage);
      send.after = {channel.direction()};
      send.names = {message_name(channel, number)};
      if (sends_block()) send.names.push_back(fmt::format("send of stage {}", stage));
      known = std::make_shared<const Action>(std::move(send));
    }
    step_.actions.push_back(known);
    progress_[stage].has_sent = true;
  }

  /// Returns false if the pass's input has not been sent yet.
  bool try_to_add_pass(Channel channel) {
    const int stage = stage_of(channel);
    Names after;
    if (exists(channel.before())) {
      Messages& input = channels_[channel.before()].sent;
      if (input.is_empty()) return false;
      after.push_back(message_name(channel.before(), input.receive()));
    }
    if (std::exchange(progress_[stage].has_sent, false) && sends_block()) {
      after.push_back(fmt::format("send of stage {}", stage));
    }
    ChannelState& state = channels_[channel];
    const int microbatch = state.passes++;
    const Chunk& chunk = chunk_of(channel);
    const bool is_last = microbatch + 1 == training_.microbatches();
    if (!chunk.blocks.empty() && channel.is_forward && microbatch == 0 && overlaps_parameters()) {
      add_first_forward(channel, after);
    } else if (!chunk.blocks.empty() && !channel.is_forward && is_last &&
               training_.overlaps.gradients) {
      add_last_backward(channel, after);
    } else {
      Actions& known = state.known_passes[after];
      if (known.empty()) {
        known = actions_of(stage, channel.is_forward ? chunk.total.forward : chunk.total.backward,
                           after, channel.direction());
      }
      add(known);
    }
    if (exists(channel.next())) add_send(channel);
    return true;
  }

  /// The stages take turns, so that each pass follows the send that it waits for.
  void add_passes() {
    for (int unfinished = layout_.pipeline; unfinished > 0;) {
      bool has_moved = false;
      for (int stage = 0; stage < layout_.pipeline; ++stage) {
        const PipelineOrder order(training_, stage);
        int& done = progress_[stage].passes;
        if (done == order.passes()) continue;
        const ChunkPass pass = order[done];
        if (!try_to_add_pass({pass.chunk * layout_.pipeline + stage, pass.is_forward})) continue;
        has_moved = true;
        if (++done == order.passes()) --unfinished;
      }
      if (has_moved) continue;
      throw InputError(fmt::format(
          "with virtual stages, the {} stages must divide the {} microbatches of a replica",
          layout_.pipeline, training_.microbatches()));
    }
  }

  /// Without overlap, Megatron has one bucket for a stage's weights, and one for a shared
  /// embedding.
  template <class Calls>
  void add_buckets(int stage, const Calls& calls_of) {
    Weights weights = stages_[stage].weights;
    const Weights embedding{.dense = stages_[stage].shared_embedding};
    weights.dense -= embedding.dense;
    add_calls(stage, calls_of(training_, weights), "main");
    add_calls(stage, calls_of(training_, embedding), "main");
  }

  void finish_gradients(int stage) {
    if (!training_.overlaps.gradients) return add_buckets(stage, &gradient_reduction);
    if (!progress_[stage].is_reducing) return;
    add(actions_of(stage, {}, {fmt::format("gradients of stage {}", stage)}, "gradients"));
  }

  void update(int stage) {
    const Work work{.compute = optimizer_time(training_, device_, stages_[stage].weights)};
    add(actions_of(stage, work, {}, "optimizer"));
    if (!overlaps_parameters()) add_buckets(stage, &parameter_gathering);
  }

  const Training& training_;
  const Layout& layout_;
  const ComputeModel& device_;
  std::vector<Stage> stages_;
  Communicators ranks_;
  std::vector<StageProgress> progress_;
  std::map<Channel, ChannelState> channels_;
  Step step_;
};

}  // namespace

Step step_of(const Training& training, const ComputeModel& device) {
  return StepBuilder(training, device).build();
}

}  // namespace plait::replay::model

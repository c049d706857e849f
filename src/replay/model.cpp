#include "replay/model.hpp"

#include <fmt/core.h>

#include <set>
#include <vector>

#include "core/topology/cluster.hpp"
#include "plait/error.hpp"

namespace plait::replay {
namespace {

void require_divides(std::int64_t part, const char* part_name, std::int64_t whole,
                     const char* whole_name) {
  if (whole % part == 0) return;
  throw InputError(fmt::format("{} ({}) must divide {} ({})", part_name, part, whole_name, whole));
}

/// Tensor groups are neighbours, data groups come next, and pipeline stages lie furthest apart.
class StepWriter {
 public:
  explicit StepWriter(const Model& model)
      : model_(model),
        stage_ranks_(model.tensor * model.data),
        tokens_(static_cast<double>(model.sequence * model.microbatch)),
        attention_weights_(2.0 *
                           static_cast<double>(model.hidden * (model.hidden + model.kv_hidden))),
        ffn_weights_(3.0 * static_cast<double>(model.hidden * model.ffn)) {}

  std::string write() && {
    text_ = fmt::format("version: 1\nranks: {}\ngroups:\n", stage_ranks_ * model_.pipeline);
    for (std::int64_t stage = 0; stage < model_.pipeline; ++stage) write_groups(stage);
    text_ += "steps:\n";
    // Once the pipeline is full, the rounds are alike until the last microbatch enters.
    const std::int64_t full = model_.pipeline - 1;
    const std::int64_t alike = model_.microbatches - 1 - full;
    for (std::int64_t round = 0; round < model_.microbatches + full; ++round) {
      const bool repeats = round == full && alike > 1;
      if (repeats) text_ += fmt::format("  - repeat: {}\n    steps:\n", alike);
      indent_ = repeats ? "      " : "  ";
      write_round(round);
      if (repeats) round += alike - 1;
    }
    return std::move(text_);
  }

 private:
  bool is_stage(std::int64_t stage) const { return stage >= 0 && stage < model_.pipeline; }

  std::string ranks_of(std::int64_t stage) const {
    return fmt::format("{}-{}", stage * stage_ranks_, (stage + 1) * stage_ranks_ - 1);
  }

  void write_groups(std::int64_t stage) {
    const auto group = [&](const char* kind, const std::string& ranks, std::int64_t stride,
                           std::int64_t size) {
      text_ += fmt::format("  {}{}: {{ranks: \"{}\", layout: \"strided:{}:{}\"}}\n", kind, stage,
                           ranks, stride, size);
    };
    const std::string own = ranks_of(stage);
    group("tensor", own, 1, model_.tensor);
    group("data", own, model_.tensor, model_.data);
    if (model_.experts > 1) {
      group("expert", own, model_.tensor, model_.expert);
      group("replicas", own, model_.tensor * model_.expert, model_.data / model_.expert);
    }
    if (is_stage(stage + 1)) group("forward", own + "," + ranks_of(stage + 1), stage_ranks_, 2);
    if (is_stage(stage - 1)) group("backward", own + "," + ranks_of(stage - 1), stage_ranks_, 2);
  }

  std::string collective(const char* op, double elements, std::string_view group) const {
    return fmt::format("op: {}, bytes: {:.0f}, dtype: {}, group: {}", op,
                       elements * static_cast<double>(size_of(model_.type)), name(model_.type),
                       group);
  }

  /// The actions of one layer.
  std::vector<std::string> layer(std::int64_t stage, bool forward) const {
    const double activations = tokens_ * static_cast<double>(model_.hidden);
    const auto routed = static_cast<double>(model_.active_experts);
    const std::string tensor = fmt::format("tensor{}", stage);
    std::vector<std::string> actions;
    const auto block = [&](double operations) {
      const Seconds time =
          (forward ? 1 : 2) * operations / static_cast<double>(model_.tensor) / model_.flops;
      actions.push_back(fmt::format("compute: {:.3f}us, group: {}", time * 1e6, tensor));
    };
    const auto exchange = [&] {
      if (model_.expert == 1) return;
      actions.push_back(
          collective("alltoall", activations * routed, fmt::format("expert{}", stage)));
    };
    for (const bool attention : {forward, !forward}) {
      if (attention) {
        block(2 * tokens_ * attention_weights_ +
              2 * activations * static_cast<double>(model_.sequence));
      } else {
        exchange();
        block(2 * tokens_ * routed * ffn_weights_);
        exchange();
      }
      if (model_.tensor > 1) actions.push_back(collective("allreduce", activations, tensor));
    }
    return actions;
  }

  /// Those of one layer, which are reduced while the layers before it are still at work.
  std::vector<std::string> gradients(std::int64_t stage) const {
    const auto shards = static_cast<double>(model_.tensor);
    const double shared = attention_weights_ + (model_.experts == 1 ? ffn_weights_ : 0);
    const std::int64_t local_experts = model_.experts / model_.expert;
    std::vector<std::string> actions;
    if (model_.data > 1) {
      actions.push_back(collective("allreduce", shared / shards, fmt::format("data{}", stage)));
    }
    if (model_.experts > 1 && model_.data > model_.expert) {
      actions.push_back(collective("allreduce",
                                   ffn_weights_ * static_cast<double>(local_experts) / shards,
                                   fmt::format("replicas{}", stage)));
    }
    return actions;
  }

  /// One forward, one backward: a stage's backward passes trail its forward ones by as many rounds
  /// as there are stages after it. So the message that a pass needs is the latest of its name.
  void write_round(std::int64_t round) {
    for (std::int64_t stage = 0; stage < model_.pipeline; ++stage) {
      if (round < model_.microbatches) write_pass(stage, true, false);
      const std::int64_t microbatch = round - (model_.pipeline - 1 - stage);
      if (microbatch < 0 || microbatch >= model_.microbatches) continue;
      write_pass(stage, false, microbatch + 1 == model_.microbatches);
    }
  }

  void write_pass(std::int64_t stage, bool forward, bool with_gradients) {
    const char* direction = forward ? "forward" : "backward";
    const std::int64_t onward = forward ? 1 : -1;
    const auto message_to = [&](std::int64_t receiver) {
      return fmt::format("{} to stage {}", direction, receiver);
    };
    const std::string title = fmt::format("{} on stage {}", direction, stage);
    const std::string pairs = fmt::format("{}{}", direction, stage);

    std::vector<std::string> lines{fmt::format("repeat: {}", model_.layers / model_.pipeline)};
    if (is_stage(stage - onward)) lines.push_back("after: " + message_to(stage));
    std::vector<std::string> actions = layer(stage, forward);
    if (with_gradients) {
      actions.back() += ", name: " + title;
      for (const std::string& action : gradients(stage)) {
        actions.push_back(fmt::format("{}, stream: gradients, after: {}", action, title));
      }
    } else {
      lines.push_back("name: " + title);
    }
    lines.emplace_back("steps:");
    for (const std::string& action : actions) lines.push_back(fmt::format("  - {{{}}}", action));
    write_item(with_gradients ? "last-" + pairs : pairs, lines);

    if (!is_stage(stage + onward)) return;
    write_item(
        "send-" + pairs,
        {fmt::format("{{name: {}, {}, stream: {}, after: {}}}", message_to(stage + onward),
                     collective("sendrecv", tokens_ * static_cast<double>(model_.hidden), pairs),
                     pairs, title)});
  }

  /// In full the first time, and then as an alias.
  void write_item(const std::string& anchor, const std::vector<std::string>& lines) {
    const bool is_first = anchors_.insert(anchor).second;
    text_ += fmt::format("{}- {}{}\n", indent_, is_first ? '&' : '*', anchor);
    if (!is_first) return;
    for (const std::string& line : lines) text_ += fmt::format("{}  {}\n", indent_, line);
  }

  const Model& model_;
  std::int64_t stage_ranks_;
  double tokens_;
  double attention_weights_;
  double ffn_weights_;
  std::string text_;
  std::string_view indent_;
  std::set<std::string> anchors_;
};

}  // namespace

std::string step_of(const Model& model) {
  require_divides(model.pipeline, "pipeline", model.layers, "layers");
  require_divides(model.tensor, "tensor", model.hidden, "hidden");
  require_divides(model.expert, "expert", model.data, "data");
  require_divides(model.expert, "expert", model.experts, "experts");
  if (model.active_experts > model.experts) throw InputError("active_experts exceeds experts");
  if (model.tensor * model.data * model.pipeline > most_ranks) {
    throw InputError(fmt::format("the degrees need more than {} ranks", most_ranks));
  }
  return StepWriter(model).write();
}

}  // namespace plait::replay

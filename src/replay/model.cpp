#include "replay/model.hpp"

#include <fmt/core.h>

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

struct Pass {
  bool forward = true;
  std::int64_t microbatch = 0;
};

/// One forward, one backward: a stage first runs as many forwards as there are stages after it.
std::vector<Pass> passes_of_stage(const Model& model, std::int64_t stage) {
  const std::int64_t ahead = model.pipeline - 1 - stage;
  std::vector<Pass> passes;
  for (std::int64_t turn = 0; turn < model.microbatches + ahead; ++turn) {
    if (turn < model.microbatches) passes.push_back({true, turn});
    if (turn >= ahead) passes.push_back({false, turn - ahead});
  }
  return passes;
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
    std::vector<std::vector<Pass>> passes;
    for (std::int64_t stage = 0; stage < model_.pipeline; ++stage) {
      write_groups(stage);
      passes.push_back(passes_of_stage(model_, stage));
    }
    text_ += "steps:\n";
    // A pass is written only after the one that feeds it.
    std::vector<std::int64_t> forwards(model_.pipeline);
    std::vector<std::int64_t> backwards(model_.pipeline);
    while (backwards.front() < model_.microbatches) {
      for (std::int64_t stage = 0; stage < model_.pipeline; ++stage) {
        if (backwards[stage] == model_.microbatches) continue;
        const Pass pass = passes[stage][forwards[stage] + backwards[stage]];
        std::vector<std::int64_t>& written = pass.forward ? forwards : backwards;
        const std::int64_t source = pass.forward ? stage - 1 : stage + 1;
        if (is_stage(source) && written[source] <= pass.microbatch) continue;
        write_pass(stage, pass);
        ++written[stage];
      }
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

  void write_pass(std::int64_t stage, Pass pass) {
    const char* direction = pass.forward ? "forward" : "backward";
    const std::int64_t onward = pass.forward ? 1 : -1;
    const auto message_to = [&](std::int64_t receiver) {
      return fmt::format("{} {} to stage {}", direction, pass.microbatch, receiver);
    };
    const std::string title = fmt::format("{} {} on stage {}", direction, pass.microbatch, stage);
    const std::string wait =
        is_stage(stage - onward) ? "    after: " + message_to(stage) + "\n" : "";
    text_ += fmt::format("  - repeat: {}\n{}", model_.layers / model_.pipeline, wait);
    std::vector<std::string> actions = layer(stage, pass.forward);
    if (!pass.forward && pass.microbatch + 1 == model_.microbatches) {
      actions.back() += ", name: " + title;
      for (const std::string& action : gradients(stage)) {
        actions.push_back(fmt::format("{}, stream: gradients, after: {}", action, title));
      }
      text_ += "    steps:\n";
    } else {
      // Later microbatches refer to the layer of the first.
      text_ += fmt::format("    name: {}\n    steps: {}{}{}\n", title,
                           pass.microbatch == 0 ? '&' : '*', direction, stage);
      if (pass.microbatch > 0) actions.clear();
    }
    for (const std::string& action : actions) text_ += fmt::format("      - {{{}}}\n", action);
    if (!is_stage(stage + onward)) return;
    const std::string pairs = fmt::format("{}{}", direction, stage);
    text_ += fmt::format(
        "  - {{name: {}, {}, stream: {}, after: {}}}\n", message_to(stage + onward),
        collective("sendrecv", tokens_ * static_cast<double>(model_.hidden), pairs), pairs, title);
  }

  const Model& model_;
  std::int64_t stage_ranks_;
  double tokens_;
  double attention_weights_;
  double ffn_weights_;
  std::string text_;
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

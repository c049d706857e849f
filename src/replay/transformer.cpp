#include "replay/transformer.hpp"

#include <fmt/core.h>
#include <yaml-cpp/emitter.h>
#include <yaml-cpp/emittermanip.h>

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

/// The keys and values of one action, in the order in which they are written.
using Fields = std::vector<std::pair<std::string, std::string>>;

Fields operator+(Fields first, const Fields& rest) {
  first.insert(first.end(), rest.begin(), rest.end());
  return first;
}

/// Tensor groups are neighbours, data groups come next, and pipeline stages lie furthest apart.
class StepWriter {
 public:
  explicit StepWriter(const Transformer& model)
      : model_(model),
        stage_ranks_(model.tensor * model.data),
        tokens_(static_cast<double>(model.sequence * model.microbatch)),
        attention_weights_(2.0 *
                           static_cast<double>(model.hidden * (model.hidden + model.kv_hidden))),
        ffn_weights_(3.0 * static_cast<double>(model.hidden * model.ffn)) {}

  std::string write() && {
    yaml_ << YAML::BeginMap << "version" << 1 << "ranks" << stage_ranks_ * model_.pipeline;
    yaml_ << "groups" << YAML::BeginMap;
    for (std::int64_t stage = 0; stage < model_.pipeline; ++stage) write_groups(stage);
    yaml_ << YAML::EndMap << "steps" << YAML::BeginSeq;
    // Once the pipeline is full, the rounds are alike until the last microbatch enters.
    const std::int64_t full = model_.pipeline - 1;
    const std::int64_t alike = model_.microbatches - 1 - full;
    for (std::int64_t round = 0; round < model_.microbatches + full; ++round) {
      const bool repeats = round == full && alike > 1;
      if (repeats) yaml_ << YAML::BeginMap << "repeat" << alike << "steps" << YAML::BeginSeq;
      write_round(round);
      if (!repeats) continue;
      yaml_ << YAML::EndSeq << YAML::EndMap;
      round += alike - 1;
    }
    yaml_ << YAML::EndSeq << YAML::EndMap;
    return std::string(yaml_.c_str()) + "\n";
  }

 private:
  bool is_stage(std::int64_t stage) const { return stage >= 0 && stage < model_.pipeline; }

  std::string ranks_of(std::int64_t stage) const {
    return fmt::format("{}-{}", stage * stage_ranks_, (stage + 1) * stage_ranks_ - 1);
  }

  void write_groups(std::int64_t stage) {
    const auto group = [&](const char* kind, const std::string& ranks, std::int64_t stride,
                           std::int64_t size) {
      yaml_ << fmt::format("{}{}", kind, stage) << YAML::Flow << YAML::BeginMap << "ranks"
            << YAML::DoubleQuoted << ranks << "layout" << YAML::DoubleQuoted
            << fmt::format("strided:{}:{}", stride, size) << YAML::EndMap;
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

  Fields collective(const char* op, double elements, const std::string& group) const {
    return {{"op", op},
            {"bytes", fmt::format("{:.0f}", elements * static_cast<double>(size_of(model_.type)))},
            {"dtype", std::string(name(model_.type))},
            {"group", group}};
  }

  /// The actions of one layer.
  std::vector<Fields> layer(std::int64_t stage, bool forward) const {
    const double activations = tokens_ * static_cast<double>(model_.hidden);
    const auto routed = static_cast<double>(model_.active_experts);
    const std::string tensor = fmt::format("tensor{}", stage);
    std::vector<Fields> actions;
    const auto block = [&](double operations) {
      const Seconds time =
          (forward ? 1 : 2) * operations / static_cast<double>(model_.tensor) / model_.flops;
      actions.push_back({{"compute", fmt::format("{:.3f}us", time * 1e6)}, {"group", tensor}});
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

  /// The collectives that reduce one layer's gradients, while the layers before it still compute.
  std::vector<Fields> gradients(std::int64_t stage) const {
    const auto shards = static_cast<double>(model_.tensor);
    const double shared = attention_weights_ + (model_.experts == 1 ? ffn_weights_ : 0);
    const std::int64_t local_experts = model_.experts / model_.expert;
    std::vector<Fields> actions;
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

    Fields pass{{"repeat", std::to_string(model_.layers / model_.pipeline)}};
    if (is_stage(stage - onward)) pass.emplace_back("after", message_to(stage));
    std::vector<Fields> actions = layer(stage, forward);
    if (with_gradients) {
      actions.back().emplace_back("name", title);
      for (const Fields& action : gradients(stage)) {
        actions.push_back(action + Fields{{"stream", "gradients"}, {"after", title}});
      }
    } else {
      pass.emplace_back("name", title);
    }
    if (write_anchor_or_alias(with_gradients ? "last-" + pairs : pairs)) {
      yaml_ << YAML::BeginMap;
      for (const auto& [key, value] : pass) yaml_ << key << value;
      yaml_ << "steps" << YAML::BeginSeq;
      for (const Fields& action : actions) write_action(action);
      yaml_ << YAML::EndSeq << YAML::EndMap;
    }

    if (is_stage(stage + onward) && write_anchor_or_alias("send-" + pairs)) {
      yaml_ << YAML::Newline;
      write_action(Fields{{"name", message_to(stage + onward)}} +
                   collective("sendrecv", tokens_ * static_cast<double>(model_.hidden), pairs) +
                   Fields{{"stream", pairs}, {"after", title}});
    }
  }

  /// An item is written in full once, and as a YAML alias after that, which keeps a deep pipeline's
  /// file short. Returns whether the item must follow.
  bool write_anchor_or_alias(const std::string& anchor) {
    const bool is_first = anchors_.insert(anchor).second;
    is_first ? yaml_ << YAML::Anchor(anchor) : yaml_ << YAML::Alias(anchor);
    return is_first;
  }

  void write_action(const Fields& action) {
    yaml_ << YAML::Flow << YAML::BeginMap;
    for (const auto& [key, value] : action) yaml_ << key << value;
    yaml_ << YAML::EndMap;
  }

  const Transformer& model_;
  std::int64_t stage_ranks_;
  double tokens_;
  double attention_weights_;
  double ffn_weights_;
  YAML::Emitter yaml_;
  std::set<std::string> anchors_;
};

}  // namespace

std::string step_of(const Transformer& model) {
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

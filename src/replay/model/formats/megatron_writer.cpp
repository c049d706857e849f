#include <fmt/core.h>
#include <fmt/format.h>

#include <array>

#include "replay/model/formats/flag_tables.hpp"
#include "replay/model/formats/megatron.hpp"

namespace plait::replay::model {
namespace {

class FlagWriter {
 public:
  void add(std::string_view name) {
    line_ += fmt::format("{}--{}", line_.empty() ? "" : " ", name);
  }
  template <class Value>
  void add(std::string_view name, const Value& value) {
    add(fmt::format("{} {}", name, value));
  }
  std::string line() && { return std::move(line_); }

 private:
  std::string line_;
};

void write_layout(const Training& training, FlagWriter& flags) {
  const Layout& layout = training.layout;
  const int layers = training.architecture.layers + static_cast<int>(layout.empty_layers.size());
  flags.add("tensor-model-parallel-size", layout.tensor);
  flags.add("pipeline-model-parallel-size", layout.pipeline);
  flags.add("micro-batch-size", training.batch.microbatch);
  if (layout.context > 1) {
    const bool is_hybrid = layout.ulysses > 1 && layout.ring() > 1;
    const char* pure = layout.ulysses > 1 ? "ulysses_cp_algo" : "megatron_cp_algo";
    flags.add("context-parallel-algo", is_hybrid ? "hybrid_cp_algo" : pure);
    if (is_hybrid) flags.add("ulysses-degree-in-cp", layout.ulysses);
    if (layout.ring() > 1) flags.add("use-cp-send-recv-overlap");
    if (layout.ulysses * layout.tensor > training.architecture.kv_heads && layout.ulysses > 1) {
      flags.add("kv-head-repeat-before-uly-alltoall");
    }
  }
  flags.add("num-layers", layers);
  if (layout.chunks_per_stage > 1 && layers % layout.chunks() == 0) {
    flags.add("num-layers-per-virtual-pipeline-stage", layers / layout.chunks());
  } else if (layout.chunks_per_stage > 1) {
    flags.add("num-virtual-stages-per-pipeline-rank", layout.chunks_per_stage);
  }
  if (!layout.stage_layers.empty()) {
    flags.add("num-layer-list", fmt::format("{}", fmt::join(layout.stage_layers, ",")));
  }
  if (!layout.empty_layers.empty()) {
    flags.add("noop-layers", fmt::format("{}", fmt::join(layout.empty_layers, ",")));
  }
}

void write_recomputation(const Recomputation& rules, FlagWriter& flags) {
  using enum Recomputation::Method;
  if (rules.method == feed_forward) {
    flags.add("recompute-num-layers", rules.layers);
  } else if (rules.method != none) {
    flags.add("recompute-granularity", rules.method == selective ? "selective" : "full");
  }
  if (rules.method == uniform || rules.method == block) {
    flags.add("recompute-method", rules.method == block ? "block" : "uniform");
    flags.add("recompute-num-layers", rules.layers);
  }
  const auto write = [&](const std::string& name, int layers) {
    if (layers > 0) flags.add(name);
    if (layers > 0 && layers != Recomputation::all_layers) flags.add(name + "-num-layers", layers);
  };
  write("recompute-activation-function", rules.activation_layers);
  write("recompute-norm", rules.norm_layers);
}

void write_architecture(const Architecture& model, FlagWriter& flags) {
  flags.add("padded-vocab-size", model.vocabulary);
  if (model.kv_heads != model.heads) {
    flags.add("group-query-attention");
    flags.add("num-query-groups", model.kv_heads);
  }
  if (model.rms_norm) flags.add("normalization", "RMSNorm");
  if (model.rotary) flags.add("position-embedding-type", "rope");
  if (model.alternates_window) flags.add("interleave-sliding-window", model.window);
  const LatentAttention& latent = model.latent;
  if (!latent.is_used) return;
  if (latent.query_rank > 0) flags.add("q-lora-rank", latent.query_rank);
  flags.add("kv-lora-rank", latent.kv_rank);
  flags.add("qk-head-dim", latent.plain_size);
  flags.add("qk-pos-emb-head-dim", latent.rotary_size);
  flags.add("v-head-dim", latent.value_size);
}

void write_experts(const Training& training, FlagWriter& flags) {
  const Experts& experts = training.architecture.experts;
  const Routing& routing = training.routing;
  constexpr std::array dispatchers{"allgather", "alltoall", "alltoall_seq"};
  flags.add("moe-router-topk", experts.active);
  if (experts.dense_layers > 0) flags.add("first-k-dense-replace", experts.dense_layers);
  flags.add("moe-layer-freq", experts.period);
  flags.add("expert-tensor-parallel-size", training.layout.expert_tensor);
  flags.add("moe-token-dispatcher-type", dispatchers.at(static_cast<int>(routing.dispatcher)));
  if (routing.capacity > 0) flags.add("moe-expert-capacity-factor", routing.capacity);
  if (routing.skew > 1) flags.add("routing-skew", routing.skew);
}

void write_storage(const Storage& storage, FlagWriter& flags) {
  const bool has_wide_gradients = storage.gradient_type == DataType::fp32;
  if (storage.type == DataType::fp16) {
    flags.add("fp16");
    if (has_wide_gradients) flags.add("accumulate-allreduce-grads-in-fp32");
  } else if (storage.type == DataType::bf16) {
    flags.add("bf16");
    if (!has_wide_gradients) flags.add("grad-reduce-in-bf16");
  }
  if (storage.sharding == Sharding::optimizer) flags.add("use-distributed-optimizer");
  if (storage.sharding == Sharding::everything) flags.add("use-torch-fsdp2");
}

/// Leaves out the fusions of operators that the job does not have, since Megatron refuses some.
void drop_unused_options(Training& training) {
  const Architecture& model = training.architecture;
  Fusions& fusions = training.fusions;
  fusions.norm &= model.rms_norm;
  fusions.activation &= model.gated;
  fusions.rotary &= model.rotary;
  fusions.ring_update &= training.layout.ring() > 1;
  fusions.experts &= model.experts.count > 0;
  fusions.permutation &= model.experts.count > 0;
  fusions.unpadded_values &= model.latent.is_used;
}

}  // namespace

std::string flags_of(Training training) {
  drop_unused_options(training);
  FlagWriter flags;
  write_layout(training, flags);
  write_recomputation(training.recomputation, flags);
  Training plain;
  const std::vector<NumberFlag> defaults = number_flags(plain);
  auto usual = defaults.begin();
  for (const NumberFlag& flag : number_flags(training)) {
    const bool is_replaced =
        flag.name == "sliding-window" && training.architecture.alternates_window;
    if (*flag.field != *usual++->field && !is_replaced) flags.add(flag.name, *flag.field);
  }
  write_architecture(training.architecture, flags);
  if (training.architecture.experts.count > 0) write_experts(training, flags);
  write_storage(training.storage, flags);
  for (const auto& [name, field, value] : switch_flags(training)) {
    if (*field == value) flags.add(name);
  }
  flags.add("hidden-dropout", training.dropout ? 0.1 : 0.0);
  flags.add("use-mcore-models");
  return std::move(flags).line();
}

}  // namespace plait::replay::model

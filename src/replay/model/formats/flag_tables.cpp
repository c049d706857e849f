#include "replay/model/formats/flag_tables.hpp"

#include "core/topology/cluster.hpp"

namespace plait::replay::model {

std::vector<NumberFlag> number_flags(Training& training) {
  Architecture& model = training.architecture;
  Layout& layout = training.layout;
  return {{"hidden-size", &model.hidden},
          {"ffn-hidden-size", &model.ffn},
          {"num-attention-heads", &model.heads},
          {"kv-channels", &model.head_size},
          {"sliding-window", &model.window, 0},
          {"mtp-num-layers", &model.prediction_layers, 0, 16},
          {"num-experts", &model.experts.count, 0, 1 << 16},
          {"moe-ffn-hidden-size", &model.experts.ffn},
          {"moe-shared-expert-intermediate-size", &model.experts.shared_ffn, 0},
          {"seq-length", &training.batch.sequence},
          {"global-batch-size", &training.batch.global},
          {"context-parallel-size", &layout.context, 1, most_ranks},
          {"expert-model-parallel-size", &layout.expert, 1, most_ranks}};
}

std::vector<SwitchFlag> switch_flags(Training& training) {
  Architecture& model = training.architecture;
  Fusions& fusions = training.fusions;
  Overlaps& overlaps = training.overlaps;
  return {{"swiglu", &model.gated},
          {"untie-embeddings-and-output-weights", &model.tied_embeddings, false},
          {"qk-layernorm", &model.qk_norm},
          {"post-norm", &model.post_norm},
          {"multi-latent-attention", &model.latent.is_used},
          {"sequence-parallel", &training.layout.sequence_parallel},
          {"reuse-fp32-param", &training.storage.reuses_weights},
          {"swap-optimizer", &training.storage.swaps_optimizer},
          {"swap-attention", &training.storage.swaps_attention},
          {"enable-recompute-layers-per-pp-rank", &training.recomputation.counts_by_stage},
          {"moe-pad-expert-input-to-capacity", &training.routing.pads_to_capacity},
          {"use-flash-attn", &fusions.attention},
          {"use-fused-rmsnorm", &fusions.norm},
          {"use-fused-swiglu", &fusions.activation},
          {"use-fused-rotary-pos-emb", &fusions.rotary},
          {"use-fused-ring-attention-update", &fusions.ring_update},
          {"moe-grouped-gemm", &fusions.experts},
          {"moe-permute-fusion", &fusions.permutation},
          {"no-gradient-accumulation-fusion", &fusions.gradient_accumulation, false},
          {"mla-fa-without-pad", &fusions.unpadded_values},
          {"use-ascend-mc2", &overlaps.tensor},
          {"overlap-grad-reduce", &overlaps.gradients},
          {"overlap-param-gather", &overlaps.parameters},
          {"no-overlap-p2p-communication", &overlaps.pipeline, false},
          {"moe-shared-expert-overlap", &overlaps.shared_experts},
          {"moe-alltoall-overlap-comm", &overlaps.expert_gradients},
          {"moe-fb-overlap", &overlaps.other_microbatch}};
}

const std::vector<std::string_view>& unmodelled_flags() {
  static const std::vector<std::string_view> names{
      // Other models, and other kinds of training.
      "enable-dsa-indexer", "use-sparse-flash-attn", "enable-mla-absorb", "kv-compress",
      "enable-mhc", "full-attention-interval", "hybrid-override-pattern", "mamba-chunk-size",
      "num-zero-experts", "window-size", "lora-r", "ref-model", "fp8-format", "fp8",
      // Sequences that are packed or vary, and batches that grow.
      "reset-attention-mask", "reset-position-ids", "variable-seq-lengths", "rampup-batch-size",
      // Other layouts and schedules.
      "tp-2d", "use-tp-pp-dp-mapping", "pipeline-model-parallel-layout", "use-nanopipe",
      "optimize-send-recv-comm", "num-distributed-optimizer-instances", "cp-window-size",
      "zero-stage", "moe-zerc", "moe-enable-deepep", "moe-alltoall-mc2", "mla-up-proj-tp-overlap",
      // Other ways to save memory.
      "moe-zero-memory", "recompute-in-advance", "recompute-in-bubble", "recompute-modules",
      "recompute-mla-up-proj", "mla-swap-core-attn-out", "moe-layer-recompute", "smart-swap",
      "optimizer-cpu-offload", "o2-optimizer", "o2-gradient", "use-precision-aware-optimizer",
      "loss-chunk-size", "output-layer-slice-num", "mtp-mem-efficient-logits",
      // Settings of HCCL for single groups, and slower kernels.
      "hccl-group-buffer", "hccl-op-mode", "deterministic-mode", "use-deter-comp"};
  return names;
}

}  // namespace plait::replay::model

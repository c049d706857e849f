// A training job as its user states it: a transformer, its batch, how it is spread over NPUs, and
// the framework's options. Every reader of models makes one, and the search varies it.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "plait/types.hpp"

namespace plait::replay::model {

/// Multi-head latent attention, which makes queries, keys and values from narrow projections.
struct LatentAttention {
  bool is_used = false;
  /// 0 if queries are projected directly.
  int query_rank = 0;
  int kv_rank = 512;
  /// Of a query's or key's head, without and with rotary positions.
  int plain_size = 128;
  int rotary_size = 64;
  int value_size = 128;

  bool operator==(const LatentAttention&) const = default;
};

struct Experts {
  /// 0 in a dense model.
  int count = 0;
  /// How many each token visits.
  int active = 2;
  int ffn = 0;
  /// The width of all shared experts together, which every token visits.
  int shared_ffn = 0;
  /// After so many dense layers, those whose index is a multiple of `period` have experts.
  int dense_layers = 0;
  int period = 1;

  bool operator==(const Experts&) const = default;
};

struct Architecture {
  /// Without empty ones.
  int layers = 0;
  int hidden = 0;
  int ffn = 0;
  int heads = 0;
  int kv_heads = 0;
  int head_size = 0;
  /// With 0 there are no embeddings and no loss.
  int vocabulary = 0;
  bool gated = false;
  bool tied_embeddings = true;
  bool rms_norm = false;
  bool rotary = false;
  bool qk_norm = false;
  /// A second norm, after each attention and feed-forward block.
  bool post_norm = false;
  /// How far back a token attends, or 0 for no limit.
  int window = 0;
  /// Only every second layer has the window.
  bool alternates_window = false;
  /// Layers of multi-token prediction, each of which has a loss of its own.
  int prediction_layers = 0;
  LatentAttention latent{};
  Experts experts{};

  bool has_experts(int layer) const {
    return experts.count > 0 && layer >= experts.dense_layers && layer % experts.period == 0;
  }
  int window_of(int layer) const { return alternates_window && layer % 2 == 1 ? 0 : window; }
  int query_size() const {
    return latent.is_used ? latent.plain_size + latent.rotary_size : head_size;
  }
  int value_size() const { return latent.is_used ? latent.value_size : head_size; }

  bool operator==(const Architecture&) const = default;
};

struct Batch {
  int sequence = 0;
  /// Both count sequences.
  int microbatch = 1;
  int global = 0;

  bool operator==(const Batch&) const = default;
};

/// Ranks are in Megatron's order: tensor groups are neighbours, then come context and data groups,
/// and stages lie furthest apart. Experts divide a stage's ranks in a second way: by
/// `expert_tensor`, by `expert`, and what remains holds copies.
struct Layout {
  int tensor = 1;
  int context = 1;
  int data = 1;
  int pipeline = 1;
  int expert = 1;
  int expert_tensor = 1;
  /// The factor of `context` that exchanges heads for tokens. The other factor is a ring.
  int ulysses = 1;
  bool sequence_parallel = false;

  /// A chunk is a run of layers on one stage. With more than one on each, passes interleave.
  int chunks_per_stage = 1;
  /// How many layers each stage has, empty ones included. Without it they are spread evenly.
  std::vector<int> stage_layers{};
  /// The places, counted among all layers, of those that only pad the pipeline. Ascending.
  std::vector<int> empty_layers{};

  int ring() const { return context / ulysses; }
  int stage_ranks() const { return tensor * context * data; }
  int ranks() const { return stage_ranks() * pipeline; }
  int chunks() const { return pipeline * chunks_per_stage; }

  bool operator==(const Layout&) const = default;
};

/// What the ranks of a data group hold only a share of.
enum class Sharding : std::uint8_t { none, optimizer, everything };

/// How tokens reach their experts. `alltoall_seq` also trades tokens for hidden columns within the
/// tensor group, before and after.
enum class Dispatcher : std::uint8_t { allgather, alltoall, alltoall_seq };

struct Recomputation {
  enum class Method : std::uint8_t {
    none,
    selective,     ///< The core of attention.
    uniform,       ///< All layers, in runs of `layers`.
    block,         ///< The first `layers` of each chunk.
    feed_forward,  ///< The second half of the first `layers` of each stage.
  };
  static constexpr int all_layers = 1 << 20;

  Method method = Method::none;
  int layers = 1;
  /// In how many of a chunk's other layers the activation function, and the norms, are run again.
  int activation_layers = 0;
  int norm_layers = 0;
  /// All three numbers count a stage's layers, and not each chunk's.
  bool counts_by_stage = false;

  bool operator==(const Recomputation&) const = default;
};

struct Routing {
  Dispatcher dispatcher = Dispatcher::allgather;
  /// The tokens of the busiest rank of an expert group, over the mean.
  double skew = 1;
  /// An expert drops tokens beyond this multiple of the mean. 0 means no limit.
  double capacity = 0;
  bool pads_to_capacity = false;

  bool operator==(const Routing&) const = default;
};

/// Which operators run as one kernel.
struct Fusions {
  bool attention = false;
  bool norm = false;
  bool activation = false;
  bool rotary = false;
  bool ring_update = false;
  bool experts = false;
  bool permutation = false;
  bool gradient_accumulation = true;
  /// Latent attention does not pad its values to the size of its keys.
  bool unpadded_values = false;

  bool operator==(const Fusions&) const = default;
};

/// Which communication runs beside compute.
struct Overlaps {
  /// The tensor group's collectives are fused with their products, as by MC2.
  bool tensor = false;
  bool gradients = false;
  bool parameters = false;
  /// It applies only where passes interleave.
  bool pipeline = true;
  /// The experts' traffic, with the shared experts; with the gradients of the experts' weights; and
  /// with another microbatch's pass.
  bool shared_experts = false;
  bool expert_gradients = false;
  bool other_microbatch = false;

  bool operator==(const Overlaps&) const = default;
};

struct Storage {
  DataType type = DataType::fp32;
  DataType gradient_type = DataType::fp32;
  Sharding sharding = Sharding::none;
  /// The 16-bit weights are the upper halves of the optimiser's.
  bool reuses_weights = false;
  /// These wait in the host's memory.
  bool swaps_optimizer = false;
  bool swaps_attention = false;
  /// HCCL_BUFFSIZE in bytes, or 0 for the product's.
  Bytes hccl_buffer = 0;

  bool operator==(const Storage&) const = default;
};

struct Training {
  Architecture architecture{};
  Batch batch{};
  Layout layout{};
  Storage storage{};
  Recomputation recomputation{};
  Routing routing{};
  Fusions fusions{};
  Overlaps overlaps{};
  bool dropout = false;

  /// Of each replica, in one step.
  int microbatches() const { return batch.global / batch.microbatch / layout.data; }

  bool operator==(const Training&) const = default;
};

/// Degrees that a search must keep.
struct FixedDegrees {
  std::optional<int> tensor{};
  std::optional<int> context{};
  std::optional<int> expert{};
  std::optional<int> pipeline{};

  bool allow(const Layout& layout) const {
    return tensor.value_or(layout.tensor) == layout.tensor &&
           context.value_or(layout.context) == layout.context &&
           expert.value_or(layout.expert) == layout.expert &&
           pipeline.value_or(layout.pipeline) == layout.pipeline;
  }
};

inline constexpr int most_layers = 4096;
inline constexpr int most_stages = 256;
/// Of any dimension of a model or a batch.
inline constexpr int widest = 1 << 24;

/// Throws InputError, naming the two numbers, if the layout cannot run this model and batch.
void validate(const Training& training);

/// Turns on what current recipes use and what costs no memory: fused kernels, sequence parallelism,
/// the distributed optimiser, and the overlap of its traffic.
void use_usual_options(Training& training);

/// For each chunk, the indices of its layers. Chunk c is on stage c % pipeline.
std::vector<std::vector<int>> layers_of_chunks(const Training& training);

/// As model cards count them: without biases and multi-token prediction.
double count_parameters(const Architecture& model);
/// Of the forward and the backward pass, with causal attention and without recomputation.
double flops_per_token(const Architecture& model, int sequence);
/// How many tokens each token of a sequence attends to, on average.
double attended_tokens(int sequence, int window);

}  // namespace plait::replay::model

#include "replay/model/training.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <string_view>

#include "plait/error.hpp"

namespace plait::replay::model {
namespace {

/// Forward ones, on one stage.
constexpr double most_passes = 1e6;

void require_divisor(std::int64_t part, std::string_view part_name, std::int64_t whole,
                     std::string_view whole_name) {
  if (whole % part == 0) return;
  throw InputError(fmt::format("{} ({}) must divide {} ({})", part_name, part, whole_name, whole));
}

int padded_layers(const Training& training) {
  return training.architecture.layers + static_cast<int>(training.layout.empty_layers.size());
}

void validate_stages(const Training& training) {
  const Layout& layout = training.layout;
  const int layers = padded_layers(training);
  if (!layout.empty_layers.empty() && layout.empty_layers.back() >= layers) {
    throw InputError(fmt::format("empty layer {} is not among the {} layers",
                                 layout.empty_layers.back(), layers));
  }
  if (layout.stage_layers.empty()) {
    if (layout.chunks() <= layers) return;
    throw InputError(fmt::format("{} layers are too few for {} stages{}", layers, layout.chunks(),
                                 layout.chunks_per_stage > 1 ? ", virtual ones included" : ""));
  }
  if (layout.chunks_per_stage > 1) {
    throw InputError("a list of each stage's layers cannot be combined with virtual stages");
  }
  const int listed = std::accumulate(layout.stage_layers.begin(), layout.stage_layers.end(), 0);
  if (std::ssize(layout.stage_layers) != layout.pipeline || listed != layers) {
    throw InputError(
        fmt::format("the list of layers has {} stages with {} layers, but the job has {} with {}",
                    layout.stage_layers.size(), listed, layout.pipeline, layers));
  }
}

void validate_experts(const Experts& experts, const Layout& layout) {
  if (experts.count == 0) {
    if (layout.expert > 1) throw InputError("expert parallelism needs a model with experts");
    return;
  }
  if (experts.active > experts.count) {
    throw InputError(fmt::format("each token visits {} experts, but there are only {}",
                                 experts.active, experts.count));
  }
  require_divisor(layout.expert, "the expert degree", experts.count, "the experts");
  require_divisor(std::int64_t{layout.expert} * layout.expert_tensor,
                  "the expert degree times the experts' tensor degree", layout.stage_ranks(),
                  "the NPUs of a stage");
}

double attention_weights(const Architecture& model) {
  const double hidden = model.hidden;
  const double heads = model.heads;
  const double output = heads * model.value_size() * hidden;
  const LatentAttention& latent = model.latent;
  if (!latent.is_used) return hidden * (heads + 2.0 * model.kv_heads) * model.head_size + output;
  const double queries = heads * model.query_size();
  return (latent.query_rank > 0 ? (hidden + queries) * latent.query_rank : hidden * queries) +
         hidden * (latent.kv_rank + latent.rotary_size) +
         heads * (latent.plain_size + latent.value_size) * latent.kv_rank + output;
}

/// Of a layer's matrices, counting so many of its routed experts.
double matrix_weights(const Architecture& model, int layer, double routed) {
  const double per_column = (model.gated ? 3.0 : 2.0) * model.hidden;
  if (!model.has_experts(layer)) return attention_weights(model) + per_column * model.ffn;
  const Experts& experts = model.experts;
  const double router = 1.0 * model.hidden * experts.count;
  return attention_weights(model) + router +
         per_column * (routed * experts.ffn + experts.shared_ffn);
}

double norm_weights(const Architecture& model) {
  const double outer = (model.post_norm ? 4.0 : 2.0) * model.hidden;
  if (model.latent.is_used) return outer + model.latent.query_rank + model.latent.kv_rank;
  return outer + (model.qk_norm ? 2.0 * model.head_size : 0);
}

}  // namespace

void validate(const Training& training) {
  const Architecture& model = training.architecture;
  const Layout& layout = training.layout;
  const Batch& batch = training.batch;
  require_divisor(layout.tensor, "the tensor degree", model.heads, "the attention heads");
  require_divisor(layout.ulysses, "the Ulysses degree", layout.context, "the context degree");
  require_divisor(layout.ulysses, "the Ulysses degree", model.heads / layout.tensor,
                  "the attention heads of a tensor rank");
  require_divisor(layout.context, "the context degree", batch.sequence, "the sequence");
  require_divisor(std::int64_t{batch.microbatch} * layout.data,
                  "the microbatch times the data degree", batch.global, "the global batch");
  if (1.0 * training.microbatches() * layout.chunks_per_stage > most_passes) {
    throw InputError(fmt::format("{} microbatches on each replica make too long a step",
                                 training.microbatches()));
  }
  validate_experts(model.experts, layout);
  validate_stages(training);
}

void use_usual_options(Training& training) {
  training.fusions = {.attention = true,
                      .norm = true,
                      .activation = true,
                      .rotary = true,
                      .ring_update = true,
                      .experts = true,
                      .permutation = true,
                      .unpadded_values = true};
  training.layout.sequence_parallel = true;
  training.storage.sharding = Sharding::optimizer;
  training.overlaps.gradients = training.overlaps.parameters = true;
  training.routing.dispatcher = Dispatcher::alltoall;
}

std::vector<std::vector<int>> layers_of_chunks(const Training& training) {
  const Layout& layout = training.layout;
  const int layers = padded_layers(training);
  const int count = layout.chunks();
  std::vector<std::vector<int>> chunks(count);
  int place = 0;
  int layer = 0;
  for (int chunk = 0; chunk < count; ++chunk) {
    // What does not divide goes to the first chunks, since the last also computes the loss.
    const int even = layers / count + (chunk < layers % count ? 1 : 0);
    const int end = place + (layout.stage_layers.empty() ? even : layout.stage_layers[chunk]);
    for (; place < end; ++place) {
      if (!std::ranges::binary_search(layout.empty_layers, place)) chunks[chunk].push_back(layer++);
    }
  }
  return chunks;
}

double count_parameters(const Architecture& model) {
  const double embeddings = (model.tied_embeddings ? 1.0 : 2.0) * model.vocabulary * model.hidden;
  double sum = model.vocabulary > 0 ? embeddings + model.hidden : 0;
  for (int layer = 0; layer < model.layers; ++layer) {
    sum += matrix_weights(model, layer, model.experts.count) + norm_weights(model);
  }
  return sum;
}

double attended_tokens(int sequence, int window) {
  const double reach = window > 0 ? std::min(window, sequence) : sequence;
  return reach - reach * reach / (2.0 * sequence);
}

double flops_per_token(const Architecture& model, int sequence) {
  const auto products_of = [&](int layer) {
    return matrix_weights(model, layer, model.experts.active) +
           attended_tokens(sequence, model.window_of(layer)) * model.heads *
               (model.query_size() + model.value_size());
  };
  const double output = 1.0 * model.vocabulary * model.hidden;
  const double prediction =
      2.0 * model.hidden * model.hidden + products_of(model.layers - 1) + output;
  double products = output + model.prediction_layers * prediction;
  for (int layer = 0; layer < model.layers; ++layer) products += products_of(layer);
  // A product is a multiplication and an addition, and the backward pass has two for each.
  return 6 * products;
}

}  // namespace plait::replay::model

#include "replay/model/search/layouts.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/base/arithmetic.hpp"

namespace plait::replay::model {
namespace {

/// Beyond these, the products of a rank are too small to be worth it.
constexpr int most_tensor_ranks = 16;
constexpr int fewest_context_tokens = 2048;
constexpr int most_chunks_per_stage = 8;
constexpr int deepest_pipeline = 64;
/// Of the layers.
constexpr double most_padding = 0.1;

std::vector<int> divisors(int whole, int most) {
  std::vector<int> found;
  for (int part = 1; part <= std::min(whole, most); ++part) {
    if (whole % part == 0) found.push_back(part);
  }
  return found;
}

/// Each context degree, as a ring and as Ulysses.
std::vector<Layout> with_contexts(const Training& job, int tensor, int ranks_left) {
  std::vector<Layout> layouts{{.tensor = tensor}};
  const int sequence = job.batch.sequence;
  for (const int context : divisors(ranks_left, sequence / fewest_context_tokens)) {
    // A ring gives each rank two pieces of a sequence, so that all have equal work.
    if (context == 1 || sequence % (2 * context * tensor) != 0) continue;
    layouts.push_back({.tensor = tensor, .context = context});
    if (job.architecture.heads / tensor % context == 0) {
      layouts.push_back({.tensor = tensor, .context = context, .ulysses = context});
    }
  }
  return layouts;
}

/// Experts are whole, or split as the other matrices are.
void add_with_experts(Training job, std::vector<Training>& choices) {
  Layout& layout = job.layout;
  const Experts& experts = job.architecture.experts;
  if (experts.count == 0) return choices.push_back(job);
  for (const int split : {1, layout.tensor}) {
    layout.expert_tensor = split;
    for (const int expert :
         divisors(std::gcd(experts.count, layout.stage_ranks() / split), experts.count)) {
      layout.expert = expert;
      if (experts.ffn % split == 0) choices.push_back(job);
    }
    if (layout.tensor == 1) break;
  }
}

/// The last stage gives up as many layers as the loss costs. What does not divide goes to the later
/// of the others, which keep fewer microbatches.
std::vector<int> balanced_layers(const Training& job) {
  Architecture bare = job.architecture;
  bare.vocabulary = bare.prediction_layers = 0;
  const int layers = bare.layers;
  const int others = job.layout.pipeline - 1;
  const double all = layers * flops_per_token(job.architecture, job.batch.sequence) /
                     flops_per_token(bare, job.batch.sequence);
  const int last = std::clamp(static_cast<int>(std::lround(all / (others + 1) - (all - layers))), 1,
                              layers - others);
  std::vector<int> list(others, (layers - last) / others);
  for (int extra = 0; extra < (layers - last) % others; ++extra) ++list[others - 1 - extra];
  list.push_back(last);
  return list;
}

/// The last chunk gets an empty layer for the loss, the first one for the embedding, and the chunks
/// before the last get the rest.
std::vector<int> padding(int empty, int chunks, int each) {
  std::vector<int> places;
  if (empty > 1) places.push_back(0);
  for (int chunk = chunks; std::ssize(places) < empty; --chunk) places.push_back(chunk * each - 1);
  std::ranges::sort(places);
  return places;
}

}  // namespace

std::vector<Training> choices_of_degrees(const Training& job, int ranks, const Product& product,
                                         const FixedDegrees& fixed) {
  const Architecture& model = job.architecture;
  Training choice = job;
  use_usual_options(choice);
  if (job.storage.sharding == Sharding::everything) choice.storage.sharding = job.storage.sharding;
  choice.batch.microbatch = 1;
  choice.recomputation = {};
  choice.overlaps.expert_gradients = model.experts.count > 0 && !job.overlaps.other_microbatch;
  const int island =
      product.npus_per_island > 0 ? product.npus_per_island : product.npus_per_server;
  const int splittable = std::gcd(std::gcd(model.heads, model.latent.is_used ? 0 : model.kv_heads),
                                  std::gcd(model.ffn, job.batch.sequence));

  std::vector<Training> choices;
  for (const int tensor : divisors(std::gcd(ranks, splittable), most_tensor_ranks)) {
    // MindSpeed has MC2 only for dense models, and within an island.
    choice.overlaps.tensor = tensor > 1 && tensor <= island && model.experts.count == 0;
    for (const Layout& layout : with_contexts(job, tensor, ranks / tensor)) {
      const int left = ranks / tensor / layout.context;
      for (const int pipeline : divisors(left, std::min(model.layers, deepest_pipeline))) {
        choice.layout = layout;
        choice.layout.pipeline = pipeline;
        choice.layout.data = left / pipeline;
        choice.layout.sequence_parallel = tensor > 1;
        if (job.batch.global % choice.layout.data == 0) add_with_experts(choice, choices);
      }
    }
  }
  std::erase_if(choices, [&](const Training& other) { return !fixed.allow(other.layout); });
  return choices;
}

std::vector<Training> choices_of_stages(const Training& job) {
  const int layers = job.architecture.layers;
  const int stages = job.layout.pipeline;
  std::vector<Training> choices;
  if (layers % stages == 0) choices.push_back(job);
  if (stages == 1) return choices;
  if (const std::vector<int> list = balanced_layers(job);
      list != std::vector(stages, layers / stages)) {
    choices.emplace_back(job).layout.stage_layers = list;
  }
  if (job.microbatches() % stages != 0) return choices;
  for (int per_stage = 2; per_stage <= most_chunks_per_stage; ++per_stage) {
    const int chunks = stages * per_stage;
    const auto each = static_cast<int>(divide_up(layers, chunks));
    const int empty = each * chunks - layers;
    if (empty > most_padding * layers || layers + empty > most_layers) continue;
    Layout& layout = choices.emplace_back(job).layout;
    layout.chunks_per_stage = per_stage;
    layout.empty_layers = padding(empty, chunks, each);
  }
  return choices;
}

}  // namespace plait::replay::model

#include "replay/model/search/search.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <ranges>

#include "core/base/arithmetic.hpp"
#include "core/base/progress.hpp"
#include "replay/model/cost/memory.hpp"
#include "replay/model/search/estimate.hpp"
#include "replay/model/search/layouts.hpp"

namespace plait::replay::model {
namespace {

constexpr int usual_tokens = 1 << 22;
constexpr int largest_microbatch = 16;

/// Each level saves more memory, and costs more time, than the one before: nothing, the activation
/// functions, and then one more whole layer of each chunk.
int highest_level(const Training& job) {
  std::size_t longest = 0;
  for (const auto& chunk : layers_of_chunks(job)) longest = std::max(longest, chunk.size());
  return 1 + static_cast<int>(longest);
}

Training at_level(Training job, int level) {
  using enum Recomputation::Method;
  if (level == 1) {
    job.recomputation = {.activation_layers = Recomputation::all_layers};
  } else if (level > 1) {
    const bool is_all = level == highest_level(job);
    job.recomputation = {.method = is_all ? uniform : block, .layers = is_all ? 1 : level - 1};
  }
  return job;
}

class Search {
 public:
  explicit Search(const Product& product) : product_(product) {}

  bool fits(const Training& job) {
    const MemoryUse memory = memory_of(job, stages_of(job, product_.compute), product_);
    ++result_.tried;
    if (!result_.leanest || memory.total() < result_.least_memory) {
      result_.leanest = job;
      result_.least_memory = memory.total();
    }
    return memory.fits();
  }

  /// Of the job's choices of stages, each with the least recomputation that fits.
  std::optional<Proposal> best_of(const Training& job, const Estimator& estimator) {
    std::optional<Proposal> best;
    for (const Training& choice : choices_of_stages(job)) {
      const int highest = highest_level(choice);
      if (!fits(at_level(choice, highest))) continue;
      const auto levels = std::views::iota(0, highest);
      const auto enough = std::ranges::partition_point(
          levels, [&](int level) { return !fits(at_level(choice, level)); });
      const Training fitting = at_level(choice, static_cast<int>(enough - levels.begin()));
      const Seconds time = estimator.step_time(fitting, stages_of(fitting, product_.compute));
      if (!best || time < best->estimate) best = {fitting, time};
    }
    return best;
  }

  /// Doubles the microbatch for as long as that helps.
  std::optional<Proposal> best_with_degrees(Training job, const Estimator& estimator) {
    std::optional<Proposal> best;
    const int sequences = job.microbatches();
    for (int& size = job.batch.microbatch; size <= largest_microbatch && sequences % size == 0;
         size *= 2) {
      const std::optional<Proposal> next = best_of(job, estimator);
      if (!next || (best && next->estimate >= best->estimate)) break;
      best = next;
    }
    return best;
  }

  SearchResult& result() { return result_; }

 private:
  const Product& product_;
  SearchResult result_;
};

Training with_global_batch(Training job, int ranks) {
  if (job.batch.global == 0) job.batch.global = usual_global_batch(job.batch.sequence, ranks);
  return job;
}

bool fits_on(const Training& job, const Product& product, int servers, const FixedDegrees& fixed) {
  const int ranks = servers * product.npus_per_server;
  Search search(product);
  for (const Training& degrees :
       choices_of_degrees(with_global_batch(job, ranks), ranks, product, fixed)) {
    for (const Training& choice : choices_of_stages(degrees)) {
      if (search.fits(at_level(choice, highest_level(choice)))) return true;
    }
  }
  return false;
}

}  // namespace

int usual_global_batch(int sequence, int ranks) {
  return static_cast<int>(round_up(divide_up(usual_tokens, sequence), ranks));
}

SearchResult search_layouts(Training job, const Cluster& cluster, int ranks,
                            const FixedDegrees& fixed) {
  const std::vector<Training> choices =
      choices_of_degrees(with_global_batch(std::move(job), ranks), ranks, cluster.product(), fixed);
  const Estimator estimator(cluster);
  Search search(cluster.product());
  std::map<std::array<int, 4>, Proposal> by_degrees;
  double done = 0;
  for (const Training& choice : choices) {
    report_progress(done++ / static_cast<double>(choices.size()));
    const std::optional<Proposal> best = search.best_with_degrees(choice, estimator);
    if (!best) continue;
    const Layout& layout = choice.layout;
    const auto [known, is_new] = by_degrees.try_emplace(
        {layout.tensor, layout.context, layout.expert, layout.pipeline}, *best);
    if (best->estimate < known->second.estimate) known->second = *best;
  }
  SearchResult& result = search.result();
  for (const auto& [degrees, proposal] : by_degrees) result.proposals.push_back(proposal);
  std::ranges::stable_sort(result.proposals, {}, &Proposal::estimate);
  return std::move(result);
}

std::optional<int> fewest_servers(const Training& job, const Product& product, int too_few,
                                  const FixedDegrees& fixed) {
  // A number with few divisors may fail where a smaller one fits, so bisection would not do. Powers
  // of two have many, and bound the scan.
  const int most = most_ranks / product.npus_per_server;
  auto enough = static_cast<int>(std::bit_ceil(too_few + 1U));
  while (enough <= most && !fits_on(job, product, enough, fixed)) enough *= 2;
  if (enough > most) return std::nullopt;
  for (int servers = too_few + 1; servers < enough; ++servers) {
    report_progress(static_cast<double>(servers - too_few) / (enough - too_few));
    if (fits_on(job, product, servers, fixed)) return servers;
  }
  return enough;
}

}  // namespace plait::replay::model

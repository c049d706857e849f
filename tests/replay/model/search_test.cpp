#include "replay/model/search/search.hpp"

#include "replay/model/cost/memory.hpp"
#include "replay/model/models.hpp"
#include "replay/steps.hpp"

namespace plait::replay::model {
namespace {

const std::string two_servers = "{product: atlas-800t-a2, servers: 2}";
const std::string dense_20b =
    "--num-layers 30 --hidden-size 7168 --ffn-hidden-size 20480 --num-attention-heads 56 --swiglu "
    "--vocab-size 64000 --seq-length 4096 --global-batch-size 32 --bf16 --use-fused-rmsnorm ";

Training job_of(const std::string& flags) { return describe(flags, "f", {}).training; }

class Proposals : public testing::TestWithParam<std::pair<const char*, std::string>> {};

TEST_P(Proposals, FitUseAllNpusAndAreReadBack) {
  const Cluster cluster = parse_cluster(two_servers);
  const SearchResult found = search_layouts(job_of(GetParam().second), cluster, 16);
  ASSERT_GT(found.proposals.size(), 3);
  EXPECT_TRUE(std::ranges::is_sorted(found.proposals, {}, &Proposal::estimate));
  for (const auto& [training, estimate] : found.proposals) {
    const std::string flags = flags_of(training);
    const Source source = read_model(flags, "f", on(two_servers));
    const MemoryUse memory = source.figures.model.value_or(ModelFigures{}).memory;
    EXPECT_EQ(training.layout.ranks(), 16) << flags;
    EXPECT_TRUE(memory.fits()) << flags;
    EXPECT_EQ(memory.total(), figures_of(training, cluster.product()).memory.total()) << flags;
  }
  const Proposal& best = found.proposals.front();
  EXPECT_NEAR(
      best.estimate / play(source_of(best.training, cluster.product()).step, two_servers).step, 1,
      0.1);
}

INSTANTIATE_TEST_SUITE_P(
    Models, Proposals,
    testing::Values(std::pair("dense", dense_20b),
                    std::pair("experts",
                              dense_20b + "--num-experts 16 --moe-ffn-hidden-size 1024")),
    [](const auto& test) { return test.param.first; });

TEST(Search, RecomputesNoMoreThanItMust) {
  const Cluster cluster = parse_cluster(two_servers);
  int recomputing = 0;
  for (auto [training, estimate] :
       search_layouts(job_of(dense_20b + "--seq-length 16384"), cluster, 16).proposals) {
    Recomputation& rules = training.recomputation;
    if (rules.method != Recomputation::Method::block || rules.layers == 1) continue;
    ++recomputing;
    --rules.layers;
    EXPECT_FALSE(figures_of(training, cluster.product()).memory.fits()) << flags_of(training);
  }
  EXPECT_GT(recomputing, 0);
}

TEST(Search, KeepsTheDegreesThatAreFixed) {
  const SearchResult found = search_layouts(job_of(dense_20b), parse_cluster(two_servers), 16,
                                            {.tensor = 4, .context = 1});
  ASSERT_FALSE(found.proposals.empty());
  for (const Proposal& proposal : found.proposals) {
    EXPECT_EQ(proposal.training.layout.tensor, 4);
    EXPECT_EQ(proposal.training.layout.context, 1);
  }
}

TEST(Search, TheSmallestClusterIsTheFirstOnWhichALayoutFits) {
  const Product& product = builtin_product("atlas-800t-a2");
  const Training job = job_of(dense_20b + "--num-layers 120");
  const int servers = fewest_servers(job, product, 1).value_or(0);
  // Its 77 billion weights take 18 bytes each, which is more than 2.5 servers have.
  ASSERT_GE(servers, 3);
  for (int count = 1; count <= servers; ++count) {
    const SearchResult found = search_layouts(job, Cluster(product, count), 8 * count);
    EXPECT_EQ(found.proposals.empty(), count < servers) << count;
  }
}

}  // namespace
}  // namespace plait::replay::model

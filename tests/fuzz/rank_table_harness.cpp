#include "core/topology/rank_table.hpp"
#include "harnesses.hpp"

bool plait::fuzz::rank_table(std::string_view bytes) {
  RankTable table;
  const bool strictly =
      accepts([&] { parse_rank_table(std::string(bytes), "f", Strictness::vendor); });
  if (!accepts([&] { table = parse_rank_table(std::string(bytes), "f", Strictness::lenient); }))
    return false;
  promise(strictly || !table.warnings.empty(), "a table that HCCL rejects gets a warning");
  return accepts([&] {
    const Cluster cluster =
        cluster_of(table, builtin_product("atlas-800t-a3"), Strictness::lenient);
    promise(accepts([&] { parse_rank_table(write_rank_table(cluster), "f", Strictness::vendor); }),
            "a written table is valid");
  });
}

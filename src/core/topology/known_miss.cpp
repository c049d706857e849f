#include "core/topology/known_miss.hpp"

#include <fmt/core.h>

#include <sstream>

#include "core/base/enums.hpp"
#include "core/text/escape.hpp"
#include "core/text/units.hpp"
#include "core/text/words.hpp"
#include "core/topology/cluster.hpp"
#include "plait/error.hpp"

namespace plait {

std::vector<KnownMiss> parse_known_misses(std::string_view text) {
  std::vector<KnownMiss> misses;
  for (const std::string_view entry : text::split(text, ',')) {
    std::istringstream words{std::string(entry)};
    std::string op, size_range, rank_range, rest;
    words >> op >> size_range >> rank_range >> rest;
    const auto sizes = text::split(size_range, ':');
    const auto ranks = text::split(rank_range, '-');
    if (sizes.size() != 2 || ranks.size() != 2 || !rest.empty()) {
      throw InputError(fmt::format("{} is not an operator, sizes and ranks, as in '{}'",
                                   text::quote(entry), "alltoall 1MiB:4MiB 5-8"));
    }
    KnownMiss& miss = misses.emplace_back();
    if (!text::same_name(op, "any")) miss.op = text::choose_value("operator", op, all_ops);
    miss.smallest = text::parse_size(sizes[0]);
    miss.largest = text::parse_size(sizes[1]);
    miss.fewest_ranks = static_cast<int>(text::parse_whole(ranks[0], 1, most_ranks));
    miss.most_ranks = static_cast<int>(text::parse_whole(ranks[1], miss.fewest_ranks, most_ranks));
  }
  return misses;
}

std::string format_known_misses(const std::vector<KnownMiss>& misses) {
  const auto size = [](Bytes bytes) {
    std::string written = text::format_size(bytes);
    std::erase(written, ' ');
    return written;
  };
  std::string list;
  for (const KnownMiss& miss : misses) {
    list +=
        fmt::format("{}{} {}:{} {}-{}", list.empty() ? "" : ", ", miss.op ? name(*miss.op) : "any",
                    size(miss.smallest), size(miss.largest), miss.fewest_ranks, miss.most_ranks);
  }
  return list;
}

}  // namespace plait

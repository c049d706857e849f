#include "service/groups.hpp"

#include <fmt/core.h>

#include "core/text/units.hpp"
#include "core/text/words.hpp"
#include "plait/error.hpp"

namespace plait {

std::vector<std::vector<Rank>> tile_groups(int ranks, int size, int stride) {
  if (ranks % (std::int64_t{size} * stride) != 0) {
    throw InputError(fmt::format("{} ranks do not divide into groups of {} that lie {} apart",
                                 ranks, size, stride));
  }
  std::vector<std::vector<Rank>> groups(ranks / size);
  for (Rank rank = 0; rank < ranks; ++rank) {
    groups[rank / (size * stride) * stride + rank % stride].push_back(rank);
  }
  return groups;
}

std::vector<std::vector<Rank>> parse_groups(std::string_view layout, int ranks) {
  const std::vector<std::string_view> parts = text::split(layout, ':');
  const bool strided = text::choose("layout", parts.front(), {"consecutive", "strided"}) == 1;
  if (parts.size() < 2 || parts.size() > (strided ? 3 : 2)) {
    throw InputError(fmt::format(
        "{} is not consecutive:SIZE, strided:STRIDE or strided:STRIDE:SIZE", text::quote(layout)));
  }
  const auto number = [&](std::size_t part) {
    return static_cast<int>(text::parse_whole(parts[part], 1, ranks));
  };
  if (!strided) return tile_groups(ranks, number(1), 1);
  return tile_groups(ranks, parts.size() == 3 ? number(2) : ranks / number(1), number(1));
}

}  // namespace plait

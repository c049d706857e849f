#include "virtual_cann/runtime/visible_devices.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "core/text/words.hpp"

namespace plait::cann {

VisibleIds visible_ids(std::string_view list, const std::vector<int>& present) {
  const auto refusal = [&](std::string_view rule) {
    return VisibleIds{
        {},
        fmt::format("ASCEND_RT_VISIBLE_DEVICES={} leaves no device: {}", text::quote(list), rule)};
  };
  std::vector<int> ids;
  for (std::size_t start = 0; start < list.size() && ids.size() < present.size();) {
    const std::string_view entry = list.substr(start, list.find(',', start) - start);
    start += entry.size() + 1;
    int id = -1;
    const auto parsed = std::from_chars(entry.data(), entry.data() + entry.size(), id);
    if (parsed.ptr != entry.data() + entry.size()) break;
    if (std::ranges::count(present, id) == 0) break;
    if (std::ranges::count(ids, id) > 0) return refusal("an id must not be repeated");
    if (!ids.empty() && id < ids.back()) return refusal("the ids must be in ascending order");
    ids.push_back(id);
  }
  if (!ids.empty()) return {ids};
  return refusal(fmt::format("it must begin with a device's id, from {} to {}, without spaces",
                             present.front(), present.back()));
}

}  // namespace plait::cann

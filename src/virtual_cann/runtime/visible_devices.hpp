// ASCEND_RT_VISIBLE_DEVICES, read by the rules of the vendor's runtime.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace plait::cann {

struct VisibleIds {
  std::vector<int> ids;
  /// Why the list leaves no device at all. It is empty otherwise.
  std::string refusal{};
};

/// The list ends at its first entry that is not one of the `present` ids. Until there it must
/// ascend.
VisibleIds visible_ids(std::string_view list, const std::vector<int>& present);

}  // namespace plait::cann

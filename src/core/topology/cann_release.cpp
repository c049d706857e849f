#include "core/topology/cann_release.hpp"

#include <fmt/core.h>

#include "core/text/escape.hpp"
#include "core/text/units.hpp"
#include "core/text/words.hpp"
#include "plait/error.hpp"

namespace plait {

CannRelease parse_cann_release(std::string_view text) {
  if (text::same_name(text, "newest")) return {};
  const auto parts = text::split(text, '.');
  try {
    if (parts.size() >= 2) {
      return {static_cast<int>(text::parse_whole(parts[0], 1, 999)),
              static_cast<int>(text::parse_whole(parts[1], 0, 999))};
    }
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): the message below says more.
  }
  throw InputError(
      fmt::format("{} is no release of CANN; write it as 9.1 or 8.3.RC1", text::quote(text)));
}

std::string format_cann_release(CannRelease release) {
  return release == CannRelease{} ? "newest" : fmt::format("{}.{}", release.major, release.minor);
}

}  // namespace plait

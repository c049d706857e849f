// A release of CANN, the vendor's toolkit. Its algorithms and its costs differ between releases.
#pragma once

#include <compare>
#include <limits>
#include <string>
#include <string_view>

namespace plait {

/// The default stands for the newest release, and is later than any other.
struct CannRelease {
  int major = std::numeric_limits<int>::max();
  int minor = 0;

  auto operator<=>(const CannRelease&) const = default;
};

/// Takes "newest", "9.1", or a full version such as "9.2.0-beta.2" or "8.3.RC1". Throws InputError.
CannRelease parse_cann_release(std::string_view text);
std::string format_cann_release(CannRelease release);

}  // namespace plait

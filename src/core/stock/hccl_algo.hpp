// The HCCL_ALGO setting: an algorithm for each level, as the vendor's user guide defines it, or on
// the Ascend 950 a list of executors.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "core/topology/chip_traits.hpp"
#include "plait/types.hpp"

namespace plait {

class HcclAlgo {
 public:
  /// The algorithms that the setting asks for between servers and between super-pods, under Plait's
  /// names. A name is empty if the setting leaves that level to HCCL.
  struct Wish {
    std::string servers;
    std::string pods;
  };

  /// Throws InputError for what the vendor refuses on the chip. The ideal chip takes both forms.
  explicit HcclAlgo(std::string_view setting, Chip chip = Chip::ideal);

  Wish wish(Op op) const;

  /// The setting names an algorithm between servers or super-pods, for some operator.
  bool has_wishes() const;
  /// The setting is a list of executors. Plait checks such a list, but takes no wish from it.
  bool names_executors() const { return names_executors_; }
  /// The wishes leave out a level that the setting names, or give an algorithm for its variant.
  bool is_approximated() const { return is_approximated_; }

 private:
  void read_entries(std::string_view setting);
  Wish read_levels(std::string_view levels);

  bool names_executors_ = false;
  bool is_approximated_ = false;
  std::map<std::string, Wish, std::less<>> wishes_;
};

}  // namespace plait

// The HCCL_ALGO setting, as the vendor's user guide defines it.
#pragma once

#include <map>
#include <string>
#include <string_view>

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

  /// Throws InputError for what the vendor refuses.
  explicit HcclAlgo(std::string_view setting);

  Wish wish(Op op) const;

 private:
  std::map<std::string, Wish, std::less<>> wishes_;
};

}  // namespace plait

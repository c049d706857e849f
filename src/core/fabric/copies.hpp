#pragma once

#include <algorithm>
#include <vector>

#include "core/fabric/lane_scope.hpp"

namespace plait {

/// Collects local copies that do not depend on each other, and merges those of adjacent slices into
/// one task.
class Copies {
 public:
  void add(Slice to, Slice from) {
    if (from.length > 0) copies_.push_back({to, from});
  }

  void run(LaneScope& scope) {
    std::ranges::sort(copies_, {}, [](const Copy& copy) { return copy.to.offset; });
    for (auto next = copies_.begin(); next != copies_.end();) {
      Copy joined = *next;
      for (++next; next != copies_.end(); ++next) {
        if (!follows(joined.to, next->to) || !follows(joined.from, next->from)) break;
        joined.to.length = joined.from.length += next->from.length;
      }
      scope.copy(joined.to, joined.from);
    }
  }

 private:
  struct Copy {
    Slice to;
    Slice from;
  };

  static bool follows(Slice a, Slice b) { return a.region == b.region && a.end() == b.offset; }

  std::vector<Copy> copies_;
};

}  // namespace plait

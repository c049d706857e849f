// Ranks that choose different algorithms hang or corrupt data, so they compare everything that
// their choices depend on. Each such thing is a Fact, and one exchange of facts is a Survey.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "backend_npu/status.hpp"

namespace plait::npu {

struct Fact {
  std::string_view name;
  std::string value;
};

/// Sixteen hexadecimal digits that stand for any bytes.
std::string fingerprint(std::string_view bytes);

/// Every rank's values of the same facts. A long value is cut short, and ends with its fingerprint.
class Survey {
 public:
  /// Enqueues an AllGather.
  using Gather = std::function<void(const PlaitCall&)>;

  /// A collective, which waits for the stream.
  Survey(std::vector<Fact> facts, int ranks, HcclComm comm, aclrtStream stream,
         const Gather& gather);

  std::string_view value(Rank rank, std::size_t fact) const;
  /// Describes the first of facts [first, end) that differs among the ranks, alike on all of them.
  std::optional<std::string> difference(std::size_t first, std::size_t end) const;

 private:
  std::vector<Fact> facts_;
  int ranks_;
  std::string cells_;
};

/// What all ranks of a collective must pass alike.
std::vector<Fact> facts_of(const PlaitCall& call, int ranks);

}  // namespace plait::npu

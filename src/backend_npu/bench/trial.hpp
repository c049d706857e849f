// One rank's part in a collective through the C interface, on data whose result is known.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backend_npu/bench/member.hpp"
#include "core/verify/reference.hpp"

namespace plait::bench {

class Trial {
 public:
  /// Allocates and fills the buffers. An operator that cannot run in place ignores that wish.
  Trial(const Member& member, Collective collective, bool in_place = false);

  void enqueue() const;
  /// As Member::time.
  Seconds time(int iterations) const;
  /// These two wait for the stream.
  std::vector<std::byte> output() const;
  std::optional<std::string> mismatch() const {
    return reference_.mismatch(member_.rank, output());
  }

  /// Replaces what the input holds.
  void set_input(std::span<const std::byte> bytes) const;

 private:
  /// Counts and displacements in elements.
  struct Layout {
    std::vector<std::uint64_t> counts;
    std::vector<std::uint64_t> displs;
  };
  Layout layout_of(const Blocks& blocks) const;
  void enqueue_messages() const;

  Member member_;
  Collective collective_;
  Call call_;
  verify::Reference reference_;
  BufferSizes sizes_;
  Layout sent_;
  Layout received_;
  std::vector<Handle> memory_;
  char* input_ = nullptr;
  char* output_ = nullptr;
};

}  // namespace plait::bench

// Maps places in scratch to the caller's input or output.
#pragma once

#include <vector>

#include "core/fabric/lane_scope.hpp"

namespace plait {

/// Algorithms name data by its place in scratch. A view finds the same data in user memory, which
/// is the caller's input or output, to copy it or to transfer it directly.
class UserView {
 public:
  struct Piece {
    Slice user;
    Slice scratch;
  };

  /// No user memory: the data is in scratch, or is to stay there.
  UserView() = default;
  /// The blocks lie packed from `scratch_offset` on.
  UserView(const Blocks& user, Bytes scratch_offset);

  explicit operator bool() const { return present_; }
  /// The parts of a slice of scratch that are contiguous in user memory.
  std::vector<Piece> pieces(Slice scratch) const;

  /// These copy from user memory to scratch, and back. Both do nothing without user memory.
  void load(LaneScope& scope, Slice scratch) const;
  void store(LaneScope& scope, Slice scratch) const;

  /// Sends data to its own place on the peer, or to another, out of user memory if there is any.
  void send(Exchange& step, const Peer& peer, Slice data, bool reduces) const;
  void send(Exchange& step, const Peer& peer, Slice remote, Slice data) const;
  /// Reads data from its place on the peer into user memory.
  void fetch(Exchange& step, const Peer& peer, Slice data) const;

  /// The view in which what lay at `from` lies at `to`.
  UserView moved(Bytes from, Bytes to) const;

 private:
  bool present_ = false;
  Bytes origin_ = 0;
  Blocks user_;
  Blocks packed_;  // From 0, so that moving the view only changes origin_.
};

inline Slice scratch_at(Bytes offset, Bytes length) { return {Region::scratch, offset, length}; }

/// Blocks `first` to `first + count` of contiguous blocks, as one slice.
inline Slice span_of(const Blocks& blocks, int first, int count) {
  return blocks.every(first, 1, count).extent();
}

/// Contiguous blocks in scratch, as `count` runs of equally many.
Blocks merged_into(const Blocks& blocks, int count);

}  // namespace plait

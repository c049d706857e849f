// How tasks name memory and peers, also as they change from one iteration of a repeat to the next.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "plait/types.hpp"

namespace plait {

/// Input and output are the caller's buffers, and may overlap as an in-place call's do. Scratch is
/// the HCCL buffer, the only memory that a peer can address.
enum class Region : std::uint8_t { input, output, scratch };

struct Slice {
  Region region = Region::input;
  Bytes offset = 0;
  Bytes length = 0;

  Bytes end() const { return offset + length; }
  /// At most `most` bytes, from `skip` bytes in.
  Slice window(Bytes skip, Bytes most) const {
    skip = std::min(skip, length);
    return {region, offset + skip, std::min(most, length - skip)};
  }
  bool operator==(const Slice&) const = default;
};

/// A position in a sequence: `first + stride * iteration`, wrapped to the sequence's size.
struct Index {
  std::int64_t first = 0;
  std::int64_t stride = 0;

  Index(std::int64_t start = 0, std::int64_t step = 0) : first(start), stride(step) {}
  int at(std::int64_t iteration, int size) const {
    const std::int64_t position = first + stride * iteration;
    if (position >= 0 && position < size) return static_cast<int>(position);
    return static_cast<int>((position % size + size) % size);
  }
  friend Index operator+(Index a, Index b) { return {a.first + b.first, a.stride + b.stride}; }
  friend Index operator-(Index a, Index b) { return {a.first - b.first, a.stride - b.stride}; }
  friend Index operator*(Index a, std::int64_t n) { return {a.first * n, a.stride * n}; }
};

struct Operand;

/// A sequence of slices in one region, usually one for each rank. Evenly spaced blocks take
/// constant space however many they are.
class Blocks {
 public:
  Blocks(Slice only = {})
      : region_(only.region), offset_(only.offset), stride_(only.length), length_(only.length) {}
  explicit Blocks(std::vector<Slice> slices);

  /// `count` blocks as long as `first`, each `stride` bytes after the one before.
  static Blocks strided(Slice first, int count, Bytes stride);
  /// Cuts `whole` into `count` equal multiples of `unit`. The last ones may be short or empty.
  static Blocks split(Slice whole, int count, Bytes unit);
  /// Cuts `whole` at multiples of `unit`, in proportion to `weights`.
  static Blocks split(Slice whole, std::span<const double> weights, Bytes unit);

  int size() const { return count_; }
  Region region() const { return region_; }
  Slice at(int block) const {
    if (table_) return (*table_)[block];
    const Bytes length = block < full_ ? length_ : (block == full_ ? tail_ : 0);
    return {region_, offset_ + block * stride_, length};
  }
  Operand operator[](Index index) const;

  Bytes longest() const;
  /// The sum of the lengths.
  Bytes total() const;
  /// The smallest slice that holds every block that is not empty.
  Slice extent() const;
  bool all_equal() const;
  /// Whether each block starts where the one before ends.
  bool contiguous() const;

  /// The same part of every block.
  Blocks window(Bytes skip, Bytes most) const;
  /// Blocks of the same lengths elsewhere. With a stride of 0 they take turns in one place.
  Blocks moved_to(Region region, Bytes offset, Bytes stride) const;
  /// Blocks of the same lengths elsewhere, with no gaps between them.
  Blocks packed_at(Region region, Bytes offset) const;
  /// The same blocks, `distance` bytes further on.
  Blocks shifted(Bytes distance) const;
  /// Blocks `first`, `first + step`, and so on, `count` in all.
  Blocks every(int first, int step, int count) const;

 private:
  Region region_;
  int count_ = 1;
  int full_ = 1;  // This many blocks have length_, the next has tail_, and the rest are empty.
  Bytes offset_ = 0;
  Bytes stride_ = 0;
  Bytes length_ = 0;
  Bytes tail_ = 0;
  std::shared_ptr<const std::vector<Slice>> table_;  // Set when no such rule fits.
};

/// A slice, or in a repeat a block that depends on the iteration.
struct Operand {
  Blocks blocks;
  Index index;

  Operand(Slice slice = {}) : blocks(slice) {}
  Operand(Blocks from, Index position) : blocks(std::move(from)), index(position) {}
  Slice at(std::int64_t iteration) const { return blocks.at(index.at(iteration, blocks.size())); }
  bool moves() const { return index.stride != 0; }
};

inline Operand Blocks::operator[](Index index) const {
  if (index.stride == 0) return at(index.at(0, count_));
  return {*this, index};
}

struct Peer;

/// A sequence of ranks. Evenly spaced ranks take constant space however many they are.
class Ranks {
 public:
  explicit Ranks(Rank first = 0, int count = 1, int stride = 1)
      : first_(first), count_(count), stride_(stride) {}
  explicit Ranks(std::vector<Rank> ranks);

  int size() const { return count_; }
  Rank at(int position) const { return table_ ? (*table_)[position] : first_ + position * stride_; }
  Peer operator[](Index index) const;
  /// The ranks at `first`, `first + step`, and so on, `count` in all.
  Ranks every(int first, int step, int count) const;
  bool evenly_spaced() const { return !table_; }

 private:
  Rank first_ = 0;
  int count_ = 0;
  int stride_ = 1;
  std::shared_ptr<const std::vector<Rank>> table_;
};

/// A rank, or in a repeat a rank that depends on the iteration.
struct Peer {
  Ranks ranks;
  Index index;

  Peer(Rank rank = 0) : ranks(rank) {}
  Peer(Ranks from, Index position) : ranks(std::move(from)), index(position) {}
  Rank at(std::int64_t iteration) const { return ranks.at(index.at(iteration, ranks.size())); }
  bool moves() const { return index.stride != 0; }
};

inline Peer Ranks::operator[](Index index) const {
  if (index.stride == 0) return at(index.at(0, count_));
  return {*this, index};
}

}  // namespace plait

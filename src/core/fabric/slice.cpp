#include "plait/slice.hpp"

#include <cmath>
#include <numeric>

#include "core/base/arithmetic.hpp"

namespace plait {

Blocks::Blocks(std::vector<Slice> slices)
    : region_(slices.empty() ? Region::scratch : slices.front().region),
      count_(static_cast<int>(slices.size())),
      table_(std::make_shared<const std::vector<Slice>>(std::move(slices))) {}

Blocks Blocks::strided(Slice first, int count, Bytes stride) {
  Blocks blocks(first);
  blocks.count_ = blocks.full_ = count;
  blocks.stride_ = stride;
  return blocks;
}

Blocks Blocks::split(Slice whole, int count, Bytes unit) {
  const Bytes length = round_up(divide_up(whole.length, count), unit);
  Blocks blocks = strided({whole.region, whole.offset, length}, count, length);
  if (length > 0) {
    blocks.full_ = static_cast<int>(whole.length / length);
    blocks.tail_ = whole.length % length;
  }
  return blocks;
}

Blocks Blocks::split(Slice whole, std::span<const double> weights, Bytes unit) {
  const double all = std::accumulate(weights.begin(), weights.end(), 0.0);
  const auto units = static_cast<double>(divide_up(whole.length, unit));
  std::vector<Slice> slices;
  double so_far = 0;
  Bytes begin = 0;
  for (const double weight : weights) {
    so_far += weight;
    const Bytes end = static_cast<Bytes>(std::llround(units * (so_far / all))) * unit;
    slices.push_back(whole.window(begin, end - begin));
    begin = end;
  }
  return Blocks(std::move(slices));
}

Bytes Blocks::longest() const {
  if (!table_) return count_ > 0 ? at(0).length : 0;
  Bytes most = 0;
  for (const Slice& slice : *table_) most = std::max(most, slice.length);
  return most;
}

Bytes Blocks::total() const {
  if (!table_) return full_ * length_ + (full_ < count_ ? tail_ : 0);
  Bytes sum = 0;
  for (const Slice& slice : *table_) sum += slice.length;
  return sum;
}

Slice Blocks::extent() const {
  if (longest() == 0) return {region_, offset_, 0};
  Bytes begin = ~Bytes{0};
  Bytes end = 0;
  const auto cover = [&](int block) {
    if (block < 0 || block >= count_ || at(block).length == 0) return;
    begin = std::min(begin, at(block).offset);
    end = std::max(end, at(block).end());
  };
  if (table_) {
    for (int block = 0; block < count_; ++block) cover(block);
  } else {
    for (const int block : {0, full_ - 1, full_}) cover(block);
  }
  return {region_, begin, end - begin};
}

bool Blocks::all_equal() const { return total() == count_ * longest(); }

bool Blocks::contiguous() const {
  if (!table_) return count_ == 1 || stride_ == length_;
  return std::ranges::adjacent_find(*table_, [](const Slice& a, const Slice& b) {
           return a.end() != b.offset;
         }) == table_->end();
}

Blocks Blocks::window(Bytes skip, Bytes most) const {
  if (table_) {
    std::vector<Slice> slices = *table_;
    for (Slice& slice : slices) slice = slice.window(skip, most);
    return Blocks(std::move(slices));
  }
  Blocks blocks = *this;
  blocks.offset_ += std::min(skip, length_);
  blocks.length_ = Slice{.length = length_}.window(skip, most).length;
  blocks.tail_ = Slice{.length = tail_}.window(skip, most).length;
  return blocks;
}

Blocks Blocks::moved_to(Region region, Bytes offset, Bytes stride) const {
  if (table_) {
    std::vector<Slice> slices;
    slices.reserve(count_);
    for (const Slice& slice : *table_) {
      slices.push_back({region, offset + slices.size() * stride, slice.length});
    }
    return Blocks(std::move(slices));
  }
  Blocks blocks = *this;
  blocks.region_ = region;
  blocks.offset_ = offset;
  blocks.stride_ = stride;
  return blocks;
}

Blocks Blocks::packed_at(Region region, Bytes offset) const {
  if (!table_) return moved_to(region, offset, length_);
  std::vector<Slice> slices;
  slices.reserve(count_);
  for (const Slice& slice : *table_) {
    slices.push_back({region, offset, slice.length});
    offset += slice.length;
  }
  return Blocks(std::move(slices));
}

Blocks Blocks::shifted(Bytes distance) const {
  if (!table_) return moved_to(region_, offset_ + distance, stride_);
  std::vector<Slice> slices = *table_;
  for (Slice& slice : slices) slice.offset += distance;
  return Blocks(std::move(slices));
}

Blocks Blocks::every(int first, int step, int count) const {
  if (table_) {
    std::vector<Slice> slices;
    slices.reserve(count);
    for (int block = 0; block < count; ++block) slices.push_back(at(first + block * step));
    return Blocks(std::move(slices));
  }
  Blocks blocks = *this;
  blocks.count_ = count;
  blocks.offset_ += first * stride_;
  blocks.stride_ *= step;
  blocks.full_ = std::clamp((full_ - first + step - 1) / step, 0, count);
  if (first + blocks.full_ * step != full_) blocks.tail_ = 0;
  return blocks;
}

Ranks::Ranks(std::vector<Rank> ranks) : count_(static_cast<int>(ranks.size())) {
  if (count_ > 0) first_ = ranks[0];
  if (count_ > 1) stride_ = ranks[1] - ranks[0];
  for (int position = 2; position < count_; ++position) {
    if (ranks[position] != first_ + position * stride_) {
      table_ = std::make_shared<const std::vector<Rank>>(std::move(ranks));
      return;
    }
  }
}

Ranks Ranks::every(int first, int step, int count) const {
  if (!table_) return Ranks(at(first), count, stride_ * step);
  std::vector<Rank> ranks;
  ranks.reserve(count);
  for (int position = 0; position < count; ++position) ranks.push_back(at(first + position * step));
  return Ranks(std::move(ranks));
}

}  // namespace plait

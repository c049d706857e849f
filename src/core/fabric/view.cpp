#include "core/fabric/view.hpp"

#include <algorithm>

namespace plait {

UserView::UserView(const Blocks& user, Bytes scratch_offset)
    : present_(true),
      origin_(scratch_offset),
      user_(user.contiguous() ? Blocks(user.extent()) : user),
      packed_(user_.packed_at(Region::scratch, 0)) {}

std::vector<UserView::Piece> UserView::pieces(Slice scratch) const {
  std::vector<Piece> found;
  if (!present_ || scratch.length == 0) return found;
  const Bytes begin = scratch.offset - origin_;
  const Bytes end = begin + scratch.length;

  int block = 0;
  for (int past = packed_.size(); block < past;) {
    const int middle = (block + past) / 2;
    if (packed_.at(middle).end() <= begin) {
      block = middle + 1;
    } else {
      past = middle;
    }
  }
  for (; block < packed_.size() && packed_.at(block).offset < end; ++block) {
    const Bytes start = packed_.at(block).offset;
    const Bytes from = std::max(begin, start);
    const Slice user = user_.at(block).window(from - start, end - from);
    if (user.length == 0) continue;
    if (!found.empty() && found.back().user.end() == user.offset) {
      found.back().user.length += user.length;
      found.back().scratch.length += user.length;
    } else {
      found.push_back({user, scratch_at(origin_ + from, user.length)});
    }
  }
  return found;
}

void UserView::load(LaneScope& scope, Slice scratch) const {
  for (const Piece& piece : pieces(scratch)) scope.copy(piece.scratch, piece.user);
}

void UserView::store(LaneScope& scope, Slice scratch) const {
  for (const Piece& piece : pieces(scratch)) scope.copy(piece.user, piece.scratch);
}

void UserView::send(Exchange& step, const Peer& peer, Slice data, bool reduces) const {
  if (!present_) step.send(peer, data, data, reduces);
  for (const Piece& piece : pieces(data)) step.send(peer, piece.scratch, piece.user, reduces);
}

void UserView::send(Exchange& step, const Peer& peer, Slice remote, Slice data) const {
  if (present_) return moved(data.offset, remote.offset).send(step, peer, remote, !reducing);
  step.send(peer, remote, data);
}

void UserView::fetch(Exchange& step, const Peer& peer, Slice data) const {
  for (const Piece& piece : pieces(data)) step.fetch(peer, piece.user, piece.scratch);
}

UserView UserView::moved(Bytes from, Bytes to) const {
  UserView view = *this;
  view.origin_ += to - from;  // May wrap, and wraps back in pieces().
  return view;
}

Blocks merged_into(const Blocks& blocks, int count) {
  const int run = blocks.size() / count;
  if (run == 1) return blocks;
  std::vector<Slice> slices;
  slices.reserve(count);
  for (int first = 0; first < blocks.size(); first += run) {
    slices.push_back(scratch_at(blocks.at(first).offset, blocks.every(first, 1, run).total()));
  }
  return Blocks(std::move(slices));
}

}  // namespace plait

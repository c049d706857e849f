#include "core/fabric/call.hpp"

#include <fmt/core.h>

#include "plait/error.hpp"

namespace plait {
namespace {

// HCCL's limit on a count. It also keeps every product of a count and a rank within 64 bits.
constexpr Count largest_count = 0x7FFFFFFFF;

Bytes bytes_of(Count count, DataType type) {
  if (count > largest_count) {
    throw InputError(
        fmt::format("a count of {} is above HCCL's limit of {} elements", count, largest_count));
  }
  return count * size_of(type);
}

void require_rank(Rank rank, int ranks, std::string_view role) {
  if (rank < 0 || rank >= ranks) {
    throw InputError(
        fmt::format("{} {} is not in the group: its ranks are 0 to {}", role, rank, ranks - 1));
  }
}

Blocks packed(Region region, const std::vector<Bytes>& lengths, std::size_t first, std::size_t step,
              int count) {
  std::vector<Slice> slices;
  slices.reserve(count);
  Bytes offset = 0;
  for (int block = 0; block < count; ++block) {
    slices.push_back({region, offset, lengths[first + block * step]});
    offset = slices.back().end();
  }
  return Blocks(std::move(slices));
}

std::vector<Bytes> lengths_of(const Collective& collective, std::size_t ranks) {
  const bool matrix = collective.op == Op::alltoallv || collective.op == Op::alltoallvc;
  const std::size_t needed = matrix ? ranks * ranks : ranks;
  if (collective.counts.size() != needed) {
    throw InputError(fmt::format("{} on {} ranks takes {} counts ({}), not {}", name(collective.op),
                                 ranks, needed, matrix ? "a row for each sender" : "one for each",
                                 collective.counts.size()));
  }
  std::vector<Bytes> lengths;
  lengths.reserve(needed);
  for (const Count count : collective.counts) lengths.push_back(bytes_of(count, collective.type));
  return lengths;
}

std::vector<std::vector<Parcel>> parcels_of(const Collective& collective, int ranks) {
  std::vector<Message> messages = collective.messages;
  if (collective.op == Op::sendrecv) {
    if (messages.empty()) messages.push_back({0, ranks - 1, collective.count});
    if (messages.size() > 1) throw InputError("sendrecv takes one message: use batch_sendrecv");
    if (messages[0].from == messages[0].to) throw InputError("sendrecv needs two different ranks");
  }
  std::vector<std::vector<Parcel>> parcels(ranks);
  std::vector<BufferSizes> used(ranks);
  for (const auto& [from, to, count] : messages) {
    require_rank(from, ranks, "sender");
    require_rank(to, ranks, "receiver");
    const Bytes length = bytes_of(count, collective.type);
    parcels[from].push_back({to, {Region::input, used[from].input, length}});
    parcels[to].push_back({from, {Region::output, used[to].output, length}});
    used[from].input += length;
    used[to].output += length;
  }
  return parcels;
}

}  // namespace

Calls::Calls(const Collective& collective, int ranks)
    : common_{collective.op, collective.type, collective.reduction, collective.root},
      ranks_(ranks),
      share_(bytes_of(collective.count, collective.type)) {
  if (has_root(collective.op)) require_rank(collective.root, ranks, "root");
  const Slice in{Region::input, 0, share_};
  const Slice out{Region::output, 0, share_};
  const auto set = [this](Blocks input, Blocks output) {
    common_.input = std::move(input);
    common_.output = std::move(output);
  };
  switch (collective.op) {
    case Op::allreduce:
    case Op::reduce: set(in, out); break;
    case Op::broadcast: common_.output = out; break;
    case Op::allgather: set(in, Blocks::strided(out, ranks, share_)); break;
    case Op::reduce_scatter:
    case Op::scatter: set(Blocks::strided(in, ranks, share_), out); break;
    case Op::alltoall:
      set(Blocks::strided(in, ranks, share_), Blocks::strided(out, ranks, share_));
      break;
    case Op::allgatherv:
      common_.output = packed(Region::output, lengths_of(collective, ranks), 0, 1, ranks);
      break;
    case Op::reduce_scatterv:
      common_.input = packed(Region::input, lengths_of(collective, ranks), 0, 1, ranks);
      break;
    case Op::alltoallv:
    case Op::alltoallvc:
      common_.matrix = std::make_shared<const std::vector<Bytes>>(lengths_of(collective, ranks));
      break;
    case Op::sendrecv:
    case Op::batch_sendrecv: parcels_ = parcels_of(collective, ranks); break;
    case Op::barrier: break;
  }
}

Call Calls::operator()(Rank rank) const {
  Call call = common_;
  if (call.op == Op::allgatherv) call.input = Slice{Region::input, 0, call.output.at(rank).length};
  if (call.op == Op::reduce_scatterv) {
    call.output = Slice{Region::output, 0, call.input.at(rank).length};
  }
  if (call.matrix) {
    call.input = packed(Region::input, *call.matrix, std::size_t{1} * rank * ranks_, 1, ranks_);
    call.output = packed(Region::output, *call.matrix, rank, ranks_, ranks_);
    // A rank of an alltoallv knows its own row and column only.
    if (call.op == Op::alltoallv) call.matrix.reset();
  }
  if (is_point_to_point(call.op)) call.parcels = parcels_[rank];
  return call;
}

Bytes Calls::bytes() const {
  Bytes most = std::max(common_.input.total(), common_.output.total());
  if (common_.matrix || !parcels_.empty()) {
    for (Rank rank = 0; rank < ranks_; ++rank) {
      most = std::max(most, buffer_sizes((*this)(rank), rank).input);
    }
  }
  return most;
}

BufferSizes buffer_sizes(const Call& call, Rank rank) {
  BufferSizes sizes{call.input.extent().end(), call.output.extent().end()};
  for (const Parcel& parcel : call.parcels) {
    Bytes& size = parcel.slice.region == Region::input ? sizes.input : sizes.output;
    size = std::max(size, parcel.slice.end());
  }
  if (call.op == Op::scatter && rank != call.root) sizes.input = 0;
  if (call.op == Op::reduce && rank != call.root) sizes.output = 0;
  return sizes;
}

std::optional<Overlay> in_place_overlay(const Call& call, Rank rank) {
  if (!allows_in_place(call.op)) return std::nullopt;
  const BufferSizes sizes = buffer_sizes(call, rank);
  Overlay overlay{.size = std::max(sizes.input, sizes.output)};
  if (call.op == Op::allgather) overlay.input = call.output.at(rank).offset;
  if (call.op == Op::reduce_scatter || (call.op == Op::scatter && rank == call.root)) {
    overlay.output = call.input.at(rank).offset;
  }
  return overlay;
}

}  // namespace plait

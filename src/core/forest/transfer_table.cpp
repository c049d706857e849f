// The encoding is a list of unsigned LEB128 numbers: the header, six for each transfer, and a hash
// of all those. Tuning tables store it, so a change here needs a new version of their format.
#include "core/forest/transfer_table.hpp"

#include <yaml-cpp/binary.h>

#include <algorithm>
#include <array>

#include "core/base/hash.hpp"
#include "plait/error.hpp"

namespace plait::forest {
namespace {

// An operator is stored as its position here.
constexpr std::array tabled_ops{Op::allgather, Op::reduce_scatter, Op::allreduce, Op::broadcast,
                                Op::reduce,    Op::alltoall,       Op::scatter};
constexpr int most_ticks = 1 << 16;
constexpr unsigned bits_per_byte = 7;
constexpr unsigned more_follows = 1U << bits_per_byte;

class NumberWriter {
 public:
  void put(std::uint64_t number) {
    hash_ = mix(hash_, number);
    for (; number >= more_follows; number >>= bits_per_byte)
      bytes_.push_back(number | more_follows);
    bytes_.push_back(number);
  }
  std::string finish() && {
    put(hash_);
    return YAML::EncodeBase64(bytes_.data(), bytes_.size());
  }

 private:
  std::vector<unsigned char> bytes_;
  std::uint64_t hash_ = 0;
};

void require_intact(bool holds) {
  if (!holds) throw InputError("the schedule is damaged; run 'plait tune' again");
}

class NumberReader {
 public:
  explicit NumberReader(std::string_view text) : bytes_(YAML::DecodeBase64(std::string(text))) {}

  /// A number below `limit`.
  int below(std::int64_t limit) {
    const std::uint64_t number = next();
    require_intact(limit > 0 && number < static_cast<std::uint64_t>(limit));
    return static_cast<int>(number);
  }
  std::int64_t bytes_left() const { return std::ssize(bytes_) - read_; }
  void finish() {
    const std::uint64_t expected = hash_;
    require_intact(next() == expected && bytes_left() == 0);
  }

 private:
  std::uint64_t next() {
    std::uint64_t number = 0;
    for (unsigned shift = 0, byte = more_follows; byte >= more_follows; shift += bits_per_byte) {
      require_intact(bytes_left() > 0 && shift < 64);
      byte = bytes_[read_++];
      number |= std::uint64_t{byte % more_follows} << shift;
    }
    hash_ = mix(hash_, number);
    return number;
  }

  std::vector<unsigned char> bytes_;
  std::int64_t read_ = 0;
  std::uint64_t hash_ = 0;
};

}  // namespace

int blocks_of(Op op, int ranks) {
  if (op == Op::broadcast || op == Op::reduce || op == Op::allreduce) return 1;
  return op == Op::alltoall ? ranks * ranks : ranks;
}

Op tabled_op(Op op) {
  if (op == Op::allgatherv) return Op::allgather;
  return op == Op::reduce_scatterv ? Op::reduce_scatter : op;
}

bool has_table(Op op) { return std::ranges::count(tabled_ops, tabled_op(op)) > 0; }

std::string encode(const TransferTable& table) {
  NumberWriter numbers;
  numbers.put(std::ranges::find(tabled_ops, table.op) - tabled_ops.begin());
  numbers.put(table.ranks);
  numbers.put(table.root);
  numbers.put(table.rests_after_reducing ? 1 : 0);
  numbers.put(table.is_steady ? 1 : 0);
  numbers.put(table.transfers.size());
  for (int tick = 0; const Transfer& transfer : table.transfers) {
    numbers.put(2 * (transfer.tick - tick) + (transfer.reduces ? 1 : 0));
    tick = transfer.tick;
    for (const int number : {transfer.from, transfer.to, transfer.block, transfer.begin,
                             transfer.end - transfer.begin - 1}) {
      numbers.put(number);
    }
  }
  return std::move(numbers).finish();
}

TransferTable decode(std::string_view text) {
  NumberReader numbers(text);
  TransferTable table;
  table.op = tabled_ops.at(numbers.below(tabled_ops.size()));
  table.ranks = numbers.below(most_ranks + 1);
  table.root = numbers.below(table.ranks);
  table.rests_after_reducing = numbers.below(2) == 1;
  table.is_steady = numbers.below(2) == 1;
  constexpr int numbers_per_transfer = 6;
  table.transfers.resize(numbers.below(numbers.bytes_left() / numbers_per_transfer + 1));
  for (int tick = 0; Transfer & transfer : table.transfers) {
    const int step = numbers.below(std::int64_t{2} * (most_ticks - tick));
    transfer.reduces = step % 2 == 1;
    transfer.tick = tick += step / 2;
    transfer.from = numbers.below(table.ranks);
    transfer.to = numbers.below(table.ranks);
    transfer.block = numbers.below(table.blocks());
    transfer.begin = numbers.below(block_end);
    transfer.end = transfer.begin + 1 + numbers.below(block_end - transfer.begin);
    require_intact(transfer.from != transfer.to);
  }
  numbers.finish();
  return table;
}

}  // namespace plait::forest

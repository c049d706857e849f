#include "core/verify/reference.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <mutex>

#include "core/base/enums.hpp"
#include "core/base/hash.hpp"
#include "core/verify/exact_numbers.hpp"
#include "core/verify/semantics.hpp"
#include "plait/error.hpp"

namespace plait::verify {
namespace {

constexpr std::byte junk{0xA5};

std::string in_hex(std::span<const std::byte> element) {
  std::string digits;
  for (const std::byte byte : element) {
    digits.insert(0, fmt::format("{:02x}", static_cast<unsigned>(byte)));
  }
  return "0x" + digits;
}

}  // namespace

struct Reference::State {
  std::vector<Call> calls;
  std::uint64_t seed = 0;
  std::optional<ExactNumbers> numbers;
  // The reduction of the whole input, made when first needed.
  mutable std::once_flag once;
  mutable std::vector<std::byte> reduced;

  // A rank's input for an operator that only moves data, where any pseudo-random bits will do.
  void noise(Rank rank, Bytes offset, std::span<std::byte> to) const {
    const std::uint64_t stream = splitmix64(splitmix64(seed) + rank);
    for (Bytes done = 0; done < to.size();) {
      const auto word =
          std::bit_cast<std::array<std::byte, 8>>(splitmix64(stream + (offset + done) / 8));
      const Bytes skip = (offset + done) % 8;
      const Bytes length = std::min(8 - skip, to.size() - done);
      std::memcpy(&to[done], &word[skip], length);
      done += length;
    }
  }

  const std::vector<std::byte>& reduction() const {
    std::call_once(once, [this] {
      reduced.resize(buffer_sizes(calls[0], 0).input);
      numbers->write_results(reduced);
    });
    return reduced;
  }
};

Reference::Reference(const Collective& collective, int ranks, std::uint64_t seed) {
  auto state = std::make_shared<State>();
  const Calls calls(collective, ranks);
  for (Rank rank = 0; rank < ranks; ++rank) state->calls.push_back(calls(rank));
  state->seed = seed;
  if (reduces(collective.op)) {
    if (!is_reducible(collective.type)) {
      throw InputError(fmt::format("{} can be moved, but not reduced", name(collective.type)));
    }
    state->numbers.emplace(collective.type, collective.reduction, ranks, seed);
  }
  state_ = std::move(state);
}

BufferSizes Reference::sizes(Rank rank) const { return buffer_sizes(state_->calls.at(rank), rank); }

void Reference::fill(Rank rank, std::span<std::byte> input, std::span<std::byte> output) const {
  const Call& call = state_->calls.at(rank);
  std::ranges::fill(output, junk);
  if (state_->numbers) {
    state_->numbers->write_inputs(rank, input);
  } else {
    state_->noise(rank, 0, call.op == Op::broadcast && rank == call.root ? output : input);
  }
}

std::vector<std::byte> Reference::expected(Rank rank) const {
  std::vector<std::byte> output(sizes(rank).output, junk);
  for (const Share& share : shares_of(state_->calls, rank)) {
    const auto to = std::span(output).subspan(share.output.offset, share.output.length);
    if (share.source == no_peer) {
      std::memcpy(to.data(), &state_->reduction()[share.offset], to.size());
    } else {
      state_->noise(share.source, share.offset, to);
    }
  }
  return output;
}

std::optional<std::string> Reference::mismatch(Rank rank, std::span<const std::byte> output) const {
  const std::vector<std::byte> wanted = expected(rank);
  if (output.size() < wanted.size()) {
    return fmt::format("rank {} has {} bytes of output, not {}", rank, output.size(),
                       wanted.size());
  }
  if (wanted.empty() || std::memcmp(wanted.data(), output.data(), wanted.size()) == 0) return {};
  const DataType type = state_->calls[rank].type;
  const Bytes size = size_of(type);
  const Count element = (std::ranges::mismatch(wanted, output).in1 - wanted.begin()) / size;
  return fmt::format("element {} of rank {}'s {} output is {}, not {}", element, rank, name(type),
                     in_hex(output.subspan(element * size, size)),
                     in_hex(std::span(wanted).subspan(element * size, size)));
}

}  // namespace plait::verify

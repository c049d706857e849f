#include "replay/profile/files/fields.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "core/text/words.hpp"
#include "core/topology/cluster.hpp"
#include "plait/error.hpp"

namespace plait::replay::profile {
namespace {

template <class Number>
std::optional<Number> digits_as(std::string_view text) {
  Number number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc{} || end != text.end() || text.starts_with('-')) return std::nullopt;
  return number;
}

double within(double number, double unit, double most, const char* what) {
  if (number >= 0 && number * unit <= most) return number * unit;
  throw InputError(fmt::format("{} is not a plausible {}", number, what));
}

bool has(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }

struct OperatorWord {
  std::string_view word;
  Op op;
};

/// A word stands before those that it contains.
constexpr std::array<OperatorWord, 16> operator_words{{{"batchsendrecv", Op::batch_sendrecv},
                                                       {"reducescatterv", Op::reduce_scatterv},
                                                       {"reducescatter", Op::reduce_scatter},
                                                       {"allreduce", Op::allreduce},
                                                       {"allgatherv", Op::allgatherv},
                                                       {"allgather", Op::allgather},
                                                       {"alltoallvc", Op::alltoallvc},
                                                       {"alltoallv", Op::alltoallv},
                                                       {"alltoall", Op::alltoall},
                                                       {"broadcast", Op::broadcast},
                                                       {"reduce", Op::reduce},
                                                       {"scatter", Op::scatter},
                                                       {"barrier", Op::barrier},
                                                       {"send", Op::sendrecv},
                                                       {"receive", Op::sendrecv},
                                                       {"recv", Op::sendrecv}}};

}  // namespace

GroupId group_id(std::string_view name) {
  if (const auto hashed = digits_as<GroupId>(name)) return *hashed;
  // The profiler joins two polynomial hashes of 32 bits.
  std::uint32_t high = 0;
  std::uint32_t low = 0;
  for (const unsigned char letter : name) {
    high = high * 29 + letter;
    low = low * 131 + letter;
  }
  return GroupId{high} << 32 | low;
}

std::optional<CallName> parse_call_name(std::string_view name) {
  const std::size_t at = name.find('@');
  const std::string bare = text::bare_name(name.substr(0, at));
  const auto* const known = std::ranges::find_if(
      operator_words, [&](const OperatorWord& entry) { return has(bare, entry.word); });
  if (known == operator_words.end() || has(bare, "matmul")) return std::nullopt;

  CallName call{.op = known->op, .receives = known->word.starts_with("rec")};
  if (has(bare, "aicpukernel")) call.engine = Engine::aicpu;
  if (has(bare, "aivkernel")) call.engine = Engine::aiv;
  std::vector<int> numbers;
  for (const std::string_view field : text::split(name.substr(0, at), '_')) {
    if (const auto number = whole_number(field)) {
      numbers.push_back(*number);
    } else {
      numbers.clear();
    }
  }
  if (numbers.size() >= 2) {
    const std::size_t first = numbers.size() - std::min<std::size_t>(numbers.size(), 3);
    call.group = numbers[first];
    call.counter = numbers[first + 1];
    call.is_old_style = numbers.size() == 2;
  }
  if (at != name.npos) call.group = group_id(name.substr(at + 1));
  return call;
}

Seconds timestamp_of(double number, double unit) { return within(number, unit, 1e10, "timestamp"); }
Seconds duration_of(double number, double unit) { return within(number, unit, 1e6, "duration"); }
double bytes_of(double number, double unit) {
  return std::round(within(number, unit, 1e15, "size"));
}

std::optional<Rank> rank_of(double number) {
  if (number >= 0 && number < most_ranks) return static_cast<Rank>(number);
  return std::nullopt;
}

std::optional<int> whole_number(std::string_view text) { return digits_as<int>(text); }

int step_number(std::string_view text) {
  if (text.starts_with("step")) text.remove_prefix(4);
  if (text.ends_with(".0")) text.remove_suffix(2);
  return whole_number(text).value_or(no_step);
}

std::vector<Rank> ranks_of(std::string_view text) {
  std::vector<Rank> ranks;
  if (!text.starts_with('(') || !text.ends_with(')')) return ranks;
  for (const std::string_view field : text::split(text.substr(1, text.size() - 2), ',')) {
    if (const auto rank = rank_of(whole_number(field).value_or(-1))) ranks.push_back(*rank);
  }
  return ranks;
}

void set_arguments(CallRecord& call, std::string_view type, double count) {
  using enum DataType;
  static const std::map<std::string, DataType> types{
      {"int8", int8},       {"int16", int16},    {"int32", int32},   {"int64", int64},
      {"uint8", uint8},     {"uint16", uint16},  {"uint32", uint32}, {"uint64", uint64},
      {"fp16", fp16},       {"fp32", fp32},      {"fp64", fp64},     {"bfp16", bf16},
      {"bf16", bf16},       {"int128", int128},  {"hif8", hif8},     {"fp8e4m3", fp8e4m3},
      {"fp8e5m2", fp8e5m2}, {"fp8e8m0", fp8e8m0}};
  const auto known = types.find(text::bare_name(type));
  // Operators without a single count give 0 or 2^64 - 1.
  const bool is_count = count >= 1 && count < 1e12;
  if (known == types.end() || !is_count) return;
  call.type = known->second;
  call.count = static_cast<Count>(count);
}

Transfers* transfers_named(CallRecord& call, std::string_view link) {
  if (link == "SDMA") return nullptr;
  return is_rdma(link) ? &call.rdma : &call.sdma;
}

bool is_rdma(std::string_view link) { return link == "RDMA" || link.ends_with("ROCE"); }

std::optional<LinkRecord> link_named(std::string_view name) {
  const std::string_view head = name.substr(0, name.find('@'));
  if (has(head, "-top") || has(head, "-middle") || has(head, "-bottom")) return std::nullopt;
  const std::optional<CallName> call = parse_call_name(name);
  if (!call) return std::nullopt;
  return LinkRecord{.group = call->group, .op = call->op};
}

bool is_communication_kernel(std::string_view name) {
  return name.starts_with("hcom_") || name.starts_with("Hcom") || name == "AivKernel" ||
         ((has(name, "AicpuKernel") || has(name, "AivKernel")) && parse_call_name(name));
}

}  // namespace plait::replay::profile

#include "backend_npu/agreement.hpp"

#include <fmt/core.h>

#include <span>

#include "backend_npu/owned.hpp"
#include "core/fabric/call.hpp"

namespace plait::npu {
namespace {

// Never change these two: ranks with different versions of Plait must still be able to exchange
// facts, in order to report that their versions differ.
constexpr std::size_t cell_bytes = 64;
constexpr std::size_t cells_per_rank = 16;
constexpr std::size_t row_bytes = cell_bytes * cells_per_rank;

std::string cell_of(std::string value) {
  if (value.size() > cell_bytes)
    value = fmt::format("{}...{}", value.substr(0, cell_bytes - 19), fingerprint(value));
  value.resize(cell_bytes);
  return value;
}

std::string list_of(const std::uint64_t* counts, std::size_t size) {
  std::string list;
  for (const std::uint64_t count : std::span(counts, size)) list += fmt::format("{} ", count);
  return list;
}

}  // namespace

std::string fingerprint(std::string_view bytes) {
  // FNV-1a, because std::hash may differ between the machines of a cluster.
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char byte : bytes) hash = (hash ^ byte) * 0x100000001b3;
  return fmt::format("{:016x}", hash);
}

Survey::Survey(std::vector<Fact> facts, int ranks, HcclComm comm, aclrtStream stream,
               const Gather& gather)
    : facts_(std::move(facts)), ranks_(ranks), cells_(row_bytes * ranks, '\0') {
  std::string row;
  for (const Fact& fact : facts_) row += cell_of(fact.value);
  if (row.size() > row_bytes) throw Error("a survey has too many facts");
  row.resize(row_bytes);

  const Owned ours = device_memory(row_bytes);
  const Owned all = device_memory(cells_.size());
  check_acl(aclrtMemcpy(ours.get(), row_bytes, row.data(), row_bytes, ACL_MEMCPY_HOST_TO_DEVICE),
            "aclrtMemcpy");
  gather({.op = HCCL_CMD_ALLGATHER,
          .type = HCCL_DATA_TYPE_INT8,
          .count = row_bytes,
          .send = ours.get(),
          .recv = all.get(),
          .comm = comm,
          .stream = stream});
  check_acl(aclrtSynchronizeStream(stream), "waiting for all ranks to reach this call");
  check_acl(aclrtMemcpy(cells_.data(), cells_.size(), all.get(), cells_.size(),
                        ACL_MEMCPY_DEVICE_TO_HOST),
            "aclrtMemcpy");
}

std::string_view Survey::value(Rank rank, std::size_t fact) const {
  const auto cell =
      std::string_view(cells_).substr(rank * row_bytes + fact * cell_bytes, cell_bytes);
  return cell.substr(0, cell.find('\0'));
}

std::optional<std::string> Survey::difference(std::size_t first, std::size_t end) const {
  for (std::size_t fact = first; fact < end; ++fact) {
    for (Rank rank = 1; rank < ranks_; ++rank) {
      if (value(rank, fact) == value(0, fact)) continue;
      return fmt::format("{} is '{}' on rank 0 but '{}' on rank {}", facts_[fact].name,
                         value(0, fact), value(rank, fact), rank);
    }
  }
  return std::nullopt;
}

std::vector<Fact> facts_of(const PlaitCall& call, int ranks) {
  const Op op = hccl::op_of(call);
  const auto size = static_cast<std::size_t>(ranks);
  std::string counts = std::to_string(call.count);
  if (op == Op::allgatherv) counts = list_of(call.recv_counts, size);
  if (op == Op::reduce_scatterv) counts = list_of(call.send_counts, size);
  if (op == Op::alltoallvc) counts = list_of(call.send_counts, size * size);
  return {{"the operator", std::string(hccl::function_name(call))},
          {"the count", counts},
          {"the data type",
           op == Op::alltoallv ? "" : std::string(name(static_cast<DataType>(call.type)))},
          {"the reduction",
           reduces(op) ? std::string(name(static_cast<ReduceOp>(call.reduction))) : ""},
          {"the root", std::to_string(call.root)}};
}

}  // namespace plait::npu

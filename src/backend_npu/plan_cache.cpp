#include "backend_npu/plan_cache.hpp"

#include <span>
#include <string_view>

#include "core/base/arithmetic.hpp"

namespace plait::npu {
namespace {

constexpr std::size_t most_plans = 1024;
constexpr Bytes most_plan_bytes = 64 * MiB;

}  // namespace

std::size_t PlanCache::Hash::operator()(const Key& key) const {
  return std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(key.data()), key.size() * sizeof(std::uint64_t)});
}

Plan* PlanCache::find(const PlaitCall& call, int ranks, Numerics numerics) {
  key_.assign({call.op, call.type, call.recv_type, call.reduction, call.root, call.count,
               static_cast<std::uint64_t>(numerics.determinism), numerics.roce_reduces,
               numerics.symmetric});
  const std::size_t length = hccl::array_length(call, ranks);
  for (const auto* array :
       {call.send_counts, call.send_displs, call.recv_counts, call.recv_displs}) {
    if (array != nullptr) key_.insert(key_.end(), array, array + length);
  }
  if (call.item_count > 0) {
    const hccl::Bases bases = hccl::bases_of(call);
    for (const HcclSendRecvItem& item : std::span(call.items, call.item_count)) {
      const auto base = reinterpret_cast<std::uintptr_t>(
          item.sendRecvType == HCCL_SEND ? bases.input : bases.output);
      key_.insert(key_.end(), {item.sendRecvType, item.remoteRank, item.count, item.dataType,
                               reinterpret_cast<std::uintptr_t>(item.buf) - base});
    }
  }
  const auto found = plans_.find(key_);
  return found == plans_.end() ? nullptr : &found->second;
}

Plan& PlanCache::add(Plan plan) {
  bytes_ += key_.size() * sizeof(std::uint64_t);
  if (plan.schedule) {
    for (const Passage& passage : plan.schedule->passages) {
      bytes_ += passage.times * passage.body.size() * sizeof(program::Instruction);
    }
  }
  return plans_.emplace(key_, std::move(plan)).first->second;
}

bool PlanCache::full() const { return plans_.size() >= most_plans || bytes_ >= most_plan_bytes; }

void PlanCache::clear() {
  plans_.clear();
  bytes_ = 0;
}

}  // namespace plait::npu

#include "backend_npu/comparison.hpp"

namespace plait::npu {
namespace {

thread_local bool forwards_all_calls = false;
thread_local std::uint64_t forwarded_calls = 0;

}  // namespace

bool thread_forwards_all_calls() { return forwards_all_calls; }

void count_forwarded_call() { ++forwarded_calls; }

}  // namespace plait::npu

void PlaitForwardCalls(bool all) { plait::npu::forwards_all_calls = all; }

std::uint64_t PlaitCountForwardedCalls() { return plait::npu::forwarded_calls; }

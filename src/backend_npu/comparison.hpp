// What `plait-bench --compare` needs of libhccl.so: to send calls to the vendor's library on a
// communicator that also runs ours, and to learn which of the two has run a call.
#pragma once

#include <cstdint>

/// While `all` is true, the calling thread's calls go to the vendor's library. Every rank must
/// change it between the same two calls.
extern "C" void PlaitForwardCalls(bool all);
/// How many of the calling thread's calls have gone to the vendor's library, for any reason.
extern "C" std::uint64_t PlaitCountForwardedCalls();

namespace plait::npu {

bool thread_forwards_all_calls();
/// For a call of the program's, and not for one that Plait makes itself.
void count_forwarded_call();

}  // namespace plait::npu

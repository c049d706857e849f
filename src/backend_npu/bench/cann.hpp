// The C interface, looked up at run time through libhccl.so as frameworks do. So one binary
// measures any libhccl.so on any CANN, and can say what a CANN lacks instead of failing to start.
#pragma once

#include <hccl/hccl.h>
#include <hccl/hccl_rank_graph.h>

#include <memory>

#include "plait/error.hpp"

namespace plait::bench {

class CallFailed : public Error {
 public:
  CallFailed(const char* function, int result);
  int result() const { return result_; }

 private:
  int result_;
};

/// Null if there is none. Throws Error if libhccl.so cannot be loaded.
void* find_symbol(const char* name);
/// Throws Error if there is none.
void* need_symbol(const char* name);

inline void require_success(int result, const char* function) {
  if (result != 0) throw CallFailed(function, result);
}

#define PLAIT_CANN_FUNCTION(name)                                  \
  ([] {                                                            \
    static void* const found = ::plait::bench::need_symbol(#name); \
    return reinterpret_cast<decltype(&(name))>(found);             \
  }())

/// Calls a function of the C interface, and throws CallFailed unless it succeeds.
#define PLAIT_CANN(name, ...) \
  ::plait::bench::require_success(PLAIT_CANN_FUNCTION(name)(__VA_ARGS__), #name)

/// A handle or an allocation, with the function that releases it.
using Handle = std::unique_ptr<void, aclError (*)(void*)>;

/// Null for no bytes.
Handle allocate(std::size_t bytes);
Handle create_stream();
Handle create_event();

}  // namespace plait::bench

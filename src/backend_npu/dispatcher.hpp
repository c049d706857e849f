// On A2 and A3, hcomm's dispatchers turn the host's primitives into tasks. Other operators use them
// too, so we set them up for each call and leave them as a fresh communicator has them.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "core/topology/product.hpp"

namespace plait::npu {

/// A communicator's dispatcher. On chips that have none, it does nothing.
class Dispatcher {
 public:
  /// Throws Unsupported if hcomm has none under the communicator's name.
  Dispatcher(Chip chip, std::string name);

  /// hcomm finds dispatchers by name alone, so ranks that are threads of one process share one. It
  /// has room for a single graph, and so none of them may batch.
  bool is_shared() const { return users_ && users_->several; }
  /// A graph ignores the timeouts of its waits and takes this one, which hcomm leaves at its
  /// default.
  void set_graph_timeout(std::uint32_t seconds) const;
  /// After anyone's batch a dispatcher goes on recording, and nothing launches what it records.
  /// This makes it submit each task at once again. It must be selected.
  void stop_recording() const;

  /// While it lives, the calling thread's copies, reductions and notifies use the dispatcher too.
  class Selection {
   public:
    explicit Selection(const Dispatcher& dispatcher);
    Selection(const Selection&) = delete;
    Selection& operator=(const Selection&) = delete;
    ~Selection();

   private:
    void* previous_ = nullptr;
  };

 private:
  struct Users {
    std::int32_t first_device = 0;
    std::atomic<bool> several = false;
  };

  std::string name_;
  bool records_;
  void* context_ = nullptr;
  std::shared_ptr<Users> users_;
};

}  // namespace plait::npu

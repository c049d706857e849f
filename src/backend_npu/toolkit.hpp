// The CANN under this process, real or virtual, and the vendor's own libhccl.so within it.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "backend_npu/status.hpp"
#include "core/topology/product.hpp"

namespace plait::npu {

class Toolkit {
 public:
  /// Throws InputError if PLAIT_VENDOR_HCCL names a library that cannot be loaded.
  static const Toolkit& get();

  bool is_virtual() const { return begin_ != nullptr; }
  bool has_vendor() const { return vendor_ != nullptr; }
  const std::string& soc_name() const { return soc_name_; }
  /// The installed chip. Call it only if `obstacle()` is empty.
  Chip chip() const { return product_for_soc(soc_name_)->chip; }
  /// Why none of our algorithms can run here, if so.
  const std::optional<std::string>& obstacle() const { return obstacle_; }

  /// A function of the vendor's libhccl.so. Throws HcclError if there is none.
  void* vendor_function(const char* name) const;
  /// Hands an operator to the vendor's library.
  HcclResult forward(const PlaitCall& call) const;
  /// Whether this thread is within forward(). The vendor's code may call operators, and reach ours.
  static bool forwarding();
  /// Whether this thread is between the vendor's HcclGroupStart and HcclGroupEnd.
  bool in_group() const;

  /// Tells a virtual CANN of a call for as long as it lives.
  class Announcement {
   public:
    explicit Announcement(const PlaitCall& call);
    Announcement(const Announcement&) = delete;
    Announcement& operator=(const Announcement&) = delete;
    ~Announcement();

   private:
    decltype(&PlaitCallEnd) end_;
    HcclComm comm_;
  };

 private:
  Toolkit();

  std::string soc_name_;
  std::optional<std::string> obstacle_;
  void* vendor_ = nullptr;
  decltype(&PlaitCallBegin) begin_;
  decltype(&PlaitCallEnd) end_;
  decltype(&HcclGroupStatusGet) group_status_;
};

/// The level of HcclSetConfig, which frameworks switch between calls, on all ranks alike.
Determinism global_determinism();

/// libhcomm.so's own definition, even of a name that we export too, or null.
void* hcomm_symbol(const char* name);
/// The folder that libhcomm.so was loaded from.
std::filesystem::path hcomm_folder();

}  // namespace plait::npu

#include "backend_npu/toolkit.hpp"

#include <dlfcn.h>

#include <algorithm>

#include "backend_npu/required_symbols.hpp"
#include "backend_npu/settings.hpp"
#include "core/base/log.hpp"

namespace plait::npu {
namespace {

thread_local bool within_vendor = false;

void* loaded_library(const char* soname) { return dlopen(soname, RTLD_LAZY | RTLD_NOLOAD); }

bool has_symbol(const char* name) {
  static void* const runtime = loaded_library("libascendcl.so");
  return hcomm_symbol(name) != nullptr || (runtime != nullptr && dlsym(runtime, name) != nullptr);
}

/// Null for a copy of Plait, since forwarding to that would never end.
void* open_vendor(const std::filesystem::path& file) {
  void* library = dlopen(file.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr)
    throw InputError(fmt::format("cannot load the vendor's library: {}", dlerror()));
  if (dlsym(library, "PlaitGetVersion") == nullptr) return library;
  dlclose(library);
  return nullptr;
}

std::pair<void*, std::string> find_vendor() {
  if (const std::string named = variable("PLAIT_VENDOR_HCCL"); !named.empty()) {
    void* library = open_vendor(std::filesystem::absolute(named));
    if (library == nullptr)
      throw InputError(fmt::format("PLAIT_VENDOR_HCCL names Plait itself: {}", named));
    return {library, named};
  }
  for (const char* name : {"libhccl_vendor.so", "libhccl.so"}) {
    const std::filesystem::path file = hcomm_folder() / name;
    if (!std::filesystem::exists(file)) continue;
    if (void* library = open_vendor(file)) return {library, file};
  }
  return {nullptr, "none"};
}

/// Nothing if the version is unknown: the runtime reads it from a file under ASCEND_HOME_PATH, and
/// so cannot tell without that variable.
std::optional<std::int32_t> cann_version() {
  std::string package = "hcomm";
  std::int32_t version = 0;
  if (!has_symbol("aclsysGetVersionNum")) return 0;
  if (aclsysGetVersionNum(package.data(), &version) != ACL_SUCCESS) return std::nullopt;
  return version;
}

std::optional<std::string> find_obstacle(const std::string& soc_name,
                                         std::optional<std::int32_t> version) {
  const Product* product = product_for_soc(soc_name);
  if (product == nullptr || !traits_of(product->chip).primitives.exist) {
    return fmt::format("{} offers no primitives to operators", soc_name);
  }
  // Where the version is unknown, the symbols alone decide.
  if (version && *version < oldest_cann)
    return "this CANN is older than " + version_text(oldest_cann);
  for (const char* name : required_symbols) {
    if (!has_symbol(name)) {
      return fmt::format("this CANN lacks {}", name);
    }
  }
  return std::nullopt;
}

/// Calls the vendor's function of the same name as `Ours`, which it looks up only once.
template <auto Ours, class... Args>
HcclResult call_vendor(const PlaitCall& call, Args... args) {
  static const auto theirs = reinterpret_cast<decltype(Ours)>(
      Toolkit::get().vendor_function(std::string(hccl::function_name(call)).c_str()));
  within_vendor = true;
  const HcclResult result = theirs(args..., call.comm, call.stream);
  within_vendor = false;
  return result;
}

}  // namespace

Determinism global_determinism() {
  HcclConfigValue level{};
  check_hccl(HcclGetConfig(HCCL_DETERMINISTIC, &level), "HcclGetConfig");
  return static_cast<Determinism>(std::clamp(level.value, 0, 2));
}

void* hcomm_symbol(const char* name) {
  static void* const hcomm = loaded_library("libhcomm.so");
  return hcomm == nullptr ? nullptr : dlsym(hcomm, name);
}

std::filesystem::path hcomm_folder() {
  Dl_info found{};
  if (dladdr(hcomm_symbol("HcclGetRankSize"), &found) == 0) return {};
  return std::filesystem::absolute(found.dli_fname).parent_path();
}

const Toolkit& Toolkit::get() {
  static const Toolkit toolkit;
  return toolkit;
}

Toolkit::Toolkit()
    : begin_(reinterpret_cast<decltype(begin_)>(hcomm_symbol("PlaitCallBegin"))),
      end_(reinterpret_cast<decltype(end_)>(hcomm_symbol("PlaitCallEnd"))),
      group_status_(reinterpret_cast<decltype(group_status_)>(hcomm_symbol("HcclGroupStatusGet"))) {
  const char* soc_name = aclrtGetSocName();
  if (soc_name == nullptr) throw HcclError(HCCL_E_RUNTIME, "aclrtGetSocName finds no NPU");
  soc_name_ = soc_name;
  const std::optional<std::int32_t> version = cann_version();
  obstacle_ = find_obstacle(soc_name_, version);
  std::string vendor_file;
  std::tie(vendor_, vendor_file) = find_vendor();
  log::info("Plait {} on {} CANN {}, {}; the vendor's library is {}", PLAIT_VERSION_TEXT,
            is_virtual() ? "virtual" : "real",
            version ? version_text(*version) : "of unknown version (is ASCEND_HOME_PATH set?)",
            soc_name_, vendor_file);
  if (obstacle_) log::info("every call goes to the vendor's library: {}", *obstacle_);
}

void* Toolkit::vendor_function(const char* name) const {
  if (vendor_ == nullptr) {
    throw HcclError(HCCL_E_NOT_SUPPORT,
                    "this call needs the vendor's libhccl.so, which is not beside libhcomm.so: set "
                    "PLAIT_VENDOR_HCCL to its path");
  }
  void* function = dlsym(vendor_, name);
  if (function == nullptr)
    throw HcclError(HCCL_E_NOT_SUPPORT, fmt::format("the vendor's library lacks {}", name));
  return function;
}

HcclResult Toolkit::forward(const PlaitCall& call) const {
  const PlaitCall& c = call;
  void* const send = const_cast<void*>(c.send);
  switch (c.op) {
    case HCCL_CMD_ALLREDUCE:
      return call_vendor<HcclAllReduce>(c, send, c.recv, c.count, c.type, c.reduction);
    case HCCL_CMD_BROADCAST: return call_vendor<HcclBroadcast>(c, c.recv, c.count, c.type, c.root);
    case HCCL_CMD_REDUCE:
      return call_vendor<HcclReduce>(c, send, c.recv, c.count, c.type, c.reduction, c.root);
    case HCCL_CMD_SCATTER:
      return call_vendor<HcclScatter>(c, send, c.recv, c.count, c.type, c.root);
    case HCCL_CMD_ALLGATHER: return call_vendor<HcclAllGather>(c, send, c.recv, c.count, c.type);
    case HCCL_CMD_ALLGATHER_V:
      return call_vendor<HcclAllGatherV>(c, send, c.count, c.recv, c.recv_counts, c.recv_displs,
                                         c.type);
    case HCCL_CMD_REDUCE_SCATTER:
      return call_vendor<HcclReduceScatter>(c, send, c.recv, c.count, c.type, c.reduction);
    case HCCL_CMD_REDUCE_SCATTER_V:
      return call_vendor<HcclReduceScatterV>(c, send, c.send_counts, c.send_displs, c.recv, c.count,
                                             c.type, c.reduction);
    case HCCL_CMD_ALLTOALL:
      return call_vendor<HcclAlltoAll>(c, send, c.count, c.type, c.recv, c.recv_count, c.recv_type);
    case HCCL_CMD_ALLTOALLV:
      return call_vendor<HcclAlltoAllV>(c, send, c.send_counts, c.send_displs, c.type, c.recv,
                                        c.recv_counts, c.recv_displs, c.recv_type);
    case HCCL_CMD_ALLTOALLVC:
      return call_vendor<HcclAlltoAllVC>(c, send, c.send_counts, c.type, c.recv, c.recv_type);
    case HCCL_CMD_SEND: return call_vendor<HcclSend>(c, send, c.count, c.type, c.root);
    case HCCL_CMD_RECEIVE: return call_vendor<HcclRecv>(c, c.recv, c.count, c.type, c.root);
    case HCCL_CMD_BATCH_SEND_RECV:
      return call_vendor<HcclBatchSendRecv>(c, const_cast<HcclSendRecvItem*>(c.items),
                                            c.item_count);
    default: return call_vendor<HcclBarrier>(c);
  }
}

bool Toolkit::forwarding() { return within_vendor; }

bool Toolkit::in_group() const {
  bool grouped = false;
  return group_status_ != nullptr && group_status_(&grouped) == HCCL_SUCCESS && grouped;
}

Toolkit::Announcement::Announcement(const PlaitCall& call) : end_(get().end_), comm_(call.comm) {
  if (get().is_virtual()) check_hccl(get().begin_(&call), "the virtual CANN's check of the call");
}

Toolkit::Announcement::~Announcement() {
  if (end_ != nullptr) end_(comm_);
}

}  // namespace plait::npu

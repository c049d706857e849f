#include <dlfcn.h>

#include <cstdlib>
#include <memory>
#include <string>

#include "host.h"

namespace custom_allgather {
namespace {

// The descriptor is found from this library, so the package works under any vendor and path.
std::string descriptor_path() {
  Dl_info library{};
  if (dladdr(reinterpret_cast<void*>(&load_kernel), &library) == 0) return {};
  std::string path = library.dli_fname;
  path.erase(path.rfind('/') + 1);
  path += "../aicpu/config/libcustom_allgather_aicpu_kernel.json";
  const std::unique_ptr<char, void (*)(void*)> real(realpath(path.c_str(), nullptr), std::free);
  return real ? real.get() : path;
}

}  // namespace

int load_kernel(aclrtFuncHandle& kernel) {
  aclrtBinaryLoadOption from_package{};
  from_package.type = ACL_RT_BINARY_LOAD_OPT_CPU_KERNEL_MODE;
  from_package.value.cpuKernelMode = 0;
  aclrtBinaryLoadOptions options{&from_package, 1};
  aclrtBinHandle binary = nullptr;
  CUSTOM_TRY(aclrtBinaryLoadFromFile(descriptor_path().c_str(), &options, &binary));
  CUSTOM_TRY(aclrtBinaryGetFunction(binary, "CustomAllGatherKernel", &kernel));
  return 0;
}

int launch_kernel(aclrtFuncHandle kernel, Arguments& arguments, aclrtStream stream) {
  aclrtArgsHandle block = nullptr;
  aclrtParamHandle parameter = nullptr;
  CUSTOM_TRY(aclrtKernelArgsInit(kernel, &block));
  CUSTOM_TRY(aclrtKernelArgsAppend(block, &arguments, sizeof arguments, &parameter));
  CUSTOM_TRY(aclrtKernelArgsFinalize(block));

  aclrtLaunchKernelAttr timeout{};
  timeout.id = ACL_RT_LAUNCH_KERNEL_ATTR_TIMEOUT;
  timeout.value.timeout = timeout_seconds;
  aclrtLaunchKernelCfg config{&timeout, 1};
  CUSTOM_TRY(aclrtLaunchKernelWithConfig(kernel, 1, stream, &config, block, nullptr));
  return 0;
}

}  // namespace custom_allgather

// The runtime's entry points for AICPU kernels. A kernel is a library built for the host, and runs
// on its stream's worker when the stream reaches it.
#include <acl/acl.h>
#include <dlfcn.h>
#include <unistd.h>

#include <cstring>

#include "core/base/arithmetic.hpp"
#include "core/text/document.hpp"
#include "core/text/file.hpp"
#include "virtual_cann/runtime/kernel_package.hpp"
#include "virtual_cann/runtime/stream.hpp"

namespace plait::cann {

struct Kernel {
  std::string name;
  const Device* device = nullptr;
  unsigned int (*entry)(void*) = nullptr;
};

struct KernelBinary {
  std::string descriptor;
  std::map<std::string, std::shared_ptr<Kernel>, std::less<>> kernels;
};

}  // namespace plait::cann

using namespace plait;
using namespace plait::cann;

namespace {

struct KernelArguments {
  const Kernel* kernel = nullptr;
  /// Each parameter starts at a multiple of eight bytes.
  std::vector<std::uint64_t> words{};
  bool final = false;
};

// The interface has no call that destroys a handle of arguments, so each thread keeps only its
// latest few.
std::deque<KernelArguments>& recent_arguments() {
  return of_this_thread<std::deque<KernelArguments>>();
}

KernelArguments& arguments_of(aclrtArgsHandle handle) {
  for (KernelArguments& arguments : recent_arguments()) {
    if (&arguments == handle) return arguments;
  }
  refuse(Status::bad_argument,
         "the arguments are not from a recent aclrtKernelArgsInit of this thread");
}

// Each device gets a copy, as on the hardware, so that ranks share no static data. It stays loaded,
// since launches may be pending when it is unloaded.
void* load_library(Runtime& runtime, const std::filesystem::path& descriptor,
                   const std::string& library) {
  const int device = runtime.current_device().id;
  auto& [file, handle] =
      runtime.kernel_libraries[fmt::format("{} {} {}", device, descriptor.string(), library)];
  if (handle != nullptr) return handle;
  file = unpack_kernel(descriptor, library);
  // Kernels name this library, which may be on no search path.
  dlopen((cann_home() / "libexec/libccl_kernel.so").c_str(), RTLD_NOW | RTLD_LOCAL);
  handle =
      dlopen(fmt::format("/proc/{}/fd/{}", getpid(), file.get()).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) {
    refuse(Status::unreadable_file, "cannot load {}, which must be built for this host: {}",
           library, dlerror());
  }
  return handle;
}

std::shared_ptr<KernelBinary> load_binary(Runtime& runtime, const std::string& path) {
  const auto descriptor = std::filesystem::absolute(path).lexically_normal();
  const auto document = text::Document::from_json(text::read_file(path), path);
  auto binary = std::make_shared<KernelBinary>(KernelBinary{path});
  for (const text::Node& entry : document.root().entries()) {
    const text::Node info = entry.require("opInfo");
    info.require("opKernelLib");
    const std::string library(info.require("kernelSo").scalar());
    const std::string function(info.require("functionName").scalar());
    void* symbol = dlsym(load_library(runtime, descriptor, library), function.c_str());
    if (symbol == nullptr) {
      refuse(Status::not_found, "{} does not export {} with C linkage", library, function);
    }
    binary->kernels[std::string(entry.key())] = std::make_shared<Kernel>(Kernel{
        function, &runtime.current_device(), reinterpret_cast<unsigned int (*)(void*)>(symbol)});
  }
  return binary;
}

bool asks_for_packaged_kernel(const aclrtBinaryLoadOptions* options) {
  for (std::size_t at = 0; options != nullptr && at < options->numOpt; ++at) {
    const aclrtBinaryLoadOption& option = (&required(options->options, "options"))[at];
    if (option.type == ACL_RT_BINARY_LOAD_OPT_CPU_KERNEL_MODE)
      return option.value.cpuKernelMode == 0;
  }
  return false;
}

void run_kernel(const Kernel& kernel, std::vector<std::uint64_t> arguments) {
  ThisThread& thread = this_thread();
  thread.last_message.clear();
  const unsigned int result = kernel.entry(arguments.data());
  const std::string left_open = thread.after_kernel != nullptr ? thread.after_kernel() : "";
  if (result != 0) {
    refuse(Status::internal, "kernel {} on device {} returned {}{}{}", kernel.name,
           kernel.device->id, result, thread.last_message.empty() ? "" : " after ",
           thread.last_message);
  }
  if (!left_open.empty()) {
    refuse(Status::internal, "kernel {} on device {} returned, but {}", kernel.name,
           kernel.device->id, left_open);
  }
}

}  // namespace

aclError aclrtBinaryLoadFromFile(const char* binPath, aclrtBinaryLoadOptions* options,
                                 aclrtBinHandle* binHandle) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    required(binHandle, "binHandle");
    required(binPath, "binPath");
    if (!asks_for_packaged_kernel(options)) {
      refuse(Status::unsupported, "only AICPU kernels with a cpuKernelMode of 0 are simulated");
    }
    const std::shared_ptr<KernelBinary> binary = load_binary(runtime, binPath);
    for (const auto& [name, kernel] : binary->kernels) runtime.kernels.add(kernel);
    *binHandle = runtime.binaries.add(binary);
  });
}

aclError aclrtBinaryUnLoad(aclrtBinHandle binHandle) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    const KernelBinary& binary = *runtime.binaries.at(binHandle);
    for (const auto& [name, kernel] : binary.kernels) runtime.kernels.remove(kernel.get());
    runtime.binaries.remove(&binary);
  });
}

aclError aclrtBinaryGetFunction(aclrtBinHandle binHandle, const char* kernelName,
                                aclrtFuncHandle* funcHandle) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    const KernelBinary& binary = *runtime.binaries.at(binHandle);
    const auto found = binary.kernels.find(&required(kernelName, "kernelName"));
    if (found == binary.kernels.end()) {
      refuse(Status::not_found, "{} describes no kernel {}", binary.descriptor, kernelName);
    }
    required(funcHandle, "funcHandle") = found->second.get();
  });
}

aclError aclrtKernelArgsInit(aclrtFuncHandle funcHandle, aclrtArgsHandle* argsHandle) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    constexpr std::size_t kept = 64;
    std::deque<KernelArguments>& recent = recent_arguments();
    if (recent.size() == kept) recent.pop_back();
    recent.push_front({runtime.kernels.at(funcHandle).get()});
    required(argsHandle, "argsHandle") = &recent.front();
  });
}

aclError aclrtKernelArgsAppend(aclrtArgsHandle argsHandle, void* param, size_t paramSize,
                               aclrtParamHandle* paramHandle) {
  return enter_acl(__func__, [&](Runtime&) {
    KernelArguments& arguments = arguments_of(argsHandle);
    if (param == nullptr || paramSize == 0) refuse(Status::null_pointer, "the parameter is empty");
    if (arguments.final) refuse(Status::bad_argument, "the arguments have been finalised");
    required(paramHandle, "paramHandle") = &arguments;
    const std::size_t start = arguments.words.size();
    arguments.words.resize(start + divide_up(paramSize, sizeof(std::uint64_t)));
    std::memcpy(&arguments.words[start], param, paramSize);
  });
}

aclError aclrtKernelArgsFinalize(aclrtArgsHandle argsHandle) {
  return enter_acl(__func__, [&](Runtime&) { arguments_of(argsHandle).final = true; });
}

aclError aclrtLaunchKernelWithConfig(aclrtFuncHandle funcHandle, uint32_t numBlocks,
                                     aclrtStream stream, aclrtLaunchKernelCfg*,
                                     aclrtArgsHandle argsHandle, void*) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    const std::shared_ptr<Kernel> kernel = runtime.kernels.at(funcHandle);
    const std::shared_ptr<Stream> on = stream_of(runtime, stream);
    const KernelArguments& arguments = arguments_of(argsHandle);
    if (arguments.kernel != kernel.get() || !arguments.final) {
      refuse(Status::bad_argument,
             "the arguments are another kernel's, or have not been finalised");
    }
    if (numBlocks != 1) refuse(Status::unsupported, "a communication kernel has one block");
    if (kernel->device != on->device) {
      refuse(Status::bad_argument,
             "the kernel was loaded on device {}, and the stream is on device {}",
             kernel->device->id, on->device->id);
    }
    submit_to_worker(runtime, *on, {ThisThread::Role::kernel, [kernel, words = arguments.words] {
                                      run_kernel(*kernel, words);
                                    }});
  });
}

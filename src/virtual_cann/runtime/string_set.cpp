// For python/plait_torch_npu/cuda_build.py, which must change a container of PyTorch's. Python
// cannot do that by itself.
#include <plait_cann/abi.h>

#include <string>
#include <unordered_set>

extern "C" PLAIT_ABI void PlaitSimEraseFromSet(std::unordered_set<std::string>* set,
                                               const char* text) {
  std::erase_if(*set, [&](const std::string& element) { return element == text; });
}

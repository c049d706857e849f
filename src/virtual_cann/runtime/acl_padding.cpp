// The one operator of the vendor's library that torch_npu's process group calls by itself, without
// PyTorch's dispatcher: all_gather pads each tensor with zeros. That is a copy and a fill.
#include <acl/acl.h>

#include <algorithm>
#include <span>

#include "virtual_cann/runtime/runtime.hpp"

using namespace plait;
using namespace plait::cann;

namespace {

struct TensorDescription {
  std::vector<std::int64_t> shape;
  std::vector<std::int64_t> strides;
  Bytes element = 0;
  std::byte* start = nullptr;
};

struct ScalarDescription {
  bool is_zero = false;
};

struct Padding {
  TensorDescription from;
  TensorDescription to;
};

// Never destroyed, like the runtime, whose lock guards them.
template <class T>
Handles<T>& described() {
  static auto* const handles = new Handles<T>("argument of an operator");
  return *handles;
}

template <class Make>
void* describe(const char* function, const Make& make) {
  void* handle = nullptr;
  enter_acl(function, [&](Runtime&) {
    using T = decltype(make());
    handle = described<T>().add(std::make_shared<T>(make()));
  });
  return handle;
}

template <class T>
aclError discard(const char* function, const void* handle) {
  return enter_acl(function,
                   [&](Runtime&) { described<T>().remove(described<T>().at(handle).get()); });
}

Bytes element_size(aclDataType type) {
  switch (type) {
    case ACL_BOOL:
    case ACL_INT8:
    case ACL_UINT8: return 1;
    case ACL_BF16:
    case ACL_FLOAT16:
    case ACL_INT16:
    case ACL_UINT16: return 2;
    case ACL_FLOAT:
    case ACL_INT32:
    case ACL_UINT32: return 4;
    case ACL_DOUBLE:
    case ACL_INT64:
    case ACL_UINT64: return 8;
    default: refuse(Status::unsupported, "data type {} is not simulated", static_cast<int>(type));
  }
}

std::vector<std::int64_t> listed(const std::int64_t* values, std::uint64_t count) {
  if (count > 0) required(values, "a list");
  return {values, values + count};
}

bool is_one_row(const TensorDescription& tensor) {
  return tensor.shape.size() == 2 && tensor.shape[0] == 1;
}

aclError enqueue(const Padding& padding, aclrtStream stream) {
  const auto& [from, to] = padding;
  const auto count = static_cast<Bytes>(from.shape[1]);
  const auto stride = static_cast<Bytes>(from.strides[1]);
  const Bytes run = stride == 1 ? count : 1;
  for (Bytes at = 0; at < count; at += run) {
    const aclError error = aclrtMemcpyAsync(to.start + at * to.element, run * to.element,
                                            from.start + at * stride * to.element, run * to.element,
                                            ACL_MEMCPY_DEVICE_TO_DEVICE, stream);
    if (error != ACL_SUCCESS) return error;
  }
  const Bytes zeros = (static_cast<Bytes>(to.shape[1]) - count) * to.element;
  return aclrtMemsetAsync(to.start + count * to.element, zeros, 0, zeros, stream);
}

}  // namespace

extern "C" {

PLAIT_ABI void* aclCreateTensor(const int64_t* shape, uint64_t dimensions, aclDataType type,
                                const int64_t* strides, int64_t offset, int, const int64_t*,
                                uint64_t, void* storage) {
  return describe(__func__, [&] {
    const Bytes element = element_size(type);
    return TensorDescription{listed(shape, dimensions), listed(strides, dimensions), element,
                             static_cast<std::byte*>(storage) + offset * element};
  });
}

PLAIT_ABI void* aclCreateScalar(void* value, aclDataType type) {
  return describe(__func__, [&] {
    const std::span bytes(&required(static_cast<const char*>(value), "value"), element_size(type));
    return ScalarDescription{std::ranges::all_of(bytes, [](char byte) { return byte == 0; })};
  });
}

PLAIT_ABI void* aclCreateIntArray(const int64_t* values, uint64_t count) {
  return describe(__func__, [&] { return listed(values, count); });
}

PLAIT_ABI aclError aclDestroyTensor(const void* tensor) {
  return discard<TensorDescription>(__func__, tensor);
}

PLAIT_ABI aclError aclDestroyScalar(const void* scalar) {
  return discard<ScalarDescription>(__func__, scalar);
}

PLAIT_ABI aclError aclDestroyIntArray(const void* array) {
  return discard<std::vector<std::int64_t>>(__func__, array);
}

PLAIT_ABI aclError aclnnConstantPadNdGetWorkspaceSize(const void* self, const void* pad,
                                                      const void* value, void* out,
                                                      uint64_t* workspaceSize, void** executor) {
  return enter_acl(__func__, [&](Runtime&) {
    const TensorDescription& from = *described<TensorDescription>().at(self);
    const TensorDescription& to = *described<TensorDescription>().at(out);
    const std::vector<std::int64_t>& ends = *described<std::vector<std::int64_t>>().at(pad);
    const bool appends = ends.size() == 2 && ends[0] == 0 && ends[1] >= 0;
    if (!appends || !is_one_row(from) || !described<ScalarDescription>().at(value)->is_zero) {
      refuse(Status::unsupported, "the virtual CANN only appends zeros to a matrix of one row");
    }
    if (!is_one_row(to) || to.shape[1] != from.shape[1] + ends[1] || to.strides[1] != 1 ||
        to.element != from.element) {
      refuse(Status::bad_argument, "the result is not a contiguous tensor of the padded shape");
    }
    required(workspaceSize, "workspaceSize") = 0;
    required(executor, "executor");
    *executor = described<Padding>().add(std::make_shared<Padding>(Padding{from, to}));
  });
}

/// It uses up the executor.
PLAIT_ABI aclError aclnnConstantPadNd(void*, uint64_t, void* executor, aclrtStream stream) {
  std::shared_ptr<Padding> padding;
  const aclError error = enter_acl(__func__, [&](Runtime&) {
    padding = described<Padding>().at(executor);
    described<Padding>().remove(padding.get());
  });
  return error != ACL_SUCCESS ? error : enqueue(*padding, stream);
}

}  // extern "C"

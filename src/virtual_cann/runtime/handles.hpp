// The objects behind one kind of opaque handle. A wrong handle is refused, never dereferenced.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "virtual_cann/protocol/status.hpp"

namespace plait::cann {

template <class T>
class Handles {
 public:
  explicit Handles(const char* kind) : kind_(kind) {}

  T* add(const std::shared_ptr<T>& object) {
    return (objects_[number_of(object.get())] = object).get();
  }
  void remove(const T* object) { objects_.erase(number_of(object)); }

  const std::shared_ptr<T>& at(std::uint64_t handle) const {
    if (handle == 0) refuse(Status::null_pointer, "the {} is null", kind_);
    const auto found = objects_.find(handle);
    if (found == objects_.end()) {
      refuse(Status::bad_argument, "{:#x} is no {}, or has been destroyed", handle, kind_);
    }
    return found->second;
  }
  const std::shared_ptr<T>& at(const void* handle) const { return at(number_of(handle)); }

  /// Null if none matches.
  template <class Predicate>
  std::shared_ptr<T> find_if(Predicate matches) const {
    for (const auto& [handle, object] : objects_) {
      if (matches(*object)) return object;
    }
    return nullptr;
  }
  /// A copy, so that the caller may remove as it goes.
  std::vector<std::shared_ptr<T>> all() const {
    std::vector<std::shared_ptr<T>> objects;
    objects.reserve(objects_.size());
    for (const auto& [handle, object] : objects_) objects.push_back(object);
    return objects;
  }

  static std::uint64_t number_of(const void* handle) {
    return reinterpret_cast<std::uintptr_t>(handle);
  }

 private:
  const char* kind_;
  std::map<std::uint64_t, std::shared_ptr<T>> objects_;
};

/// What a pointer argument points to.
template <class T>
T& required(T* pointer, const char* name) {
  if (pointer == nullptr) refuse(Status::null_pointer, "{} is null", name);
  return *pointer;
}

}  // namespace plait::cann

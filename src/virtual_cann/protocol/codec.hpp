// Messages as bytes. Both ends are one build on one machine, so plain structs travel as they are.
// Any other struct lists its members in `fields()`.
#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include "virtual_cann/protocol/status.hpp"

namespace plait::cann {

template <class T>
concept HasFields = requires(T value) { value.fields(); };

template <class T>
void encode(std::string& bytes, const T& value) {
  if constexpr (std::is_trivially_copyable_v<T>) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  } else if constexpr (HasFields<T>) {
    std::apply([&](const auto&... field) { (encode(bytes, field), ...); },
               const_cast<T&>(value).fields());
  } else {
    encode(bytes, std::uint64_t{value.size()});
    for (const auto& item : value) encode(bytes, item);
  }
}

/// Consumes the front of `bytes`.
template <class T>
void decode(std::string_view& bytes, T& value) {
  if constexpr (std::is_trivially_copyable_v<T>) {
    if (bytes.size() < sizeof value) refuse(Status::internal, "a message is cut short");
    bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
    bytes.remove_prefix(sizeof value);
  } else if constexpr (HasFields<T>) {
    std::apply([&](auto&... field) { (decode(bytes, field), ...); }, value.fields());
  } else {
    std::uint64_t size = 0;
    decode(bytes, size);
    if (size > bytes.size()) refuse(Status::internal, "a message is cut short");
    value.resize(size);
    for (auto& item : value) decode(bytes, item);
  }
}

template <class T>
T decoded(std::string_view bytes) {
  T value{};
  decode(bytes, value);
  return value;
}

}  // namespace plait::cann

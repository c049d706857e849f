#include <cstddef>
#include <cstdint>

#include "harnesses.hpp"

#ifndef PLAIT_HARNESS
#define PLAIT_HARNESS topology
#endif

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  plait::fuzz::PLAIT_HARNESS({reinterpret_cast<const char*>(data), size});
  return 0;
}

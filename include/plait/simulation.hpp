// A collective with real data on simulated ranks.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "plait/predict.hpp"

namespace plait {

enum class Placement : std::uint8_t {
  out_of_place,
  /// Input and output share a buffer, as HCCL lays them out.
  in_place,
};

/// Owns each rank's buffers, which start as zeros: fill the inputs, run, and read the outputs.
/// Ranks count from 0 within the group.
class Simulation {
 public:
  /// Throws as `predict` does.
  Simulation(const Topology& topology, const Collective& collective, const Settings& settings = {},
             Placement placement = Placement::out_of_place);
  Simulation(Simulation&&) noexcept;
  Simulation& operator=(Simulation&&) noexcept;
  ~Simulation();

  int ranks() const;

  /// T is std::byte, or as large as the data type: std::uint16_t holds the bits of fp16 and bf16.
  /// Only the root has an input in a broadcast or scatter, and an output in a reduce.
  template <class T = std::byte>
  std::span<T> input(Rank rank) {
    return view<T>(input_bytes(rank, sizeof(T)));
  }
  template <class T = std::byte>
  std::span<T> output(Rank rank) {
    return view<T>(output_bytes(rank, sizeof(T)));
  }

  /// Gives the time that `predict` gives. It may be called again.
  Prediction run();

 private:
  template <class T>
  static std::span<T> view(std::span<std::byte> bytes) {
    return {reinterpret_cast<T*>(bytes.data()), bytes.size() / sizeof(T)};
  }
  std::span<std::byte> input_bytes(Rank rank, std::size_t element_size);
  std::span<std::byte> output_bytes(Rank rank, std::size_t element_size);

  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace plait

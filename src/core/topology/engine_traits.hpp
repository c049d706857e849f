// What differs between the engines that issue tasks, apart from their costs, which the product
// files give. Code asks for a property, as in `traits_of(engine).uses_vector_cores`, and names an
// engine only to choose it.
#pragma once

#include "core/base/arithmetic.hpp"
#include "core/base/enums.hpp"

namespace plait {

struct EngineTraits {
  /// libhccl.so can run Plait's algorithms on it. Otherwise it is for predictions only.
  bool is_in_libhccl;
  /// A kernel on the device's AICPU issues the tasks. It cannot ask the host for anything, and
  /// notifies at its start and end keep it in the order of the caller's stream.
  bool issues_from_aicpu;
  /// The host records tasks as graphs, and pays one launch for each graph.
  bool launches_graphs;
  /// Vector cores move the data, and not the DMA engines. So the parameters `device.core_*` apply,
  /// and not `device.transfer*`.
  bool uses_vector_cores;
  /// libhccl.so cuts a longer copy or transfer into several tasks, since hcomm does not do that in
  /// a graph or on the AICPU. It is 0 for an engine that libhccl.so lacks.
  Bytes longest_task;
};

// No field has a default, and these pragmas make an engine without a row, or a row without one of
// the fields, an error.
#pragma GCC diagnostic push
#pragma GCC diagnostic error "-Wswitch"
#pragma GCC diagnostic error "-Wmissing-field-initializers"

namespace engine_table {

inline constexpr EngineTraits host{
    .is_in_libhccl = true,
    .issues_from_aicpu = false,
    .launches_graphs = true,
    .uses_vector_cores = false,
    .longest_task = 2 * GiB,
};

inline constexpr EngineTraits host_ts{
    .is_in_libhccl = true,
    .issues_from_aicpu = false,
    .launches_graphs = false,
    .uses_vector_cores = false,
    .longest_task = 2 * GiB,
};

inline constexpr EngineTraits aicpu{
    .is_in_libhccl = true,
    .issues_from_aicpu = true,
    .launches_graphs = false,
    .uses_vector_cores = false,
    .longest_task = 256 * MiB,
};

inline constexpr EngineTraits aiv{
    .is_in_libhccl = false,
    .issues_from_aicpu = false,
    .launches_graphs = false,
    .uses_vector_cores = true,
    .longest_task = 0,
};

/// Null for a number that is no enumerator.
constexpr const EngineTraits* row_of(Engine engine) {
  switch (engine) {
    case Engine::host: return &host;
    case Engine::host_ts: return &host_ts;
    case Engine::aicpu: return &aicpu;
    case Engine::aiv: return &aiv;
  }
  return nullptr;
}

}  // namespace engine_table

#pragma GCC diagnostic pop

static_assert(engine_table::row_of(static_cast<Engine>(all_engines.size())) == nullptr,
              "add the new engine to all_engines in core/base/enums.hpp");

constexpr const EngineTraits& traits_of(Engine engine) { return *engine_table::row_of(engine); }

}  // namespace plait

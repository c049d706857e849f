// The vocabulary that every part of Plait shares.
#pragma once

#include <cstdint>
#include <string_view>

namespace plait {

using Rank = std::int32_t;
using Bytes = std::uint64_t;
/// A number of elements. Counts appear in a call's arguments only; schedules measure in Bytes.
using Count = std::uint64_t;
using Seconds = double;
using BytesPerSecond = double;

/// The values are those of HcclDataType.
enum class DataType : std::uint8_t {
  int8 = 0,
  int16 = 1,
  int32 = 2,
  fp16 = 3,
  fp32 = 4,
  int64 = 5,
  uint64 = 6,
  uint8 = 7,
  uint16 = 8,
  uint32 = 9,
  fp64 = 10,
  bf16 = 11,
  int128 = 12,
  hif8 = 14,
  fp8e4m3 = 15,
  fp8e5m2 = 16,
  fp8e8m0 = 17,
};

/// The values are those of HcclReduceOp.
enum class ReduceOp : std::uint8_t { sum, prod, max, min };

enum class Op : std::uint8_t {
  allreduce,
  allgather,
  reduce_scatter,
  broadcast,
  reduce,
  scatter,
  alltoall,
  sendrecv,  ///< A Send, and the Recv that matches it.
  allgatherv,
  reduce_scatterv,
  alltoallv,
  alltoallvc,
  batch_sendrecv,
  barrier,
};

/// A cost profile for issuing tasks, named after HCCL_OP_EXPANSION_MODE.
enum class Engine : std::uint8_t {
  host,     ///< The vendor's batched launch.
  host_ts,  ///< One submission per task.
  aicpu,    ///< A kernel on the device issues the tasks.
  aiv,      ///< Vector kernels. For prediction only.
};

/// What runs the clock and the links of a simulation.
enum class Simulator : std::uint8_t {
  fast,     ///< Plait's own event loop, with its shortcuts.
  simgrid,  ///< SimGrid's engine. It is slow, and it is the reference that `fast` is tested
            ///< against.
};

/// What a reduction promises about its bits, as HCCL_DETERMINISTIC does. At every level, all ranks
/// get the same result.
enum class Determinism : std::uint8_t {
  none,
  repeatable,  ///< The same call gives the same bits in every run.
  strict,      ///< And an element's bits depend on neither its offset nor the message size.
};

Bytes size_of(DataType type);

std::string_view name(DataType type);
std::string_view name(ReduceOp reduction);
std::string_view name(Op op);
std::string_view name(Engine engine);
std::string_view name(Simulator simulator);
std::string_view name(Determinism determinism);

}  // namespace plait

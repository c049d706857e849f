// Every value of the public enumerations, for parsers and test matrices.
#pragma once

#include <array>

#include "plait/types.hpp"

namespace plait {

inline constexpr std::array all_data_types{
    DataType::int8,    DataType::int16,  DataType::int32,  DataType::fp16,   DataType::fp32,
    DataType::int64,   DataType::uint64, DataType::uint8,  DataType::uint16, DataType::uint32,
    DataType::fp64,    DataType::bf16,   DataType::int128, DataType::hif8,   DataType::fp8e4m3,
    DataType::fp8e5m2, DataType::fp8e8m0};
inline constexpr std::array all_reductions{ReduceOp::sum, ReduceOp::prod, ReduceOp::max,
                                           ReduceOp::min};
inline constexpr std::array all_ops{
    Op::allreduce, Op::allgather,  Op::reduce_scatter, Op::broadcast,  Op::reduce,
    Op::scatter,   Op::alltoall,   Op::sendrecv,       Op::allgatherv, Op::reduce_scatterv,
    Op::alltoallv, Op::alltoallvc, Op::batch_sendrecv, Op::barrier};
inline constexpr std::array all_engines{Engine::host, Engine::host_ts, Engine::aicpu, Engine::aiv};
inline constexpr std::array all_simulators{Simulator::fast, Simulator::simgrid};

/// No Ascend product reduces int128 or the 8-bit floats; they can only be moved.
constexpr bool is_reducible(DataType type) { return type < DataType::int128; }

/// Whether the order in which values of this type are reduced can change the result.
constexpr bool is_rounded(DataType type) {
  return type == DataType::fp16 || type == DataType::bf16 || type == DataType::fp32 ||
         type == DataType::fp64;
}

}  // namespace plait

#include "plait/types.hpp"

#include <array>
#include <string>

#include "plait/error.hpp"
#include "plait/link.hpp"

namespace plait {
namespace {

struct TypeTraits {
  std::string_view name;
  Bytes size = 0;
};

TypeTraits traits_of(DataType type) {
  switch (type) {
    case DataType::int8: return {"int8", 1};
    case DataType::int16: return {"int16", 2};
    case DataType::int32: return {"int32", 4};
    case DataType::fp16: return {"fp16", 2};
    case DataType::fp32: return {"fp32", 4};
    case DataType::int64: return {"int64", 8};
    case DataType::uint64: return {"uint64", 8};
    case DataType::uint8: return {"uint8", 1};
    case DataType::uint16: return {"uint16", 2};
    case DataType::uint32: return {"uint32", 4};
    case DataType::fp64: return {"fp64", 8};
    case DataType::bf16: return {"bf16", 2};
    case DataType::int128: return {"int128", 16};
    case DataType::hif8: return {"hif8", 1};
    case DataType::fp8e4m3: return {"fp8e4m3", 1};
    case DataType::fp8e5m2: return {"fp8e5m2", 1};
    case DataType::fp8e8m0: return {"fp8e8m0", 1};
  }
  throw InputError("no data type has the value " + std::to_string(static_cast<int>(type)));
}

template <class Enum, class... Names>
std::string_view nth_name(Enum value, Names... names) {
  return std::array{std::string_view(names)...}.at(static_cast<std::size_t>(value));
}

}  // namespace

Bytes size_of(DataType type) { return traits_of(type).size; }

std::string_view name(DataType type) { return traits_of(type).name; }

std::string_view name(ReduceOp reduction) {
  return nth_name(reduction, "sum", "prod", "max", "min");
}

std::string_view name(Op op) {
  return nth_name(op, "allreduce", "allgather", "reduce_scatter", "broadcast", "reduce", "scatter",
                  "alltoall", "sendrecv", "allgatherv", "reduce_scatterv", "alltoallv",
                  "alltoallvc", "batch_sendrecv", "barrier");
}

std::string_view name(Engine engine) { return nth_name(engine, "host", "host_ts", "aicpu", "aiv"); }

std::string_view name(Simulator simulator) { return nth_name(simulator, "fast", "simgrid"); }

std::string_view name(Determinism determinism) {
  return nth_name(determinism, "false", "true", "strict");
}

std::string_view name(LinkKind kind) { return nth_name(kind, "sio", "hccs", "ub", "pcie", "roce"); }

bool Link::reduces(DataType type, ReduceOp reduction) const {
  const bool is_unsigned =
      type == DataType::uint8 || type == DataType::uint16 || type == DataType::uint32;
  if (reduction == ReduceOp::prod || size_of(type) > 4) return in_flight == InFlight::all;
  return in_flight >= (is_unsigned ? InFlight::with_unsigned : InFlight::basic);
}

}  // namespace plait

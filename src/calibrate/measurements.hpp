// Timings of the vendor's library, as hccl_test prints them or as CSV.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plait/types.hpp"

namespace plait::calibrate {

/// The size of a file of some 100,000 rows. A fit simulates each row many times.
inline constexpr Bytes largest_measurements = Bytes{4} << 20;

struct Measurement {
  Op op = Op::allreduce;
  int ranks = 0;
  /// 0 means as few as hold the ranks.
  int servers = 0;
  DataType type = DataType::fp32;
  /// The whole buffer.
  Bytes bytes = 0;
  Seconds time = 0;
  /// As HCCL_OP_EXPANSION_MODE asked for it. By default, the vendor's usual one.
  std::optional<Engine> engine{};
  /// The time is the mean of so many calls issued back to back.
  int iterations = 1;
  /// The file that it came from, for error messages.
  std::string file{};
};

/// Values for what a file does not state itself.
struct Defaults {
  std::optional<Op> op{};
  std::optional<int> ranks{};
  std::optional<int> servers{};
  std::optional<DataType> type{};
  std::optional<Engine> engine{};
  std::optional<int> iterations{};
};

/// At least one row, from decoded text. Throws InputError with file and line.
std::vector<Measurement> parse_measurements(std::string_view contents, const std::string& file,
                                            const Defaults& defaults = {});

}  // namespace plait::calibrate

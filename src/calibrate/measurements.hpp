// Timings of the vendor's library, as hccl_test prints them or as CSV.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plait/types.hpp"

namespace plait::calibrate {

/// The size of a file of some 100,000 rows. A fit simulates each row many times.
inline constexpr Bytes largest_measurements = Bytes{4} << 20;

/// How many calls hccl_test times unless it is told otherwise.
inline constexpr int hccl_test_iterations = 20;

/// What a launch line says beyond the columns of a CSV file.
struct RunSettings {
  ReduceOp reduction = ReduceOp::sum;
  int root = 0;
  /// From a list of hosts. Empty if there was none.
  std::vector<int> ranks_by_server{};
  /// From -p or -ppn, or else 0.
  int most_per_server = 0;
  /// HCCL_TEST_USE_DEVS: the NPUs that each server uses, in place of its first ones.
  std::vector<int> devices{};
  /// HCCL_OP_EXPANSION_MODE, or the same from hccl_test's -a.
  std::string expansion_mode{};
  /// HCCL_BUFFSIZE, in bytes.
  std::optional<Bytes> buffer_size{};
  /// HCCL_DETERMINISTIC
  Determinism determinism = Determinism::none;
  /// HCCL_ALGO
  std::string hccl_algo{};
  /// HCCL_INTER_HCCS_DISABLE
  bool roce_between_servers = false;
  /// HCCL_INTRA_ROCE_ENABLE
  bool roce_within_servers = false;
  /// An option of hccl_test that changes its times in a way that Plait has no model of.
  std::string unmodelled{};

  bool operator==(const RunSettings&) const = default;
};

struct Measurement {
  Op op = Op::allreduce;
  int ranks = 0;
  /// 0 means as few as hold the ranks.
  int servers = 0;
  DataType type = DataType::fp32;
  /// The whole buffer.
  Bytes bytes = 0;
  Seconds time = 0;
  /// By default, the one that the expansion mode of the settings selects.
  std::optional<Engine> engine{};
  /// The time is the mean of so many calls issued back to back.
  int iterations = 1;
  /// The file that it came from, for error messages.
  std::string file{};
  /// Shared by the rows of a run. Null if no command stood above them.
  std::shared_ptr<const RunSettings> settings{};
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

/// For the readers of each format. They throw InputError, with no file or line.
int parse_count(std::string_view word);
int parse_iterations(std::string_view word);
Measurement measurement_from(const Defaults& known, Bytes bytes, double microseconds,
                             const std::string& file);

/// At least one row, from decoded text. Throws InputError with file and line.
std::vector<Measurement> parse_measurements(std::string_view contents, const std::string& file,
                                            const Defaults& defaults = {});

}  // namespace plait::calibrate

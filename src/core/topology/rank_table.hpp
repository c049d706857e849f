// HCCL's rank tables: versions 1.0, 1.2 and 2.0, and the two older forms without a version. A
// lenient reader also takes two relatives that HCCL refuses: the global rank table of an inference
// service, and the root-info file of the Ascend 950.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/topology/cluster.hpp"
#include "plait/error.hpp"

namespace plait {

/// In version 2.0, the local id of the NPU that stands in for a broken one in its rack.
inline constexpr int spare_local_id = 64;

enum class Strictness {
  vendor,   ///< Refuses what HCCL refuses.
  lenient,  ///< Reads whatever has one meaning, and warns if HCCL would not.
};

class RankTableError : public InputError {
 public:
  /// The values are those of HcclResult.
  enum class Code { para = 1, internal = 4, not_support = 5, not_found = 6, timeout = 9 };

  RankTableError(Code code, const std::string& message) : InputError(message), code_(code) {}
  /// What HcclCommInitClusterInfo returns for this table. It gives `timeout` only after it has
  /// waited for the status to become "completed".
  Code code() const { return code_; }

 private:
  Code code_;
};

struct RankTable {
  std::string file;
  /// Empty for the older forms.
  std::string version;
  /// For each rank. Servers are numbered from 0 in order of their first ranks. A server that the
  /// table puts in no super-pod is a pod of its own.
  std::vector<Seat> seats;
  std::vector<std::string> server_ids;
  /// For each rank in version 2.0: its place in its layer-0 instance, which may span several
  /// boards. `seats` has the whole instance as one server, and cluster_of divides it.
  std::vector<int> local_ids;
  bool is_root_info = false;
  /// For each rank, in the older form whose callers identify themselves by pod_name.
  std::vector<std::string> pod_names;
  /// Why HCCL would refuse a table that was read leniently.
  std::vector<std::string> warnings;
};

/// Both throw RankTableError. `bytes` is the file as it is stored.
RankTable read_rank_table(const std::string& path, Strictness strictness);
RankTable parse_rank_table(std::string bytes, std::string_view name_in_errors,
                           Strictness strictness);

/// Applies the rules that depend on the product. Throws RankTableError, and logs warnings.
Cluster cluster_of(const RankTable& table, const Product& product, Strictness strictness);

/// JSON that HCCL accepts, in the version for the cluster's product, with made-up addresses.
std::string write_rank_table(const Cluster& cluster);

}  // namespace plait

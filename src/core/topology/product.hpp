// A kind of server, as a file under topologies/ describes it.
#pragma once

#include <algorithm>
#include <array>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/topology/cann_release.hpp"
#include "core/topology/chip_traits.hpp"
#include "core/topology/engine_traits.hpp"
#include "core/topology/known_miss.hpp"
#include "plait/link.hpp"

namespace plait {

inline constexpr BytesPerSecond unlimited_rate = std::numeric_limits<double>::infinity();

/// What it costs to get tasks onto a device and through it.
struct EngineCosts {
  /// From a call until its first task can start. Calls issued back to back overlap this with the
  /// device's work on the one before.
  Seconds launch = 0;
  /// The issuing processor's time for each task, which overlaps the device's work.
  Seconds issue = 0;
  /// A lane's time to start a copy, reduction or transfer.
  Seconds task = 0;
  /// A lane's time to raise a signal.
  Seconds signal = 0;
  /// The processor that issues the tasks is busy with a call for at least this long after its
  /// launch, even if it has issued them all. So no call ends sooner.
  Seconds shortest = 0;
};

/// What DMA tasks achieve on a caller's buffer whose shares do not start at multiples of `line`.
struct UnalignedRates {
  /// 1 if alignment does not matter.
  Bytes line = 1;
  /// Of one transfer, without and with a reduction.
  BytesPerSecond transfer = unlimited_rate;
  BytesPerSecond transfer_reduce = unlimited_rate;
  /// Of all such reductions into one device's memory together.
  BytesPerSecond reduce = unlimited_rate;
};

/// What a program pays for synchronising with the device before and after a call.
struct HostModel {
  /// From the end of the call on the device until the program goes on.
  Seconds wait = 0;
  /// How much later the last rank makes its call, for each doubling of the ranks. The latest of n
  /// random delays grows with the logarithm of n.
  Seconds skew = 0;

  Seconds synchronising(int ranks) const;
};

struct DeviceModel {
  Bytes memory = Bytes{64} << 30;
  /// Shared by all traffic to and from the device's memory.
  BytesPerSecond hbm = unlimited_rate;
  /// What one local copy, or one local reduction, achieves.
  BytesPerSecond copy = unlimited_rate;
  BytesPerSecond reduce = unlimited_rate;
  /// What one DMA task achieves to an NPU on another card, without and with a reduction. A task has
  /// only so many bytes under way, so it may take several to fill a port.
  BytesPerSecond transfer = unlimited_rate;
  BytesPerSecond transfer_reduce = unlimited_rate;
  /// What one vector core moves within its card, and to another card.
  BytesPerSecond core_copy = unlimited_rate;
  BytesPerSecond core_transfer = unlimited_rate;
  UnalignedRates unaligned{};
  std::array<EngineCosts, all_engines.size()> engines{};

  const EngineCosts& costs(Engine engine) const { return engines[static_cast<int>(engine)]; }
  /// The highest rate of one task over a link of that kind, whatever the link's bandwidth, or
  /// without a link, of a local task. On vector cores, `cores` share the task.
  BytesPerSecond task_rate(Engine engine, int cores, std::optional<LinkKind> link,
                           bool reduces) const;
};

/// What compute operators cost, both a framework's on the virtual CANN and those of a model's
/// generated step. No collective depends on it.
struct ComputeModel {
  /// Floating-point operations a second in large products of matrices, by the bits of an element.
  double matmul_16 = unlimited_rate;
  double matmul_32 = unlimited_rate;
  /// What a large element-wise operator reads and writes.
  BytesPerSecond memory = unlimited_rate;
  /// What each operator adds on the device, and on the host.
  Seconds kernel = 0;
  Seconds issue = 0;
  /// The part of the shorter of an operator's arithmetic and its memory traffic that passes during
  /// the longer. Below 1, narrow matrices are less efficient than wide ones.
  double memory_overlap = 1;
  /// What fused attention achieves in the softmax between its two products, in scores a second.
  double softmax = unlimited_rate;
  /// The part of an operator's time that can hide a collective: one on another stream, and one
  /// that is fused with the operator, as by MC2.
  double stream_overlap = 1;
  double fused_overlap = 1;
  /// To and from the host's memory.
  BytesPerSecond swap = unlimited_rate;
  /// The device's memory that the driver and the runtime keep from a framework.
  Bytes reserved = 0;
  /// The nominal 16-bit rate, against which utilisation is stated.
  double peak_16 = unlimited_rate;
  /// The factor within which a generated step's compute time is thought to lie, or 0 if unknown.
  double error = 0;
  /// Programs can ask for these, but no time depends on them.
  int cube_cores = 1;
  int vector_cores = 0;
  Bytes cache = 0;

  /// An operator's time on the device.
  Seconds duration(double flops_16, double flops_32, double bytes) const;
};

/// One kind of connection. A product that lacks it leaves the bandwidth 0.
struct LinkModel {
  /// Achieved, in each direction.
  BytesPerSecond bandwidth = 0;
  /// One way, from NPU to NPU.
  Seconds latency = 0;
  /// The line rate, if it is known.
  BytesPerSecond peak = 0;

  /// What no transfer can exceed.
  BytesPerSecond capacity() const { return bandwidth > 0 ? std::max(bandwidth, peak) : 0; }
  explicit operator bool() const { return bandwidth > 0; }
};

/// Which NPUs of a server's different islands talk over PCIe. The others use the network.
enum class PciePairs { all, matching };
/// Whether a leaf switch takes whole servers, or NPU i of each server.
enum class Wiring { leaf, rail };
/// Whether traffic spreads evenly over a leaf's uplinks, or each queue pair is hashed to one.
enum class Routing { balanced, ecmp };

/// The most that HCCL_RDMA_QPS_PER_CONNECTION takes.
inline constexpr int most_queue_pairs = 32;

/// RoCE, with a NIC for each NPU.
struct Network {
  LinkModel nic;
  Wiring wiring = Wiring::leaf;
  /// 0 puts all servers on one leaf switch.
  int servers_per_leaf = 0;
  /// A full leaf's bandwidth to its NICs, over its bandwidth to the spine.
  double oversubscription = 1;
  Routing routing = Routing::balanced;
  int seed = 0;
  /// Leaves that share spines. 0 makes them all one block, which needs no core.
  int leaves_per_block = 0;
  /// What a full block's leaves can send up, over what the block can send to the core.
  double core_oversubscription = 1;
  /// For each switch on a path beyond the first.
  Seconds hop_latency = 0;
  /// Each NIC has so many ports, which share its bandwidth equally and lead to separate switches.
  int planes = 1;
  /// The ports of one switch, or 0 if they are not known.
  int switch_ports = 0;
  /// A transfer is split equally over up to so many queue pairs, each of which gets at least
  /// `queue_pair_threshold` bytes.
  int queue_pairs = 1;
  Bytes queue_pair_threshold = Bytes{512} << 10;
  /// The part of its nominal rate that a NIC achieves.
  double efficiency = 1;
  /// By server, the NICs that have another speed than `nic`.
  std::map<int, LinkModel> other_nics{};

  const LinkModel& nic_of(int server) const {
    const auto other = other_nics.find(server);
    return other == other_nics.end() ? nic : other->second;
  }
};

/// A super-pod has two levels of switches. Servers plug into the first, and the second joins those.
struct PodSwitches {
  int servers_per_switch = 1;
  /// What the NPUs of a full switch can send to other servers, over what the switch can send up.
  double oversubscription = 1;
};

/// Where the value of a parameter comes from.
struct Provenance {
  /// "nominal", "measured", "estimated" or "fitted"; empty if the file does not say.
  std::string basis;
  std::string source;
  /// The true value is thought to lie within this factor. 0 means the usual factor for the basis.
  double spread = 0;
  /// A later file than the one that says which calls are validated gave this value.
  bool is_override = false;
};

/// The calls of `stock` on one engine that have been compared with measurements.
struct Validated {
  std::vector<Op> ops;
  /// The largest numbers of ranks, servers and super-pods among those calls.
  int ranks = 1;
  int servers = 1;
  int pods = 1;
  Bytes smallest = 0;
  Bytes largest = 0;
  /// The calls among those that the model is known to get wrong.
  std::vector<KnownMiss> misses{};
  /// The factor within which the others were measured, below `long_call` and from there up. It is 0
  /// if that is not known.
  double short_error = 0;
  double long_error = 0;

  static constexpr Bytes long_call = Bytes{16} << 20;
  double error_at(Bytes bytes) const { return bytes < long_call ? short_error : long_error; }
};

struct Product {
  std::string name;
  /// Which of the vendor's rules and default algorithms apply.
  Chip chip{};
  /// What aclrtGetSocName returns.
  std::string soc_name;
  CannRelease cann{};
  int npus_per_server = 1;
  /// An island is a set of NPUs that one mesh or switch joins. 0 means the whole server.
  int npus_per_island = 0;
  int dies_per_card = 1;
  int servers_per_pod = 1;

  /// The protocol of the links within a server and a super-pod: HCCS or UB.
  LinkKind fabric = LinkKind::hccs;
  /// Between the dies of a card.
  LinkModel sio;
  /// A link for each pair of NPUs in an island.
  LinkModel mesh;
  /// Instead of a mesh: each NPU's port on its island's switch.
  LinkModel port;
  /// Each NPU's way to the other islands of its server.
  LinkModel pcie;
  PciePairs pcie_pairs = PciePairs::all;
  /// Each NPU's way to the other servers of its pod, through `port` if there is one.
  LinkModel pod;
  PodSwitches pod_switches;
  /// Beside a mesh: each NPU's ports on the switch, as a second way to the others of its island.
  /// Only a team that detours uses it.
  LinkModel detour;
  Network network;

  /// What an algorithm may use. Its scratch memory is that of the default HCCL buffer.
  Limits limits;
  DeviceModel device;
  HostModel host;
  ComputeModel compute;
  /// The engines that the vendor's library and Plait use unless they are told otherwise.
  Engine vendor_engine = Engine::host;
  Engine plait_engine = Engine::host_ts;

  /// By engine.
  std::array<Validated, all_engines.size()> validated{};
  /// The release that was measured. The default means that it is not known.
  CannRelease validated_cann{};
  /// A variable of the vendor's that is set, and makes it run other algorithms than `stock` does.
  std::string unmodelled_variable;
  /// By parameter, as "mesh.bandwidth".
  std::map<std::string, Provenance> provenance;
};

/// The products that are built in.
std::vector<std::string_view> product_names();
/// Throws InputError, with a suggestion, for an unknown name.
const Product& builtin_product(std::string_view name);
/// For what aclrtGetSocName returns, or null. An A2 server of more than 8 NPUs is a Box16.
const Product* product_for_soc(std::string_view soc_name, int npus_in_server = 8);

}  // namespace plait

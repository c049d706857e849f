// What differs between chips, apart from their speeds, which the product files give.
//
// Code asks for a rule, as in `traits_of(chip).primitives.has_dispatcher`, and never for a chip.
// Only core/stock, which follows the vendor's selector for each chip, names one. The table is in a
// header because the virtual runtime and HCCL's argument checks do not link the topology library.
#pragma once

#include <limits>
#include <optional>
#include <string_view>

namespace plait {

enum class Chip { ideal, ascend910, a2, a3, ascend950 };

/// The form of rank table that HCCL reads.
enum class RankTableFormat {
  any,
  server_list,  ///< Versions 1.0 and 1.2.
  rank_list,    ///< Version 2.0.
};

/// The communicators on which HCCL offers AllGatherV and ReduceScatterV.
enum class UnevenShares { nowhere, on_one_server, on_equal_servers, anywhere };

/// The values that HCCL_OP_EXPANSION_MODE takes besides AI_CPU, AICPU_CacheDisable and AIV.
enum class ModeNames {
  with_host,  ///< HOST and HOST_TS.
  with_ccu,   ///< AICPU_TS, CCU_MS and CCU_SCHED.
};

struct ChipTraits {
  /// How messages and files call the chip.
  struct Names {
    /// The value of `chip` in a product file.
    std::string_view key;
    /// Within a sentence, as "the Ascend 950" and as "the 950".
    std::string_view full;
    std::string_view brief;
  };

  /// The clusters that can be built of it.
  struct Layout {
    /// A server gets as many NPUs as a topology or a rank table uses, unless its size is stated.
    bool servers_grow_to_fit;
    /// A communicator must have the same number of ranks on each of its servers.
    bool needs_equal_servers;
    RankTableFormat rank_table;
  };

  struct Arithmetic {
    /// Every link and every operator takes any reduction of any type that can be reduced at all.
    bool reduces_every_type;
    /// Reductions run in a fixed order, as under HCCL_DETERMINISTIC=true, except on vector cores.
    bool always_reduces_in_order;
    /// A float that overflows becomes the largest finite one: there is no INF/NaN mode.
    bool always_saturates;
    /// aclrtReduceAsync refuses every type but fp32.
    bool runtime_reduces_fp32_only;
  };

  /// The arguments that HCCL's operators accept. All chips move integers of up to 64 bits, fp16,
  /// fp32 and fp64, and reduce int8, int32, int64, fp16 and fp32.
  struct Arguments {
    bool moves_bf16;
    bool moves_8_bit_floats;
    bool moves_int128;
    /// By sum, maximum or minimum.
    bool reduces_int16_and_bf16;
    /// In operators other than ReduceScatterV.
    bool reduces_uint64_and_fp64;
    bool reduce_scatterv_takes_prod;
    bool reduce_scatterv_takes_int64;
    bool has_alltoallvc;
    UnevenShares uneven_shares;
  };

  /// How the vendor's library chooses the engine that issues its tasks.
  struct Modes {
    ModeNames names;
    /// AI_CPU, AIV and every mode in a communicator's configuration are accepted, to no effect.
    bool ignores_device_modes;
    /// Plait has costs and rules for the engine of each mode. Otherwise it assumes the product's
    /// `engines.vendor` in every mode.
    bool are_modelled;
    /// Otherwise the mode AI_CPU covers AllGather and the AlltoAlls, and the host issues the rest.
    bool aicpu_runs_every_operator;
    /// HcclConfigGetInfo gives the mode that a communicator has ended up with.
    bool can_be_queried;
  };

  /// What HCCL's variables and configuration may ask for.
  struct Configuration {
    /// HCCL_OP_RETRY_ENABLE makes the vendor's AICPU kernels retry a call that has failed.
    bool retries_calls;
    /// The highest level that hcclDeterministic and HcclSetConfig accept.
    int highest_determinism;
    /// HcclSetConfig does nothing, and HcclGetConfig always gives level 1.
    bool has_fixed_determinism;
    /// The largest HCCL_EXEC_TIMEOUT, in seconds.
    int longest_timeout;
    /// If it is not 0, a timeout is rounded down to a multiple of so many seconds, at least one, so
    /// that a wait cannot be unlimited.
    int timeout_step;
  };

  /// hcomm's interface for custom operators, on which libhccl.so runs Plait's algorithms.
  struct Primitives {
    /// If it does not, the other fields have no meaning.
    bool exist;
    /// Each communicator has a dispatcher, the object that turns primitives into tasks. Tasks then
    /// need HcommAcquireComm first, and those of a kernel also need HcommBatchModeStart.
    bool has_dispatcher;
    /// The host can record a batch of tasks as a graph and launch it at once: the engine `host`.
    bool host_launches_graphs;
    /// Otherwise only an AICPU kernel has channels and moves data.
    bool host_moves_data;
    bool aicpu_uses_roce;
    /// hcomm's code opens some kinds of channel that the vendor's documents do not list.
    bool documents_host_channels;
    bool documents_aicpu_channels;
    /// A channel's descriptor must repeat the protocol and endpoints of a link of the rank graph.
    /// Otherwise it asks for HCCS or RoCE, and hcomm finds the link.
    bool channels_need_endpoints;
    /// Custom operators get the same channels as the vendor's, with the notifies that whoever came
    /// first has asked for.
    bool shares_channels_with_vendor;
    /// HcclThreadAcquire hands every operator, the vendor's too, the first threads of one pool.
    /// Otherwise each call makes new threads.
    bool pools_threads;
    /// COMM_ENGINE_CPU has threads, and HcclThreadResGetInfo gives the stream behind one.
    bool exposes_thread_streams;
    /// HcommWriteWithNotifyOnThread, its reducing form, and HcommChannelFenceOnThread exist.
    bool has_write_with_notify;
    /// A kernel may call HcclCommGetStatus.
    bool kernel_can_ask_status;
    /// A kernel's primitives fail while their communicator is suspended.
    bool suspension_stops_kernels;
    /// HcclCommSymWinRegister maps every rank's window into all ranks, and a kernel finds a peer's
    /// with HcclSymWinGetPeerPointer. The 950's windows for UB channels work in another way.
    bool maps_symmetric_memory;
  };

  /// What the HcclRankGraph functions tell about a communicator's hardware.
  struct RankGraphView {
    /// Layer 1 is a super-pod and layer 2 the cluster. Otherwise layer 1 is the cluster.
    bool has_pod_layer;
    /// A server is reported as COMM_TOPO_910_93, a switch with pairs of dies, and not as a mesh.
    bool reports_switched_server;
    /// Links give the server and super-pod of their ends, links between two other servers are
    /// listed, and instances come in order. Otherwise ranks must tell each other where they are.
    bool locates_all_ranks;
  };

  /// False for a chip that stands for no hardware. Its predictions claim no accuracy, and its
  /// topologies may be used on any NPU.
  bool is_real;
  Names names;
  Layout layout;
  Arithmetic arithmetic;
  Arguments arguments;
  Modes modes;
  Configuration configuration;
  Primitives primitives;
  RankGraphView rank_graph;
};

// No field has a default, and these pragmas make a chip without a row, or a row without one of the
// fields, an error.
#pragma GCC diagnostic push
#pragma GCC diagnostic error "-Wswitch"
#pragma GCC diagnostic error "-Wmissing-field-initializers"

namespace chip_table {

inline constexpr ChipTraits ideal{
    .is_real = false,
    .names = {.key = "ideal", .full = "the ideal chip", .brief = "the ideal chip"},
    .layout = {.servers_grow_to_fit = true,
               .needs_equal_servers = false,
               .rank_table = RankTableFormat::any},
    .arithmetic = {.reduces_every_type = true,
                   .always_reduces_in_order = false,
                   .always_saturates = false,
                   .runtime_reduces_fp32_only = false},
    .arguments = {.moves_bf16 = true,
                  .moves_8_bit_floats = true,
                  .moves_int128 = true,
                  .reduces_int16_and_bf16 = true,
                  .reduces_uint64_and_fp64 = true,
                  .reduce_scatterv_takes_prod = true,
                  .reduce_scatterv_takes_int64 = true,
                  .has_alltoallvc = true,
                  .uneven_shares = UnevenShares::anywhere},
    .modes = {.names = ModeNames::with_host,
              .ignores_device_modes = false,
              .are_modelled = false,
              .aicpu_runs_every_operator = true,
              .can_be_queried = false},
    .configuration = {.retries_calls = false,
                      .highest_determinism = 2,
                      .has_fixed_determinism = false,
                      .longest_timeout = std::numeric_limits<int>::max(),
                      .timeout_step = 0},
    .primitives = {.exist = true,
                   .has_dispatcher = true,
                   .host_launches_graphs = false,
                   .host_moves_data = true,
                   .aicpu_uses_roce = true,
                   .documents_host_channels = true,
                   .documents_aicpu_channels = true,
                   .channels_need_endpoints = false,
                   .shares_channels_with_vendor = false,
                   .pools_threads = false,
                   .exposes_thread_streams = false,
                   .has_write_with_notify = false,
                   .kernel_can_ask_status = true,
                   .suspension_stops_kernels = false,
                   .maps_symmetric_memory = false},
    .rank_graph = {.has_pod_layer = false,
                   .reports_switched_server = false,
                   .locates_all_ranks = true},
};

inline constexpr ChipTraits ascend910{
    .is_real = true,
    .names = {.key = "910", .full = "the Ascend 910", .brief = "the 910"},
    .layout = {.servers_grow_to_fit = false,
               .needs_equal_servers = true,
               .rank_table = RankTableFormat::server_list},
    .arithmetic = {.reduces_every_type = false,
                   .always_reduces_in_order = false,
                   .always_saturates = true,
                   .runtime_reduces_fp32_only = true},
    .arguments = {.moves_bf16 = false,
                  .moves_8_bit_floats = false,
                  .moves_int128 = false,
                  .reduces_int16_and_bf16 = false,
                  .reduces_uint64_and_fp64 = false,
                  .reduce_scatterv_takes_prod = false,
                  .reduce_scatterv_takes_int64 = true,
                  .has_alltoallvc = false,
                  .uneven_shares = UnevenShares::nowhere},
    .modes = {.names = ModeNames::with_host,
              .ignores_device_modes = true,
              .are_modelled = false,
              .aicpu_runs_every_operator = false,
              .can_be_queried = false},
    .configuration = {.retries_calls = false,
                      .highest_determinism = 1,
                      .has_fixed_determinism = false,
                      .longest_timeout = 17340,
                      .timeout_step = 68},
    .primitives = {.exist = false,
                   .has_dispatcher = false,
                   .host_launches_graphs = false,
                   .host_moves_data = true,
                   .aicpu_uses_roce = true,
                   .documents_host_channels = true,
                   .documents_aicpu_channels = true,
                   .channels_need_endpoints = false,
                   .shares_channels_with_vendor = false,
                   .pools_threads = false,
                   .exposes_thread_streams = false,
                   .has_write_with_notify = false,
                   .kernel_can_ask_status = true,
                   .suspension_stops_kernels = false,
                   .maps_symmetric_memory = false},
    .rank_graph = {.has_pod_layer = false,
                   .reports_switched_server = false,
                   .locates_all_ranks = true},
};

inline constexpr ChipTraits a2{
    .is_real = true,
    .names = {.key = "a2", .full = "A2", .brief = "A2"},
    .layout = {.servers_grow_to_fit = false,
               .needs_equal_servers = false,
               .rank_table = RankTableFormat::server_list},
    .arithmetic = {.reduces_every_type = false,
                   .always_reduces_in_order = false,
                   .always_saturates = false,
                   .runtime_reduces_fp32_only = false},
    .arguments = {.moves_bf16 = true,
                  .moves_8_bit_floats = false,
                  .moves_int128 = false,
                  .reduces_int16_and_bf16 = true,
                  .reduces_uint64_and_fp64 = false,
                  .reduce_scatterv_takes_prod = false,
                  .reduce_scatterv_takes_int64 = false,
                  .has_alltoallvc = true,
                  .uneven_shares = UnevenShares::on_equal_servers},
    .modes = {.names = ModeNames::with_host,
              .ignores_device_modes = false,
              .are_modelled = true,
              .aicpu_runs_every_operator = false,
              .can_be_queried = false},
    .configuration = {.retries_calls = false,
                      .highest_determinism = 2,
                      .has_fixed_determinism = false,
                      .longest_timeout = std::numeric_limits<int>::max(),
                      .timeout_step = 0},
    .primitives = {.exist = true,
                   .has_dispatcher = true,
                   .host_launches_graphs = true,
                   .host_moves_data = true,
                   .aicpu_uses_roce = true,
                   .documents_host_channels = true,
                   .documents_aicpu_channels = false,
                   .channels_need_endpoints = false,
                   .shares_channels_with_vendor = false,
                   .pools_threads = false,
                   .exposes_thread_streams = false,
                   .has_write_with_notify = false,
                   .kernel_can_ask_status = true,
                   .suspension_stops_kernels = false,
                   .maps_symmetric_memory = false},
    .rank_graph = {.has_pod_layer = false,
                   .reports_switched_server = false,
                   .locates_all_ranks = true},
};

inline constexpr ChipTraits a3{
    .is_real = true,
    .names = {.key = "a3", .full = "A3", .brief = "A3"},
    .layout = {.servers_grow_to_fit = false,
               .needs_equal_servers = false,
               .rank_table = RankTableFormat::server_list},
    .arithmetic = {.reduces_every_type = false,
                   .always_reduces_in_order = true,
                   .always_saturates = false,
                   .runtime_reduces_fp32_only = false},
    .arguments = {.moves_bf16 = true,
                  .moves_8_bit_floats = false,
                  .moves_int128 = false,
                  .reduces_int16_and_bf16 = true,
                  .reduces_uint64_and_fp64 = false,
                  .reduce_scatterv_takes_prod = false,
                  .reduce_scatterv_takes_int64 = true,
                  .has_alltoallvc = true,
                  .uneven_shares = UnevenShares::on_one_server},
    .modes = {.names = ModeNames::with_host,
              .ignores_device_modes = false,
              .are_modelled = true,
              .aicpu_runs_every_operator = true,
              .can_be_queried = false},
    .configuration = {.retries_calls = true,
                      .highest_determinism = 1,
                      .has_fixed_determinism = false,
                      .longest_timeout = std::numeric_limits<int>::max(),
                      .timeout_step = 0},
    .primitives = {.exist = true,
                   .has_dispatcher = true,
                   .host_launches_graphs = false,
                   .host_moves_data = true,
                   .aicpu_uses_roce = true,
                   .documents_host_channels = false,
                   .documents_aicpu_channels = true,
                   .channels_need_endpoints = false,
                   .shares_channels_with_vendor = false,
                   .pools_threads = false,
                   .exposes_thread_streams = false,
                   .has_write_with_notify = false,
                   .kernel_can_ask_status = false,
                   .suspension_stops_kernels = false,
                   .maps_symmetric_memory = true},
    .rank_graph = {.has_pod_layer = true,
                   .reports_switched_server = true,
                   .locates_all_ranks = true},
};

inline constexpr ChipTraits ascend950{
    .is_real = true,
    .names = {.key = "950", .full = "the Ascend 950", .brief = "the 950"},
    .layout = {.servers_grow_to_fit = false,
               .needs_equal_servers = false,
               .rank_table = RankTableFormat::rank_list},
    .arithmetic = {.reduces_every_type = false,
                   .always_reduces_in_order = true,
                   .always_saturates = false,
                   .runtime_reduces_fp32_only = false},
    .arguments = {.moves_bf16 = true,
                  .moves_8_bit_floats = true,
                  .moves_int128 = false,
                  .reduces_int16_and_bf16 = true,
                  .reduces_uint64_and_fp64 = true,
                  .reduce_scatterv_takes_prod = true,
                  .reduce_scatterv_takes_int64 = true,
                  .has_alltoallvc = true,
                  .uneven_shares = UnevenShares::anywhere},
    .modes = {.names = ModeNames::with_ccu,
              .ignores_device_modes = false,
              .are_modelled = false,
              .aicpu_runs_every_operator = true,
              .can_be_queried = true},
    .configuration = {.retries_calls = false,
                      .highest_determinism = 1,
                      .has_fixed_determinism = true,
                      .longest_timeout = std::numeric_limits<int>::max(),
                      .timeout_step = 0},
    .primitives = {.exist = true,
                   .has_dispatcher = false,
                   .host_launches_graphs = false,
                   .host_moves_data = false,
                   .aicpu_uses_roce = false,
                   .documents_host_channels = true,
                   .documents_aicpu_channels = true,
                   .channels_need_endpoints = true,
                   .shares_channels_with_vendor = true,
                   .pools_threads = true,
                   .exposes_thread_streams = true,
                   .has_write_with_notify = true,
                   .kernel_can_ask_status = true,
                   .suspension_stops_kernels = true,
                   .maps_symmetric_memory = false},
    .rank_graph = {.has_pod_layer = true,
                   .reports_switched_server = false,
                   .locates_all_ranks = false},
};

/// Nothing for a number that is no enumerator. It is not null for that, since under its sanitizers
/// GCC cannot compare an address with null at compile time.
constexpr std::optional<const ChipTraits*> row_of(Chip chip) {
  switch (chip) {
    case Chip::ideal: return &ideal;
    case Chip::ascend910: return &ascend910;
    case Chip::a2: return &a2;
    case Chip::a3: return &a3;
    case Chip::ascend950: return &ascend950;
  }
  return std::nullopt;
}

}  // namespace chip_table

#pragma GCC diagnostic pop

/// The enumerators of Chip have the values from 0 to one below this.
inline constexpr int chip_count = [] {
  int count = 0;
  while (chip_table::row_of(static_cast<Chip>(count))) ++count;
  return count;
}();

constexpr const ChipTraits& traits_of(Chip chip) { return **chip_table::row_of(chip); }
constexpr std::string_view name(Chip chip) { return traits_of(chip).names.key; }

}  // namespace plait

#include "cli/flags.hpp"

#include "core/base/enums.hpp"
#include "core/topology/load.hpp"

namespace plait::cli {

void TopologyFlags::declare(Options& options) {
  options
      .add("-t,--topology", topology,
           "A YAML file, a rank table, a hostfile, npu-smi's listing, or a product's name")
      .takes("TOPOLOGY")
      .required();
  options
      .add("--product", product,
           "What the servers of a rank table or hostfile are; by default, atlas-800t-a2")
      .takes("NAME");
}

Cluster TopologyFlags::load() const { return load_cluster(topology, product); }

void add_collective_flags(Options& options, CollectiveArguments& arguments) {
  options
      .add("--op", arguments.op,
           "allreduce, allgather, reduce_scatter, broadcast, reduce, scatter, alltoall, sendrecv, "
           "barrier; with --counts: allgatherv, reduce_scatterv, alltoallv, alltoallvc, "
           "batch_sendrecv")
      .takes("OP")
      .required();
  options
      .add("--bytes", arguments.bytes,
           "The whole buffer: 64MiB, a comma list, or a range as 1KiB:1GiB")
      .takes("SIZES");
  options
      .add("--counts", arguments.counts_file,
           "A CSV of element counts: one row, or a row for each sender")
      .takes("FILE");
  options.add("--dtype", arguments.dtype, "The data type, as fp16, bf16 or int32").takes("TYPE");
  options.add("--reduce", arguments.reduce, "sum, prod, max or min").takes("OP");
  options.add("--root", arguments.root, "The root's place in the group").at_least(0);
}

void add_library_flags(Options& options, SettingsArguments& arguments) {
  options
      .add("--engine", arguments.engine,
           "host, host_ts, aicpu or aiv; by default, each library's own")
      .takes("ENGINE");
  options.add("--buffsize", arguments.buffsize, "As HCCL_BUFFSIZE").takes("MiB");
  options.add("--deterministic", arguments.deterministic, "As HCCL_DETERMINISTIC")
      .takes("false|true|strict");
  options.add("--hccl-algo", arguments.hccl_algo, "As HCCL_ALGO");
  options.add("--expansion-mode", arguments.expansion_mode, "As HCCL_OP_EXPANSION_MODE")
      .takes("MODE");
  options.add("--retry-enable", arguments.retry_enable, "As HCCL_OP_RETRY_ENABLE").takes("LEVELS");
  options.add("--prefer", arguments.prefer, "As PLAIT_ALGO").takes("NAME");
  options.add("--tuning-file", arguments.tuning_file, "As PLAIT_TUNING_FILE").takes("FILE");
  options.add("--plugin", arguments.plugins, "As PLAIT_PLUGINS; repeat it for more")
      .takes("FILE.so");
}

void add_simulator_flags(Options& options, SettingsArguments& arguments) {
  options.flag("--exact", arguments.exact, "Turn off every simulation shortcut");
  options
      .add("--effort", arguments.effort,
           "Approximate what would take longer than this to simulate: 5s by default, or unlimited")
      .takes("TIME");
  std::vector<std::string> names;
  names.reserve(all_simulators.size());
  for (const Simulator simulator : all_simulators) names.emplace_back(name(simulator));
  options
      .add("--simulator", arguments.simulator, "simgrid is the slow reference, with no shortcuts")
      .one_of(names);
}

void add_group_flags(Options& options, GroupArguments& arguments) {
  const Option listed = options
                            .add("--ranks", arguments.ranks,
                                 "The ranks that take part, as 0-3,8; repeat it for more groups")
                            .takes("LIST");
  options
      .add("--groups", arguments.layout,
           "Groups that run at once: consecutive:SIZE, strided:STRIDE or strided:STRIDE:SIZE")
      .takes("LAYOUT")
      .excludes(listed);
}

void add_algorithm_flag(Options& options, std::string& list) {
  options
      .add("--algo", list, "A comma list of algorithms' names, auto, stock, deployed, best or all")
      .takes("NAMES");
}

}  // namespace plait::cli

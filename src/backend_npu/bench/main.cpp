// plait-bench: times and checks collectives through the C interface alone.
#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <span>

#include "backend_npu/bench/measurement.hpp"
#include "backend_npu/bench/probe.hpp"
#include "backend_npu/bench/rank_processes.hpp"
#include "backend_npu/required_symbols.hpp"
#include "core/base/arithmetic.hpp"
#include "core/base/enums.hpp"
#include "core/fabric/call.hpp"
#include "core/text/units.hpp"
#include "core/text/words.hpp"
#include "service/sizes.hpp"

namespace plait::bench {
namespace {

constexpr std::string_view usage =
    R"(Times and checks collectives on the NPUs of the CANN in LD_LIBRARY_PATH, and prints CSV.

Usage: plait-bench [OPTION...]
  --op LIST      operators (allreduce,allgather,reduce_scatter,broadcast,alltoall)
  --bytes SIZES  whole buffers: 64MiB, a comma list or a doubling range (1KiB:64MiB)
  --dtype TYPE   (fp32)
  --reduce OP    (sum)
  --iters N      timed calls, issued back to back (20)
  --warmup N     calls before those; the first is checked (5)
  --devices N    the first N devices (all)
  --processes    a process for each device, as on NPUs, and not a thread; for use under `plait run`
  --compare      run Plait's algorithms and then the vendor's library, whatever PLAIT_MODE says;
                 print both times, and the vendor's over Plait's
  --probe        time each link and NIC instead, and print a topology with the slow ones as faults;
                 its messages have the largest of --bytes

With RANK_TABLE_FILE, RANK_ID and ASCEND_DEVICE_ID set, the process is one rank instead.
Exit status: 0 success, 1 a wrong result, a failed call or nothing to compare, 2 bad usage.
)";

struct Sweep {
  std::vector<Op> ops{Op::allreduce, Op::allgather, Op::reduce_scatter, Op::broadcast,
                      Op::alltoall};
  std::vector<Bytes> sizes = text::parse_sizes("1KiB:64MiB");
  DataType type = DataType::fp32;
  ReduceOp reduction = ReduceOp::sum;
  Repetitions repetitions;
  int devices = 0;
  bool compares = false;
  bool processes = false;
  bool probes = false;
};

std::vector<Op> parse_ops(std::string_view list) {
  std::vector<Op> ops;
  for (const std::string_view word : text::split(list, ','))
    ops.push_back(text::choose_value("operator", word, all_ops));
  return ops;
}

Sweep parse_sweep(std::span<char*> arguments) {
  Sweep sweep;
  const auto positive = [](std::string_view value) {
    return static_cast<int>(text::parse_whole(value, 1, 1'000'000));
  };
  const std::map<std::string_view, std::function<void(std::string_view)>> options{
      {"--op", [&](auto value) { sweep.ops = parse_ops(value); }},
      {"--bytes", [&](auto value) { sweep.sizes = text::parse_sizes(value); }},
      {"--dtype", [&](auto value) { sweep.type = text::parse_data_type(value); }},
      {"--reduce",
       [&](auto value) {
         sweep.reduction = text::choose_value("reduction", value, all_reductions);
       }},
      {"--iters", [&](auto value) { sweep.repetitions.iterations = positive(value); }},
      {"--warmup", [&](auto value) { sweep.repetitions.warmup = positive(value); }},
      {"--devices", [&](auto value) { sweep.devices = positive(value); }}};
  const std::map<std::string_view, bool*> switches{{"--compare", &sweep.compares},
                                                   {"--processes", &sweep.processes},
                                                   {"--probe", &sweep.probes}};
  for (std::size_t at = 0; at < arguments.size(); ++at) {
    const std::string_view argument = arguments[at];
    const std::string_view flag = argument.substr(0, argument.find('='));
    if (switches.contains(flag)) {
      if (flag != argument) throw InputError(fmt::format("{} takes no value", flag));
      *switches.at(flag) = true;
      continue;
    }
    const auto option = options.find(flag);
    if (option == options.end())
      throw InputError(fmt::format("unknown option {}; see --help", text::quote(flag)));
    if (flag == argument && ++at == arguments.size())
      throw InputError(fmt::format("{} needs a value", flag));
    try {
      option->second(flag == argument ? arguments[at] : argument.substr(flag.size() + 1));
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}", flag, error.what()));
    }
  }
  if (sweep.probes && sweep.compares) throw InputError("--probe and --compare exclude each other");
  if (sweep.probes && std::ranges::max(sweep.sizes) < MiB) {
    throw InputError(
        "--probe needs --bytes of at least 1MiB, since shorter messages hide a slow link");
  }
  return sweep;
}

bool is_virtual() { return find_symbol("PlaitCallBegin") != nullptr; }

/// Says what is about to be measured. Throws Error if that is Plait on a CANN that it cannot use.
void check_toolkit(bool quietly) {
  const auto ours = reinterpret_cast<const char* (*)()>(find_symbol("PlaitGetVersion"));
  std::string package = "hcomm";
  std::int32_t version = 0;
  // The runtime cannot tell without ASCEND_HOME_PATH, and then the symbols alone decide.
  const bool is_known =
      find_symbol("aclsysGetVersionNum") != nullptr &&
      PLAIT_CANN_FUNCTION(aclsysGetVersionNum)(package.data(), &version) == ACL_SUCCESS;
  const char* soc = PLAIT_CANN_FUNCTION(aclrtGetSocName)();
  if (!quietly) {
    fmt::print(stderr, "{} on CANN {}, {}\n",
               ours ? fmt::format("Plait {}", ours()) : "The vendor's libhccl.so",
               is_known ? npu::version_text(version) : "of unknown version",
               soc == nullptr ? "no NPU" : soc);
    if (is_virtual()) fmt::print(stderr, "This CANN is virtual: times are simulated.\n");
  }
  if (ours == nullptr) return;
  std::string missing;
  for (const char* name : npu::required_symbols) {
    if (find_symbol(name) == nullptr) missing += fmt::format(" {}", name);
  }
  if ((is_known && version < npu::oldest_cann) || !missing.empty()) {
    throw Error(fmt::format("Plait needs CANN {} or later, and would forward every call here{}{}",
                            npu::version_text(npu::oldest_cann),
                            missing.empty() ? "" : "; missing:", missing));
  }
}

int count_servers(const Member& member) {
  std::uint32_t* sizes = nullptr;
  std::uint32_t count = 0;
  if (find_symbol("HcclRankGraphGetInstSizeListByLayer") != nullptr &&
      PLAIT_CANN_FUNCTION(HcclRankGraphGetInstSizeListByLayer)(member.comm, 0, &sizes, &count) ==
          HCCL_SUCCESS) {
    return static_cast<int>(count);
  }
  // A product without a rank graph has equal servers.
  PLAIT_CANN(aclrtGetDeviceCount, &count);
  return static_cast<int>((member.ranks + count - 1) / count);
}

Collective collective_for(const Sweep& sweep, Op op, Bytes bytes, int ranks) {
  Collective collective =
      with_size({.op = op, .type = sweep.type, .reduction = sweep.reduction}, bytes, ranks);
  if (op != Op::batch_sendrecv) return collective;
  for (Rank rank = 0; rank < ranks; ++rank)
    collective.messages.push_back({rank, (rank + 1) % ranks, collective.count});
  return collective;
}

std::vector<Collective> collectives_for(const Sweep& sweep, int ranks) {
  std::vector<Collective> collectives;
  for (const Op op : sweep.ops) {
    for (const Bytes bytes : sweep.sizes) {
      Collective collective = collective_for(sweep, op, bytes, ranks);
      if (collective.count > 0 || op == Op::barrier) collectives.push_back(std::move(collective));
      if (op == Op::barrier) break;
    }
  }
  return collectives;
}

void print_row(const Member& member, const Collective& collective, std::string_view times) {
  if (member.rank != 0) return;
  fmt::print("{},{},{},{},{},{}\n", name(collective.op), member.ranks, count_servers(member),
             name(collective.type), Calls(collective, member.ranks).bytes(), times);
  std::fflush(stdout);
}

/// A wrong result has no row. Returns whether all were right.
bool print_times(const Member& member, const Sweep& sweep) {
  if (member.rank == 0) fmt::print("op,ranks,servers,dtype,bytes,time_us\n");
  bool all_right = true;
  for (const Collective& collective : collectives_for(sweep, member.ranks)) {
    const std::optional<float> time = measure(member, collective, sweep.repetitions);
    if (time) print_row(member, collective, fmt::format("{:.2f}", *time));
    all_right &= time.has_value();
  }
  return all_right;
}

void print_summary(std::span<const double> ratios, int forwarded) {
  if (forwarded > 0) {
    fmt::print(
        stderr,
        "Plait handed {} of the calls to the vendor, so those have no time of Plait's and no "
        "ratio. PLAIT_LOG=info says why.\n",
        forwarded);
  }
  if (ratios.empty()) return fmt::print(stderr, "Nothing was compared.\n");
  double logarithms = 0;
  for (const double ratio : ratios) logarithms += std::log(ratio);
  const auto [least, most] = std::ranges::minmax(ratios);
  fmt::print(
      stderr,
      "The vendor's time over Plait's: geometric mean {:.2f}, from {:.2f} to {:.2f}. Above 1, "
      "Plait is faster.\n",
      std::exp(logarithms / static_cast<double>(ratios.size())), least, most);
}

/// A wrong result has no row. Returns whether all were right, and Plait ran at least one call.
bool print_comparisons(const Member& member, const Sweep& sweep) {
  if (member.rank == 0) fmt::print("op,ranks,servers,dtype,bytes,plait_us,vendor_us,ratio\n");
  bool all_right = true;
  std::vector<double> ratios;
  int forwarded = 0;
  for (const Collective& collective : collectives_for(sweep, member.ranks)) {
    const auto [ours, theirs, was_forwarded] = compare(member, collective, sweep.repetitions);
    if (!ours || !theirs) {
      all_right = false;
    } else if (was_forwarded) {
      ++forwarded;
      print_row(member, collective, fmt::format(",{:.2f},", *theirs));
    } else {
      // Calls that move nothing may take no time at all.
      ratios.push_back(*ours == *theirs ? 1 : *theirs / *ours);
      print_row(member, collective,
                fmt::format("{:.2f},{:.2f},{:.3f}", *ours, *theirs, ratios.back()));
    }
  }
  if (member.rank == 0) print_summary(ratios, forwarded);
  return all_right && !ratios.empty();
}

int run_sweep(const Sweep& sweep, char** arguments) {
  const char* rank = std::getenv("RANK_ID");
  const bool quietly = is_started_rank() || (rank != nullptr && std::string_view(rank) != "0");
  if (sweep.compares) prepare_comparison();
  check_toolkit(quietly);
  std::atomic<bool> passed = true;
  const auto run_rank = [&](const Member& member) {
    if (sweep.probes) {
      const std::string topology = probe(member, std::ranges::max(sweep.sizes), sweep.repetitions);
      if (member.rank == 0) fmt::print("{}", topology);
    } else if (!(sweep.compares ? print_comparisons : print_times)(member, sweep)) {
      passed = false;
    }
  };
  // On A2, ranks that are threads of one process cannot launch in batches.
  const bool processes = sweep.processes || !is_virtual();
  run_members(sweep.devices, run_rank, nullptr, processes ? arguments : nullptr);
  return passed ? 0 : 1;
}

}  // namespace
}  // namespace plait::bench

int main(int argc, char** argv) {
  try {
    const std::span arguments(argv + 1, argc - 1);
    for (const std::string_view argument : arguments) {
      if (argument != "--help" && argument != "-h") continue;
      fmt::print("{}", plait::bench::usage);
      return 0;
    }
    return plait::bench::run_sweep(plait::bench::parse_sweep(arguments), argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "plait-bench: %s\n", error.what());
    return dynamic_cast<const plait::InputError*>(&error) != nullptr ? 2 : 1;
  }
}

#include "core/topology/parameters.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "core/base/arithmetic.hpp"
#include "core/base/enums.hpp"
#include "core/text/escape.hpp"
#include "core/text/units.hpp"
#include "core/text/words.hpp"
#include "core/topology/cluster.hpp"
#include "plait/error.hpp"

namespace plait {
namespace {

constexpr int any_int = std::numeric_limits<int>::max();
constexpr int most_planes = 8;

/// A word that stands for a value outside the usual range, as "unlimited" does.
template <class Value>
struct Special {
  std::string_view word;
  Value value{};
};

template <class Value, class Parse, class Format>
Parameter field_of(std::string name, Value& field, const Parse& parse, const Format& format,
                   const Special<Value>& special = {}) {
  const bool has_word = !special.word.empty();
  return {std::move(name),
          [=, &field](std::string_view written) {
            field = has_word && text::same_name(written, special.word)
                        ? special.value
                        : static_cast<Value>(parse(written));
          },
          [=, &field] {
            return has_word && field == special.value ? std::string(special.word) : format(field);
          }};
}

template <class Value>
Value within(Value value, Value least, Value most, std::string_view written,
             std::string_view range) {
  if (value >= least && value <= most) return value;
  throw InputError(fmt::format("{} is out of range: it must be {}", text::quote(written), range));
}

Parameter rate(std::string name, BytesPerSecond& field, Special<double> special = {}) {
  const auto parse = [](std::string_view t) {
    return within(text::parse_bandwidth(t), 1.0, 1e21, t, "from 1 B/s to 1e12 GB/s");
  };
  Parameter parameter = field_of(std::move(name), field, parse, &text::format_bandwidth, special);
  parameter.figure = &field;
  parameter.is_rate = true;
  return parameter;
}

Parameter duration(std::string name, Seconds& field) {
  const auto parse = [](std::string_view t) {
    return within(text::parse_duration(t), 0.0, 3600.0, t, "at most an hour");
  };
  Parameter parameter = field_of(std::move(name), field, parse, &text::format_duration);
  parameter.figure = &field;
  return parameter;
}

Parameter byte_size(std::string name, Bytes& field, Bytes least, Special<Bytes> special = {}) {
  const auto parse = [least](std::string_view t) {
    return within(text::parse_size(t), least, unlimited_scratch, t,
                  "at least " + text::format_size(least));
  };
  return field_of(std::move(name), field, parse, &text::format_size, special);
}

Parameter whole(std::string name, int& field, int least, int most, Special<int> special = {}) {
  const auto parse = [=](std::string_view t) { return text::parse_whole(t, least, most); };
  return field_of(std::move(name), field, parse, [](int n) { return std::to_string(n); }, special);
}

/// "4", or "4:1".
Parameter ratio(std::string name, double& field) {
  const auto parse = [](std::string_view t) {
    const std::size_t colon = t.find(':');
    const double below = colon == t.npos ? 1 : text::parse_number(t.substr(colon + 1));
    const double value = below > 0 ? text::parse_number(t.substr(0, colon)) / below : 0;
    return within(value, 1.0, 1e6, t, "from 1 (non-blocking) to 1000000");
  };
  return field_of(std::move(name), field, parse, [](double v) { return fmt::format("{:g}", v); });
}

Parameter word(std::string name, std::string& field) {
  const auto parse = [](std::string_view t) {
    if (t.size() > 200) throw InputError("it is longer than the limit of 200 bytes");
    return text::printable(text::trim(t));
  };
  return field_of(std::move(name), field, parse, std::identity{});
}

/// `names` are those of consecutive values, from `first`.
template <class Enum>
Parameter one_of(std::string name, Enum& field, const std::vector<std::string_view>& names,
                 Enum first = {}) {
  const auto offset = static_cast<std::size_t>(first);
  return field_of(
      std::move(name), field,
      [=](std::string_view t) { return offset + text::choose("value", t, names); },
      [=](Enum value) { return std::string(names[static_cast<std::size_t>(value) - offset]); });
}

/// "allreduce, allgather", or "none".
Parameter operators(std::string name, std::vector<Op>& field) {
  const auto parse = [](std::string_view t) {
    std::vector<Op> ops;
    for (const std::string_view op : text::split(t, ',')) {
      ops.push_back(text::choose_value("operator", op, all_ops));
    }
    return ops;
  };
  const auto format = [](const std::vector<Op>& ops) {
    std::string list;
    for (const Op op : ops) list += fmt::format("{}{}", list.empty() ? "" : ", ", plait::name(op));
    return list;
  };
  return field_of(std::move(name), field, parse, format, {"none", {}});
}

Parameter line_rate(std::string name, BytesPerSecond& field) {
  Parameter parameter = rate(std::move(name), field, {"unknown", 0});
  parameter.figure = nullptr;  // Only bounds depend on it.
  return parameter;
}

Parameter teraflops(std::string name, double& field, Special<double> special) {
  constexpr double tera = 1e12;
  const auto parse = [](std::string_view t) {
    return within(text::parse_number(t), 1e-6, 1e9, t, "from 1e-6 to 1e9 TFLOPS") * tera;
  };
  const auto format = [](double v) { return fmt::format("{:g}", v / tera); };
  return field_of(std::move(name), field, parse, format, special);
}

Parameter billions(std::string name, double& field, Special<double> special) {
  constexpr double giga = 1e9;
  const auto parse = [](std::string_view t) {
    return within(text::parse_number(t), 1e-6, 1e9, t, "from 1e-6 to 1e9 billions") * giga;
  };
  const auto format = [](double v) { return fmt::format("{:g}", v / giga); };
  return field_of(std::move(name), field, parse, format, special);
}

Parameter fraction(std::string name, double& field) {
  const auto parse = [](std::string_view t) {
    const bool is_percent = t.ends_with('%');
    const double value = text::parse_number(t.substr(0, t.size() - (is_percent ? 1 : 0)));
    return within(is_percent ? value / 100 : value, 1e-3, 1.0, t,
                  "a fraction, such as 0.95 or 95%");
  };
  return field_of(std::move(name), field, parse, [](double v) { return fmt::format("{:g}", v); });
}

/// Calibration and the ranges of predictions leave it alone.
Parameter never_fitted(Parameter parameter) {
  parameter.figure = nullptr;
  return parameter;
}

Parameter release(std::string name, CannRelease& field) {
  return field_of(std::move(name), field, &parse_cann_release, &format_cann_release);
}

Parameter error_factor(std::string name, double& field) {
  const auto parse = [](std::string_view t) {
    return within(text::parse_number(t), 1.0, 100.0, t, "from 1 to 100, such as 1.1 for 10%");
  };
  return field_of(std::move(name), field, parse, [](double v) { return fmt::format("{:g}", v); },
                  {"unknown", 0});
}

void add_validated(std::vector<Parameter>& table, Engine engine, Validated& range) {
  const std::string prefix = fmt::format("validated.{}.", name(engine));
  table.push_back(operators(prefix + "ops", range.ops));
  table.push_back(whole(prefix + "ranks", range.ranks, 1, most_ranks));
  table.push_back(whole(prefix + "servers", range.servers, 1, most_ranks));
  table.push_back(whole(prefix + "pods", range.pods, 1, most_ranks));
  table.push_back(byte_size(prefix + "smallest", range.smallest, 0));
  table.push_back(byte_size(prefix + "largest", range.largest, 0));
  table.push_back(field_of(prefix + "misses", range.misses, &parse_known_misses,
                           &format_known_misses, {"none", {}}));
  table.push_back(error_factor(prefix + "short_error", range.short_error));
  table.push_back(error_factor(prefix + "long_error", range.long_error));
}

struct OptionalLink {
  std::string_view name;
  LinkModel Product::* model;
};

constexpr std::array optional_links{
    OptionalLink{"sio", &Product::sio}, OptionalLink{"mesh", &Product::mesh},
    OptionalLink{"port", &Product::port}, OptionalLink{"pcie", &Product::pcie},
    OptionalLink{"pod", &Product::pod}};

}  // namespace

BytesPerSecond DeviceModel::task_rate(Engine engine, int cores, std::optional<LinkKind> link,
                                      bool reduces) const {
  if (link == LinkKind::roce) return unlimited_rate;
  const bool leaves_card = link && link != LinkKind::sio;
  BytesPerSecond most = unlimited_rate;
  if (!link) most = reduces ? reduce : copy;
  if (traits_of(engine).uses_vector_cores)
    return std::min(most, cores * (leaves_card ? core_transfer : core_copy));
  if (leaves_card) most = reduces ? transfer_reduce : transfer;
  return most;
}

Seconds ComputeModel::duration(double flops_16, double flops_32, double bytes) const {
  const Seconds arithmetic = flops_16 / matmul_16 + flops_32 / matmul_32;
  const Seconds traffic = bytes / memory;
  return kernel + std::max(arithmetic, traffic) +
         (1 - memory_overlap) * std::min(arithmetic, traffic);
}

Seconds HostModel::synchronising(int ranks) const { return wait + skew * std::log2(ranks); }

std::vector<Parameter> parameters_of(Product& p) {
  const Special<double> unlimited{"unlimited", unlimited_rate};
  std::vector<std::string_view> chips(chip_count);
  for (int chip = 0; chip < chip_count; ++chip) chips[chip] = name(static_cast<Chip>(chip));
  std::vector<std::string_view> engines(all_engines.size());
  std::ranges::transform(all_engines, engines.begin(), [](Engine e) { return name(e); });

  std::vector<Parameter> table{
      word("name", p.name),
      one_of("chip", p.chip, chips),
      word("soc_name", p.soc_name),
      release("cann", p.cann),
      whole("npus_per_server", p.npus_per_server, 1, largest_server),
      whole("npus_per_island", p.npus_per_island, 1, largest_server, {"all", 0}),
      whole("dies_per_card", p.dies_per_card, 1, 16),
      whole("servers_per_pod", p.servers_per_pod, 1, most_ranks),
      one_of("fabric", p.fabric, {"hccs", "ub"}, LinkKind::hccs),
      one_of("pcie.pairs", p.pcie_pairs, {"all", "matching"}),
      rate("network.bandwidth", p.network.nic.bandwidth),
      duration("network.latency", p.network.nic.latency),
      line_rate("network.peak", p.network.nic.peak),
      one_of("network.wiring", p.network.wiring, {"leaf", "rail"}),
      whole("network.servers_per_leaf", p.network.servers_per_leaf, 1, most_ranks, {"all", 0}),
      ratio("network.oversubscription", p.network.oversubscription),
      one_of("network.routing", p.network.routing, {"balanced", "ecmp"}),
      whole("network.seed", p.network.seed, 0, any_int),
      fraction("network.efficiency", p.network.efficiency),
      whole("network.leaves_per_block", p.network.leaves_per_block, 1, most_ranks, {"all", 0}),
      ratio("network.core_oversubscription", p.network.core_oversubscription),
      never_fitted(duration("network.hop_latency", p.network.hop_latency)),
      whole("network.planes", p.network.planes, 1, most_planes),
      whole("network.switch_ports", p.network.switch_ports, 2, most_ranks, {"unknown", 0}),
      whole("network.queue_pairs", p.network.queue_pairs, 1, most_queue_pairs),
      byte_size("network.queue_pair_threshold", p.network.queue_pair_threshold, KiB),
      whole("pod.servers_per_switch", p.pod_switches.servers_per_switch, 1, most_ranks),
      ratio("pod.oversubscription", p.pod_switches.oversubscription),
      byte_size("limits.scratch", p.limits.scratch, 1, {"unlimited", unlimited_scratch}),
      whole("limits.lanes", p.limits.lanes, 1, 1984),
      whole("limits.signals", p.limits.signals, 1, any_int, {"unlimited", any_int}),
      byte_size("limits.alignment", p.limits.alignment, 1),
      byte_size("device.memory", p.device.memory, MiB),
      rate("device.hbm", p.device.hbm, unlimited),
      rate("device.copy", p.device.copy, unlimited),
      rate("device.reduce", p.device.reduce, unlimited),
      rate("device.transfer", p.device.transfer, unlimited),
      rate("device.transfer_reduce", p.device.transfer_reduce, unlimited),
      rate("device.core_copy", p.device.core_copy, unlimited),
      rate("device.core_transfer", p.device.core_transfer, unlimited),
      byte_size("device.unaligned.line", p.device.unaligned.line, 1),
      rate("device.unaligned.transfer", p.device.unaligned.transfer, unlimited),
      rate("device.unaligned.transfer_reduce", p.device.unaligned.transfer_reduce, unlimited),
      rate("device.unaligned.reduce", p.device.unaligned.reduce, unlimited),
      duration("host.wait", p.host.wait),
      duration("host.skew", p.host.skew),
      teraflops("compute.tflops_16", p.compute.matmul_16, unlimited),
      teraflops("compute.tflops_32", p.compute.matmul_32, unlimited),
      never_fitted(rate("compute.memory", p.compute.memory, unlimited)),
      never_fitted(duration("compute.kernel", p.compute.kernel)),
      never_fitted(duration("compute.issue", p.compute.issue)),
      fraction("compute.memory_overlap", p.compute.memory_overlap),
      billions("compute.gigascores", p.compute.softmax, unlimited),
      fraction("compute.stream_overlap", p.compute.stream_overlap),
      fraction("compute.fused_overlap", p.compute.fused_overlap),
      never_fitted(rate("compute.swap", p.compute.swap, unlimited)),
      byte_size("compute.reserved", p.compute.reserved, 0),
      teraflops("compute.peak_tflops", p.compute.peak_16, unlimited),
      error_factor("compute.error", p.compute.error),
      whole("compute.cube_cores", p.compute.cube_cores, 1, any_int),
      whole("compute.vector_cores", p.compute.vector_cores, 0, any_int),
      byte_size("compute.cache", p.compute.cache, 0),
      one_of("engines.vendor", p.vendor_engine, engines),
      one_of("engines.plait", p.plait_engine, engines),
  };
  for (const auto& [link, model] : optional_links) {
    table.push_back(rate(fmt::format("{}.bandwidth", link), (p.*model).bandwidth, {"none", 0}));
    table.push_back(duration(fmt::format("{}.latency", link), (p.*model).latency));
    table.push_back(line_rate(fmt::format("{}.peak", link), (p.*model).peak));
  }
  table.push_back(rate("detour.bandwidth", p.detour.bandwidth, {"none", 0}));
  table.push_back(line_rate("detour.peak", p.detour.peak));
  for (const Engine engine : all_engines) {
    EngineCosts& costs = p.device.engines[static_cast<int>(engine)];
    const std::string prefix = fmt::format("engines.{}.", name(engine));
    table.push_back(duration(prefix + "launch", costs.launch));
    table.push_back(duration(prefix + "issue", costs.issue));
    table.push_back(duration(prefix + "task", costs.task));
    table.push_back(duration(prefix + "signal", costs.signal));
    table.push_back(duration(prefix + "shortest", costs.shortest));
  }
  for (const Engine engine : all_engines) {
    add_validated(table, engine, p.validated[static_cast<int>(engine)]);
  }
  table.push_back(release("validated.cann", p.validated_cann));
  return table;
}

std::optional<Flaw> find_flaw(const Product& p) {
  const int island = p.npus_per_island == 0 ? p.npus_per_server : p.npus_per_island;
  if (!p.network.nic) return Flaw{{"network.latency"}, "the product needs a network bandwidth"};
  if (p.mesh && p.port) {
    return Flaw{{"mesh.bandwidth", "port.bandwidth"},
                "an island has either a 'mesh' or a switch 'port' for each NPU; override the one "
                "that the product has, or set its bandwidth to 'none'"};
  }
  if (island > p.dies_per_card && !p.mesh && !p.port) {
    return Flaw{{"mesh.bandwidth", "port.bandwidth", "npus_per_server"},
                "nothing joins the NPUs of a server; give 'mesh' or 'port' a bandwidth"};
  }
  if (p.dies_per_card > 1 && !p.sio) {
    return Flaw{{"dies_per_card", "sio.bandwidth"},
                "nothing joins the dies of a card; give 'sio' a bandwidth"};
  }
  if (island % p.dies_per_card != 0) {
    return Flaw{{"npus_per_island", "npus_per_server", "dies_per_card"},
                fmt::format("{} NPUs are not a whole number of cards with {} dies each", island,
                            p.dies_per_card)};
  }
  if (p.servers_per_pod > 1 && !p.pod) {
    return Flaw{
        {"servers_per_pod", "pod.bandwidth"},
        fmt::format("{} has no super-pods; remove 'servers_per_pod', or give 'pod' a bandwidth",
                    text::quote(p.name))};
  }
  if (!p.pod && (p.pod_switches.oversubscription > 1 || p.pod_switches.servers_per_switch > 1)) {
    return Flaw{{"pod.oversubscription", "pod.servers_per_switch", "pod.bandwidth"},
                fmt::format("{} has no super-pods; the switches of RoCE belong under 'network'",
                            text::quote(p.name))};
  }
  const Network& network = p.network;
  if (network.core_oversubscription > 1 && network.leaves_per_block == 0) {
    return Flaw{{"network.core_oversubscription", "network.leaves_per_block"},
                "a core joins blocks of leaves, so 'core_oversubscription' needs "
                "'leaves_per_block'"};
  }
  if (network.leaves_per_block > 0 && network.servers_per_leaf == 0 &&
      network.wiring == Wiring::leaf) {
    return Flaw{{"network.leaves_per_block", "network.servers_per_leaf", "network.wiring"},
                "all servers share one leaf, so 'leaves_per_block' needs 'servers_per_leaf'"};
  }
  if (p.limits.alignment > p.limits.scratch || !std::has_single_bit(p.limits.alignment)) {
    return Flaw{{"limits.alignment", "limits.scratch"},
                "the alignment must be a power of two, and no larger than scratch"};
  }
  if (!std::has_single_bit(p.device.unaligned.line)) {
    return Flaw{{"device.unaligned.line"}, "the length of a line must be a power of two"};
  }
  if (!traits_of(p.plait_engine).is_in_libhccl) {
    return Flaw{{"engines.plait"},
                fmt::format("Plait cannot run on '{0}'; predict it with --engine {0}",
                            name(p.plait_engine))};
  }
  return std::nullopt;
}

}  // namespace plait

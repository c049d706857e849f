#include "calibrate/topology_writer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "core/text/escape.hpp"
#include "core/text/words.hpp"
#include "core/topology/parameters.hpp"

namespace plait::calibrate {
namespace {

std::string quoted_if_needed(const std::string& value) {
  constexpr std::string_view plain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789 ._-/";
  const bool is_plain = !value.empty() && value[0] != '-' && value != "null" &&
                        value.find_first_not_of(plain) == value.npos;
  return is_plain ? value : text::json_string(value);
}

std::string value_of(const Parameter& parameter, const Provenance& provenance) {
  std::string value = quoted_if_needed(parameter.get());
  if (provenance.basis.empty() && provenance.spread == 0) return value;
  std::string fields = "value: " + value;
  if (!provenance.basis.empty()) fields += ", basis: " + provenance.basis;
  if (provenance.spread > 0) fields += fmt::format(", spread: {:.2f}", provenance.spread);
  return fmt::format("{{{}, source: {}}}", fields, text::json_string(provenance.source));
}

// From dotted names and values, in an order that keeps the keys of one map together.
std::string nested(const std::map<std::string, std::string>& values) {
  std::string yaml;
  std::vector<std::string_view> open;
  for (const auto& [path, value] : values) {
    const std::vector<std::string_view> keys = text::split(path, '.');
    for (auto key = std::ranges::mismatch(keys, open).in1; key != keys.end(); ++key) {
      yaml.append(2 * (key - keys.begin()), ' ');
      yaml += fmt::format("{}:{}\n", *key, key + 1 == keys.end() ? " " + value : "");
    }
    open = keys;
  }
  return yaml;
}

std::string overrides(Product product, Product base) {
  const std::vector<Parameter> ours = parameters_of(product);
  const std::vector<Parameter> theirs = parameters_of(base);
  std::map<std::string, std::string> values;
  for (std::size_t index = 0; index < ours.size(); ++index) {
    const std::string& name = ours[index].name;
    const Provenance& provenance = product.provenance[name];
    const Provenance& usual = base.provenance[name];
    // A file may give no latency for a link that it lacks.
    if (name.ends_with(".latency") && *ours[index - 1].figure == 0) continue;
    // A calibration stands whole, whatever a later Plait ships.
    const bool is_calibrated = provenance.basis == "fitted" || name.ends_with(".ops");
    if (is_calibrated || ours[index].get() != theirs[index].get() ||
        provenance.basis != usual.basis) {
      values[name] = value_of(ours[index], provenance);
    }
  }
  return nested(values);
}

std::string servers_line(const Cluster& cluster) {
  std::vector<int> npus(cluster.servers());
  for (Rank rank = 0; rank < cluster.ranks(); ++rank) ++npus[cluster.place(rank).server];
  if (std::ranges::min(npus) == cluster.product().npus_per_server) {
    return fmt::format("servers: {}\n", npus.size());
  }
  std::string list;
  for (const int count : npus) list += fmt::format("{}{}", list.empty() ? "" : ", ", count);
  return fmt::format("servers: [{}]\n", list);
}

std::string fault_line(const Fault& fault) {
  constexpr std::array<std::string_view, 4> parts{"link", "nic", "port", "npu"};
  std::string fields = fault.part == Fault::Part::link
                           ? fmt::format("link: [{}, {}]", fault.rank, fault.peer)
                           : fmt::format("{}: {}", parts[static_cast<int>(fault.part)], fault.rank);
  if (fault.down_at != never) fields += fmt::format(", down_at: {}s", fault.down_at);
  fields += fault.part == Fault::Part::npu
                ? fmt::format(", late_by: {}s", fault.late_by)
                : fmt::format(", bandwidth_factor: {}", fault.bandwidth_factor);
  return fmt::format("  - {{{}}}\n", fields);
}

}  // namespace

std::string topology_yaml(const Cluster& cluster) {
  const Product& product = cluster.product();
  const std::vector<std::string_view> names = product_names();
  const Product& base =
      builtin_product(std::ranges::count(names, product.name) > 0 ? product.name : "ideal");
  std::string yaml = fmt::format("version: 1\nproduct: {}\n", base.name);
  yaml += servers_line(cluster) + overrides(product, base);
  if (!cluster.faults().empty()) yaml += "faults:\n";
  for (const Fault& fault : cluster.faults()) yaml += fault_line(fault);
  return yaml;
}

}  // namespace plait::calibrate

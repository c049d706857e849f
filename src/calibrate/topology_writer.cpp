#include "calibrate/topology_writer.hpp"

#include <fmt/core.h>
#include <yaml-cpp/emitter.h>

#include <algorithm>
#include <array>
#include <map>

#include "calibrate/row_plan.hpp"
#include "core/text/units.hpp"
#include "core/text/words.hpp"
#include "core/topology/parameters.hpp"

#include "core/topology/load.hpp"

namespace plait::calibrate {
namespace {

struct Override {
  std::string value;
  Provenance provenance;
  /// In place of the value, for `network.nics`.
  const std::map<int, LinkModel>* nics = nullptr;
};

// The emitter quotes only what YAML requires. Quoting all other punctuation too lets a user move a
// value into braces, where a comma would end it.
void emit_text(YAML::Emitter& yaml, const std::string& value) {
  constexpr std::string_view plain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789 ._-/";
  if (value.starts_with('-') || value.find_first_not_of(plain) != value.npos) {
    yaml << YAML::DoubleQuoted;
  }
  yaml << value;
}

void emit_nics(YAML::Emitter& yaml, const std::map<int, LinkModel>& nics) {
  std::map<std::pair<BytesPerSecond, BytesPerSecond>, std::vector<int>> servers_by_speed;
  for (const auto& [server, nic] : nics)
    servers_by_speed[{nic.bandwidth, nic.peak}].push_back(server);
  yaml << YAML::BeginSeq;
  for (const auto& [speed, servers] : servers_by_speed) {
    yaml << YAML::Flow << YAML::BeginMap << "servers" << text::format_ranks(servers);
    yaml << "bandwidth" << fmt::format("{} B/s", speed.first);
    if (speed.second > 0) yaml << "peak" << fmt::format("{} B/s", speed.second);
    yaml << YAML::EndMap;
  }
  yaml << YAML::EndSeq;
}

void emit_override(YAML::Emitter& yaml, const Override& parameter) {
  const auto& [value, provenance, nics] = parameter;
  if (nics != nullptr) return emit_nics(yaml, *nics);
  if (provenance.basis.empty() && provenance.spread == 0) return emit_text(yaml, value);
  yaml << YAML::Flow << YAML::BeginMap << "value";
  emit_text(yaml, value);
  if (!provenance.basis.empty()) yaml << "basis" << provenance.basis;
  if (provenance.spread > 0) yaml << "spread" << fmt::format("{:.2f}", provenance.spread);
  yaml << "source" << YAML::DoubleQuoted << provenance.source << YAML::EndMap;
}

// Turns dotted names, such as "mesh.bandwidth", into nested maps. The names are sorted, so those
// of one map follow each other.
void emit_overrides(YAML::Emitter& yaml, const std::map<std::string, Override>& overrides) {
  std::vector<std::string_view> open_maps;
  const auto close_down_to = [&](std::size_t depth) {
    for (; open_maps.size() > depth; open_maps.pop_back()) yaml << YAML::EndMap;
  };
  for (const auto& [name, parameter] : overrides) {
    std::vector<std::string_view> maps = text::split(name, '.');
    const std::string key(maps.back());
    maps.pop_back();
    close_down_to(std::ranges::mismatch(maps, open_maps).in1 - maps.begin());
    while (open_maps.size() < maps.size()) {
      open_maps.push_back(maps[open_maps.size()]);
      yaml << std::string(open_maps.back()) << YAML::BeginMap;
    }
    yaml << key;
    emit_override(yaml, parameter);
  }
  close_down_to(0);
}

/// The parameters that a file must state to turn `base` into `product`, by name.
std::map<std::string, Override> overrides_of(Product product, Product base) {
  const std::vector<Parameter> ours = parameters_of(product);
  const std::vector<Parameter> theirs = parameters_of(base);
  std::map<std::string, Override> overrides;
  for (std::size_t index = 0; index < ours.size(); ++index) {
    const std::string& name = ours[index].name;
    const Provenance& provenance = product.provenance[name];
    const Provenance& usual = base.provenance[name];
    // The reader refuses a latency for a link without bandwidth, which is the parameter before.
    if (name.ends_with(".latency") && *ours[index - 1].figure == 0) continue;
    // Calibrated values are written even where they equal the built-in ones, so that the file
    // keeps its meaning when a later Plait ships others.
    const bool is_calibrated = provenance.basis == "fitted" || name.ends_with(".ops") ||
                               (name.ends_with("_error") && ours[index].get() != "unknown");
    if (is_calibrated || ours[index].get() != theirs[index].get() ||
        provenance.basis != usual.basis || provenance.spread != usual.spread) {
      overrides[name] = {ours[index].get(), provenance};
    }
  }
  return overrides;
}

// Their number if all are full, and otherwise the NPUs in use on each.
void emit_servers(YAML::Emitter& yaml, const Cluster& cluster) {
  const std::vector<int> npus = ranks_by_server(cluster);
  if (std::ranges::min(npus) == cluster.product().npus_per_server) {
    yaml << npus.size();
    return;
  }
  yaml << YAML::Flow << YAML::BeginSeq;
  for (const int count : npus) yaml << count;
  yaml << YAML::EndSeq;
}

// fmt gives the shortest digits that read back exactly, where the emitter would give 17.
void emit_fault(YAML::Emitter& yaml, const Fault& fault) {
  yaml << YAML::Flow << YAML::BeginMap << std::string(name(fault.part));
  if (fault.part == Fault::Part::link) {
    yaml << YAML::BeginSeq << fault.rank << fault.peer << YAML::EndSeq;
  } else if (fault.part == Fault::Part::uplink) {
    yaml << YAML::BeginSeq << fault.number << fault.uplink << YAML::EndSeq;
  } else {
    yaml << (fault.is_of_a_rank() ? fault.rank : fault.number);
  }
  if (fault.down_at != never) yaml << "down_at" << fmt::format("{}s", fault.down_at);
  if (fault.part == Fault::Part::npu) {
    yaml << "late_by" << fmt::format("{}s", fault.late_by);
    if (fault.compute_factor < 1)
      yaml << "compute_factor" << fmt::format("{}", fault.compute_factor);
  } else {
    yaml << "bandwidth_factor" << fmt::format("{}", fault.bandwidth_factor);
  }
  yaml << YAML::EndMap;
}

}  // namespace

std::string topology_yaml(const Cluster& cluster) {
  const Product& product = cluster.product();
  const std::vector<std::string_view> names = product_names();
  const std::string base_name =
      std::ranges::count(names, product.name) > 0 ? product.name : "ideal";
  // The file will be read with the changes of its release, so it must differ from those.
  Product base = parse_cluster(fmt::format("{{product: {}, cann: {}}}", base_name,
                                           format_cann_release(product.cann)))
                     .product();
  base.cann = builtin_product(base_name).cann;
  YAML::Emitter yaml;
  yaml << YAML::Comment("Written by `plait calibrate`.");
  yaml << YAML::BeginMap << "version" << 1 << "product" << base.name << "servers";
  emit_servers(yaml, cluster);
  std::map<std::string, Override> overrides = overrides_of(product, base);
  if (!product.network.other_nics.empty())
    overrides["network.nics"].nics = &product.network.other_nics;
  emit_overrides(yaml, overrides);
  if (!cluster.faults().empty()) {
    yaml << "faults" << YAML::BeginSeq;
    for (const Fault& fault : cluster.faults()) emit_fault(yaml, fault);
    yaml << YAML::EndSeq;
  }
  yaml << YAML::EndMap;
  return std::string(yaml.c_str()) + '\n';
}

}  // namespace plait::calibrate

#include "core/topology/product_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "core/base/enums.hpp"
#include "core/text/escape.hpp"
#include "core/text/file.hpp"
#include "core/text/units.hpp"
#include "core/text/words.hpp"
#include "core/topology/nic_speeds.hpp"
#include "core/topology/parameters.hpp"

namespace plait {
namespace {

struct ProductFile {
  std::string_view name;
  std::string_view yaml;
};

constexpr std::array product_files{
#include "product_files.inc"
};

constexpr int longest_chain_of_files = 8;
constexpr Bytes largest_product_file = Bytes{64} << 10;

/// Sets the parameters that one file names.
class Overrides {
 public:
  Overrides(Product& product, std::string_view file)
      : product_(product), file_(file), parameters_(parameters_of(product)) {}

  /// `keys` are those that the map may have besides parameters.
  void apply(const text::Node& map, std::vector<std::string_view> keys = {},
             const std::string& prefix = "") {
    std::ranges::copy(keys_under(prefix), std::back_inserter(keys));
    for (const text::Node& node : map.entries()) {
      const auto key = std::ranges::find(keys, text::bare_name(node.key()), text::bare_name);
      if (key == keys.end()) refuse_key(node, keys);
      const std::string path = prefix + std::string(*key);
      const auto parameter = std::ranges::find(parameters_, path, &Parameter::name);
      if (parameter != parameters_.end()) {
        set(*parameter, node);
      } else if (!keys_under(path + '.').empty()) {
        apply(node, path == "network" ? nic_speed_keys() : std::vector<std::string_view>(),
              path + '.');
      }
    }
  }

  /// A file that gives a link another bandwidth describes another link, to which the line rate of
  /// the base product does not apply. A fit describes the same link.
  void forget_line_rates() {
    for (const Parameter& parameter : parameters_) {
      if (!parameter.name.ends_with(".peak") || lines_.contains(parameter.name)) continue;
      const std::string bandwidth =
          parameter.name.substr(0, parameter.name.find('.')) + ".bandwidth";
      if (!lines_.contains(bandwidth) || product_.provenance[bandwidth].basis == "fitted") continue;
      parameter.set("unknown");
      product_.provenance.erase(parameter.name);
    }
  }

  /// Measurements vouch for the values of the file that lists them, and their errors are that
  /// file's alone.
  void separate_from_earlier_measurements() {
    bool lists_measurements = false;
    for (const Engine engine : all_engines) {
      const std::string prefix = fmt::format("validated.{}.", name(engine));
      if (!lines_.contains(prefix + "ops")) continue;
      lists_measurements = true;
      Validated& range = product_.validated[static_cast<int>(engine)];
      if (!lines_.contains(prefix + "short_error")) range.short_error = 0;
      if (!lines_.contains(prefix + "long_error")) range.long_error = 0;
    }
    if (lists_measurements) return;
    for (const auto& [path, _] : lines_) product_.provenance[path].is_override = true;
  }

  void check() const {
    for (const auto& [path, line] : lines_) {
      // Without a bandwidth the link does not exist, so its latency would be ignored in silence.
      if (!path.ends_with(".latency")) continue;
      const std::string link = path.substr(0, path.find('.'));
      const auto bandwidth = std::ranges::find(parameters_, link + ".bandwidth", &Parameter::name);
      if (*bandwidth->figure > 0) continue;
      text::fail_at(file_, line,
                    fmt::format("{} has no '{}'; give it a bandwidth too, or remove it",
                                text::quote(product_.name), link));
    }
    const std::optional<Flaw> flaw = find_flaw(product_);
    if (!flaw) return;
    for (const std::string_view parameter : flaw->parameters) {
      const auto line = lines_.find(std::string(parameter));
      if (line != lines_.end()) text::fail_at(file_, line->second, flaw->cause);
    }
    text::fail_at(file_, 0, flaw->cause);
  }

 private:
  std::vector<std::string_view> keys_under(std::string_view prefix) const {
    std::vector<std::string_view> keys;
    for (const Parameter& parameter : parameters_) {
      if (!parameter.name.starts_with(prefix)) continue;
      std::string_view key = std::string_view(parameter.name).substr(prefix.size());
      key = key.substr(0, key.find('.'));
      if (std::ranges::find(keys, key) == keys.end()) keys.push_back(key);
    }
    return keys;
  }

  [[noreturn]] void refuse_key(const text::Node& node,
                               const std::vector<std::string_view>& keys) const {
    std::string advice = text::suggest(node.key(), keys);
    for (const Parameter& parameter : parameters_) {
      const std::size_t dot = parameter.name.rfind('.');
      if (!text::same_name(parameter.name.substr(dot + 1), node.key())) continue;
      advice = dot == std::string::npos ? "it belongs at the top level, without indentation"
                                        : fmt::format("did you mean to indent it under '{}'?",
                                                      parameter.name.substr(0, dot));
      break;
    }
    node.fail(fmt::format("unknown key {}; {}", text::quote(node.key()), advice));
  }

  /// From a plain value, or from {value, basis, source, spread}.
  void set(const Parameter& parameter, const text::Node& node) {
    lines_[parameter.name] = node.line();
    Provenance& provenance =
        product_.provenance[parameter.name] = {.source = text::printable(file_)};
    if (node.kind() != text::Node::Kind::map) return node.as(parameter.set);

    node.allow_only({"value", "basis", "source", "spread"});
    node.require("value").as(parameter.set);
    if (const auto source = node.find("source"))
      provenance.source = text::printable(source->scalar());
    if (const auto spread = node.find("spread")) {
      provenance.spread = spread->as(text::parse_number);
      if (provenance.spread < 1 || provenance.spread > 100) {
        spread->fail("a spread is a factor from 1 to 100, such as 1.1 for 10%");
      }
    }
    if (const auto basis = node.find("basis")) {
      const std::vector<std::string_view> bases{"nominal", "measured", "estimated", "fitted"};
      provenance.basis = bases[basis->as([&](auto t) { return text::choose("basis", t, bases); })];
    }
  }

  Product& product_;
  std::string_view file_;
  std::vector<Parameter> parameters_;
  std::map<std::string, int> lines_;
};

/// What a file inherits from the files that name it as their product.
struct Chain {
  int depth = 0;
  /// The release that the outermost of them asks for.
  std::optional<CannRelease> cann{};
};

Product read_chain(const text::Node& root, std::string_view file, Chain chain);

Product parse_product(std::string_view yaml, std::string_view file, Chain chain) {
  const text::Document document = text::Document::from_yaml(yaml, file);
  return read_chain(document.root(), file, chain);
}

Product base_product(const text::Node& node, std::string_view file, Chain chain) {
  if (chain.depth++ == longest_chain_of_files) {
    node.fail(fmt::format("product files name each other more than {} deep; is there a loop?",
                          longest_chain_of_files));
  }
  if (!looks_like_path(node.scalar())) {
    const ProductFile& builtin = product_files[node.as(
        [](std::string_view word) { return text::choose("product", word, product_names()); })];
    return parse_product(builtin.yaml, builtin.name, chain);
  }
  const std::string path = std::filesystem::path(file).parent_path() / node.scalar();
  const std::string yaml = node.as([&](std::string_view) {
    if (std::error_code ignored; std::filesystem::is_other(path, ignored))
      text::fail_at(path, 0, "it is not a file");
    return text::read_file(path, largest_product_file);
  });
  return parse_product(yaml, path, chain);
}

/// The entries of `releases` that apply to a release: its own and the earlier ones, oldest first.
std::map<CannRelease, text::Node> changes_up_to(CannRelease wanted, const text::Node& releases) {
  std::map<CannRelease, text::Node> changes;
  for (const text::Node& node : releases.entries()) {
    const CannRelease release = node.blame([&] { return parse_cann_release(node.key()); });
    if (release <= wanted) changes.emplace(release, node);
  }
  return changes;
}

Product read_chain(const text::Node& root, std::string_view file, Chain chain) {
  root.allow_version(1);
  if (const auto cann = root.find("cann"); cann && !chain.cann) {
    chain.cann = cann->as(parse_cann_release);
  }
  const std::optional<text::Node> base = root.find("product");
  Product product = base ? base_product(*base, file, chain) : Product{.name = "custom"};
  Overrides overrides(product, file);
  overrides.apply(root, {"version", "product", "servers", "faults", "releases"});
  if (const auto releases = root.find("releases")) {
    for (const auto& [_, changes] : changes_up_to(chain.cann.value_or(product.cann), *releases)) {
      overrides.apply(changes);
    }
  }
  overrides.forget_line_rates();
  overrides.separate_from_earlier_measurements();
  if (const auto network = root.find("network")) read_nic_speeds(*network, product);
  if (!base && !root.find("chip")) {
    root.fail("the file names no product; add a line such as 'product: atlas-800t-a2'");
  }
  overrides.check();
  return product;
}

}  // namespace

Product read_product(const text::Node& root, std::string_view file) {
  return read_chain(root, file, {});
}

bool looks_like_path(std::string_view word) {
  return word.find_first_of("./") != std::string_view::npos;
}

std::vector<std::string_view> product_names() {
  std::vector<std::string_view> names(product_files.size());
  std::ranges::transform(product_files, names.begin(), &ProductFile::name);
  return names;
}

const Product& builtin_product(std::string_view name) {
  static const auto products = [] {
    std::array<Product, product_files.size()> all;
    std::ranges::transform(product_files, all.begin(), [](const ProductFile& file) {
      return parse_product(file.yaml, file.name, {});
    });
    return all;
  }();
  return products[text::choose("product", name, product_names())];
}

const Product* product_for_soc(std::string_view soc_name, int npus_in_server) {
  const auto is = [&](std::string_view part) { return soc_name.find(part) != soc_name.npos; };
  if (is("Ascend950") || is("Ascend910_95")) return &builtin_product("ascend-950");
  if (is("Ascend910_93")) return &builtin_product("atlas-800t-a3");
  // Without a digit, Ascend910B is a bin of the first 910.
  if (is("Ascend910B") && !soc_name.ends_with("Ascend910B")) {
    return &builtin_product(npus_in_server > 8 ? "atlas-200t-a2-box16" : "atlas-800t-a2");
  }
  return is("Ascend910") ? &builtin_product("atlas-800") : nullptr;
}

}  // namespace plait

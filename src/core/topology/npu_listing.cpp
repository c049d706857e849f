#include "core/topology/npu_listing.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

#include "core/text/file.hpp"
#include "core/text/words.hpp"
#include "core/topology/line_words.hpp"
#include "plait/error.hpp"

namespace plait {
namespace {

using ListedLink = NpuListing::Link;

constexpr int most_listed_npus = 64;

struct ListedWord {
  std::string_view word;
  ListedLink link;
};

constexpr std::array<ListedWord, 11> listed_words{{{"X", ListedLink::self},
                                                   {"HCCS", ListedLink::hccs},
                                                   {"HCCS_SW", ListedLink::switched_hccs},
                                                   {"SIO", ListedLink::sio},
                                                   {"UB", ListedLink::ub},
                                                   {"PIX", ListedLink::pcie},
                                                   {"PXB", ListedLink::pcie},
                                                   {"PHB", ListedLink::pcie},
                                                   {"SYS", ListedLink::pcie},
                                                   {"NA", ListedLink::unknown},
                                                   {"N/A", ListedLink::unknown}}};

std::string_view spelling_of(ListedLink link) {
  if (link == ListedLink::pcie) return "PCIe";
  return std::ranges::find(listed_words, link, &ListedWord::link)->word;
}

/// The number in "NPU3" or "Phy-ID3".
std::optional<int> device_in(std::string_view word) {
  const std::string label = text::lower(word);
  for (const std::string_view prefix : {"npu", "phy-id"}) {
    if (!label.starts_with(prefix)) continue;
    int device = 0;
    const char* const end = label.data() + label.size();
    const auto [stop, error] = std::from_chars(label.data() + prefix.size(), end, device);
    if (error == std::errc() && stop == end && device >= 0) return device;
  }
  return std::nullopt;
}

/// A row's label is followed by a link, and the header's first by another label or a further title.
bool is_listing_header(const std::vector<std::string>& words) {
  if (words.empty() || !device_in(words[0])) return false;
  return words.size() == 1 || device_in(words[1]) || text::lower(words[1]) == "cpu" ||
         text::lower(words[1]).starts_with("nic");
}

[[noreturn]] void refuse_listing(std::string_view file, int line, std::string_view cause) {
  text::fail_at(file, line, fmt::format("in this listing of 'npu-smi info -t topo', {}", cause));
}

// Columns for NICs and for the CPU affinity follow those of the NPUs, and are left out.
void read_listing_header(NpuListing& listing, const std::vector<std::string>& words, int line) {
  if (!listing.rows.empty()) {
    refuse_listing(listing.file, line,
                   "a second matrix starts; give one server's, or for several servers a hostfile");
  }
  for (const std::string& word : words) {
    const std::optional<int> device = device_in(word);
    if (!device) break;
    if (std::ranges::count(listing.rows, *device, &NpuListing::Row::device) > 0) {
      refuse_listing(listing.file, line, fmt::format("NPU {} has two columns", *device));
    }
    if (listing.rows.size() == most_listed_npus) {
      refuse_listing(listing.file, line,
                     fmt::format("there are more than the limit of {} NPUs", most_listed_npus));
    }
    listing.rows.push_back({*device, line});
  }
}

void read_listing_row(NpuListing& listing, int device, std::span<const std::string> cells,
                      int line) {
  const auto refuse = [&](std::string_view cause) {
    refuse_listing(listing.file, line, fmt::format("NPU {} {}", device, cause));
  };
  const auto row = std::ranges::find(listing.rows, device, &NpuListing::Row::device);
  if (row == listing.rows.end()) refuse("has a row, but no column in a header above it");
  if (!row->links.empty()) refuse("has two rows");
  row->line = line;
  for (std::size_t column = 0; column < listing.rows.size(); ++column) {
    if (column == cells.size()) {
      refuse(fmt::format("has {} of its {} links; is the line cut short or wrapped?", column,
                         listing.rows.size()));
    }
    const auto* const known = std::ranges::find_if(listed_words, [&](const ListedWord& listed) {
      return text::same_name(listed.word, cells[column]);
    });
    if (known == listed_words.end()) refuse("has the unknown link " + text::quote(cells[column]));
    if ((known->link == ListedLink::self) != (listing.rows[column].device == device)) {
      refuse("must have an X in its own column, and in no other");
    }
    row->links.push_back(known->link);
  }
}

// npu-smi shows a path over PCIe between any two NPUs that have no faster link, whether or not
// HCCL takes it.
ListedLink link_to_list(const Cluster& cluster, Rank a, Rank b) {
  const Level level = cluster.level(a, b);
  if (level == Level::sio) return ListedLink::sio;
  if (level != Level::mesh && level != Level::port) return ListedLink::pcie;
  if (cluster.product().fabric == LinkKind::ub) return ListedLink::ub;
  return level == Level::mesh ? ListedLink::hccs : ListedLink::switched_hccs;
}

/// The listed links that differ from a product's.
struct WiringDifference {
  int links = 0;
  /// Of the first.
  int line = 0;
  std::string cause{};
};

Cluster listed_server(const NpuListing& listing, Product product) {
  std::vector<Seat> seats;
  for (const NpuListing::Row& row : listing.rows) {
    seats.push_back({.device = row.device});
    if (traits_of(product.chip).layout.servers_grow_to_fit && row.device < largest_server) {
      product.npus_per_server = std::max(product.npus_per_server, row.device + 1);
    }
  }
  return {std::move(product), seats};
}

WiringDifference compare_wiring(const NpuListing& listing, const Product& product) try {
  const Cluster cluster = listed_server(listing, product);
  WiringDifference difference;
  for (Rank a = 0; a < cluster.ranks(); ++a) {
    for (Rank b = 0; b < cluster.ranks(); ++b) {
      const ListedLink listed = listing.rows[a].links[b];
      if (a == b || listed == ListedLink::unknown || listed == link_to_list(cluster, a, b))
        continue;
      if (difference.links++ > 0) continue;
      difference.line = listing.rows[a].line;
      difference.cause =
          fmt::format("NPUs {} and {} are joined by {}, but in {} by {}", listing.rows[a].device,
                      listing.rows[b].device, spelling_of(listed), text::quote(product.name),
                      spelling_of(link_to_list(cluster, a, b)));
    }
  }
  return difference;
} catch (const InputError& error) {
  return {.links = most_listed_npus * most_listed_npus, .cause = error.what()};
}

const Product& closest_product(const NpuListing& listing, const Product& preferred) {
  const Product* closest = &preferred;
  int fewest = compare_wiring(listing, preferred).links;
  for (const std::string_view name : product_names()) {
    if (fewest == 0) break;
    const Product& product = builtin_product(name);
    if (!traits_of(product.chip).is_real) continue;
    if (const int links = compare_wiring(listing, product).links; links < fewest) {
      fewest = links;
      closest = &product;
    }
  }
  return *closest;
}

void require_wiring(const NpuListing& listing, const Product& product) {
  const WiringDifference difference = compare_wiring(listing, product);
  if (difference.links == 0) return;
  const Product& closest = closest_product(listing, product);
  const std::string advice =
      compare_wiring(listing, closest).links == 0
          ? fmt::format("did you mean --product {}?", closest.name)
          : "no built-in product is wired so; give a topology file of your own, with "
            "'npus_per_island' and the bandwidth of 'pcie'";
  refuse_listing(listing.file, difference.line, difference.cause + "; " + advice);
}

}  // namespace

bool is_npu_listing(std::string_view contents) {
  return std::ranges::any_of(text::split(contents, '\n'), [](std::string_view line) {
    if (!device_in(line.substr(0, line.find_first_not_of("NPUnpuHYhyIDid-0123456789"))))
      return false;
    // A host may be called npu0 too, but only a row of the matrix has an X.
    const std::vector<std::string> words = words_of_line(text::lower(line));
    return std::ranges::count(words, "x") > 0 || (words.size() > 1 && is_listing_header(words));
  });
}

NpuListing parse_npu_listing(std::string_view contents, std::string_view name_in_errors) {
  NpuListing listing{std::string(name_in_errors)};
  int number = 0;
  // Any other line is a prompt, the legend, or the row of a NIC.
  for (const std::string_view line : text::split(contents, '\n')) {
    ++number;
    const std::vector<std::string> words = words_of_line(line);
    if (is_listing_header(words)) {
      read_listing_header(listing, words, number);
    } else if (const auto device = words.empty() ? std::nullopt : device_in(words[0])) {
      read_listing_row(listing, *device, std::span(words).subspan(1), number);
    }
  }
  if (listing.rows.empty()) refuse_listing(name_in_errors, 0, "there is no matrix");
  for (const NpuListing::Row& row : listing.rows) {
    if (row.links.empty()) {
      refuse_listing(name_in_errors, row.line,
                     fmt::format("NPU {} has a column, but no row", row.device));
    }
  }
  return listing;
}

Cluster cluster_of(const NpuListing& listing, const Product& product) {
  require_wiring(listing, product);
  return listed_server(listing, product);
}

const Product& product_wired_as(const NpuListing& listing, const Product& preferred) {
  for (const NpuListing::Row& row : listing.rows) {
    if (std::ranges::count(row.links, ListedLink::unknown) == 0) continue;
    refuse_listing(listing.file, row.line,
                   "a link is unknown (NA); name the product with --product");
  }
  const Product& closest = closest_product(listing, preferred);
  require_wiring(listing, closest);
  return closest;
}

}  // namespace plait

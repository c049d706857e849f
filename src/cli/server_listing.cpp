#include "cli/server_listing.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <utility>

#include "core/text/file.hpp"
#include "core/text/json.hpp"
#include "core/text/units.hpp"
#include "core/text/words.hpp"
#include "core/topology/file_kind.hpp"
#include "core/topology/hostfile.hpp"
#include "core/topology/rank_table.hpp"
#include "core/topology/summary.hpp"

namespace plait::cli {
namespace {

// Changes each `rank_id` of a rank table, and puts its lists of servers and ranks in the new order.
class RankRenumbering {
 public:
  explicit RankRenumbering(std::vector<Rank> new_ranks) : new_ranks_(std::move(new_ranks)) {}

  // Returns the lowest rank that the value now holds, or most_ranks if it has none.
  Rank apply(Json& value) {
    Rank lowest = most_ranks;
    if (value.is_object() && value.contains("rank_id")) return renumber(value["rank_id"]);
    if (!value.is_structured()) return lowest;
    std::vector<std::pair<Rank, Json*>> children;
    for (Json& child : value)
      lowest = std::min(lowest, children.emplace_back(apply(child), &child).first);
    if (!value.is_array()) return lowest;
    std::ranges::stable_sort(children, {}, &std::pair<Rank, Json*>::first);
    Json sorted = Json::array();
    for (const auto& [rank, child] : children) sorted.push_back(std::move(*child));
    value = std::move(sorted);
    return lowest;
  }
  bool has_seen_every_rank() const {
    return std::ranges::count(new_ranks_, seen) == std::ssize(new_ranks_);
  }

 private:
  static constexpr Rank seen = -1;

  Rank renumber(Json& id) {
    const std::string digits = id.is_string() ? id.get<std::string>() : id.dump();
    const Rank rank =
        std::exchange(new_ranks_[text::parse_whole(digits, 0, new_ranks_.size() - 1)], seen);
    id = id.is_string() ? Json(std::to_string(rank)) : Json(rank);
    return rank;
  }

  std::vector<Rank> new_ranks_;
};

bool is_host_name(std::string_view name) {
  const auto is_allowed = [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '.' ||
           letter == '-' || letter == '_';
  };
  return !name.empty() && !name.starts_with('-') && std::ranges::all_of(name, is_allowed);
}

}  // namespace

ServerListing::ServerListing(Cluster cluster, const std::string& topology)
    : cluster_(std::move(cluster)), file_(topology) {
  if (std::error_code ignored; !std::filesystem::is_regular_file(topology, ignored)) return;
  const std::string bytes = text::read_bytes(topology);
  const FileKind kind = kind_of_file(bytes, topology);
  if (kind == FileKind::hostfile) hostfile_ = text::decode(bytes, topology);
  if (kind == FileKind::rank_table) rank_table_ = text::decode(bytes, topology);
}

std::string ServerListing::as_hostfile(const replay::ServerOrder& order) const {
  std::vector<std::string> lines;
  if (!hostfile_.empty()) {
    lines = lines_of_hosts(hostfile_, file_);
  } else {
    const RankTable table = parse_rank_table(
        is_rank_table() ? rank_table_ : write_rank_table(cluster_), file_, Strictness::lenient);
    for (const std::vector<Rank>& ranks : ranks_by_server(cluster_)) {
      const std::string& name = table.server_ids.at(table.seats[ranks.front()].server);
      if (!is_host_name(name) || std::ssize(table.server_ids) != cluster_.servers()) {
        text::fail_at(
            file_, 0,
            fmt::format("{} does not name one host; use --format ranktable", text::quote(name)));
      }
      lines.push_back(fmt::format("{} slots={}\n", name, ranks.size()));
    }
  }
  std::string hostfile;
  for (const int server : order) hostfile += lines.at(server);
  return hostfile;
}

std::string ServerListing::as_rank_table(const replay::ServerOrder& order) const {
  if (!hostfile_.empty()) {
    text::fail_at(file_, 0, "a hostfile lacks the NPUs' addresses; give a rank table to get one");
  }
  const std::vector<Rank> old_ranks = replay::ranks_in(order, cluster_);
  std::vector<Rank> new_ranks(old_ranks.size());
  for (Rank rank = 0; rank < std::ssize(old_ranks); ++rank) new_ranks[old_ranks[rank]] = rank;

  Json table = Json::parse(is_rank_table() ? rank_table_ : write_rank_table(cluster_), nullptr,
                           /*allow_exceptions=*/false);
  RankRenumbering renumbering(std::move(new_ranks));
  renumbering.apply(table);
  if (!renumbering.has_seen_every_rank()) {
    text::fail_at(file_, 0,
                  "only a table in strict JSON that gives each NPU its own 'rank_id' can be "
                  "renumbered; use --format hostfile");
  }
  return text::indented_json(table) + '\n';
}

}  // namespace plait::cli

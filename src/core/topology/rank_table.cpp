#include "core/topology/rank_table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "core/base/log.hpp"
#include "core/text/file.hpp"
#include "core/text/words.hpp"
#include "core/topology/rank_table_fields.hpp"

namespace plait {
namespace {

/// Makes each board of a layer-0 instance a server. Local ids count through one board after
/// another, while device ids may start anew on each host.
std::vector<Seat> seats_by_board(const RankTable& table, const Product& product) {
  constexpr int usual_board = 8;
  const int board =
      traits_of(product.chip).layout.servers_grow_to_fit ? usual_board : product.npus_per_server;
  std::vector<Seat> seats = table.seats;
  if (std::ranges::all_of(table.local_ids, [&](int id) { return id < board; })) return seats;
  std::map<std::pair<int, int>, int> servers;
  for (std::size_t rank = 0; rank < seats.size(); ++rank) {
    const int id = table.local_ids[rank];
    seats[rank].server =
        servers.try_emplace({seats[rank].server, id / board}, servers.size()).first->second;
    seats[rank].device = id % board;
  }
  return seats;
}

}  // namespace

RankTable read_rank_table(const std::string& path, Strictness strictness) {
  std::string bytes;
  try {
    bytes = text::read_bytes(path);
  } catch (const InputError& error) {
    throw RankTableError(RankTableError::Code::para, error.what());
  }
  if (strictness == Strictness::vendor && !path.ends_with(".json")) {
    throw RankTableError(RankTableError::Code::internal,
                         text::located(path, 0, "a rank table's name must end in .json"));
  }
  return parse_rank_table(std::move(bytes), path, strictness);
}

Cluster cluster_of(const RankTable& table, const Product& product, Strictness strictness) {
  RankTableFields fields(table.file, strictness);
  const ChipTraits& chip = traits_of(product.chip);
  Product fitted = product;
  const std::vector<Seat> seats = seats_by_board(table, product);
  std::vector<int> npus(std::ranges::max(seats, {}, &Seat::server).server + 1);
  int pods = 0;
  for (const Seat& seat : seats) {
    ++npus.at(seat.server);
    pods = std::max(pods, seat.pod + 1);
    if (seat.device < fitted.npus_per_server) continue;
    if (!chip.layout.servers_grow_to_fit || seat.device >= largest_server) {
      fields.refuse(
          RankTableError::Code::para, 0,
          fmt::format("it uses device {}, but a server of {} has devices 0 to {}; name another "
                      "product with --product",
                      seat.device, text::quote(product.name), product.npus_per_server - 1));
    }
    fitted.npus_per_server = seat.device + 1;
  }
  if (chip.layout.needs_equal_servers && std::ranges::min(npus) != std::ranges::max(npus)) {
    fields.object(
        RankTableError::Code::para, 0, "uneven",
        fmt::format("on {} every server must use the same number of NPUs", chip.names.full));
  }

  std::vector<std::string> warnings = fields.take_warnings();
  warnings.insert(warnings.begin(), table.warnings.begin(), table.warnings.end());
  const bool for_950 = table.version == "2.0";
  if (strictness == Strictness::lenient && !product.pod &&
      chip.layout.rank_table != RankTableFormat::any && (for_950 || pods < std::ssize(npus))) {
    warnings.push_back(text::located(
        table.file, 0,
        fmt::format("this table is written for {}, but is read as {}; did you mean --product {}?",
                    for_950 ? "the Ascend 950" : "super-pods", text::quote(product.name),
                    for_950 ? "ascend-950" : "atlas-800t-a3")));
  }
  try {
    Cluster cluster(std::move(fitted), seats);
    for (const std::string& warning : warnings) log::warn("{}", warning);
    return cluster;
  } catch (const InputError& error) {
    fields.refuse(RankTableError::Code::para, 0, error.what());
  }
}

}  // namespace plait

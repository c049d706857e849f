// Draws a cluster as SVG. From top to bottom: the tiers of switches, the servers with their NPUs in
// a circle, the super-pods' switches and a legend.
#include "cli/report/drawing.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numbers>
#include <optional>
#include <set>

#include "core/text/escape.hpp"
#include "core/text/units.hpp"
#include "core/topology/network/inventory.hpp"
#include "core/topology/summary.hpp"

namespace plait {
namespace {

constexpr std::size_t most_servers_drawn = 4;
constexpr std::size_t most_npus_drawn = 16;
constexpr std::size_t most_leaves_drawn = 16;
constexpr std::size_t most_faults_listed = 8;

constexpr double margin = 20;
constexpr double server_width = 230;
constexpr double server_height = 262;
constexpr double server_gap = 16;
constexpr double elision_width = 56;
constexpr double circle_radius = 94;
constexpr double tier_height = 64;

constexpr std::string_view ink = "#1f2933";
constexpr std::string_view faint = "#616e7c";
constexpr std::string_view alarm = "#d7191c";

std::string_view colour_of(Level level) {
  constexpr std::array colours{"#e69f00", "#0072b2", "#0072b2", "#cc79a7",
                               "#7b5ea7", "#009e73", "#3e4c59"};
  return colours.at(static_cast<std::size_t>(level));
}

struct Position {
  double x = 0;
  double y = 0;
};

/// Collects SVG elements in three layers, so that lines lie above panels and under shapes whatever
/// the order of the calls.
class Canvas {
 public:
  void panel(Position corner, double width, double height) {
    panels_ += fmt::format(
        R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" rx="8" fill="#f5f7fa" stroke="#cbd2d9"/>)"
        "\n",
        corner.x, corner.y, width, height);
  }
  void line(Position a, Position b, std::string_view colour, double width = 1) {
    lines_ +=
        fmt::format(R"(<path d="M{:.1f} {:.1f}L{:.1f} {:.1f}" stroke="{}" stroke-width="{}"/>)"
                    "\n",
                    a.x, a.y, b.x, b.y, colour, width);
  }
  void box(Position centre, double width, std::string_view colour, std::string_view words) {
    shapes_ +=
        fmt::format(R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="22" rx="4" fill="{}"/>)",
                    centre.x - width / 2, centre.y - 11, width, colour);
    label(centre, words, 11, "white");
  }
  void npu(Position centre, Rank rank, bool faulty) {
    shapes_ += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="13" fill="{}" stroke="{}"/>)",
                           centre.x, centre.y, faulty ? alarm : "white", ink);
    label(centre, std::to_string(rank), rank < 1000 ? 11 : 7, faulty ? "white" : ink);
  }
  void label(Position at, std::string_view words, int size, std::string_view colour,
             std::string_view anchor = "middle") {
    shapes_ += fmt::format(
        R"(<text x="{:.1f}" y="{:.1f}" font-size="{}" fill="{}" text-anchor="{}">{}</text>)"
        "\n",
        at.x, at.y + 0.35 * size, size, colour, anchor, text::escape_html(words));
  }

  std::string svg(double width, double height, std::string_view title) const {
    return fmt::format(
        R"(<svg xmlns="http://www.w3.org/2000/svg" role="img" width="{0:.0f}" height="{1:.0f}" viewBox="0 0 {0:.0f} {1:.0f}" font-family="sans-serif">)"
        "\n<title>{2}</title>\n"
        R"(<rect width="100%" height="100%" fill="white"/>)"
        "\n{3}{4}{5}</svg>\n",
        width, height, text::escape_html(title), panels_, lines_, shapes_);
  }

 private:
  std::string panels_;
  std::string lines_;
  std::string shapes_;
};

class Drawing {
 public:
  explicit Drawing(const Cluster& cluster)
      : cluster_(cluster),
        switches_(cluster.switch_fabric()),
        levels_(levels_of(cluster)),
        ranks_(ranks_by_server(cluster)) {}

  std::string svg() && {
    const std::string title = headline(cluster_);
    canvas_.label({margin, 26}, title, 16, ink, "start");
    top_ = 52 + (shows_tiers() ? tier_height * switches_.top() : 0) +
           (uses(Level::network) || uses(Level::spine) ? 84 : 0);
    place_servers();
    for (const auto& [server, x] : centres_) draw_server(server, x);
    if (uses(Level::network) || uses(Level::spine)) draw_network();
    double bottom = top_ + server_height;
    if (uses(Level::pod)) bottom = draw_pods(bottom);
    bottom = draw_legend(bottom + 26);
    const double widest_text = std::max(680.0, 9.0 * static_cast<double>(title.size()));
    return canvas_.svg(std::max(right_, widest_text) + margin, bottom, title);
  }

 private:
  bool uses(Level level) const {
    return std::ranges::count(levels_, level, &LevelSummary::level) > 0;
  }

  bool has_fault(Fault::Part part, Rank rank, Rank peer = 0) const {
    return std::ranges::any_of(cluster_.faults(), [&](const Fault& fault) {
      if (fault.part != part) return false;
      return part == Fault::Part::link
                 ? std::minmax(fault.rank, fault.peer) == std::minmax(rank, peer)
                 : fault.rank == rank;
    });
  }

  void connect(Position a, Position b, Level level, bool faulty) {
    canvas_.line(a, b, faulty ? alarm : colour_of(level), level == Level::sio ? 6 : faulty ? 3 : 1);
  }

  /// The server that a fault is in, or else the first one under the part.
  int server_near(const Fault& fault) const {
    if (fault.is_of_a_rank()) return cluster_.place(fault.rank).server;
    if (fault.part == Fault::Part::server) return fault.number;
    const int leaf = uplinks_of(switches_, fault).front().subtree;
    Rank under = 0;
    while (cluster_.place(under).leaf != leaf) ++under;
    return cluster_.place(under).server;
  }

  bool has_faulty_nic(Rank rank) const {
    return has_fault(Fault::Part::nic, rank) ||
           std::ranges::any_of(cluster_.faults(), [&](const Fault& fault) {
             return fault.part == Fault::Part::server &&
                    fault.number == cluster_.place(rank).server;
           });
  }

  bool has_faulty_uplinks(int tier, int subtree) const {
    const auto is_there = [&](const UplinkWire& uplink) {
      return uplink.tier == tier && uplink.subtree == subtree;
    };
    return std::ranges::any_of(cluster_.faults(), [&](const Fault& fault) {
      return fault.is_rerouted() && std::ranges::any_of(uplinks_of(switches_, fault), is_there);
    });
  }

  /// A network that acts as one switch is drawn as one, unless a fault lies within it.
  bool shows_tiers() const {
    return uses(Level::spine) || std::ranges::any_of(cluster_.faults(), &Fault::is_rerouted);
  }

  /// Chooses the servers to draw: the first and the last, then those with faults, and then the
  /// second and the last but one. The gaps say how many are left out.
  void place_servers() {
    const int last = cluster_.servers() - 1;
    const auto show = [&](int server) {
      if (server >= 0 && server <= last && centres_.size() < most_servers_drawn) centres_[server];
    };
    for (const int server : {0, last}) show(server);
    for (const Fault& fault : cluster_.faults()) show(server_near(fault));
    for (const int server : {1, last - 1}) show(server);

    double x = margin;
    int next = 0;
    for (auto& [server, centre] : centres_) {
      if (server > next) {
        const Position middle{x + (elision_width - server_gap) / 2, top_ + server_height / 2};
        canvas_.label(middle, std::to_string(server - next), 12, faint);
        canvas_.label({middle.x, middle.y + 15}, "more", 12, faint);
        x += elision_width;
      }
      centre = x + server_width / 2;
      x += server_width + server_gap;
      next = server + 1;
    }
    right_ = x - server_gap;
  }

  void draw_server(int server, double x) {
    std::vector<Rank> ranks = ranks_[server];
    std::string caption = fmt::format("server {}", server);
    if (ranks.size() > most_npus_drawn) {
      caption += fmt::format(": {} of {} NPUs", most_npus_drawn, ranks.size());
      ranks.resize(most_npus_drawn);
    }
    std::ranges::sort(ranks, {}, [&](Rank rank) { return cluster_.place(rank).device; });
    canvas_.panel({x - server_width / 2, top_}, server_width, server_height);
    canvas_.label({x, top_ + 16}, caption, 12, faint);

    const Position hub{x, top_ + server_height - server_width / 2};
    const auto spot = [&](std::size_t index) {
      if (ranks.size() == 1) return hub;
      const double angle =
          std::numbers::pi * static_cast<double>(2 * index + 1) / static_cast<double>(ranks.size());
      return Position{hub.x + circle_radius * std::sin(angle),
                      hub.y - circle_radius * std::cos(angle)};
    };
    const bool paired = cluster_.product().pcie_pairs == PciePairs::matching;
    std::optional<Level> switched;
    for (std::size_t i = 0; i < ranks.size(); ++i) {
      std::set<Level> spokes;
      for (std::size_t j = 0; j < ranks.size(); ++j) {
        if (i == j) continue;
        const Level level = cluster_.level(ranks[i], ranks[j]);
        if (level <= Level::mesh || (level == Level::pcie && paired)) {
          if (i < j)
            connect(spot(i), spot(j), level, has_fault(Fault::Part::link, ranks[i], ranks[j]));
        } else if (level <= Level::pcie && spokes.insert(level).second) {
          connect(spot(i), hub, level, has_fault(Fault::Part::port, ranks[i]));
          switched = level;
        }
      }
      canvas_.npu(spot(i), ranks[i], has_fault(Fault::Part::npu, ranks[i]));
    }
    if (switched)
      canvas_.box(hub, 48, colour_of(*switched), switched == Level::pcie ? "PCIe" : "switch");
  }

  /// Draws the lowest tier of switches, here called leaves. One line stands for all of a server's
  /// NICs on one leaf. If no route crosses an uplink, one box stands for the whole network.
  void draw_network() {
    std::map<int, std::map<int, bool>> faulty_by_leaf;
    for (const auto& [server, x] : centres_) {
      for (const Rank rank : ranks_[server]) {
        const int leaf = shows_tiers() ? switches_.subtree_of(rank, 0) : 0;
        if (faulty_by_leaf.size() == most_leaves_drawn && !faulty_by_leaf.contains(leaf)) continue;
        faulty_by_leaf[leaf][server] |= has_faulty_nic(rank);
      }
    }
    const double span = right_ - margin;
    const double pitch = span / static_cast<double>(faulty_by_leaf.size());
    const bool rails = cluster_.product().network.wiring == Wiring::rail;
    Position at{margin + pitch / 2, top_ - 72};
    std::map<int, double> leaf_centres;
    for (const auto& [leaf, servers] : faulty_by_leaf) {
      // A leaf stands over its servers, and rails are spread evenly.
      if (!rails) at.x = (centres_[servers.begin()->first] + centres_[servers.rbegin()->first]) / 2;
      for (const auto& [server, faulty] : servers)
        connect(at, {centres_[server], top_}, Level::network, faulty);
      if (shows_tiers()) {
        canvas_.box(at, std::min(pitch - 6, 110.0), colour_of(Level::network),
                    fmt::format("{} {}", switches_.tiers().front().name, leaf));
        draw_uplinks(at, 0, leaf);
        leaf_centres[leaf] = at.x;
      } else {
        canvas_.box(at, 110, colour_of(Level::network), "RoCE network");
      }
      at.x += pitch;
    }
    if (shows_tiers()) draw_upper_tiers(std::move(leaf_centres), at.y);
  }

  /// One line for each plane.
  void draw_uplinks(Position from, int tier, int subtree) {
    constexpr double gap = 6;
    const int planes = switches_.network().planes;
    const std::string_view colour =
        has_faulty_uplinks(tier, subtree) ? alarm : colour_of(Level::spine);
    for (int plane = 0; plane < planes; ++plane) {
      const double x = from.x + gap * (plane - (planes - 1) / 2.0);
      canvas_.line({x, from.y}, {x, from.y - tier_height}, colour, 2);
    }
  }

  /// Takes the x of each leaf that is drawn, and their y. Each subtree above them becomes a bar
  /// over those that it serves.
  void draw_upper_tiers(std::map<int, double> below, double y) {
    const std::string_view colour = colour_of(Level::spine);
    const std::span<const Tier> tiers = switches_.tiers();
    for (int tier = 1; tier <= switches_.top(); ++tier) {
      std::map<int, std::set<double>> uplinks_by_subtree;
      for (const auto& [subtree, x] : below) {
        uplinks_by_subtree[tiers[tier - 1].parent[subtree]].insert(x);
      }
      y -= tier_height;
      if (tier == switches_.top()) break;
      below.clear();
      for (const auto& [subtree, xs] : uplinks_by_subtree) {
        below[subtree] = (*xs.begin() + *xs.rbegin()) / 2;
        canvas_.box({below[subtree], y}, *xs.rbegin() - *xs.begin() + 56, colour,
                    fmt::format("{} {}", tiers[tier].name, subtree));
        draw_uplinks({below[subtree], y}, tier, subtree);
      }
    }
    const double span = right_ - margin;
    std::string title(tiers.back().name);
    if (switches_.network().planes > 1)
      title += fmt::format(", in {} planes", switches_.network().planes);
    canvas_.box({margin + span / 2, y}, span, colour, title);
  }

  double draw_pods(double y) {
    std::map<int, std::vector<int>> servers_by_pod;
    for (const auto& [server, x] : centres_)
      servers_by_pod[cluster_.place(ranks_[server][0]).pod].push_back(server);
    for (const auto& [pod, servers] : servers_by_pod) {
      const Position at{(centres_[servers.front()] + centres_[servers.back()]) / 2, y + 44};
      for (const int server : servers) {
        const auto broken = [&](Rank rank) { return has_fault(Fault::Part::port, rank); };
        connect({centres_[server], y}, at, Level::pod, std::ranges::any_of(ranks_[server], broken));
      }
      std::string title = fmt::format("super-pod {}", pod);
      if (cluster_.has_pod_uplinks()) {
        title += fmt::format(", {:g}:1", cluster_.product().pod_switches.oversubscription);
      }
      canvas_.box(at, 130, colour_of(Level::pod), title);
    }
    return y + 55;
  }

  double draw_legend(double y) {
    const auto entry = [&](std::string_view colour, std::string_view words) {
      canvas_.line({margin, y}, {margin + 24, y}, colour, 3);
      canvas_.label({margin + 32, y}, words, 12, ink, "start");
      y += 20;
    };
    for (const auto& [level, link, joins, basis] : levels_) {
      entry(colour_of(level),
            fmt::format("{}, {}, {}: {}", name(link.kind), text::format_bandwidth(link.bandwidth),
                        text::format_duration(link.latency), joins));
    }
    const std::span<const Fault> faults = cluster_.faults();
    for (const Fault& fault : faults.first(std::min(faults.size(), most_faults_listed)))
      entry(alarm, explain(fault));
    if (faults.size() > most_faults_listed)
      entry(alarm, fmt::format("and {} more faults", faults.size() - most_faults_listed));
    return y;
  }

  const Cluster& cluster_;
  const SwitchFabric& switches_;
  std::vector<LevelSummary> levels_;
  std::vector<std::vector<Rank>> ranks_;
  Canvas canvas_;
  /// The x of the centre of each server that is drawn.
  std::map<int, double> centres_;
  /// The top and right edges of the row of servers.
  double top_ = 0;
  double right_ = 0;
};

}  // namespace

std::string draw_svg(const Cluster& cluster) { return Drawing(cluster).svg(); }

}  // namespace plait

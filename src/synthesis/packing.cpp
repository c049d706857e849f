#include "synthesis/packing.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <functional>
#include <iterator>
#include <numeric>
#include <span>

#include "core/fabric/call.hpp"
#include "core/forest/transfer_table.hpp"
#include "plait/error.hpp"

namespace plait::synthesis {
namespace {

// Gentle prices first let many pieces find their places, and steep ones then lower the peaks.
constexpr int gentle_squarings = 2;
constexpr int steep_squarings = 5;
constexpr int most_passes_per_steepness = 3;

// Each level of a tree costs the pipeline a tick, so depth has a price too. It is given as a part
// of the mean price of an edge. The finest forests are packed again with the lower ones.
constexpr std::array depth_shares{0.5, 0.125, 0.03};
// A route pays that price so many times for its height, and for the depth of each of its ranks.
constexpr double height_weight = 1.5;
// A small graph is packed with each of the latter, since neither always gives the better schedule.
constexpr std::array rank_depth_weights{0.03, 0.3};
// And for an edge that leaves its rail, since a rank with few peers has longer transfers.
constexpr double rail_change_weight = 3;

class Packing : Prices {
 public:
  Packing(const LinkGraph& graph, Op op, Rank root, double rank_depth_weight)
      : graph_(graph),
        op_(op),
        root_(root),
        rank_depth_weight_(rank_depth_weight),
        loads_(graph.capacities().size()),
        prices_(loads_.size()) {
    set_surcharges();
    is_from_one_root() ? start_along_rails() : start_with_a_piece_each();
    work_of_pass_ = work() * (op == Op::allreduce ? 2 : 1);
  }

  /// Whether all trees span the graph from the same rank.
  bool is_from_one_root() const { return has_root(op_) && !takes_paths(op_); }
  const std::vector<Tree>& pieces() const { return pieces_; }
  /// The prices looked up so far, which is in proportion to the time spent.
  double work() const { return static_cast<double>(work_); }

  /// Cuts each piece in two.
  void split() {
    std::vector<Tree> halves;
    weight_ /= 2;
    work_of_pass_ *= 2;
    for (Tree& piece : pieces_) {
      piece.weight = weight_;
      halves.insert(halves.end(), 2, piece);
    }
    pieces_ = std::move(halves);
  }

  /// Moves pieces at ever steeper prices. It repeats a steepness only while work is to spare.
  void balance(int first_squarings, double depth_share, double work_limit) {
    depth_share_ = depth_share;
    // If few passes are affordable, they are the steep ones.
    const double passes = (work_limit - work()) / std::max(work_of_pass_, 1.0);
    if (passes < steep_squarings)
      first_squarings = std::max(first_squarings, steep_squarings - static_cast<int>(passes));
    for (int squarings = first_squarings; squarings <= steep_squarings; ++squarings) {
      const double pause = work() + (work_limit - work()) / (steep_squarings + 1 - squarings);
      for (int pass = 0; pass < most_passes_per_steepness && work() < pause; ++pass) {
        usual_time_ = busiest(graph_, loads_);
        set_prices(squarings);
        if (!reroute_all()) break;
      }
    }
  }

 private:
  double price(int edge) const override {
    ++work_;
    double sum = surcharges_[edge] * depth_price_;
    for (const auto& [resource, share] : graph_.uses(edge)) sum += share * prices_[resource];
    return sum;
  }

  void take(int edge) override { add_load(edge, weight_); }

  void add_load(int edge, double amount) {
    for (const auto& [resource, share] : graph_.uses(edge)) {
      loads_[resource] += share * amount;
      set_price(resource);
    }
  }

  // It is the price halfway through adding a piece.
  void set_price(int resource) {
    constexpr double highest_ratio = 1e4;  // So that sums of prices stay finite.
    const double time = (loads_[resource] + weight_ / 2) / graph_.capacities()[resource];
    prices_[resource] = steep_power(std::min(time / usual_time_, highest_ratio), squarings_);
  }

  void set_prices(int squarings) {
    squarings_ = squarings;
    for (int resource = 0; resource < std::ssize(loads_); ++resource) set_price(resource);
    double edges = 0;
    for (const Tree& piece : pieces_) edges += weight_ * static_cast<double>(piece.edges.size());
    const double paid = std::inner_product(loads_.begin(), loads_.end(), prices_.begin(), 0.0);
    depth_price_ = depth_share_ * (edges > 0 ? paid / edges : 1);
  }

  void set_surcharges() {
    surcharges_.resize(graph_.edges());
    for (int edge = 0; edge < graph_.edges(); ++edge) {
      surcharges_[edge] =
          graph_.edge(edge).changes_rail && !takes_paths(op_) ? rail_change_weight : 0;
    }
  }

  // An AllReduce is one block, but starts as a ReduceScatter does, with a tree from each rank.
  void start_with_a_piece_each() {
    const int ranks = graph_.ranks();
    const int blocks = forest::blocks_of(op_, ranks);
    // The first prices are set as if every edge of rank 0 brought it an equal part of the data.
    double ingress = 0;
    for (const auto [rank, edge] : graph_.neighbours(0))
      ingress += graph_.edge(edge).link.bandwidth;
    usual_time_ = std::min(blocks, ranks) / ingress;
    if (blocks == 1) weight_ /= ranks;
    set_prices(0);
    for (int piece = 0; piece < std::max(blocks, ranks); ++piece) {
      const Rank to = piece % ranks;
      const Rank from = op_ == Op::alltoall ? piece / ranks : op_ == Op::scatter ? root_ : to;
      if (takes_paths(op_) && from == to) continue;
      pieces_.push_back({piece % blocks, weight_, search(from, to)});
      if (!pieces_.back().edges.empty()) continue;
      throw Unsupported(fmt::format(
          "no surviving links within their servers and between them join ranks {} and {}", from,
          to));
    }
  }

  // On healthy islands there are disjoint trees, which moving single pieces would hardly find: one
  // for each rail, which leaves the root once, and enters each island once, on that rail. So the
  // first trees are steered that way, wherever a link is free.
  void start_along_rails() {
    constexpr double steering = 200;
    const auto rails = static_cast<int>(graph_.island_of(root_).size());
    const int trees = rails == graph_.ranks() ? rails - 1 : rails;
    weight_ = 1.0 / trees;
    usual_time_ = weight_ / graph_.edge(graph_.neighbours(root_).front().edge).link.bandwidth;
    set_prices(steep_squarings);
    depth_price_ = 1;
    for (int tree = 1; tree <= trees; ++tree) {
      const int rail = (graph_.position_of(root_) + tree) % rails;
      const auto is_on_rail = [&](Rank rank) {
        return graph_.position_of(rank) == rail % std::ssize(graph_.island_of(rank));
      };
      for (int edge = 0; edge < graph_.edges(); ++edge) {
        const Edge& ends = graph_.edge(edge);
        if (ends.from == root_ && !is_on_rail(ends.to)) surcharges_[edge] += 4 * steering;
        if (!ends.crosses) continue;
        surcharges_[edge] += is_on_rail(ends.from) && is_on_rail(ends.to) ? steering : 2 * steering;
      }
      pieces_.push_back({0, weight_, search(root_, root_)});
      set_surcharges();
    }
  }

  /// A tree ignores `to`.
  Edges search(Rank from, Rank to) {
    return takes_paths(op_) ? cheap_path(graph_, from, to, *this, depth_price_)
                            : cheap_tree(graph_, from, *this, depth_price_);
  }

  /// Takes a piece off its route, and returns what the route cost.
  double remove(const Edges& edges) {
    double cost = 0;
    for (const int edge : edges) {
      add_load(edge, -weight_);
      cost += price(edge);
    }
    if (takes_paths(op_)) return cost + depth_price_ * static_cast<double>(edges.size());
    std::vector<int> depths(graph_.ranks());
    for (const int edge : edges) depths[graph_.edge(edge).to] = depths[graph_.edge(edge).from] + 1;
    return cost + depth_price_ * (height_weight * std::ranges::max(depths) +
                                  rank_depth_weight_ * std::reduce(depths.begin(), depths.end()));
  }

  /// Returns whether the piece has moved.
  bool reroute(Tree& piece) {
    constexpr double least_gain = 1e-6;
    const double old_cost = remove(piece.edges);
    double cost = old_cost;
    const auto consider = [&](Rank from, Rank to) {
      Edges found = search(from, to);
      const double found_cost = remove(found);
      if (found_cost >= cost * (1 - least_gain)) return;
      cost = found_cost;
      piece.edges = std::move(found);
    };
    consider(graph_.edge(piece.edges.front()).from, graph_.edge(piece.edges.back()).to);
    // Any rank may be the root of a piece of an AllReduce, and a root needs no edge to reach it.
    if (op_ == Op::allreduce) {
      const int dearest = std::ranges::max(piece.edges, {}, [&](int edge) { return price(edge); });
      consider(graph_.edge(dearest).to, graph_.edge(dearest).to);
    }
    for (const int edge : piece.edges) take(edge);
    return cost < old_cost;
  }

  /// Returns whether any piece has moved.
  bool reroute_all() {
    bool any_moved = false;
    const Tree* unmoved = nullptr;
    for (Tree& piece : pieces_) {
      if (unmoved != nullptr && unmoved->edges == piece.edges) continue;
      unmoved = reroute(piece) ? nullptr : &piece;
      any_moved |= unmoved == nullptr;
    }
    return any_moved;
  }

  const LinkGraph& graph_;
  Op op_;
  Rank root_;
  double rank_depth_weight_;
  std::vector<Tree> pieces_;
  double weight_ = 1;
  /// By edge, what it costs even when idle, as a multiple of the price of depth.
  std::vector<double> surcharges_;
  /// By resource. Loads count in blocks.
  std::vector<double> loads_;
  std::vector<double> prices_;
  /// A price is the resource's time over `usual_time_`, squared so many times.
  int squarings_ = 0;
  double usual_time_ = 0;
  double depth_share_ = depth_shares.front();
  double depth_price_ = 0;
  mutable std::uint64_t work_ = 0;
  double work_of_pass_ = 0;
};

// Trees from one root must all move in every tick, so there each further tree costs more tasks.
std::size_t most_pieces_for(Op op) {
  if (takes_paths(op)) return 20'000;
  return has_root(op) ? 64 : 512;
}

std::vector<Forest> refine(const LinkGraph& graph, Packing& packing, std::size_t most_pieces,
                           double work_limit) {
  constexpr double worthwhile = 0.997;
  std::vector<Forest> forests;
  const auto keep_if_better = [&] {
    Forest packed = forest_of(graph, packing.pieces());
    if (forests.empty() || packed.seconds_per_byte < worthwhile * forests.back().seconds_per_byte) {
      forests.push_back(std::move(packed));
    }
  };
  const auto improve = [&](int first_squarings, double depth_share) {
    // Gentle prices would undo the trees along the rails.
    packing.balance(packing.is_from_one_root() ? steep_squarings - 1 : first_squarings, depth_share,
                    work_limit);
    keep_if_better();
  };

  if (packing.is_from_one_root()) keep_if_better();
  improve(0, depth_shares.front());
  while (2 * packing.pieces().size() <= most_pieces && packing.work() < work_limit / 3) {
    packing.split();
    improve(gentle_squarings, depth_shares.front());
  }
  for (const double depth_share : std::span(depth_shares).subspan(1)) {
    if (packing.work() < work_limit) improve(gentle_squarings, depth_share);
  }
  return forests;
}

}  // namespace

std::vector<Forest> pack_forests(const LinkGraph& graph, Op op, Rank root) {
  // About a third of a second, and some seconds more for 1,024 ranks.
  const double work_limit = 1e7 + 70.0 * graph.ranks() * graph.ranks();
  std::vector<Forest> forests;
  for (const double rank_depth_weight : rank_depth_weights) {
    Packing packing(graph, op, root, rank_depth_weight);
    std::ranges::move(refine(graph, packing, most_pieces_for(op), work_limit),
                      std::back_inserter(forests));
    if (takes_paths(op) || packing.work() > 0.8 * work_limit) break;
  }
  std::ranges::stable_sort(forests, std::greater<>(), &Forest::seconds_per_byte);
  return forests;
}

}  // namespace plait::synthesis

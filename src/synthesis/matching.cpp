// Kuhn's algorithm: each sender in turn looks for an augmenting path.
#include "synthesis/matching.hpp"

#include <utility>

namespace plait::synthesis {
namespace {

class Matcher {
 public:
  Matcher(const LinkGraph& graph, std::span<const int> edges)
      : graph_(graph),
        choices_(graph.ranks()),
        matched_(graph.ranks(), -1),
        seen_by_(graph.ranks(), -1) {
    for (const int edge : edges) {
      const Rank sender = graph.edge(edge).from;
      if (choices_[sender].empty()) senders_.push_back(sender);
      choices_[sender].push_back(edge);
    }
  }

  std::vector<int> match() && {
    for (const Rank sender : senders_) augment(sender, sender);
    std::erase(matched_, -1);
    return std::move(matched_);
  }

 private:
  // A free receiver is tried first, so that an earlier sender gives way only if it must.
  bool augment(Rank sender, Rank search) {
    for (const bool displaces : {false, true}) {
      for (const int edge : choices_[sender]) {
        const Rank receiver = graph_.edge(edge).to;
        if (matched_[receiver] >= 0) {
          if (!displaces || std::exchange(seen_by_[receiver], search) == search) continue;
          if (!augment(graph_.edge(matched_[receiver]).from, search)) continue;
        }
        matched_[receiver] = edge;
        return true;
      }
    }
    return false;
  }

  const LinkGraph& graph_;
  std::vector<Rank> senders_;
  /// By sender, its edges.
  std::vector<std::vector<int>> choices_;
  /// By receiver: its edge, and the last search that has visited it.
  std::vector<int> matched_;
  std::vector<Rank> seen_by_;
};

}  // namespace

std::vector<int> maximum_matching(const LinkGraph& graph, std::span<const int> edges) {
  return Matcher(graph, edges).match();
}

}  // namespace plait::synthesis

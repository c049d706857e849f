// One step of an algorithm: what this rank sends and receives before it goes on.
#pragma once

#include <map>
#include <vector>

#include "plait/fabric.hpp"

namespace plait {

/// Each move has its mirror image in the peer's exchange: `receive` answers `send`, and `offer`
/// answers `fetch`. A LaneScope runs the exchange, and supplies the handshakes.
class Exchange {
 public:
  struct Options {
    /// Where a link cannot reduce in flight, data lands this far beyond its target, and is reduced
    /// from there.
    Bytes detour = 0;
    /// Run the handshake even for a move of no bytes. A move in a repeat always has its handshake,
    /// so this must be set if the peer's side of the move may be in one.
    bool meet_when_empty = false;
    /// For a peer that changes with the iteration of a repeat: whether any of its links is posted.
    bool posted = false;
  };

  struct Move {
    Operand local;
    Operand remote;
    bool reads = false;
    bool reduces = false;
  };

  struct Partner {
    Peer peer;
    /// What this rank does in the peer's scratch.
    std::vector<Move> accesses{};
    /// What the peer does in this rank's.
    std::vector<Move> visits{};
  };

  Exchange() = default;
  explicit Exchange(Options options) : options_(options) {}

  /// Writes `from` to `remote` in the peer's scratch, or reduces it into that.
  Exchange& send(const Peer& peer, Operand remote, Operand from, bool reduces = false) {
    return add(peer, &Partner::accesses, {std::move(from), std::move(remote), false, reduces});
  }
  /// Lets the peer write `to`.
  Exchange& receive(const Peer& peer, Operand to, bool reduces = false) {
    return add(peer, &Partner::visits, {std::move(to), {}, false, reduces});
  }
  /// Reads `remote` in the peer's scratch into `to`.
  Exchange& fetch(const Peer& peer, Operand to, Operand remote) {
    return add(peer, &Partner::accesses, {std::move(to), std::move(remote), true});
  }
  /// Lets the peer read `from`.
  Exchange& offer(const Peer& peer, Operand from) {
    return add(peer, &Partner::visits, {std::move(from), {}, true});
  }

  const Options& options() const { return options_; }
  /// In the order of their first moves.
  const std::vector<Partner>& partners() const { return partners_; }

 private:
  Exchange& add(const Peer& peer, std::vector<Move> Partner::* list, Move move);

  Partner& partner_for(const Peer& peer);

  Options options_;
  std::vector<Partner> partners_;
  /// The index in `partners_` of each fixed peer beyond the first few. Those are searched in turn,
  /// which is quicker for a short list.
  std::map<Rank, std::size_t> places_;
};

/// The `reduces` argument of `send` and `receive`.
inline constexpr bool reducing = true;

}  // namespace plait

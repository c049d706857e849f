#include "backend_sim/shortcuts/period_skipper.hpp"

#include <algorithm>
#include <bit>

namespace plait::sim {
namespace {

/// In marks. Snapshots are taken at powers of two, so a job that never settles pays little.
constexpr std::uint64_t longest_period = 8;

}  // namespace

Skipper::Skipper(Stage& stage, std::deque<Feed>& feeds, int wires)
    : stage_(stage), feeds_(feeds), wires_(wires) {}

void Skipper::look_at_iteration() {
  const Feed::Progress pacer = stage_.pacer->progress();
  const std::tuple repeat{stage_.pacer->queue(), pacer.call, pacer.position.run};
  if (std::exchange(repeat_, repeat) != repeat) iterations_ = {};
  look(iterations_);
}

void Skipper::look(Search& search) {
  const std::uint64_t marks = ++search.marks;
  if (search.snapshot) {
    const std::int64_t periods = periods_ahead(*search.snapshot);
    if (periods > 0 && stage_.machine.fingerprint() == search.snapshot->fingerprint) {
      skip(*search.snapshot, periods);
      search = {};
      return;
    }
    if (marks - std::bit_floor(marks) >= longest_period) search.snapshot.reset();
  }
  if (std::has_single_bit(marks)) search.snapshot = take_snapshot();
}

Skipper::Snapshot Skipper::take_snapshot() const {
  Snapshot snapshot{now(), stage_.machine.fingerprint()};
  snapshot.feeds.reserve(feeds_.size());
  for (const Feed& feed : feeds_) snapshot.feeds.push_back(feed.progress());
  snapshot.busy.resize(wires_);
  for (WireId wire = 0; wire < wires_; ++wire) {
    snapshot.busy[wire] = stage_.machine.busy_time(wire) + busy_time(wire);
  }
  return snapshot;
}

/// How many more times all lanes can do what they have done since the snapshot.
std::int64_t Skipper::periods_ahead(const Snapshot& before) const {
  const Seconds period = now() - before.time;
  std::optional<std::int64_t> periods;
  auto earlier = before.feeds.begin();
  for (const Feed& feed : feeds_) {
    const Feed::Progress& then = *earlier++;
    const Feed::Progress here = feed.progress();
    if (here.position.run != then.position.run || here.position.step != then.position.step)
      return 0;
    const int calls = here.call - then.call;
    const std::int64_t iterations = here.position.iteration - then.position.iteration;
    if (calls == 0 && iterations == 0) continue;
    if (calls != 0 && iterations != 0) return 0;

    // The issuer must keep in step with the lane, or be ahead of it for good.
    const Seconds issuing = here.issued - then.issued;
    if (issuing > period || (issuing < period && here.issued_late != then.issued_late)) return 0;
    const std::int64_t room = calls != 0 ? (stage_.calls - 1 - here.call) / calls
                                         : feed.steady_iterations_left() / iterations;
    if (room <= 0) return 0;
    periods = std::min(periods.value_or(room), room);
  }
  return periods.value_or(0);
}

void Skipper::skip(const Snapshot& before, std::int64_t periods) {
  const auto times = static_cast<double>(periods);
  auto earlier = before.feeds.begin();
  for (Feed& feed : feeds_) {
    const Feed::Progress& then = *earlier++;
    const Feed::Progress here = feed.progress();
    feed.skip(static_cast<int>(periods * (here.call - then.call)),
              periods * (here.position.iteration - then.position.iteration),
              times * (here.issued - then.issued));
  }
  skipped_busy_.resize(wires_);
  for (WireId wire = 0; wire < wires_; ++wire) {
    const Seconds busy = stage_.machine.busy_time(wire) + skipped_busy_[wire];
    skipped_busy_[wire] += times * (busy - before.busy[wire]);
  }
  stage_.skipped += times * (now() - before.time);
}

}  // namespace plait::sim

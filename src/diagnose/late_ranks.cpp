// Finds ranks for which others wait. A rank may arrive late only because it was itself held up, so
// arrivals are no evidence. The work between a rank's calls is, beside that of ranks that do the
// same.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "diagnose/checks.hpp"

namespace plait::diagnose {
namespace {

/// Turns a median of absolute deviations into the standard deviation of a normal distribution.
constexpr double deviations_per_median = 1.48;

/// How late a rank began, its work before each call that it issues, and its work after the last.
using Stretches = std::vector<Seconds>;

/// Calls `visit` with the index of each event's stretch, and the event.
template <class Events, class Visit>
void for_each_stretch(Events& events, Visit visit) {
  std::size_t stretch = 1;
  for (auto& event : events) {
    visit(stretch, event);
    if (event.kind == Event::Kind::issue) ++stretch;
  }
}

Stretches stretches_of(const Timeline& timeline) {
  Stretches work{timeline.begin};
  for_each_stretch(timeline.events, [&](std::size_t stretch, const Event& event) {
    work.resize(stretch + 1);
    work[stretch] += event.work();
  });
  return work;
}

Seconds sum_of(const Stretches& work) { return std::reduce(work.begin() + 1, work.end()); }

/// Ranks do the same if they are of one pipeline stage, and make the same calls in the same order.
std::vector<std::vector<Rank>> sets_of_peers(const Profile& profile) {
  const std::map<Rank, int> stages = pipeline_stages(profile);
  std::map<std::vector<int>, std::vector<Rank>> by_program;
  for (const auto& [rank, timeline] : profile.timelines) {
    std::vector<int> program{stages.at(rank)};
    for (const Event& event : timeline.events) {
      if (event.kind != Event::Kind::issue) continue;
      const MeasuredCall& call = profile.calls[event.call];
      program.insert(program.end(), {static_cast<int>(call.op()), profile.group_of(call).size()});
    }
    if (program.size() > 1) by_program[program].push_back(rank);
  }
  std::vector<std::vector<Rank>> sets;
  for (auto& [program, ranks] : by_program) {
    if (ranks.size() > 1) sets.push_back(std::move(ranks));
  }
  return sets;
}

double deviation_of(std::vector<double> values) {
  const double middle = lower_median(values);
  for (double& value : values) value = -std::abs(value - middle);
  return -lower_median(std::move(values)) * deviations_per_median;
}

/// Ranks that do the same, with what is usual among them and how much they differ by chance.
class Peers {
 public:
  Peers(std::vector<Rank> ranks, const Profile& profile, const Cluster& cluster)
      : ranks_(std::move(ranks)) {
    for (const Rank rank : ranks_) work_.push_back(stretches_of(profile.timelines.at(rank)));
    have_kernels_ = std::ranges::all_of(
        ranks_, [&](Rank rank) { return profile.timelines.at(rank).has_kernels; });
    discount_clocks(cluster);
    std::vector<double> column(ranks_.size());
    for (std::size_t stretch = 0; stretch < work_.front().size(); ++stretch) {
      for (std::size_t peer = 0; peer < size(); ++peer) column[peer] = work_[peer][stretch];
      median_.push_back(lower_median(column));
      deviations_.push_back(size() < 4 ? 0 : deviation_of(column));
    }
    for (std::size_t peer = 0; peer < size(); ++peer) excuse_delays(profile, peer);
    for (std::size_t peer = 0; peer < size(); ++peer) column[peer] = sum_of(work_[peer]);
    usual_total_ = lower_median(column);
    total_deviation_ = size() < 4 ? 0 : deviation_of(column);
    jitter_ = find_jitter();
  }

  std::size_t size() const { return ranks_.size(); }
  const std::vector<Rank>& ranks() const { return ranks_; }
  const Stretches& work(std::size_t peer) const { return work_[peer]; }
  /// Of two ranks, each is held against the other.
  const Stretches& usual(std::size_t peer) const { return size() == 2 ? work_[1 - peer] : median_; }
  Seconds usual_total() const { return usual_total_; }

  bool is_slow_throughout(std::size_t peer) const {
    const Stretches& others = usual(peer);
    const double by_chance =
        jitter_ *
        std::sqrt(std::inner_product(others.begin() + 1, others.end(), others.begin() + 1, 0.0));
    return sum_of(work_[peer]) - usual_total_ >
           std::max({natural_spread() * usual_total_, 5 * by_chance, 5 * total_deviation_});
  }

  /// The stretch in which the rank lost most, if that is more than chance explains.
  std::optional<std::size_t> find_stall(std::size_t peer, Seconds step) const {
    const Stretches& others = usual(peer);
    const Seconds lost_in_all = sum_of(work_[peer]) - usual_total_;
    std::optional<std::size_t> worst;
    Seconds most = std::max(200e-6, 0.002 * step);
    for (std::size_t stretch = 0; stretch < others.size(); ++stretch) {
      const Seconds lost = work_[peer][stretch] - others[stretch];
      // Where a rank's kernels are unknown, its beginning is counted back from the end of its step.
      const Seconds counted_back = have_kernels_ ? 0 : others.back();
      const Seconds scale = stretch == 0 ? counted_back : others[stretch];
      const Seconds by_chance = std::max({7 * jitter_ * scale, 8 * deviations_[stretch],
                                          stretch == 0 ? 0 : natural_spread() * scale});
      // A call that had to queue moves work from one stretch to another, and loses none.
      if (lost <= std::max(most, by_chance) || (stretch > 0 && lost_in_all < lost / 2)) continue;
      most = lost;
      worst = stretch;
    }
    return worst;
  }

 private:
  /// Servers' clocks may differ by too little to be noticed. So where a server has enough of the
  /// peers, a rank's beginning is held against theirs.
  void discount_clocks(const Cluster& cluster) {
    std::map<int, std::vector<double>> begins;
    for (std::size_t peer = 0; peer < size(); ++peer) {
      begins[cluster.place(ranks_[peer]).server].push_back(work_[peer].front());
    }
    if (std::ranges::any_of(begins, [](const auto& server) { return server.second.size() < 3; }))
      return;
    for (std::size_t peer = 0; peer < size(); ++peer) {
      work_[peer].front() -= lower_median(begins[cluster.place(ranks_[peer]).server]);
    }
  }

  /// A delay costs nothing if a rank that was not profiled came later still.
  void excuse_delays(const Profile& profile, std::size_t peer) {
    const auto excuse = [&](std::size_t stretch, Seconds& allowed) {
      const Seconds excused = std::clamp(work_[peer][stretch] - median_[stretch], 0.0, allowed);
      work_[peer][stretch] -= excused;
      allowed -= excused;
    };
    for_each_stretch(profile.timelines.at(ranks_[peer]).events,
                     [&](std::size_t stretch, const Event& event) {
                       if (event.kind != Event::Kind::issue) return;
                       Seconds allowed = profile.calls[event.call].absent_wait;
                       if (stretch == 1) excuse(0, allowed);
                       excuse(stretch, allowed);
                     });
  }

  /// Healthy NPUs differ in speed too, so that much is allowed, unless the peers agree far better.
  double natural_spread() const {
    if (size() < 4 || usual_total_ == 0) return 0.05;
    return std::clamp(30 * total_deviation_ / usual_total_, 0.01, size() < 8 ? 0.05 : 0.04);
  }

  /// The relative deviation of a stretch's length, once each rank's own pace is taken out.
  double find_jitter() const {
    std::vector<double> errors;
    const Seconds shortest = 0.2 * usual_total_ / static_cast<double>(median_.size());
    for (std::size_t peer = 0; peer < size(); ++peer) {
      std::vector<double> ratios;
      for (std::size_t stretch = 1; stretch < median_.size(); ++stretch) {
        const Seconds others = usual(peer)[stretch];
        if (others > shortest) ratios.push_back(work_[peer][stretch] / others);
      }
      const double pace = ratios.empty() ? 0 : lower_median(ratios);
      if (pace == 0) continue;
      for (const double ratio : ratios) errors.push_back(std::abs(ratio / pace - 1));
    }
    if (errors.empty()) return 0;
    // Two thirds of a normal distribution lie within one deviation.
    const auto edge = errors.begin() + (std::ssize(errors) - 1) * 2 / 3;
    std::ranges::nth_element(errors, edge);
    return *edge;
  }

  std::vector<Rank> ranks_;
  std::vector<Stretches> work_;
  Stretches median_;
  /// Among the peers, for each stretch and for their sum. They are 0 if the peers are too few.
  Stretches deviations_;
  Seconds total_deviation_ = 0;
  Seconds usual_total_ = 0;
  double jitter_ = 0;
  bool have_kernels_ = false;
};

/// Cuts each of the rank's stretches down to the usual length.
Mend catching_up(Rank rank, const Stretches& work, const Stretches& usual) {
  return [=](Times& times) {
    Timeline& timeline = times.timelines.at(rank);
    timeline.begin -= std::clamp(work.front() - usual.front(), 0.0, timeline.begin);
    for_each_stretch(timeline.events, [&](std::size_t stretch, Event& event) {
      if (work[stretch] <= usual[stretch]) return;
      event.compute *= usual[stretch] / work[stretch];
      event.idle *= usual[stretch] / work[stretch];
    });
  };
}

std::string describe_stall(const Profile& profile, const Peers& peers, std::size_t peer,
                           std::size_t stall) {
  const Seconds own = peers.work(peer)[stall];
  const Seconds usual = peers.usual(peer)[stall];
  if (stall == 0) return fmt::format("It began the step {} after", time_text(own - usual));
  std::string place = "After its last call";
  for_each_stretch(profile.timelines.at(peers.ranks()[peer]).events, [&](std::size_t stretch,
                                                                         const Event& event) {
    if (stretch != stall || event.kind != Event::Kind::issue) return;
    place = fmt::format("Before its call {}, the {},", stall, describe_call(profile, event.call));
  });
  return fmt::format("{} it worked for {}, against {} on", place, time_text(own), time_text(usual));
}

Finding finding_for(const Profile& profile, const Peers& peers, std::size_t peer,
                    std::optional<std::size_t> stall) {
  constexpr const char* check_npu =
      "Check that the rank gets no more work than the others. If not, look at its NPU's clock, "
      "temperature and errors with npu-smi.";
  constexpr const char* check_host =
      "Look at this rank's host: its data loading, garbage collection and logging, and what else "
      "runs on its cores. CPU_AFFINITY_CONF binds it to cores.";
  const Rank rank = peers.ranks()[peer];
  std::vector<Rank> others = peers.ranks();
  std::erase(others, rank);
  const Seconds total = sum_of(peers.work(peer));
  const Seconds lost =
      stall ? peers.work(peer)[*stall] - peers.usual(peer)[*stall] : total - peers.usual_total();
  const std::string lead = stall ? describe_stall(profile, peers, peer, *stall)
                                 : fmt::format("Between its calls it took {}, against {} on",
                                               time_text(total), time_text(peers.usual_total()));
  Finding finding{FindingKind::late_rank,
                  fmt::format("rank {}", rank),
                  {rank},
                  fmt::format("{} {}, with the same calls.", lead, describe_ranks(others)),
                  fmt::format("{} {}", check_host, check_npu)};

  std::vector<double> computes;
  for (const Rank other : others) {
    if (const auto computing = profile.timelines.at(other).computing)
      computes.push_back(*computing);
  }
  if (const auto own = profile.timelines.at(rank).computing; own && !computes.empty()) {
    const Seconds usual = lower_median(computes);
    const bool is_npu = stall != 0 && *own - usual > lost / 2;
    finding.evidence +=
        fmt::format(" Its kernels took {} against {}, so {}.", time_text(*own), time_text(usual),
                    is_npu ? "the time went into compute" : "its NPU waited for the host");
    finding.remedy = is_npu ? check_npu : check_host;
  }
  return finding;
}

}  // namespace

Candidates find_late_ranks(const Context& context) {
  const Profile& profile = context.profile;
  CandidatesByLoss by_loss;
  for (std::vector<Rank>& ranks : sets_of_peers(profile)) {
    const Peers peers(std::move(ranks), profile, context.model.cluster());
    for (std::size_t peer = 0; peer < peers.size(); ++peer) {
      const Stretches& work = peers.work(peer);
      const Stretches& usual = peers.usual(peer);
      std::optional<std::size_t> stall = peers.find_stall(peer, profile.measured);
      const Seconds stalled = stall ? work[*stall] - usual[*stall] : 0;
      const Seconds throughout =
          peers.is_slow_throughout(peer) ? sum_of(work) - peers.usual_total() : 0;
      if (!stall && throughout == 0) continue;
      if (stalled < throughout / 2) stall.reset();
      by_loss.emplace(std::max(stalled, throughout),
                      Candidate{finding_for(profile, peers, peer, stall),
                                catching_up(peers.ranks()[peer], work, usual)});
    }
  }
  return worst_of(std::move(by_loss));
}

}  // namespace plait::diagnose

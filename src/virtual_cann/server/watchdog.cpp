#include "virtual_cann/server/watchdog.hpp"

#include <algorithm>

#include "core/base/log.hpp"
#include "virtual_cann/server/calls.hpp"
#include "virtual_cann/server/descriptions.hpp"

namespace plait::cann {
namespace {

using namespace std::chrono_literals;

// A wait that looks stuck fails only after this long, since a thread that has not called the
// runtime yet may still supply what it needs.
constexpr auto deadlock_grace = 1500ms;
constexpr auto time_to_warn = 30s;
// A ProcessStalled holds for so long. That is less than the grace, so a stale one fails nothing.
constexpr auto stall_lifetime = 1s;

struct WaitAnalysis {
  Wait* wait = nullptr;
  std::vector<MissingWork> missing_work{};
  /// Set if the wait is for a communicator's members, which any process might yet supply.
  const Communicator* forming = nullptr;
  /// What fails if the wait does.
  std::vector<std::shared_ptr<Communicator>> comms{};
  std::vector<std::string> lines{};
  bool can_end = false;
};

bool never_comes(const MissingWork& missing) { return missing.left || missing.host->process->gone; }

class Watchdog {
 public:
  Watchdog(World& world, Communicators& comms, const JobProcesses& job)
      : world_(world), comms_(comms), job_(job) {}

  void watch(std::list<Wait>& waits) {
    for (Wait& wait : waits) analyses_.push_back(analyse(wait));
    const auto is_active = [this](const Process& process) {
      // A launcher such as torchrun may have counted the devices, but is no rank.
      const bool is_rank = process.rank >= 0 || !process.hosts.empty();
      return is_rank && !process.gone && !process.idle && !is_stalled(process);
    };
    some_process_is_active_ =
        std::ranges::any_of(job_.processes, is_active) || some_rank_is_to_come();
    find_waits_that_can_end();
    bool due = false;
    for (WaitAnalysis& one : analyses_) {
      Wait& wait = *one.wait;
      if (one.can_end) {
        wait.stuck_since.reset();
        warn_if_long(one);
        continue;
      }
      if (!wait.stuck_since) wait.stuck_since = now_;
      due |= now_ - *wait.stuck_since >= deadlock_grace ||
             std::ranges::any_of(one.missing_work, never_comes);
    }
    if (due) fail_stuck_waits();
  }

 private:
  WaitAnalysis analyse(Wait& wait) {
    WaitAnalysis one{&wait};
    if (!wait.description.empty()) one.lines = {wait.description};
    if (const auto* mark = std::get_if<std::shared_ptr<Mark>>(&wait.goal)) {
      PendingWork work(world_, true);
      work.add(**mark);
      one.missing_work = work.missing();
      for (const MissingWork& missing : one.missing_work) {
        if (missing.step == nullptr || !missing.step->comm) continue;
        if (one.comms.empty() || one.comms.back() != missing.step->comm)
          one.comms.push_back(missing.step->comm);
      }
      return one;
    }
    if (const auto* window = std::get_if<RegisterWindow>(&wait.goal)) {
      one.comms = {comms_.at(window->comm)};
      return lacking(std::move(one), comms_.awaited_peers(*window));
    }
    const auto* connect = std::get_if<Connect>(&wait.goal);
    one.comms = {
        comms_.at(connect != nullptr ? connect->comm : std::get<AwaitMembers>(wait.goal).comm)};
    const Communicator& comm = *one.comms[0];
    std::vector<Rank> awaited;
    if (connect != nullptr) awaited = comms_.awaited_peers(wait.caller.host(), *connect);
    for (Rank rank = 0; connect == nullptr && rank < comm.size(); ++rank) {
      if (!comm.members[rank].joined) awaited.push_back(rank);
    }
    if (connect == nullptr && !comm.is_sub) {
      one.forming = &comm;
      one.lines = {fmt::format("{} is still without {}", describe(comm), describe_ranks(awaited))};
      if (!job_.open && job_.expected == 0 && comm.joined == 1) {
        one.lines.emplace_back(
            "if those are other processes, start them all with `plait run -n` or mpirun");
      }
      return one;
    }
    return lacking(std::move(one), awaited);
  }

  // Notes that the wait needs these ranks of its communicator.
  static WaitAnalysis lacking(WaitAnalysis one, const std::vector<Rank>& awaited) {
    const Communicator& comm = *one.comms[0];
    for (const Rank rank : awaited) {
      one.missing_work.push_back({comm.members[rank].host, comm.members[rank].left, rank});
    }
    return one;
  }

  // A wait can end if every host that it needs is running, or is itself in a wait that can end.
  void find_waits_that_can_end() {
    for (bool spread = true; spread;) {
      spread = false;
      for (WaitAnalysis& one : analyses_) {
        const auto may_come = [this](const MissingWork& missing) {
          return !never_comes(missing) && is_alive(*missing.host);
        };
        if (one.can_end || !std::ranges::all_of(one.missing_work, may_come)) continue;
        if (one.forming != nullptr && !somebody_may_join(one)) continue;
        one.can_end = spread = true;
        const Caller& caller = one.wait->caller;
        awake_.insert(&caller.process);
        threads_that_resume_.insert(&caller.thread);
        hosts_that_resume_.insert(&caller.host());
      }
    }
  }

  bool is_stalled(const Process& process) const {
    return !process.gone && now_ - process.stalled_at < stall_lifetime;
  }

  // It may be starting up, or never use the runtime and talk to the others by other means.
  bool some_rank_is_to_come() const {
    std::set<int> known = job_.exited;
    for (const Process& process : job_.processes) {
      if (process.greeted && process.rank >= 0) known.insert(process.rank);
    }
    return std::cmp_less(known.size(), job_.expected);
  }

  // A stalled process may wait outside the simulator, as in a store, where any other can wake it.
  bool is_awake(const Process& process) const {
    if (process.gone) return false;
    if (awake_.contains(&process)) return true;
    if (process.idle) return false;
    return !is_stalled(process) || some_process_is_active_ || !awake_.empty();
  }

  bool is_alive(const Host& host) const {
    if (!is_awake(*host.process)) return false;
    if (hosts_that_resume_.contains(&host) || is_running(host)) return true;
    std::set<Thread*> threads = host.drivers;
    threads.insert(host.newest);
    threads.erase(nullptr);
    // If no thread is known to serve the host, any other thread of the process may take over.
    return threads.empty() || std::ranges::any_of(threads, [this](const Thread* thread) {
             return !thread->blocked || threads_that_resume_.contains(thread);
           });
  }

  bool somebody_may_join(const WaitAnalysis& one) const {
    const Communicator& comm = *one.forming;
    std::map<const Process*, int> members_in;
    for (const Member& member : comm.members) {
      if (member.joined) ++members_in[member.host->process];
    }
    const bool one_rank_each = comm.size() <= job_.expected;
    std::map<int, int> runs_of;
    for (const Process& process : job_.processes) {
      if (!process.greeted) continue;
      ++runs_of[process.rank];
      const bool spent = one_rank_each && members_in.contains(&process);
      if (is_awake(process) && !spent) return true;
    }
    // A script may run one program after another. A rank that has connected fewer times than the
    // waiter may therefore still come, unless it has exited.
    const int run = std::max(1, runs_of[one.wait->caller.process.rank]);
    for (int rank = 0; rank < job_.expected; ++rank) {
      if (runs_of[rank] < run && !job_.exited.contains(rank)) return true;
    }
    if (job_.expected > 0) return false;
    const auto is_threaded = [](const auto& entry) { return entry.second > 1; };
    if (!job_.open || std::ranges::any_of(members_in, is_threaded)) return false;
    const Member& waiter = comm.members[comm.rank_on(one.wait->caller.host().device)];
    return now_ - one.wait->since < std::chrono::duration<double>(waiter.connect_timeout);
  }

  std::string state_of(const MissingWork& missing) const {
    if (missing.host->process->gone) return "has exited";
    if (missing.left) return "has destroyed the communicator";
    if (is_stalled(*missing.host->process)) return "is waiting itself";
    if (is_alive(*missing.host)) return "is busy";
    const auto waits = [&](const WaitAnalysis& one) {
      return &one.wait->caller.host() == missing.host;
    };
    return std::ranges::any_of(analyses_, waits) ? "is waiting itself" : "has no thread that runs";
  }

  std::string explain(const WaitAnalysis& one, const MissingWork& missing) const {
    if (missing.step == nullptr && one.comms.empty())
      return "a host waits for an event that is never recorded";
    if (missing.step != nullptr && missing.rank == no_peer) {
      return fmt::format("{}; device {} {}", describe_wait(*missing.queue, *missing.step),
                         missing.host->device, state_of(missing));
    }
    const Communicator& comm = missing.step != nullptr ? *missing.step->comm : *one.comms[0];
    const Caller& caller = one.wait->caller;
    const Rank rank =
        comm.rank_on((missing.step != nullptr ? *missing.queue->host : caller.host()).device);
    const LiveCall* call =
        missing.step != nullptr ? missing.step->call.get() : caller.thread.call.get();
    return fmt::format(
        "rank {} waits for rank {} in {}; rank {} {}", rank, missing.rank,
        call != nullptr ? describe(*call) : fmt::format("setting up links on {}", describe(comm)),
        missing.rank, state_of(missing));
  }

  // A line for each rank and the rank that it needs: about its earliest call, if it can.
  std::vector<std::string> explain(const WaitAnalysis& one) const {
    const auto weight = [](const MissingWork& missing) {
      return std::pair(missing.rank == no_peer, missing.step != nullptr ? missing.step->number : 0);
    };
    std::map<std::pair<Rank, Rank>, const MissingWork*> earliest;
    for (const MissingWork& missing : one.missing_work) {
      const Host& waiter =
          missing.queue != nullptr ? *missing.queue->host : one.wait->caller.host();
      const MissingWork*& kept = earliest[{waiter.device, missing.host->device}];
      if (kept == nullptr || weight(missing) < weight(*kept)) kept = &missing;
    }
    std::vector<std::string> lines = one.lines;
    for (const auto& [pair, missing] : earliest) lines.push_back(explain(one, *missing));
    return lines;
  }

  // Whether it is an operator's wait, for a rank that waits outside the simulator.
  bool may_be_artefact(const WaitAnalysis& one) const {
    const auto waits_outside = [this](const MissingWork& missing) {
      const Process& process = *missing.host->process;
      const auto is_blocked = [](const auto& entry) { return entry.second.blocked; };
      return is_stalled(process) && std::ranges::none_of(process.threads, is_blocked);
    };
    return one.wait->caller.thread.is_looking_ahead &&
           std::ranges::any_of(one.missing_work, waits_outside);
  }

  std::vector<std::string> lines_of_stalls() const {
    std::map<std::string, std::vector<Rank>> ranks_at;
    for (const Process& process : job_.processes) {
      if (is_stalled(process) && process.rank >= 0 && !process.stalled_line.empty()) {
        ranks_at[process.stalled_line].push_back(process.rank);
      }
    }
    std::vector<std::string> lines;
    lines.reserve(ranks_at.size());
    for (const auto& [line, ranks] : ranks_at) {
      lines.push_back(
          fmt::format("the program is at {} on global {}", line, describe_ranks(ranks)));
    }
    return lines;
  }

  // With many ranks on few cores, the last may be long in coming although all make headway. That is
  // so while fewer and fewer are missing.
  void warn_if_long(const WaitAnalysis& one) {
    Wait& wait = *one.wait;
    const std::size_t missing = one.forming != nullptr ? one.forming->size() - one.forming->joined
                                                       : one.missing_work.size();
    if (std::exchange(wait.last_missing, missing) > missing) wait.last_progress = now_;
    const bool is_worker = wait.caller.thread.issuer && !wait.caller.thread.is_looking_ahead;
    if (is_worker || now_ - wait.last_progress < time_to_warn) return;
    if (std::exchange(wait.warned, true) || std::exchange(warned_, true)) return;
    log::warn("{}", as_report(fmt::format("still waiting after {} s", time_to_warn.count()),
                              explain(one)));
  }

  void fail_stuck_waits() {
    std::erase_if(analyses_, [](const WaitAnalysis& one) { return one.can_end; });
    std::vector<std::string> lines;
    std::set<std::shared_ptr<Communicator>> comms;
    for (const WaitAnalysis& one : analyses_) {
      std::ranges::move(explain(one), std::back_inserter(lines));
      comms.insert(one.comms.begin(), one.comms.end());
    }
    std::ranges::sort(lines);
    std::ranges::move(lines_of_stalls(), std::back_inserter(lines));
    if (std::ranges::any_of(analyses_, [this](const auto& one) { return may_be_artefact(one); })) {
      lines.emplace_back(
          "a PyTorch operator waits here for its stream, where an NPU's host would go on. If the "
          "other rank waits only for what this host does next, NPUs would not deadlock");
    }
    for (const auto& comm : comms) {
      for (const auto& [place, meeting] : comm->collectives) {
        if (auto mismatch = disagreement(*meeting)) lines.insert(lines.begin(), *mismatch);
      }
    }
    const WorkFailure failure{Status::timeout,
                              as_report("deadlock: these waits can never end", lines)};
    for (const auto& comm : comms) world_.fail(*comm, failure);
    for (const WaitAnalysis& one : analyses_) {
      const auto* mark = std::get_if<std::shared_ptr<Mark>>(&one.wait->goal);
      if (mark == nullptr || (*mark)->reached) continue;
      if ((*mark)->position) world_.fail(world_.queue((*mark)->position->queue), failure);
      (*mark)->reached = true;
      (*mark)->failure = failure;
    }
  }

  World& world_;
  Communicators& comms_;
  const JobProcesses& job_;
  RealTime now_ = std::chrono::steady_clock::now();
  std::vector<WaitAnalysis> analyses_;
  std::set<const Process*> awake_;
  std::set<const Thread*> threads_that_resume_;
  std::set<const Host*> hosts_that_resume_;
  bool some_process_is_active_ = false;
  bool warned_ = false;
};

}  // namespace

void watch(World& world, Communicators& comms, const JobProcesses& job, std::list<Wait>& waits) {
  Watchdog(world, comms, job).watch(waits);
}

void watch_poll(World& world, Communicators& comms, const JobProcesses& job,
                const std::list<Wait>& waits, const Caller& caller,
                const std::shared_ptr<Mark>& mark) {
  if (PendingWork work(world); work.add(*mark) || !never_comes(work.missing().front())) return;
  std::list<Wait> all = waits;
  all.push_back({caller, {}, mark});
  watch(world, comms, job, all);
}

}  // namespace plait::cann

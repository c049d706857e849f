#include "virtual_cann/server/watchdog.hpp"

#include <algorithm>

#include "core/base/log.hpp"
#include "virtual_cann/server/calls.hpp"
#include "virtual_cann/server/descriptions.hpp"

namespace plait::cann {
namespace {

using namespace std::chrono_literals;

// A thread that has not shown itself yet has this long to come to the rescue.
constexpr auto time_to_despair = 1500ms;
constexpr auto time_to_warn = 30s;

struct Case {
  Wait* wait = nullptr;
  std::vector<Lack> lacks{};
  /// For the creation of a communicator, whose absent members could be anybody.
  const Communicator* forming = nullptr;
  /// What fails if the wait does.
  std::vector<std::shared_ptr<Communicator>> comms{};
  std::vector<std::string> lines{};
  bool hopeful = false;
};

bool is_final(const Lack& lack) { return lack.left || lack.host->process->gone; }

class Watchdog {
 public:
  Watchdog(World& world, Communicators& comms, const Roster& roster)
      : world_(world), comms_(comms), roster_(roster) {}

  void watch(std::list<Wait>& waits) {
    for (Wait& wait : waits) cases_.push_back(open_case(wait));
    spread_hope();
    bool due = false;
    for (Case& one : cases_) {
      Wait& wait = *one.wait;
      if (one.hopeful) {
        wait.hopeless_since.reset();
        warn_if_long(one);
        continue;
      }
      if (!wait.hopeless_since) wait.hopeless_since = now_;
      due |= now_ - *wait.hopeless_since >= time_to_despair ||
             std::ranges::any_of(one.lacks, is_final);
    }
    if (due) fail_the_hopeless();
  }

 private:
  Case open_case(Wait& wait) {
    Case one{&wait};
    if (!wait.description.empty()) one.lines = {wait.description};
    if (const auto* mark = std::get_if<std::shared_ptr<Mark>>(&wait.goal)) {
      Closure closure(world_, true);
      closure.add(**mark);
      one.lacks = closure.lacks();
      for (const Lack& lack : one.lacks) {
        if (lack.step != nullptr && lack.step->comm) one.comms.push_back(lack.step->comm);
      }
      return one;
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
      one.lines = {
          fmt::format("communicator '{}' is still without {}", comm.name, describe_ranks(awaited))};
      if (!roster_.open && roster_.expected == 0 && comm.joined == 1) {
        one.lines.emplace_back(
            "if those are other processes, start them all with `plait run -n` or mpirun");
      }
      return one;
    }
    for (const Rank rank : awaited) {
      one.lacks.push_back({comm.members[rank].host, comm.members[rank].left, rank});
    }
    return one;
  }

  // A wait has hope if everybody that it needs is running, or is in a wait that has hope.
  void spread_hope() {
    for (bool spread = true; spread;) {
      spread = false;
      for (Case& one : cases_) {
        const auto may_come = [this](const Lack& lack) {
          return !is_final(lack) && is_alive(*lack.host);
        };
        if (one.hopeful || !std::ranges::all_of(one.lacks, may_come)) continue;
        if (one.forming != nullptr && !somebody_may_join(one)) continue;
        one.hopeful = spread = true;
        const Caller& caller = one.wait->caller;
        awake_.insert(&caller.process);
        hopeful_threads_.insert(&caller.thread);
        hopeful_hosts_.insert(&caller.host());
      }
    }
  }

  bool is_awake(const Process& process) const {
    return !process.gone && (!process.dormant || awake_.contains(&process));
  }

  bool is_alive(const Host& host) const {
    if (!is_awake(*host.process)) return false;
    if (hopeful_hosts_.contains(&host) || is_running(host)) return true;
    std::set<Thread*> threads = host.drivers;
    threads.insert(host.newest);
    threads.erase(nullptr);
    // With none of them left, any other thread of the process may take over.
    return threads.empty() || std::ranges::any_of(threads, [this](const Thread* thread) {
             return !thread->blocked || hopeful_threads_.contains(thread);
           });
  }

  bool somebody_may_join(const Case& one) const {
    const Communicator& comm = *one.forming;
    std::map<const Process*, int> members_in;
    for (const Member& member : comm.members) {
      if (member.joined) ++members_in[member.host->process];
    }
    const bool one_rank_each = comm.size() <= roster_.expected;
    std::map<int, int> runs_of;
    for (const Process& process : roster_.processes) {
      if (!process.greeted) continue;
      ++runs_of[process.rank];
      const bool spent = one_rank_each && members_in.contains(&process);
      if (is_awake(process) && !spent) return true;
    }
    // A script may run one program after another, so a rank is yet to come if it is a run behind.
    const int run = std::max(1, runs_of[one.wait->caller.process.rank]);
    for (int rank = 0; rank < roster_.expected; ++rank) {
      if (runs_of[rank] < run && !roster_.exited.contains(rank)) return true;
    }
    if (roster_.expected > 0) return false;
    const auto is_threaded = [](const auto& entry) { return entry.second > 1; };
    if (!roster_.open || std::ranges::any_of(members_in, is_threaded)) return false;
    const Member& waiter = comm.members[comm.rank_on(one.wait->caller.host().device)];
    return now_ - one.wait->since < std::chrono::duration<double>(waiter.connect_timeout);
  }

  std::string fate_of(const Lack& lack) const {
    if (lack.host->process->gone) return "has exited";
    if (lack.left) return "has destroyed the communicator";
    if (is_alive(*lack.host)) return "is busy";
    const auto waits = [&](const Case& one) { return &one.wait->caller.host() == lack.host; };
    return std::ranges::any_of(cases_, waits) ? "is waiting itself" : "has no thread that runs";
  }

  std::string explain(const Case& one, const Lack& lack) const {
    if (lack.step == nullptr && one.comms.empty())
      return "a host waits for an event that is never recorded";
    if (lack.step != nullptr && lack.rank == no_peer) {
      return fmt::format("{}; device {} {}", describe_wait(*lack.queue, *lack.step),
                         lack.host->device, fate_of(lack));
    }
    const Communicator& comm = lack.step != nullptr ? *lack.step->comm : *one.comms[0];
    const Caller& caller = one.wait->caller;
    const Rank rank =
        comm.rank_on((lack.step != nullptr ? *lack.queue->host : caller.host()).device);
    const LiveCall* call = lack.step != nullptr ? lack.step->call.get() : caller.thread.call.get();
    return fmt::format("rank {} waits for rank {} in {}; rank {} {}", rank, lack.rank,
                       call != nullptr
                           ? describe(*call)
                           : fmt::format("setting up links on communicator '{}'", comm.name),
                       lack.rank, fate_of(lack));
  }

  // A line for each rank and the rank that it needs: about its earliest call, if it can.
  std::vector<std::string> explain(const Case& one) const {
    const auto weight = [](const Lack& lack) {
      return std::pair(lack.rank == no_peer, lack.step != nullptr ? lack.step->number : 0);
    };
    std::map<std::pair<Rank, Rank>, const Lack*> earliest;
    for (const Lack& lack : one.lacks) {
      const Host& needy = lack.queue != nullptr ? *lack.queue->host : one.wait->caller.host();
      const Lack*& kept = earliest[{needy.device, lack.host->device}];
      if (kept == nullptr || weight(lack) < weight(*kept)) kept = &lack;
    }
    std::vector<std::string> lines = one.lines;
    for (const auto& [pair, lack] : earliest) lines.push_back(explain(one, *lack));
    return lines;
  }

  void warn_if_long(const Case& one) {
    Wait& wait = *one.wait;
    if (wait.caller.thread.issuer || now_ - wait.since < time_to_warn) return;
    if (std::exchange(wait.warned, true) || std::exchange(warned_, true)) return;
    log::warn("{}", as_report(fmt::format("still waiting after {} s", time_to_warn.count()),
                              explain(one)));
  }

  void fail_the_hopeless() {
    std::erase_if(cases_, [](const Case& one) { return one.hopeful; });
    std::vector<std::string> lines;
    std::set<std::shared_ptr<Communicator>> comms;
    for (const Case& one : cases_) {
      std::ranges::move(explain(one), std::back_inserter(lines));
      comms.insert(one.comms.begin(), one.comms.end());
    }
    std::ranges::sort(lines);
    for (const auto& comm : comms) {
      for (const auto& [place, meeting] : comm->collectives) {
        if (auto mismatch = disagreement(*meeting)) lines.insert(lines.begin(), *mismatch);
      }
    }
    const Failure failure{Status::timeout, as_report("deadlock: these waits can never end", lines)};
    for (const auto& comm : comms) world_.fail(*comm, failure);
    for (const Case& one : cases_) {
      const auto* mark = std::get_if<std::shared_ptr<Mark>>(&one.wait->goal);
      if (mark == nullptr || (*mark)->reached) continue;
      if ((*mark)->position) world_.fail(world_.queue((*mark)->position->queue), failure);
      (*mark)->reached = true;
      (*mark)->failure = failure;
    }
  }

  World& world_;
  Communicators& comms_;
  const Roster& roster_;
  RealTime now_ = std::chrono::steady_clock::now();
  std::vector<Case> cases_;
  std::set<const Process*> awake_;
  std::set<const Thread*> hopeful_threads_;
  std::set<const Host*> hopeful_hosts_;
  bool warned_ = false;
};

}  // namespace

void watch(World& world, Communicators& comms, const Roster& roster, std::list<Wait>& waits) {
  Watchdog(world, comms, roster).watch(waits);
}

void watch_poll(World& world, Communicators& comms, const Roster& roster,
                const std::list<Wait>& waits, const Caller& caller,
                const std::shared_ptr<Mark>& mark) {
  if (Closure closure(world); closure.add(*mark) || !is_final(closure.lacks().front())) return;
  std::list<Wait> all = waits;
  all.push_back({caller, {}, mark});
  watch(world, comms, roster, all);
}

}  // namespace plait::cann

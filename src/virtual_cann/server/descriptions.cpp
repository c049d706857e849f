#include "virtual_cann/server/descriptions.hpp"

#include <algorithm>

#include "core/fabric/call.hpp"
#include "core/text/units.hpp"

namespace plait::cann {

std::string describe(const Process& process) {
  return process.rank < 0 ? "the program" : fmt::format("process {}", process.rank);
}

std::string describe(const Communicator& comm) {
  const std::string name = fmt::format("communicator '{}'", comm.name);
  return comm.group.empty() ? name : fmt::format("{} ({})", name, comm.group);
}

std::string describe(const LiveCall& call) {
  const Signature& signature = call.signature;
  const std::string& line = call.description.line;
  const std::string where =
      fmt::format("on {}{}{}", describe(*call.comm), line.empty() ? "" : ", at ", line);
  if (call.set_up) return "the set-up for its first collective " + where;
  if (signature.op == Op::sendrecv) {
    const Item& item = signature.items.at(0);
    return fmt::format("a {} of {} {} {} rank {} {}", item.sends ? "send" : "receive", item.count,
                       name(item.type), item.sends ? "to" : "from", item.peer, where);
  }
  if (signature.op == Op::batch_sendrecv) {
    return fmt::format("a batch of {} sends and receives {}", signature.items.size(), where);
  }
  std::string what(name(signature.op));
  if (signature.count > 0) what += fmt::format(" of {} {}", signature.count, name(signature.type));
  if (has_root(signature.op)) what += fmt::format(", root {}", signature.root);
  return fmt::format("call {} ({}) {}", call.number, what, where);
}

std::string describe_ranks(std::vector<Rank> ranks) {
  std::ranges::sort(ranks);
  ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
  return (ranks.size() == 1 ? "rank " : "ranks ") + text::format_ranks(ranks);
}

std::string describe_wait(const Queue& queue, const QueuedStep& step) {
  if (step.holds_shared_thread) {
    return fmt::format(
        "the vendor's kernel for {} has run ahead, and its tasks hold {} of device {}, which all "
        "operators share",
        describe(*step.call), queue.name, queue.host->device);
  }
  if (!step.is(Verb::wait)) {
    return fmt::format("{} of device {} waits for an event, a kernel or a host function",
                       queue.name, queue.host->device);
  }
  const Communicator& comm = *step.comm;
  const Rank rank = comm.rank_on(queue.host->device);
  const bool remote = step.task.peer != no_peer;
  const std::string other =
      remote ? fmt::format("rank {}", comm.rank_on(step.task.peer)) : "another of its threads";
  if (step.call)
    return fmt::format("rank {} waits for {} in {}", rank, other, describe(*step.call));
  return fmt::format("rank {} waits on {} for {} to record notify {}, on communicator '{}'", rank,
                     queue.name, other, notify_index(step.task.notify), comm.name);
}

std::string describe_delay(const Host& host, Seconds since, Seconds until) {
  std::string text = fmt::format("the work takes {:.3g} s", until - since);
  const auto& [call, last_rank, last_started] = host.longest_call;
  if (!call || call->finished <= since) return text;
  text += fmt::format(", and rank {} spends {:.3g} s in {}", call->rank,
                      call->finished - call->started, describe(*call));
  if (last_rank == call->rank) return text;
  return text + fmt::format(", which rank {} begins {:.3g} s later", last_rank,
                            last_started - call->started);
}

std::string as_report(std::string heading, const std::vector<std::string>& lines) {
  constexpr std::size_t most_lines = 32;
  std::set<std::string> seen;
  for (const std::string& line : lines) {
    if (seen.insert(line).second && seen.size() <= most_lines) heading += "\n  " + line;
  }
  if (seen.size() > most_lines) heading += fmt::format("\n  and {} more", seen.size() - most_lines);
  return heading;
}

}  // namespace plait::cann

#include "virtual_cann/server/communicators.hpp"

#include <algorithm>

#include "core/topology/rank_table.hpp"
#include "virtual_cann/server/descriptions.hpp"

namespace plait::cann {
namespace {

// HCCL waits this much longer than HCCL_CONNECT_TIMEOUT says.
constexpr Seconds connect_grace = 20;

std::optional<WorkFailure> late_arrivals(const Communicator& comm) {
  const Member& first = *std::ranges::min_element(comm.members, {}, &Member::joined_at);
  std::vector<Rank> absent;
  for (Rank rank = 0; rank < comm.size(); ++rank) {
    const Seconds delay = comm.members[rank].joined_at - first.joined_at;
    if (delay > first.connect_timeout + connect_grace) absent.push_back(rank);
  }
  if (absent.empty()) return std::nullopt;
  return WorkFailure{
      Status::timeout,
      fmt::format("timeout after {:g} s (HCCL_CONNECT_TIMEOUT): communicator '{}' is "
                  "still without {}",
                  first.connect_timeout, comm.name, describe_ranks(absent))};
}

std::optional<WorkFailure> uneven_servers(const Communicator& comm, const Cluster& cluster) {
  std::map<int, int> ranks_on;
  for (const Member& member : comm.members) ++ranks_on[cluster.place(member.host->device).server];
  const auto [fewest, most] =
      std::ranges::minmax_element(ranks_on, {}, [](const auto& entry) { return entry.second; });
  if (fewest->second == most->second) return std::nullopt;
  return WorkFailure{Status::bad_argument,
                     fmt::format("{} needs as many ranks on every server, and communicator "
                                 "'{}' has {} on one and {} on another",
                                 traits_of(cluster.product().chip).names.full, comm.name,
                                 most->second, fewest->second)};
}

}  // namespace

void require_healthy(const Communicator& comm) {
  if (comm.failure) throw Refusal(comm.failure->status, comm.failure->reason);
}

const std::shared_ptr<Communicator>& Communicators::at(CommId id) const {
  const auto found = all_.find(id);
  if (found == all_.end()) refuse(Status::bad_argument, "the communicator has been destroyed");
  return found->second;
}

std::shared_ptr<Communicator> Communicators::find_or_create(const Join& request) {
  const bool is_sub = request.parent != CommId::none;
  auto& candidates = forming_[request.key];
  for (const auto& comm : candidates) {
    std::string conflict;
    if (comm->size() != request.size) {
      conflict = fmt::format("rank {} says that it has {} ranks, and an earlier rank {}",
                             request.rank, request.size, comm->size());
    } else if (!comm->members[request.rank].joined) {
      return comm;
    } else if (is_sub || comm->members[request.rank].left) {
      continue;
    } else {
      conflict = fmt::format("two callers say that they are rank {}", request.rank);
    }
    world_.fail(*comm,
                {Status::bad_argument, fmt::format("communicator '{}': {}", comm->name, conflict)});
    require_healthy(*comm);
  }
  auto comm = std::make_shared<Communicator>(
      Communicator{CommId{++made_}, request.name, is_sub, std::vector<Member>(request.size)});
  for (std::size_t rank = 0; rank < request.parent_ranks.size(); ++rank) {
    comm->members[rank].host = at(request.parent)->members.at(request.parent_ranks[rank]).host;
    comm->ranks_by_device.emplace(comm->members[rank].host->device, static_cast<Rank>(rank));
  }
  candidates.push_back(comm);
  return all_[comm->id] = comm;
}

CommId Communicators::join(const Caller& caller, const Join& request) {
  Host& host = caller.host();
  if (request.size > world_.cluster.ranks()) {
    refuse(Status::bad_argument,
           "a communicator of {} ranks does not fit the {} simulated NPUs: name a larger topology "
           "with `plait run -t` or PLAIT_TOPOLOGY",
           request.size, world_.cluster.ranks());
  }
  const std::shared_ptr<Communicator> comm = find_or_create(request);
  if (const Rank other = comm->rank_on(host.device); other != no_peer && other != request.rank) {
    world_.fail(*comm, {Status::bad_argument,
                        fmt::format("ranks {} and {} of communicator '{}' are both on device {} of "
                                    "the simulated cluster",
                                    other, request.rank, comm->name, host.device)});
    require_healthy(*comm);
  }
  world_.memory.hold(request.buffer, request.buffer_size);
  comm->members[request.rank] = {.host = &host,
                                 .joined = true,
                                 .buffer = request.buffer,
                                 .buffer_size = request.buffer_size,
                                 .joined_at = host.issuer.clock + world_.lateness(host.device),
                                 .connect_timeout = request.connect_timeout};
  comm->ranks_by_device[host.device] = request.rank;
  comm->group = std::exchange(caller.thread.description, {}).group;
  if (++comm->joined == comm->size()) {
    std::erase(forming_[request.key], comm);
    if (forming_[request.key].empty()) forming_.erase(request.key);
    check_members(*comm);
  }
  return comm->id;
}

void Communicators::check_members(Communicator& comm) {
  std::optional<WorkFailure> failure;
  if (traits_of(world_.cluster.product().chip).layout.needs_equal_servers) {
    failure = uneven_servers(comm, world_.cluster);
  }
  if (!comm.is_sub) {
    if (!failure) failure = late_arrivals(comm);
    const Seconds last = std::ranges::max(comm.members, {}, &Member::joined_at).joined_at;
    for (const Member& member : comm.members) {
      member.host->issuer.clock = std::max(member.host->issuer.clock, last);
    }
  }
  if (failure) world_.fail(comm, *failure);
}

std::optional<std::string> Communicators::leave(Host& host, CommId id) {
  const std::shared_ptr<Communicator> comm = at(id);
  const Rank rank = comm->rank_on(host.device);
  const std::string why = fmt::format("rank {} destroyed communicator '{}'", rank, comm->name);
  for (const QueueId queue_id : std::set(host.queues)) {
    Queue& queue = world_.queue(queue_id);
    if (std::ranges::any_of(queue.pending,
                            [&](const QueuedStep& step) { return step.comm == comm; })) {
      world_.fail(*comm, {Status::remote, why + " before it had synchronised with its work"});
    }
  }
  for (const QueueId queue_id : std::set(host.queues)) {
    Queue& queue = world_.queue(queue_id);
    if (queue.failure && queue.failure->comm == id) queue.failure.reset();
    if (queue.owner == id) world_.remove_queue(queue, why);
  }
  Member& member = comm->members[rank];
  member.left = true;
  notifies_in_use_[host.device] -= member.notifies;

  const auto is_away = [&](const Member& other) {
    if (other.joined) return other.left;
    return !comm->is_sub || other.host->process->gone;
  };
  return std::ranges::all_of(comm->members, is_away) ? dissolve(*comm) : std::nullopt;
}

std::optional<std::string> Communicators::dissolve(Communicator& comm) {
  std::vector<std::string> findings;
  for (const auto& [id, notify] : comm.notifies) {
    if (auto finding = world_.checker.remove_notify(id)) findings.push_back(*finding);
  }
  for (const auto& [key, offer] : comm.offers) {
    if (auto finding = world_.checker.remove_channel(offer.channel)) findings.push_back(*finding);
  }
  for (const Member& member : comm.members) {
    if (member.joined) world_.memory.release(member.buffer.region);
  }
  for (const auto& [ends, resources] : comm.stock_resources) {
    for (const auto& [rank, region] : resources.staging) world_.memory.release(region);
  }
  const bool failed = comm.failure.has_value();
  const std::string heading = fmt::format("communicator '{}' ends with work undone", comm.name);
  world_.fail(comm, {Status::remote, heading});
  for (auto& [key, candidates] : forming_) std::erase(candidates, at(comm.id));
  windows_.erase(comm.id);
  all_.erase(comm.id);
  if (failed || findings.empty()) return std::nullopt;
  std::ranges::sort(findings);
  return as_report(heading, findings);
}

std::vector<CommId> Communicators::joined_by(const Host& host) const {
  std::vector<CommId> ids;
  const auto is_here = [&](const Member& one) {
    return one.host == &host && one.joined && !one.left;
  };
  for (const auto& [id, comm] : all_) {
    if (std::ranges::any_of(comm->members, is_here)) ids.push_back(id);
  }
  return ids;
}

std::vector<MemberPlace> Communicators::places(CommId id) const {
  std::vector<MemberPlace> places;
  for (const Member& member : at(id)->members) {
    const Place& place = world_.cluster.place(member.host->device);
    places.push_back({member.host->device, place.pod, place.server, place.device});
  }
  return places;
}

// Every rank brings the same table, so the last one is kept.
const RankTable& Communicators::parsed_table(const ReadRankTable& request) {
  if (last_table_ && last_table_->first == request.contents) return last_table_->second;
  try {
    RankTable table = parse_rank_table(request.contents, request.file, Strictness::vendor);
    cluster_of(table, world_.cluster.product(), Strictness::vendor);
    return last_table_.emplace(request.contents, std::move(table)).second;
  } catch (const RankTableError& error) {
    throw Refusal(static_cast<Status>(error.code()), error.what());
  }
}

int Communicators::check_rank_table(const Host& host, const ReadRankTable& request) {
  const RankTable& table = parsed_table(request);
  const Product& product = world_.cluster.product();
  const RankTableFormat format = traits_of(product.chip).layout.rank_table;
  const bool needs_version_2 = format == RankTableFormat::rank_list;
  if (format != RankTableFormat::any && needs_version_2 != (table.version == "2.0")) {
    refuse(Status::bad_argument, "{} is a rank table of version '{}', and {} needs {} (EI0014)",
           request.file, table.version, product.name, needs_version_2 ? "2.0" : "1.0 or 1.2");
  }
  const int ranks = static_cast<int>(table.seats.size());
  if (request.rank < 0 || request.rank >= ranks) {
    refuse(Status::bad_argument, "{} has no rank {}: its ranks are 0 to {}", request.file,
           request.rank, ranks - 1);
  }
  const int physical_id = world_.cluster.place(host.device).device;
  if (table.seats[request.rank].device != physical_id) {
    refuse(Status::unavailable,
           "{} puts rank {} on device {}, but the caller has selected device {}", request.file,
           request.rank, table.seats[request.rank].device, physical_id);
  }
  return ranks;
}

void Communicators::reserve_notifies(const Host& host, CommId id, int count) {
  const int budget = world_.cluster.product().limits.signals;
  int& used = notifies_in_use_[host.device];
  if (count > budget - used) {
    refuse(Status::unavailable, "device {} has {} of its {} notifies left, and {} are asked for",
           host.device, budget - used, budget, count);
  }
  used += count;
  Communicator& comm = *at(id);
  comm.members[comm.rank_on(host.device)].notifies += count;
}

void Communicators::offer(const Caller& caller, const Connect& request) {
  Communicator& comm = *at(request.comm);
  require_healthy(comm);
  const Rank rank = comm.rank_on(caller.host().device);
  std::vector<Communicator::Offer*> made;
  int notifies = 0;
  for (const ChannelRequest& channel : request.channels) {
    const auto [entry, is_new] = comm.offers.try_emplace({request.engine, rank, channel.peer});
    Communicator::Offer& offer = entry->second;
    // Keep an offer that stands already: an earlier request may have failed because of another
    // peer, after this peer had accepted its channel.
    if (!is_new && !offer.failed && offer.request == channel) continue;
    offer = {channel, ChannelId{world_.new_ids()}, world_.new_ids(), true};
    made.push_back(&offer);
    notifies += channel.notifies;
  }
  reserve_notifies(caller.host(), request.comm, notifies);
  for (Communicator::Offer* offer : made) offer->failed = false;
}

std::vector<Rank> Communicators::awaited_peers(const Host& host, const Connect& request) const {
  const Communicator& comm = *at(request.comm);
  const Rank rank = comm.rank_on(host.device);
  std::vector<Rank> peers;
  for (const ChannelRequest& channel : request.channels) {
    if (!comm.offers.contains({request.engine, channel.peer, rank})) peers.push_back(channel.peer);
  }
  return peers;
}

std::vector<ChannelEnd> Communicators::ends(const Host& host, const Connect& request) {
  Communicator& comm = *at(request.comm);
  const Rank rank = comm.rank_on(host.device);
  std::vector<Rank> absent;
  for (const ChannelRequest& asked : request.channels) {
    const auto theirs = comm.offers.find({request.engine, asked.peer, rank});
    if (!theirs->second.failed) continue;
    absent.push_back(asked.peer);
    comm.offers.erase(theirs);
  }
  if (!absent.empty()) {
    const Seconds limit = comm.members[rank].connect_timeout;
    comm.members[rank].host->issuer.clock += limit;
    refuse(Status::timeout,
           "timeout after {:g} s (HCCL_CONNECT_TIMEOUT): rank {} has no channel to {}", limit, rank,
           describe_ranks(absent));
  }
  std::vector<ChannelEnd> ends;
  for (const ChannelRequest& asked : request.channels) {
    const auto& own = comm.offers.at({request.engine, rank, asked.peer});
    const auto& theirs = comm.offers.at({request.engine, asked.peer, rank});
    if (theirs.request.protocol != asked.protocol || theirs.request.notifies != asked.notifies) {
      refuse(Status::bad_argument,
             "the ends of a channel disagree: rank {} asks for protocol {} with {} notifies, and "
             "rank {} for protocol {} with {}",
             rank, asked.protocol, asked.notifies, asked.peer, theirs.request.protocol,
             theirs.request.notifies);
    }
    const Member& peer = comm.members[asked.peer];
    ends.push_back({own.channel, own.notifies, theirs.notifies, peer.buffer, peer.buffer_size});
  }
  return ends;
}

void Communicators::offer(const Caller& caller, const RegisterWindow& request) {
  const Communicator& comm = *at(request.comm);
  require_healthy(comm);
  std::vector<RegisterWindow>& parts = windows_[comm.id][request.number];
  parts.resize(comm.size());
  parts[comm.rank_on(caller.host().device)] = request;
}

std::vector<Rank> Communicators::awaited_peers(const RegisterWindow& request) const {
  std::vector<Rank> peers;
  for (Rank rank = 0; const RegisterWindow& part : windows_.at(request.comm).at(request.number)) {
    if (part.size == 0) peers.push_back(rank);
    ++rank;
  }
  return peers;
}

std::vector<Address> Communicators::parts_of(const RegisterWindow& request) const {
  const std::vector<RegisterWindow>& parts = windows_.at(request.comm).at(request.number);
  std::vector<Address> starts;
  for (const RegisterWindow& part : parts) {
    if (part.size != parts.front().size) {
      refuse(Status::bad_argument,
             "the ranks' mappings must be equally long, but rank 0 has {} bytes and rank {} has {}",
             parts.front().size, starts.size(), part.size);
    }
    starts.push_back(part.start);
  }
  return starts;
}

}  // namespace plait::cann

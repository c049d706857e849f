// The program `plait-simgrid`: one simulation's links and clock, in SimGrid's engine. It uses S4U,
// SimGrid's public interface, and nothing else. Its standard input is the socket of protocol.hpp.
#include <xbt/base.h>
// This needs the macros of base.h.
#include <simgrid/version.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <set>
#include <simgrid/s4u/Comm.hpp>
#include <simgrid/s4u/Engine.hpp>
#include <simgrid/s4u/Exec.hpp>
#include <simgrid/s4u/Host.hpp>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "backend_sim/simgrid/protocol.hpp"

namespace plait::sim {
namespace {

namespace s4u = simgrid::s4u;

// The names that differ between SimGrid's versions.
#if SIMGRID_VERSION >= 40000
s4u::NetZone* add_zone(s4u::Engine& engine) {
  return engine.get_netzone_root()->add_netzone_empty("plait");
}
s4u::Host* add_host(s4u::NetZone* zone, const std::string& name) {
  return zone->add_host(name, 1.0);
}
s4u::Link* add_link(s4u::NetZone* zone, const std::string& name, double bandwidth) {
  return zone->add_link(name, bandwidth);
}
#else
s4u::NetZone* add_zone(s4u::Engine& /*engine*/) { return s4u::create_empty_zone("plait"); }
s4u::Host* add_host(s4u::NetZone* zone, const std::string& name) {
  return zone->create_host(name, 1.0);
}
s4u::Link* add_link(s4u::NetZone* zone, const std::string& name, double bandwidth) {
  return zone->create_link(name, bandwidth);
}
#endif
#if SIMGRID_VERSION >= 33400
constexpr const char* work_precision = "precision/work-amount";
constexpr const char* time_precision = "precision/timing";
double load_of(const s4u::Link* link) { return link->get_load(); }
#else
constexpr const char* work_precision = "maxmin/precision";
constexpr const char* time_precision = "surf/precision";
double load_of(const s4u::Link* link) { return link->get_usage(); }
#endif

/// SimGrid's defaults imitate TCP on the Internet. These settings give plain max-min sharing.
void configure() {
  // Without correction factors for bandwidth and latency.
  s4u::Engine::set_config("network/model:CM02");
  // Without acknowledgements on the way back.
  s4u::Engine::set_config("network/crosstraffic:0");
  // Every step updates every flow.
  s4u::Engine::set_config("network/optim:Full");
  s4u::Engine::set_config(work_precision, 1e-11);
  s4u::Engine::set_config(time_precision, 1e-12);
}

/// A link for each resource, and a route for each list of resources that a flow uses.
///
/// SimGrid finds a route by a pair of hosts, whereas two of our flows between the same NPUs may use
/// different resources. So hosts here are only names for routes: each new route takes an unused
/// pair. Links have no latency, because CM02 would favour flows with less of it. Plait waits out
/// the latency on SimGrid's clock before it starts a flow.
class RoutedLinks {
 public:
  using Ends = std::pair<s4u::Host*, s4u::Host*>;

  RoutedLinks(s4u::Engine& engine, std::size_t most_resources) : zone_(add_zone(engine)) {
    // A sealed platform takes more routes, but no more hosts or links.
    for (std::size_t i = 0; i < most_resources; ++i) {
      links_.push_back(add_link(zone_, "resource" + std::to_string(i), 1));
    }
    for (std::size_t i = 0; i < most_limits; ++i) {
      spare_links_.push_back(add_link(zone_, "limit" + std::to_string(i), 1)
                                 ->set_sharing_policy(s4u::Link::SharingPolicy::FATPIPE));
    }
    // Each rank has at least three resources, and a few routes to each other rank.
    const std::size_t hosts = std::clamp<std::size_t>(most_resources, 64, 2048);
    for (std::size_t i = 0; i < hosts; ++i) {
      senders_.push_back(add_host(zone_, "from" + std::to_string(i)));
      receivers_.push_back(add_host(zone_, "to" + std::to_string(i)));
    }
    zone_->seal();
  }

  /// One for each resource so far.
  std::span<s4u::Link* const> links() const { return std::span(links_).first(resources_); }

  void add_resource(double capacity) {
    if (resources_ == links_.size()) throw std::length_error("the job uses too many links");
    links_[resources_++]->set_bandwidth(capacity);
  }

  /// The hosts between which a communication uses these resources, at no more than `limit`.
  Ends ends_for(std::span<const Use> uses, double limit) {
    std::vector<const s4u::Link*> route;
    for (const auto [resource, weight] : uses) {
      // A link that is listed twice carries each byte twice.
      route.insert(route.end(), static_cast<std::size_t>(weight), links_.at(resource));
    }
    const auto is_faster = [&](const s4u::Link* link) { return link->get_bandwidth() > limit; };
    if (std::ranges::all_of(route, is_faster)) route.push_back(link_that_limits_to(limit));
    const auto known = routes_.find(route);
    return known != routes_.end() ? known->second : add_route(route);
  }

 private:
  /// Limits follow from a product's few rates and the number of vector cores.
  static constexpr std::size_t most_limits = 512;

  /// A FATPIPE link caps each of its flows at its bandwidth, and they do not share it.
  const s4u::Link* link_that_limits_to(double limit) {
    s4u::Link*& link = limits_[limit];
    if (link != nullptr) return link;
    if (spare_links_.empty()) throw std::length_error("the job has too many different task rates");
    link = spare_links_.back()->set_bandwidth(limit);
    spare_links_.pop_back();
    return link;
  }

  Ends add_route(const std::vector<const s4u::Link*>& route) {
    const std::size_t sender = routes_.size() / receivers_.size();
    if (sender == senders_.size()) throw std::length_error("the job has too many routes");
    const Ends ends{senders_[sender], receivers_[routes_.size() % receivers_.size()]};
    zone_->add_bypass_route(ends.first->get_netpoint(), ends.second->get_netpoint(), nullptr,
                            nullptr, std::vector<s4u::LinkInRoute>(route.begin(), route.end()));
    return routes_[route] = ends;
  }

  s4u::NetZone* zone_;
  std::vector<s4u::Link*> links_;
  std::size_t resources_ = 0;
  std::vector<s4u::Link*> spare_links_;
  std::map<double, s4u::Link*> limits_;
  std::vector<s4u::Host*> senders_;
  std::vector<s4u::Host*> receivers_;
  std::map<std::vector<const s4u::Link*>, Ends> routes_;
};

/// Runs each flow as a communication. There are no actors: Plait's executor plays their part.
class FlowServer {
 public:
  FlowServer(s4u::Engine& engine, std::size_t most_resources)
      : engine_(engine), platform_(engine, most_resources) {
    engine_.seal_platform();
    // Without actors, SimGrid hands control back when the tracked set holds an activity that cannot
    // start. Putting one there whenever the clock moves makes each run a single step.
    engine_.track_vetoed_activities(&vetoed_);
    s4u::Engine::on_time_advance_cb([this](double) { vetoed_.insert(never_started_.get()); });
  }

  protocol::Reply serve(const protocol::Request& request) {
    protocol::Reply reply;
    for (const double capacity : request.added) platform_.add_resource(capacity);
    for (const std::uint64_t id : request.cancelled) {
      reply.remaining.push_back(flows_.at(id)->get_remaining());
    }
    cancel(request.cancelled);
    start(request);
    if (request.wants_loads) {
      step(now());
      for (const s4u::Link* link : platform_.links()) reply.loads.push_back(load_of(link));
    }
    collect_ended(reply);
    while (reply.ended.empty() && now() < request.until) {
      if (flows_.empty() && std::isinf(request.until)) break;
      step(request.until);
      collect_ended(reply);
    }
    reply.now = now();
    return reply;
  }

 private:
  static double now() { return s4u::Engine::get_clock(); }

  /// SimGrid shares the links, and moves its clock to the next end of a flow or to `until`.
  void step(double until) {
    vetoed_.clear();
    if (std::isinf(until)) return engine_.run();
    engine_.run_until(until);
  }

  void start(const protocol::Request& request) {
    std::span<const Use> uses = request.uses;
    for (const protocol::NewFlow& flow : request.started) {
      const auto [from, to] = platform_.ends_for(uses.first(flow.uses), flow.limit);
      uses = uses.subspan(flow.uses);
      flows_[flow.id] = s4u::Comm::sendto_async(from, to, flow.bytes);
    }
  }

  void cancel(const std::vector<std::uint64_t>& ids) {
    if (ids.empty()) return;
    for (const std::uint64_t id : ids) flows_.at(id)->cancel();
    // A cancelled communication keeps its bandwidth until the end of the next step, and must exist
    // until then. This step takes no time.
    step(now());
    for (const std::uint64_t id : ids) flows_.erase(id);
  }

  void collect_ended(protocol::Reply& reply) {
    std::erase_if(flows_, [&](const auto& flow) {
      const bool has_ended = flow.second->get_state() == s4u::Activity::State::FINISHED;
      if (has_ended) reply.ended.push_back(flow.first);
      return has_ended;
    });
  }

  s4u::Engine& engine_;
  RoutedLinks platform_;
  std::map<std::uint64_t, s4u::CommPtr> flows_;
  std::set<s4u::Activity*> vetoed_;
  s4u::ExecPtr never_started_ = s4u::Exec::init();
};

void serve_until_closed() {
  protocol::Connection connection(STDIN_FILENO);
  protocol::Platform platform;
  if (!connection.receive(platform)) {
    throw std::runtime_error("this program is started by `plait predict --simulator simgrid`");
  }
  // These are never destroyed. A failed or cancelled job leaves communications under way, and
  // SimGrid would print a backtrace for each.
  static auto* const engine = new s4u::Engine("plait-simgrid");
  xbt_log_control_set("root.thres:error");
  configure();
  static auto* const server = new FlowServer(*engine, platform.most_resources);
  for (protocol::Request request; connection.receive(request);) {
    protocol::Reply reply = server->serve(request);
    if (!connection.send(reply)) return;
  }
}

}  // namespace
}  // namespace plait::sim

// _Exit skips SimGrid's exit handlers, which would tear down what is still under way.
int main() {
  try {
    plait::sim::serve_until_closed();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "plait-simgrid: %s\n", error.what());
    std::_Exit(1);
  }
  std::_Exit(0);
}

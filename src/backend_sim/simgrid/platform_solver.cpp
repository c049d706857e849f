// Solves a problem through SimGrid's installed interface: resources are links, and flows are
// communications whose rates are read as soon as the network model has shared the links.
#include <array>
#include <csignal>
#include <exception>
#include <simgrid/kernel/resource/Model.hpp>
#include <simgrid/kernel/routing/NetZoneImpl.hpp>
#include <simgrid/s4u/Comm.hpp>
#include <simgrid/s4u/Engine.hpp>
#include <simgrid/s4u/Host.hpp>
#include <string>
#include <vector>

#include "backend_sim/simgrid/solver_paths.hpp"

namespace plait::sim {
namespace {

namespace s4u = simgrid::s4u;
namespace routing = simgrid::kernel::routing;

/// SimGrid's engine takes over these handlers, which belong to the program that uses Plait.
/// The destructor puts them back.
class KeptHandlers {
 public:
  KeptHandlers() {
    for (std::size_t i = 0; i < signals.size(); ++i) sigaction(signals[i], nullptr, &actions_[i]);
    sigaltstack(nullptr, &stack_);
  }
  ~KeptHandlers() {
    for (std::size_t i = 0; i < signals.size(); ++i) sigaction(signals[i], &actions_[i], nullptr);
    sigaltstack(&stack_, nullptr);
    std::set_terminate(terminate_);
  }

 private:
  static constexpr std::array signals{SIGINT, SIGSEGV, SIGBUS};

  std::array<struct sigaction, signals.size()> actions_{};
  stack_t stack_{};
  std::terminate_handler terminate_ = std::get_terminate();
};

s4u::Engine* start_engine() {
  const KeptHandlers kept;
  std::vector<std::string> words{"plait",
                                 "--log=root.thres:error",
                                 "--cfg=debug/clean-atexit:no",
                                 "--cfg=network/model:CM02",
                                 "--cfg=network/crosstraffic:0",
                                 "--cfg=network/optim:Full"};
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (std::string& word : words) argv.push_back(word.data());
  int argc = static_cast<int>(argv.size());
  argv.push_back(nullptr);
  auto* engine = new s4u::Engine(&argc, argv.data());
  s4u::Engine::set_config(SIMGRID_VERSION < 33400 ? "maxmin/precision" : "precision/work-amount",
                          solver_precision);
  return engine;
}

/// Every route is the list of links that it was last given.
class ChosenRoutes : public routing::NetZoneImpl {
 public:
  explicit ChosenRoutes(const std::string& name) : NetZoneImpl(name) {}
  ~ChosenRoutes() override = default;

  void get_local_route(const routing::NetPoint* /*from*/, const routing::NetPoint* /*to*/,
                       routing::Route* route, double* /*latency*/) override {
    route->link_list_ = links;
  }
  void get_graph(const s_xbt_graph_t* /*graph*/,
                 std::map<std::string, xbt_node_t, std::less<>>* /*nodes*/,
                 std::map<std::string, xbt_edge_t, std::less<>>* /*edges*/) override {}

  std::vector<simgrid::kernel::resource::StandardLinkImpl*> links;
};

class PlatformSolver {
 public:
  PlatformSolver() {
    root_->seal();
    // Links come from a zone of their own, since a sealed one takes no more.
    spare_->set_network_model(root_->get_network_model());
    engine_->seal_platform();
    for (auto* model : engine_->get_all_models()) {
      if (model->get_name().starts_with("Network")) network_ = model;
    }
  }

  void solve(const SharingProblem& problem, std::span<double> rates) {
    for (std::size_t resource = 0; resource < problem.capacities.size(); ++resource) {
      if (resource == links_.size()) {
        links_.push_back(spare_->get_iface()->create_link(std::to_string(resource), 1.0)->seal());
      }
      links_[resource]->set_bandwidth(problem.capacities[resource]);
    }
    std::vector<s4u::CommPtr> communications;
    for (std::size_t flow = 0; flow < problem.flows.size(); ++flow) {
      root_->links.clear();
      for (const auto [resource, weight] : problem.uses_of(flow)) {
        root_->links.insert(root_->links.end(), static_cast<std::size_t>(weight),
                            links_[resource]->get_impl());
      }
      communications.push_back(s4u::Comm::sendto_async(from_, to_, 1));
      network_->get_started_action_set()->back().set_bound(problem.flows[flow].limit);
    }
    network_->next_occurring_event(s4u::Engine::get_clock());
    auto rate = rates.begin();
    for (const auto& action : *network_->get_started_action_set()) *rate++ = action.get_rate();
    // Each carries one byte. Letting them all end is the way to have SimGrid release them.
    for (auto& action : *network_->get_started_action_set()) action.set_remains(0);
    engine_->run();
  }

 private:
  s4u::Engine* engine_ = start_engine();
  ChosenRoutes* root_ = new ChosenRoutes("plait");
  ChosenRoutes* spare_ = new ChosenRoutes("links");
  s4u::Host* from_ = root_->get_iface()->create_host("from", 1.0);
  s4u::Host* to_ = root_->get_iface()->create_host("to", 1.0);
  simgrid::kernel::resource::Model* network_ = nullptr;
  std::vector<s4u::Link*> links_;
};

}  // namespace

void solve_on_platform(const SharingProblem& problem, std::span<double> rates) {
  // Never destroyed: SimGrid's engine cannot be started a second time.
  static auto* const solver = new PlatformSolver;
  solver->solve(problem, rates);
}

}  // namespace plait::sim

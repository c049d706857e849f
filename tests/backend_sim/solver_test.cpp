#include "backend_sim/network/solver.hpp"

#include <dlfcn.h>
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <csignal>
#include <exception>
#include <numeric>
#include <random>
#include <thread>

#include "backend_sim/network/max_min_network.hpp"
#include "backend_sim/network/partitioned_solve.hpp"

namespace plait::sim {
namespace {

struct PlainFlow {
  std::vector<Use> uses;
  double limit = 0;
  double bytes = 0;
  Seconds start = 0;
};

/// Max-min sharing from its definition: raise all rates together, and freeze those that cannot
/// rise.
std::vector<double> fill_progressively(std::vector<double> room,
                                       const std::vector<PlainFlow>& flows) {
  std::vector<double> rates(flows.size());
  std::vector<std::size_t> rising(flows.size());
  std::iota(rising.begin(), rising.end(), 0);
  while (!rising.empty()) {
    std::vector<double> demand(room.size());
    double step = INFINITY;
    for (const std::size_t i : rising) {
      step = std::min(step, flows[i].limit - rates[i]);
      for (const Use& use : flows[i].uses) demand[use.resource] += use.weight;
    }
    for (std::size_t r = 0; r < room.size(); ++r) {
      if (demand[r] > 0) step = std::min(step, room[r] / demand[r]);
    }
    for (std::size_t r = 0; r < room.size(); ++r) room[r] -= step * demand[r];
    std::erase_if(rising, [&](std::size_t i) {
      rates[i] += step;
      const auto is_full = [&](const Use& use) { return room[use.resource] < 1e-3; };
      return rates[i] > flows[i].limit - 1e-3 || std::ranges::any_of(flows[i].uses, is_full);
    });
  }
  return rates;
}

struct Scenario {
  explicit Scenario(unsigned seed) {
    std::mt19937 random(seed);
    const auto below = [&](int bound) { return static_cast<int>(random() % bound); };
    capacities.resize(2 + below(12));
    for (double& capacity : capacities) capacity = 1e10 * (1 + below(4));
    flows.resize(1 + below(30));
    for (PlainFlow& flow : flows) {
      flow = {{}, 5e9 * (1 + below(6)), 1e5 * (1 + below(8)), 1e-5 * below(8)};
      for (int r = below(2); r < std::ssize(capacities); r += 1 + below(6)) {
        flow.uses.push_back({r, below(5) < 3 ? 1.0F : 2.0F});
      }
    }
  }

  SharingProblem problem() const {
    SharingProblem posed{capacities};
    for (const PlainFlow& flow : flows) {
      posed.uses.insert(posed.uses.end(), flow.uses.begin(), flow.uses.end());
      posed.flows.push_back({flow.limit, posed.uses.size()});
    }
    return posed;
  }

  std::vector<double> rates(SolverPath path = SolverPath::fastest) const {
    std::vector<double> solved(flows.size());
    solve(problem(), solved, path);
    return solved;
  }

  std::vector<double> capacities;
  std::vector<PlainFlow> flows;
};

TEST(Solver, BothPathsGiveMaxMinShares) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    const Scenario scenario(seed);
    const std::vector<double> expected = fill_progressively(scenario.capacities, scenario.flows);
    for (const SolverPath path : {SolverPath::fastest, SolverPath::public_api}) {
      const std::vector<double> rates = scenario.rates(path);
      for (std::size_t i = 0; i < rates.size(); ++i) {
        ASSERT_NEAR(rates[i] / expected[i], 1, 1e-9) << "seed " << seed << ", flow " << i;
      }
    }
  }
}

TEST(Solver, PartsGiveMaxMinShares) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    const Scenario scenario(seed);
    const std::vector<double> expected = fill_progressively(scenario.capacities, scenario.flows);
    for (const std::size_t part : {1, 2, 3}) {
      std::vector<double> rates(expected.size());
      solve_in_parts(scenario.problem(), rates, part);
      for (std::size_t i = 0; i < rates.size(); ++i) {
        ASSERT_NEAR(rates[i] / expected[i], 1, 1e-9) << "seed " << seed << ", flow " << i;
      }
    }
  }
}

/// When each flow ends, sharing everything afresh at each event.
std::vector<Seconds> ends_by_definition(Scenario scenario) {
  std::vector<Seconds> ends(scenario.flows.size(), INFINITY);
  for (Seconds now = 0; now < INFINITY;) {
    std::vector<PlainFlow> active;
    std::vector<std::size_t> ids;
    Seconds next = INFINITY;
    for (std::size_t i = 0; i < ends.size(); ++i) {
      const PlainFlow& flow = scenario.flows[i];
      if (flow.start > now) next = std::min(next, flow.start);
      if (flow.start > now || ends[i] <= now) continue;
      active.push_back(flow);
      ids.push_back(i);
    }
    const std::vector<double> rates = fill_progressively(scenario.capacities, active);
    for (std::size_t i = 0; i < ids.size(); ++i) {
      ends[ids[i]] = now + active[i].bytes / rates[i];
      next = std::min(next, ends[ids[i]]);
    }
    for (std::size_t i = 0; i < ids.size(); ++i) {
      scenario.flows[ids[i]].bytes -= rates[i] * (next - now);
    }
    now = next;
  }
  return ends;
}

std::vector<Seconds> ends_by_sharing(const Scenario& scenario, MaxMinNetwork&& sharing) {
  std::vector<Seconds> ends(scenario.flows.size(), INFINITY);
  std::vector<FlowId> ids(ends.size());
  for (Seconds now = 0; now < INFINITY;) {
    for (std::uint32_t i = 0; i < ends.size(); ++i) {
      const PlainFlow& flow = scenario.flows[i];
      if (ends[i] == now) sharing.stop(ids[i]);
      if (flow.start == now) ids[i] = sharing.start(flow.uses, flow.limit, flow.bytes, i);
    }
    const auto [predictions, deadline] = sharing.share(now);
    for (const auto [owner, left] : predictions) {
      ends[owner] = std::max(now + left, std::nextafter(now, 1.0));
    }
    Seconds next = deadline;
    for (std::size_t i = 0; i < ends.size(); ++i) {
      for (const Seconds time : {scenario.flows[i].start, ends[i]}) {
        if (time > now) next = std::min(next, time);
      }
    }
    now = next;
  }
  return ends;
}

TEST(MaxMinNetwork, FlowsThatComeAndGoEndWhenMaxMinSharingSays) {
  for (unsigned seed = 0; seed < 600; ++seed) {
    const Scenario scenario(seed);
    const std::vector<Seconds> expected = ends_by_definition(scenario);
    // With a tiny budget, updates are given up halfway, but among so few flows none is deferred.
    for (const std::vector<Seconds>& ends :
         {ends_by_sharing(scenario, MaxMinNetwork(scenario.capacities, true)),
          ends_by_sharing(scenario, MaxMinNetwork(scenario.capacities, false)),
          ends_by_sharing(scenario, MaxMinNetwork(scenario.capacities, false, seed % 8))}) {
      for (std::size_t i = 0; i < ends.size(); ++i) {
        ASSERT_NEAR(ends[i] / expected[i], 1, 1e-8) << "seed " << seed << ", flow " << i;
      }
    }
  }
}

TEST(Solver, LeavesTheProgramItsHandlersAndItsMpi) {
  // A new process, in which SimGrid has not been loaded.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto handlers = [] {
    std::vector<void (*)(int)> all;
    for (int number = 1; number < NSIG; ++number) {
      struct sigaction action{};
      sigaction(number, nullptr, &action);
      all.push_back(action.sa_handler);
    }
    return std::pair(all, std::get_terminate());
  };
  const auto load_and_compare = [&] {
    const auto before = handlers();
    Scenario(1).rates(SolverPath::fastest);
    Scenario(1).rates(SolverPath::public_api);
    std::exit(handlers() == before && dlsym(RTLD_DEFAULT, "MPI_Init") == nullptr ? 0 : 1);
  };
  EXPECT_EXIT(load_and_compare(), testing::ExitedWithCode(0), "^$");
}

TEST(Solver, ServesAChildForkedWhileAnotherThreadSolves) {
  const Scenario scenario(2);
  const std::vector<double> expected = scenario.rates();
  std::atomic<bool> stop = false;
  std::thread busy([&] {
    const SharingProblem problem = scenario.problem();
    std::vector<double> rates(expected.size());
    do {
      solve(problem, rates);
      std::this_thread::yield();
    } while (!stop);
    EXPECT_EQ(rates, expected);
  });
  for (int i = 0; i < 5; ++i) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(20);
      _exit(scenario.rates() == expected ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
  stop = true;
  busy.join();
}

}  // namespace
}  // namespace plait::sim

// What the tests of replays share.
#pragma once

#include <memory>
#include <string>

#include "core/topology/load.hpp"
#include "replay/model/read_model.hpp"
#include "replay/replay.hpp"
#include "replay/step_file.hpp"
#include "replay/step_graph.hpp"

namespace plait::replay {

/// On it, 25 MB from one rank to another take 1 ms.
inline constexpr const char* flat = "{product: ideal, servers: 8, network: {latency: 0}}";

/// Of a step file or a model file.
inline Step step_in(const std::string& yaml) {
  return is_model(yaml) ? read_model(yaml, "step.yaml", {}).step : parse_step(yaml, "step.yaml");
}

inline std::shared_ptr<const Workload> shared(Workload workload) {
  return std::make_shared<const Workload>(std::move(workload));
}

inline StepTimes play(const Step& step, const std::string& topology = flat,
                      const Settings& settings = {}) {
  return Replay(shared(workload_of(step)), parse_cluster(topology), settings).run();
}

inline StepTimes play(const std::string& yaml, const std::string& topology = flat,
                      bool exact = false) {
  return play(step_in(yaml), topology, {.exact = exact});
}

}  // namespace plait::replay

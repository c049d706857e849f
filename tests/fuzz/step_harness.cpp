#include <cmath>

#include "core/text/file.hpp"
#include "core/text/words.hpp"
#include "harnesses.hpp"
#include "replay/step_file.hpp"
#include "replay/step_graph.hpp"

bool plait::fuzz::step(std::string_view bytes) {
  return accepts([&] {
    const std::string yaml = text::decode(std::string(bytes), "f");
    // `counts` names a file, and an escape could spell it.
    if (text::bare_name(yaml).find("counts") != std::string::npos ||
        yaml.find('\\') != std::string::npos) {
      throw InputError("a fuzzer opens no files");
    }
    const replay::Step step = replay::parse_step(yaml, "f");
    if (step.actions.size() * step.ranks > 10'000) return;  // Slow, and no different.
    const replay::Workload workload = workload_of(step);
    for (replay::NodeId id = 0; const replay::Node& node : workload.nodes()) {
      promise(node.after.empty() || node.after.back() < id, "waits go backwards");
      promise(std::isfinite(node.operation->compute), "times are finite");
      ++id;
    }
  });
}

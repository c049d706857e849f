#include <cmath>

#include "core/text/file.hpp"
#include "core/text/words.hpp"
#include "harnesses.hpp"
#include "replay/graph.hpp"
#include "replay/step_file.hpp"

bool plait::fuzz::step(std::string_view bytes) {
  return accepts([&] {
    const std::string yaml = text::decode(std::string(bytes), "f");
    // `counts` names a file, and an escape could spell it.
    if (text::bare_name(yaml).find("counts") != std::string::npos ||
        yaml.find('\\') != std::string::npos) {
      throw InputError("a fuzzer opens no files");
    }
    const replay::Step step = replay::parse_step(replay::expand_model(yaml, "f"), "f");
    if (step.actions.size() * step.ranks > 10'000) return;  // Slow, and no different.
    for (replay::ActivityId id = 0; const replay::Activity& activity : activities_of(step)) {
      promise(activity.after.empty() || activity.after.back() < id, "waits go backwards");
      promise(std::isfinite(activity.action->compute), "times are finite");
      ++id;
    }
  });
}

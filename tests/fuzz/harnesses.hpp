// Each harness gives any bytes to one of our parsers, and returns whether it accepted them. A
// refusal is fine. A crash, a hang, another exception or a broken promise is a finding: fix it,
// and add its input to corpus/NAME, which corpus_test replays. Files named bad-* must be refused.
#pragma once

#include <stdexcept>
#include <string_view>

#include "plait/error.hpp"

namespace plait::fuzz {

/// Chakra's execution traces.
bool chakra(std::string_view bytes);
bool csv(std::string_view bytes);
/// Configurations, model files and launch scripts.
bool model(std::string_view bytes);
/// The files of Ascend's profiler, and what is inferred from them.
bool profile(std::string_view bytes);
/// The decoder of the schedules that go to a device.
bool program(std::string_view bytes);
bool rank_table(std::string_view bytes);
/// SimAI's and AICB's workloads.
bool simai(std::string_view bytes);
/// Step files.
bool step(std::string_view bytes);
/// Any file that is given as a topology.
bool topology(std::string_view bytes);
bool units(std::string_view bytes);

/// States what must hold for every input, and throws if it does not.
inline void promise(bool kept, const char* what) {
  if (!kept) throw std::logic_error(what);
}

/// Whether `parse` succeeds. It may fail only with an InputError.
template <class Parse>
bool accepts(Parse parse) {
  try {
    parse();
    return true;
  } catch (const InputError& error) {
    const std::string_view message = error.what();
    promise(!message.empty() && message.size() < 1000 && message.find('\n') == message.npos,
            "an error is one short line");
    return false;
  }
}

}  // namespace plait::fuzz

#include "core/text/file.hpp"
#include "core/text/words.hpp"
#include "harnesses.hpp"
#include "replay/step_file.hpp"

bool plait::fuzz::step(std::string_view bytes) {
  return accepts([&] {
    const std::string yaml = text::decode(std::string(bytes), "f");
    // `counts` names a file, and an escape could spell it.
    if (text::bare_name(yaml).find("counts") != std::string::npos ||
        yaml.find('\\') != std::string::npos) {
      throw InputError("a fuzzer opens no files");
    }
    replay::parse_step(replay::expand_model(yaml, "f"), "f");
  });
}

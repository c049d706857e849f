#include "core/text/file.hpp"
#include "core/text/words.hpp"
#include "step_promises.hpp"

bool plait::fuzz::step(std::string_view bytes) {
  return accepts([&] {
    const std::string yaml = text::decode(std::string(bytes), "f");
    // Unless it is a list, `counts` names a file, and an escape could spell it.
    const std::string bare = text::bare_name(yaml);
    if (text::count_word(bare, "counts") > text::count_word(yaml, "counts: [") ||
        yaml.find('\\') != std::string::npos) {
      throw InputError("a fuzzer opens no files");
    }
    check_step(replay::read_step(yaml, "f"));
  });
}

#include "core/text/file.hpp"
#include "replay/trace/simai.hpp"
#include "step_promises.hpp"

bool plait::fuzz::simai(std::string_view bytes) {
  return accepts([&] {
    const std::string written = text::decode(std::string(bytes), "f");
    const auto read = !replay::is_simai(written) && replay::is_aicb(written) ? replay::read_aicb
                                                                             : replay::read_simai;
    check_step(read(written, "f", {.ranks = 8}));
  });
}

#include <sstream>

#include "replay/trace/chakra.hpp"
#include "step_promises.hpp"

// The files of two ranks stand on either side of "|rank|". Without it, both ranks have the same.
bool plait::fuzz::chakra(std::string_view bytes) {
  constexpr std::string_view separator = "|rank|";
  const std::size_t middle = bytes.find(separator);
  const auto input = [](Rank rank, std::string_view file) {
    return replay::ChakraInput{rank, "f", file.size(), [file] {
                                 return std::make_unique<std::istringstream>(std::string(file));
                               }};
  };
  const std::string_view second =
      middle == bytes.npos ? bytes : bytes.substr(middle + separator.size());
  return accepts([&] {
    check_step(replay::read_chakra({input(0, bytes.substr(0, middle)), input(1, second)}, "f", {}));
  });
}

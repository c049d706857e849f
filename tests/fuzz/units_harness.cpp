#include <utf8.h>

#include <cmath>

#include "core/text/escape.hpp"
#include "core/text/units.hpp"
#include "harnesses.hpp"

bool plait::fuzz::units(std::string_view bytes) {
  for (const auto escape : {text::printable, text::escape_html, text::escape_csv}) {
    const std::string escaped = escape(bytes);
    promise(utf8::is_valid(escaped.begin(), escaped.end()), "escaped text is UTF-8");
  }
  const auto amount = [](double value) {
    promise(std::isfinite(value) && value >= 0, "amounts are finite and not negative");
  };
  bool accepted = accepts([&] { amount(text::parse_bandwidth(bytes)); });
  accepted |= accepts([&] { amount(text::parse_duration(bytes)); });
  accepted |= accepts([&] {
    for (const Bytes size : text::parse_sizes(bytes))
      promise(text::parse_size(text::format_size(size)) == size, "sizes read back");
  });
  accepted |= accepts([&] {
    const std::vector<Rank> ranks = text::parse_ranks(bytes, 64);
    promise(text::parse_ranks(text::format_ranks(ranks), 64) == ranks, "ranks read back");
  });
  return accepted;
}

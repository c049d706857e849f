#include "core/text/units.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>

#include "core/base/enums.hpp"
#include "core/text/words.hpp"
#include "plait/error.hpp"

namespace plait::text {
namespace {

constexpr Bytes largest_size = Bytes{1} << 53;

[[noreturn]] void refuse(std::string_view text, std::string_view why) {
  throw InputError(fmt::format("{} {}", quote(trim(text)), why));
}

struct Quantity {
  double number = 0;
  std::string_view unit;
};

std::optional<Quantity> split_quantity(std::string_view text) {
  text = trim(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || !std::isfinite(number)) return std::nullopt;
  return Quantity{number, trim(text.substr(end - text.data()))};
}

Quantity amount(std::string_view text, std::string_view wanted) {
  const std::optional<Quantity> quantity = split_quantity(text);
  if (!quantity) refuse(text, fmt::format("is not {}", wanted));
  if (quantity->number < 0) refuse(text, "must not be negative");
  return {std::abs(quantity->number), quantity->unit};
}

/// Removes a prefix such as "k" or "gi" from a unit in lower case, and returns its value.
double take_prefix(std::string_view& unit, bool binary) {
  const std::size_t power = unit.empty() ? unit.npos : std::string_view("kmgtp").find(unit[0]);
  if (power == std::string_view::npos) return 1;
  unit.remove_prefix(1);
  if (unit.starts_with('i')) {
    unit.remove_prefix(1);
    binary = true;
  }
  return std::pow(binary ? 1024 : 1000, power + 1);
}

std::string in_unit(double value, std::string_view unit) {
  return value < 1000 ? fmt::format("{:.4g} {}", value, unit)
                      : fmt::format("{:.0f} {}", value, unit);
}

}  // namespace

double parse_number(std::string_view text) {
  const std::optional<Quantity> quantity = split_quantity(text);
  if (!quantity || !quantity->unit.empty()) refuse(text, "is not a number");
  return quantity->number;
}

std::uint64_t parse_whole(std::string_view text, std::uint64_t least, std::uint64_t most) {
  text = trim(text);
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  bool fits = true;
  if (error != std::errc{} || end != text.data() + text.size()) {
    const double number = parse_number(text);
    if (number != std::floor(number)) refuse(text, "is not a whole number");
    fits = number >= 0 && number < 0x1p64;
    if (fits) value = static_cast<std::uint64_t>(number);
  }
  if (!fits || value < least || value > most) {
    refuse(text, fmt::format("is out of range: it must be from {} to {}", least, most));
  }
  return value;
}

Bytes parse_size(std::string_view text) {
  constexpr std::string_view wanted = "a size such as 4096, 512KiB or 64MiB";
  const Quantity quantity = amount(text, wanted);
  const std::string lowered = lower(quantity.unit);
  std::string_view unit = lowered;
  const double scale = take_prefix(unit, unit.size() == 1);
  if (!unit.empty() && unit != "b" && unit != "byte" && unit != "bytes") {
    refuse(text, fmt::format("is not {}", wanted));
  }
  const double size = std::round(quantity.number * scale);
  if (scale == 1 && size != quantity.number) refuse(text, "is not a whole number of bytes");
  if (size > static_cast<double>(largest_size)) {
    refuse(text, fmt::format("is above the limit of {}", format_size(largest_size)));
  }
  return static_cast<Bytes>(size);
}

std::vector<Bytes> parse_sizes(std::string_view text) {
  std::vector<Bytes> sizes;
  for (const std::string_view item : split(text, ',')) {
    const std::vector<std::string_view> ends = split(item, ':');
    if (ends.size() > 2) refuse(item, "is not a range such as 1KiB:1GiB");
    // "1,024" would otherwise be two sizes.
    if (!sizes.empty() && item.size() > 2 && item[0] == '0' && item[1] >= '0' && item[1] <= '9') {
      refuse(text, "is a list of sizes; write a number without separators");
    }
    const Bytes first = parse_size(ends.front());
    const Bytes last = parse_size(ends.back());
    if (first > last) refuse(item, "runs backwards; put the smaller size first");
    if (first == 0 && last > 0) refuse(item, "cannot double from 0; start at 1 or more");
    sizes.push_back(first);
    for (Bytes size = 2 * first; size != 0 && size <= last; size *= 2) sizes.push_back(size);
  }
  return sizes;
}

BytesPerSecond parse_bandwidth(std::string_view text) {
  constexpr std::string_view wanted = "a bandwidth such as 200Gb/s or 25GB/s";
  const Quantity quantity = amount(text, wanted);
  std::string written(quantity.unit);
  std::erase(written, ' ');
  const std::string lowered = lower(written);
  std::string_view unit = lowered;
  const double value = quantity.number * take_prefix(unit, false);
  if (!std::isfinite(value)) refuse(text, "is too large");

  const auto ambiguous = [&] {
    refuse(text, fmt::format("is ambiguous; write {0}Gb/s for bits or {0}GB/s for bytes",
                             quantity.number));
  };
  if (unit.empty()) ambiguous();
  const std::size_t letter = lowered.size() - unit.size();
  const bool per_second = unit.ends_with("/s") || unit.ends_with("ps") || unit.ends_with("/sec");
  if (!per_second) refuse(text, fmt::format("is not {}", wanted));
  unit.remove_suffix(unit.ends_with("/sec") ? 4 : 2);

  if (unit == "bit" || unit == "bits") return value / 8;
  if (unit == "byte" || unit == "bytes") return value;
  if (unit != "b") refuse(text, fmt::format("is not {}", wanted));
  // Only letter case tells bits from bytes, so a unit such as "gb/s" could mean either.
  const bool bits = written[letter] == 'b';
  if (written.ends_with("BPS") ||
      (bits && written.find_first_of("gmt") == 0 && !lowered.ends_with("ps"))) {
    ambiguous();
  }
  return bits ? value / 8 : value;
}

Seconds parse_duration(std::string_view text) {
  constexpr std::string_view wanted = "a time such as 500ns, 2us or 1ms";
  const Quantity quantity = amount(text, wanted);
  if (quantity.unit.empty()) {
    if (quantity.number == 0) return 0;
    refuse(text, fmt::format("needs a unit, as in {0}us or {0}ms", quantity.number));
  }
  // The micro sign, and the Greek letter in both cases.
  constexpr std::array<std::pair<std::string_view, double>, 10> prefixes{{{"", 1},
                                                                          {"m", 1e3},
                                                                          {"milli", 1e3},
                                                                          {"u", 1e6},
                                                                          {"\u00B5", 1e6},
                                                                          {"\u03BC", 1e6},
                                                                          {"\u039C", 1e6},
                                                                          {"micro", 1e6},
                                                                          {"n", 1e9},
                                                                          {"nano", 1e9}}};
  const std::string unit = lower(quantity.unit);
  for (const auto& [prefix, per_second] : prefixes) {
    if (!unit.starts_with(prefix)) continue;
    const std::string_view rest = std::string_view(unit).substr(prefix.size());
    if (rest == "s" || rest == "sec" || rest == "second" || rest == "seconds") {
      return quantity.number / per_second;
    }
  }
  refuse(text, fmt::format("is not {}", wanted));
}

std::vector<Rank> parse_ranks(std::string_view text, int ranks) {
  const auto rank_of = [&](std::string_view word) {
    if (word.empty() || word.find_first_not_of("0123456789") != std::string_view::npos) {
      refuse(text, "is not a list of ranks such as 0-3,8");
    }
    if (parse_number(word) >= ranks) {
      throw InputError(fmt::format("there is no rank {}: the ranks are 0 to {}", word, ranks - 1));
    }
    return static_cast<Rank>(parse_number(word));
  };
  std::vector<Rank> chosen;
  std::vector<bool> seen(ranks);
  for (const std::string_view item : split(text, ',')) {
    const std::size_t dash = item.find('-');
    const Rank first = rank_of(trim(item.substr(0, dash)));
    const Rank last = dash == std::string_view::npos ? first : rank_of(trim(item.substr(dash + 1)));
    if (first > last) refuse(item, "runs backwards; put the smaller rank first");
    for (Rank rank = first; rank <= last; ++rank) {
      if (seen[rank]) refuse(text, fmt::format("names rank {} twice", rank));
      seen[rank] = true;
      chosen.push_back(rank);
    }
  }
  return chosen;
}

DataType parse_data_type(std::string_view text) {
  using enum DataType;
  constexpr auto others = std::to_array<std::pair<std::string_view, DataType>>({{"bfp16", bf16},
                                                                                {"bfloat16", bf16},
                                                                                {"half", fp16},
                                                                                {"float16", fp16},
                                                                                {"float", fp32},
                                                                                {"float32", fp32},
                                                                                {"double", fp64},
                                                                                {"float64", fp64},
                                                                                {"int", int32}});
  for (const auto& [other, type] : others) {
    if (same_name(text, other)) return type;
  }
  return choose_value("data type", text, all_data_types);
}

std::string format_size(Bytes size) {
  constexpr std::array units{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  std::size_t unit = 0;
  for (; size != 0 && size % 1024 == 0; size /= 1024) ++unit;
  return fmt::format("{} {}", size, units[unit]);
}

std::string format_bandwidth(BytesPerSecond bandwidth) {
  if (std::isinf(bandwidth)) return "unlimited";
  return bandwidth < 1e8 ? in_unit(bandwidth / 1e6, "MB/s") : in_unit(bandwidth / 1e9, "GB/s");
}

std::string format_duration(Seconds duration) {
  if (duration >= 1) return in_unit(duration, "s");
  return duration >= 1e-3 ? in_unit(duration * 1e3, "ms") : in_unit(duration * 1e6, "us");
}

std::string format_ranks(const std::vector<Rank>& ranks) {
  std::string list;
  for (std::size_t first = 0, last = 0; first < ranks.size(); first = ++last) {
    while (last + 1 < ranks.size() && ranks[last + 1] == ranks[last] + 1) ++last;
    list += fmt::format("{}{}", first == 0 ? "" : ",", ranks[first]);
    if (last > first) list += fmt::format("-{}", ranks[last]);
  }
  return list;
}

}  // namespace plait::text

#include "core/topology/hostfile.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <unordered_map>

#include "core/text/file.hpp"
#include "core/text/units.hpp"
#include "core/text/words.hpp"
#include "core/topology/line_words.hpp"
#include "plait/error.hpp"

namespace plait {
namespace {

struct HostLine {
  std::string host;
  std::optional<int> slots{};
  int line = 0;
};

std::string_view without_comment(std::string_view line) {
  return text::trim(line.substr(0, line.find('#')));
}

int slot_count(std::string_view written) {
  if (written.empty() || written.find_first_not_of("0123456789") != std::string_view::npos) {
    throw InputError(fmt::format("{} is not a number of slots", text::quote(written)));
  }
  return static_cast<int>(text::parse_whole(written, 0, most_ranks));
}

/// In lower case, and without the spaces that may stand around '=' or after a host's ':'.
std::vector<std::string> host_line_words(std::string_view line) {
  std::vector<std::string> words;
  for (const std::string& word : words_of_line(text::lower(line))) {
    const bool continues =
        !words.empty() && (word.starts_with('=') || word.starts_with(':') ||
                           words.back().ends_with('=') || words.back().ends_with(':'));
    if (continues) {
      words.back() += word;
    } else {
      words.push_back(word);
    }
  }
  return words;
}

/// From "host", "host:8", "user@host:8", "host:8:ifhn=name", "2001:db8::1" or "[2001:db8::1]:8".
HostLine read_host(std::string_view word) {
  if (const std::size_t at = word.find('@'); at != std::string_view::npos)
    word.remove_prefix(at + 1);
  const bool has_options = word.find('=') != std::string_view::npos;
  std::size_t end = word.find(':');
  if (word.starts_with('[')) {
    end = word.find(':', word.find(']'));
  } else if (!has_options && std::ranges::count(word, ':') > 1) {
    end = std::string_view::npos;
  }
  std::string_view host = word.substr(0, end);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const bool is_address = host.find(':') != std::string_view::npos;
  const std::string_view allowed =
      is_address ? "0123456789abcdef:." : "abcdefghijklmnopqrstuvwxyz0123456789.-_";
  if (host.empty() || host.starts_with('-') ||
      host.find_first_not_of(allowed) != std::string_view::npos) {
    throw InputError(fmt::format("{} is not the name or address of one host", text::quote(word)));
  }
  if (end == std::string_view::npos) return {std::string(host)};
  const std::string_view rest = word.substr(end + 1);
  return {std::string(host), slot_count(rest.substr(0, rest.find(':')))};
}

HostLine read_host_line(std::string_view line) {
  const std::vector<std::string> words = host_line_words(line);
  HostLine entry = read_host(words.empty() ? "" : words[0]);
  std::optional<int> most_slots;
  for (const std::string_view word : std::span(words).subspan(1)) {
    const std::size_t equals = word.find('=');
    const std::string key =
        equals == std::string_view::npos ? "slots" : text::bare_name(word.substr(0, equals));
    const std::string_view value =
        equals == std::string_view::npos ? word : word.substr(equals + 1);
    if (key == "slots" || key == "slot" || key == "count" || key == "cpu") {
      const int slots = slot_count(value);
      if (entry.slots) throw InputError("this host's slots are given twice");
      entry.slots = slots;
    } else if (key == "maxslots" || key == "slotsmax") {
      most_slots = slot_count(value);
    } else {
      // These say how to log in or where to bind a process, which changes no link. Any other key
      // may be a misspelling of 'slots'.
      text::choose("key", word.substr(0, equals),
                   {"slots", "max_slots", "binding", "ifhn", "port", "user", "username"});
    }
  }
  if (!entry.slots) entry.slots = most_slots;
  return entry;
}

std::vector<HostLine> read_host_lines(std::string_view contents, std::string_view file) {
  std::vector<HostLine> entries;
  int number = 0;
  for (const std::string_view line : text::split(contents, '\n')) {
    ++number;
    if (without_comment(line).empty()) continue;
    try {
      entries.push_back(read_host_line(without_comment(line)));
    } catch (const InputError& error) {
      text::fail_at(
          file, number,
          fmt::format("in this hostfile, {}; write 'host:8' or 'host slots=8'", error.what()));
    }
    entries.back().line = number;
  }
  return entries;
}

/// Most words could name a host. One with a digit or a dot in it probably does.
bool looks_like_host(std::string_view word) {
  if (word.find_first_not_of("0123456789.") == std::string_view::npos)
    return std::ranges::count(word, '.') == 3;
  return word == "localhost" || word.find_first_of("0123456789.") != std::string_view::npos;
}

}  // namespace

bool is_hostfile(std::string_view contents, std::string_view path) {
  std::string_view first;
  for (const std::string_view line : text::split(contents, '\n')) {
    first = without_comment(line);
    if (!first.empty()) break;
  }
  if (first.empty()) return false;
  const std::vector<std::string> words = host_line_words(first);
  if (words.size() > 1 && words[1].starts_with("slots=")) return true;

  const std::string name = text::lower(path.substr(path.rfind('/') + 1));
  if (name.ends_with(".yaml") || name.ends_with(".yml") || name.ends_with(".json")) return false;
  const auto is_named = [&](const char* part) { return name.find(part) != std::string::npos; };
  if (is_named("hostfile") || is_named("hosts") || is_named("machinefile") || is_named("nodefile"))
    return true;
  try {
    const HostLine entry = read_host_line(first);
    const auto is_product = [&](std::string_view product) {
      return text::same_name(product, entry.host);
    };
    if (std::ranges::any_of(product_names(), is_product)) return false;
    // In YAML a space follows the colon.
    const bool has_mpich_count =
        entry.slots && words.size() == 1 && first.find(' ') == std::string_view::npos;
    return has_mpich_count || looks_like_host(entry.host);
  } catch (const InputError&) {
    return false;
  }
}

std::vector<int> slots_of_hosts(std::string_view contents, std::string_view name_in_errors) {
  std::unordered_map<std::string, std::size_t> positions;
  std::vector<int> slots;
  for (const HostLine& entry : read_host_lines(contents, name_in_errors)) {
    const auto [position, is_new] = positions.try_emplace(entry.host, slots.size());
    if (is_new) slots.push_back(0);
    int& total = slots[position->second];
    if (entry.slots) {
      total = std::min(most_ranks, total + *entry.slots);
    } else if (!is_new) {
      total = std::max(total, 1) + 1;
    }
  }
  return slots;
}

std::vector<std::string> lines_of_hosts(std::string_view contents,
                                        std::string_view name_in_errors) {
  const std::vector<std::string_view> written = text::split(contents, '\n');
  std::unordered_map<std::string, std::size_t> servers;
  std::vector<std::string> lines;
  for (const HostLine& entry : read_host_lines(contents, name_in_errors)) {
    if (entry.slots == 0) continue;
    const std::size_t server = servers.try_emplace(entry.host, servers.size()).first->second;
    lines.resize(servers.size());
    lines[server] += fmt::format("{}\n", written.at(entry.line - 1));
  }
  return lines;
}

Cluster parse_hostfile(std::string_view contents, std::string_view name_in_errors,
                       Product product) {
  const std::vector<HostLine> entries = read_host_lines(contents, name_in_errors);
  std::unordered_map<std::string_view, int> mentions;
  for (const HostLine& entry : entries) ++mentions[entry.host];
  // Batch systems write a host once for each slot. Without repeats, a bare host is a whole server.
  const bool has_line_per_slot = std::ranges::any_of(
      entries, [&](const HostLine& entry) { return !entry.slots && mentions[entry.host] > 1; });
  const int usual_slots = has_line_per_slot ? 1 : product.npus_per_server;
  const int most_slots =
      traits_of(product.chip).layout.servers_grow_to_fit ? largest_server : product.npus_per_server;

  std::unordered_map<std::string_view, int> servers;
  std::vector<int> used;
  std::vector<Seat> seats;
  for (const HostLine& entry : entries) {
    const int slots = entry.slots.value_or(usual_slots);
    if (slots == 0) continue;
    const int server = servers.try_emplace(entry.host, servers.size()).first->second;
    used.resize(servers.size());
    if (used[server] + slots > most_slots) {
      text::fail_at(
          name_in_errors, entry.line,
          fmt::format(
              "this hostfile gives {} {} slots, but a server of {} has at most {} NPUs; give a "
              "slot for each NPU, or name another product with --product",
              text::quote(entry.host), used[server] + slots, text::quote(product.name),
              most_slots));
    }
    if (std::ssize(seats) + slots > most_ranks) {
      text::fail_at(name_in_errors, entry.line,
                    fmt::format("this hostfile has more than the limit of {} ranks", most_ranks));
    }
    for (int slot = 0; slot < slots; ++slot) {
      seats.push_back({server / product.servers_per_pod, server, used[server]++});
    }
    product.npus_per_server = std::max(product.npus_per_server, used[server]);
  }
  if (seats.empty()) text::fail_at(name_in_errors, 0, "this hostfile has no slot");
  try {
    return {std::move(product), seats};
  } catch (const InputError& error) {
    text::fail_at(name_in_errors, 0, error.what());
  }
}

}  // namespace plait

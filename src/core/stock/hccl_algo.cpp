#include "core/stock/hccl_algo.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "core/stock/executor_list.hpp"
#include "core/text/words.hpp"
#include "plait/error.hpp"

namespace plait {
namespace {

constexpr std::string_view any_operator = "others";

[[noreturn]] void refuse_hccl_algo(const std::string& cause) {
  throw InputError(fmt::format(
      "HCCL_ALGO: {}. Write 'level0:NA;level1:NHR', or entries such as 'allreduce=level0:NA;"
      "level1:ring' joined by '/'",
      cause));
}

// The vendor's names are case-sensitive.
std::size_t position_in(std::string_view what, std::string_view word,
                        const std::vector<std::string_view>& choices) {
  const auto found = std::ranges::find(choices, word);
  if (found != choices.end()) return found - choices.begin();
  refuse_hccl_algo(
      fmt::format("unknown {} {}; {}", what, text::quote(word), text::suggest(word, choices)));
}

std::string_view our_name(std::string_view vendors) {
  static const std::vector<std::string_view> theirs{"ring",     "H-D_R",    "NHR",       "NHR_V1",
                                                    "NB",       "AHC",      "AHC_BROKE", "pipeline",
                                                    "pairwise", "fullmesh", "NA",        "null"};
  static constexpr std::array ours{"ring", "rhd",      "nhr",      "nhr",  "nb", "ahc",
                                   "ahc",  "pipeline", "pairwise", "mesh", "",   ""};
  return ours.at(position_in("algorithm", vendors, theirs));
}

std::string_view vendor_operator(Op op) {
  switch (op) {
    case Op::allgatherv: return "allgather";
    case Op::reduce_scatter:
    case Op::reduce_scatterv: return "reducescatter";
    case Op::alltoallv:
    case Op::alltoallvc: return "alltoall";
    default: return name(op);
  }
}

/// Whether the user meant the form with levels, in which the first colon follows a level's name.
bool is_by_levels(std::string_view setting) {
  const std::string_view first = setting.substr(0, setting.find(':'));
  return first.find("level") != std::string_view::npos && first.find('{') == std::string_view::npos;
}

}  // namespace

HcclAlgo::HcclAlgo(std::string_view setting, Chip chip) {
  if (text::trim(setting).empty()) return;
  if ((chip != Chip::ascend950 && chip != Chip::ideal) || is_by_levels(setting)) {
    read_entries(setting);
    return;
  }
  try {
    check_executor_list(setting);
  } catch (const InputError& error) {
    throw InputError(fmt::format(
        "HCCL_ALGO: {}. Write 'allreduce:sequence{{mesh,nhr}}', or 'level0:NA;level1:NHR'",
        error.what()));
  }
  names_executors_ = true;
}

HcclAlgo::Wish HcclAlgo::read_levels(std::string_view levels) {
  Wish wish;
  std::set<std::size_t> seen;
  for (const std::string_view entry : text::split(levels, ';')) {
    if (entry.empty()) continue;
    const std::vector<std::string_view> parts = text::split(entry, ':');
    if (parts.size() != 2) refuse_hccl_algo(text::quote(entry) + " is not of the form level:name");
    const std::size_t level =
        position_in("level", parts[0], {"level0", "level1", "level2", "level3"});
    if (!seen.insert(level).second) refuse_hccl_algo(text::quote(parts[0]) + " is set twice");
    const std::string_view algorithm = our_name(parts[1]);
    if (level == 1) wish.servers = algorithm;
    if (level == 2) wish.pods = algorithm;
    is_approximated_ |= level == 1 || level == 2 ? parts[1] == "NHR_V1" || parts[1] == "AHC_BROKE"
                                                 : !algorithm.empty();
  }
  return wish;
}

void HcclAlgo::read_entries(std::string_view setting) {
  std::string compact(setting);
  std::erase(compact, ' ');
  const std::vector<std::string_view> entries = text::split(compact, '/');
  for (const std::string_view entry : entries) {
    const std::size_t equals = entry.find('=');
    if (equals == std::string_view::npos && entries.size() > 1) {
      refuse_hccl_algo(text::quote(entry) + " names no operator, and the two forms do not mix");
    }
    const bool general = equals == std::string_view::npos;
    const std::string_view op = general ? any_operator : entry.substr(0, equals);
    position_in("operator", op,
                {"allreduce", "allgather", "reducescatter", "broadcast", "reduce", "scatter",
                 "alltoall", "gather", "send", "receive", "sendrecv", any_operator});
    // As in HCCL, the last entry for an operator holds.
    wishes_[std::string(op)] = read_levels(general ? entry : entry.substr(equals + 1));
  }
}

bool HcclAlgo::has_wishes() const {
  return std::ranges::any_of(wishes_, [](const auto& entry) {
    return !entry.second.servers.empty() || !entry.second.pods.empty();
  });
}

HcclAlgo::Wish HcclAlgo::wish(Op op) const {
  for (const std::string_view key : {vendor_operator(op), any_operator}) {
    if (const auto found = wishes_.find(key); found != wishes_.end()) return found->second;
  }
  return {};
}

}  // namespace plait

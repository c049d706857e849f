#include "replay/profile/files/folders.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>
#include <tuple>
#include <utility>

#include "core/base/progress.hpp"
#include "core/text/file.hpp"
#include "core/text/words.hpp"
#include "replay/profile/files/fields.hpp"
#include "replay/profile/files/file_format.hpp"

namespace plait::replay::profile {
namespace {

namespace fs = std::filesystem;

/// Enough for job/server/rank/ASCEND_PROFILER_OUTPUT/file, and one level more.
constexpr int deepest_folder = 4;
constexpr std::string_view framework_output = "ASCEND_PROFILER_OUTPUT";

/// The files of one rank, or those of a cluster analysis, in the order of their formats.
using FolderFiles = std::set<std::pair<FileFormat, fs::path>>;

/// The rank's folder, if this is one of the subfolders that the profiler makes in it.
fs::path owner_of(fs::path folder) {
  constexpr std::array<std::string_view, 5> subfolders{
      framework_output, "mindstudio_profiler_output", "analyze", "summary", "timeline"};
  if (!folder.has_filename()) folder = folder.parent_path();
  if (folder.empty() || folder.filename() == "." || folder.filename() == "..") {
    std::error_code ignored;
    folder = fs::canonical(folder.empty() ? "." : folder, ignored);
  }
  if (std::ranges::count(subfolders, folder.filename().string()) == 0) return folder;
  return folder.has_parent_path() ? folder.parent_path() : ".";
}

/// Calls `take` on the profiler's files, until it returns false. It returns false too then.
template <class Take>
bool find_files(const fs::path& folder, int depth, const Take& take) {
  std::error_code error;
  // The other subfolders of such a rank hold the raw data, and msprof's own copy of the results.
  const bool is_framework_rank = fs::is_directory(folder / framework_output, error);
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (std::error_code ignored; !entry->is_directory(ignored)) {
      const std::optional<FileFormat> format = format_by_name(name);
      if (format && !take(*format, entry->path())) return false;
    } else if (depth > 0 && !name.starts_with('.') &&
               (!is_framework_rank || name == framework_output)) {
      if (!find_files(entry->path(), depth - 1, take)) return false;
    }
  }
  return true;
}

std::map<fs::path, FolderFiles> files_by_folder(const fs::path& path) {
  std::map<fs::path, FolderFiles> folders;
  std::error_code ignored;
  const bool is_folder = fs::is_directory(path, ignored);
  if (!is_folder && !format_by_name(path)) {
    if (const auto format = format_by_content(path)) folders[path].emplace(*format, path);
    return folders;
  }
  const fs::path top = owner_of(is_folder ? path : path.parent_path());
  find_files(top, is_folder ? deepest_folder : 1, [&](FileFormat format, const fs::path& file) {
    const fs::path owner = owner_of(file.parent_path());
    if (is_folder || fs::equivalent(owner, top, ignored)) folders[owner].emplace(format, file);
    return true;
  });
  for (auto& [folder, files] : folders) {
    // The database has all that is needed of the trace, and is far quicker to read.
    if (std::ranges::count(files, FileFormat::profiler_database, &FolderFiles::value_type::first) >
        0) {
      std::erase_if(files, [&](const auto& file) {
        return file.first == FileFormat::trace && file.second.filename() != path.filename();
      });
    }
  }
  return folders;
}

template <class Item>
void append(std::vector<Item>& items, std::vector<Item>& more) {
  if (items.empty()) return items.swap(more);
  items.insert(items.end(), more.begin(), more.end());
}

/// For records of other times: further slices of a file, or further steps.
void append(RankRecords& rank, RankRecords more) {
  append(rank.calls, more.calls);
  append(rank.kernels, more.kernels);
  append(rank.links, more.links);
  rank.step_times.merge(more.step_times);
  rank.step_starts.merge(more.step_starts);
}

/// Gives calls the arguments and steps that another file has for them.
void complete_calls(std::vector<CallRecord>& calls, const std::vector<CallRecord>& others) {
  // Names may repeat, so the other call is the one of that name that starts at about the same time.
  constexpr Seconds tolerance = 1e-3;
  using Key = std::tuple<GroupId, Op, int, Seconds>;
  const auto key = [](const CallRecord& call, Seconds shift) {
    return Key{call.name.group % short_ids, call.name.op, call.name.counter, call.start + shift};
  };
  std::map<Key, const CallRecord*> known;
  for (const CallRecord& other : others) known.emplace(key(other, 0), &other);
  for (CallRecord& call : calls) {
    const auto found = known.lower_bound(key(call, -tolerance));
    if (found == known.end() || found->first > key(call, tolerance)) continue;
    const CallRecord& other = *found->second;
    // A file with arguments has the kernels too, and analysis.db's clock is some 20 us off theirs.
    if (!call.type && other.type)
      std::tie(call.type, call.count, call.start) = std::tie(other.type, other.count, other.start);
    if (call.step == no_step) call.step = other.step;
    if (call.name.group < short_ids) call.name.group = other.name.group;
    known.erase(found);
  }
}

void complete(RankRecords& rank, RankRecords more) {
  if (rank.calls.empty()) {
    rank.calls = std::move(more.calls);
  } else {
    complete_calls(rank.calls, more.calls);
  }
  if (rank.kernels.empty()) rank.kernels = std::move(more.kernels);
  if (rank.links.empty()) rank.links = std::move(more.links);
  rank.step_times.merge(more.step_times);
  rank.step_starts.merge(more.step_starts);
}

/// The number in a name such as "rank_3_ascend_pt" or "profiler_info_3.json".
std::optional<Rank> rank_after(std::string_view word, const fs::path& path) {
  const std::string lower = text::lower(path.filename().string());
  std::size_t start = lower.find(word);
  if (start == lower.npos) return std::nullopt;
  start = std::min(lower.find_first_not_of("_-", start + word.size()), lower.size());
  const std::string digits =
      lower.substr(start, lower.find_first_not_of("0123456789", start) - start);
  return rank_of(whole_number(digits).value_or(-1));
}

class FolderReader {
 public:
  explicit FolderReader(const std::map<fs::path, FolderFiles>& folders) {
    for (const auto& [folder, files] : folders) {
      for (const auto& [format, file] : files) total_ += weight_of(file);
    }
  }

  Records read(const fs::path& folder, const FolderFiles& files) {
    // Files of one format are slices of one another.
    std::map<FileFormat, Records> formats;
    std::optional<Rank> named = rank_after("rank", folder);
    for (const auto& [format, file] : files) {
      const double before = std::exchange(done_, done_ + weight_of(file));
      const ProgressPart part(before / total_, done_ / total_);
      Records records = read_records(file, format);
      if (const bool is_slice = format >= FileFormat::kernels; is_slice) {
        append(formats[format].ranks[own_rank], std::move(records.ranks[own_rank]));
        records.ranks.clear();
      }
      complete(formats[format], std::move(records));
      if (const auto rank = rank_after("profiler_info", file)) named = rank;
    }
    Records all;
    for (auto& [format, records] : formats) complete(all, std::move(records));
    if (!all.rank) all.rank = named;
    return all;
  }

 private:
  static double weight_of(const fs::path& file) {
    std::error_code error;
    const std::uintmax_t size = fs::file_size(file, error);
    return error ? 1 : static_cast<double>(size) + 1;
  }

  double total_ = 0;
  double done_ = 0;
};

bool share_a_step(const RankRecords& a, const RankRecords& b) {
  std::set<int> steps;
  for (const CallRecord& call : a.calls) steps.insert(call.step);
  return std::ranges::any_of(b.calls, [&](auto& call) { return steps.contains(call.step); });
}

bool has_other_ranks_beside(const fs::path& folder) {
  std::error_code ignored;
  const fs::path own = fs::canonical(folder, ignored);
  return fs::is_directory(own / framework_output, ignored) &&
         !find_files(own.parent_path(), 1, [&](FileFormat /*format*/, const fs::path& file) {
           return file.parent_path() == own || !rank_after("profiler_info", file);
         });
}

}  // namespace

void complete(Records& records, Records more) {
  for (auto& [rank, facts] : more.ranks) complete(records.ranks[rank], std::move(facts));
  for (auto& [id, group] : more.groups) {
    GroupRecord& known = records.groups[id];
    if (known.role.empty()) known.role = std::move(group.role);
    if (known.members.empty()) known.members = std::move(group.members);
    if (known.seen.empty()) known.seen = std::move(group.seen);
    known.size = std::max(known.size, group.size);
  }
  append(records.member_lists, more.member_lists);
  if (!records.rank) records.rank = more.rank;
  records.world_size = std::max(records.world_size, more.world_size);
  if (records.level.empty()) records.level = std::move(more.level);
  records.variables.merge(more.variables);
}

bool has_profile_files(const std::string& path) {
  if (std::error_code ignored; !fs::is_directory(path, ignored)) {
    return fs::exists(path, ignored) && (format_by_name(path) || format_by_content(path));
  }
  return !find_files(path, deepest_folder, [](FileFormat, const fs::path&) { return false; });
}

Records read_folders(const std::string& path) {
  if (std::error_code ignored; !fs::exists(path, ignored)) {
    text::fail_at(path, 0, "there is no such file or folder");
  }
  const std::map<fs::path, FolderFiles> folders = files_by_folder(path);
  if (folders.empty()) {
    text::fail_at(path, 0,
                  "it is not an Ascend profile; give the folder that holds the ranks' *_ascend_pt "
                  "folders, one of those, or the output of a cluster analysis");
  }
  FolderReader reader(folders);
  Records all;
  Records shared;
  std::map<Rank, fs::path> homes;
  std::vector<RankRecords> unnumbered;
  for (const auto& [folder, files] : folders) {
    Records records = reader.read(folder, files);
    auto own = records.ranks.extract(own_rank);
    const std::optional<Rank> rank = records.rank;
    complete(shared, std::move(records));
    if (!own) continue;
    if (!rank) {
      unnumbered.push_back(std::move(own.mapped()));
      continue;
    }
    if (share_a_step(all.ranks[*rank], own.mapped())) {
      text::fail_at(path, 0,
                    fmt::format("{} and {} both hold the same step of rank {}; give the folders of "
                                "one run only",
                                homes[*rank].string(), folder.string(), *rank));
    }
    homes[*rank] = folder;
    append(all.ranks[*rank], std::move(own.mapped()));
  }
  for (Rank next = 0; RankRecords & records : unnumbered) {
    while (all.ranks.contains(next)) ++next;
    all.ranks[next] = std::move(records);
  }
  // What a rank's own files say counts before the cluster analysis.
  complete(all, std::move(shared));
  if (!unnumbered.empty()) {
    all.notes.emplace_back(
        "No profiler_info_N.json gives the ranks, so they are numbered in the order of their "
        "folders.");
  }
  if (folders.size() == 1 && has_other_ranks_beside(folders.begin()->first)) {
    all.notes.emplace_back(
        "Only this rank's folder was read. Give the folder above it to read the other ranks too.");
  }
  return all;
}

}  // namespace plait::replay::profile

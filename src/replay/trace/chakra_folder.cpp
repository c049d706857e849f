// Finds the files of a Chakra trace, and their ranks.
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>

#include "core/text/file.hpp"
#include "core/text/units.hpp"
#include "core/text/words.hpp"
#include "replay/trace/chakra.hpp"
#include "replay/trace/chakra_file.hpp"
#include "service/arguments.hpp"

namespace plait::replay {
namespace {

namespace fs = std::filesystem;

bool is_trace_file(const fs::path& file) {
  std::error_code ignored;
  if (!fs::is_regular_file(file, ignored)) return false;
  if (text::lower(file.extension().string()) == ".et") return true;
  std::string head(32, '\0');
  std::ifstream(file, std::ios::binary).read(head.data(), std::ssize(head));
  return starts_like_chakra(head);
}

/// Without hidden ones, such as macOS adds to archives.
std::vector<fs::path> trace_files_in(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    const fs::path& file = entry.path();
    if (!file.filename().string().starts_with('.') && is_trace_file(file)) files.push_back(file);
  }
  std::ranges::sort(files);
  return files;
}

/// The name without the number at its end, as "job." for job.3.et, and that number's digits.
std::pair<std::string, std::string> split_name(const fs::path& file) {
  const std::string extension = file.extension().string();
  const bool ends_in_rank = extension.find_last_not_of("0123456789") == 0;
  const std::string name = (ends_in_rank ? file.filename() : file.stem()).string();
  const std::size_t digits = name.find_last_not_of("0123456789") + 1;
  return {name.substr(0, digits), name.substr(digits)};
}

}  // namespace

bool is_chakra(const std::string& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored) ? !trace_files_in(path).empty() : is_trace_file(path);
}

Source read_chakra(const std::string& path, const SourceOptions& options) {
  const bool is_folder = fs::is_directory(path);
  std::vector<fs::path> files =
      trace_files_in(is_folder ? fs::path(path) : fs::absolute(path).parent_path());
  const auto [prefix, digits] = split_name(is_folder ? files.front() : fs::path(path));
  if (!is_folder && (digits.empty() || files.empty())) files = {path};

  std::map<Rank, ChakraInput> by_rank;
  for (const fs::path& file : files) {
    const auto [own_prefix, number] = split_name(file);
    if (own_prefix != prefix && !is_folder) continue;
    const Rank rank = with_error_prefix(
        "the rank in the name of " + file.string(), [text = std::string_view(number)] {
          return static_cast<Rank>(text.empty() ? 0 : text::parse_whole(text, 0, most_ranks - 1));
        });
    if (own_prefix != prefix || by_rank.contains(rank)) {
      text::fail_at(path, 0,
                    fmt::format("{} and {} are not the traces of two ranks of one job; name a file "
                                "of the one that you mean",
                                text::quote(files.front().filename().string()),
                                text::quote(file.filename().string())));
    }
    by_rank[rank] = {rank, file.string(), fs::file_size(file), [file] {
                       auto input = std::make_unique<std::ifstream>(file, std::ios::binary);
                       if (!*input) text::fail_at(file.string(), 0, "the file cannot be read");
                       return input;
                     }};
  }
  std::vector<ChakraInput> inputs;
  inputs.reserve(by_rank.size());
  for (auto& [rank, input] : by_rank) inputs.push_back(std::move(input));
  return read_chakra(inputs, path, options);
}

}  // namespace plait::replay

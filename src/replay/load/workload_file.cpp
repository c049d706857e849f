#include "replay/load/workload_file.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <fstream>

#include "core/text/file.hpp"
#include "core/text/words.hpp"
#include "replay/model/read_model.hpp"
#include "replay/profile/read_profile.hpp"
#include "replay/replicas.hpp"
#include "replay/step_file.hpp"
#include "replay/trace/chakra.hpp"
#include "replay/trace/simai.hpp"
#include "service/arguments.hpp"

namespace plait::replay {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kinds =
    "a step file, a model, a launch script, an Ascend profile, a Chakra trace, or a SimAI or AICB "
    "workload";
constexpr std::size_t head_size = 4096;

/// Whether the word stands as a key of YAML or JSON.
bool has_key(std::string_view text, std::string_view key) {
  const std::string lower = text::lower(text);
  for (std::size_t at = 0; (at = lower.find(key, at)) != std::string::npos; ++at) {
    const std::size_t end = lower.find_first_not_of(" \"'", at + key.size());
    const bool starts_word =
        at == 0 ||
        (std::isalnum(static_cast<unsigned char>(lower[at - 1])) == 0 && lower[at - 1] != '_');
    if (starts_word && end != std::string::npos &&
        (lower[end] == ':' || lower.substr(end, 3) == "\uFF1A"))
      return true;
  }
  return false;
}

/// What to say of a file that users may well take for a workload, or nothing.
std::string_view hint_for(std::string_view head) {
  using namespace std::string_view_literals;
  constexpr std::size_t tar_magic = 257;
  if (head.starts_with("\x1f\x8b") || head.starts_with("PK\3\4") ||
      head.starts_with("\xfd"
                       "7zXZ") ||
      head.starts_with("\x28\xb5\x2f\xfd") || head.find("ustar", tar_magic) == tar_magic) {
    return "this is an archive, or is compressed; unpack it first";
  }
  if (head.starts_with("SQLite format 3\0"sv))
    return "this database is none of the Ascend profiler's";
  if (head.starts_with("version https://git-lfs"))
    return "this is only a pointer of Git LFS; fetch the file with 'git lfs pull'";
  if (has_key(head, "schema") && has_key(head, "pid")) {
    return "this is PyTorch's execution trace; turn it into .et files with chakra_trace_link and "
           "chakra_converter";
  }
  if (has_key(head, "traceevents") || has_key(head, "deviceproperties") ||
      (has_key(head, "ph") && has_key(head, "pid"))) {
    return "this is a timeline, which lacks groups and sizes; give the profiler's whole folder, or "
           "a Chakra trace";
  }
  if (has_key(head, "server_list") || has_key(head, "rank_list") ||
      (has_key(head, "product") && !has_key(head, "steps"))) {
    return "this is a topology; it goes after -t";
  }
  return {};
}

/// Of a pipe it reads nothing, since that can be read only once.
std::string head_of(const std::string& path) {
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) return {};
  std::string head(head_size, '\0');
  std::ifstream file(path, std::ios::binary);
  head.resize(file.read(head.data(), head_size).gcount());
  return head;
}

[[noreturn]] void refuse(const std::string& path, std::string_view head) {
  const std::string_view hint = hint_for(head);
  text::fail_at(path, 0, hint.empty() ? fmt::format("this is not {}", kinds) : hint);
}

std::string text_of(const std::string& path) {
  try {
    return text::read_file(path, largest_step_file);
  } catch (const InputError&) {
    const std::string head = head_of(path);
    if (!hint_for(head).empty() || head.find('\0') != std::string::npos) refuse(path, head);
    throw;
  }
}

}  // namespace

WorkloadFile::WorkloadFile(const std::string& path) : path_(path) {
  if (is_profile(path)) {
    reader_ = [path](const SourceOptions& options) { return read_profile(path, options); };
    has_steps_ = true;
    return;
  }
  if (is_chakra(path)) {
    reader_ = [path](const SourceOptions& options) { return read_chakra(path, options); };
    return;
  }
  if (std::error_code ignored; fs::is_directory(path, ignored)) {
    text::fail_at(path, 0, "this folder has neither Ascend profiles nor Chakra traces");
  }
  const std::string text = text_of(path);
  const auto use = [&](auto read_text) {
    reader_ = [=](const SourceOptions& options) { return read_text(text, path, options); };
  };
  if (text::trim(text).empty()) text::fail_at(path, 0, "the file is empty");
  if (is_simai(text)) {
    use(read_simai);
  } else if (is_aicb(text)) {
    use(read_aicb);
  } else if (is_model(text)) {
    use(read_model);
    takes_flags_ = true;
  } else if (has_key(text, "steps") || has_key(text, "ranks")) {
    use([](const std::string& yaml, const std::string& name, const SourceOptions&) {
      return read_step(yaml, name);
    });
    step_text_ = text;
  } else {
    refuse(path, std::string_view(text).substr(0, head_size));
  }
}

const Source& WorkloadFile::read(const SourceOptions& options) {
  if (source_ && !source_->is_generated) return *source_;
  source_ = reader_(options);
  if (options.data && !source_->is_generated) {
    source_ =
        with_error_prefix(path_, [&] { return with_replicas(std::move(*source_), *options.data); });
  }
  return *source_;
}

}  // namespace plait::replay

#include "replay/profile/files/file_format.hpp"

#include <fnmatch.h>

#include <array>
#include <cerrno>
#include <fstream>
#include <system_error>

#include "core/base/progress.hpp"
#include "core/text/file.hpp"
#include "core/text/words.hpp"
#include "plait/error.hpp"
#include "replay/profile/files/readers.hpp"

namespace plait::replay::profile {
namespace {

/// A table is held in memory while it is read. This is some three million kernels.
constexpr Bytes largest_table = Bytes{1} << 30;

/// A file that reports how much of it has been read.
class ReportingFile : public std::filebuf {
 public:
  explicit ReportingFile(const std::filesystem::path& path) {
    if (open(path, std::ios::in | std::ios::binary) == nullptr) {
      throw InputError("it cannot be read: " + std::generic_category().message(errno));
    }
    std::error_code ignored;
    size_ = static_cast<double>(std::filesystem::file_size(path, ignored)) + 1;
  }

 private:
  int_type underflow() override {
    done_ += static_cast<double>(egptr() - eback());
    report_progress(std::min(1.0, done_ / size_));
    return std::filebuf::underflow();
  }

  double size_ = 1;
  double done_ = 0;
};

Records read_json_file(const std::filesystem::path& file, Records (*read)(std::istream&)) {
  ReportingFile buffer(file);
  std::istream json(&buffer);
  return read(json);
}

}  // namespace

std::optional<FileFormat> format_by_name(const std::filesystem::path& file) {
  using enum FileFormat;
  static constexpr std::array<std::pair<const char*, FileFormat>, 21> patterns{
      {{"profiler_info*.json", settings},
       {"profiler_metadata.json", settings},
       {"communication_group.json", settings},
       {"step_trace_time.csv", step_times},
       {"cluster_step_trace_time.csv", step_times},
       {"communication.json", communication},
       {"cluster_communication.json", communication},
       {"communication_matrix.json", matrix},
       {"cluster_communication_matrix.json", matrix},
       {"analysis.db", analysis_database},
       {"cluster_analysis.db", analysis_database},
       {"communication_analyzer.db", analysis_database},
       {"ascend_pytorch_profiler*.db", profiler_database},
       {"ascend_mindspore_profiler*.db", profiler_database},
       {"msprof_[0-9]*.db", profiler_database},
       {"kernel_details.csv", kernels},
       {"op_summary*.csv", kernels},
       {"trace_view.json", trace},
       {"msprof.json", trace},
       {"msprof_[0-9]*.json", trace},
       {"msprof_slice_[0-9]*.json", trace}}};
  const std::string name = text::lower(file.filename().string());
  for (const auto& [pattern, format] : patterns) {
    if (fnmatch(pattern, name.c_str(), 0) == 0) return format;
  }
  return std::nullopt;
}

std::optional<FileFormat> format_by_content(const std::filesystem::path& file) {
  // What is read from a pipe would be lost to the reader of another kind of workload.
  if (std::error_code ignored; !std::filesystem::is_regular_file(file, ignored))
    return std::nullopt;
  std::string head(4096, '\0');
  std::ifstream(file, std::ios::binary).read(head.data(), std::ssize(head));
  head = text::lower(head);
  const auto has = [&](const char* part) { return head.find(part) != head.npos; };
  if (head.starts_with("sqlite format 3")) return FileFormat::profiler_database;
  if (has("\"communication time info\"")) return FileFormat::communication;
  if (has("\"transport type\"") && has("\"transit size(mb)\"")) return FileFormat::matrix;
  if (has("\"ph\"") && has("\"pid\"")) return FileFormat::trace;
  if (has("start time(us)") && has("duration(us)")) return FileFormat::kernels;
  if (has("communication(not overlapped)")) return FileFormat::step_times;
  return std::nullopt;
}

Records read_records(const std::filesystem::path& file, FileFormat format) {
  using enum FileFormat;
  if (format == kernels) return read_kernels(text::read_file(file, largest_table), file);
  if (format == step_times) return read_step_times(text::read_file(file), file);
  try {
    switch (format) {
      case settings: return read_json_file(file, read_settings);
      case communication: return read_json_file(file, read_communication);
      case matrix: return read_json_file(file, read_matrix);
      case trace: return read_json_file(file, read_trace);
      default: return read_database(file.string());
    }
  } catch (const InputError& error) {
    text::fail_at(file.string(), 0, error.what());
  }
}

}  // namespace plait::replay::profile

// A reader for each of the profiler's formats. They throw InputError for a file that is cut short
// or is of another kind. Only those that take the file's name put it in their errors.
#pragma once

#include <istream>
#include <string>
#include <string_view>

#include "replay/profile/files/records.hpp"

struct sqlite3;

namespace plait::replay::profile {

/// communication.json, as torch_npu or msprof writes it, and cluster_communication.json.
Records read_communication(std::istream& json);
/// communication_matrix.json and cluster_communication_matrix.json.
Records read_matrix(std::istream& json);
/// profiler_info_N.json, profiler_metadata.json and communication_group.json.
Records read_settings(std::istream& json);
/// trace_view.json and msprof_*.json.
Records read_trace(std::istream& json);

/// kernel_details.csv and op_summary_*.csv, from decoded text.
Records read_kernels(std::string_view csv, const std::string& file);
/// step_trace_time.csv and cluster_step_trace_time.csv, likewise.
Records read_step_times(std::string_view csv, const std::string& file);

/// analysis.db, cluster_analysis.db, ascend_pytorch_profiler_N.db and msprof_*.db. It is opened
/// for reading only, and nothing is created beside it.
Records read_database(const std::string& path);
Records read_database(sqlite3* connection);

}  // namespace plait::replay::profile

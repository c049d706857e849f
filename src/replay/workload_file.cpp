#include "replay/workload_file.hpp"

#include "core/text/file.hpp"
#include "replay/replicas.hpp"
#include "replay/step_file.hpp"
#include "service/arguments.hpp"

namespace plait::replay {

WorkloadFile::WorkloadFile(const std::string& path) : path_(path) {
  step_text_ = expand_model(text::read_file(path, largest_step_file), path);
  reader_ = [text = step_text_, path](const SourceOptions&) { return read_step(text, path); };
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

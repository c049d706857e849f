// A WORKLOAD of the command line: a file or folder of any kind that Plait reads.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "replay/source.hpp"

namespace plait::replay {

class WorkloadFile {
 public:
  /// Tells the kind from the content. Throws InputError if it is none of ours.
  explicit WorkloadFile(const std::string& path);

  /// The step, with as many replicas as the options ask for. It reads the file again only if the
  /// step depends on the options, and stays valid until then.
  const Source& read(const SourceOptions& options);
  /// The text of a step file, and otherwise empty.
  const std::string& step_text() const { return step_text_; }
  /// Whether the options' flags and variables mean anything to it, and whether their `step` does.
  bool takes_flags() const { return takes_flags_; }
  bool has_steps() const { return has_steps_; }

 private:
  std::string path_;
  std::string step_text_;
  bool takes_flags_ = false;
  bool has_steps_ = false;
  std::function<Source(const SourceOptions&)> reader_;
  std::optional<Source> source_;
};

}  // namespace plait::replay

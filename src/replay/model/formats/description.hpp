// What a file says about a training job, whichever kind of file it is.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "replay/model/formats/megatron.hpp"
#include "replay/source.hpp"

namespace plait::replay::model {

struct Description {
  /// Its data degree is 1, and its global batch is 0 unless that is stated.
  Training training{};
  /// The NPUs that it asks for.
  std::optional<int> ranks{};
  /// Of each replica, if the global batch is not stated. With 0 the batch is the usual one.
  int microbatches = 1;
  /// A configuration says nothing of parallelism, unless flags add that.
  bool needs_layout = false;
  /// Those that the user's own flags give.
  FixedDegrees fixed{};
  /// A model file's own figure for what an NPU achieves, in operations a second.
  std::optional<double> flops{};
  /// Whether flags have changed a model file.
  bool has_flags = false;
  Remarks remarks{};
};

/// The global batch that a flag, or the degrees and microbatches, state. It is 0 if they do not.
int stated_global_batch(const Description& job);

/// Whether the text is a model file, a Hugging Face configuration, a launch script or its flags.
bool describes_model(std::string_view text);

/// Applies the options' `flags` and `variables`. Throws InputError, naming `path`.
Description describe(std::string_view text, const std::string& path, const SourceOptions& options);

}  // namespace plait::replay::model

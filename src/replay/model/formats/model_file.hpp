// Plait's own model file: a few dimensions, the batch and the degrees, in YAML.
#pragma once

#include <optional>
#include <string>

#include "core/text/document.hpp"
#include "replay/model/training.hpp"

namespace plait::replay::model {

struct ModelFile {
  Training training{};
  /// Whether it has `parallel`.
  bool has_layout = false;
  /// Of each replica. The training's global batch is 0.
  int microbatches = 1;
  /// The user's figure for what an NPU achieves, in operations a second.
  std::optional<double> flops{};
  /// Megatron flags for all that has no key.
  std::string flags{};
};

/// Throws InputError, naming the line.
ModelFile read_model_file(const text::Node& root);

}  // namespace plait::replay::model

// Makes a step of a model file, a Hugging Face configuration, or a launch script or its flags.
#pragma once

#include <string>
#include <string_view>

#include "replay/model/formats/description.hpp"
#include "replay/source.hpp"

namespace plait::replay {

bool is_model(std::string_view text);

/// Without a cluster in the options, compute is that of an Atlas 800T A2.
Source read_model(const std::string& text, const std::string& path, const SourceOptions& options);

/// The step and figures of a valid job on this product.
Source source_of(const model::Training& training, const Product& product,
                 const model::Remarks& remarks = {});

}  // namespace plait::replay

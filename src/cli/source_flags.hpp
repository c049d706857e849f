// --flags and --set, which complete or override a model or a launch script.
#pragma once

#include <fmt/core.h>

#include <iterator>
#include <sstream>
#include <string>
#include <vector>

#include "cli/command.hpp"
#include "core/text/words.hpp"
#include "plait/error.hpp"
#include "replay/source.hpp"

namespace plait::cli {

struct SourceFlags {
  std::vector<std::string> flags;
  std::vector<std::string> variables;

  void declare(Options& options) {
    options.add("--flags", flags, "Megatron flags that override the model's, as one string")
        .takes("TEXT");
    options.add("--set", variables, "Give a launch script's variable a value").takes("NAME=VALUE");
  }

  replay::SourceOptions options(std::optional<Cluster> cluster) const {
    const int ranks = cluster ? cluster->ranks() : 0;
    replay::SourceOptions made{.cluster = std::move(cluster), .ranks = ranks};
    for (const std::string& text : flags) {
      std::istringstream words(text);
      made.flags.insert(made.flags.end(), std::istream_iterator<std::string>(words), {});
    }
    for (const std::string& assignment : variables) {
      const std::size_t equals = assignment.find('=');
      if (equals == 0 || equals == std::string::npos) {
        throw InputError(fmt::format("--set: {} is not NAME=VALUE", text::quote(assignment)));
      }
      made.variables[assignment.substr(0, equals)] = assignment.substr(equals + 1);
    }
    return made;
  }
};

}  // namespace plait::cli

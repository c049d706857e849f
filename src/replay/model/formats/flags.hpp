// The flags on a command line of Megatron or MindSpeed, by name.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "replay/model/formats/shell_text.hpp"

namespace plait::replay::model {

/// Names are written without their dashes, and in the spelling of the current releases.
class Flags {
 public:
  /// A flag replaces an earlier one of its name, and --no-NAME removes the flag NAME.
  void add(std::span<const ShellWord> words);
  void add(std::string_view line);

  bool has(std::string_view name) const { return values_.contains(name); }
  /// The word that follows it. These three throw InputError if that is missing, unknown or invalid.
  std::optional<std::string> word(std::string_view name) const;
  std::optional<int> whole(std::string_view name, int least, int most) const;
  std::optional<double> number(std::string_view name, double least, double most) const;
  /// Whole numbers with commas between them.
  std::vector<int> list(std::string_view name, int most) const;
  /// All words up to the next flag, without the spaces between them.
  std::string joined(std::string_view name) const;

  /// Whether a word that is not known stands in place of its value.
  bool is_unknown(std::string_view name) const;
  /// The words that are not known, and may stand for flags.
  const std::vector<std::string>& unknown_flags() const { return unknown_flags_; }

 private:
  std::map<std::string, std::vector<ShellWord>, std::less<>> values_;
  std::vector<std::string> unknown_flags_;
};

}  // namespace plait::replay::model

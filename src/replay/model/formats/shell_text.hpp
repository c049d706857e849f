// The text of a shell word or variable, of which some parts may not be known without running it.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace plait::replay::model {

struct ShellWord {
  /// What is known of it.
  std::string text{};
  /// If a part is not known, what stands there: "$TP", or "$(nproc), in TP".
  std::string unknown{};
};

class ShellText {
 public:
  void add(std::string_view known);
  void add_unknown(std::string what);
  void add(const ShellText& other);

  /// Nothing if a part is not known.
  std::optional<std::string> known() const;
  /// The first part that is not known, or "".
  std::string first_unknown() const;
  /// The known text before any part that is not.
  std::string_view start() const;
  ShellText without_start(std::size_t length) const;
  /// With `suffix` after the description of each unknown part that has no comma in it yet.
  ShellText described(std::string_view suffix) const;
  /// Divided at white space.
  std::vector<ShellWord> words() const;
  std::size_t size() const { return size_; }

 private:
  struct Part {
    std::string text;
    bool is_known = true;
  };

  std::vector<Part> parts_;
  std::size_t size_ = 0;
};

/// The value of what stands in $(( )), with + - * / % and brackets. Nothing if it has anything
/// else, overflows, or has a name for which `variable` gives nothing.
std::optional<std::int64_t> evaluate_arithmetic(
    std::string_view expression,
    const std::function<std::optional<std::string>(std::string_view)>& variable);

/// Whether a command such as [ "$A" = b ] or [[ $N -gt 1 ]] succeeds. Nothing for any other.
std::optional<bool> evaluate_test(const std::vector<ShellText>& command);

/// The length of the variable's name with which the text begins.
std::size_t name_length(std::string_view text);

}  // namespace plait::replay::model

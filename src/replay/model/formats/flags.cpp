#include "replay/model/formats/flags.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/text/units.hpp"
#include "core/text/words.hpp"
#include "plait/error.hpp"

namespace plait::replay::model {
namespace {

/// The names of other releases and launchers, each with the one that stands for it.
const std::map<std::string_view, std::string_view>& synonyms() {
  static const std::map<std::string_view, std::string_view> table{
      {"geglu", "swiglu"},
      {"gelu-tanh", "swiglu"},
      {"multi-head-latent-attention", "multi-latent-attention"},
      {"qk-nope-head-dim", "qk-head-dim"},
      {"qk-rope-head-dim", "qk-pos-emb-head-dim"},
      {"moe-intermediate-size", "moe-ffn-hidden-size"},
      {"shared-expert-intermediate-size", "moe-shared-expert-intermediate-size"},
      {"num-nextn-predict-layers", "mtp-num-layers"},
      {"sliding-window-size", "sliding-window"},
      // One of MindSpeed-LLM's scripts has this, and argparse accepts any unambiguous beginning.
      {"num-layers-per-virtual-pipeline-stag", "num-layers-per-virtual-pipeline-stage"},
      {"use-mc2", "use-ascend-mc2"},
      {"use-ascend-coc", "use-ascend-mc2"},
      {"tp-comm-overlap", "use-ascend-mc2"},
      {"use-fusion-attn-v2", "use-flash-attn"},
      {"use-fused-moe-token-permute-and-unpermute", "moe-permute-fusion"},
      {"moe-allgather-overlap-comm", "moe-alltoall-overlap-comm"},
      {"overlap-moe-expert-parallel-comm", "moe-fb-overlap"},
      {"use-custom-fsdp", "use-torch-fsdp2"},
      {"use-megatron-fsdp", "use-torch-fsdp2"},
      {"num-nodes", "nnodes"},
      {"num-gpus", "nproc-per-node"},
      {"worker-num", "world-size"}};
  return table;
}

std::string usual_name(std::string_view written) {
  std::string name = text::lower(written);
  std::ranges::replace(name, '_', '-');
  const auto synonym = synonyms().find(name);
  return synonym == synonyms().end() ? name : std::string(synonym->second);
}

/// The first word after a flag is usually its value, unless its name says that it is a list.
bool may_be_flags(const ShellWord& word, bool follows_flag) {
  if (word.unknown.empty() || !word.text.empty()) return false;
  const std::string name = text::lower(word.unknown);
  const auto mentions = [&](const char* part) { return name.find(part) != std::string::npos; };
  return !follows_flag || mentions("args") || mentions("options") || mentions("flags");
}

template <class Parse>
auto parsed(std::string_view name, const Parse& parse) {
  try {
    return parse();
  } catch (const InputError& error) {
    throw InputError(fmt::format("--{}: {}", name, error.what()));
  }
}

std::string known_text(std::string_view name, const ShellWord& word) {
  if (!word.unknown.empty()) {
    throw InputError(
        fmt::format("--{0} depends on {1}, which reading the script cannot resolve; give the "
                    "variable with --set NAME=VALUE, or the flag with --flags '--{0} VALUE'",
                    name, text::quote(word.unknown)));
  }
  // Quotes within a variable reach the flag.
  std::string value = word.text;
  std::erase_if(value, [](char character) { return character == '"' || character == '\''; });
  return value;
}

}  // namespace

void Flags::add(std::span<const ShellWord> words) {
  std::vector<ShellWord> launcher;
  std::vector<ShellWord>* values = &launcher;
  for (const ShellWord& word : words) {
    if (!word.text.starts_with("--")) {
      if (may_be_flags(word, values->empty())) unknown_flags_.push_back(word.unknown);
      if (word.text != "\\") values->push_back(word);
      continue;
    }
    const std::size_t equals = word.text.find('=');
    const std::string name = usual_name(std::string_view(word.text).substr(0, equals).substr(2));
    if (name.starts_with("no-")) values_.erase(usual_name(name.substr(3)));
    values_.erase("no-" + name);
    values = &(values_[name] = {});
    if (equals != std::string::npos)
      values->push_back({word.text.substr(equals + 1), word.unknown});
  }
}

void Flags::add(std::string_view line) {
  ShellText text;
  text.add(line);
  add(text.words());
}

std::optional<std::string> Flags::word(std::string_view name) const {
  const auto flag = values_.find(name);
  if (flag == values_.end()) return std::nullopt;
  if (flag->second.empty()) throw InputError(fmt::format("--{} needs a value", name));
  return known_text(name, flag->second.front());
}

std::optional<int> Flags::whole(std::string_view name, int least, int most) const {
  const std::optional<std::string> value = word(name);
  if (!value) return std::nullopt;
  return static_cast<int>(parsed(name, [&] { return text::parse_whole(*value, least, most); }));
}

std::optional<double> Flags::number(std::string_view name, double least, double most) const {
  const std::optional<std::string> value = word(name);
  if (!value) return std::nullopt;
  const double result = parsed(name, [&] { return text::parse_number(*value); });
  if (result >= least && result <= most) return result;
  throw InputError(fmt::format("--{} must be from {} to {}, not {}", name, least, most, result));
}

std::string Flags::joined(std::string_view name) const {
  std::string all = word(name).value_or("");
  if (!has(name)) return all;
  for (const ShellWord& value : std::span(values_.find(name)->second).subspan(1)) {
    if (value.unknown.empty()) all += known_text(name, value);
  }
  return all;
}

std::vector<int> Flags::list(std::string_view name, int most) const {
  std::vector<int> numbers;
  const std::string all = joined(name);
  for (const std::string_view item : text::split(all, ',')) {
    if (item.empty()) continue;
    numbers.push_back(
        static_cast<int>(parsed(name, [&] { return text::parse_whole(item, 0, most); })));
  }
  return numbers;
}

bool Flags::is_unknown(std::string_view name) const {
  const auto flag = values_.find(name);
  return flag != values_.end() && !flag->second.empty() && !flag->second.front().unknown.empty();
}

}  // namespace plait::replay::model

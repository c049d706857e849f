#include "replay/model/formats/description.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/base/arithmetic.hpp"
#include "core/text/file.hpp"
#include "core/text/units.hpp"
#include "core/text/words.hpp"
#include "replay/model/formats/hugging_face.hpp"
#include "replay/model/formats/model_file.hpp"
#include "replay/model/formats/shell_script.hpp"

namespace plait::replay::model {
namespace {

constexpr int usual_sequence = 4096;

enum class Format : std::uint8_t { none, model_file, configuration, script };

/// Whether one of the words stands in the text as a key of YAML or JSON.
bool has_key(const std::string& bare, std::initializer_list<std::string_view> keys) {
  return std::ranges::any_of(keys, [&](std::string_view key) {
    for (std::size_t at = bare.find(key); at != std::string::npos; at = bare.find(key, at + 1)) {
      const std::size_t end = bare.find_first_not_of(" \"'", at + key.size());
      const bool starts_word =
          at == 0 || std::string_view(" \t\n{,\"'").find(bare[at - 1]) != std::string_view::npos;
      if (starts_word && end != std::string::npos && bare[end] == ':') return true;
    }
    return false;
  });
}

/// It looks at words only, so that a broken file gets the errors of its own format.
Format format_of(std::string_view written) {
  std::string bare;
  for (const std::string_view line : text::split(written, '\n')) {
    if (!line.starts_with('#')) bare += text::lower(line.substr(0, line.find(" #"))) + '\n';
  }
  std::ranges::replace(bare, '_', '-');
  if (written.starts_with("#!")) return Format::script;
  if (has_key(bare, {"steps"}) && has_key(bare, {"ranks"})) return Format::none;
  if (has_key(bare, {"model", "parallel"}) && has_key(bare, {"layers", "hidden", "batch"})) {
    return Format::model_file;
  }
  for (const char* word : {"--num-layers", "--hidden-size", "--seq-length", "torchrun"}) {
    if (bare.find(word) != std::string::npos) return Format::script;
  }
  const bool is_configuration = has_key(bare, {"hidden-size", "n-embd", "model-type"});
  return is_configuration ? Format::configuration : Format::none;
}

/// Puts the file's name, and a line, before the action's errors.
template <class Action>
void at(const std::string& path, int line, const Action& action) {
  try {
    action();
  } catch (const InputError& error) {
    text::fail_at(path, line, error.what());
  }
}

void add_given_flags(Flags& flags, const SourceOptions& options) {
  std::vector<ShellWord> words;
  words.reserve(options.flags.size());
  for (const std::string& word : options.flags) words.push_back({word});
  flags.add(words);
}

bool is_launch(const ShellScript::Command& command) {
  Flags flags;
  flags.add(command.words);
  return flags.has("num-layers") || flags.has("hidden-size") || flags.has("seq-length") ||
         std::ranges::any_of(command.words, [](const ShellWord& word) {
           return word.text.ends_with(".py") && word.text.find("train_gpt") != std::string::npos;
         });
}

Description describe_script(std::string_view written, const std::string& path,
                            const SourceOptions& options) {
  const ShellScript script =
      read_shell_script(text::with_plain_spaces(written), path, options.variables);
  std::vector<const ShellScript::Command*> launches;
  for (const ShellScript::Command& command : script.commands) {
    if (is_launch(command)) launches.push_back(&command);
  }
  if (launches.empty()) {
    text::fail_at(path, 0, "no command in it has Megatron's flags, such as --num-layers");
  }
  Description job;
  const ShellScript::Command& launch = *launches.back();
  if (launches.size() > 1) {
    job.remarks.warnings.push_back(
        fmt::format("The script has {} launches. The last, on line {}, is taken.", launches.size(),
                    launch.line));
  }
  Flags flags;
  flags.add(launch.words);
  add_given_flags(flags, options);
  at(path, launch.line, [&] {
    job.training = training_of(flags, job.remarks);
    job.ranks = ranks_of(flags, job.remarks);
  });
  if (const auto size = script.variables.find("HCCL_BUFFSIZE"); size != script.variables.end()) {
    try {
      job.training.storage.hccl_buffer = text::parse_whole(size->second, 1, 1 << 16) * MiB;
    } catch (const InputError& error) {
      text::fail_at(path, 0, fmt::format("HCCL_BUFFSIZE: {}", error.what()));
    }
  }
  for (const char* name : {"HCCL_ALGO", "HCCL_DETERMINISTIC", "HCCL_OP_EXPANSION_MODE"}) {
    if (!script.variables.contains(name)) continue;
    job.remarks.warnings.push_back(fmt::format(
        "The script sets {}, which Plait takes only from its own flags and environment.", name));
  }
  return job;
}

Description describe_configuration(std::string_view written, const std::string& path,
                                   const SourceOptions& options) {
  std::string json(written);
  text::tidy_json(json);
  const auto document = text::trim(json).starts_with('{')
                            ? text::Document::from_json(json, path)
                            : text::Document::from_yaml(written, path);
  Description job;
  Training training{.architecture = architecture_of_config(document.root(), job.remarks),
                    .batch = {.sequence = usual_sequence},
                    .storage = {.type = DataType::bf16}};
  use_usual_options(training);

  Flags given;
  add_given_flags(given, options);
  job.needs_layout = std::ranges::none_of(
      std::array{"tensor-model-parallel-size", "pipeline-model-parallel-size",
                 "expert-model-parallel-size", "context-parallel-size", "use-torch-fsdp2",
                 "micro-batch-size", "recompute-granularity"},
      [&](const char* name) { return given.has(name); });
  if (!given.has("seq-length")) {
    job.remarks.notes.push_back(fmt::format("A sequence is taken as {} tokens.", usual_sequence));
  }
  Flags flags;
  flags.add(flags_of(training));
  add_given_flags(flags, options);
  at(path, 0, [&] {
    job.training = training_of(flags, job.remarks);
    job.ranks = ranks_of(flags, job.remarks);
  });
  job.microbatches = 0;
  return job;
}

Description describe_model_file(std::string_view written, const std::string& path,
                                const SourceOptions& options) {
  const auto document = text::Document::from_yaml(written, path);
  ModelFile file = read_model_file(document.root());
  Description job{.microbatches = file.microbatches,
                  .flops = file.flops,
                  .has_flags = !file.flags.empty() || !options.flags.empty()};
  Training& training = file.training;
  if (file.has_layout) job.ranks = training.layout.ranks();
  training.layout.data = 1;
  use_usual_options(training);
  if (file.flops) {
    // Such a file has neither sequence parallelism nor a distributed optimiser.
    training.layout.sequence_parallel = false;
    training.storage.sharding = Sharding::none;
    training.overlaps.parameters = false;
  }
  job.training = training;
  if (!job.has_flags) return job;
  Flags flags;
  flags.add(flags_of(training));
  flags.add(file.flags);
  add_given_flags(flags, options);
  at(path, 0, [&] { job.training = training_of(flags, job.remarks); });
  return job;
}

Description describe_any(std::string_view text, const std::string& path,
                         const SourceOptions& options) {
  switch (format_of(text)) {
    case Format::model_file: return describe_model_file(text, path, options);
    case Format::configuration: return describe_configuration(text, path, options);
    case Format::script: return describe_script(text, path, options);
    case Format::none: break;
  }
  text::fail_at(path, 0, "it is no Hugging Face configuration, model file or launch script");
}

}  // namespace

int stated_global_batch(const Description& job) {
  const Batch& batch = job.training.batch;
  if (batch.global > 0 || !job.ranks) return batch.global;
  const Layout& layout = job.training.layout;
  const double replicas = 1.0 * *job.ranks / layout.tensor / layout.context / layout.pipeline;
  return static_cast<int>(std::min(1.0 * widest, replicas * job.microbatches * batch.microbatch));
}

bool describes_model(std::string_view text) { return format_of(text) != Format::none; }

Description describe(std::string_view text, const std::string& path, const SourceOptions& options) {
  if (text.size() > text::largest_yaml) {
    text::fail_at(path, 0, "a model or a script may have at most 1 MiB");
  }
  Description job = describe_any(text, path, options);
  Flags given;
  add_given_flags(given, options);
  const auto degree = [&](const char* name) { return given.whole(name, 1, most_ranks); };
  job.fixed = {degree("tensor-model-parallel-size"), degree("context-parallel-size"),
               degree("expert-model-parallel-size"), degree("pipeline-model-parallel-size")};
  return job;
}

}  // namespace plait::replay::model

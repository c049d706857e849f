#include "replay/trace/simai.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/text/file.hpp"
#include "core/text/units.hpp"
#include "core/text/words.hpp"
#include "plait/error.hpp"
#include "replay/trace/parallel_step.hpp"

namespace plait::replay {
namespace {

using Group = ParallelStep::Group;
using Words = std::vector<std::string_view>;

constexpr int most_layers = 200'000;
constexpr std::uint64_t largest_number = std::uint64_t{1} << 48;
/// SimAI's clock ticks in nanoseconds.
constexpr Seconds tick = 1e-9;

/// The lines that are neither blank nor comments, as words.
class Lines {
 public:
  explicit Lines(std::string_view text) : rest_(text) {}

  /// Empty at the end.
  Words next() {
    Words words;
    while (words.empty() && !rest_.empty()) {
      std::string_view line = rest_.substr(0, rest_.find('\n'));
      rest_.remove_prefix(std::min(line.size() + 1, rest_.size()));
      ++number_;
      while (!(line = text::trim(line)).empty() && !line.starts_with('#')) {
        words.push_back(line.substr(0, line.find_first_of(" \t")));
        line.remove_prefix(words.back().size());
      }
    }
    return words;
  }
  int number() const { return number_; }

 private:
  std::string_view rest_;
  int number_ = 0;
};

/// One of a layer's three parts: forward, the input's gradient, or the weights' gradient.
struct Phase {
  Seconds compute = 0;
  std::vector<Op> ops{};
  Group group = Group::tensor;
  Bytes bytes = 0;
};

struct Layer {
  Phase forward;
  Phase input;
  Phase weights;
  /// It follows each of the layer's collectives.
  Seconds update = 0;
  int line = 0;
};

double amount(std::string_view word) {
  const double value = text::parse_number(word);
  if (value < 0 || value > static_cast<double>(largest_number)) {
    throw InputError(fmt::format("{} is not a size or a time", text::quote(word)));
  }
  return value;
}

Phase phase_of(std::span<const std::string_view> words, Group usual) {
  Phase phase{.compute = amount(words[0]) * tick,
              .group = usual,
              .bytes = static_cast<Bytes>(amount(words[2]))};
  std::string name = text::lower(words[1]);
  for (const auto& [suffix, group] :
       {std::pair(std::string_view("_dp_ep"), Group::expert_data), {"_ep", Group::expert}}) {
    if (!name.ends_with(suffix)) continue;
    name.resize(name.size() - suffix.size());
    phase.group = group;
  }
  static const std::array<std::vector<Op>, 6> ops{{{},
                                                   {Op::allreduce},
                                                   {Op::allgather},
                                                   {Op::reduce_scatter},
                                                   {Op::alltoall},
                                                   {Op::allreduce, Op::alltoall}}};
  phase.ops = ops.at(text::choose(
      "collective", name,
      {"NONE", "ALLREDUCE", "ALLGATHER", "REDUCESCATTER", "ALLTOALL", "ALLREDUCEALLTOALL"}));
  if (phase.bytes == 0) phase.ops.clear();
  return phase;
}

class SimaiReader {
 public:
  SimaiReader(std::string_view text, const std::string& path) : lines_(text), path_(path) {
    try {
      read_header(lines_.next());
      read_layers();
    } catch (const InputError& error) {
      text::fail_at(path, lines_.number(), error.what());
    }
  }

  Source source(const SourceOptions& options) {
    if (policy_ == "model") degrees_.tensor = std::max(options.ranks, 1);
    ParallelStep step(degrees_, options, path_);
    if (policy_ == "micro") {
      for (const Layer& layer : layers_)
        run(step, layer, {0, layer.weights.ops, layer.weights.group, layer.weights.bytes});
      return std::move(step).finish({});
    }
    for (const Layer& layer : layers_) run(step, layer, layer.forward);
    Figures figures{.notes = {"Compute times are the file's, which were taken on other hardware."}};
    // At the end of the step, the pipeline's time would hide the last gradients' calls.
    if (degrees_.pipeline > 1) figures.notes.push_back(add_pipeline(step));
    for (int index = static_cast<int>(layers_.size()) - 1; index >= 0; --index)
      run_backward(step, index);
    return std::move(step).finish(std::move(figures));
  }

 private:
  void read_header(const Words& words) {
    policy_ = words.empty() ? "" : text::lower(words.front());
    if (policy_ != "micro" && policy_ != "data" && policy_ != "model" &&
        !policy_.starts_with("hybrid_transformer")) {
      throw InputError(
          fmt::format("the groups of {} depend on the dimensions of ASTRA-sim's network; Plait "
                      "reads HYBRID_TRANSFORMER, "
                      "HYBRID_TRANSFORMER_FWD_IN_BCKWD, DATA, MODEL and MICRO",
                      text::quote(words.empty() ? "" : words.front())));
    }
    for (std::size_t at = 1; at < words.size(); ++at) {
      const std::string key = text::lower(words[at].substr(0, words[at].find(':')));
      const auto next = [&] {
        if (++at == words.size())
          throw InputError(fmt::format("{} lacks a value", text::quote(key)));
        return words[at];
      };
      const auto whole = [&](int least, int most) {
        return static_cast<int>(text::parse_whole(next(), least, most));
      };
      if (key == "model_parallel_npu_group") degrees_.tensor = whole(1, most_ranks);
      if (key == "ep" || key == "expert_parallel_npu_group") degrees_.expert = whole(1, most_ranks);
      if (key == "pp") degrees_.pipeline = whole(1, most_ranks);
      if (key == "all_gpus") degrees_.ranks = whole(0, most_ranks);
      if (key == "vpp") chunks_ = std::max(1, whole(0, 1000));
      if (key == "ga") microbatches_ = std::max(1, whole(0, 1000));
      if (key == "pp_comm") pipeline_bytes_ = static_cast<Bytes>(amount(next()));
      if (key != "checkpoints" && key != "checkpoint_initiates") continue;
      for (int count = whole(0, most_layers); count > 0; --count) {
        (key == "checkpoints" ? checkpoints_ : recomputers_).insert(whole(0, most_layers));
      }
    }
  }

  void read_layers() {
    const Words count = lines_.next();
    if (count.size() != 1) throw InputError("the second line must be the number of layers");
    const std::size_t stated = text::parse_whole(count.front(), 1, most_layers);
    for (Words words = lines_.next(); !words.empty(); words = lines_.next()) {
      if (layers_.size() == stated)
        throw InputError(
            fmt::format("there are more layers than the {} that the second line states", stated));
      if (words.size() != 12) {
        throw InputError(fmt::format("a layer has 12 fields, and this has {}{}", words.size(),
                                     words.size() < 12 ? "; the file may be cut short" : ""));
      }
      const std::span<const std::string_view> fields(words);
      layers_.push_back(
          {phase_of(fields.subspan(2), Group::tensor), phase_of(fields.subspan(5), Group::tensor),
           phase_of(fields.subspan(8), Group::data), amount(words[11]) * tick, lines_.number()});
    }
    if (layers_.size() < stated) {
      throw InputError(
          fmt::format("the file is cut short: it has {} of {} layers", layers_.size(), stated));
    }
  }

  static void run(ParallelStep& step, const Layer& layer, const Phase& phase) {
    step.compute(phase.compute);
    for (const Op op : phase.ops) step.call(op, phase.bytes, phase.group, layer.line);
    if (!phase.ops.empty()) step.compute(layer.update);
  }

  void run_backward(ParallelStep& step, int index) {
    const Layer& layer = layers_[index];
    if (const auto after = checkpoints_.upper_bound(index);
        recomputers_.contains(index) && after != checkpoints_.begin()) {
      recomputed_ += index - *std::prev(after);
      if (recomputed_ > most_layers)
        text::fail_at(path_, 1,
                      fmt::format("it recomputes more than the limit of {} layers", most_layers));
      for (int again = *std::prev(after); again < index; ++again)
        run(step, layers_[again], layers_[again].forward);
    }
    run(step, layer, layer.input);
    step.compute(layer.weights.compute);
    for (const Op op : layer.weights.ops)
      step.call_aside(op, layer.weights.bytes, layer.weights.group, layer.line);
  }

  /// The file has one stage's layers, and no order of sends. This follows SimAI's analytical mode.
  std::string add_pipeline(ParallelStep& step) const {
    const int sends = chunks_ * microbatches_;
    for (const bool forward : {true, false})
      step.send_along_pipeline(pipeline_bytes_, forward, sends, 1);
    Seconds compute = 0;
    for (const Layer& layer : layers_)
      compute += layer.forward.compute + layer.input.compute + layer.weights.compute;
    step.idle(compute * (degrees_.pipeline - 1) / sends);
    return fmt::format(
        "All {} stages run the file's layers at once. Between the passes each sends {} times each "
        "way, and waits "
        "for a bubble of {}/{} of its compute.",
        degrees_.pipeline, sends, degrees_.pipeline - 1, sends);
  }

  Lines lines_;
  const std::string& path_;
  std::string policy_;
  Degrees degrees_;
  int chunks_ = 1;
  int microbatches_ = 1;
  Bytes pipeline_bytes_ = 0;
  /// The layers whose input is kept, and those before whose backward pass the others run again.
  std::set<int> checkpoints_;
  std::set<int> recomputers_;
  int recomputed_ = 0;
  std::vector<Layer> layers_;
};

}  // namespace

bool is_simai(std::string_view text) {
  const Words words = Lines(text.substr(0, 1 << 16)).next();
  if (words.empty()) return false;
  const std::string policy = text::lower(words.front());
  if (policy.find_first_of(":=") != std::string::npos) return false;
  return policy.starts_with("hybrid_") || policy == "distributed_inference" ||
         (words.size() == 1 && (policy == "micro" || policy == "data" || policy == "model"));
}

Source read_simai(std::string_view text, const std::string& path, const SourceOptions& options) {
  return SimaiReader(text, path).source(options);
}

}  // namespace plait::replay

#include "replay/model/read_model.hpp"

#include <fmt/core.h>

#include <cmath>
#include <numeric>

#include "core/base/arithmetic.hpp"
#include "core/text/file.hpp"
#include "plait/error.hpp"
#include "replay/model/cost/memory.hpp"
#include "replay/model/search/search.hpp"
#include "replay/model/step/training_step.hpp"
#include "replay/step_file.hpp"
#include "replay/transformer.hpp"

namespace plait::replay {
namespace {

using model::Description;
using model::Training;

/// Of compute on a product that has not been compared with measured steps.
constexpr double unvalidated_error = 1.5;

int replicas_on(int ranks, const model::Layout& layout) {
  const std::int64_t each = std::int64_t{layout.tensor} * layout.context * layout.pipeline;
  if (ranks % each == 0) return static_cast<int>(ranks / each);
  throw InputError(
      fmt::format("the tensor, context and pipeline degrees make replicas of {} NPUs, which does "
                  "not divide the job's {}",
                  each, ranks));
}

/// Fills in the data degree and the global batch. Where the job states its size, each replica keeps
/// its batch when the user asks for more or fewer of them.
Training sized(const Description& job, const SourceOptions& options) {
  Training training = job.training;
  model::Layout& layout = training.layout;
  model::Batch& batch = training.batch;
  const bool takes_topology = !job.ranks && !options.data && options.ranks > 0;
  const int stated = job.ranks ? replicas_on(*job.ranks, layout) : 1;
  layout.data = takes_topology ? replicas_on(options.ranks, layout) : options.data.value_or(stated);
  if (1.0 * layout.data * layout.tensor * layout.context * layout.pipeline > most_ranks) {
    throw InputError(fmt::format("the degrees need more than {} ranks", most_ranks));
  }
  double global = batch.global;
  if (global > 0 && job.ranks && batch.global % stated == 0) {
    global = global / stated * layout.data;
  } else if (global == 0 && job.microbatches > 0) {
    global = 1.0 * job.microbatches * batch.microbatch * layout.data;
  } else if (global == 0) {
    const auto unit = std::lcm(std::int64_t{layout.data} * batch.microbatch, layout.ranks());
    global = static_cast<double>(round_up(model::usual_global_batch(batch.sequence, 1), unit));
  }
  if (global > 1e9) throw InputError("the global batch has more than a billion sequences");
  batch.global = static_cast<int>(global);
  return training;
}

/// The layout that the quick estimate prefers, or else the one that is nearest to fitting.
Training with_chosen_layout(Description& job, const Cluster& cluster, int ranks) {
  const model::SearchResult found = model::search_layouts(job.training, cluster, ranks);
  if (!found.leanest) {
    throw InputError(fmt::format("no layout of {} NPUs divides this model and its batch", ranks));
  }
  const Training chosen = found.proposals.empty() ? *found.leanest : found.proposals[0].training;
  const model::Layout& layout = chosen.layout;
  job.remarks.notes.push_back(fmt::format(
      "No layout is given, so this is tensor {}, context {}, expert {}, data {} and pipeline {}, "
      "with a global batch of {}. `plait plan` compares others.",
      layout.tensor, layout.context, layout.expert, layout.data, layout.pipeline,
      chosen.batch.global));
  return chosen;
}

/// Whether a model file with `tflops` asks only for what the simple step has.
bool has_simple_step(const Description& job, const Training& training) {
  return !job.has_flags && training.architecture.vocabulary == 0 && training.layout.context == 1 &&
         training.architecture.layers % training.layout.pipeline == 0;
}

Transformer simple_model(const Training& training, double flops) {
  const model::Architecture& shape = training.architecture;
  const model::Layout& layout = training.layout;
  return {.layers = shape.layers,
          .hidden = shape.hidden,
          .kv_hidden = std::int64_t{shape.kv_heads} * shape.head_size,
          .ffn = shape.ffn,
          .experts = std::max(1, shape.experts.count),
          .active_experts = shape.experts.count > 0 ? shape.experts.active : 1,
          .type = training.storage.type,
          .sequence = training.batch.sequence,
          .microbatch = training.batch.microbatch,
          .microbatches = training.microbatches(),
          .tensor = layout.tensor,
          .pipeline = layout.pipeline,
          .data = layout.data,
          .expert = layout.expert,
          .flops = flops};
}

/// The user's rate stands for all compute, so it has no range.
Source source_at_rate(const Description& job, const Training& training, double flops,
                      const Product& product, const std::string& path) {
  Step step;
  if (has_simple_step(job, training)) {
    step = parse_step(step_of(simple_model(training, flops)), "the step generated from " + path);
  } else {
    model::validate(training);
    step = model::step_of(training, {.matmul_16 = flops, .matmul_32 = flops});
  }
  ModelFigures figures = model::figures_of(training, product);
  if (figures.peak_flops == 0) figures.peak_flops = flops;
  return {std::move(step),
          {.model = figures, .notes = job.remarks.notes, .warnings = job.remarks.warnings}};
}

Source generate(Description job, const std::string& path, const SourceOptions& options) {
  const Product& product =
      options.cluster ? options.cluster->product() : builtin_product("atlas-800t-a2");
  if (job.needs_layout && options.cluster && !options.data) {
    const int ranks = std::min(job.ranks.value_or(options.ranks), options.cluster->ranks());
    const Training chosen = with_chosen_layout(job, *options.cluster, ranks);
    return source_of(chosen, product, job.remarks);
  }
  const Training training = sized(job, options);
  if (job.flops) return source_at_rate(job, training, *job.flops, product, path);
  model::validate(training);
  return source_of(training, product, job.remarks);
}

}  // namespace

bool is_model(std::string_view text) { return model::describes_model(text); }

Source read_model(const std::string& text, const std::string& path, const SourceOptions& options) {
  Description job = model::describe(text, path, options);
  try {
    Source source = generate(std::move(job), path, options);
    if (source.step.file.empty()) source.step.file = path;
    source.is_generated = true;
    return source;
  } catch (const InputError& error) {
    text::fail_at(path, 0, error.what());
  }
}

Source source_of(const Training& training, const Product& product, const model::Remarks& remarks) {
  const ComputeModel& device = product.compute;
  const double error = device.error > 0 ? device.error : unvalidated_error;
  Figures figures{.model = model::figures_of(training, product),
                  .compute_low = 1 / error,
                  // Real routing is uneven, and most published runs with experts were slower.
                  .compute_high = training.architecture.experts.count > 0 ? error * error : error,
                  .notes = remarks.notes,
                  .warnings = remarks.warnings};
  if (device.error == 0) figures.extrapolates = "no training step was measured on this product";
  if (training.storage.hccl_buffer > 0) figures.buffer_size = training.storage.hccl_buffer;
  if (!std::isfinite(device.matmul_16)) {
    figures.warnings.emplace_back(
        "Compute takes no time on this product; give it `compute: {tflops_16: ...}`.");
  }
  return {model::step_of(training, device), figures, true};
}

}  // namespace plait::replay

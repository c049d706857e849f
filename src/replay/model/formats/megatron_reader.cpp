#include <fmt/core.h>
#include <fmt/format.h>

#include <algorithm>
#include <regex>

#include "core/base/arithmetic.hpp"
#include "core/text/words.hpp"
#include "core/topology/cluster.hpp"
#include "plait/error.hpp"
#include "replay/model/formats/flag_tables.hpp"
#include "replay/model/formats/megatron.hpp"

namespace plait::replay::model {
namespace {

constexpr int llama_vocabulary = 32000;
constexpr int gpt2_vocabulary = 50257;

bool says(const Flags& flags, std::string_view name, std::string_view value) {
  return text::same_name(flags.word(name).value_or(""), value);
}

/// The position of the flag's value among the choices. Without the flag it is 0.
std::size_t choice_of(const Flags& flags, std::string_view name,
                      const std::vector<std::string_view>& choices) {
  const std::optional<std::string> value = flags.word(name);
  return value ? text::choose(fmt::format("--{}", name), *value, choices) : 0;
}

void require_dimensions(const Flags& flags) {
  for (const char* name : {"num-layers", "hidden-size", "num-attention-heads", "seq-length"}) {
    if (flags.has(name)) continue;
    const auto& unknown = flags.unknown_flags();
    throw InputError(fmt::format(
        "--{} is missing{}", name,
        unknown.empty() ? "; give it with --flags"
                        : fmt::format("; if it is in {}, which reading the script cannot resolve, "
                                      "give that with --set NAME=VALUE",
                                      text::quote(unknown.front()))));
  }
}

int vocabulary_of(const Flags& flags, Remarks& remarks) {
  for (const char* name : {"padded-vocab-size", "vocab-size"}) {
    if (const auto size = flags.whole(name, 0, widest)) return *size;
  }
  if (!flags.is_unknown("tokenizer-type") && says(flags, "tokenizer-type", "GPT2BPETokenizer")) {
    return gpt2_vocabulary;
  }
  remarks.warnings.push_back(
      fmt::format("Only the tokenizer knows the vocabulary, so it is taken as {}; give it with "
                  "--flags '--padded-vocab-size N'.",
                  llama_vocabulary));
  return llama_vocabulary;
}

void read_attention(const Flags& flags, Architecture& model) {
  if (model.head_size == 0) model.head_size = std::max(1, model.hidden / model.heads);
  model.kv_heads = flags.has("group-query-attention")
                       ? flags.whole("num-query-groups", 1, widest).value_or(1)
                       : model.heads;
  model.rotary =
      flags.has("use-rotary-position-embeddings") || says(flags, "position-embedding-type", "rope");
  if (const auto window = flags.whole("interleave-sliding-window", 1, widest)) {
    model.window = *window;
    model.alternates_window = true;
  }
  LatentAttention& latent = model.latent;
  if (!latent.is_used) return;
  latent.query_rank = flags.whole("q-lora-rank", 0, widest).value_or(0);
  latent.kv_rank = flags.whole("kv-lora-rank", 1, widest).value_or(latent.kv_rank);
  latent.plain_size = flags.whole("qk-head-dim", 0, widest).value_or(latent.plain_size);
  latent.rotary_size = flags.whole("qk-pos-emb-head-dim", 0, widest).value_or(latent.rotary_size);
  latent.value_size = flags.whole("v-head-dim", 1, widest).value_or(latent.value_size);
}

/// --moe-layer-freq is a period, or a list in Python such as ([0]*3+[1]*58).
void read_expert_layers(const Flags& flags, Experts& experts) {
  // MindSpeed-LLM's scripts write -1 for a flag that does not apply.
  if (flags.word("first-k-dense-replace") != "-1") {
    experts.dense_layers = flags.whole("first-k-dense-replace", 0, most_layers).value_or(0);
  }
  const std::string pattern = flags.joined("moe-layer-freq").substr(0, 100);
  if (pattern.empty() || pattern == "-1") return;
  if (pattern.find('[') == std::string::npos) {
    experts.period = flags.whole("moe-layer-freq", 1, most_layers).value_or(1);
    return;
  }
  static const std::regex dense_first(R"(\(?(\[0\](?:\*(\d{1,4}))?\+)?\[1\](?:\*\d+)?\)?)");
  std::smatch match;
  if (!std::regex_match(pattern, match, dense_first)) {
    throw InputError(fmt::format("--moe-layer-freq must be a number, or as [0]*3+[1]*58, not {}",
                                 text::quote(pattern)));
  }
  experts.dense_layers = match[2].matched ? std::stoi(match[2]) : match[1].matched ? 1 : 0;
}

void read_experts(const Flags& flags, Training& training) {
  Experts& experts = training.architecture.experts;
  if (experts.count == 0) {
    experts = {};
    return;
  }
  experts.active = flags.whole("moe-router-topk", 1, widest).value_or(std::min(2, experts.count));
  if (experts.ffn == 0) experts.ffn = training.architecture.ffn;
  if (const auto shared = flags.whole("n-shared-experts", 0, 64);
      shared && experts.shared_ffn == 0) {
    experts.shared_ffn = *shared * experts.ffn;
  }
  read_expert_layers(flags, experts);

  Routing& routing = training.routing;
  const std::size_t dispatcher = choice_of(flags, "moe-token-dispatcher-type",
                                           {"allgather", "alltoall", "alltoall_seq", "flex"});
  routing.dispatcher = dispatcher == 3 ? Dispatcher::alltoall : static_cast<Dispatcher>(dispatcher);
  routing.capacity = flags.number("moe-expert-capacity-factor", 0, 1000).value_or(0);
  routing.skew = flags.number("routing-skew", 1, 1000).value_or(1);

  Layout& layout = training.layout;
  layout.expert_tensor =
      flags.whole("expert-tensor-parallel-size", 1, most_ranks).value_or(layout.tensor);
  if (flags.has("moe-tp-extend-ep")) {
    layout.expert = static_cast<int>(
        std::min<std::int64_t>(std::int64_t{layout.expert} * layout.tensor, widest));
    layout.expert_tensor = 1;
  }
}

void read_context(const Flags& flags, Layout& layout, Remarks& remarks) {
  if (layout.context == 1) return;
  // MindSpeed's default is Ulysses. Megatron's own flag names the collective, and "p2p" is a ring.
  const std::string written =
      flags.word("context-parallel-algo").value_or(flags.word("cp-comm-type").value_or("a2a"));
  const std::string method = text::bare_name(written);
  if (method == "ulyssescpalgo" || method == "a2a") {
    layout.ulysses = layout.context;
  } else if (method.starts_with("hybrid")) {
    const std::optional<int> degree = flags.whole("ulysses-degree-in-cp", 1, most_ranks);
    if (!degree) throw InputError("hybrid context parallelism needs --ulysses-degree-in-cp");
    layout.ulysses = *degree;
  } else if (method != "megatroncpalgo" && method != "p2p") {
    remarks.warnings.push_back(
        fmt::format("Context parallelism by {} is timed as a ring.", text::quote(written)));
  }
}

/// Megatron's way to give the first and the last stage fewer layers.
void read_outer_stages(const Flags& flags, int layers, Layout& layout) {
  const auto first = flags.whole("decoder-first-pipeline-num-layers", 0, layers);
  const auto last = flags.whole("decoder-last-pipeline-num-layers", 0, layers);
  if ((!first && !last) || layout.pipeline == 1) return;
  const int others = layout.pipeline - (first ? 1 : 0) - (last ? 1 : 0);
  const int left = std::max(0, layers - first.value_or(0) - last.value_or(0));
  layout.stage_layers.assign(layout.pipeline, left / std::max(1, others));
  if (first) layout.stage_layers.front() = *first;
  if (last) layout.stage_layers.back() = *last;
}

void read_stages(const Flags& flags, Training& training, Remarks& remarks) {
  Layout& layout = training.layout;
  std::vector<int>& empty = layout.empty_layers;
  int layers = flags.whole("num-layers", 1, most_layers).value_or(0);
  empty = flags.list("noop-layers", layers - 1);
  if (flags.has("account-for-embedding-in-pipeline-split")) {
    for (int& place : empty) ++place;
    empty.push_back(0);
    ++layers;
  }
  if (flags.has("account-for-loss-in-pipeline-split")) empty.push_back(layers++);
  std::ranges::sort(empty);
  empty.erase(std::ranges::unique(empty).begin(), empty.end());
  training.architecture.layers = layers - static_cast<int>(empty.size());
  if (training.architecture.layers == 0) throw InputError("--noop-layers leaves no layer");

  layout.stage_layers = flags.list("num-layer-list", most_layers);
  read_outer_stages(flags, layers, layout);
  if (layout.pipeline == 1) return;
  layout.chunks_per_stage =
      flags.whole("num-virtual-stages-per-pipeline-rank", 1, most_layers).value_or(1);
  if (const auto each = flags.whole("num-layers-per-virtual-pipeline-stage", 1, most_layers)) {
    layout.chunks_per_stage =
        static_cast<int>(divide_up(layers, std::uint64_t{1} * layout.pipeline * *each));
  }
  if (says(flags, "schedules-method", "dualpipev")) {
    layout.chunks_per_stage = 2;
    remarks.warnings.emplace_back(
        "DualPipeV is timed as two interleaved chunks on each stage, which have a larger bubble.");
  }
  if (layout.stage_layers.empty() && layers % layout.chunks() != 0) {
    remarks.notes.push_back(
        fmt::format("{} stages do not divide {} layers, so the first {} get one more. Megatron "
                    "needs --num-layer-list or --noop-layers for that.",
                    layout.chunks(), layers, layers % layout.chunks()));
  }
}

void read_storage(const Flags& flags, Storage& storage) {
  storage.type = flags.has("bf16")   ? DataType::bf16
                 : flags.has("fp16") ? DataType::fp16
                                     : DataType::fp32;
  const bool has_wide_gradients = storage.type == DataType::bf16
                                      ? !flags.has("grad-reduce-in-bf16")
                                      : flags.has("accumulate-allreduce-grads-in-fp32");
  storage.gradient_type = has_wide_gradients ? DataType::fp32 : storage.type;
  if (flags.has("use-distributed-optimizer")) storage.sharding = Sharding::optimizer;
  if (flags.has("use-torch-fsdp2")) storage.sharding = Sharding::everything;
}

void read_recomputation(const Flags& flags, Recomputation& rules) {
  using enum Recomputation::Method;
  if (flags.has("recompute-granularity")) {
    const bool is_full = choice_of(flags, "recompute-granularity", {"selective", "full"}) == 1;
    const bool is_block = choice_of(flags, "recompute-method", {"uniform", "block"}) == 1;
    rules.method = !is_full ? selective : is_block ? block : uniform;
    if (is_full) {
      rules.layers = flags.whole("recompute-num-layers", is_block ? 0 : 1, most_layers).value_or(1);
    }
  } else if (flags.has("recompute-activations")) {
    rules.method = selective;
  } else if (flags.has("swap-attention") && flags.has("recompute-num-layers")) {
    rules.method = feed_forward;
    rules.layers = flags.whole("recompute-num-layers", 0, most_layers).value_or(0);
  }
  const auto layers_of = [&](const std::string& name) {
    if (!flags.has(name)) return 0;
    return flags.whole(name + "-num-layers", 0, most_layers).value_or(Recomputation::all_layers);
  };
  rules.activation_layers = layers_of("recompute-activation-function");
  rules.norm_layers = layers_of("recompute-norm");
}

void warn_of_the_rest(const Flags& flags, Remarks& remarks) {
  std::vector<std::string_view> given;
  std::ranges::copy_if(unmodelled_flags(), std::back_inserter(given),
                       [&](std::string_view name) { return flags.has(name); });
  if (!given.empty()) {
    remarks.warnings.push_back(
        fmt::format("These flags change the time or the memory, but are not modelled: --{}.",
                    fmt::join(given, ", --")));
  }
  if (flags.has("num-query-groups") && !flags.has("group-query-attention")) {
    remarks.warnings.emplace_back(
        "As in Megatron, --num-query-groups has no effect without --group-query-attention.");
  }
  if (flags.has("swap-attention")) {
    remarks.warnings.emplace_back("The copies of --swap-attention are taken to cost no time.");
  }
  for (const std::string& unknown : flags.unknown_flags()) {
    remarks.warnings.push_back(fmt::format(
        "Reading the script cannot resolve {}, so any flags in it are left out; give it "
        "with --set NAME=VALUE.",
        text::quote(unknown)));
  }
}

}  // namespace

Training training_of(const Flags& flags, Remarks& remarks) {
  require_dimensions(flags);
  Training training;
  for (const auto& [name, field, least, most] : number_flags(training)) {
    *field = flags.whole(name, least, most).value_or(*field);
  }
  for (const auto& [name, field, value] : switch_flags(training)) {
    if (flags.has(name)) *field = value;
  }
  Layout& layout = training.layout;
  layout.tensor = flags.whole("tensor-model-parallel-size", 1, most_ranks).value_or(1);
  layout.pipeline = flags.whole("pipeline-model-parallel-size", 1, most_stages).value_or(1);
  training.batch.microbatch = flags.whole("micro-batch-size", 1, widest).value_or(1);
  training.dropout = flags.number("hidden-dropout", 0, 1).value_or(0) > 0;
  training.fusions.attention |= says(flags, "transformer-impl", "transformer_engine");

  Architecture& model = training.architecture;
  // A gated block has three matrices, so Megatron makes it two thirds as wide.
  if (model.ffn == 0) {
    model.ffn = model.gated ? std::max(1, model.hidden / 24) * 64 : 4 * model.hidden;
  }
  model.rms_norm = training.fusions.norm || says(flags, "normalization", "RMSNorm");
  model.vocabulary = vocabulary_of(flags, remarks);
  read_attention(flags, model);
  read_experts(flags, training);
  read_context(flags, layout, remarks);
  read_stages(flags, training, remarks);
  read_storage(flags, training.storage);
  read_recomputation(flags, training.recomputation);
  if (training.storage.type == DataType::fp32) {
    remarks.warnings.emplace_back(
        "Neither --bf16 nor --fp16 is given, so the job runs in 32 bits.");
  }
  warn_of_the_rest(flags, remarks);
  return training;
}

std::optional<int> ranks_of(const Flags& flags, Remarks& remarks) {
  for (const char* name : {"world-size", "nnodes", "nproc-per-node"}) {
    if (!flags.has(name)) continue;
    const bool is_number =
        !flags.is_unknown(name) &&
        flags.word(name).value_or("").find_first_not_of("0123456789") == std::string::npos;
    if (is_number) continue;
    remarks.warnings.push_back(fmt::format(
        "Reading the script does not give a number for --{}, so the job takes the whole topology.",
        name));
    return std::nullopt;
  }
  if (flags.has("world-size")) return flags.whole("world-size", 1, most_ranks);
  const std::optional<int> each = flags.whole("nproc-per-node", 1, most_ranks);
  if (!each) return std::nullopt;
  return *each * flags.whole("nnodes", 1, most_ranks / *each).value_or(1);
}

}  // namespace plait::replay::model

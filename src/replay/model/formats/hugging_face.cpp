#include "replay/model/formats/hugging_face.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/text/words.hpp"

namespace plait::replay::model {
namespace {

/// The families have their own names for the same thing.
using Keys = std::initializer_list<std::string_view>;

class Config {
 public:
  explicit Config(const text::Node& root) : root_(root) {}

  /// A null counts as missing.
  std::optional<text::Node> find(Keys keys) const {
    for (const std::string_view key : keys) {
      const std::optional<text::Node> node = root_.find(key);
      if (node && node->kind() != text::Node::Kind::null) return node;
    }
    return std::nullopt;
  }

  int whole(Keys keys, int otherwise, int least = 0, int most = widest) const {
    const std::optional<text::Node> node = find(keys);
    return node ? node->whole(least, most) : otherwise;
  }

  int required(Keys keys, int most = widest) const {
    if (find(keys)) return whole(keys, 0, 1, most);
    root_.fail(fmt::format("a model's configuration needs '{}'", *keys.begin()));
  }

  bool holds(Keys keys, bool otherwise) const {
    const std::optional<text::Node> node = find(keys);
    if (!node) return otherwise;
    return node->as(
        [](std::string_view word) { return text::choose("value", word, {"false", "true"}) == 1; });
  }

  std::string family() const {
    const std::optional<text::Node> node = find({"model_type"});
    return node ? text::lower(node->scalar()) : "";
  }

 private:
  text::Node root_;
};

bool starts_with_any(std::string_view family, Keys names) {
  return std::ranges::any_of(names,
                             [&](std::string_view name) { return family.starts_with(name); });
}

void read_attention(const Config& config, Architecture& model) {
  const std::string family = config.family();
  model.heads = config.required({"num_attention_heads", "n_head"});
  model.kv_heads = config.whole({"num_key_value_heads"}, model.heads, 1);
  if (config.holds({"multi_query_attention"}, false)) {
    model.kv_heads = config.whole({"multi_query_group_num"}, 1, 1);
  }
  model.head_size =
      config.whole({"head_dim", "kv_channels"}, std::max(1, model.hidden / model.heads), 1);
  model.qk_norm = config.holds({"use_qk_norm"}, starts_with_any(family, {"qwen3", "gemma3"}));
  if (config.holds({"use_sliding_window"}, !family.starts_with("qwen"))) {
    model.window = config.whole({"sliding_window"}, 0);
    model.alternates_window = model.window > 0 && family == "gemma2";
  }
  if (!config.find({"kv_lora_rank"})) return;
  model.qk_norm = true;
  model.latent = {.is_used = true,
                  .query_rank = config.whole({"q_lora_rank"}, 0),
                  .kv_rank = config.required({"kv_lora_rank"}),
                  .plain_size = config.required({"qk_nope_head_dim"}),
                  .rotary_size = config.required({"qk_rope_head_dim"}),
                  .value_size = config.required({"v_head_dim"})};
}

void read_experts(const Config& config, Architecture& model, Remarks& remarks) {
  const int count =
      config.whole({"n_routed_experts", "num_local_experts", "num_experts"}, 0, 0, 1 << 16);
  if (count <= 1) return;
  Experts& experts = model.experts;
  experts = {.count = count,
             .active = config.required({"num_experts_per_tok"}, count),
             .ffn = config.whole({"moe_intermediate_size"}, model.ffn, 1),
             .dense_layers = config.whole({"first_k_dense_replace"}, 0, 0, most_layers),
             .period = config.whole({"moe_layer_freq", "decoder_sparse_step"}, 1, 1, most_layers)};
  experts.shared_ffn = config.whole(
      {"shared_expert_intermediate_size"},
      experts.ffn * config.whole({"n_shared_experts", "num_shared_experts"}, 0, 0, 64));
  const std::optional<text::Node> dense = config.find({"mlp_only_layers"});
  if (!dense || dense->items().empty()) return;
  experts.dense_layers =
      static_cast<int>(std::min<std::size_t>(dense->items().size(), most_layers));
  remarks.notes.emplace_back("The layers without experts are taken to be the first.");
}

}  // namespace

Architecture architecture_of_config(const text::Node& root, Remarks& remarks) {
  const std::optional<text::Node> language = root.find("text_config");
  if (language) remarks.warnings.emplace_back("Only the language model of this one is counted.");
  const Config config(language.value_or(root));
  const std::string family = config.family();
  const bool is_gpt = starts_with_any(family, {"gpt2", "gpt_neo", "bloom", "opt"});

  Architecture model{
      .layers = config.required({"num_hidden_layers", "num_layers", "n_layer"}, most_layers),
      .hidden = config.required({"hidden_size", "n_embd"}, widest / 4),
      .vocabulary = config.required({"vocab_size", "padded_vocab_size"}),
      .gated = !is_gpt,
      .tied_embeddings =
          config.holds({"tie_word_embeddings"}, is_gpt || family.starts_with("gemma")),
      .rms_norm = !is_gpt,
      .rotary = !is_gpt,
      .post_norm = starts_with_any(family, {"gemma2", "gemma3"}) || family == "glm4"};
  model.ffn =
      config.whole({"intermediate_size", "ffn_hidden_size", "n_inner"}, 4 * model.hidden, 1);
  // The first Qwen counts the gate's columns too.
  if (family == "qwen") model.ffn = std::max(1, model.ffn / 2);
  read_attention(config, model);
  read_experts(config, model, remarks);

  const bool is_known =
      starts_with_any(family, {"llama", "qwen", "mistral", "mixtral", "deepseek", "glm", "chatglm",
                               "gemma", "internlm", "baichuan"});
  if (!is_known && !is_gpt) {
    remarks.warnings.push_back(
        fmt::format("The model type {} is not known, so its layers are taken to be like Llama's.",
                    text::quote(family)));
  }
  if (const auto other =
          config.find({"full_attention_interval", "index_topk", "hybrid_override_pattern",
                       "attention_chunk_size", "sliding_window_pattern"})) {
    remarks.warnings.push_back(fmt::format("The kind of attention that {} selects is not modelled.",
                                           text::quote(other->key())));
  }
  if (config.whole({"num_nextn_predict_layers"}, 0) > 0) {
    remarks.notes.emplace_back(
        "Multi-token prediction is trained only with --flags '--mtp-num-layers 1'.");
  }
  return model;
}

}  // namespace plait::replay::model

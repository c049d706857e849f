#include "replay/model/formats/model_file.hpp"

#include <numeric>

#include "core/text/units.hpp"
#include "core/topology/cluster.hpp"

namespace plait::replay::model {
namespace {

constexpr int model_version = 1;
constexpr int usual_head_size = 128;
constexpr int most_microbatches = 1'000'000;

int whole_or(const text::Node& map, std::string_view key, int most, int otherwise = 1) {
  const std::optional<text::Node> node = map.find(key);
  return node ? node->whole(1, most) : otherwise;
}

Architecture architecture_of(const text::Node& shape) {
  shape.allow_only({"layers", "hidden", "kv_hidden", "ffn", "experts", "active_experts", "dtype",
                    "heads", "vocabulary"});
  const int hidden = shape.require("hidden").whole(1, widest);
  const int kv_hidden = whole_or(shape, "kv_hidden", widest, hidden);
  const int heads = whole_or(shape, "heads", hidden,
                             hidden / std::gcd(usual_head_size, std::gcd(hidden, kv_hidden)));
  const int head_size = hidden / heads;
  if (hidden % heads != 0 || kv_hidden % head_size != 0) {
    shape.require("heads").fail("`hidden` and `kv_hidden` must each be a whole number of heads");
  }
  Architecture model{.layers = shape.require("layers").whole(1, most_layers),
                     .hidden = hidden,
                     .ffn = shape.require("ffn").whole(1, widest),
                     .heads = heads,
                     .kv_heads = kv_hidden / head_size,
                     .head_size = head_size,
                     .vocabulary = whole_or(shape, "vocabulary", widest, 0),
                     .gated = true,
                     .tied_embeddings = false,
                     .rms_norm = true,
                     .rotary = true};
  const int experts = whole_or(shape, "experts", widest);
  const int active = whole_or(shape, "active_experts", widest);
  if (active > experts) shape.require("active_experts").fail("active_experts exceeds experts");
  if (experts > 1) model.experts = {.count = experts, .active = active, .ffn = model.ffn};
  return model;
}

Layout layout_of(const text::Node& degrees) {
  degrees.allow_only({"tensor", "pipeline", "data", "expert", "context"});
  const int tensor = whole_or(degrees, "tensor", most_ranks);
  const Layout layout{.tensor = tensor,
                      .context = whole_or(degrees, "context", most_ranks),
                      .data = whole_or(degrees, "data", most_ranks),
                      .pipeline = whole_or(degrees, "pipeline", 64),
                      .expert = whole_or(degrees, "expert", most_ranks),
                      .expert_tensor = tensor};
  if (1.0 * tensor * layout.context * layout.data * layout.pipeline > most_ranks) {
    degrees.fail("the degrees need more than " + std::to_string(most_ranks) + " ranks");
  }
  return layout;
}

}  // namespace

ModelFile read_model_file(const text::Node& root) {
  root.allow_version(model_version);
  root.allow_only({"version", "model", "batch", "parallel", "tflops", "flags"});
  ModelFile file;
  Training& training = file.training;
  const text::Node shape = root.require("model");
  training.architecture = architecture_of(shape);
  const std::optional<text::Node> type = shape.find("dtype");
  training.storage.type = type ? type->as(text::parse_data_type) : DataType::bf16;
  training.routing.dispatcher = Dispatcher::alltoall;
  if (const auto degrees = root.find("parallel")) {
    training.layout = layout_of(*degrees);
    file.has_layout = true;
  }

  const text::Node batch = root.require("batch");
  batch.allow_only({"sequence", "microbatch", "microbatches"});
  training.batch = {.sequence = batch.require("sequence").whole(1, widest),
                    .microbatch = whole_or(batch, "microbatch", widest)};
  file.microbatches = whole_or(batch, "microbatches", most_microbatches);
  if (const auto rate = root.find("tflops")) {
    const double tflops = rate->as(text::parse_number);
    if (tflops < 1e-3) rate->fail("tflops must be at least 0.001");
    file.flops = tflops * 1e12;
  }
  if (const auto flags = root.find("flags")) file.flags = flags->scalar();
  return file;
}

}  // namespace plait::replay::model

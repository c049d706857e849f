// What the tests of generated steps share.
#pragma once

#include <gmock/gmock.h>

#include <string>

#include "core/topology/load.hpp"
#include "plait/error.hpp"
#include "replay/model/read_model.hpp"

namespace plait::replay::model {

/// Four layers, with no embeddings and no loss. Later flags replace these.
inline const std::string small_model =
    "--num-layers 4 --hidden-size 1024 --ffn-hidden-size 4096 --num-attention-heads 16 "
    "--group-query-attention --num-query-groups 8 --swiglu --vocab-size 0 --seq-length 2048 "
    "--bf16 --use-flash-attn ";
/// The elements of one microbatch's activations, and the weights of a layer's matrices.
inline constexpr double activations = 2048 * 1024;
inline constexpr double attention_weights = 1024 * (1024 + 512 + 512 + 1024);
inline constexpr double ffn_weights = 3 * 1024 * 4096;
inline constexpr double norm_weights = 2 * 1024;
inline constexpr double layer_weights = attention_weights + ffn_weights + norm_weights;

inline SourceOptions on(const std::string& topology) {
  Cluster cluster = parse_cluster(topology);
  const int ranks = cluster.ranks();
  return {.cluster = std::move(cluster), .ranks = ranks};
}

/// The small model with more flags, on so many A2 NPUs.
inline Source small_source(int ranks, const std::string& flags) {
  SourceOptions options = on("{product: atlas-800t-a2, servers: 4}");
  options.ranks = ranks;
  return read_model(small_model + flags, "run.sh", options);
}

inline auto is_refused_with(const std::string& part) {
  return testing::ThrowsMessage<InputError>(testing::HasSubstr(part));
}

}  // namespace plait::replay::model

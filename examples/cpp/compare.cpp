// Predicts a 256 MiB AllReduce on 128 NPUs with three algorithms. No data is allocated.
#include <iostream>
#include <plait/plait.hpp>

int main() {
  const auto cluster = plait::Topology::parse("{product: atlas-800t-a2, servers: 16}");
  const plait::Collective gradients{
      .op = plait::Op::allreduce, .count = 128 << 20, .type = plait::DataType::bf16};
  for (const char* algorithm : {"auto", "stock", "ring"}) {
    const plait::Prediction result = plait::predict(cluster, gradients, {.algorithm = algorithm});
    std::cout << algorithm << ": " << result.time * 1e3 << " ms, " << result.time / result.bound
              << " times the bound, limited by " << result.bottleneck << '\n';
  }
}

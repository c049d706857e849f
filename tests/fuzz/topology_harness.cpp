#include <cmath>

#include "cli/report/drawing.hpp"
#include "core/text/file.hpp"
#include "core/topology/bound.hpp"
#include "core/topology/file_kind.hpp"
#include "core/topology/load.hpp"
#include "core/topology/product_file.hpp"
#include "harnesses.hpp"

bool plait::fuzz::topology(std::string_view bytes) {
  return accepts([&] {
    if (kind_of_file(std::string(bytes), "f") == FileKind::topology) {
      const auto document = text::Document::from_yaml(text::decode(std::string(bytes), "f"), "f");
      const auto product = document.root().find("product");
      if (product && looks_like_path(product->scalar())) product->fail("a fuzzer opens no files");
    }

    const Cluster cluster = parse_cluster_file(std::string(bytes), "f");
    if (cluster.ranks() < 2 || cluster.ranks() > 256) return;
    promise(cluster.degraded_bandwidth(0, cluster.ranks() - 1) > 0, "ranks have a link");
    const Seconds bound = lower_bound(cluster, {}, {Op::allreduce, 1});
    promise(std::isfinite(bound) && bound > 0, "the bound is a time");
    promise(draw_svg(cluster).find("<script") == std::string::npos, "names stay text");
  });
}

// Every rule of docs/stock.md, on both sides of its condition. The expectations are read off that
// page. An outcome is the algorithm's name, and " on aiv" if it runs on the vector cores.
#include <gmock/gmock.h>

#include <algorithm>
#include <fstream>
#include <set>

#include "core/stock/stock_call.hpp"
#include "plait/error.hpp"

namespace plait::stock_calls {
namespace {

using enum Op;

constexpr const char* switched_nhr = "hccl-nhr, all detoured";

// Two calls that differ in one respect: the rule decides the first, and not the second.
struct Boundary {
  // The rule's name on the page. After a '/' comes what this case varies, if there are several.
  std::string name;
  StockCall inside;
  std::string inside_outcome;
  StockCall outside;
  std::string outside_outcome;
};

void PrintTo(const Boundary& boundary, std::ostream* out) { *out << boundary.name; }

// These four take a call whose size is the limit, and the outcomes inside and outside of the rule.
Boundary up_to(const char* name, const StockCall& limit, const char* inside, const char* outside) {
  return {name, limit, inside, limit.plus(1), outside};
}
Boundary below(const char* name, const StockCall& limit, const char* inside, const char* outside) {
  return {name, limit.plus(-1), inside, limit, outside};
}
Boundary from(const char* name, const StockCall& limit, const char* inside, const char* outside) {
  return {name, limit, inside, limit.plus(-1), outside};
}
Boundary above(const char* name, const StockCall& limit, const char* inside, const char* outside) {
  return {name, limit.plus(1), inside, limit, outside};
}

// The rule decides `call`, until `change` is made to it.
Boundary unless(const char* name, const StockCall& call, const char* inside,
                StockCall (StockCall::*change)() const, const char* outside) {
  return {name, call, inside, (call.*change)(), outside};
}
// The rule decides `call` only once HCCL_ALGO is `levels`.
Boundary if_asked(const char* name, const StockCall& call, const char* levels, const char* inside,
                  const char* outside) {
  return {name, call.asking(levels), inside, call, outside};
}

constexpr auto not_in_flight = &StockCall::not_in_flight;
constexpr const char* kernel = "hccl-aiv on aiv";
constexpr const char* two_pods = "[4, 4, 4, 4], servers_per_pod: 2";
// Lanes take 4 of these signals and each channel 3, which leaves 12 channels.
const std::string few_signals = ", limits: {lanes: 2, signals: 40}";

const std::vector<Boundary> every_chip{
    {"point-to-point", a3("1", sendrecv, GiB), "pairwise", a3("1", broadcast, GiB),
     "hccl-double-ring"},
    {"strict/ranks", a2("[3]", allreduce, KiB).strict(), "hccl-mesh",
     a2("[2]", allreduce, KiB).strict(), "hccl-star"},
    {"strict/type", a2("1", allreduce, KiB).strict().of(DataType::bf16), "hccl-mesh",
     a2("1", allreduce, KiB).strict().of(DataType::int32), "hccl-star"},
    {"strict/setting", a2("1", allreduce, KiB).strict(), "hccl-mesh",
     a2("1", allreduce, KiB).deterministic(), "hccl-star"},
    {"fallback", a3("[14]" + few_signals, allreduce, MiB).strict(), "hccl-nhr",
     a3("[13]" + few_signals, allreduce, MiB).strict(), "hccl-mesh"},
    {"fallback-alltoall", a3("[4], limits: {scratch: 32 B, alignment: 1}", alltoall, KiB),
     "pairwise", a3("[4], limits: {scratch: 64 B, alignment: 1}", alltoall, KiB), "mesh"},
};

const std::vector<Boundary> alltoalls{
    if_asked("alltoall-asked", a3("2", alltoall, MiB), "level1:pairwise", "pairwise", "mesh"),
    {"alltoall-barrier", a2("1", alltoallv, MiB), "hccl-barrier-mesh", a2("2", alltoallv, MiB),
     "mesh"},
    {"alltoall-direct/a3", a3("[8, 4]", alltoall, MiB), "mesh", a2("[8, 4]", alltoall, MiB),
     "pairwise"},
    {"alltoall-direct/950", ascend950("2", alltoall, MiB), "mesh", a2("2", alltoall, MiB),
     "pipeline"},
    {"alltoall-direct/910", ascend910("[4]", alltoall, MiB), "mesh",
     ascend910("[8]", alltoall, MiB), "hierarchical"},
    {"alltoall-uneven/servers", a2("[8, 7]", alltoall, MiB), "pairwise",
     a2("[7, 7]", alltoall, MiB), "pipeline"},
    {"alltoall-uneven/one-rank", a2("[1, 1]", alltoall, MiB), "pairwise",
     a2("[2, 2]", alltoall, MiB), "pipeline"},
    {"alltoall-counts", a2("2", alltoallvc, MiB), "mesh", a2("2", alltoall, MiB), "pipeline"},
    {"alltoall-pipeline", a2("2", alltoall, MiB).buffsize(80), "pipeline",
     a2("2", alltoall, MiB).buffsize(79), "hierarchical"},
    {"alltoall-staged", ascend910("2", alltoall, MiB), "hierarchical", a2("4", alltoall, MiB),
     "pipeline"},
};

const std::vector<Boundary> between_servers{
    if_asked("fixed-asked", a3("3", allreduce, GiB), "level1:NB", "hccl-double-ring+nb",
             "hccl-double-ring+ring"),
    {"fixed-ring/three", a3("3", allreduce, GiB), "hccl-double-ring+ring", a3("4", allreduce, GiB),
     "hccl-double-ring+nhr"},
    {"fixed-ring/seven", a3("7", allreduce, GiB), "hccl-double-ring+ring", a3("9", allreduce, GiB),
     "hccl-double-ring+nhr"},
    {"fixed-a3", a3("8", allreduce, GiB), "hccl-double-ring+nhr", ascend910("4", allreduce, GiB),
     "hccl-mesh+rhd"},
    {"fixed-rhd", ascend910("5", allreduce, GiB), "hccl-mesh+rhd", ascend910("3", allreduce, GiB),
     "hccl-mesh+ring"},
    up_to("tree-allreduce/flat", a3("2", allreduce, 256 * KiB), "hccl-tree", "hccl-nhr"),
    {"tree-allreduce/a2", a2("4", allreduce, 2 * MiB), "hccl-mesh+tree",
     a2("4", allreduce, 2 * MiB).plus(8), "hccl-mesh+nhr"},
    up_to("tree-broadcast", a3("2", broadcast, 2 * MiB), "hccl-tree", "hccl-nhr"),
    {"tree-never", a2("[2, 2, 2, 2]", allgather, KiB), "hccl-mesh+nhr-wide",
     a2("[2, 2, 2, 2]", allreduce, KiB), "hccl-mesh+tree"},
};

const std::vector<Boundary> on_a2{
    up_to("a2-star/size", a2("1", allreduce, 256 * KiB), "hccl-star", "hccl-barrier-mesh"),
    unless("a2-star/in-flight", a2("1", allreduce, KiB), "hccl-star", not_in_flight, "hccl-mesh"),
    up_to("a2-halving/size", a2("1", reduce_scatter, 256 * KiB), "hccl-rhd", "hccl-barrier-mesh"),
    {"a2-halving/ranks", a2("1", reduce_scatter, KiB), "hccl-rhd", a2("[4]", reduce_scatter, KiB),
     "hccl-barrier-mesh"},
    unless("a2-halving/order", a2("1", reduce_scatter, KiB), "hccl-rhd", &StockCall::deterministic,
           "hccl-barrier-mesh"),
    unless("a2-barrier/in-flight", a2("1", reduce_scatterv, MiB), "hccl-barrier-mesh",
           not_in_flight, "hccl-mesh"),
    {"a2-barrier/ideal", a2("[4]", allgather, MiB), "hccl-barrier-mesh",
     ideal("[4]", allgather, MiB), "hccl-mesh"},
    {"a2-mesh", a2("1", reduce, MiB), "hccl-mesh", a2("1", allreduce, MiB), "hccl-barrier-mesh"},
    {"a2-uneven", a2("[8, 4]", allreduce, GiB), "hccl-ring", a2("[4, 4]", allreduce, GiB),
     "pipeline"},
    from("a2-pipeline-allreduce", a2("2", allreduce, 16 * MiB), "pipeline", "hccl-mesh+ring"),
    from("a2-pipeline-allgather", a2("2", allgather, 16 * (32 * KiB)), "pipeline",
         "hccl-mesh+ring-wide"),
    from("a2-pipeline-scatter", a2("3", reduce_scatter, 24 * (32 * KiB)), "pipeline",
         "hccl-mesh+ring-wide"),
    from("a2-pipeline-ordered", a2("2", reduce_scatter, 16 * (256 * KiB)).deterministic(),
         "pipeline", "hccl-mesh+ring-wide"),
    if_asked("a2-ahc", a2("2", allreduce, MiB), "level1:AHC", "hccl-ahc", "hccl-mesh+ring"),
    below("a2-doubling/size", a2("2", allreduce, 512 * KiB), "hccl-mesh+doubling",
          "hccl-mesh+ring"),
    {"a2-doubling/ranks", a2("[3, 3]", allreduce, KiB), "hccl-mesh+doubling",
     a2("[2, 2]", allreduce, KiB), "hccl-mesh+ring"},
    unless("a2-doubling/in-flight", a2("2", allreduce, KiB), "hccl-mesh+doubling", not_in_flight,
           "hccl-mesh+ring"),
    below("a2-narrow", a2("4", reduce_scatter, 512 * KiB), "hccl-mesh+nhr", "hccl-mesh+nhr-wide"),
    {"a2-scatter", a2("4", scatter, MiB), "hccl-mesh+ring-wide", a2("4", broadcast, MiB),
     "hccl-mesh+rhd"},
    {"a2-rooted", a2("3", reduce, MiB), "hccl-mesh+rhd", a2("3", allreduce, MiB), "hccl-mesh+ring"},
    {"a2-ring", a2("3", allreduce, 4 * MiB), "hccl-mesh+ring", a2("4", allreduce, 4 * MiB),
     "hccl-mesh+nhr"},
    {"a2-nhr", a2("4", allgather, KiB), "hccl-mesh+nhr-wide", a2("3", allgather, KiB),
     "hccl-mesh+ring-wide"},
    {"pipeline-one-rank", a2("[1, 1]", allreduce, GiB), "hccl-mesh+ring",
     a2("[2, 2]", allreduce, GiB), "pipeline"},
    {"pipeline-in-flight", a2("2", allreduce, GiB).not_in_flight(), "hccl-mesh+ring",
     a2("2", allreduce, GiB), "pipeline"},
    {"pipeline-tasks/allreduce", a2("762", allreduce, 8 * GiB), "hccl-mesh+nhr",
     a2("761", allreduce, 8 * GiB), "pipeline"},
    {"pipeline-tasks/allgather", a2("1524", allgather, GiB), "hccl-mesh+nhr-wide",
     a2("1523", allgather, GiB), "pipeline"},
    if_asked("pipeline-asked", a2("2", allreduce, KiB), "level1:pipeline", "pipeline",
             "hccl-mesh+doubling"),
    if_asked("pipeline-declined", a2("2", allreduce, GiB), "level1:H-D_R", "hccl-mesh+rhd",
             "pipeline"),
};

const std::vector<Boundary> on_a3{
    {"a3-ahc", a3("[4, 4, 4], servers_per_pod: 2", allreduce, GiB), "hccl-ahc",
     a3(two_pods, allreduce, GiB), "hccl-double-ring+nhr+nhr"},
    if_asked("a3-ahc-asked", a3(two_pods, allreduce, GiB), "level1:AHC", "hccl-ahc",
             "hccl-double-ring+nhr+nhr"),
    {"a3-uneven/servers", a3("[8, 4]", allreduce, GiB), "hccl-nhr", a3("[4, 4]", allreduce, GiB),
     "hccl-double-ring+nhr"},
    {"a3-uneven/pods", a3("[4, 4, 4], servers_per_pod: 2", reduce, GiB), "hccl-nhr",
     a3(two_pods, reduce, GiB), "hccl-double-ring+nhr+nhr"},
    up_to("a3-server-allreduce/size", a3("1", allreduce, 16 * (512 * KiB)), "hccl-doubling",
          "hccl-double-ring"),
    {"a3-server-allreduce/ranks", a3("[3]", allreduce, KiB), "hccl-doubling",
     a3("[2]", allreduce, KiB), "hccl-double-ring"},
    unless("a3-server-allreduce/in-flight", a3("1", allreduce, KiB), "hccl-doubling", not_in_flight,
           "hccl-double-ring"),
    up_to("a3-server-broadcast", a3("[6]", broadcast, 6 * (512 * KiB)), "hccl-rhd",
          "hccl-double-ring"),
    up_to("a3-server-shares/allgather", a3("1", allgather, 16 * (512 * KiB)), "hccl-rhd",
          "hccl-double-ring"),
    up_to("a3-server-shares/scatter", a3("[6]", reduce_scatter, 6 * (512 * KiB)), "hccl-nhr",
          "hccl-double-ring"),
    up_to("a3-pod-whole/allreduce", a3("3", allreduce, 16 * MiB), "hccl-nhr",
          "hccl-double-ring+ring"),
    up_to("a3-pod-whole/broadcast", a3("[4, 4]", broadcast, 4 * MiB), "hccl-nhr",
          "hccl-double-ring+nhr"),
    {"a3-pod-whole/ranks", a3("[3, 3]", allreduce, MiB), "hccl-nhr", a3("[2, 2]", allreduce, MiB),
     "hccl-double-ring+nhr"},
    up_to("a3-pod-allgather-fours", a3("2", allgather, 16 * MiB), "hccl-rhd",
          "hccl-double-ring+nhr"),
    up_to("a3-pod-allgather", a3("[6, 6]", allgather, 6 * (512 * KiB)), "hccl-nhr",
          "hccl-double-ring+nhr"),
    up_to("a3-pod-scatter-power", a3("2", reduce_scatter, 16 * MiB), "hccl-rhd",
          "hccl-double-ring+nhr"),
    up_to("a3-pod-scatter", a3("3", reduce_scatter, 48 * (256 * KiB)), "hccl-nhr",
          "hccl-double-ring+ring"),
    up_to("a3-pods-tiny-allgather/size", a3(two_pods, allgather, 16 * (16 * KiB)), "hccl-rhd",
          "hccl-nhr"),
    {"a3-pods-tiny-allgather/servers", a3(two_pods, allgather, KiB), "hccl-rhd",
     a3("[8, 8], servers_per_pod: 1", allgather, KiB), "hccl-nhr"},
    up_to("a3-pods-allgather", a3(two_pods, allgather, 16 * (256 * KiB)), "hccl-nhr",
          "hccl-double-ring+nhr+nhr"),
    up_to("a3-pods-allreduce", a3(two_pods, allreduce, 256 * KiB), "hccl-tree",
          "hccl-double-ring+nhr+nhr"),
    up_to("a3-pods-broadcast", a3(two_pods, broadcast, 4 * (16 * KiB)), "hccl-tree",
          "hccl-double-ring+nhr+nhr"),
    {"a3-double-ring", a3("[4]", allreduce, GiB), "hccl-double-ring", a3("[5]", allreduce, GiB),
     "hccl-ring"},
    {"a3-ring", a3("[3, 3]", allreduce, GiB), "hccl-ring+nhr", a3("[4, 4]", allreduce, GiB),
     "hccl-double-ring+nhr"},
    {"a3-servers-broadcast", a3("3", broadcast, GiB), "hccl-double-ring+nhr", a3("3", reduce, GiB),
     "hccl-double-ring+ring"},
    {"a3-servers", a3("6, servers_per_pod: 3", reduce, GiB), "hccl-double-ring+ring+nhr",
     a3("6, servers_per_pod: 2", reduce, GiB), "hccl-double-ring+nhr+nhr"},
    if_asked("a3-pods", a3(two_pods, reduce, GiB), "level2:ring", "hccl-double-ring+nhr+ring",
             "hccl-double-ring+nhr+nhr"),
    {"a3-zero-copy/memory", a3("2", allreduce, GiB).symmetric(), "hccl-zero-copy",
     a3("2", allreduce, GiB), "hccl-double-ring+nhr"},
    {"a3-zero-copy/operator", a3("1", allgather, GiB).symmetric(), "hccl-zero-copy",
     a3("1", broadcast, GiB).symmetric(), "hccl-double-ring"},
    above("a3-zero-copy/short", a3("1", allreduce, 8 * MiB).symmetric(), "hccl-zero-copy",
          "hccl-doubling"),
    above("a3-zero-copy/unpaired", a3("[3, 3]", allreduce, 32 * MiB).symmetric(), "hccl-zero-copy",
          "hccl-ring+nhr"),
    unless("a3-zero-copy/in-flight", a3("1", reduce_scatter, GiB).symmetric(), "hccl-zero-copy",
           not_in_flight, "hccl-double-ring"),
    above("a3-overlap/size", a3(two_pods, allgather, 608 * MiB), "double-ring+nhr+nhr",
          "hccl-double-ring+nhr+nhr"),
    {"a3-overlap/buffer", a3(two_pods, reduce_scatter, GiB).buffsize(128), "double-ring+nhr+nhr",
     a3(two_pods, reduce_scatter, GiB).buffsize(127), "hccl-double-ring+nhr+nhr"},
    unless("a3-overlap/in-flight", a3(two_pods, reduce_scatter, GiB), "double-ring+nhr+nhr",
           not_in_flight, "hccl-double-ring+nhr+nhr"),
};

const std::vector<Boundary> on_910{
    up_to("910-doubling/size", ascend910("1", allreduce, MiB), "hccl-doubling", "hccl-ring"),
    {"910-doubling/ranks", ascend910("[4]", allreduce, KiB), "hccl-doubling",
     ascend910("[3]", allreduce, KiB), "hccl-mesh"},
    {"910-mesh", ascend910("[4]", allgather, MiB), "hccl-mesh", ascend910("[5]", allgather, MiB),
     "hccl-ring"},
    {"910-ring/one-machine", ascend910("[8]", reduce, MiB), "hccl-ring",
     ascend910("[4, 4]", reduce, MiB), "hccl-mesh+rhd"},
    {"910-ring/uneven", ascend910("[6, 6]", reduce, MiB), "hccl-ring",
     ascend910("[8, 8]", reduce, MiB), "hccl-mesh+rhd"},
    {"910-levels", ascend910("2", allgather, MiB), "hccl-mesh+rhd-wide",
     ascend910("1", allgather, MiB), "hccl-ring"},
};

const std::vector<Boundary> on_950{
    up_to("950-one-shot", ascend950("1", allreduce, 8 * MiB), "hccl-one-shot", "hccl-mesh"),
    above("950-split-allreduce", ascend950("1", allreduce, 4 * GiB), "hccl-mesh, half detoured",
          "hccl-mesh"),
    above("950-split-allgather", ascend950("1", allgather, GiB), "hccl-mesh, half detoured",
          "hccl-mesh"),
    above("950-split-newer", ascend950("1, cann: 9.2", allgather, 64 * MiB),
          "hccl-mesh, half detoured", "hccl-mesh"),
    {"950-mesh", ascend950("1", allgather, MiB), "hccl-mesh", ascend950("2", allgather, MiB),
     switched_nhr},
    {"950-uneven/servers", ascend950("[8, 4]", allreduce, GiB), switched_nhr,
     ascend950("[4, 4]", allreduce, GiB), "hccl-parallel"},
    {"950-uneven/one_rank", ascend950("[1, 1]", allreduce, GiB), switched_nhr,
     ascend950("[2, 2]", allreduce, GiB), "hccl-parallel"},
    {"950-uneven/in-flight", ascend950("2", allreduce, GiB).not_in_flight(), switched_nhr,
     ascend950("2", allreduce, GiB), "hccl-parallel"},
    up_to("950-flat-allgather", ascend950("2", allgather, 16 * MiB), switched_nhr, "hccl-parallel"),
    up_to("950-flat-scatter/share", ascend950("2", reduce_scatter, 64 * MiB), switched_nhr,
          "hccl-parallel"),
    below("950-flat-scatter/size", ascend950("64", reduce_scatter, GiB), switched_nhr,
          "hccl-parallel"),
    up_to("950-flat", ascend950("2", allreduce, 32 * MiB), switched_nhr, "hccl-parallel"),
    up_to("950-parallel", ascend950("2", allreduce, 4 * GiB), "hccl-parallel", "hccl-mesh+nhr"),
    above("950-levels", ascend950("2", allgather, 4 * GiB), "hccl-mesh+nhr", "hccl-parallel"),
};

const std::vector<Boundary> on_vector_cores{
    {"aiv-in-flight", a2("1", allreduce, KiB).aiv().not_in_flight(), "hccl-mesh",
     a2("1", allreduce, KiB).aiv(), kernel},
    {"aiv-a3-shape/pods", a3(two_pods, alltoall, KiB).aiv(), "mesh",
     a3("[4, 4, 4, 4]", alltoall, KiB).aiv(), kernel},
    {"aiv-a3-shape/uneven", a3("[4, 2]", alltoall, KiB).aiv(), "mesh",
     a3("[4, 4]", alltoall, KiB).aiv(), kernel},
    {"aiv-ordered-mesh", a3("[3]", allreduce, KiB).aiv().deterministic(), "hccl-mesh on aiv",
     a3("[2]", allreduce, KiB).aiv().deterministic(), kernel},
    up_to("aiv-ordered-a2", a2("1", allreduce, 8 * MiB).aiv().deterministic(), "hccl-mesh on aiv",
          "hccl-barrier-mesh"),
    up_to("aiv-ordered-allreduce/few", a3("[8]", allreduce, 512 * KiB).aiv().deterministic(),
          "hccl-mesh on aiv", "hccl-doubling"),
    below("aiv-ordered-allreduce/many", a3("1", allreduce, 8 * MiB).aiv().deterministic(),
          "hccl-mesh on aiv", "hccl-doubling"),
    below("aiv-ordered-scatter", a3("1", reduce_scatter, 8 * MiB).aiv().deterministic(),
          "hccl-mesh on aiv", "hccl-rhd"),
    {"aiv-a2-any/allreduce", a2("1", allreduce, 16 * GiB).aiv(), kernel,
     a2("1", reduce, 16 * GiB).aiv(), "hccl-mesh"},
    {"aiv-a2-any/broadcast", a2("1", broadcast, 16 * GiB).aiv(), kernel,
     a2("1", scatter, 16 * GiB).aiv(), "hccl-mesh"},
    {"aiv-a2-any/alltoall", a2("1", alltoallv, 16 * GiB).aiv(), kernel,
     a2("2", alltoallv, 16 * GiB).aiv(), "mesh"},
    up_to("aiv-a2-shares/allgather", a2("1", allgather, 8 * (256 * MiB)).aiv(), kernel,
          "hccl-barrier-mesh"),
    up_to("aiv-a2-shares/scatter", a2("1", reduce_scatterv, 8 * (256 * MiB)).aiv(), kernel,
          "hccl-barrier-mesh"),
    up_to("aiv-a2-servers-allreduce", a2("3", allreduce, 16 * MiB).aiv(), "hccl-mesh+ring on aiv",
          "hccl-mesh+ring"),
    {"aiv-a2-servers-alltoall", a2("2", alltoall, 16 * GiB).aiv(), "pipeline on aiv",
     a2("[8, 4]", alltoall, 16 * GiB).aiv(), "pairwise"},
    up_to("aiv-server-reduce/allreduce", a3("[4]", allreduce, 4 * MiB).aiv(), kernel,
          "hccl-double-ring"),
    up_to("aiv-server-reduce/scatter", a3("[4]", reduce_scatter, 4 * MiB).aiv(), kernel,
          "hccl-double-ring"),
    up_to("aiv-server-allgather", a3("[4]", allgather, 4 * (512 * KiB)).aiv(), kernel,
          "hccl-double-ring"),
    up_to("aiv-server-broadcast/size", a3("[8]", broadcast, 4 * GiB).aiv(), kernel,
          "hccl-double-ring"),
    {"aiv-server-broadcast/ranks", a3("[8]", broadcast, KiB).aiv(), kernel,
     a3("[9]", broadcast, KiB).aiv(), "hccl-rhd"},
    {"aiv-server-alltoall", a3("1", alltoall, 16 * GiB).aiv(), kernel,
     a3("1", scatter, 16 * GiB).aiv(), "hccl-double-ring"},
    up_to("aiv-pod-allreduce-few", a3("[4, 4]", allreduce, 512 * KiB).aiv(), kernel, "hccl-nhr"),
    below("aiv-pod-allreduce", a3("[3, 3, 3]", allreduce, 8 * MiB).aiv(), kernel, "hccl-ring+ring"),
    up_to("aiv-pod-shares-few/allgather", a3("[3, 3]", allgather, 6 * MiB).aiv(), kernel,
          "hccl-ring+nhr"),
    up_to("aiv-pod-shares-few/scatter", a3("[3, 3]", reduce_scatter, 6 * MiB).aiv(), kernel,
          "hccl-ring+nhr"),
    up_to("aiv-pod-shares/seven-ranks",
          a3("[1, 1, 1, 1, 1, 1, 1]", allgather, 7 * (512 * KiB)).aiv(), kernel, "hccl-ring+ring"),
    up_to("aiv-pod-shares/sixteen-ranks", a3("[8, 8]", reduce_scatter, 16 * (512 * KiB)).aiv(),
          kernel, "hccl-double-ring+nhr"),
    up_to("aiv-pod-allgather", a3("[9, 9]", allgather, 18 * (32 * KiB)).aiv(), kernel, "hccl-nhr"),
    up_to("aiv-pod-scatter", a3("[9, 9]", reduce_scatter, 18 * (128 * KiB)).aiv(), kernel,
          "hccl-nhr"),
    {"aiv-pod-broadcast-older", a3("[4, 4], cann: 8.5", broadcast, KiB).aiv(), "hccl-tree",
     a3("[4, 4], cann: 9.0", broadcast, KiB).aiv(), kernel},
    up_to("aiv-pod-broadcast-few", a3("[4, 4]", broadcast, 512 * KiB).aiv(), kernel, "hccl-tree"),
    up_to("aiv-pod-broadcast", a3("[3, 3, 3]", broadcast, MiB).aiv(), kernel, "hccl-tree"),
    {"aiv-pod-alltoall", a3("2", alltoallvc, 16 * GiB).aiv(), kernel,
     a3("2", scatter, 16 * GiB).aiv(), "hccl-double-ring+nhr"},
};

std::vector<Boundary> all_boundaries() {
  std::vector<Boundary> all;
  for (const auto* section : {&every_chip, &alltoalls, &between_servers, &on_a2, &on_a3, &on_910,
                              &on_950, &on_vector_cores}) {
    all.insert(all.end(), section->begin(), section->end());
  }
  return all;
}

std::string outcome_of(const StockCall& call) {
  const StockRun run = stock_run(call);
  if (run.team.engine() == Engine::aiv) return run.algorithm.name + " on aiv";
  EXPECT_EQ(run.team.engine(), run.team.cluster().product().vendor_engine);
  if (run.team.detour() == Detour::none) return run.algorithm.name;
  return run.algorithm.name +
         (run.team.detour() == Detour::half ? ", half detoured" : ", all detoured");
}

class StockRule : public testing::TestWithParam<Boundary> {};

TEST_P(StockRule, HoldsOnOneSideOnly) {
  const Boundary& boundary = GetParam();
  ASSERT_NE(boundary.inside_outcome, boundary.outside_outcome) << "this case shows no boundary";
  EXPECT_EQ(outcome_of(boundary.inside), boundary.inside_outcome);
  EXPECT_EQ(outcome_of(boundary.outside), boundary.outside_outcome);
}

INSTANTIATE_TEST_SUITE_P(Manual, StockRule, testing::ValuesIn(all_boundaries()),
                         [](const auto& row) {
                           std::string name = row.param.name;
                           std::ranges::replace_if(
                               name, [](char letter) { return letter == '-' || letter == '/'; },
                               '_');
                           return name;
                         });

TEST(StockRules, OfTheManualAllHaveACase) {
  std::ifstream page(PLAIT_SOURCE_DIR "/docs/stock.md");
  constexpr std::string_view row_start = "| `";
  std::set<std::string> documented;
  for (std::string line; std::getline(page, line);) {
    if (!line.starts_with(row_start)) continue;
    line.erase(0, row_start.size());
    documented.insert(line.substr(0, line.find('`')));
  }
  std::set<std::string> tested;
  for (const Boundary& boundary : all_boundaries()) {
    tested.insert(boundary.name.substr(0, boundary.name.find('/')));
  }
  EXPECT_THAT(tested, testing::ContainerEq(documented));
}

TEST(VendorNames, AreKnownOnlyToStock) {
  for (const char* name : {"hccl-ring", "hccl-mesh+nhr-wide", "hccl-ahc", "hccl-aiv",
                           "hccl-barrier-mesh", "hccl-parallel"}) {
    EXPECT_EQ(any_algorithm_named(name).name, name);
    EXPECT_THROW(algorithm_named(name), InputError) << name;
  }
  EXPECT_EQ(any_algorithm_named(" HCCL_AIV ").name, "hccl-aiv");
  EXPECT_EQ(any_algorithm_named("braid").name, "braid");
  EXPECT_THAT(
      [] { any_algorithm_named("hccl-braid"); },
      testing::ThrowsMessage<InputError>(testing::HasSubstr("unknown algorithm 'hccl-braid'")));
}

}  // namespace
}  // namespace plait::stock_calls

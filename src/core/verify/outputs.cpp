#include "core/verify/outputs.hpp"

#include <fmt/core.h>

#include "core/verify/semantics.hpp"
#include "plait/error.hpp"

namespace plait::verify {
namespace {

class OutputCheck {
 public:
  OutputCheck(SymbolicMemory& memory, const std::function<std::string(TaskId)>& name_of_task)
      : memory_(memory), name_of_task_(name_of_task) {}

  void check(Rank rank, const Call& call, Address output, const std::vector<Share>& shares) {
    const RangeMap<Content>& region = memory_.region(output.region);
    RangeMap<bool> covered;
    for (const Share& share : shares) {
      covered.assign(share.output.offset, share.output.end(), true);
      const Bytes start = output.offset + share.output.offset;
      region.for_each(start, start + share.output.length,
                      [&](Bytes begin, Bytes end, const Content& content) {
                        const Slice run = share.output.window(begin - start, end - begin);
                        const Share part{run, share.source, share.offset + (begin - start)};
                        check_run(rank, call, part, content, begin + content.shift);
                      });
    }
    covered.for_each(0, buffer_sizes(call, rank).output,
                     [&](Bytes begin, Bytes end, bool is_share) {
                       if (!is_share && begin < end)
                         check_gap(rank, region, output.offset, begin, end);
                     });
  }

  Proof proof() const {
    Proof proof{.ranks_agree = ranks_agree_};
    if (!one_tree_) proof.determinism = Determinism::repeatable;
    if (one_tree_ && first_tree_ != TreeId::undefined) proof.tree = memory_.spell(first_tree_);
    return proof;
  }

 private:
  void check_run(Rank rank, const Call& call, const Share& wanted, const Content& content,
                 Bytes offset) {
    std::optional<TreeDefect> defect = memory_.defect(content.tree, wanted.source);
    if (!defect && offset != wanted.offset)
      defect = TreeDefect{fmt::format("starts at byte {}", offset)};
    if (!defect) {
      if (wanted.source == no_peer) note_tree(wanted, content.tree);
      return;
    }
    const Slice source{call.op == Op::broadcast ? Region::output : Region::input, wanted.offset,
                       wanted.output.length};
    const std::string of = wanted.source == no_peer ? "reduced over all ranks"
                                                    : fmt::format("of rank {}", wanted.source);
    throw RuleViolation(fmt::format("wrong output: {} on rank {} should be {} {}, but {}; {}",
                                    describe(wanted.output), rank, describe(source), of,
                                    defect->problem, culprit(*defect, content)));
  }

  // The caller's displacements may leave gaps between the output's blocks. No task may write there.
  void check_gap(Rank rank, const RangeMap<Content>& region, Bytes base, Bytes from, Bytes to) {
    region.for_each(base + from, base + to, [&](Bytes begin, Bytes end, const Content& content) {
      if (content.task == no_task) return;
      throw RuleViolation(fmt::format("wrong output: {} on rank {} belongs to no block; {}",
                                      describe(Slice{Region::output, begin - base, end - begin}),
                                      rank, culprit({}, content)));
    });
  }

  std::string culprit(const TreeDefect& defect, const Content& content) const {
    if (defect.task != no_task) return "that stems from " + name_of_task_(defect.task);
    if (content.task == no_task) return "no task writes it";
    return (content.tree == TreeId::undefined ? "they were read by " : "it was written by ") +
           name_of_task_(content.task);
  }

  void note_tree(const Share& share, TreeId tree) {
    if (first_tree_ == TreeId::undefined) first_tree_ = tree;
    one_tree_ &= tree == first_tree_;
    trees_.update(share.offset, share.offset + share.output.length,
                  [&](Bytes, Bytes, TreeId& seen) {
                    ranks_agree_ &= seen == TreeId::undefined || seen == tree;
                    seen = tree;
                  });
  }

  SymbolicMemory& memory_;
  const std::function<std::string(TaskId)>& name_of_task_;
  // The tree by which each input offset was reduced, to compare between the ranks that receive it.
  RangeMap<TreeId> trees_;
  TreeId first_tree_ = TreeId::undefined;
  bool one_tree_ = true;
  bool ranks_agree_ = true;
};

}  // namespace

Proof check_outputs(SymbolicMemory& memory, std::span<const Call> calls, const Lowering& lowering,
                    const std::function<std::string(TaskId)>& name_of_task) {
  OutputCheck check(memory, name_of_task);
  for (Rank rank = 0; rank < std::ssize(calls); ++rank) {
    check.check(rank, calls[rank], lowering.placement(rank).output, shares_of(calls, rank));
  }
  return check.proof();
}

}  // namespace plait::verify

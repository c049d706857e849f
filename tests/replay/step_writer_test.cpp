#include "replay/step_writer.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <random>

#include "plait/error.hpp"
#include "replay/repeats.hpp"
#include "steps.hpp"

namespace plait::replay {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

void write_out(const RepeatedSequence& sequence, const std::vector<int>& items,
               std::vector<int>& all) {
  for (const int item : items) {
    if (item >= 0) all.push_back(item);
    for (std::size_t time = 0; item < 0 && time < sequence.repeat_of(item).times; ++time) {
      write_out(sequence, sequence.repeat_of(item).body, all);
    }
  }
}

TEST(Repeats, WriteOutToTheSameItems) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<int> items(random() % 300);
    for (int& item : items) item = static_cast<int>(random() % 3);
    const RepeatedSequence sequence = find_repeats(items);
    std::vector<int> again;
    write_out(sequence, sequence.items, again);
    ASSERT_EQ(again, items);
  }
}

TEST(StepWriter, FindsTheLayersWithinTheMicrobatches) {
  const std::string yaml = R"(version: 1
ranks: 4
groups:
  all: {ranks: 0-3}
  tensor: {ranks: 0-3, layout: "consecutive:2"}
steps:
  - repeat: 50
    steps:
      - repeat: 80
        steps:
          - {compute: 1.5ms, group: all}
          - {op: allreduce, bytes: 32MiB, dtype: bf16, group: tensor}
      - {idle: 20us, group: all}
)";
  EXPECT_EQ(write_step(read_step(yaml, "f")), yaml);
}

TEST(StepWriter, EveryKeyReadsBackToTheSameStep) {
  const Source source = read_step(R"(
ranks: 6
algo: stock
buffsize: 64MiB
measured: 2ms
compute_range: [0.9, 1.25]
groups:
  odd: {members: [[5, 0], "2,3"], kind: expert}
  one: {ranks: [5, 0]}
  three: {ranks: 1-3}
steps:
- {compute: [1ms, 2ms, 3us, 0], group: odd, name: [a, b]}
- {op: alltoallv, counts: [[1, 2, 3], 4 5 6, [7, 8, 90000]], group: three, after: [a, b], stream: side}
- {op: allgatherv, counts: [100, 0, 30000], dtype: int8, group: three, head_start: 3us}
- {op: batch_sendrecv, messages: [[0, 1, 5000], [0, 1, 7], [2, 0, 1]], group: three}
- {op: reduce, bytes: 1000, reduce: max, root: 2, engine: aicpu, algo: ring}
- {op: reduce_scatter, bytes: 1MiB, group: one, calls: 3, at_once: odd}
- {op: barrier})",
                                  "f");
  const std::string written = write_step(source);
  const Source again = read_step(written, "f");
  EXPECT_EQ(write_step(again), written);
  EXPECT_EQ(again.figures.algorithm, "stock");
  EXPECT_EQ(again.figures.buffer_size, 64 * MiB);
  EXPECT_EQ(again.figures.measured, 2e-3);
  EXPECT_EQ(again.figures.compute_high, 1.25);
  EXPECT_EQ(again.step.actions[0]->groups->parallelism(), Parallelism::expert);
  EXPECT_THAT(again.step.actions[1]->collective->counts,
              testing::ElementsAre(1, 2, 3, 4, 5, 6, 7, 8, 90000));
  EXPECT_EQ(again.step.actions[3]->collective->messages.size(), 3);
  EXPECT_DOUBLE_EQ(play(again.step, "product: atlas-800t-a2").step,
                   play(source.step, "product: atlas-800t-a2").step);
}

TEST(StepWriter, KeepsNamesApartAndAsText) {
  Step step{.ranks = 7};
  const std::vector<std::string> names{"a_b",   "A-B", "null", "x}\n- {compute: 9s",
                                       "# \"'", "",    "~"};
  for (Rank rank = 0; const std::string& name : names) {
    const auto groups = std::make_shared<const Groups>(Groups{name, {{rank++}}});
    Action action{.names = {name}, .stream = name, .groups = groups, .compute = 1e-3};
    if (rank > 1) action.after = {names[rank - 2]};
    step.actions.push_back(std::make_shared<const Action>(action));
  }
  const Step again = parse_step(write_step({step, {.notes = {"two\nlines"}}}), "f");
  EXPECT_EQ(again.actions.size(), 7);
  EXPECT_NEAR(play(again).step, 7e-3, 1e-9);
}

TEST(StepFile, RefusesGroupsAndListsThatDoNotFit) {
  for (const auto& [yaml, message] : std::vector<std::pair<std::string, std::string>>{
           {"groups: {a: {members: [0-1, 1-2]}}", "rank 1 is in two"},
           {"groups: {a: {members: [0-1, 2]}}", "equally large"},
           {"groups: {a: {members: [0-1], layout: consecutive:1}}", "takes the place"},
           {"groups: {a: {kind: dta}}", "mean 'data'"},
           {"steps: [{compute: [1ms, 2ms]}]", "2 times for 4 ranks"},
           {"steps: [{op: alltoallv, counts: [1 2 3 4, 1 2]}]", "equally long"},
           {"steps: [{op: batch_sendrecv, messages: [[0, 4, 1]]}]", "step.yaml:2"},
           {"steps: [{op: barrier, engine: aicp}]", "mean 'aicpu'"},
           {"groups: {a: consecutive:2}\nsteps: [{op: barrier, calls: 2, at_once: a}]",
            "own groups"},
           {"compute_range: [1.1, 2]\nsteps: [{compute: 1ms}]", "around 1"}}) {
    EXPECT_THAT([text = yaml] { step_in("ranks: 4\n" + text); },
                ThrowsMessage<InputError>(HasSubstr(message)));
  }
}

}  // namespace
}  // namespace plait::replay

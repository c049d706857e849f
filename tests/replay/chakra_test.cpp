#include "replay/trace/chakra.hpp"

#include <gmock/gmock.h>

#include <random>
#include <sstream>

#include "chakra_writer.hpp"
#include "plait/error.hpp"
#include "replay/replicas.hpp"
#include "replay/step_writer.hpp"
#include "steps.hpp"

namespace plait::replay {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;
using Nodes = std::vector<WrittenNode>;

Source read_files(const std::vector<std::string>& files, const SourceOptions& options = {}) {
  std::vector<ChakraInput> inputs;
  inputs.reserve(files.size());
  for (Rank rank = 0; const std::string& file : files) {
    inputs.push_back({rank++, "job.et", file.size(),
                      [&file] { return std::make_unique<std::istringstream>(file); }});
  }
  return read_chakra(inputs, "job", options);
}

Source read_ranks(const std::vector<Nodes>& ranks, const SourceOptions& options = {}) {
  std::vector<std::string> files(ranks.size());
  std::ranges::transform(ranks, files.begin(), chakra_file);
  return read_files(files, options);
}

Seconds ring_time(const Source& source) {
  return play(source.step, flat, {.algorithm = "ring"}).step;
}

WrittenNode call(std::uint64_t id, std::vector<std::uint64_t> after, int type, std::int64_t bytes,
                 std::string group = "") {
  return {id,
          WrittenNode::collective,
          std::move(after),
          0,
          {{"comm_type", type}, {"comm_size", bytes}},
          std::move(group)};
}

WrittenNode message(std::uint64_t id, std::vector<std::uint64_t> after, WrittenNode::Type type,
                    int peer, int tag = 0) {
  const char* key = type == WrittenNode::send ? "comm_dst" : "comm_src";
  return {
      id, type, std::move(after), 0, {{key, peer}, {"comm_size", 25'000'000}, {"comm_tag", tag}}};
}

TEST(Chakra, SizesMeanWhatTheyDoInAstraSim) {
  // A ring of four sends three quarters of the whole buffer once, or for an allreduce twice.
  for (const auto& [type, ms] : {std::pair(0, 1.5), {2, 3.0}, {7, 0.75}}) {
    EXPECT_NEAR(ring_time(read_ranks(std::vector(4, Nodes{call(0, {}, type, 25'000'000)}))),
                ms * 1e-3, 1e-6)
        << type;
  }
}

TEST(Chakra, ACallRunsBesideTheComputeThatDoesNotWaitForIt) {
  // The file's order does not matter, and a node may wait for one with a higher id.
  const auto rank = [](std::uint64_t first) {
    return Nodes{{.id = 1, .after = {3, 4}, .microseconds = 500},
                 {.id = 2, .microseconds = first},
                 {.id = 4, .after = {2}, .microseconds = 600},
                 call(3, {2}, 0, 25'000'000)};
  };
  const Source source = read_ranks({rank(1000), rank(2000)});
  EXPECT_NEAR(ring_time(source), 2e-3 + 1e-3 + 0.5e-3, 1e-6);
  EXPECT_NEAR(ring_time(with_replicas(source, 8)), 2e-3 + 1.75e-3 + 0.5e-3, 1e-6);
}

TEST(Chakra, GroupsAreTheStatedRanksOrThoseThatUseThem) {
  const auto in = [](const char* group) { return Nodes{call(1, {}, 0, 1000, group)}; };
  const Step used = read_ranks({in("1"), in("2"), in("1")}).step;
  EXPECT_THAT(used.actions.at(1)->groups->members.at(0), testing::ElementsAre(0, 2));

  Nodes stated = in("7");
  stated.push_back({.type = WrittenNode::metadata,
                    .input_values = R"(['[{"pg_name": "7", "ranks": [0, 3]}]'])"});
  const Source source = read_ranks({stated});
  EXPECT_EQ(source.step.ranks, 4);
  EXPECT_THAT(source.step.actions.at(0)->groups->members.at(0), testing::ElementsAre(0, 3));
  EXPECT_THAT(source.figures.warnings, testing::ElementsAre(HasSubstr("Only 1 of 4")));
}

TEST(Chakra, AReceiveThatIsPostedEarlyWaitsOnlyForItsSend) {
  // Were the message to wait for the receiver's compute too, the step would take 6 ms.
  const Source source =
      read_ranks({{{.id = 1, .microseconds = 1000}, message(2, {1}, WrittenNode::send, 1)},
                  {{.id = 1, .microseconds = 4000},
                   message(2, {}, WrittenNode::receive, 0),
                   {.id = 3, .after = {2}, .microseconds = 1000}}});
  EXPECT_NEAR(play(source.step).step, 5e-3, 1e-6);
}

TEST(Chakra, NodesWithoutATimeAreTimedOnTheProduct) {
  const Nodes nodes{{.numbers = {{"num_ops", 2'000'000'000'000}}}};
  const Cluster cluster = parse_cluster("{product: ideal, compute: {tflops_16: 100}}");
  EXPECT_NEAR(play(read_ranks({nodes}, {.cluster = cluster}).step).step, 20e-3, 1e-9);
  EXPECT_THAT([&] { read_ranks({nodes}); },
              ThrowsMessage<InputError>(HasSubstr("needs a topology")));
}

// The reference runs each rank's nodes one by one, and every call is a barrier that takes no time.
TEST(Chakra, RandomTracesTakeTheTimeOfTheirLongestPath) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 60; ++trial) {
    constexpr int ranks = 3;
    std::vector<Nodes> trace(ranks);
    std::array<std::vector<double>, ranks> ends;
    std::array<std::array<double, 4>, ranks> free_at{};
    for (std::uint64_t id = 0; id < 30; ++id) {
      const bool is_call = random() % 5 == 0;
      double latest = 0;
      for (Rank rank = 0; rank < ranks; ++rank) {
        const int stream = is_call ? 3 : static_cast<int>(random() % 3);
        WrittenNode node =
            is_call ? call(id, {}, 9, 0)
                    : WrittenNode{.id = id,
                                  .microseconds = random() % 100,
                                  .numbers = {{"is_cpu_op", stream == 2}, {"stream", stream}}};
        double start = free_at.at(rank).at(stream);
        for (auto edges = random() % 3; id > 0 && edges > 0; --edges) {
          start = std::max(start, ends.at(rank)[node.after.emplace_back(random() % id)]);
        }
        ends.at(rank).push_back(free_at.at(rank).at(stream) =
                                    start + static_cast<double>(node.microseconds));
        latest = std::max(latest, start);
        trace[rank].push_back(node);
      }
      for (Rank rank = 0; is_call && rank < ranks; ++rank)
        ends.at(rank).back() = free_at.at(rank)[3] = latest;
    }
    double expected = 0;
    for (const auto& own : ends) expected = std::max(expected, std::ranges::max(own));
    const Source source = read_ranks(trace);
    ASSERT_NEAR(play(source.step).step * 1e6, expected, 0.01) << write_step(source);
    ASSERT_NEAR(play(write_step(source)).step * 1e6, expected, 0.01);
  }
}

TEST(Chakra, BadTracesGetTheirCause) {
  const Nodes one{call(0, {}, 0, 1000)};
  const Nodes two{call(0, {}, 0, 1000), call(1, {}, 0, 1000)};
  const auto crossed = [](int peer) {
    return Nodes{message(1, {}, WrittenNode::receive, peer),
                 message(2, {1}, WrittenNode::send, peer)};
  };
  for (const auto& [ranks, cause] : std::vector<std::pair<std::vector<Nodes>, std::string>>{
           {{one, two}, "rank 1 has 2 calls on 'all', and another rank has 1"},
           {{one, {call(0, {}, 2, 1000)}}, "is allgather on rank 1"},
           {{{call(0, {}, 77, 1000)}}, "no known comm_type"},
           {{{{.id = 1}, {.id = 1}}}, "two nodes have the id 1"},
           {{{{.id = 1, .after = {2}}, {.id = 2, .after = {1}}}}, "form a cycle"},
           {{crossed(1), crossed(0)}, "the ranks wait for each other"},
           {{{}}, "no nodes"}}) {
    EXPECT_THAT([trace = ranks] { read_ranks(trace); },
                ThrowsMessage<InputError>(HasSubstr(cause)));
  }
  const std::string whole = chakra_file(one);
  for (std::size_t size = chakra_file({}).size() + 1; size < whole.size(); ++size) {
    EXPECT_THAT([&] { read_files({whole.substr(0, size)}); },
                ThrowsMessage<InputError>(HasSubstr("cut short")));
  }
}

}  // namespace
}  // namespace plait::replay

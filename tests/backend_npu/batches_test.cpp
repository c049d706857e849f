#include "backend_npu/batches.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>
#include <sstream>

namespace plait::npu {
namespace {

using program::Code;
using testing::ElementsAre;

/// Words such as "c1" for a copy on lane 1, "r1" for a reduction, "s01" for a signal from lane 0 to
/// lane 1, and "w1" for lane 1's wait. Each batch comes back as such words, a graph in brackets.
std::vector<std::string> batches_of(const std::string& text, GraphLimits limits) {
  const std::map<char, Code> codes{
      {'c', Code::copy}, {'r', Code::reduce}, {'s', Code::thread_record}, {'w', Code::thread_wait}};
  std::vector<std::string> words;
  std::vector<program::Instruction> steps;
  std::istringstream stream(text);
  for (std::string word; stream >> word; words.push_back(word)) {
    steps.push_back({.code = codes.at(word[0]),
                     .thread = static_cast<std::uint8_t>(word[1] - '0'),
                     .other = static_cast<std::uint32_t>(word.back() - '0'),
                     .to = words.size(),
                     .amount = 1});
  }
  std::vector<std::string> described;
  for (const Batch& batch : split_into_batches(steps, limits)) {
    std::string line;
    for (const auto& step : batch.steps) line += (line.empty() ? "" : " ") + words[step.to];
    described.push_back(batch.is_graph ? "[" + line + "]" : line);
  }
  return described;
}

TEST(Batches, OneLaneIsCutAnywhere) {
  EXPECT_THAT(batches_of("c0 c0 c0", {2}), ElementsAre("[c0 c0]", "[c0]"));
  EXPECT_THAT(batches_of("", {2}), testing::IsEmpty());
}

TEST(Batches, AreCutOnlyWhereAllLanesHaveJoined) {
  EXPECT_THAT(batches_of("c0 s01 w1 c1 s10 c0 w0 s01 w1 c1 s10 w0", {10}),
              ElementsAre("[c0 s01 w1 c1 s10 c0 w0]", "[s01 w1 c1 s10 w0]"));
}

TEST(Batches, ALaneThatGoesOnAfterItsSignalHasNotJoined) {
  EXPECT_THAT(batches_of("s01 w1 s10 w0 c1 s10 w0 c0", {5}),
              ElementsAre("s01 w1 s10 w0 c1 s10 w0", "[c0]"));
}

TEST(Batches, OnlyTheStretchWithAHostReductionGoesOneByOne) {
  const std::string program = "c0 s01 w1 r1 s10 w0 c0 c0";
  EXPECT_THAT(batches_of(program, {100, true}), ElementsAre("[c0]", "s01 w1 r1 s10 w0", "[c0 c0]"));
  EXPECT_THAT(batches_of(program, {100, false}), ElementsAre("[" + program + "]"));
}

TEST(Batches, AGraphEndsOnTheMainLane) {
  EXPECT_THAT(batches_of("s01 w0 w1 c1 s10", {100}), ElementsAre("[s01 w1 c1 s10 w0]"));
}

}  // namespace
}  // namespace plait::npu

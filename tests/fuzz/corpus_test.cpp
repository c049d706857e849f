// Replays the fuzzers' corpus, with a few seeded mutations of each file, under any compiler.
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <random>

#include "core/text/file.hpp"
#include "harnesses.hpp"

namespace plait::fuzz {
namespace {

void replay_corpus(const std::string& folder, bool (*harness)(std::string_view)) {
  setenv("PLAIT_LOG", "off", 1);
  int files = 0;
  for (const auto& entry :
       std::filesystem::directory_iterator(PLAIT_SOURCE_DIR "/tests/fuzz/corpus/" + folder)) {
    SCOPED_TRACE(entry.path().string());
    const std::string bytes = text::read_bytes(entry.path());
    EXPECT_EQ(harness(bytes), !entry.path().filename().string().starts_with("bad-"));
    std::mt19937 random(1);
    for (int mutation = 0; mutation < 30; ++mutation) {
      std::string changed = bytes;
      const std::size_t at = random() % bytes.size();
      changed[at] = bytes[random() % bytes.size()];
      if (mutation % 3 == 0) changed.resize(at);
      EXPECT_NO_THROW(harness(changed)) << changed;
    }
    ++files;
  }
  EXPECT_GT(files, 0);
}

TEST(Corpus, Chakra) { replay_corpus("chakra", chakra); }
TEST(Corpus, Csv) { replay_corpus("csv", csv); }
TEST(Corpus, Model) { replay_corpus("model", model); }
TEST(Corpus, Profile) { replay_corpus("profile", profile); }
TEST(Corpus, Program) { replay_corpus("program", program); }
TEST(Corpus, RankTable) { replay_corpus("rank_table", rank_table); }
TEST(Corpus, Simai) { replay_corpus("simai", simai); }
TEST(Corpus, Step) { replay_corpus("step", step); }
TEST(Corpus, Topology) { replay_corpus("topology", topology); }
TEST(Corpus, Units) { replay_corpus("units", units); }

}  // namespace
}  // namespace plait::fuzz

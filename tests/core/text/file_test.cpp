#include "core/text/file.hpp"

#include "core/text/refusal.hpp"

namespace plait::text {
namespace {

namespace fs = std::filesystem;
using Files = InFolder;

TEST(Decode, EveryEncodingGivesTheSameText) {
  for (const std::string& bytes :
       {std::string("a\n# 集群\n"), std::string("\uFEFFa\r\n# 集群\r\n"),
        std::string("a\r# 集群\r"), std::string("a\n# \xBC\xAF\xC8\xBA\n"),
        utf16(u"\uFEFFa\r\n# 集群\r\n"), utf16(u"\uFEFFa\n# 集群\n", true), utf16(u"a\n# 集群\n"),
        utf16(u"a\n# 集群\n", true)}) {
    EXPECT_EQ(decode(bytes, "f"), "a\n# 集群\n");
  }
  EXPECT_EQ(decode("2\xB5s", "f"), "2\u00B5s");
  expect_refusals(
      [](const std::string& bytes) { decode(bytes, "f"); },
      {{std::string("\177ELF\0\0\0\0", 8), "f: this is not a text file; save it as UTF-8"},
       {std::string("bytes,time\n1,2\0\n", 16), "not a text file"},
       {"```yaml\na: 1\n```", "f:1: this is a Markdown fence"},
       {"\xFF\xFE" + std::string(largest_converted_file, 'a'), "limit of 16 MiB for UTF-16LE"}});
}

TEST_F(Files, ReadingNamesTheCause) {
  expect_refusals([](const std::string& file) { read_file(file, 1024); },
                  {{path("absent"), "absent: cannot read it: No such file"},
                   {write("big", std::string(1025, 'x')), "larger than the limit of 1 KiB"},
                   {"/dev/zero", "larger than the limit of 1 KiB"}});
  EXPECT_THAT(refusal([&] { read_file(path("")); }), testing::HasSubstr("Is a directory"));
}

TEST_F(Files, WritingReplacesTheFileInOneStep) {
  const std::string file = write("out", "old");
  fs::permissions(file, fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink("out", path("link"));
  std::ifstream reader(file);

  write_atomically(path("link"), "new");

  EXPECT_EQ(read_bytes(file), "new");
  EXPECT_EQ(std::string(std::istreambuf_iterator<char>(reader), {}), "old");
  EXPECT_TRUE(fs::is_symlink(path("link")));
  EXPECT_EQ(fs::status(file).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_EQ(std::distance(fs::directory_iterator(path("")), {}), 2);
  expect_refusals(
      [](const std::string& to) { write_atomically(to, "x"); },
      {{path("no/out"), "cannot write it: No such file"}, {path(""), "Is a directory"}});
}

}  // namespace
}  // namespace plait::text

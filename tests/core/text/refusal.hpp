// For tests of error messages and of files.
#pragma once

#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

#include "plait/error.hpp"

namespace plait {

/// The message of the InputError that `action` throws.
template <class Action>
std::string refusal(Action action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "(accepted)";
}

struct BadInput {
  std::string text;
  std::string message;
};

template <class Read>
void expect_refusals(Read read, std::initializer_list<BadInput> cases) {
  for (const BadInput& bad : cases) {
    EXPECT_THAT(refusal([&] { read(bad.text); }), testing::HasSubstr(bad.message))
        << bad.text.substr(0, 400);
  }
}

inline std::string repeated(std::string_view piece, std::size_t times) {
  std::string text;
  while (times-- > 0) text += piece;
  return text;
}

/// `text` as Windows saves "Unicode".
inline std::string utf16(std::u16string_view text, bool big_endian = false) {
  std::string bytes;
  for (const char16_t unit : text) {
    bytes += static_cast<char>(big_endian ? unit >> 8 : unit & 0xFF);
    bytes += static_cast<char>(big_endian ? unit & 0xFF : unit >> 8);
  }
  return bytes;
}

class InFolder : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(folder_.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  std::string path(const std::string& file) const { return folder_ + '/' + file; }
  std::string write(const std::string& file, const std::string& contents) const {
    std::ofstream(path(file), std::ios::binary) << contents;
    return path(file);
  }

 private:
  std::string folder_ = std::filesystem::temp_directory_path() / "plait-test-XXXXXX";
};

}  // namespace plait

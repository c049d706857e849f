// Runs the plait command as a user would.
#pragma once

#include <gtest/gtest.h>
#include <sys/wait.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>
#include <string>

#include "core/text/json.hpp"

namespace plait::cli {

struct Ran {
  int status = 0;
  std::string out;
  std::string err;

  Json json() const { return Json::parse(out); }
};

/// Each test works in an empty folder of its own.
class RunsPlait : public testing::Test {
 protected:
  void SetUp() override {
    std::string pattern = std::filesystem::temp_directory_path() / "plait-test-XXXXXX";
    ASSERT_NE(mkdtemp(pattern.data()), nullptr);
    folder_ = pattern;
  }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  /// A line of shell, with `plait` on the PATH and the repository at $SOURCE.
  Ran shell(const std::string& line) const {
    const std::string script = "cd '" + folder_.string() +
                               "'; PATH='" PLAIT_BIN_DIR "':$PATH; SOURCE='" PLAIT_SOURCE_DIR
                               "'; (" +
                               line + ") >.out 2>.err";
    const int status = std::system(script.c_str());
    return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, read(".out"), read(".err")};
  }
  Ran plait(const std::string& arguments) const { return shell("plait " + arguments); }

  void write(const std::string& file, const std::string& contents) const {
    std::ofstream(folder_ / file, std::ios::binary) << contents;
  }
  std::string read(const std::string& file) const {
    return (std::ostringstream() << std::ifstream(folder_ / file, std::ios::binary).rdbuf()).str();
  }

 private:
  std::filesystem::path folder_;
};

}  // namespace plait::cli

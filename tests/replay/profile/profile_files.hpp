// Writes small profiles in the shapes of the profiler's files, into a folder of the test's own.
#pragma once

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "plait/error.hpp"
#include "replay/profile/read_profile.hpp"

namespace plait::replay::profile {

/// Times are in milliseconds after this many microseconds, and sizes in the profiler's megabytes.
inline constexpr double epoch_us = 1.7e15;

struct WrittenCall {
  /// Without "hcom_", as "allReduce__007_0_1@5007".
  std::string name;
  double start = 0;
  double elapsed = 0;
  double hccs = 0;
  double rdma = 0;
  /// The sum over the links.
  double transit = 0;
  double wait = 0;
};

inline std::string call_json(const WrittenCall& call) {
  const auto link = [&](double size) {
    return fmt::format(
        R"json({{"Transit Size(MB)": {}, "Transit Time(ms)": {}, "Size Distribution": {{}}}})json",
        size, size > 0 ? call.transit : 0);
  };
  return fmt::format(
      R"json({{"Communication Time Info": {{"Start Timestamp(us)": {:.3f}, "Elapse Time(ms)": {}, "Wait Time(ms)": {}}},
              "Communication Bandwidth Info": {{"RDMA": {}, "HCCS": {}, "SDMA": {}}}}})json",
      epoch_us + call.start * 1e3, call.elapsed, call.wait, link(call.rdma), link(call.hccs),
      link(call.hccs));
}

inline std::string step_json(const std::vector<WrittenCall>& calls) {
  std::string json =
      R"json({"collective": {"Total Op Info": {"Communication Time Info": {"Elapse Time(ms)": 9}})json";
  for (const WrittenCall& call : calls)
    json += fmt::format(R"(, "hcom_{}": {})", call.name, call_json(call));
  return json + "}}";
}

/// Each kernel is a start and a duration.
inline std::string kernels_csv(const std::vector<std::pair<double, double>>& kernels) {
  std::string csv = "Step Id,Name,Accelerator Core,Start Time(us),Duration(us),Input Shapes\n";
  for (const auto& [start, time] : kernels) {
    csv += fmt::format("1,MatMul,AI_CORE,{:.3f}\t,{},\"\"\"8,8;8,8\"\"\"\n", epoch_us + start * 1e3,
                       time * 1e3);
  }
  return csv;
}

class ProfileFiles : public testing::Test {
 protected:
  void SetUp() override {
    std::string pattern = std::filesystem::temp_directory_path() / "plait-profile-XXXXXX";
    ASSERT_NE(mkdtemp(pattern.data()), nullptr);
    folder_ = pattern;
  }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  std::string path(const std::string& file = "") const { return folder_ / file; }
  static std::string home(Rank rank) { return fmt::format("host_{}_ascend_pt/", 900 - rank); }
  static std::string output(Rank rank) { return home(rank) + "ASCEND_PROFILER_OUTPUT/"; }

  void write(const std::string& file, const std::string& contents) const {
    std::filesystem::create_directories((folder_ / file).parent_path());
    std::ofstream(folder_ / file, std::ios::binary) << contents;
  }
  void write_output(Rank rank, const std::string& file, const std::string& contents) const {
    write(home(rank) + fmt::format("profiler_info_{}.json", rank),
          fmt::format(R"({{"rank_id": "{}"}})", rank));
    write(output(rank) + file, contents);
  }
  void write_calls(Rank rank, const std::vector<WrittenCall>& calls) const {
    write_output(rank, "communication.json", fmt::format(R"({{"step1": {}}})", step_json(calls)));
  }

  Profile load(const std::string& file = "", std::optional<int> step = {}) const {
    return load_profile(path(file), {.step = step});
  }
  std::string error_of(const std::string& file = "", std::optional<int> step = {}) const {
    try {
      load(file, step);
    } catch (const InputError& error) {
      return error.what();
    }
    return "no error";
  }

 private:
  std::filesystem::path folder_;
};

/// The profiler's times of day resolve a quarter of a microsecond.
inline auto is_ms(double milliseconds) { return testing::DoubleNear(milliseconds * 1e-3, 1e-6); }

}  // namespace plait::replay::profile

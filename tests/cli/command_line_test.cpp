#include <gmock/gmock.h>

#include "cli/command.hpp"
#include "plait/error.hpp"

namespace plait::cli {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

struct Received {
  std::string ran;
  std::string format = "table";
  std::string outcome;
  int count = 1;
  std::vector<std::string> groups;
  std::vector<std::string> words;
} received;

class Launch : public Command {
  void declare(Options& options) override {
    options.add("-n", received.count, "").at_least(1);
    options.rest("COMMAND", received.words, "");
  }
  Exit run() override {
    received.ran = "launch";
    return Exit::success;
  }
};

class Probe : public Command {
  void declare(Options& options) override {
    options.add("--format", received.format, "").one_of({"table", "json"});
    options.add("--outcome", received.outcome, "");
    options.add("--group", received.groups, "");
    options.subcommand("launch", "", launch_);
  }
  Exit run() override {
    received.ran = "probe";
    if (received.outcome == "input") throw InputError("no such file");
    if (received.outcome == "job") throw JobFailure("deadlock");
    return Exit::success;
  }
  Launch launch_;
};

class CommandLine : public testing::Test {
 protected:
  Exit run(std::vector<const char*> arguments) {
    received = {};
    arguments.insert(arguments.begin(), "plait");
    const CommandEntry probe{
        "probe", "", []() -> std::unique_ptr<Command> { return std::make_unique<Probe>(); }};
    testing::internal::CaptureStderr();
    const Exit status = dispatch({&probe, 1}, static_cast<int>(arguments.size()), arguments.data());
    errors = testing::internal::GetCapturedStderr();
    return status;
  }
  std::string errors;
};

TEST_F(CommandLine, ReadsChoicesInAnyCaseAndRepeatedOptions) {
  EXPECT_EQ(run({"probe", "--format", "JSON", "--group", "0,1", "--group", "2"}), Exit::success);
  EXPECT_EQ(received.ran, "probe");
  EXPECT_EQ(received.format, "json");
  EXPECT_THAT(received.groups, ElementsAre("0,1", "2"));
}

TEST_F(CommandLine, PassesACommandOnWordForWord) {
  EXPECT_EQ(run({"probe", "launch", "-n", "4", "--", "x", "-n", "[a,b]", "", "--"}), Exit::success);
  EXPECT_EQ(received.ran, "launch");
  EXPECT_EQ(received.count, 4);
  EXPECT_THAT(received.words, ElementsAre("x", "-n", "[a,b]", "", "--"));
}

TEST_F(CommandLine, RefusesBadUsageBeforeRunning) {
  const std::vector<std::vector<const char*>> cases{{},
                                                    {"prob"},
                                                    {"probe", "--format", "xml"},
                                                    {"probe", "--", "stray"},
                                                    {"probe", "launch"},
                                                    {"probe", "launch", "-n", "0", "--", "x"}};
  for (const auto& arguments : cases) {
    EXPECT_EQ(run(arguments), Exit::bad_input) << testing::PrintToString(arguments);
    EXPECT_EQ(received.ran, "");
    EXPECT_NE(errors, "");
  }
}

TEST_F(CommandLine, TellsBadInputFromAFailedJob) {
  EXPECT_EQ(run({"probe", "--outcome", "input"}), Exit::bad_input);
  EXPECT_THAT(errors, HasSubstr("no such file"));
  EXPECT_EQ(run({"probe", "--outcome", "job"}), Exit::failed);
  EXPECT_THAT(errors, HasSubstr("deadlock"));
}

}  // namespace
}  // namespace plait::cli

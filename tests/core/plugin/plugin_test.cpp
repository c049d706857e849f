#include <gmock/gmock.h>

#include "cli/run_plait.hpp"

namespace plait::cli {
namespace {

using testing::HasSubstr;
using Plugin = RunsPlait;

TEST_F(Plugin, TheTemplateIsRightOnEveryKindOfLink) {
  for (const char* topology :
       {"{product: atlas-800t-a2, servers: [1]}", "{product: atlas-800t-a2, servers: [3, 2]}",
        "{product: ascend-950}", "{product: ideal, servers: 2}"}) {
    write("cluster.yaml", topology);
    const std::string common =
        " -t cluster.yaml --op allgather --algo custom --plugin '" CUSTOM_PLUGIN "'";
    const Ran verified = plait("verify --bytes 0,1000,5GiB" + common);
    EXPECT_EQ(verified.status, 0) << topology << verified.err;
    const Ran checked = plait("predict --bytes 7MiB --buffsize 1 --check" + common);
    EXPECT_EQ(checked.status, 0) << topology << checked.err;
  }
}

TEST_F(Plugin, MayBeWrittenInsideTheMacro) {
  const Ran ran =
      plait("verify -t atlas-800t-a2 --op barrier --algo greeting --plugin '" INLINE_PLUGIN "'");
  EXPECT_EQ(ran.status, 0) << ran.err;
  EXPECT_THAT(ran.out, HasSubstr("greeting"));
}

TEST_F(Plugin, ThatGivesWrongDataFailsTheCheck) {
  const Ran ran = plait(
      "predict -t atlas-800t-a2 --op allgather --bytes 1KiB --algo idle,ring --check --format json "
      "--plugin '" FAULTY_PLUGIN "'");
  EXPECT_EQ(ran.status, 1);
  EXPECT_THAT(ran.err, HasSubstr("idle, 1 KiB"));
  const Json rows = ran.json().at("results");
  EXPECT_EQ(rows.at(0).at("check").get<std::string>(), "failed");
  EXPECT_EQ(rows.at(1).at("check").get<std::string>(), "passed");
}

TEST_F(Plugin, IsFoundByABareNameAndThroughTheEnvironment) {
  const Ran ran = shell("cp '" CUSTOM_PLUGIN
                        "' 'my $plugin.so' && "
                        "PLAIT_PLUGINS=':my $plugin.so:./my $plugin.so' "
                        "plait verify -t atlas-800t-a2 --op allgather --bytes 1KiB");
  EXPECT_EQ(ran.status, 0) << ran.err;
  EXPECT_THAT(ran.out, HasSubstr("custom"));
}

TEST_F(Plugin, RunsInsideLibhccl) {
  const auto bench = [&](const std::string& settings, const std::string& topology) {
    write("cluster.yaml", topology);
    return shell(settings +
                 " PLAIT_ALGO=custom PLAIT_LOG=info plait run -t cluster.yaml -- "
                 "plait-bench --op allgather --bytes 3KiB --iters 1 --warmup 1");
  };
  for (const char* topology :
       {"{product: atlas-800t-a2, servers: [2, 1]}", "{product: ascend-950, servers: [3]}"}) {
    const Ran ran = bench("PLAIT_PLUGINS='" CUSTOM_PLUGIN "'", topology);
    EXPECT_EQ(ran.status, 0) << ran.err;
    EXPECT_THAT(ran.err, HasSubstr("runs custom"));
  }
  const Ran stale = bench("FAULT=release PLAIT_PLUGINS='" FAULTY_PLUGIN "'",
                          "{product: atlas-800t-a2, servers: [2]}");
  EXPECT_EQ(stale.status, 1);
  EXPECT_THAT(stale.err, HasSubstr("was built with Plait version 0.0.9"));
}

TEST_F(Plugin, IsRefusedWithItsCause) {
  write("text.so", "not a library");
  const auto expect_refusal = [&](const std::string& setting, const std::string& file,
                                  const char* cause) {
    const Ran ran = shell(setting + " plait verify -t ideal --op barrier --plugin '" + file + "'");
    EXPECT_EQ(ran.status, 2) << setting;
    EXPECT_THAT(ran.err, testing::AllOf(HasSubstr(file), HasSubstr(cause)));
  };
  expect_refusal("", "absent.so", "absent.so");
  expect_refusal("", "text.so", "cannot be loaded");
  expect_refusal("", PLAIT_BIN_DIR "/../lib/libplait_simgrid.so", "is no Plait plugin");
  for (const auto& [setting, cause] : {
           std::pair{"FAULT=version", "is a plugin of version 2"},
           {"FAULT=release", "was built with Plait version 0.0.9"},
           {"FAULT=layout", "another C++ standard library"},
           {"FAULT=incomplete", "needs both `ops` and `run`"},
           {"NAME_OF_ALGORITHM=ring", "name that is taken"},
           {"NAME_OF_ALGORITHM=auto", "name that is taken"},
           {"NAME_OF_ALGORITHM=a,B", "lower-case letters"},
       }) {
    expect_refusal(setting, FAULTY_PLUGIN, cause);
  }
}

TEST_F(Plugin, ANewProjectOverwritesNothing) {
  EXPECT_EQ(plait("op new 'a b/$(c)'").status, 0);
  EXPECT_THAT(read("a b/$(c)/custom.cpp"), HasSubstr("PLAIT_PLUGIN"));
  write("a b/$(c)/custom.cpp", "my work");
  const Ran again = plait("op new 'a b/$(c)'");
  EXPECT_EQ(again.status, 2);
  EXPECT_THAT(again.err, HasSubstr("not empty"));
  EXPECT_EQ(read("a b/$(c)/custom.cpp"), "my work");
  EXPECT_EQ(plait("op new 'a b/$(c)/custom.cpp'").status, 2);
}

}  // namespace
}  // namespace plait::cli

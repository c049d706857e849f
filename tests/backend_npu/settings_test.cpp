#include "backend_npu/settings.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <hccl/hccl_comm.h>

#include <cstdlib>

#include "plait/error.hpp"

namespace plait::npu {
namespace {

Settings with_variable(const char* name, const char* value, const Overrides& overrides = {}) {
  const std::unique_ptr<const char, int (*)(const char*)> restore(name, unsetenv);
  setenv(name, value, 1);
  return read_settings(overrides, false);
}

TEST(Settings, TheDefaultModeDependsOnTheCann) {
  EXPECT_EQ(read_settings({}, true).mode, Mode::plait);
  EXPECT_EQ(read_settings({}, false).mode, Mode::automatic);
}

TEST(Settings, ReadsHcclsVariables) {
  EXPECT_EQ(with_variable("HCCL_DETERMINISTIC", "STRICT").determinism, Determinism::strict);
  EXPECT_EQ(with_variable("HCCL_EXEC_TIMEOUT", "").timeout, 1836U);
  EXPECT_EQ(with_variable("HCCL_EXEC_TIMEOUT", "0.05").timeout, 1U);
  EXPECT_EQ(with_variable("HCCL_EXEC_TIMEOUT", "0").timeout, 2147483647U);
}

TEST(Settings, ABadValueIsNamed) {
  for (const auto& [variable, value] : {std::pair{"PLAIT_MODE", "fast"},
                                        {"HCCL_DETERMINISTIC", "1"},
                                        {"HCCL_EXEC_TIMEOUT", "-1"},
                                        {"HCCL_EXEC_TIMEOUT", "5s"},
                                        {"HCCL_EXEC_TIMEOUT", "nan"},
                                        {"PLAIT_ENGINE", "aiv"}}) {
    EXPECT_THAT(std::bind(with_variable, variable, value, Overrides{}),
                testing::ThrowsMessage<InputError>(
                    testing::AllOf(testing::HasSubstr(variable), testing::HasSubstr(value))));
  }
}

TEST(Settings, AConfigOverridesTheEnvironmentAsFarAsItsVersionGoes) {
  HcclCommConfig config;
  HcclCommConfigInit(&config);
  EXPECT_EQ(with_variable("HCCL_DETERMINISTIC", "true", overrides_of(&config)).determinism,
            Determinism::repeatable);
  config.hcclDeterministic = 0;
  config.hcclExecTimeOut = 7;
  strcpy_s(config.hcclAlgo, sizeof config.hcclAlgo, "level1:NHR");
  EXPECT_EQ(with_variable("HCCL_DETERMINISTIC", "true", overrides_of(&config)).determinism,
            Determinism::none);
  EXPECT_EQ(with_variable("HCCL_EXEC_TIMEOUT", "9", overrides_of(&config)).timeout, 7U);
  EXPECT_EQ(with_variable("HCCL_ALGO", "level1:ring", overrides_of(&config)).hccl_algo,
            "level1:NHR");

  config.reserved[12] = 7;
  EXPECT_EQ(with_variable("HCCL_EXEC_TIMEOUT", "9", overrides_of(&config)).timeout, 9U);
  EXPECT_EQ(with_variable("HCCL_ALGO", "level1:ring", overrides_of(&config)).hccl_algo,
            "level1:ring");
}

}  // namespace
}  // namespace plait::npu

#include "backend_npu/settings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <vector>

#include "core/topology/engine_traits.hpp"
#include "core/topology/product.hpp"
#include "plait/error.hpp"

namespace plait::npu {
namespace {

// HCCL documents 0 as no limit, but its host primitives take 0 for their default.
constexpr std::uint32_t longest_timeout = std::numeric_limits<std::int32_t>::max();

template <class Value>
std::optional<Value> one_of(const char* name,
                            const std::vector<std::pair<std::string_view, Value>>& words) {
  std::string given = variable(name);
  if (given.empty()) return std::nullopt;
  std::ranges::transform(given, given.begin(), [](unsigned char c) { return std::tolower(c); });
  std::string known;
  for (const auto& [word, value] : words) {
    if (word == given) return value;
    known += fmt::format("{}{}", known.empty() ? "" : ", ", word);
  }
  throw InputError(fmt::format("{} is '{}', but must be one of {}", name, variable(name), known));
}

std::optional<Engine> engine_variable() {
  std::vector<std::pair<std::string_view, Engine>> engines;
  for (const Engine engine : all_engines) {
    if (traits_of(engine).is_in_libhccl) engines.emplace_back(plait::name(engine), engine);
  }
  return one_of("PLAIT_ENGINE", engines);
}

std::optional<std::uint32_t> timeout_variable() {
  const std::string text = variable("HCCL_EXEC_TIMEOUT");
  if (text.empty()) return std::nullopt;
  double seconds = -1;
  const char* end = text.data() + text.size();
  const bool whole =
      std::from_chars(text.data(), end, seconds, std::chars_format::fixed).ptr == end;
  if (whole && seconds >= 0 && seconds <= longest_timeout)
    return static_cast<std::uint32_t>(std::ceil(seconds));
  throw InputError(
      fmt::format("HCCL_EXEC_TIMEOUT is '{}', but must be 0 to {} seconds", text, longest_timeout));
}

// hcomm has refused a bad value by the time that a communicator exists.
int queue_pairs_variable() {
  const std::string text = variable("HCCL_RDMA_QPS_PER_CONNECTION");
  int queue_pairs = 1;
  std::from_chars(text.data(), text.data() + text.size(), queue_pairs);
  return std::clamp(queue_pairs, 1, most_queue_pairs);
}

}  // namespace

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::string_view name(Mode mode) {
  if (mode == Mode::automatic) return "auto";
  return mode == Mode::plait ? "plait" : "vendor";
}

Overrides overrides_of(const HcclCommConfig* config) {
  if (config == nullptr) return {};
  struct {
    std::size_t size;
    std::uint32_t magic;
    std::uint32_t version;
  } stamp{};
  std::memcpy(&stamp, config, sizeof stamp);

  Overrides overrides;
  if (stamp.size >= offsetof(HcclCommConfig, hcclCommName) && config->hcclDeterministic <= 2) {
    overrides.determinism = static_cast<Determinism>(config->hcclDeterministic);
  }
  if (stamp.version >= 4 && stamp.size >= offsetof(HcclCommConfig, hcclRdmaTrafficClass)) {
    overrides.expansion_mode = config->hcclOpExpansionMode;
  }
  if (stamp.version >= 8 && stamp.size >= offsetof(HcclCommConfig, hcclRetryParams)) {
    overrides.retry.assign(config->hcclRetryEnable,
                           strnlen(config->hcclRetryEnable, sizeof config->hcclRetryEnable));
  }
  if (stamp.version >= 8 && stamp.size >= offsetof(HcclCommConfig, hcclRetryEnable)) {
    if (config->hcclExecTimeOut >= 0) overrides.timeout = config->hcclExecTimeOut;
    overrides.algo.assign(config->hcclAlgo, strnlen(config->hcclAlgo, sizeof config->hcclAlgo));
  }
  return overrides;
}

Settings read_settings(const Overrides& overrides, bool on_virtual_cann) {
  Settings settings;
  settings.mode =
      one_of<Mode>("PLAIT_MODE",
                   {{"plait", Mode::plait}, {"vendor", Mode::vendor}, {"auto", Mode::automatic}})
          .value_or(on_virtual_cann ? Mode::plait : Mode::automatic);
  settings.own_send_recv =
      one_of<bool>("PLAIT_SEND_RECV", {{"vendor", false}, {"plait", true}}).value_or(false);
  settings.check_calls =
      one_of<bool>("PLAIT_CHECK_CALLS", {{"0", false}, {"1", true}}).value_or(false);
  settings.engine = engine_variable();
  settings.algorithm = variable("PLAIT_ALGO");

  settings.determinism =
      one_of<Determinism>("HCCL_DETERMINISTIC", {{"false", Determinism::none},
                                                 {"true", Determinism::repeatable},
                                                 {"strict", Determinism::strict}});
  if (overrides.determinism) settings.determinism = overrides.determinism;
  settings.global_determinism = overrides.global_determinism;
  settings.timeout = overrides.timeout.value_or(timeout_variable().value_or(settings.timeout));
  if (settings.timeout == 0) settings.timeout = longest_timeout;
  settings.hccl_algo = overrides.algo.empty() ? variable("HCCL_ALGO") : overrides.algo;
  settings.expansion_mode = variable("HCCL_OP_EXPANSION_MODE");
  settings.configured_expansion_mode = overrides.expansion_mode;
  settings.retry = overrides.retry.empty() ? variable("HCCL_OP_RETRY_ENABLE") : overrides.retry;
  settings.queue_pairs = queue_pairs_variable();
  settings.variables = read_vendor_variables();
  settings.variables.push_back("HCCL_ALGO=" + settings.hccl_algo);

  settings.topology = variable("PLAIT_TOPOLOGY");
  settings.product = variable("PLAIT_PRODUCT");
  settings.tuning_file = variable("PLAIT_TUNING_FILE");
  settings.plugins = variable("PLAIT_PLUGINS");
  return settings;
}

}  // namespace plait::npu

#include "virtual_cann/hcomm/settings.hpp"

#include <hccl/hccl_comm.h>
#include <strings.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>
#include <mutex>
#include <utility>

#include "core/base/arithmetic.hpp"
#include "core/base/log.hpp"
#include "core/topology/link_choice.hpp"
#include "core/topology/product.hpp"
#include "virtual_cann/runtime/job.hpp"

namespace plait::cann {
namespace {

constexpr int most = std::numeric_limits<int>::max();

// As strict as the vendor: digits only.
int whole_from(const char* variable, int least, int greatest, int otherwise) {
  const std::optional<std::string> text = environment(variable);
  if (!text) return otherwise;
  int value = 0;
  const auto [end, error] = std::from_chars(text->data(), text->data() + text->size(), value);
  if (error != std::errc() || *end != '\0' || value < least || value > greatest) {
    refuse(Status::bad_argument, "{} is '{}', but must be a whole number from {} to {} (EI0001)",
           variable, *text, least, greatest);
  }
  return value;
}

Seconds exec_timeout_from_environment(Chip chip) {
  const std::string text = environment("HCCL_EXEC_TIMEOUT").value_or("1836");
  const bool can_be_unlimited = traits_of(chip).configuration.timeout_step == 0;
  const int greatest = traits_of(chip).configuration.longest_timeout;
  const std::size_t point = text.find('.');
  const bool has_two_decimals_at_most = point == std::string::npos || text.size() - point <= 3;
  double value = -1;
  const char* end =
      std::from_chars(text.data(), text.data() + text.size(), value, std::chars_format::fixed).ptr;
  const bool in_range = (can_be_unlimited ? value >= 0 : value > 0) && value <= greatest;
  if (*end != '\0' || !has_two_decimals_at_most || !in_range) {
    refuse(
        Status::bad_argument,
        "HCCL_EXEC_TIMEOUT is '{}', but must be from {} to {} seconds, with at most two decimals "
        "(EI0001)",
        text, can_be_unlimited ? 0 : 1, greatest);
  }
  return std::ceil(value);
}

void warn_of_ignored_engine(const std::string& mode) {
  static std::once_flag once;
  std::call_once(once, [&] {
    log::warn(
        "the virtual CANN does not simulate the expansion mode {} (HCCL_OP_EXPANSION_MODE or "
        "hcclOpExpansionMode) on this product: the topology's engines.vendor decides instead",
        mode);
  });
}

ExpansionMode expansion_mode_from_environment(Chip chip) {
  const std::string value = environment("HCCL_OP_EXPANSION_MODE").value_or("");
  const std::optional<ExpansionMode> mode = expansion_mode_named(value, chip);
  if (!mode) warn_of_ignored_engine(fmt::format("'{}'", value));
  return mode.value_or(ExpansionMode::unset);
}

template <std::size_t size>
std::string text_of(const char (&field)[size], const char* name) {
  if (strnlen(field, size) == size)
    refuse(Status::bad_argument, "{} has no terminating zero", name);
  return field;
}

void apply_config(Settings& settings, const HcclCommConfig& given, Chip chip) {
  struct {
    std::size_t size;
    std::uint32_t magic;
    std::uint32_t version;
  } header{};
  std::memcpy(&header, given.reserved, sizeof header);
  if (header.magic != HCCL_COMM_CONFIG_MAGIC_WORD) {
    refuse(Status::bad_argument, "the configuration does not stem from HcclCommConfigInit");
  }
  HcclCommConfig config;
  HcclCommConfigInit(&config);
  std::memcpy(&config, &given, std::min(header.size, sizeof config));

  if (config.hcclBufferSize == 0) refuse(Status::bad_argument, "hcclBufferSize is at least 1 MiB");
  if (config.hcclBufferSize != HCCL_COMM_BUFFSIZE_CONFIG_NOT_SET) {
    settings.buffer_size = 2 * MiB * config.hcclBufferSize;
  }
  if (config.hcclDeterministic != HCCL_COMM_DETERMINISTIC_CONFIG_NOT_SET) {
    if (std::cmp_greater(config.hcclDeterministic,
                         traits_of(chip).configuration.highest_determinism)) {
      refuse(Status::bad_argument, "hcclDeterministic is {}, but must be 0, 1, or on A2 also 2",
             config.hcclDeterministic);
    }
    settings.determinism = static_cast<Determinism>(config.hcclDeterministic);
  }
  if (header.version >= 2) settings.name = text_of(config.hcclCommName, "hcclCommName");
  const ExpansionMode mode = expansion_mode_numbered(config.hcclOpExpansionMode, chip);
  if (header.version >= 4 && mode != ExpansionMode::unset) settings.expansion_mode = mode;
  if (header.version >= 10) settings.symmetric_gib = config.hcclSymWinMaxMemSizePerRank;
  if (header.version < 8) return;
  if (config.hcclExecTimeOut >= 0) settings.exec_timeout = config.hcclExecTimeOut;
  if (config.hcclAlgo[0] != '\0') settings.algo = text_of(config.hcclAlgo, "hcclAlgo");
  if (config.hcclRetryEnable[0] != '\0') {
    settings.retries = enables_retry(text_of(config.hcclRetryEnable, "hcclRetryEnable"), chip);
  }
}

}  // namespace

int queue_pairs() { return whole_from("HCCL_RDMA_QPS_PER_CONNECTION", 1, most_queue_pairs, 1); }

bool asks_for_roce() {
  const LinkChoice choice = link_choice_of(read_vendor_variables());
  return choice.roce_between_servers || choice.roce_within_server;
}

int determinism_level(int configured) {
  const std::optional<std::string> text = environment("HCCL_DETERMINISTIC");
  if (!text) return configured;
  constexpr std::array levels{"false", "true", "strict"};
  const auto matches = [&](const char* level) { return strcasecmp(level, text->c_str()) == 0; };
  const auto* level = std::ranges::find_if(levels, matches);
  if (level == levels.end()) {
    refuse(Status::bad_argument,
           "HCCL_DETERMINISTIC is '{}', but must be false, true or strict (EI0001)", *text);
  }
  return static_cast<int>(level - levels.begin());
}

Settings read_settings(const HcclCommConfig* config, Chip chip, int configured_determinism) {
  if (const LinkChoice links = link_choice_of(read_vendor_variables()); !links.refusal.empty()) {
    refuse(Status::bad_argument, "{} (EI0001)", links.refusal);
  }
  Settings settings{2 * MiB * whole_from("HCCL_BUFFSIZE", 1, most, HCCL_COMM_DEFAULT_BUFFSIZE),
                    static_cast<Determinism>(determinism_level(configured_determinism)),
                    exec_timeout_from_environment(chip),
                    static_cast<Seconds>(whole_from("HCCL_CONNECT_TIMEOUT", 120, 7200, 120)),
                    environment("HCCL_ALGO").value_or("")};
  settings.expansion_mode = expansion_mode_from_environment(chip);
  settings.retries = enables_retry(environment("HCCL_OP_RETRY_ENABLE").value_or(""), chip);
  if (config != nullptr) apply_config(settings, *config, chip);
  const ExpansionMode mode = settings.expansion_mode;
  if (!is_modelled(mode, chip)) warn_of_ignored_engine(std::string(name(mode)));
  if (const Seconds step = traits_of(chip).configuration.timeout_step; step > 0) {
    settings.exec_timeout = std::max(std::floor(settings.exec_timeout / step), 1.0) * step;
  }
  return settings;
}

}  // namespace plait::cann

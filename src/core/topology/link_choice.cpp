#include "core/topology/link_choice.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <memory>

#include "core/base/arithmetic.hpp"
#include "core/text/words.hpp"
#include "core/topology/product.hpp"

namespace plait {
namespace {

/// HCCL reads these switches as decimal numbers, so "01" is 1.
std::string_view without_leading_zeros(std::string_view digits) {
  return digits.empty() ? digits
                        : digits.substr(std::min(digits.find_first_not_of('0'), digits.size() - 1));
}

std::string refusal_within_server(std::string_view pcie, std::string_view roce) {
  for (const auto& [variable, value] :
       {std::pair{"HCCL_INTRA_PCIE_ENABLE", pcie}, {"HCCL_INTRA_ROCE_ENABLE", roce}}) {
    if (!value.empty() && value != "0" && value != "1") {
      return fmt::format("{} is {}, but must be 0 or 1", variable, text::quote(value));
    }
  }
  if (pcie == "1" && roce == "1") {
    return "HCCL_INTRA_PCIE_ENABLE and HCCL_INTRA_ROCE_ENABLE cannot both be 1";
  }
  if (pcie == "0" && roce.empty()) return "HCCL_INTRA_PCIE_ENABLE=0 needs HCCL_INTRA_ROCE_ENABLE";
  if (roce == "0" && pcie.empty()) return "HCCL_INTRA_ROCE_ENABLE=0 needs HCCL_INTRA_PCIE_ENABLE";
  return {};
}

// Of HCCL_MULTI_QP_THRESHOLD, in KiB.
constexpr int largest_threshold = 8192;

std::optional<int> whole_up_to(int most, const VendorVariables& variables, std::string_view name,
                               std::string& refusal) {
  const std::string_view digits = value_of(variables, name);
  if (digits.empty()) return std::nullopt;
  int value = 0;
  const char* const end = std::to_address(digits.end());
  if (std::from_chars(std::to_address(digits.begin()), end, value).ptr == end && value >= 1 &&
      value <= most) {
    return value;
  }
  refusal = fmt::format("{} is {}, but must be a whole number from 1 to {}", name,
                        text::quote(digits), most);
  return std::nullopt;
}

}  // namespace

LinkChoice link_choice_of(const VendorVariables& variables) {
  const auto pcie = without_leading_zeros(value_of(variables, "HCCL_INTRA_PCIE_ENABLE"));
  const auto roce = without_leading_zeros(value_of(variables, "HCCL_INTRA_ROCE_ENABLE"));
  LinkChoice choice{.refusal = refusal_within_server(pcie, roce)};
  choice.roce_within_server = choice.refusal.empty() && roce == "1";

  const std::string_view no_hccs = value_of(variables, "HCCL_INTER_HCCS_DISABLE");
  choice.roce_between_servers = text::lower(no_hccs) == "true";
  if (!no_hccs.empty() && !choice.roce_between_servers && text::lower(no_hccs) != "false") {
    choice.refusal = fmt::format("HCCL_INTER_HCCS_DISABLE is {}, but must be TRUE or FALSE",
                                 text::quote(no_hccs));
  }
  choice.queue_pairs =
      whole_up_to(most_queue_pairs, variables, "HCCL_RDMA_QPS_PER_CONNECTION", choice.refusal);
  if (const auto kibibytes =
          whole_up_to(largest_threshold, variables, "HCCL_MULTI_QP_THRESHOLD", choice.refusal)) {
    choice.queue_pair_threshold = *kibibytes * KiB;
  }
  return choice;
}

}  // namespace plait

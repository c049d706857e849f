// Under `auto`, a call goes to the vendor if any rank cannot open its channels. Only the two ends
// learn of such a failure, so the ranks open channels together and then tell each other.
//
// Telling each other needs the HCCL buffer, and so waits for the calls before it. A small
// communicator therefore opens all its channels at its first collective, and never waits again.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <tuple>

#include "backend_npu/resources.hpp"
#include "core/algorithms/algorithm.hpp"

namespace plait::npu {

/// A collective. It takes this rank's failure, or an empty string, and gives all ranks the first.
using FailureExchange =
    std::function<std::optional<std::string>(const std::string& own_failure, aclrtStream stream)>;

/// All ranks make the same calls, and get the same answers: a failure, or nothing.
class ChannelAgreement {
 public:
  ChannelAgreement(Resources& resources, Rank rank, FailureExchange exchange)
      : resources_(resources), rank_(rank), exchange_(std::move(exchange)) {}

  /// Opens a channel to every peer, if the communicator is small.
  void open_all_if_few(const Team& team, aclrtStream stream);
  /// Otherwise the first call of each algorithm, operator and root opens those of all its sizes.
  std::optional<std::string> open_for(const Algorithm& algorithm, const Team& team,
                                      const Call& call, aclrtStream stream);

 private:
  std::optional<std::string> open(const std::vector<Rank>& peers, aclrtStream stream);

  Resources& resources_;
  Rank rank_;
  FailureExchange exchange_;
  bool has_tried_all_ = false;
  std::optional<std::string> failure_of_all_;
  std::map<std::tuple<std::string, Op, Rank>, std::optional<std::string>> failures_;
};

}  // namespace plait::npu

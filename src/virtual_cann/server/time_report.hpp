// Where the job's simulated time has gone: totals by operator, and a timeline if one is wanted.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "core/trace/trace.hpp"
#include "virtual_cann/server/job_state.hpp"

namespace plait::cann {

class TimeReport {
 public:
  explicit TimeReport(bool traces) {
    if (traces) trace_.emplace();
  }

  void add_call(const Queue& stream, const LiveCall& call);
  void add_task(const Queue& queue, const DeviceTask& task, Seconds start, Seconds end);
  void add_operator(const Queue& stream, const Operator& compute, Seconds start);
  void end_step(const Queue& stream, Seconds now);

  std::vector<Usage> usage() const;
  ComputeUsage compute_usage() const;
  const std::optional<Trace>& trace() const { return trace_; }

 private:
  struct DeviceCompute {
    std::uint64_t operators = 0;
    Seconds time = 0;
    Seconds step_start = never;
    std::vector<Seconds> step_times;
  };

  std::map<Rank, DeviceCompute> compute_;
  /// By communicator, operator and device.
  std::map<std::pair<std::string, Op>, std::map<Rank, Usage>> totals_;
  std::optional<Trace> trace_;
};

}  // namespace plait::cann

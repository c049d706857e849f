// The rows of `plait predict`: what each asks for, and how it is printed.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "cli/sweep.hpp"
#include "cli/table.hpp"
#include "service/predictor.hpp"

namespace plait::cli {

inline constexpr double microseconds = 1e6;

struct Request {
  /// Which of the sizes.
  std::size_t size = 0;
  /// A name, auto, stock, deployed or best.
  std::string algorithm;
  /// One, or the contenders for best.
  std::vector<Plan> plans;
  HostUsage cost{};

  /// As "ring, 64 MiB".
  std::string label() const;
};

/// One for each size and algorithm. Throws before anything is simulated if a named algorithm
/// cannot run, or if their `cost` exceeds the budget. `all` stands for those that can run.
std::vector<Request> requests_for(const Predictor& predictor, std::span<const Collectives> sizes,
                                  const std::vector<std::string>& algorithms, Budget budget,
                                  const std::function<HostUsage(std::span<const Plan>)>& cost);

struct RowOptions {
  /// Moves real data, and says whether it came out right.
  bool check = false;
  /// Says why the algorithm was chosen.
  bool explain = false;
};

/// `check` has it move real data.
HostUsage cost_of_row(std::span<const Plan> plans, bool check);

/// Simulates one of the request's plans.
Json simulated_row(const Request& request, const Plan& plan, RowOptions options);

/// People see it only if some row is approximate.
Column approximate_column(std::span<const Json> rows);

/// The columns of the contract, and those others that some row has, for this --format.
Table results_table(std::span<const Json> rows, std::string_view format);

}  // namespace plait::cli

#include "cli/progress_line.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cmath>
#include <utility>

namespace plait::cli {
namespace {

std::string rounded(Seconds time) {
  return time < 120 ? fmt::format("{:.0f} s", time) : fmt::format("{:.0f} min", time / 60);
}

}  // namespace

std::string describe(const SweepProgress& progress, Seconds waited) {
  // A smaller part of the work says too little about the rest.
  constexpr double least_fraction = 0.01;
  std::string line =
      fmt::format("{:.0f}% in {}", std::floor(100 * progress.fraction), rounded(waited));
  if (progress.fraction >= least_fraction) {
    line += fmt::format(", about {} left", rounded(std::ceil(waited / progress.fraction - waited)));
  }
  if (progress.total > 1) line += fmt::format("; {} of {} done", progress.done, progress.total);
  return fmt::format("{}; {} {}", line, progress.doing, progress.running);
}

ProgressLine::ProgressLine() : terminal_(isatty(STDERR_FILENO) == 1) {}

void ProgressLine::show(const SweepProgress& progress) {
  const std::chrono::duration<double> waited = std::chrono::steady_clock::now() - start_;
  if (!terminal_ || waited.count() < 0.5) return;
  // A line that wrapped could not be drawn over.
  fmt::print(stderr, "\r\033[K{:.79}", describe(progress, waited.count()));
  shown_ = true;
}

void ProgressLine::clear() {
  if (std::exchange(shown_, false)) fmt::print(stderr, "\r\033[K");
}

}  // namespace plait::cli

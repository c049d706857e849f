#include "core/base/progress.hpp"

#include <algorithm>

namespace plait {
namespace {

thread_local std::atomic<double>* observed_fraction = nullptr;
// The innermost part, in fractions of the whole.
thread_local double part_begin = 0;
thread_local double part_length = 1;

}  // namespace

ProgressObserver::ProgressObserver(std::atomic<double>& fraction) { observed_fraction = &fraction; }
ProgressObserver::~ProgressObserver() { observed_fraction = nullptr; }

ProgressPart::ProgressPart(double begin, double end)
    : outer_begin_(part_begin), outer_length_(part_length) {
  part_begin += begin * part_length;
  part_length *= end - begin;
}

ProgressPart::~ProgressPart() {
  part_begin = outer_begin_;
  part_length = outer_length_;
}

void report_progress(double fraction) {
  if (observed_fraction == nullptr) return;
  observed_fraction->store(part_begin + std::clamp(fraction, 0.0, 1.0) * part_length,
                           std::memory_order_relaxed);
}

}  // namespace plait

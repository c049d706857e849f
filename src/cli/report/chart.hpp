// Lines against message size, as SVG.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace plait::cli {

struct Series {
  struct Sample {
    double bytes = 0;
    double value = 0;
    /// Shown under the pointer.
    std::string tip{};
    /// The ends of the value's range, which is drawn as a band. Both are 0 if it has none.
    double low = 0;
    double high = 0;
  };

  std::string name;
  std::string colour;
  bool dashed = false;
  std::vector<Sample> samples{};
};

struct ValueAxis {
  std::string title;
  bool logarithmic = false;
  std::string (*label)(double value);
};

/// Samples that an axis cannot show, such as a size of 0, are left out.
std::string chart(std::span<const Series> series, const ValueAxis& axis);

/// Colours that most colour-blind readers tell apart come first.
std::string palette(std::size_t index);

}  // namespace plait::cli

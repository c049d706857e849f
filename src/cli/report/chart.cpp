#include "cli/report/chart.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "core/text/escape.hpp"
#include "core/text/units.hpp"

namespace plait::cli {
namespace {

constexpr double chart_width = 540;
constexpr double chart_height = 330;
constexpr double plot_left = 64;
constexpr double plot_right = chart_width - 28;
constexpr double plot_top = 34;
constexpr double plot_bottom = chart_height - 30;

/// From `low` to `high` in steps, each of which gets a tick.
struct Scale {
  double low = 0;
  double high = 1;
  double step = 1;

  double place(double value, double from, double to) const {
    return from + (value - low) / (high - low) * (to - from);
  }
  std::vector<double> ticks() const {
    std::vector<double> values;
    for (int tick = 0; low + tick * step <= high + step / 100; ++tick) {
      values.push_back(low + tick * step);
    }
    return values;
  }
};

/// A scale for values that are logarithms, whose ticks fall on whole numbers.
Scale whole_scale(const std::vector<double>& values) {
  constexpr double most_steps = 7;
  const double low = std::floor(std::ranges::min(values));
  const double high = std::max(std::ceil(std::ranges::max(values)), low + 1);
  return {low, high, std::ceil((high - low) / most_steps)};
}

/// From 0, in steps of 1, 2 or 5 times a power of ten.
Scale linear_scale(const std::vector<double>& values) {
  const double most = std::ranges::max(values);
  const double power = std::pow(10, std::floor(std::log10(most / 3)));
  const double step = power * (most / power > 14 ? 5 : (most / power > 7 ? 2 : 1));
  return {0, std::ceil(most / step) * step, step};
}

bool can_plot(const Series::Sample& sample) { return sample.bytes > 0 && sample.value > 0; }

class Plot {
 public:
  Plot(const std::vector<double>& sizes, const std::vector<double>& values, const ValueAxis& axis)
      : axis_(axis),
        across_(whole_scale(sizes)),
        up_(axis.logarithmic ? whole_scale(values) : linear_scale(values)) {}

  std::string grid() const {
    std::string svg;
    for (const double tick : across_.ticks()) {
      svg += fmt::format(
          R"(<path d="M{0:.1f} {1}V{2}" class="grid"/><text x="{0:.1f}" y="{3}" text-anchor="middle">{4}</text>)",
          across_.place(tick, plot_left, plot_right), plot_top, plot_bottom, plot_bottom + 18,
          text::format_size(static_cast<Bytes>(std::exp2(tick))));
    }
    for (const double tick : up_.ticks()) {
      svg += fmt::format(
          R"(<path d="M{1} {0:.1f}H{2}" class="grid"/><text x="{3}" y="{0:.1f}" dy="4" text-anchor="end">{4}</text>)",
          up_.place(tick, plot_bottom, plot_top), plot_left, plot_right, plot_left - 8,
          axis_.label(axis_.logarithmic ? std::pow(10, tick) : tick));
    }
    return svg;
  }

  std::string line(const Series& series) const {
    std::vector<Series::Sample> samples = series.samples;
    std::erase_if(samples, [](const Series::Sample& sample) { return !can_plot(sample); });
    std::ranges::sort(samples, {}, &Series::Sample::bytes);
    std::string points;
    std::string dots;
    std::string band_top;
    std::string band_bottom;
    for (const auto& [bytes, value, tip, low, high] : samples) {
      const double x = across_.place(std::log2(bytes), plot_left, plot_right);
      const double y = height_of(value);
      if (y > plot_bottom + 1) continue;
      points += fmt::format("{:.1f},{:.1f} ", x, y);
      if (low > 0) {
        band_top += fmt::format("{:.1f},{:.1f} ", x, height_of(high));
        band_bottom.insert(0, fmt::format("{:.1f},{:.1f} ", x, height_of(low)));
      }
      if (series.dashed && samples.size() > 1) continue;
      dots += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="3"><title>{}</title></circle>)", x,
                          y, text::escape_html(tip));
    }
    // Its outline keeps the band of a single size visible, as a bar.
    const std::string band =
        band_top.empty()
            ? ""
            : fmt::format(
                  R"(<polygon class="range" points="{}{}" opacity="0.18" stroke="{}" stroke-width="3"/>)",
                  band_top, band_bottom, series.colour);
    return fmt::format(
        R"(<g fill="{0}">{4}<polyline points="{1}" fill="none" stroke="{0}" stroke-width="2" stroke-dasharray="{2}"/>{3}</g>)",
        series.colour, points, series.dashed ? "5 4" : "none", dots, band);
  }

 private:
  double height_of(double value) const {
    return up_.place(axis_.logarithmic ? std::log10(value) : value, plot_bottom, plot_top);
  }

  const ValueAxis& axis_;
  Scale across_;
  Scale up_;
};

}  // namespace

std::string chart(std::span<const Series> series, const ValueAxis& axis) {
  std::vector<double> sizes;
  std::vector<double> values;
  for (const Series& one : series) {
    for (const Series::Sample& sample : one.samples) {
      // A bound falls far below small messages' times, and would squeeze them into a corner.
      if (!can_plot(sample) || (one.dashed && axis.logarithmic && &sample != &one.samples.back()))
        continue;
      sizes.push_back(std::log2(sample.bytes));
      for (const double value : {sample.value, sample.low, sample.high}) {
        if (value > 0) values.push_back(axis.logarithmic ? std::log10(value) : value);
      }
    }
  }
  if (sizes.empty()) return "";
  const Plot plot(sizes, values, axis);
  std::string lines;
  for (const Series& one : series) lines += plot.line(one);
  return fmt::format(
      R"(<svg class="chart" viewBox="0 0 {0} {1}" role="img" aria-label="{2}"><text x="{3}" y="18" class="title">{2}</text>{4}{5}</svg>)",
      chart_width, chart_height, text::escape_html(axis.title), plot_left, plot.grid(), lines);
}

std::string palette(std::size_t index) {
  // The palette of Okabe and Ito.
  constexpr std::array safe{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"};
  if (index < safe.size()) return safe[index];
  constexpr std::size_t golden_angle = 137;
  return fmt::format("hsl({},55%,{}%)", index * golden_angle % 360, index % 2 == 0 ? 32 : 58);
}

}  // namespace plait::cli

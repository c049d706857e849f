#include "calibrate/measurements.hpp"
#include "core/text/counts.hpp"
#include "core/text/csv.hpp"
#include "core/text/file.hpp"
#include "harnesses.hpp"

bool plait::fuzz::csv(std::string_view bytes) {
  const bool as_counts = accepts([&] {
    const text::Counts counts = text::parse_counts(text::decode(std::string(bytes), "f"), "f");
    promise(!counts.values.empty() && counts.values.size() == counts.rows * counts.columns,
            "counts fill their rows and columns");
  });
  const bool as_table = accepts([&] {
    const text::Table table(text::decode(std::string(bytes), "f"), "f", {"bytes", "time_us"});
    for (std::size_t row = 0; row < table.rows(); ++row)
      table.number(row, table.column("time_us").value());
  });
  const bool as_measurements = accepts([&] {
    // The folder does not exist, so a log cannot name a hostfile to read.
    const std::string contents = text::decode(std::string(bytes), "f");
    for (const auto& row : calibrate::parse_measurements(contents, "no-folder/f")) {
      promise(row.ranks >= 2 && row.time > 0, "a measurement has ranks and a time");
    }
  });
  return as_counts || as_table || as_measurements;
}

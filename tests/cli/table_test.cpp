#include "cli/table.hpp"

#include <gtest/gtest.h>

namespace plait::cli {
namespace {

Table sample_table() {
  Table table({{"name", "name"}, {.key = "bytes", .heading = "size", .is_size = true}, {"time"}});
  table.add({"=1+1,\"x\"", 2048, 0.125});
  table.add({"ring", 1500, {}});
  return table;
}

TEST(Table, AlignsColumnsForPeople) {
  EXPECT_EQ(sample_table().text(),
            "name        size\n"
            "=1+1,\"x\"   2 KiB\n"
            "ring      1500 B\n");
}

TEST(Table, KeepsTextAsTextInCsv) {
  EXPECT_EQ(sample_table().csv(), "name,bytes,time\n\"'=1+1,\"\"x\"\"\",2048,0.125\nring,1500,\n");
}

TEST(Table, LeavesNullCellsOutOfJson) {
  EXPECT_EQ(text::compact_json(sample_table().json()),
            R"([{"name":"=1+1,\"x\"","bytes":2048,"time":0.125},{"name":"ring","bytes":1500}])");
}

TEST(Json, IsValidWhateverItHolds) {
  EXPECT_EQ(text::compact_json({std::numeric_limits<double>::infinity(), "a\xFF"}),
            "[null,\"a\uFFFD\"]");
}

}  // namespace
}  // namespace plait::cli

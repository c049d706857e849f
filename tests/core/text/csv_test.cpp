#include "core/text/csv.hpp"

#include "core/text/counts.hpp"
#include "core/text/refusal.hpp"

namespace plait::text {
namespace {

using testing::ElementsAre;

TEST(Counts, EveryWayToSaveAMatrixGivesTheSameOne) {
  for (const char* text : {"0,1\n30,4",
                           "0;1\n30;4\n",
                           "0\t1\n30\t4\n",
                           " 0  1\n30  4\n",
                           "0, 1,\n\n,,\n30, 4,\n",
                           "\"0\",\"1\"\n\"30\",\"4\"\n",
                           "# 每个专家\n0,1\n30,4\n# end; 2\n",
                           "Tokens; layer 3\n\n0,1\n30,4\n",
                           "Tokens, 2024, final\n0,1\n30,4\n",
                           "# plait version: 1\n0,1\n30,4\n",
                           "#Plait-Version: 1;;\n0;1\n30;4\n",
                           "# version: CANN 8.0\n0,1\n30,4\n",
                           "sep=;\n0;1\n30;4\n",
                           "to 0,to 1\n0,1\n30,4\n",
                           "from,r0,r1\nr0,0,1\nr1,30,4\n",
                           ",0,1\n0,0,1\n1,30,4\n",
                           "sender,a,b\n0,0,1\n1,30,4\n",
                           "0.0,1.0\n3.0e+01,4.0\n",
                           "0,1\n0,1\n30,4\n",
                           "r0,r1,from\n0,1,r0\n30,4,r1\n",
                           "0,1,r0\n30,4,r1\n",
                           "to 1,to 0,from\n1,0,r0\n4,30,r1\n",
                           "r1,30,4\nr0,0,1\n",
                           ",0,1\n1,30,4\n0,0,1\n",
                           "from,r8,r9\nr8,0,1\nr9,30,4\n",
                           "a,b,sender\n0,1,0\n30,4,1\n",
                           "from,a,b,note\nr0,0,1,checked\nr1,30,4,checked\n"}) {
    const Counts counts = parse_counts(text, "c.csv");
    EXPECT_THAT(counts.values, ElementsAre(0, 1, 30, 4)) << text;
    EXPECT_EQ(counts.rows, 2) << text;
    EXPECT_EQ(counts.columns, 2) << text;
  }
  EXPECT_THAT(parse_counts("count\n5\n6\n", "c.csv").values, ElementsAre(5, 6));
  EXPECT_THAT(parse_counts("0,1,2\n5,6,7\n", "c.csv").values, ElementsAre(5, 6, 7));
  EXPECT_THAT(parse_counts("\"1,000\",\"70 000\",\"1,234,567\"", "c.csv").values,
              ElementsAre(1000, 70000, 1234567));
  EXPECT_THAT(parse_counts("a,b,c\n5,6,7\n", "c.csv").values, ElementsAre(5, 6, 7));
}

TEST(Counts, ASlipIsReportedAndNeverSkipped) {
  expect_refusals([](std::string_view text) { parse_counts(text, "c.csv"); },
                  {{"", "c.csv: there are no counts"},
                   {"1,2\n\n3\n4,5", "c.csv:3: this row has 1 counts, but the first has 2"},
                   {"1,x,3\n1,2,3", "c.csv:1: count 2 of this row: 'x' is not a number"},
                   {"1O,2,3", "c.csv:1: count 1 of this row"},
                   {"1,2\nx,4", "c.csv:2: count 1 of this row"},
                   {"1,n/a\n3,4", "c.csv:1: count 2 of this row: 'n/a'"},
                   {"r9,1,2\nr8,3,4", "c.csv: the labels 'rN' are out of order"},
                   {"1,2,n/a", "c.csv:1: count 3 of this row: 'n/a'"},
                   {"NaN,2\n3,4", "c.csv:1: count 1 of this row: 'NaN'"},
                   {"n/a,2,3", "c.csv:1: count 1 of this row: 'n/a'"},
                   {"#DIV/0!,2\n3,4", "c.csv:1: count 1 of this row"},
                   {"1,000;2,000", "ambiguous"},
                   {",2\n3,4", "c.csv:1: count 1 of this row: it is empty"},
                   {"# plait version: 2\n1,2", "c.csv:1: this Plait reads version 1, not '2'"},
                   {"1,,3", "it is empty; write 0"},
                   {"1,-2", "out of range"},
                   {"1,2.5", "not a whole number"},
                   {"1.024;2.048", "not a whole number"},
                   {"1.000;2.000", "ambiguous"},
                   {"1,\"2", "a quote is never closed"},
                   {repeated("1,", 300'001), "limit of 300000 columns"},
                   {"1,x\n" + repeated("\n", 17'000'000), "limit of 17000000 cells"}});
}

TEST(Table, FindsItsHeaderAndSeparator) {
  for (const char* text : {"bytes,time_us,note\n1024,2.5,\"a, \"\"b\"\"\"\n",
                           "Run 7, on A2\n\nBytes;Time us;note\n;;\n1024;2,5;a, \"b\"\n",
                           "# measured\nBYTES\tTIME_US\tnote\n\"1024\"\t2.5\ta, \"b\"\n"}) {
    const Table table(text, "m.csv", {"bytes", "time_us"});
    ASSERT_EQ(table.rows(), 1) << text;
    EXPECT_EQ(table.number(0, table.column("bytes").value()), 1024);
    EXPECT_EQ(table.number(0, table.column("time_us").value()), 2.5);
    EXPECT_EQ(table.cell(0, 2), "a, \"b\"");
    EXPECT_FALSE(table.column("op"));
  }
  expect_refusals(
      [](std::string_view text) { Table(text, "m.csv", {"bytes", "time"}).number(0, 1); },
      {{"", "m.csv: the file is empty"},
       {"title\nbytes,tiem\n1,2", "m.csv:2: unknown column 'tiem'; did you mean 'time'?"},
       {"title\nbytes,speed\n1,2", "m.csv:2: the header has no column 'time'"},
       {"bytes,time" + repeated(",a", 1000), "limit of 1000 columns"},
       {"bytes,time\n" + repeated("1,1\n", 250'000), "limit of 500000 cells"},
       {"bytes,time\n1,\"1,150\"", "'1,150' is not a number"},
       {"title\n# plait version: 2,\nsize\n1", "m.csv:2: this Plait reads version 1, not '2'"},
       {"bytes,time,Time\n1,2,3", "names 'time' twice"},
       {"bytes,time\n1,2,5", "m.csv:2: this row has 3 fields"},
       {"bytes,time\n\n1,slow", "m.csv:3: column 'time': 'slow' is not a number"}});
}

TEST(Table, RefusesAPointThatCouldMarkThousands) {
  const Table unclear("bytes;time\n1;1.150\n2;17.950\n", "t.csv", {"time"});
  EXPECT_THAT([&] { unclear.number(0, 1); }, testing::ThrowsMessage<InputError>(testing::HasSubstr(
                                                 "t.csv:2: column 'time': the point in '1.150'")));
  EXPECT_EQ(Table("bytes;time\n1;1.150\n2;17.9\n", "t.csv", {"time"}).number(0, 1), 1.15);
  EXPECT_EQ(Table("bytes,time\n1,1.150\n", "t.csv", {"time"}).number(0, 1), 1.15);
}

}  // namespace
}  // namespace plait::text

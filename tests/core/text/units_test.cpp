#include "core/text/units.hpp"

#include "core/text/refusal.hpp"

namespace plait::text {
namespace {

using testing::ElementsAre;

TEST(Units, Sizes) {
  for (const auto& [written, size] :
       std::initializer_list<std::pair<const char*, Bytes>>{{"0", 0},
                                                            {"4096", 4096},
                                                            {"8B", 8},
                                                            {"64MiB", 67108864},
                                                            {"64 mib", 67108864},
                                                            {"64M", 67108864},
                                                            {"1.5 GB", 1500000000},
                                                            {"1kB", 1000},
                                                            {"0.5KiB", 512},
                                                            {"1e3", 1000},
                                                            {"2\u00A0KiB", 2048}}) {
    EXPECT_EQ(parse_size(written), size) << written;
  }
  EXPECT_THAT(parse_sizes("512, 1KiB:5KiB,0"), ElementsAre(512, 1024, 2048, 4096, 0));
  expect_refusals(parse_sizes, {{"", "is not a size"},
                                {"1,,2", "is not a size"},
                                {"64MiBs", "is not a size"},
                                {"nan", "is not a size"},
                                {"-1", "negative"},
                                {"1.5", "whole number of bytes"},
                                {"1e30", "above the limit"},
                                {"1GiB:1KiB", "backwards"},
                                {"0:8", "cannot double"},
                                {"1:2:4", "not a range"},
                                {"1,024", "without separators"}});
}

TEST(Units, Bandwidths) {
  for (const char* written :
       {"200Gb/s", "200 Gbps", "200gbps", "200 Gbit/s", "200 GBIT/S", "25GB/s", "25GB/S", "25 GBps",
        "25 GB / s", "25000MB/s", "0.2Tb/s", "2.5e10B/s", "25 GByte/sec"}) {
    EXPECT_DOUBLE_EQ(parse_bandwidth(written), 25e9) << written;
  }
  EXPECT_EQ(parse_bandwidth("1GiB/s"), 1073741824);
  expect_refusals(parse_bandwidth, {{"200", "write 200Gb/s for bits or 200GB/s for bytes"},
                                    {"200G", "ambiguous"},
                                    {"25gb/s", "ambiguous"},
                                    {"200GBPS", "ambiguous"},
                                    {"25GB", "is not a bandwidth"},
                                    {"2us", "is not a bandwidth"},
                                    {"fast", "is not a bandwidth"},
                                    {"-1GB/s", "negative"},
                                    {"1e308TB/s", "too large"}});
}

TEST(Units, Durations) {
  for (const char* written : {"2us", "2 \u00B5s", "2\u03BCs", "2US", "2000ns", "0.002ms", "2e-6 s",
                              "2 usec", "2 microseconds"}) {
    EXPECT_DOUBLE_EQ(parse_duration(written), 2e-6) << written;
  }
  EXPECT_EQ(parse_duration("0"), 0);
  expect_refusals(parse_duration,
                  {{"2", "as in 2us or 2ms"}, {"2m", "is not a time"}, {"-2us", "negative"}});
}

TEST(Units, WholeNumbers) {
  const auto up_to_100 = [](std::string_view t) { return parse_whole(t, 1, 100); };
  for (const char* written : {"10", " 10 ", "+10", "10.0", "1e1", "010"})
    EXPECT_EQ(up_to_100(written), 10) << written;
  EXPECT_EQ(parse_whole("18446744073709551615", 0, UINT64_MAX), UINT64_MAX);
  expect_refusals(up_to_100, {{"0", "from 1 to 100"},
                              {"-3", "from 1 to 100"},
                              {"99999999999999999999999", "from 1 to 100"},
                              {"1.5", "not a whole number"},
                              {"ten", "not a number"},
                              {"inf", "not a number"}});
}

TEST(Units, Ranks) {
  EXPECT_THAT(parse_ranks("8, 0-2", 16), ElementsAre(8, 0, 1, 2));
  EXPECT_EQ(format_ranks({8, 0, 1, 2, 5}), "8,0-2,5");
  expect_refusals([](std::string_view t) { parse_ranks(t, 16); },
                  {{"16", "the ranks are 0 to 15"},
                   {"0-99999999999", "the ranks are 0 to 15"},
                   {"0-3,2", "rank 2 twice"},
                   {"3-0", "backwards"},
                   {"-1", "not a list of ranks"},
                   {"", "not a list of ranks"}});
}

TEST(Units, DataTypes) {
  for (const char* word : {"bf16", "BFP16", "bfloat16"}) {
    EXPECT_EQ(parse_data_type(word), DataType::bf16) << word;
  }
  EXPECT_EQ(parse_data_type("half"), DataType::fp16);
  EXPECT_EQ(parse_data_type("float32"), DataType::fp32);
  EXPECT_EQ(parse_data_type("double"), DataType::fp64);
  expect_refusals(parse_data_type, {{"fp61", "unknown data type 'fp61'; did you mean"}});
}

TEST(Units, Formats) {
  EXPECT_EQ(format_size(0), "0 B");
  EXPECT_EQ(format_size(1536), "1536 B");
  EXPECT_EQ(format_size(67108864), "64 MiB");
  EXPECT_EQ(format_bandwidth(18.5e9), "18.5 GB/s");
  EXPECT_EQ(format_bandwidth(16e12), "16000 GB/s");
  EXPECT_EQ(format_duration(0.5e-6), "0.5 us");
  EXPECT_EQ(format_duration(1e-3), "1 ms");
}

}  // namespace
}  // namespace plait::text

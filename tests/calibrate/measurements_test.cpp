#include "calibrate/measurements.hpp"

#include <gmock/gmock.h>

#include "plait/error.hpp"

namespace plait::calibrate {
namespace {

using testing::DoubleEq;
using testing::ElementsAre;
using testing::FieldsAre;

TEST(Measurements, ComeFromSeveralRunsOfHcclTest) {
  const std::string header =
      "data_size(Bytes): | aveg_time(us): | alg_bandwidth(GB/s): | check_result:\n";
  const std::string log =
      "the minbytes is 8192, maxbytes is 16384, iters is 5, warmup_iters is 10\n" + header +
      "8192              | 125.50         | 0.06527              | success\n"
      "16384             | 1.00           | 16.38400             | failed\n\n"
      "$ mpirun -f hosts -n 16 ./bin/reduce_scatter_test -b 8K -n 20 -d bfp16 -p 4\n" +
      header + "65536             | 300.25         | 0.21827              | NULL\n";
  EXPECT_THAT(
      parse_measurements(log, "runs/all_gather.log", {.ranks = 8}),
      ElementsAre(FieldsAre(Op::allgather, 8, 0, DataType::fp32, 8192, DoubleEq(125.5e-6),
                            std::nullopt, 5, "runs/all_gather.log", testing::_),
                  FieldsAre(Op::reduce_scatter, 16, 4, DataType::bf16, 65536, DoubleEq(300.25e-6),
                            std::nullopt, 20, "runs/all_gather.log", testing::_)));
}

TEST(Measurements, ComeFromCsvWhoseCellsBeatTheDefaults) {
  EXPECT_THAT(parse_measurements("Time_us;bytes;op;engine\n1,5;4KiB;AllReduce;aiv\n2;64;;\n",
                                 "m.csv", {.op = Op::alltoall, .ranks = 2}),
              ElementsAre(FieldsAre(Op::allreduce, 2, 0, DataType::fp32, 4096, DoubleEq(1.5e-6),
                                    Engine::aiv, 1, "m.csv", testing::_),
                          FieldsAre(Op::alltoall, 2, 0, DataType::fp32, 64, DoubleEq(2e-6),
                                    std::nullopt, 1, "m.csv", testing::_)));
}

TEST(Measurements, MayHaveThousandsMarksAndNoBreakSpaces) {
  for (const char* contents :
       {"ranks,bytes,time_us,source\n\"1,024\",\"4,096\",\"1,150.5\",lab",
        "ranks;bytes;time_us\n1 024;4\u00A0096;1 150,5",
        "mpirun\u00A0-n\u00A01024\u00A0all_reduce_test\niters,\u00A0iters\u00A0is\u00A01\n"
        "data_size | t | b\n4096\u00A0|\u00A01150.5 | 1"}) {
    EXPECT_THAT(parse_measurements(contents, "m", {.op = Op::allreduce}),
                ElementsAre(FieldsAre(Op::allreduce, 1024, 0, DataType::fp32, 4096,
                                      DoubleEq(1150.5e-6), std::nullopt, 1, "m", testing::_)))
        << contents;
  }
}

TEST(Measurements, AreRefusedWithLineAndCause) {
  const std::string header = "op,ranks,bytes,time_us\n";
  for (const auto& [contents, message] : std::vector<std::pair<std::string, std::string>>{
           {header, "holds no measurements"},
           {header + "allreduce,2,64,0", "m:2: 0 us is not a plausible time"},
           {header + "alreduce,2,64,1", "did you mean 'allreduce'"},
           {"op;ranks;bytes;time_us\nallreduce;2;128.000;1", "m:2: '128.000' is ambiguous"},
           {"op,ranks,type,bytes,time_us\n", "m:1: unknown column 'type'; did you mean 'dtype'?"},
           {"op,ranks,Ranks,bytes,time_us\n", "names 'ranks' twice"},
           {header + "allreduce,1,64,1", "at least two ranks"},
           {"data_size | t | b\n64 | 1 | 1", "m:2: the operator is not stated; give --op"}}) {
    const auto parse = [text = contents] { parse_measurements(text, "m"); };
    EXPECT_THAT(parse, testing::ThrowsMessage<InputError>(testing::HasSubstr(message)));
  }
}

}  // namespace
}  // namespace plait::calibrate

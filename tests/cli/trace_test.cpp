#include "core/trace/trace.hpp"

#include <gmock/gmock.h>

#include "cli/json.hpp"

namespace plait::cli {
namespace {

TEST(Trace, SpansOfATrackNeverOverlap) {
  Trace trace;
  trace.add(3, "lane \"0\"", {"wait", 2e-6, 3e-6});
  trace.add(3, "lane \"0\"", {"</script>", 1e-6, 5e-6});
  const Json parsed = parse_json(trace.json());

  std::vector<std::string> seen;
  for (const Json& event : parsed["traceEvents"].array()) {
    const bool names = event["ph"].text() == "M";
    seen.push_back(dump(
        names ? event["args"]["name"] : Json::Array{event["name"], event["ts"], event["dur"]}, -1));
  }
  EXPECT_THAT(seen, testing::ElementsAre(R"("rank 3")", "null", R"("lane \"0\"")", "null",
                                         R"(["</script>",1.0,1.0])", R"(["in flight",2.0,null])",
                                         R"(["in flight",5.0,null])", R"(["wait",2.0,1.0])"));
}

TEST(Trace, TracksAreInNumericalOrderAndNoTwoSpansStartTogether) {
  Trace trace;
  trace.add(0, "lane 10", {"copy", 0, 1e-6});
  trace.add(0, "lane 2", {"write", 1e-6, 2e-6});
  trace.add(0, "lane 2", {"signal", 1e-6, 1e-6});
  const Json parsed = parse_json(trace.json());

  std::vector<std::string> seen;
  for (const Json& event : parsed["traceEvents"].array()) {
    if (event["name"].text() == "thread_name") seen.push_back(event["args"]["name"].text());
    if (event["ph"].text() == "X") seen.push_back(dump(Json::Array{event["ts"], event["dur"]}, -1));
  }
  EXPECT_THAT(
      seen, testing::ElementsAre("lane 2", "[1.0,0.001]", "[1.001,0.999]", "lane 10", "[0.0,1.0]"));
}

TEST(Trace, RanksSortAsText) {
  Trace trace;
  for (const Rank rank : {10, 2}) trace.add(rank, "lane 0", {"copy", 0, 1e-6});
  EXPECT_THAT(trace.json(), testing::ContainsRegex("rank 02.*rank 10"));
}

}  // namespace
}  // namespace plait::cli

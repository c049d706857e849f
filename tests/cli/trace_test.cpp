#include "core/trace/trace.hpp"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "core/text/json.hpp"

namespace plait {
namespace {

TEST(Trace, SpansOfATrackNeverOverlap) {
  Trace trace;
  trace.add(3, "lane \"0\"", {"wait", 2e-6, 3e-6});
  trace.add(3, "lane \"0\"", {"</script>", 1e-6, 5e-6});
  const Json parsed = Json::parse(trace.json());

  std::vector<std::string> seen;
  for (const Json& event : parsed.at("traceEvents")) {
    const Json shown =
        event.at("ph") == "M"
            ? event.at("args").value("name", Json())
            : Json::array({event.at("name"), event.at("ts"), event.value("dur", Json())});
    seen.push_back(shown.dump());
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
  const Json parsed = Json::parse(trace.json());

  std::vector<std::string> seen;
  for (const Json& event : parsed.at("traceEvents")) {
    if (event.at("name") == "thread_name")
      seen.push_back(event.at("args").at("name").get<std::string>());
    if (event.at("ph") == "X")
      seen.push_back(Json::array({event.at("ts"), event.at("dur")}).dump());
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
}  // namespace plait

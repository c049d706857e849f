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
  EXPECT_THAT(seen, testing::ElementsAre(R"("rank 3")", "null", R"("lane \"0\"")",
                                         R"(["</script>",1.0,1.0])", R"(["in flight",2.0,null])",
                                         R"(["in flight",5.0,null])", R"(["wait",2.0,1.0])"));
}

}  // namespace
}  // namespace plait::cli

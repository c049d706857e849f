#include <gmock/gmock.h>

#include "core/topology/load.hpp"
#include "plait/error.hpp"

namespace plait {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Releases, ChangeAProductFromTheirOwnOn) {
  const auto launch = [](const std::string& cann) {
    const std::string yaml = "product: ideal\n" + cann +
                             "\nreleases:\n  9.10: {engines: {host: {launch: 3s}}}\n"
                             "  9.2: {engines: {host: {launch: 2s}}}\n";
    return parse_cluster(yaml).product().device.costs(Engine::host).launch;
  };
  EXPECT_EQ(launch("cann: 8.3.RC1"), 0);
  EXPECT_EQ(launch("cann: 9.2.0-beta.2"), 2);
  EXPECT_EQ(launch("cann: 9.9"), 2);
  EXPECT_EQ(launch("cann: 9.10"), 3);
  EXPECT_EQ(launch(""), 3);
}

TEST(Releases, ReachTheBaseProductButNotOverTheUsersValues) {
  const auto issue = [](const std::string& more) {
    return parse_cluster("product: ascend-950\n" + more)
        .product()
        .device.costs(Engine::aicpu)
        .issue;
  };
  EXPECT_EQ(issue(""), issue("cann: 9.1"));
  EXPECT_LT(issue("cann: 9.2"), issue("cann: 9.1"));
  EXPECT_EQ(issue("cann: 9.2\nengines: {aicpu: {issue: 1s}}"), 1);
}

TEST(Releases, AndMissesNameWhatIsWrong) {
  for (const auto& [yaml, message] : std::initializer_list<std::pair<std::string, std::string>>{
           {"cann: 9", "'9' is no release of CANN"},
           {"releases: {latest: {}}", "'latest' is no release of CANN"},
           {"releases: {9.1: {servers: 2}}", "unknown key 'servers'"},
           {"validated: {host: {misses: alltoall}}", "is not an operator, sizes and ranks"},
           {"validated: {host: {long_error: 0.9}}", "from 1 to 100"},
           {"device: {unaligned: {line: 100}}", "power of two"}}) {
    const std::string file = "product: ideal\n" + yaml;
    EXPECT_THAT([&] { parse_cluster(file); }, ThrowsMessage<InputError>(HasSubstr(message)));
  }
}

TEST(KnownMisses, ReadBackAsTheyAreWritten) {
  const std::vector<KnownMiss> misses{{Op::alltoall, 1 << 20, 4'000'001, 5, 8},
                                      {{}, 0, 1024, 2, 2}};
  EXPECT_EQ(parse_known_misses(format_known_misses(misses)), misses);
}

}  // namespace
}  // namespace plait

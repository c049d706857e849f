#include "core/text/words.hpp"

#include "core/base/enums.hpp"
#include "core/text/escape.hpp"
#include "core/text/refusal.hpp"

namespace plait::text {
namespace {

TEST(Words, NamesMatchHoweverTheyAreSpelt) {
  const auto op = [](std::string_view word) { return choose_value("operator", word, all_ops); };
  EXPECT_EQ(op("ReduceScatter"), Op::reduce_scatter);
  EXPECT_EQ(op(" all-reduce "), Op::allreduce);
  expect_refusals(op, {{"alreduce", "unknown operator 'alreduce'; did you mean 'allreduce'?"},
                       {"braodcast", "did you mean 'broadcast'?"},
                       {"batch", "did you mean 'batch_sendrecv'?"},
                       {"xyz", "expected allreduce, allgather, "}});
}

TEST(Words, QuotedTextIsOneShortHarmlessLine) {
  EXPECT_EQ(quote("a\nb\x1B[2J\xFF"), "'a\uFFFDb\uFFFD[2J\uFFFD'");
  EXPECT_EQ(quote(repeated("卡", 1000)), "'" + repeated("卡", 27) + "...'");
}

TEST(Escape, TextStaysText) {
  EXPECT_EQ(escape_html("<a b=\"c\">&'\x01集群"), "&lt;a b=&quot;c&quot;&gt;&amp;&#39;\uFFFD集群");
  EXPECT_EQ(json_string("</script>\"\\\n\xC0"), "\"\\u003c/script\\u003e\\\"\\\\\\u000a\uFFFD\"");
  EXPECT_EQ(escape_csv("ring"), "ring");
  EXPECT_EQ(escape_csv("-1.5"), "-1.5");
  EXPECT_EQ(escape_csv("a,\"b\""), "\"a,\"\"b\"\"\"");
  EXPECT_EQ(escape_csv("=1+1"), "'=1+1");
  EXPECT_EQ(escape_csv(" @x"), "' @x");
}

}  // namespace
}  // namespace plait::text

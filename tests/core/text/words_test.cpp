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

// The invalid forms are those of RFC 3629, section 3.
TEST(Escape, EachByteThatIsNotUtf8IsReplaced) {
  EXPECT_EQ(printable("a\u00E9\u5361\U0010FFFF"), "a\u00E9\u5361\U0010FFFF");
  for (const auto& [what, bytes] : {std::pair<const char*, std::string>{"overlong", "\xE0\x80\xAF"},
                                    {"surrogate", "\xED\xA0\x80"},
                                    {"too high", "\xF4\x90\x80\x80"},
                                    {"cut short", "\xE5\x8D"}}) {
    EXPECT_EQ(printable("a" + bytes), "a" + repeated("\uFFFD", static_cast<int>(bytes.size())))
        << what;
  }
}

TEST(Escape, TextStaysText) {
  EXPECT_EQ(escape_html("<a b=\"c\">&'\x01集群"), "&lt;a b=&quot;c&quot;&gt;&amp;&#39;\uFFFD集群");
  EXPECT_EQ(escape_csv("ring"), "ring");
  EXPECT_EQ(escape_csv("-1.5"), "-1.5");
  EXPECT_EQ(escape_csv("a,\"b\""), "\"a,\"\"b\"\"\"");
  EXPECT_EQ(escape_csv("=1+1"), "'=1+1");
  EXPECT_EQ(escape_csv(" @x"), "' @x");
}

}  // namespace
}  // namespace plait::text

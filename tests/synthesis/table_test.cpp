// The stored form of a schedule.
#include <gtest/gtest.h>

#include "core/forest/transfer_table.hpp"
#include "plait/error.hpp"

namespace plait::forest {
namespace {

TransferTable sample() {
  return {.op = Op::allreduce,
          .ranks = 300,
          .rests_after_reducing = true,
          .transfers = {
              {0, 299, 0, 0, 0, block_end, true}, {2, 0, 299, 0, 77, 78}, {2, 0, 1, 0, 0, 5}}};
}

TEST(TransferTable, ReadsBackWhatWasWritten) { EXPECT_TRUE(decode(encode(sample())) == sample()); }

TEST(TransferTable, NoChangedOrMissingCharacterGivesAnotherTable) {
  const std::string text = encode(sample());
  int refused = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    std::string changed = text;
    changed[at] = text[at] == 'A' ? 'q' : 'A';
    for (const std::string& damaged :
         {changed, text.substr(0, at), std::string(text).erase(at, 1)}) {
      try {
        // The last character of Base64 may have bits to spare.
        EXPECT_TRUE(decode(damaged) == sample()) << damaged;
      } catch (const InputError&) {
        ++refused;
      }
    }
  }
  EXPECT_GE(refused, 3 * std::ssize(text) - 3);
}

TEST(TransferTable, RefusesWhatCannotExistEvenWithTheRightChecksum) {
  for (const Transfer& wrong :
       {Transfer{3, 300, 0, 0, 0, 1}, Transfer{3, 1, 1, 0, 0, 1}, Transfer{3, 0, 1, 1, 0, 1},
        Transfer{3, 0, 1, 0, 5, block_end + 1}}) {
    TransferTable table = sample();
    table.transfers.push_back(wrong);
    EXPECT_THROW(decode(encode(table)), InputError);
  }
}

}  // namespace
}  // namespace plait::forest

#include "core/planner/shared_wire.hpp"

#include <gtest/gtest.h>

#include <cmath>

namespace plait {
namespace {

// 100 bytes move alone for a second. The other 200 and the newcomer's 50 then move at 50 a second
// until the newcomer ends, and the last 150 at 100.
TEST(SharedWire, GivesEqualSharesWhileTransfersOverlap) {
  SharedWire wire(100);
  wire.start(0, 1, 300, 100, 1);
  wire.start(1, 2, 50, 100, 1);
  EXPECT_DOUBLE_EQ(wire.next_end(), 2);
  EXPECT_EQ(wire.end_next(), 2);
  EXPECT_DOUBLE_EQ(wire.next_end(), 3.5);
  EXPECT_EQ(wire.end_next(), 1);
  EXPECT_TRUE(std::isinf(wire.next_end()));
}

// The slow one takes 10 of the 100, which leaves 45 a second for one that passes twice.
TEST(SharedWire, GivesWhatASlowTransferLeavesToTheOthers) {
  SharedWire wire(100);
  wire.start(0, 1, 90, 1000, 2);
  wire.start(0, 2, 50, 10, 1);
  EXPECT_DOUBLE_EQ(wire.next_end(), 2);
  EXPECT_EQ(wire.end_next(), 1);
  EXPECT_DOUBLE_EQ(wire.next_end(), 5);
}

}  // namespace
}  // namespace plait

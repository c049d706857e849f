#include "core/verify/vector_clock.hpp"

#include <array>

namespace plait::verify {
namespace {

// Joins take most of the race checker's time. Compilers vectorise their loops only at -O3, so this
// type does it explicitly.
using FourTicks = std::int32_t __attribute__((vector_size(16)));
constexpr std::uint32_t page_slots = 128;

bool any_of_four(FourTicks mask) { return (mask[0] | mask[1] | mask[2] | mask[3]) != 0; }

}  // namespace

struct VectorClock::Page {
  std::array<FourTicks, page_slots / 4> ticks{};

  std::int32_t at(std::uint32_t slot) const { return ticks[slot % page_slots / 4][slot % 4]; }
  void set(Timestamp stamp) { ticks[stamp.slot % page_slots / 4][stamp.slot % 4] = stamp.tick; }

  // Copy on write: returns a page that no other clock refers to.
  static Page& unshared(std::shared_ptr<Page>& page) {
    if (!page) page = std::make_shared<Page>();
    if (page.use_count() > 1) page = std::make_shared<Page>(*page);
    return *page;
  }

  static void join(std::shared_ptr<Page>& ours, const std::shared_ptr<Page>& theirs) {
    FourTicks we_lead{};
    FourTicks they_lead{};
    for (std::size_t i = 0; i < ours->ticks.size(); ++i) {
      we_lead |= ours->ticks[i] > theirs->ticks[i];
      they_lead |= theirs->ticks[i] > ours->ticks[i];
    }
    if (!any_of_four(we_lead)) {
      ours = theirs;
    } else if (any_of_four(they_lead)) {
      Page& page = unshared(ours);
      for (std::size_t i = 0; i < page.ticks.size(); ++i) {
        page.ticks[i] = page.ticks[i] > theirs->ticks[i] ? page.ticks[i] : theirs->ticks[i];
      }
    }
  }
};

bool VectorClock::knows(Timestamp stamp) const {
  if (stamp.slot == now_.slot) return stamp.tick <= now_.tick;
  const std::size_t page = stamp.slot / page_slots;
  return stamp.tick <= (page < pages_.size() && pages_[page] ? pages_[page]->at(stamp.slot) : 0);
}

void VectorClock::move_to(std::uint32_t slot) {
  const Timestamp last = now_;
  now_ = {slot, 1};
  learn(last);
}

void VectorClock::join(const VectorClock& other) {
  if (knows(other.now_)) return;
  if (pages_.size() < other.pages_.size()) pages_.resize(other.pages_.size());
  for (std::size_t page = 0; page < other.pages_.size(); ++page) {
    const std::shared_ptr<Page>& theirs = other.pages_[page];
    if (!theirs || pages_[page] == theirs) continue;
    if (pages_[page]) {
      Page::join(pages_[page], theirs);
    } else {
      pages_[page] = theirs;
    }
  }
  learn(other.now_);
}

void VectorClock::learn(Timestamp stamp) {
  const std::size_t page = stamp.slot / page_slots;
  if (pages_.size() <= page) pages_.resize(page + 1);
  Page::unshared(pages_[page]).set(stamp);
}

}  // namespace plait::verify

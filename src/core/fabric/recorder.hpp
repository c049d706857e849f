#pragma once

#include <functional>
#include <utility>

#include "core/fabric/schedule.hpp"

namespace plait {

/// A fabric that records the tasks as a Schedule, without running them.
class Recorder final : public Fabric {
 public:
  Recorder(Rank rank, int size, const Limits& limits, std::function<Link(Rank peer)> link)
      : rank_(rank), size_(size), limits_(limits), link_(std::move(link)) {}

  Rank rank() const override { return rank_; }
  int size() const override { return size_; }
  Link link(Rank peer) const override { return link_(peer); }
  const Limits& limits() const override { return limits_; }
  void allow_unordered_reductions() override { schedule_.deterministic = false; }

  Schedule take() { return std::exchange(schedule_, {}); }

 private:
  void enqueue(const Task& task) override {
    auto& passages = schedule_.passages;
    if (passages.empty() || passages.back().times > 1) passages.emplace_back();
    passages.back().body.push_back(task);
  }
  void enqueue_repeat(const Passage& passage) override { schedule_.passages.push_back(passage); }

  Rank rank_;
  int size_;
  Limits limits_;
  std::function<Link(Rank)> link_;
  Schedule schedule_;
};

}  // namespace plait

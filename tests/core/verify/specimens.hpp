// Small schedules with every handshake spelled out, so that the verifier is tested without the
// helpers that it exists to check.
#pragma once

#include <functional>
#include <string>

#include "core/fabric/call.hpp"
#include "core/verify/verifier.hpp"

namespace plait::verify {

using Program = std::function<void(Fabric&, const Call&)>;

inline constexpr Link mesh_link{};
inline constexpr Link roce_link{
    .kind = LinkKind::roce, .reads = false, .posted = true, .scratch_only = true};
inline constexpr Lane main_lane = Lane::main;
inline constexpr Signal ready{0};
inline constexpr Signal sent{1};
inline constexpr Signal taken{2};

inline Slice input(Bytes offset, Bytes length) { return {Region::input, offset, length}; }
inline Slice output(Bytes offset, Bytes length) { return {Region::output, offset, length}; }
inline Slice scratch(Bytes offset, Bytes length) { return {Region::scratch, offset, length}; }

Hardware hardware_of(int ranks, Link link = mesh_link, Limits limits = {});
Schedule schedule_of(const Program& program, const Hardware& hardware, Rank rank, const Call& call);
Subject subject_of(const Program& program, const Hardware& hardware, const Collective& collective);
/// The message of the RuleViolation that `action` throws, or nothing.
std::string violation_of(const std::function<void()>& action);

/// Writes to one peer while another writes here, with the three signals that RoCE needs.
void exchange(Fabric& fabric, const Peer& to, const Peer& from, const Operand& remote,
              const Operand& local, bool reduce = false);

/// Reduces and then gathers around a ring, in scratch, with a repeat for each phase.
void ring_allreduce(Fabric& fabric, const Call& call);
/// Every rank reads all inputs, each on its own lane, and adds them up in the order of rank.
void mesh_allreduce(Fabric& fabric, const Call& call);
/// Serves every operator that only moves data, given where each block comes from.
void direct_moves(Fabric& fabric, const Call& call);

}  // namespace plait::verify

// The values that the profiler's formats have in common. Each parser throws InputError, without a
// file's name, for a value that no profile could hold.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "replay/profile/files/records.hpp"

namespace plait::replay::profile {

inline constexpr double nanosecond = 1e-9;
inline constexpr double microsecond = 1e-6;
inline constexpr double millisecond = 1e-3;
inline constexpr double megabyte = 1e6;

/// A time of day, a length of time and a size, each in multiples of `unit`.
Seconds timestamp_of(double number, double unit);
Seconds duration_of(double number, double unit);
double bytes_of(double number, double unit);

/// Nothing for the numbers by which the profiler says "no rank", such as -1 and 2^32 - 1.
std::optional<Rank> rank_of(double number);
/// Nothing unless the text is a plain whole number.
std::optional<int> whole_number(std::string_view text);
/// For "13" or "step13". Anything else is `no_step`.
int step_number(std::string_view text);
/// For "(0, 1, 2)". Text that lists no ranks gives none.
std::vector<Rank> ranks_of(std::string_view text);

/// Sets the call's arguments, unless the type is one such as "INVALID_TYPE".
void set_arguments(CallRecord& call, std::string_view type, double count);
/// Where the call keeps the transfers of this kind of link. It is null for "SDMA", which only
/// repeats the sums of other kinds.
Transfers* transfers_named(CallRecord& call, std::string_view link);
bool is_rdma(std::string_view link);

/// A row of the communication matrix, with its group and operator filled in. Nothing for the rows
/// that repeat others: samples such as "allreduce-top1", and the sum over all operators.
std::optional<LinkRecord> link_named(std::string_view name);

/// Whether a device task of this name carries out a collective, and so is no compute.
bool is_communication_kernel(std::string_view name);

}  // namespace plait::replay::profile

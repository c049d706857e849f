// Numbers and quantities as people write them. Parsers throw InputError with the cause and the
// likely fix; the caller adds where the text came from.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "plait/types.hpp"

namespace plait::text {

/// A finite number.
double parse_number(std::string_view text);
/// A whole number from `least` to `most`. "8.0" and "1e6" are whole.
std::uint64_t parse_whole(std::string_view text, std::uint64_t least, std::uint64_t most);

/// "4096", "64MiB", "1.5 GB". KB is 1000 bytes; KiB, and K as in hccl_test, are 1024.
Bytes parse_size(std::string_view text);
/// A comma list of sizes and doubling ranges, as "512,1KiB:1GiB".
std::vector<Bytes> parse_sizes(std::string_view text);
/// "200Gb/s", "200 Gbps", "25GB/s". A bare number is refused, as is "gb/s", which could be either.
BytesPerSecond parse_bandwidth(std::string_view text);
/// "2us", "2 µs", "1.5ms". Only 0 needs no unit.
Seconds parse_duration(std::string_view text);
/// A comma list of ranks and ranges, as "0-3,8", in the order given. Each is below `ranks`, and
/// none is repeated.
std::vector<Rank> parse_ranks(std::string_view text, int ranks);
/// By our name, as "bf16", or by that of hccl_test, C or a framework, as "bfp16" or "bfloat16".
DataType parse_data_type(std::string_view text);

/// Exact: "64 MiB", or "1000 B".
std::string format_size(Bytes size);
/// To four digits: "18.5 GB/s".
std::string format_bandwidth(BytesPerSecond bandwidth);
/// To four digits: "1.5 us".
std::string format_duration(Seconds duration);
/// The inverse of parse_ranks.
std::string format_ranks(const std::vector<Rank>& ranks);

}  // namespace plait::text

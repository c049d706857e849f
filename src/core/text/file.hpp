// Reading files as users save them, and writing files that are never seen half done.
#pragma once

#include <string>
#include <string_view>

#include "plait/types.hpp"

namespace plait::text {

/// Holds the counts of an alltoallv on 2,048 ranks, or a rank table of 65,536.
inline constexpr Bytes largest_file = Bytes{64} << 20;
/// Of text that is not UTF-8, which is slower to read and grows when it is converted.
inline constexpr Bytes largest_converted_file = Bytes{16} << 20;

/// A file or a pipe, unchanged. Throws InputError if it cannot be read or is above the limit.
std::string read_bytes(const std::string& path, Bytes limit = largest_file);

/// Valid UTF-8 with "\n" line ends and no byte-order mark, from UTF-8, -16 or -32, GB18030 or
/// Windows-1252. Throws InputError for what is not text. `converted` learns whether the bytes were
/// in another encoding.
std::string decode(std::string bytes, std::string_view name_in_errors, bool* converted = nullptr);

std::string read_file(const std::string& path, Bytes limit = largest_file);

/// Replaces the file in one step, or throws InputError and leaves it as it was.
void write_atomically(const std::string& path, std::string_view contents);

/// "file:line: cause". Lines count from 1, and 0 leaves the line out.
std::string located(std::string_view file, int line, std::string_view cause);
/// Throws that as an InputError.
[[noreturn]] void fail_at(std::string_view file, int line, std::string_view cause);

}  // namespace plait::text

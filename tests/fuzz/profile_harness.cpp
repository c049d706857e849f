#include <sqlite3.h>

#include <array>
#include <cmath>
#include <memory>
#include <sstream>

#include "core/text/file.hpp"
#include "core/text/words.hpp"
#include "replay/profile/files/folders.hpp"
#include "replay/profile/files/readers.hpp"
#include "replay/profile/read_profile.hpp"
#include "step_promises.hpp"

namespace plait::fuzz {
namespace {

namespace files = replay::profile;

files::Records read_database_bytes(std::string bytes) {
  sqlite3* opened = nullptr;
  sqlite3_open(":memory:", &opened);
  const std::unique_ptr<sqlite3, decltype(&sqlite3_close)> connection(opened, sqlite3_close);
  sqlite3_deserialize(opened, "main", reinterpret_cast<unsigned char*>(bytes.data()),
                      std::ssize(bytes), std::ssize(bytes), SQLITE_DESERIALIZE_READONLY);
  return files::read_database(opened);
}

files::Records read_as(char format, std::string_view contents) {
  std::istringstream json{std::string(contents)};
  if (format == 'c') return files::read_communication(json);
  if (format == 'm') return files::read_matrix(json);
  if (format == 't') return files::read_trace(json);
  if (format == 'k') return files::read_kernels(text::decode(std::string(contents), "f"), "f");
  if (format == 's') return files::read_step_times(text::decode(std::string(contents), "f"), "f");
  return files::read_settings(json);
}

void add_as_rank(files::Records& all, files::Records more, Rank rank) {
  if (auto own = more.ranks.extract(files::own_rank)) more.ranks[rank] = std::move(own.mapped());
  complete(all, std::move(more));
}

/// A database, or files between form feeds. Each starts with a letter for its format, and its rank.
files::Records read_files(std::string_view bytes) {
  files::Records all;
  if (bytes.starts_with("SQLite")) {
    add_as_rank(all, read_database_bytes(std::string(bytes)), 0);
    return all;
  }
  for (const std::string_view file : text::split(bytes, '\f')) {
    if (file.size() >= 2) add_as_rank(all, read_as(file[0], file.substr(2)), file[1] & 15);
  }
  return all;
}

}  // namespace

bool profile(std::string_view bytes) {
  return accepts([&] {
    const files::Profile read = profile_of(read_files(bytes), "f", {});
    promise(std::isfinite(read.measured) && read.measured >= 0, "a step has a length");
    for (const files::MeasuredCall& call : read.calls) {
      promise(call.own >= 0 && call.absent_wait >= 0, "no time is negative");
    }
    if (read.ranks <= 1024) check_step({step_of(read)});  // More is slow, and no different.
  });
}

}  // namespace plait::fuzz

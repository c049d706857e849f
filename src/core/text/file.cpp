#include "core/text/file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <iconv.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utf8.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <system_error>

#include "core/text/escape.hpp"
#include "core/text/units.hpp"
#include "plait/error.hpp"

namespace plait::text {
namespace {

using namespace std::string_view_literals;

class Descriptor {
 public:
  Descriptor(const std::string& path, int flags)
      : number_(::open(path.c_str(), flags | O_CLOEXEC, 0666)) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
  }

  int get() const { return number_; }

 private:
  int number_;
};

[[noreturn]] void fail_to(std::string_view verb, const std::string& path, int error = errno) {
  fail_at(path, 0, fmt::format("cannot {} it: {}", verb, std::generic_category().message(error)));
}

bool write_all(int descriptor, std::string_view contents) {
  while (!contents.empty()) {
    const ssize_t written = ::write(descriptor, contents.data(), contents.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) contents.remove_prefix(written);
  }
  return true;
}

std::optional<std::string> convert(std::string_view bytes, const char* encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(converter) == -1) return std::nullopt;
  std::string text;
  std::array<char, 4096> buffer{};
  char* in = const_cast<char*>(bytes.data());
  std::size_t left = bytes.size();
  while (left > 0) {
    char* out = buffer.data();
    std::size_t room = buffer.size();
    const bool stopped = iconv(converter, &in, &left, &out, &room) == static_cast<std::size_t>(-1);
    if (stopped && errno != E2BIG) break;
    text.append(buffer.data(), out);
  }
  iconv_close(converter);
  if (left > 0) return std::nullopt;
  return text;
}

/// Guesses the encoding, and returns iconv's name for it, or null for UTF-8.
const char* encoding_of(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE\0\0"sv)) return "UTF-32LE";
  if (bytes.starts_with("\0\0\xFE\xFF"sv)) return "UTF-32BE";
  if (bytes.starts_with("\xFF\xFE")) return "UTF-16LE";
  if (bytes.starts_with("\xFE\xFF")) return "UTF-16BE";
  // Without a mark, UTF-16 shows in the zero half of each ASCII character.
  if (const std::size_t zero = bytes.find('\0');
      zero != bytes.npos && 8 * std::ranges::count(bytes, '\0') >= std::ssize(bytes)) {
    return zero % 2 == 0 ? "UTF-16BE" : "UTF-16LE";
  }
  if (utf8::is_valid(bytes.begin(), bytes.end())) return nullptr;
  // Chinese comes in runs of high bytes, where a Western 'µ' or 'é' stands alone.
  const auto high = [](char a, char b) { return (a & b & 0x80) != 0; };
  return std::ranges::adjacent_find(bytes, high) == bytes.end() ? "WINDOWS-1252" : "GB18030";
}

void unify_line_ends(std::string& text) {
  if (text.find('\r') == std::string::npos) return;
  std::size_t kept = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\r' && text[at + 1] == '\n') continue;
    text[kept++] = text[at] == '\r' ? '\n' : text[at];
  }
  text.resize(kept);
}

}  // namespace

std::string read_bytes(const std::string& path, Bytes limit) {
  const Descriptor file(path, O_RDONLY);
  struct stat status{};
  if (file.get() < 0 || ::fstat(file.get(), &status) != 0) fail_to("read", path);
  const auto check = [&](Bytes size) {
    if (size <= limit) return;
    fail_at(path, 0, fmt::format("the file is larger than the limit of {}", format_size(limit)));
  };
  check(status.st_size);

  std::string bytes;
  bytes.reserve(status.st_size);
  std::array<char, 16384> buffer{};
  while (true) {
    const ssize_t got = ::read(file.get(), buffer.data(), buffer.size());
    if (got == 0) return bytes;
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) fail_to("read", path);
    check(bytes.size() + got);
    bytes.append(buffer.data(), got);
  }
}

std::string decode(std::string bytes, std::string_view name_in_errors, bool* converted) {
  const char* encoding = encoding_of(bytes);
  if (converted != nullptr) *converted = encoding != nullptr;
  if (encoding != nullptr && bytes.size() > largest_converted_file) {
    fail_at(name_in_errors, 0,
            fmt::format("the file is larger than the limit of {} for {}; save it as UTF-8",
                        format_size(largest_converted_file), encoding));
  }
  std::optional<std::string> text = encoding ? convert(bytes, encoding) : std::move(bytes);
  if (!text || text->find('\0') != std::string::npos ||
      (encoding && !utf8::is_valid(text->begin(), text->end()))) {
    fail_at(name_in_errors, 0, "this is not a text file; save it as UTF-8");
  }
  constexpr std::string_view mark = "\uFEFF";
  if (text->starts_with(mark)) text->erase(0, mark.size());
  if (text->starts_with("```")) {
    fail_at(name_in_errors, 1, "this is a Markdown fence; remove the lines that start with ```");
  }
  unify_line_ends(*text);
  return std::move(*text);
}

std::string read_file(const std::string& path, Bytes limit) {
  return decode(read_bytes(path, limit), path);
}

void write_atomically(const std::string& path, std::string_view contents) {
  struct stat old{};
  const bool exists = ::stat(path.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) {
    // A pipe or a terminal cannot be replaced, only written to.
    const Descriptor stream(path, O_WRONLY);
    if (stream.get() < 0 || !write_all(stream.get(), contents)) fail_to("write", path);
    return;
  }
  if (exists && ::access(path.c_str(), W_OK) != 0) fail_to("write", path);

  // A symbolic link stays, and the file behind it is replaced.
  std::error_code error;
  std::filesystem::path target = std::filesystem::canonical(path, error);
  if (error) target = path;
  static std::atomic<unsigned> serial;
  const std::string draft =
      target.parent_path() / fmt::format(".plait-{}-{}.tmp", ::getpid(), serial++);

  const Descriptor file(draft, O_WRONLY | O_CREAT | O_EXCL);
  if (file.get() < 0) fail_to("write", path);
  if ((exists && ::fchmod(file.get(), old.st_mode & 0777) != 0) ||
      !write_all(file.get(), contents) || ::fsync(file.get()) != 0 ||
      ::rename(draft.c_str(), target.c_str()) != 0) {
    const int cause = errno;
    ::unlink(draft.c_str());
    fail_to("write", path, cause);
  }
}

std::string located(std::string_view file, int line, std::string_view cause) {
  if (line <= 0) return fmt::format("{}: {}", printable(file), cause);
  return fmt::format("{}:{}: {}", printable(file), line, cause);
}

void fail_at(std::string_view file, int line, std::string_view cause) {
  throw InputError(located(file, line, cause));
}

}  // namespace plait::text

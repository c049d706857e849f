// The job's socket. It is in Linux's abstract namespace, so that it leaves no file behind, and each
// end hangs up on a peer that belongs to another user.
#pragma once

#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "virtual_cann/protocol/codec.hpp"
#include "virtual_cann/protocol/messages.hpp"

namespace plait::cann {

/// An open file descriptor, or none.
class File {
 public:
  explicit File(int descriptor = -1) : descriptor_(descriptor) {}
  File(File&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  File& operator=(File&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~File();

  int get() const { return descriptor_; }
  explicit operator bool() const { return descriptor_ >= 0; }

 private:
  int descriptor_;
};

/// Throws a Refusal that names `action` and errno.
[[noreturn]] void fail_system_call(std::string_view action);
/// Likewise after mmap. If address space has run out, it names the limit.
[[noreturn]] void fail_to_map(std::string_view process, Bytes size);

/// A name that no other job has, and that nobody can guess.
std::string new_job_name();
/// No file if somebody listens there already.
File listen_as(const std::string& job);
/// No file if nobody listens there.
File connect_to(const std::string& job);
/// No file if the caller has gone, or belongs to another user.
File accept_from(const File& listener);

template <class Body>
void append_frame(std::string& bytes, Envelope envelope, const Body& body) {
  const std::size_t start = bytes.size();
  encode(bytes, envelope);
  encode(bytes, body);
  envelope.size = static_cast<std::uint32_t>(bytes.size() - start - sizeof envelope);
  std::memcpy(&bytes[start], &envelope, sizeof envelope);
}

struct Frame {
  Envelope envelope;
  /// Valid until the next `receive`.
  std::string_view body;
};

/// One thread may send while another receives.
class Socket {
 public:
  explicit Socket(File file = File{}) : file_(std::move(file)) {}

  /// False if the peer has gone.
  bool send(std::string_view bytes, int attached_descriptor = -1) const;
  /// Blocks until more bytes have come. False if the peer has gone.
  bool receive();
  /// The next frame that has come whole.
  std::optional<Frame> next();
  File take_attachment() { return std::move(attachment_); }
  int descriptor() const { return file_.get(); }

 private:
  File file_;
  File attachment_;
  std::string received_;
  std::size_t consumed_ = 0;
};

}  // namespace plait::cann

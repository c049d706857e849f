#include "virtual_cann/protocol/socket.hpp"

#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <random>
#include <system_error>

namespace plait::cann {
namespace {

struct SocketName {
  sockaddr_un address{.sun_family = AF_UNIX};
  socklen_t length = 0;

  explicit SocketName(const std::string& job) {
    const std::string name = fmt::format("plait-{}-{}", geteuid(), job);
    if (name.size() >= sizeof address.sun_path) {
      refuse(Status::bad_argument, "'{}' is not the name of a job", job);
    }
    name.copy(&address.sun_path[1], name.size());
    length = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + name.size());
  }
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address); }
};

File new_socket() {
  File made(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!made) fail_system_call("make a socket");
  return made;
}

bool peer_is_this_user(const File& connected) {
  ucred peer{};
  socklen_t length = sizeof peer;
  return getsockopt(connected.get(), SOL_SOCKET, SO_PEERCRED, &peer, &length) == 0 &&
         peer.uid == geteuid();
}

struct alignas(cmsghdr) RoomForDescriptor {
  std::array<char, CMSG_SPACE(sizeof(int))> bytes{};

  void lend_to(msghdr& message) {
    message.msg_control = bytes.data();
    message.msg_controllen = bytes.size();
  }
};

}  // namespace

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

void fail_system_call(std::string_view action) {
  const int error = errno;
  refuse(error == ENOMEM ? Status::out_of_memory : Status::internal, "cannot {}: {}", action,
         std::generic_category().message(error));
}

void fail_to_map(std::string_view process, Bytes size) {
  if (errno != ENOMEM) fail_system_call(fmt::format("map device memory into {}", process));
  rlimit space{};
  getrlimit(RLIMIT_AS, &space);
  const std::string limit = space.rlim_cur == RLIM_INFINITY
                                ? "vm.max_map_count or the processor's address space"
                                : fmt::format("`ulimit -v`, which is {} KiB", space.rlim_cur / KiB);
  refuse(Status::out_of_memory,
         "no address space is left for {} bytes of device memory in {}. The limit is {}. Each rank "
         "of each communicator takes twice HCCL_BUFFSIZE, so lower that or raise the limit",
         size, process, limit);
}

std::string new_job_name() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
}

File listen_as(const std::string& job) {
  const SocketName name(job);
  File listener = new_socket();
  if (bind(listener.get(), name.get(), name.length) != 0) {
    if (errno == EADDRINUSE) return File{};
    fail_system_call("name the simulator's socket");
  }
  if (listen(listener.get(), SOMAXCONN) != 0) fail_system_call("listen for the job's processes");
  return listener;
}

File connect_to(const std::string& job) {
  const SocketName name(job);
  File connected = new_socket();
  if (TEMP_FAILURE_RETRY(connect(connected.get(), name.get(), name.length)) != 0) return File{};
  if (!peer_is_this_user(connected)) {
    refuse(Status::unavailable, "the socket of job {} belongs to another user", job);
  }
  return connected;
}

File accept_from(const File& listener) {
  File accepted(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (!accepted && (errno == EMFILE || errno == ENFILE)) fail_system_call("accept a process");
  return accepted && peer_is_this_user(accepted) ? std::move(accepted) : File{};
}

bool Socket::send(std::string_view bytes, int attached_descriptor) const {
  while (!bytes.empty()) {
    iovec part{const_cast<char*>(bytes.data()), bytes.size()};
    msghdr message{.msg_iov = &part, .msg_iovlen = 1};
    RoomForDescriptor room;
    if (attached_descriptor >= 0) {
      room.lend_to(message);
      cmsghdr* header = CMSG_FIRSTHDR(&message);
      header->cmsg_level = SOL_SOCKET;
      header->cmsg_type = SCM_RIGHTS;
      header->cmsg_len = CMSG_LEN(sizeof(int));
      std::memcpy(CMSG_DATA(header), &attached_descriptor, sizeof(int));
    }
    const auto sent = TEMP_FAILURE_RETRY(sendmsg(file_.get(), &message, MSG_NOSIGNAL));
    if (sent < 0) return false;
    bytes.remove_prefix(static_cast<std::size_t>(sent));
    attached_descriptor = -1;
  }
  return true;
}

bool Socket::receive() {
  received_.erase(0, std::exchange(consumed_, 0));
  std::array<char, 32768> chunk;
  iovec part{chunk.data(), chunk.size()};
  msghdr message{.msg_iov = &part, .msg_iovlen = 1};
  RoomForDescriptor room;
  room.lend_to(message);
  const auto length = TEMP_FAILURE_RETRY(recvmsg(file_.get(), &message, MSG_CMSG_CLOEXEC));
  if (length <= 0) return false;
  if (const cmsghdr* header = CMSG_FIRSTHDR(&message)) {
    int descriptor = -1;
    std::memcpy(&descriptor, CMSG_DATA(header), sizeof descriptor);
    attachment_ = File(descriptor);
  }
  received_.append(chunk.data(), static_cast<std::size_t>(length));
  return true;
}

std::optional<Frame> Socket::next() {
  std::string_view rest = std::string_view(received_).substr(consumed_);
  if (rest.size() < sizeof(Envelope)) return std::nullopt;
  Envelope envelope;
  decode(rest, envelope);
  if (rest.size() < envelope.size) return std::nullopt;
  consumed_ += sizeof envelope + envelope.size;
  return Frame{envelope, rest.substr(0, envelope.size)};
}

}  // namespace plait::cann

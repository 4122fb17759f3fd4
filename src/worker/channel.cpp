#include "worker/channel.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cstdint>
#include <cstring>

#include "util/error.hpp"

namespace kettlecorn {
namespace {

constexpr size_t kHeaderBytes = sizeof(uint32_t);
constexpr size_t kMaxMessageBytes = 64 << 20;
constexpr size_t kMaxDescriptors = 16;

struct alignas(cmsghdr) Control {
  std::array<char, CMSG_SPACE(kMaxDescriptors * sizeof(int))> bytes{};
};

}  // namespace

Channel::Channel(Fd& other_end) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) throw_errno("cannot make a socket pair");
  socket_ = Fd(ends[0]);
  other_end = Fd(ends[1]);
}

short Channel::events() const { return sent_ < outgoing_.size() ? POLLIN | POLLOUT : POLLIN; }

void Channel::send(std::string_view text, std::vector<int> descriptors) {
  if (descriptors.size() > kMaxDescriptors) throw InternalError("too many descriptors for one message");
  const auto size = static_cast<uint32_t>(text.size());
  outgoing_.assign(reinterpret_cast<const char*>(&size), kHeaderBytes).append(text);
  sent_ = 0;
  outgoing_descriptors_ = std::move(descriptors);
  write_some();
}

void Channel::write_some() {
  if (sent_ == outgoing_.size()) return;
  iovec data{outgoing_.data() + sent_, outgoing_.size() - sent_};
  msghdr header{.msg_iov = &data, .msg_iovlen = 1};
  Control control;
  if (const size_t bytes = outgoing_descriptors_.size() * sizeof(int); bytes > 0) {
    header.msg_control = control.bytes.data();
    header.msg_controllen = CMSG_SPACE(bytes);
    cmsghdr* rights = CMSG_FIRSTHDR(&header);
    *rights = {.cmsg_len = CMSG_LEN(bytes), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(CMSG_DATA(rights), outgoing_descriptors_.data(), bytes);
  }
  const ssize_t count = ::sendmsg(fd(), &header, MSG_DONTWAIT | MSG_NOSIGNAL);
  if (count <= 0) return;  // a closed socket shows when reading
  sent_ += count;
  outgoing_descriptors_.clear();
}

bool Channel::pump() {
  write_some();
  std::array<char, 1 << 16> chunk;  // NOLINT(cppcoreguidelines-pro-type-member-init): filled by the call
  iovec data{chunk.data(), chunk.size()};
  Control control;
  msghdr header{
      .msg_iov = &data, .msg_iovlen = 1, .msg_control = control.bytes.data(), .msg_controllen = control.bytes.size()};
  const ssize_t count = ::recvmsg(fd(), &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  if (count <= 0) return count < 0 && (errno == EAGAIN || errno == EINTR);
  incoming_.append(chunk.data(), count);
  const cmsghdr* rights = CMSG_FIRSTHDR(&header);
  if (rights == nullptr || rights->cmsg_type != SCM_RIGHTS) return true;
  for (size_t offset = 0; CMSG_LEN(offset) < rights->cmsg_len; offset += sizeof(int)) {
    int number = -1;
    std::memcpy(&number, CMSG_DATA(rights) + offset, sizeof number);
    Fd received(number);
    if (incoming_descriptors_.size() < kMaxDescriptors) incoming_descriptors_.push_back(std::move(received));
  }
  return true;
}

size_t Channel::announced_size() const {
  uint32_t size = 0;
  if (incoming_.size() >= kHeaderBytes) std::memcpy(&size, incoming_.data(), kHeaderBytes);
  return size;
}

bool Channel::overflowed() const { return announced_size() > kMaxMessageBytes; }

std::optional<Message> Channel::take() {
  const size_t size = announced_size();
  if (incoming_.size() < kHeaderBytes + size) return std::nullopt;
  Message message{incoming_.substr(kHeaderBytes, size), std::exchange(incoming_descriptors_, {})};
  incoming_ = incoming_.substr(kHeaderBytes + size);
  return message;
}

}  // namespace kettlecorn

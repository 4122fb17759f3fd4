#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "util/fd.hpp"

namespace kettlecorn {

struct Message {
  std::string text;
  std::vector<Fd> descriptors;
};

// One end of a local socket that carries messages: four bytes of length, then JSON, with descriptors attached. It never
// blocks, since the other end may be hostile: poll fd(), then call pump().
class Channel {
 public:
  // Also makes the other end, for the process to be started.
  explicit Channel(Fd& other_end);

  int fd() const { return socket_.get(); }
  short events() const;

  // One message at a time. The descriptors must stay open until it has gone.
  void send(std::string_view text, std::vector<int> descriptors = {});
  // Moves what can be moved in both directions. False once the other end has closed.
  bool pump();
  std::optional<Message> take();
  // The other end announced a message beyond the limit.
  bool overflowed() const;

 private:
  void write_some();
  size_t announced_size() const;

  Fd socket_;
  std::string outgoing_;
  size_t sent_ = 0;
  std::vector<int> outgoing_descriptors_;
  std::string incoming_;
  std::vector<Fd> incoming_descriptors_;
};

}  // namespace kettlecorn

#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "util/clock.hpp"

namespace kettlecorn {

// Progress, rate and time left on standard error: one line that is redrawn on a terminal, and a line every half minute
// in a log. Thread-safe.
class StatusLine {
 public:
  // What one thread is working on. The line names the item that has been in one stage longest.
  class Item {
   public:
    Item(StatusLine& line, std::string name);
    Item(const Item&) = delete;
    Item& operator=(const Item&) = delete;
    ~Item();

    // Of this thread's item, if it has one.
    static void enter(std::string stage);

   private:
    friend class StatusLine;

    StatusLine* line_;
    std::string name_;
    std::string stage_;
    Stopwatch in_stage_;
  };

  // The line reads "12/40 <items>, 9 <successes>, 1.5/s, 19s left".
  StatusLine(std::string items, std::string successes);
  StatusLine(const StatusLine&) = delete;
  StatusLine& operator=(const StatusLine&) = delete;
  ~StatusLine();

  void expect(int64_t total, bool exact = true);
  // An item that was `reused` from an earlier run does not count towards the rate.
  void advance(bool success, bool reused);
  // Prints a message as one line above the status.
  void note(std::string_view message);
  // Prints a result on standard output, without tangling it with the status on a terminal.
  void print(std::string_view text);

 private:
  std::string text() const;
  std::string awaited() const;
  void tick();

  const std::string items_;
  const std::string successes_;
  const bool terminal_;
  const Stopwatch watch_;
  int64_t total_ = 0;
  bool exact_ = false;
  int64_t done_ = 0;
  int64_t succeeded_ = 0;
  int64_t reused_ = 0;
  bool ended_ = false;
  std::vector<const Item*> in_flight_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::thread ticker_;
};

}  // namespace kettlecorn

#include "util/status_line.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "util/console.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace kettlecorn {
namespace {

bool can_redraw() {
  const char* kind = std::getenv("TERM");
  return ::isatty(STDERR_FILENO) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

size_t terminal_width() {
  winsize size{};
  return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

void show(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

thread_local StatusLine::Item* item_of_thread = nullptr;

}  // namespace

StatusLine::Item::Item(StatusLine& line, std::string name) : line_(&line), name_(std::move(name)) {
  const std::scoped_lock lock(line.mutex_);
  line.in_flight_.push_back(this);
  item_of_thread = this;
}

StatusLine::Item::~Item() {
  const std::scoped_lock lock(line_->mutex_);
  std::erase(line_->in_flight_, this);
  item_of_thread = nullptr;
}

void StatusLine::Item::enter(std::string stage) {
  if (item_of_thread == nullptr) return;
  const std::scoped_lock lock(item_of_thread->line_->mutex_);
  item_of_thread->stage_ = std::move(stage);
  item_of_thread->in_stage_ = {};
}

StatusLine::StatusLine(std::string items, std::string successes)
    : items_(std::move(items)),
      successes_(std::move(successes)),
      terminal_(can_redraw()),
      ticker_([this] { tick(); }) {}

StatusLine::~StatusLine() {
  {
    const std::scoped_lock lock(mutex_);
    ended_ = true;
  }
  wake_.notify_all();
  ticker_.join();
  if (terminal_) erase_terminal_line();
  if (done_ == 0) return;
  const std::string reused = reused_ > 0 ? fmt::format(", {} of them from the store", reused_) : "";
  show(fmt::format("{}/{} {} in {}{}\n", done_, total_, items_, format_duration(watch_.seconds()), reused));
}

void StatusLine::expect(int64_t total, bool exact) {
  const std::scoped_lock lock(mutex_);
  total_ = total;
  exact_ = exact;
}

void StatusLine::advance(bool success, bool reused) {
  const std::scoped_lock lock(mutex_);
  ++done_;
  succeeded_ += success ? 1 : 0;
  reused_ += reused ? 1 : 0;
}

void StatusLine::note(std::string_view message) {
  const std::scoped_lock lock(mutex_);
  if (terminal_) erase_terminal_line();
  show(fmt::format("kettlecorn: {}\n", shorten(one_line(message), 600)));
}

void StatusLine::print(std::string_view text) {
  const std::scoped_lock lock(mutex_);
  if (terminal_) erase_terminal_line();
  std::fwrite(text.data(), 1, text.size(), stdout);
  std::fflush(stdout);
}

std::string StatusLine::text() const {
  if (total_ == 0) return fmt::format("looking for {}, {}", items_, format_duration(watch_.seconds()));
  std::string line = fmt::format("{}/{}{} {}, {} {}", done_, exact_ ? "" : "~", total_, items_, succeeded_, successes_);
  if (done_ == reused_) return line + awaited();
  const double rate = static_cast<double>(done_ - reused_) / watch_.seconds();
  return fmt::format("{}, {:.2f}/s, {} left{}", line, rate, format_duration(static_cast<double>(total_ - done_) / rate),
                     awaited());
}

std::string StatusLine::awaited() const {
  const auto seconds = [](const Item* item) { return item->stage_.empty() ? 0 : item->in_stage_.seconds(); };
  const auto longest = std::ranges::max_element(in_flight_, {}, seconds);
  if (longest == in_flight_.end() || (*longest)->stage_.empty()) return "";
  return fmt::format("; {} {} for {}", (*longest)->stage_, shorten(one_line((*longest)->name_), 60),
                     format_duration(seconds(*longest)));
}

void StatusLine::tick() {
  std::unique_lock lock(mutex_);
  std::chrono::milliseconds pause(terminal_ ? 250 : 10'000);
  while (!wake_.wait_for(lock, pause, [this] { return ended_; })) {
    if (terminal_) erase_terminal_line();
    show(terminal_ ? text().substr(0, terminal_width() - 1) : text() + "\n");
    if (!terminal_) pause = std::chrono::seconds(30);
  }
}

}  // namespace kettlecorn

#include "judge/ranks/merge_traces.hpp"

#include <algorithm>
#include <deque>

namespace kettlecorn {
namespace {

using Event = Trace::Event;

// Gives every rank's memory numbers of its own, and each channel one for all.
class Numbering {
 public:
  explicit Numbering(const std::vector<Trace>& ranks) {
    std::map<std::string, int> by_name;
    for (size_t rank = 0; rank < ranks.size(); ++rank) {
      for (const auto& [name, memory] : ranks[rank].channels) {
        numbers_[{rank, memory}] = by_name.try_emplace(name, by_name.size()).first->second;
      }
    }
    channels_ = static_cast<int>(by_name.size());
  }

  int operator()(size_t rank, int memory) {
    return numbers_.try_emplace({rank, memory}, channels_ + numbers_.size()).first->second;
  }
  bool is_channel(int number) const { return number < channels_; }

 private:
  std::map<std::pair<size_t, int>, int> numbers_;
  int channels_ = 0;
};

// In a merged trace one rank's join would seem to cover another's streams. So joins are removed, and the work that they
// covered counts as on the main stream.
std::deque<Event> without_joins(const std::vector<Event>& events) {
  std::deque<Event> kept;
  bool joined = false;
  for (auto event = events.rbegin(); event != events.rend(); ++event) {
    joined |= event->kind == Event::Kind::Join;
    if (event->kind == Event::Kind::Join) continue;
    kept.push_front(*event);
    kept.front().side_stream &= !joined;
  }
  return kept;
}

}  // namespace

Trace merge_traces(std::vector<Trace> ranks) {
  if (ranks.size() == 1) return std::move(ranks.front());
  Numbering number(ranks);
  Trace merged{.complete = std::ranges::all_of(ranks, &Trace::complete)};
  std::vector<std::deque<Event>> queues;
  std::map<int, std::map<size_t, int>> writes_to_come;  // for each channel, by rank
  for (size_t rank = 0; rank < ranks.size(); ++rank) {
    const Trace& trace = ranks[rank];
    for (Event& event : queues.emplace_back(without_joins(trace.events))) {
      for (int& memory : event.reads) memory = number(rank, memory);
      for (Trace::Write& write : event.writes) {
        write.memory = number(rank, write.memory);
        if (number.is_channel(write.memory)) ++writes_to_come[write.memory][rank];
      }
      for (auto& [output, share] : event.resembles) output += merged.outputs.size();
    }
    for (const int memory : trace.inputs) merged.inputs.push_back(number(rank, memory));
    for (const int memory : trace.outputs) merged.outputs.push_back(number(rank, memory));
  }

  const auto is_ready = [&](size_t rank) {
    return !queues[rank].empty() && std::ranges::none_of(queues[rank].front().reads, [&](int memory) {
      return number.is_channel(memory) && std::ranges::any_of(writes_to_come[memory], [&](const auto& entry) {
               return entry.first != rank && entry.second > 0;
             });
    });
  };
  const auto take = [&](size_t rank) {
    for (const Trace::Write& write : queues[rank].front().writes) {
      if (number.is_channel(write.memory)) --writes_to_come[write.memory][rank];
    }
    merged.events.push_back(std::move(queues[rank].front()));
    queues[rank].pop_front();
  };
  while (!std::ranges::all_of(queues, &std::deque<Event>::empty)) {
    const size_t before = merged.events.size();
    for (size_t rank = 0; rank < queues.size(); ++rank) {
      while (is_ready(rank)) take(rank);
    }
    // With symmetric memory every rank waits for the others' writes, so each then advances by one event.
    for (size_t rank = 0, stuck = merged.events.size() == before ? queues.size() : 0; rank < stuck; ++rank) {
      if (!queues[rank].empty()) take(rank);
    }
  }
  return merged;
}

}  // namespace kettlecorn

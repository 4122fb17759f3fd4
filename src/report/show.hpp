// What became of a build's class, or of the answers to an eval's or an audit's task.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "run/verdict_log.hpp"

namespace kettlecorn {

struct ShowOptions {
  std::string name;
  std::string within;  // a part of the match's place
  int64_t nth = 0;     // from 1; 0 takes every match
  bool task = false;
  bool candidate = false;
  bool json = false;
  bool to_terminal = false;
};

// Throws a UserError, with the nearest names, if nothing matches.
std::string show(StoreSnapshot& store, RunKind kind, const ShowOptions& options);

struct Shown {
  std::string name;
  std::vector<std::pair<std::string, std::string>> facts;
  std::string json;
  std::optional<std::string> task;
  std::optional<std::string> candidate;
};

struct Findings {
  const char* noun = "";
  bool finished = false;
  // Each match's place, and how to learn the rest of it.
  std::vector<std::pair<std::string, std::function<Shown()>>> matches;
  // If there is none:
  std::vector<std::string> near_misses;
  std::string advice;
};

inline constexpr size_t kNearMisses = 5;

Findings find_classes(StoreSnapshot& store, const std::string& name);
Findings find_answers(StoreSnapshot& store, RunKind kind, const std::string& name);

}  // namespace kettlecorn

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
  std::string within;  // a part of the match's location
  int64_t nth = 0;     // from 1; 0 takes every match
  bool task = false;
  bool candidate = false;
  bool json = false;
  bool to_terminal = false;
};

// Throws a UserError, with the nearest names, if nothing matches.
std::string show(StoreSnapshot& store, RunKind kind, const ShowOptions& options);

struct MatchDetails {
  std::string name;
  std::vector<std::pair<std::string, std::string>> facts;
  std::string json;
  std::optional<std::string> task;
  std::optional<std::string> candidate;
};

struct Lookup {
  const char* noun = "";
  bool finished = false;
  // Each match's location, and what reads its details from the store.
  std::vector<std::pair<std::string, std::function<MatchDetails()>>> matches;
  // If there is none:
  std::vector<std::string> near_misses;
  std::string advice;
};

inline constexpr size_t kNearMisses = 5;

Lookup find_classes(StoreSnapshot& store, const std::string& name);
Lookup find_answers(StoreSnapshot& store, RunKind kind, const std::string& name);

}  // namespace kettlecorn

#include "report/show.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "report/near_misses.hpp"
#include "util/console.hpp"
#include "util/error.hpp"
#include "util/text.hpp"
#include "util/typed_json.hpp"

namespace kettlecorn {
namespace {

constexpr size_t kMatchesShown = 20;
constexpr size_t kLabelWidth = 12;

[[noreturn]] void refuse(const std::string& message) { throw UserError(printable(message)); }

[[noreturn]] void refuse_name(const Lookup& found, const fs::path& folder, const std::string& name) {
  std::string message = fmt::format("{} has no {} named {}", folder.string(), found.noun, name);
  if (!found.finished) message += " yet: the run has not finished";
  if (!found.near_misses.empty()) message += fmt::format("; did you mean {}?", join(found.near_misses, ", "));
  refuse(found.advice.empty() ? message : fmt::format("{} ({})", message, found.advice));
}

void narrow(Lookup& found, const ShowOptions& options) {
  const std::string first = found.matches.front().first;
  std::erase_if(found.matches, [&](const auto& match) { return !contains(match.first, options.within); });
  if (found.matches.empty())
    refuse(fmt::format("no {} is in {}; there is one in {}", options.name, options.within, first));
  if (options.nth > std::ssize(found.matches)) {
    refuse(
        fmt::format("--nth is {}, but the matches of {} end at {}", options.nth, options.name, found.matches.size()));
  }
  if (options.nth > 0) found.matches = {found.matches[options.nth - 1]};
}

// A value's later lines are indented, so that none can pass for a line of ours.
std::string describe(const MatchDetails& details) {
  std::string text = printable(details.name) + '\n';
  for (const auto& [label, value] : details.facts) {
    if (value.empty()) continue;
    const std::string shown = replace_all(printable(trim(value), true), "\n", "\n" + std::string(kLabelWidth + 2, ' '));
    text += fmt::format("  {:<{}}{}\n", label, kLabelWidth, shown);
  }
  return text;
}

std::string describe_all(const Lookup& found) {
  const size_t count = found.matches.size();
  std::vector<std::string> parts;
  parts.reserve(kMatchesShown + 2);
  for (size_t i = 0; i < std::min(count, kMatchesShown); ++i) {
    parts.push_back((count > 1 ? fmt::format("[{} of {}] ", i + 1, count) : "") + describe(found.matches[i].second()));
  }
  if (count > kMatchesShown) {
    parts.push_back(
        fmt::format("and {} more: choose with --in or --nth, or see all with --json\n", count - kMatchesShown));
  }
  if (!found.finished) parts.emplace_back("The run has not finished: it is still going, or was interrupted.\n");
  return join(parts, "\n");
}

std::string json_lines(const Lookup& found, const ShowOptions& options) {
  std::string lines;
  for (const auto& [location, read_details] : found.matches) {
    const MatchDetails details = read_details();
    Json line = Json::parse(details.json);
    line["finished"] = found.finished;
    if (options.task) line["task_code"] = json_of(details.task);
    if (options.candidate) line["candidate_code"] = json_of(details.candidate);
    lines += line.dump(-1, ' ', true, Json::error_handler_t::replace) + '\n';  // ASCII, so safe on a terminal
  }
  return lines;
}

// Into a file or a pipe, one piece of code goes byte for byte, so that it can be run.
std::string print_code(const Lookup& found, const ShowOptions& options) {
  const MatchDetails details = found.matches.front().second();
  const auto has_other_code = [&](const auto& match) {
    const MatchDetails other = match.second();
    return (options.task && other.task != details.task) || (options.candidate && other.candidate != details.candidate);
  };
  if (std::ranges::any_of(found.matches, has_other_code)) {
    refuse(fmt::format("{} has {} matches, such as in {} and in {}: choose one with --in TEXT or --nth N", options.name,
                       found.matches.size(), found.matches[0].first, found.matches[1].first));
  }
  if (options.task && !details.task) refuse(fmt::format("{} was dropped before it had a task", details.name));
  if (options.candidate && !details.candidate)
    refuse(fmt::format("{} was dropped before it had a candidate", details.name));
  if (options.task && options.candidate) {
    return printable(fmt::format("# ---- task ----\n{}\n# ---- candidate ----\n{}", *details.task, *details.candidate),
                     true);
  }
  const std::string& code = options.task ? *details.task : *details.candidate;
  return options.to_terminal ? printable(code, true) : code;
}

}  // namespace

std::string show(StoreSnapshot& store, RunKind kind, const ShowOptions& options) {
  if (options.name.empty()) throw UserError("the name is empty");
  Lookup found = kind == RunKind::Build ? find_classes(store, options.name) : find_answers(store, kind, options.name);
  if (found.matches.empty()) refuse_name(found, store.folder(), options.name);
  narrow(found, options);
  if (options.json) return json_lines(found, options);
  return options.task || options.candidate ? print_code(found, options) : describe_all(found);
}

}  // namespace kettlecorn

// Looks a name up in a run, and describes each match as text and as JSON.
#include <fmt/core.h>

#include <algorithm>
#include <memory>

#include "report/build_log.hpp"
#include "report/near_misses.hpp"
#include "report/show.hpp"
#include "util/text.hpp"
#include "util/typed_json.hpp"
#include "util/units.hpp"

namespace kettlecorn {
namespace {

constexpr size_t kShortestId = 6;

std::string file_of(const LoggedClass& found) {
  return found.line > 0 ? fmt::format("{}:{}", found.path, found.line) : found.path;
}

std::string location_of(const LoggedBuild& build, const LoggedClass& found) {
  return build.sources[found.source_index].name() + "/" + file_of(found);
}

std::string row_of(const LoggedClass& row) { return row.uuid ? fmt::format("row {}", *row.uuid) : "a row so far"; }

std::string describe_pair(const LoggedClass& found) {
  if (found.verified_on.empty()) return "";
  return fmt::format("on {}, {}, {}{}{}", found.verified_on, found.pure ? "pure" : "leaves some work to PyTorch",
                     found.dynamic ? "at two shapes" : "at one shape",
                     found.max_error ? fmt::format(", largest error {:.2g}", *found.max_error) : "",
                     found.speedup ? fmt::format(", speedup {:.2f}x", *found.speedup) : "");
}

Json identify(const LoggedBuild& build, const LoggedClass& found) {
  return {{"name", found.name}, {"repo_name", build.sources[found.source_index].name()}, {"source_path", found.path},
          {"line", found.line}, {"id", found.id.empty() ? Json() : Json(found.id)},      {"uuid", json_of(found.uuid)}};
}

Json class_to_json(const LoggedBuild& build, const LoggedClass& found, const ClassCode& code) {
  const bool verified = !found.verified_on.empty();
  Json json = identify(build, found);
  json.update({{"reason", found.drop ? Json(to_string(found.drop->reason)) : Json()},
               {"stage", found.drop ? Json(kBuildStages.of(found.stage())) : Json()},
               {"message", found.drop ? Json(found.drop->message) : Json()},
               {"kept", found.kept ? identify(build, build.classes[*found.kept]) : Json()},
               {"licenses", found.licenses},
               {"ops", code.ops},
               {"generator", code.candidate ? Json(code.generator) : Json()},
               {"families", code.families},
               {"fallback_cause", code.fallback_cause.empty() ? Json() : Json(code.fallback_cause)},
               {"verified_on", verified ? Json(found.verified_on) : Json()},
               {"pure", verified ? Json(found.pure) : Json()},
               {"dynamic", verified ? Json(found.dynamic) : Json()},
               {"max_error", json_of(found.max_error)},
               {"speedup", json_of(found.speedup)}});
  return json;
}

MatchDetails describe_class(StoreSnapshot& store, const LoggedBuild& build, size_t index) {
  const LoggedClass& found = build.classes[index];
  const LoggedSource& source = build.sources[found.source_index];
  const ClassCode code = logged_code(store, found);
  MatchDetails details = {.name = fmt::format("{} in {} of {}", found.name, file_of(found), source.name()),
                          .json = dump_json(class_to_json(build, found, code)),
                          .task = code.task,
                          .candidate = code.candidate};
  auto& facts = details.facts;
  if (const auto& drop = found.drop) {
    facts = {{"outcome", fmt::format("dropped in {}: {}", kBuildStages.of(found.stage()), to_string(drop->reason))},
             {"meaning", std::string(meaning_of(drop->reason))},
             {"message", drop->message}};
  } else {
    facts = {{"outcome", row_of(found) + (found.uuid ? " of the dataset" : "; duplicates are dropped at the end")}};
  }
  if (found.kept) {
    const LoggedClass& kept = build.classes[*found.kept];
    facts.emplace_back("kept",
                       fmt::format("{}: {} in {}, id {}", row_of(kept), kept.name, location_of(build, kept), kept.id));
  }
  const auto twins = std::ranges::count(build.classes, std::optional(index), &LoggedClass::kept);
  facts.insert(facts.end(),
               {{"duplicates", twins > 0 ? fmt::format("{} dropped in its favour", twins) : ""},
                {"verified", describe_pair(found)},
                {"generator", code.generator},
                {"not written", code.fallback_cause},
                {"families", join(code.families, ", ")},
                {"operators", join(code.ops, ", ")},
                {"licences", found.licenses.empty() && !found.drop ? "none stated" : join(found.licenses, ", ")},
                {"link", source.repo_link},
                {"id", found.id}});
  return details;
}

// Why a class that is in a source may be missing from the ledger.
std::string describe_gaps(const LoggedBuild& build) {
  int64_t unread = 0;
  int64_t skipped = 0;
  for (const LoggedSource& source : build.sources) {
    unread += source.error.empty() ? 0 : 1;
    skipped += std::ssize(source.skipped_files);
  }
  std::vector<std::string> gaps;
  if (unread > 0) gaps.push_back(format_count(unread, "source"));
  if (skipped > 0) gaps.push_back(format_count(skipped, "file"));
  return gaps.empty() ? "" : join(gaps, " and ") + " could not be read: see `kettlecorn report`";
}

MatchDetails describe_answer(StoreSnapshot& store, RunKind kind, const LoggedTask& task, const LoggedAnswer& answer) {
  const Verdict& verdict = answer.verdict;
  Json json = {{"task_id", task.id}, {"level", task.level}, {"problem_id", task.problem}, {"sample_id", answer.sample}};
  json.update(verdict_to_json(verdict));
  const auto& harness = answer.harness;
  return {
      .name = kind == RunKind::Audit ? task.id : fmt::format("{}, sample {}", task.id, answer.sample),
      .facts = {{"status", std::string(kStatuses.of(verdict.status))},
                {"reason", verdict.reason},
                {"message", verdict.message},
                {"notes", join(verdict.notes, "\n")},
                {"speedup", verdict.speedup ? fmt::format("{:.2f}x", *verdict.speedup) : ""},
                {"device", verdict.device + (verdict.shrunk ? ", at a smaller size" : "")},
                {"kernelbench", harness ? fmt::format("{}\n{}", kStatuses.of(harness->status), harness->message) : ""},
                {"answer", verdict.candidate}},
      .json = dump_json(json),
      .task = logged_code(store, kind, task),
      .candidate = logged_code(store, kind, answer)};
}

// "level1/19_ReLU" also goes by "19_ReLU" and "ReLU".
std::vector<std::string_view> task_names(std::string_view id) {
  const std::string_view last = id.substr(id.rfind('/') + 1);
  const size_t digits = last.find_first_not_of("0123456789");
  if (digits == 0 || digits == std::string_view::npos || last[digits] != '_') return {id, last};
  return {id, last, last.substr(digits + 1)};
}

}  // namespace

Lookup find_classes(StoreSnapshot& store, const std::string& name) {
  const auto build = std::make_shared<const LoggedBuild>(read_build_log(store));
  Lookup found = {.noun = "class", .finished = build->finished};
  const auto take = [&](const auto& fits) {
    for (size_t i = 0; i < build->classes.size(); ++i) {
      if (!fits(build->classes[i])) continue;
      found.matches.emplace_back(location_of(*build, build->classes[i]),
                                 [&store, build, i] { return describe_class(store, *build, i); });
    }
    return !found.matches.empty();
  };
  const auto uuid = parse_integer(name);
  if (take([&](const LoggedClass& one) { return one.name == name; }) ||
      take([&](const LoggedClass& one) { return uuid && one.uuid == uuid; }) ||
      take([&](const LoggedClass& one) { return name.size() >= kShortestId && one.id.starts_with(name); })) {
    return found;
  }
  std::vector<std::string_view> names;
  for (const LoggedClass& one : build->classes) names.emplace_back(one.name);
  found.near_misses = near_misses(name, names, kNearMisses);
  found.advice = describe_gaps(*build);
  return found;
}

Lookup find_answers(StoreSnapshot& store, RunKind kind, const std::string& name) {
  const auto run = std::make_shared<const LoggedRun>(read_verdict_log(store, kind));
  Lookup found = {.noun = "judged task", .finished = run->finished};
  std::vector<std::string_view> names;
  for (const LoggedTask& task : run->tasks) {
    const std::vector<std::string_view> aliases = task_names(task.id);
    if (std::ranges::count(aliases, name) == 0 && parse_integer(name) != task.problem) {
      names.push_back(aliases.back());
      continue;
    }
    if (task.expected == 0) found.advice = task.id + " is in the set, but has no answer";
    for (const LoggedAnswer& answer : task.answers) {
      found.matches.emplace_back(fmt::format("{}, sample {}", task.id, answer.sample), [&store, run, &task, &answer] {
        return describe_answer(store, run->kind, task, answer);
      });
    }
  }
  if (found.matches.empty() && found.advice.empty()) found.near_misses = near_misses(name, names, kNearMisses);
  return found;
}

}  // namespace kettlecorn

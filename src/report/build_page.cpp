// What the page says of a build.
#include <algorithm>
#include <map>
#include <mutex>
#include <set>

#include "dataset/summary.hpp"
#include "report/build_log.hpp"
#include "report/page.hpp"
#include "report/report.hpp"
#include "sources/spdx.hpp"
#include "util/text.hpp"
#include "util/typed_json.hpp"
#include "util/units.hpp"

namespace kettlecorn {
namespace {

using Tally = std::map<std::string, int64_t>;

constexpr size_t kExamples = 3;
constexpr size_t kSkippedFilesNamed = 20;
// Duplicates can outnumber the rows many times, so only so many of each reason's classes bring their code.
constexpr size_t kDropsWithCode = 200;

Json ranking_to_json(const Tally& tally) {
  Json entries = Json::array();
  for (const auto& [name, count] : largest_first(tally)) entries.push_back({{"name", name}, {"count", count}});
  return entries;
}

Json describe_sources(const LoggedBuild& build) {
  Json sources = Json::array();
  for (const LoggedSource& source : build.sources) {
    std::vector<std::string> skipped = source.skipped_files;
    skipped.resize(std::min(skipped.size(), kSkippedFilesNamed));
    Json& entry = sources.emplace_back(json_of(source.counts));
    entry.update({{"name", source.name()},
                  {"link", source.repo_link},
                  {"sha", source.sha},
                  {"synthetic", source.synthetic},
                  {"error", source.error},
                  {"skipped", source.skipped_files.size()},
                  {"skipped_files", skipped}});
  }
  return sources;
}

// One class for each of the commonest messages.
std::vector<size_t> choose_examples(const LoggedBuild& build, const std::vector<size_t>& dropped) {
  std::map<std::string_view, std::vector<size_t>> by_message;
  for (const size_t index : dropped) by_message[build.classes[index].drop->message].push_back(index);
  std::vector<std::pair<int64_t, size_t>> ranked;
  ranked.reserve(by_message.size());
  for (const auto& [message, indices] : by_message) ranked.emplace_back(-std::ssize(indices), indices.front());
  std::ranges::sort(ranked);
  std::vector<size_t> examples;
  for (size_t i = 0; i < std::min(ranked.size(), kExamples); ++i) examples.push_back(ranked[i].second);
  return examples;
}

Json describe_reasons(const LoggedBuild& build, std::set<size_t>& with_code) {
  std::map<std::string, std::vector<size_t>> dropped;
  for (size_t index = 0; index < build.classes.size(); ++index) {
    if (const auto& drop = build.classes[index].drop) dropped[to_string(drop->reason)].push_back(index);
  }
  Json reasons = ranking_to_json(build.counts.dropped);
  for (Json& reason : reasons) {
    const std::vector<size_t>& indices = dropped.at(reason.at("name"));
    const std::vector<size_t> examples = choose_examples(build, indices);
    reason["meaning"] = meaning_of(build.classes[indices.front()].drop->reason);
    reason["examples"] = examples;
    with_code.insert(examples.begin(), examples.end());
    with_code.insert(indices.begin(),
                     indices.begin() + static_cast<ptrdiff_t>(std::min(indices.size(), kDropsWithCode)));
  }
  return reasons;
}

Json describe_totals(const LoggedBuild& build) {
  Tally licences;
  Tally missing;
  Tally rows = {{"pure", 0}, {"dynamic", 0}, {"permissive", 0}, {"unlicensed", 0}};
  for (const LoggedClass& found : build.classes) {
    if (found.drop && found.drop->reason == DropReason::MissingImport) ++missing[found.drop->message];
    if (found.drop) continue;
    for (const std::string& licence : found.licenses) ++licences[licence];
    rows["pure"] += found.pure ? 1 : 0;
    rows["dynamic"] += found.dynamic ? 1 : 0;
    rows["permissive"] += is_permissive(found.licenses) ? 1 : 0;
    rows["unlicensed"] += found.licenses.empty() ? 1 : 0;
  }
  return {{"counts", json_of(build.counts)},
          {"rows", rows},
          {"licences", ranking_to_json(licences)},
          {"missing_imports", ranking_to_json(missing)}};
}

Json describe_class(const LoggedClass& found) {
  Json record = {{"name", found.name}, {"source", found.source_index}, {"path", found.path}, {"line", found.line}};
  if (found.drop) {
    record["reason"] = to_string(found.drop->reason);
    record["stage"] = kBuildStages.of(found.stage());
    record["message"] = shorten(found.drop->message, kMessageInIndex);
    if (found.kept) record["kept"] = *found.kept;
    return record;
  }
  record.update({{"id", found.id},
                 {"licences", found.licenses},
                 {"permissive", is_permissive(found.licenses)},
                 {"pure", found.pure},
                 {"dynamic", found.dynamic},
                 {"device", found.verified_on}});
  if (found.uuid) record["uuid"] = *found.uuid;
  if (found.max_error) record["max_error"] = *found.max_error;
  if (found.speedup) record["speedup"] = *found.speedup;
  return record;
}

}  // namespace

Report report_build(StoreSnapshot& store) {
  const LoggedBuild build = read_build_log(store);
  std::set<size_t> with_code;
  Json overview = describe_totals(build);
  overview.update({{"kind", "build"},
                   {"title", title_of(store)},
                   {"finished", build.finished},
                   {"settings", Json::parse(build.settings)},
                   {"sources", describe_sources(build)},
                   {"reasons", describe_reasons(build, with_code)}});

  Tally operators;
  Tally generators;
  std::mutex mutex;
  const Page page(build.classes.size(), [&](size_t index, Json& record, Json& text) {
    const LoggedClass& found = build.classes[index];
    record = describe_class(found);
    if (found.drop) text["message"] = found.drop->message;
    if (found.drop && !with_code.contains(index)) return;
    const ClassCode code = logged_code(store, found);
    if (code.task) text["task"] = *code.task;
    if (code.candidate) text["candidate"] = *code.candidate;
    if (found.drop) return;
    record.update({{"ops", code.ops}, {"generator", code.generator}, {"families", code.families}});
    if (!code.fallback_cause.empty()) record["fallback_cause"] = shorten(code.fallback_cause, kMessageInIndex);
    const std::scoped_lock lock(mutex);
    ++generators[code.generator];
    for (const std::string& name : code.ops) ++operators[name];
  });
  overview["generators"] = generators;
  overview["operators"] = ranking_to_json(operators);
  const auto functions =
      std::ranges::count_if(build.classes, [](const ClassRecord& one) { return is_function_name(one.name); });
  const std::string found = describe_found(build.counts.classes - functions, functions);
  overview.update({{"functions", functions}, {"found", found}});
  return {page.html(overview), found + ", " + format_count(build.counts.rows, "row"), build.finished};
}

}  // namespace kettlecorn

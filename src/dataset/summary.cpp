#include "dataset/summary.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>

#include "store/parquet.hpp"
#include "util/error.hpp"
#include "util/file_format.hpp"
#include "util/table.hpp"
#include "util/text.hpp"
#include "util/typed_json.hpp"
#include "util/units.hpp"

namespace kettlecorn {
namespace {

using Counted = Ledger::Counted;

constexpr size_t kSourcesShown = 20;

// The message of such a drop is the package's name.
Ranking missing_imports(Ledger& ledger) { return largest_first(ledger.count_messages(DropReason::MissingImport)); }

Json to_object(const Ranking& ranking) {
  Json object = Json::object();
  for (const auto& [name, count] : ranking) object[name] = count;
  return object;
}

Json counts_to_json(const Counts& counts) {
  Json json = json_of(counts);
  json["dropped"] = to_object(largest_first(counts.dropped));
  return json;
}

// Functions are counted apart, so that the other figures say what became of the classes.
Json counts_to_json(Ledger& ledger, std::optional<int64_t> source) {
  Json json = counts_to_json(ledger.count(source, Counted::Classes));
  if (const Counts functions = ledger.count(source, Counted::Functions); functions.classes > 0) {
    Json apart = counts_to_json(functions);
    apart.erase("classes");
    json["functions"] = {{"found", functions.classes}};
    json["functions"].update(apart);
  }
  return json;
}

std::vector<std::string> counts_row(const std::string& name, const Counts& counts) {
  std::vector<std::string> row = {shorten(one_line(name), 50)};
  for (const int64_t count :
       {counts.classes, counts.runnable, counts.verified, counts.pure, counts.dynamic, counts.rows}) {
    row.push_back(std::to_string(count));
  }
  return row;
}

std::string describe_ranking(std::string_view title, const Ranking& ranking) {
  std::vector<std::string> parts;
  for (const auto& [name, count] : ranking) parts.push_back(fmt::format("{} {}", one_line(name), count));
  return parts.empty() ? "" : fmt::format("{}: {}\n", title, join(parts, ", "));
}

}  // namespace

Ranking largest_first(const std::map<std::string, int64_t>& counts) {
  Ranking ranking(counts.begin(), counts.end());
  std::ranges::stable_sort(ranking, std::greater(), &Ranking::value_type::second);
  return ranking;
}

std::string describe_found(int64_t classes, int64_t functions) {
  return format_count(classes, "class", "classes") +
         (functions == 0 ? "" : " and " + format_count(functions, "function"));
}

fs::path summary_file(const fs::path& folder) {
  const std::string start = read_start(folder / "summary.json", 256);
  const bool is_ours = start.starts_with("{\n  \"format\": ") && contains(start, "\n  \"runnable\": ");
  return folder / (is_ours || !is_present(folder / "summary.json") ? "summary.json" : "summary.kettlecorn.json");
}

void write_summary(Store& store, Ledger& ledger, const Json& settings) {
  Json head = {{"format", kDatasetFormat}};
  head.update(counts_to_json(ledger, std::nullopt));
  head["generators"] = to_object(largest_first(ledger.count_generators(false)));
  head["missing_imports"] = to_object(missing_imports(ledger));
  head["settings"] = settings;
  const std::string text = dump_json(head, 2);

  // The sources are streamed, one to a line, since there may be a great many.
  const fs::path draft = store.scratch() / "summary.json";
  std::ofstream out(draft);
  out << text.substr(0, text.rfind('\n')) << ",\n  \"sources\": [";
  const char* separator = "\n    ";
  ledger.for_each_source([&](const SourceRecord& source) {
    Json entry = {{"source", source.label},
                  {"repo_name", source.repo_name},
                  {"sha", source.sha},
                  {"repo_link", source.repo_link}};
    entry.update(counts_to_json(ledger, source.number));
    entry["skipped_files"] = ledger.count_skipped_files(source.number);
    entry["error"] = source.error.empty() ? Json() : Json(source.error);
    out << std::exchange(separator, ",\n    ") << dump_json(entry);
  });
  if (!(out << "\n  ]\n}\n").flush()) throw_errno("cannot write " + draft.string());
  store.publish(draft, summary_file(store.folder()).filename());
}

std::string describe_build(Ledger& ledger) {
  Table table = {{"source", "classes", "runnable", "verified", "pure", "dynamic", "rows"}};
  size_t read = 0;
  size_t failed = 0;
  ledger.for_each_source([&](const SourceRecord& source) {
    if (!source.error.empty()) {
      ++failed;
    } else if (++read <= kSourcesShown) {
      table.push_back(counts_row(source.repo_name, ledger.count(source.number, Counted::Classes)));
    }
  });
  const Counts total = ledger.count(std::nullopt, Counted::Classes);
  const Counts functions = ledger.count(std::nullopt, Counted::Functions);
  if (read > kSourcesShown) table.push_back({fmt::format("and {} more", read - kSourcesShown)});
  if (read > 1) table.push_back(counts_row("total", total));
  if (functions.classes > 0) table.push_back(counts_row("and functions", functions));
  Ranking imports = missing_imports(ledger);
  imports.resize(std::min<size_t>(imports.size(), 10));
  return format_table(table) +
         describe_ranking("verified pairs by generator", largest_first(ledger.count_generators(false))) +
         describe_ranking("dropped", largest_first(total.dropped)) +
         describe_ranking("functions dropped", largest_first(functions.dropped)) +
         describe_ranking(functions.classes > 0 ? "classes and functions lost to packages that are not installed"
                                                : "classes lost to packages that are not installed",
                          imports) +
         (failed > 0 ? fmt::format("sources that could not be read: {}\n", failed) : "");
}

}  // namespace kettlecorn

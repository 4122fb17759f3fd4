#include <fmt/core.h>

#include "cli/commands.hpp"
#include "discover/github.hpp"
#include "discover/journal.hpp"
#include "discover/search.hpp"
#include "util/clock.hpp"
#include "util/error.hpp"
#include "util/file_format.hpp"
#include "util/files.hpp"
#include "util/json.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace kettlecorn {
namespace {

constexpr double kSecondsBetweenReports = 30;
constexpr size_t kPartialQueriesNamed = 5;

void note(const std::string& message) { fmt::print(stderr, "kettlecorn: {}\n", message); }

std::string repositories(size_t count) {
  return format_count(static_cast<int64_t>(count), "repository", "repositories");
}

// One record to a line.
std::string source_list(const std::vector<discover::Hit>& hits) {
  std::vector<std::string> records;
  for (const discover::Hit& hit : hits) {
    const Json licences = hit.licence.empty() ? Json::array() : Json::array({hit.licence});
    records.push_back("\n" + dump_json({{"repo_name", hit.name}, {"stars", hit.stars}, {"licenses", licences}}));
  }
  return "[" + join(records, ",") + "\n]\n";
}

int run_discover(const discover::Search& search, const fs::path& output) {
  if (to_lower(output.extension().string()) != ".json" || is_folder(output)) {
    throw UserError(fmt::format("--output must name a .json file, and '{}' does not", output.string()));
  }
  const std::string start = replace_all(read_start(output, 64), "\n", "");
  if (!start.empty() && start != "[]" && !start.starts_with(R"([{"repo_name":)")) {
    throw UserError(output.string() + " was not written by discover: move it, or name another file");
  }
  discover::GitHub github(note);
  discover::Journal journal(output.string() + ".progress");
  if (!github.has_token()) note("GITHUB_TOKEN is not set; with a token, GitHub allows three times as many searches");

  Stopwatch since_report;
  const auto ask = [&](const std::string& query, int64_t number, size_t found) {
    const std::string request = fmt::format("{} {} {}", github.address(), number, query);
    if (auto kept = journal.take(request)) return *std::move(kept);
    if (since_report.seconds() >= kSecondsBetweenReports) {
      note(fmt::format("{} so far, at '{}'", repositories(found), query));
      since_report = {};
    }
    discover::Page page = github.search(query, number);
    journal.add(request, page);
    return page;
  };
  const discover::Findings findings = discover::find_repositories(search, ask);
  write_file(output, source_list(findings.hits));
  journal.finish();

  for (size_t i = 0; i < std::min(findings.partial.size(), kPartialQueriesNamed); ++i) {
    note(fmt::format("GitHub may have left out matches of '{}'", findings.partial[i]));
  }
  if (findings.partial.size() > kPartialQueriesNamed) {
    note(fmt::format("and of {} more", findings.partial.size() - kPartialQueriesNamed));
  }
  fmt::print("wrote {} to {}\n", repositories(findings.hits.size()), output.string());
  return 0;
}

}  // namespace

std::function<int()> declare_discover(Arguments& arguments) {
  const auto search = std::make_shared<discover::Search>();
  const auto output = std::make_shared<fs::path>();
  arguments.add("-o,--output", *output, "The .json list to write; the same command again resumes").required();
  arguments.add("--query", search->query, fmt::format("In GitHub's search syntax; by default '{}'", search->query));
  arguments.add("--min-stars", search->min_stars, "Leave out repositories with fewer stars")
      .range(0, 1e9)
      .placeholder("N");
  arguments.add("--limit", search->limit, "Take only the N with the most stars; 0 takes all")
      .range(0, 1e15)
      .placeholder("N");
  return [=] { return run_discover(*search, *output); };
}

}  // namespace kettlecorn

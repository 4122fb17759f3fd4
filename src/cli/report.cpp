#include "report/report.hpp"

#include <fmt/core.h>

#include "cli/commands.hpp"
#include "llm/sample_folder.hpp"
#include "serve/episode_trajectories.hpp"
#include "util/error.hpp"
#include "util/file_format.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace kettlecorn {
namespace {

struct ReportFlags {
  fs::path folder;
  fs::path output;
  std::string kind;
};

bool may_replace(const fs::path& file) {
  const std::string start = read_start(file, 4096);
  std::error_code ignored;
  return !fs::exists(file, ignored) || fs::is_empty(file, ignored) ||
         contains(start, "<title>Kettlecorn report</title>");
}

fs::path choose_file(const ReportFlags& flags) {
  if (flags.output.empty()) {
    const fs::path folder = is_plain_file(flags.folder) ? flags.folder.parent_path() : flags.folder;
    return folder / (may_replace(folder / "report.html") ? "report.html" : "report.kettlecorn.html");
  }
  const std::string name = to_lower(flags.output.filename().string());
  const bool is_html = name.ends_with(".html") || name.ends_with(".htm");
  // Nothing may be written where the store or its journal goes, even while that file is empty or absent.
  const bool is_of_store = contains(name, ".sqlite") || name.starts_with(".kettlecorn");
  if (!is_html && (is_of_store || (is_plain_file(flags.output) && !may_replace(flags.output)))) {
    throw UserError(flags.output.string() + " is no page, and is left as it is: name an .html file with -o");
  }
  return flags.output;
}

void write_page(const fs::path& file, const std::string& html) {
  // The page is renamed into place, which would replace a device or a link.
  if (std::error_code ignored;
      fs::exists(fs::symlink_status(file, ignored)) && !fs::is_regular_file(fs::symlink_status(file))) {
    throw UserError(file.string() + " is not a plain file: name one with -o");
  }
  try {
    write_file(file, html);
  } catch (const InternalError& error) {
    throw UserError(fmt::format("{}; -o names another place", error.what()));
  }
}

// Those that the page is to show: if they are asked for, or if the folder holds no other run.
std::optional<llm::TrajectorySet> trajectories_for(const ReportFlags& flags) {
  const bool is_asked = flags.kind == kRunKinds.of(RunKind::Trajectories);
  if (!is_asked && !flags.kind.empty()) return std::nullopt;
  std::optional<llm::TrajectorySet> set = llm::trajectories_in(flags.folder);
  if (set->names.empty()) set = env::episodes_in(flags.folder);
  if (!set && is_asked) throw UserError(flags.folder.string() + " holds no trajectories and no episodes");
  if (!set || is_asked || !is_present(flags.folder / "kettlecorn.sqlite")) return set;
  if (StoreSnapshot store(flags.folder); runs_in(store).empty()) return set;
  fmt::print(stderr, "kettlecorn: {} also holds trajectories: see --of trajectories\n", flags.folder.string());
  return std::nullopt;
}

Report report_of(const ReportFlags& flags) {
  if (const std::optional<llm::TrajectorySet> set = trajectories_for(flags)) {
    Json settings = llm::read_sample_settings(flags.folder);
    settings.erase("extra_body");  // which may hold a secret
    return report_trajectories(*set, fs::canonical(flags.folder).filename(), settings);
  }
  StoreSnapshot store(flags.folder);
  const RunKind kind = choose_run(store, flags.kind);
  return kind == RunKind::Build ? report_build(store) : report_verdicts(store, kind);
}

}  // namespace

std::function<int()> declare_report(Arguments& arguments) {
  const auto flags = std::make_shared<ReportFlags>();
  arguments.add("folder", flags->folder, "The run folder of build, eval, audit, trajectories, generate or serve")
      .required()
      .placeholder("DIR");
  arguments.add("-o,--output", flags->output, "Write the page here, and not to DIR/report.html").placeholder("FILE");
  arguments.add("--of", flags->kind, "Which run, if the folder holds several")
      .placeholder("build|eval|audit|trajectories");
  return [=] {
    const fs::path file = choose_file(*flags);
    const Report report = report_of(*flags);
    write_page(file, report.html);
    if (!report.finished) fmt::print(stderr, "kettlecorn: the run has not finished, so the page shows what is done\n");
    fmt::print("wrote {} ({}, {})\n", file.string(), report.contents, format_bytes(report.html.size()));
    return 0;
  };
}

}  // namespace kettlecorn

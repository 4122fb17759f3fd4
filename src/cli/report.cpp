#include "report/report.hpp"

#include <fmt/core.h>

#include "cli/commands.hpp"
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
    return flags.folder / (may_replace(flags.folder / "report.html") ? "report.html" : "report.kettlecorn.html");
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

}  // namespace

std::function<int()> declare_report(Arguments& arguments) {
  const auto flags = std::make_shared<ReportFlags>();
  arguments.add("folder", flags->folder, "The run folder of a build, an eval or an audit")
      .required()
      .placeholder("DIR");
  arguments.add("-o,--output", flags->output, "Write the page here, and not to DIR/report.html").placeholder("FILE");
  arguments.add("--of", flags->kind, "Which run, if the folder holds several").placeholder("build|eval|audit");
  return [=] {
    StoreSnapshot store(flags->folder);
    const RunKind kind = choose_run(store, flags->kind);
    const fs::path file = choose_file(*flags);
    const Report report = kind == RunKind::Build ? report_build(store) : report_verdicts(store, kind);
    write_page(file, report.html);
    if (!report.finished) {
      fmt::print(stderr, "kettlecorn: the {} has not finished, so the page shows what is done\n", kRunKinds.of(kind));
    }
    fmt::print("wrote {} ({}, {})\n", file.string(), report.contents, format_bytes(report.html.size()));
    return 0;
  };
}

}  // namespace kettlecorn

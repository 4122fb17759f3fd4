#include "sources/download.hpp"

#include "sources/limits.hpp"
#include "util/error.hpp"
#include "util/json.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace kettlecorn {

std::string download_file(const Source& source, const WorkerSettings& settings, const std::filesystem::path& file) {
  constexpr const char* kBootstrap =
      "import sys; sys.path.insert(0, sys.argv[1]); import kettlecorn; del sys.path[0]; "
      "from kettlecorn.download.command import main; main()";
  // Not an argument, which other users could read: a URL may hold a password.
  Environment environment = current_environment();
  const bool is_requirement = source.kind == Source::Kind::Requirement;
  environment["KETTLECORN_DOWNLOAD"] =
      dump_json({{"is_package", source.kind == Source::Kind::Pypi || is_requirement},
                 {"is_requirement", is_requirement},
                 {"location", source.location},
                 {"version", source.version},
                 {"file", file.string()},
                 {"max_bytes", is_requirement ? kMaxRequirementBytes : SourceLimits{}.archive_bytes}});
  const ProcessResult result =
      run_limited({settings.python, "-P", "-c", kBootstrap, absolute(settings.package).parent_path()}, environment);
  if (result.timed_out) {
    throw UserError("the download took longer than the limit of " + format_duration(kMaxFetchSeconds));
  }
  if (result.status == 0) return std::string(trim(result.out));
  if (result.status == 2) throw UserError(std::string(trim(result.out)));
  throw InternalError("cannot download: " + std::string(split(trim(result.err), '\n').back()));
}

}  // namespace kettlecorn

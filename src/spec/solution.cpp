#include "spec/solution.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "spec/fields.hpp"
#include "spec/imported_files.hpp"
#include "spec/python_file.hpp"
#include "util/error.hpp"
#include "util/files.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

constexpr size_t kMostSources = 1000;
// Where worker/judge/extension.py, like SOL-ExecBench, has the compiler look.
constexpr const char* kCutlassFolder = "/usr/local/cutlass";

constexpr std::string_view kPythonLanguages = "python pytorch triton gluon helion tilelang cute_dsl";
constexpr std::string_view kNativeLanguages = "cpp cuda cuda_cpp cutlass cudnn cublas";

bool is_among(std::string_view names, const std::string& name) {
  return std::ranges::count(split(names, ' '), name) > 0;
}

std::string inner_path(std::string_view written) {
  const fs::path path = fs::path(written).lexically_normal();
  if (!path.has_filename() || path.is_absolute() || *path.begin() == ".." || path == "." ||
      written.find('\0') != std::string_view::npos) {
    throw UserError(fmt::format("the path {} is no file inside the solution", shorten(one_line(written), 200)));
  }
  return path;
}

Modules read_sources(const Json& solution) {
  const Json& listed = required_field(solution, "sources", &Json::is_array, "a list");
  if (listed.size() > kMostSources) throw UserError(fmt::format("the limit is {} sources", kMostSources));
  Modules sources;
  for (const Json& source : listed) {
    const std::string path = inner_path(required_text(source, "path"));
    if (!sources.emplace(path, required_text(source, "content")).second)
      throw UserError("two sources have the path " + shorten(one_line(path), 200));
  }
  return sources;
}

// SOL-ExecBench lists `languages`. FlashInfer-Bench names one `language`, and binds C++ with TVM-FFI by default.
void read_languages(const Json& given, SolutionSpec& spec) {
  const bool is_flashinfer = !given.contains("languages");
  const std::vector<std::string> languages =
      is_flashinfer ? std::vector{required_text(given, "language")} : optional_texts(given, "languages");
  for (const std::string& written : languages) {
    const std::string language = to_lower(written);
    spec.is_native |= is_among(kNativeLanguages, language);
    if (!is_among(kNativeLanguages, language) && !is_among(kPythonLanguages, language))
      spec.unsupported = "Kettlecorn does not run the language " + shorten(one_line(written), 60);
    if (language == "cutlass" && !is_folder(fs::path(kCutlassFolder) / "include"))
      spec.unsupported = fmt::format("CUTLASS is not installed: put a checkout of it in {}", kCutlassFolder);
  }
  const std::string binding = optional_text(given, "binding");
  if (spec.is_native && binding != "torch" && (is_flashinfer || !binding.empty()))
    spec.unsupported = R"(Kettlecorn builds C++ only with "binding": "torch")";
}

SolutionSpec read_spec(const Json& solution) {
  const Json& given = required_field(solution, "spec", &Json::is_object, "an object");
  const std::string entry_point = required_text(given, "entry_point");
  const size_t colons = entry_point.find("::");
  if (colons == std::string::npos) throw UserError(R"("entry_point" is not of the form file::function)");
  SolutionSpec spec{.entry_file = inner_path(entry_point.substr(0, colons)),
                    .function = entry_point.substr(colons + 2),
                    .cuda_cflags = {"-O3"},
                    .definition = optional_text(solution, "definition")};
  if (const Json* style = optional_field(given, "destination_passing_style", &Json::is_boolean, "true or false"))
    spec.takes_outputs = *style;
  if (const Json* options = optional_field(given, "compile_options", &Json::is_object, "an object")) {
    const auto flags = [&](const char* key, const std::vector<std::string>& usual) {
      return options->contains(key) ? optional_texts(*options, key) : usual;
    };
    spec.cflags = flags("cflags", {});
    spec.cuda_cflags = flags("cuda_cflags", {"-O3", "--use_fast_math"});
    spec.ld_flags = flags("ld_flags", {"-lcuda"});
  }
  read_languages(given, spec);
  return spec;
}

}  // namespace

bool is_solution(std::string_view text) {
  return trim(text).starts_with('{') && contains(text, R"("spec")") && contains(text, R"("sources")");
}

Candidate parse_solution(const std::string& name, std::string_view text) {
  try {
    const Json solution = parse_object(text);
    SolutionSpec spec = read_spec(solution);
    Modules sources = read_sources(solution);
    const auto entry = sources.extract(spec.entry_file);
    if (!entry) throw UserError("its entry point's file is not among its sources");
    return {name, entry.mapped(), std::move(sources), std::move(spec)};
  } catch (const UserError& error) {
    throw UserError(fmt::format("{}: {}", name, error.what()));
  }
}

Candidate read_candidate(const fs::path& file) {
  const std::string text = read_python_file(file);
  if (to_lower(file.extension().string()) == ".json" || is_solution(text)) return parse_solution(file, text);
  return {file, text, read_imported_files(file, text)};
}

}  // namespace kettlecorn

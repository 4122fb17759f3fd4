#include "spec/python_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cstring>

#include "util/error.hpp"
#include "util/files.hpp"
#include "util/process.hpp"
#include "util/text.hpp"
#include "util/text_file.hpp"
#include "worker/settings.hpp"

namespace kettlecorn {
namespace {

constexpr double kDecodeSeconds = 60;
constexpr const char* kDecode =
    "import importlib.util, sys; "
    "sys.stdout.buffer.write(importlib.util.decode_source(open(sys.argv[1], 'rb').read()).encode())";

// The name in a coding line, as PEP 263 defines one, unless that is `utf-8`.
std::string_view other_encoding(std::string_view source) {
  const auto is_in_name = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.'; };
  for (int number = 1; number <= 2; ++number) {
    const size_t end = std::min(source.find_first_of("\r\n"), source.size());
    std::string_view line = trim(source.substr(0, end));
    if (!line.empty() && !line.starts_with('#')) break;
    for (size_t at = 0; (at = line.find("coding")) != std::string_view::npos;) {
      line.remove_prefix(at + std::string_view("coding").size());
      if (!line.starts_with(':') && !line.starts_with('=')) continue;
      const std::string_view rest = trim(line.substr(1));
      const std::string_view name(rest.begin(), std::ranges::find_if_not(rest, is_in_name));
      if (!name.empty()) return to_lower(name) == "utf-8" ? "" : name;
    }
    source.remove_prefix(std::min(end + (source.substr(end).starts_with("\r\n") ? 2 : 1), source.size()));
  }
  return "";
}

// Only Python knows all of Python's encodings. None of the file is run.
std::string decode_in_python(const fs::path& file, std::string_view bytes) {
  const TempDir folder;
  const fs::path copy = folder.path() / "source";  // the file may be a pipe
  write_file(copy, bytes);
  ProcessResult result =
      run_process({WorkerSettings::from_environment().python, "-I", "-S", "-c", kDecode, copy}, kDecodeSeconds);
  if (result.status == 0) return std::move(result.out);
  const auto lines = split_lines(trim(result.err));
  throw UserError(fmt::format("{} cannot be read as {}, which its coding line names: {}", file.string(),
                              shorten(other_encoding(bytes), 40), lines.empty() ? "" : shorten(lines.back(), 200)));
}

}  // namespace

std::string declare_utf8(std::string text) {
  const std::string_view name = other_encoding(text);
  const bool is_ascii = std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; });
  if (!name.empty() && !is_ascii) text.replace(name.data() - text.data(), name.size(), "utf-8");
  return text;
}

std::string read_python_file(const fs::path& file) {
  const std::string bytes = read_limited(file);
  return declare_utf8(other_encoding(bytes).empty() ? text_of_file(file, bytes) : decode_in_python(file, bytes));
}

std::vector<fs::path> find_files(const fs::path& folder, std::string_view extension) {
  std::vector<fs::path> files;
  if (!is_present(folder)) return files;
  std::error_code error;
  fs::recursive_directory_iterator it(folder, fs::directory_options::skip_permission_denied, error);
  for (; !error && it != fs::recursive_directory_iterator(); it.increment(error)) {
    std::error_code ignored;
    if (it->path().filename().string().starts_with('.')) {
      it.disable_recursion_pending();
    } else if (it->path().extension() == extension && it->is_regular_file(ignored)) {
      files.push_back(it->path().lexically_relative(folder));
    }
  }
  if (error) throw UserError(fmt::format("cannot read {}: {}", folder.string(), error.message()));
  std::ranges::sort(files, [](const fs::path& a, const fs::path& b) { return ::strverscmp(a.c_str(), b.c_str()) < 0; });
  return files;
}

}  // namespace kettlecorn

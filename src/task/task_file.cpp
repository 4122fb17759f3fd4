#include "task/task_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "util/encoding.hpp"
#include "util/error.hpp"
#include "util/files.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace kettlecorn {

std::string guess_entry_point(std::string_view source) {
  std::string_view last;
  std::string_view last_module;
  for (std::string_view line : split_lines(source)) {
    if (!line.starts_with("class ")) continue;
    line = line.substr(6);
    const std::string_view name = trim(line.substr(0, line.find_first_of("(:[")));
    if (name == "Model") return "Model";
    if (name.ends_with("New") || !contains(line, "(")) continue;
    last = name;
    // A base that the file defines may be a module too.
    const std::string_view base = line.substr(line.find('(') + 1);
    const bool inherits = contains(source, fmt::format("class {}(", base.substr(0, base.find_first_of(",)"))));
    if (contains(base, "nn.") || contains(base, "Module") || inherits) last_module = name;
  }
  return std::string(last_module.empty() ? last : last_module);
}

bool looks_like_task(std::string_view source) {
  const auto defines_inputs = [](std::string_view line) {
    return line.starts_with("def get_inputs") || line.starts_with("get_inputs");
  };
  return std::ranges::any_of(split_lines(source), defines_inputs) && !guess_entry_point(source).empty();
}

std::vector<fs::path> find_python_files(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code error;
  fs::recursive_directory_iterator it(folder, fs::directory_options::skip_permission_denied, error);
  for (; !error && it != fs::recursive_directory_iterator(); it.increment(error)) {
    std::error_code ignored;
    if (it->path().filename().string().starts_with('.')) {
      it.disable_recursion_pending();
    } else if (it->path().extension() == ".py" && it->is_regular_file(ignored)) {
      files.push_back(it->path().lexically_relative(folder));
    }
  }
  if (error) throw UserError(fmt::format("cannot read {}: {}", folder.string(), error.message()));
  std::ranges::sort(files, [](const fs::path& a, const fs::path& b) { return ::strverscmp(a.c_str(), b.c_str()) < 0; });
  return files;
}

std::string read_python_file(const fs::path& file) {
  constexpr uintmax_t kMaxBytes = 16 << 20;
  if (std::error_code error; fs::file_size(file, error) > kMaxBytes && !error) {
    throw UserError(fmt::format("{} is larger than the limit of {}", file.string(), format_bytes(kMaxBytes)));
  }
  return decode_text(read_file(file));
}

}  // namespace kettlecorn

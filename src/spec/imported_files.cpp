#include "spec/imported_files.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "spec/code_names.hpp"
#include "spec/python_file.hpp"
#include "spec/statements.hpp"
#include "util/error.hpp"
#include "util/files.hpp"
#include "util/text.hpp"
#include "util/text_file.hpp"
#include "util/units.hpp"

namespace kettlecorn {
namespace {

constexpr size_t kMostModules = 1000;
constexpr size_t kLongestName = 1000;  // of a module, with its packages

// What comes before `as` in each part of a list.
std::vector<std::string> listed_names(std::string list) {
  std::ranges::replace_if(
      list, [](char c) { return c == '(' || c == ')' || c == '\t'; }, ' ');
  std::vector<std::string> names;
  for (const std::string_view part : split(list, ',')) names.emplace_back(trim(part).substr(0, trim(part).find(' ')));
  return names;
}

// The modules that a statement may import, as paths without an extension. `package` is the folder of its file.
std::vector<fs::path> imports_of(std::string_view code, fs::path package) {
  const std::string_view keyword = leading_name(code);
  code = trim(code.substr(keyword.size()));
  const auto path_of = [](std::string_view name) {
    return name.size() > kLongestName ? "" : replace_all(name, ".", "/");
  };
  std::vector<fs::path> paths;
  if (keyword == "import") {
    for (const std::string& name : listed_names(std::string(code))) paths.emplace_back(path_of(name));
  } else if (const size_t list = code.find(" import"); keyword == "from" && list != std::string_view::npos) {
    const size_t dots = code.find_first_not_of('.');
    if (dots == 0) package.clear();
    for (size_t i = 1; i < dots && !package.empty(); ++i) package = package.parent_path();
    const fs::path from = paths.emplace_back(package / path_of(trim(code.substr(dots, list - dots))));
    for (const std::string& name : listed_names(std::string(code.substr(list + std::string_view(" import").size())))) {
      paths.push_back(from / path_of(name));
    }
  }
  std::erase_if(paths, [](const fs::path& path) { return path.is_absolute(); });
  return paths;
}

class ImportReader {
 public:
  ImportReader(const fs::path& file, const std::function<bool(const fs::path&)>& is_withheld)
      : file_(file), is_withheld_(is_withheld) {
    std::error_code ignored;  // a pipe has no folder
    const fs::path real = fs::canonical(file, ignored);
    if (fs::is_regular_file(real, ignored)) folder_ = real.parent_path();
  }

  Modules read(std::string_view source) {
    if (!folder_.empty()) follow(source, "");
    while (!unread_.empty()) {
      const fs::path path = std::move(unread_.back());
      unread_.pop_back();
      follow(modules_.at(path), path.parent_path());
    }
    return std::move(modules_);
  }

 private:
  void follow(std::string_view source, const fs::path& package) {
    for (const SourceStatement& statement : split_statements(source)) {
      for (const fs::path& module : imports_of(statement.code, package)) {
        fs::path path;
        for (const fs::path& part : module) {
          if (part.empty()) continue;
          path /= part;
          if (!add(path / "__init__.py")) add(path.string() + ".py");
        }
      }
    }
  }

  bool add(const fs::path& path) {
    if (modules_.contains(path)) return true;
    std::error_code missing;
    const fs::path real = fs::canonical(folder_ / path, missing);
    const bool is_inside = std::ranges::mismatch(folder_, real).in1 == folder_.end();
    if (!is_inside || real.extension() != ".py" || !fs::is_regular_file(real, missing)) return false;
    if (is_withheld_ && is_withheld_(real)) return false;
    bytes_ += (modules_[path] = read_python_file(real)).size();
    if (modules_.size() > kMostModules || bytes_ > kMaxTextFileBytes) {
      throw UserError(fmt::format("{} imports more than the limit of {} files or {} from its folder", file_.string(),
                                  kMostModules, format_bytes(kMaxTextFileBytes)));
    }
    unread_.push_back(path);
    return true;
  }

  const fs::path& file_;
  const std::function<bool(const fs::path&)>& is_withheld_;
  fs::path folder_;
  Modules modules_;
  std::vector<fs::path> unread_;
  uint64_t bytes_ = 0;
};

}  // namespace

bool imports_module(std::string_view source, std::string_view module) {
  if (!contains(source, module.substr(module.rfind('.') + 1))) return false;
  const fs::path wanted = replace_all(module, ".", "/");
  const auto is_in_it = [&](const fs::path& path) { return std::ranges::mismatch(wanted, path).in1 == wanted.end(); };
  return std::ranges::any_of(split_statements(source), [&](const SourceStatement& statement) {
    return std::ranges::any_of(imports_of(statement.code, "."), is_in_it);
  });
}

Modules read_imported_files(const fs::path& file, std::string_view source,
                            const std::function<bool(const fs::path&)>& is_withheld) {
  return ImportReader(file, is_withheld).read(source);
}

}  // namespace kettlecorn

#include "mine/reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "util/error.hpp"
#include "util/files.hpp"
#include "util/json.hpp"
#include "util/parallel.hpp"
#include "util/text.hpp"

namespace kettlecorn::mine {
namespace {

constexpr std::uintmax_t kMaxSourceBytes = 4 << 20;
constexpr std::uintmax_t kMaxDocumentBytes = 1 << 20;
constexpr std::uintmax_t kMaxSettingsBytes = 32 << 10;
constexpr int kMaxSettingsFiles = 300;
constexpr int kMaxParsers = 4;

bool is_passed_over(const fs::path& folder) {
  const std::string name = folder.filename().string();
  return name.starts_with('.') || name == "__pycache__" || name == "node_modules" || is_present(folder / "pyvenv.cfg");
}

// Links are never followed: what one points to is either outside the folder, or read under its own name.
void list_files(const fs::path& root, const fs::path& folder, std::vector<fs::path>& files,
                std::vector<SkippedFile>& skipped) {
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    std::error_code ignored;
    const fs::file_status status = entry->symlink_status(ignored);
    if (fs::is_directory(status) && !is_passed_over(entry->path())) list_files(root, entry->path(), files, skipped);
    if (fs::is_regular_file(status) && !entry->path().filename().string().starts_with("._"))
      files.push_back(entry->path());
    if (const fs::path type = entry->path().extension(); type != ".py" && to_lower(type.string()) == ".py") {
      skipped.push_back({entry->path().lexically_relative(root).string(), "Python imports only files that end in .py"});
    }
    if (fs::is_symlink(status) && entry->path().extension() == ".py") {
      skipped.push_back({entry->path().lexically_relative(root).string(), "it is a link, and links are not followed"});
    }
  }
  if (error && folder == root) throw UserError(fmt::format("cannot read {}: {}", root.string(), error.message()));
  if (error) skipped.push_back({folder.lexically_relative(root).string(), error.message()});
}

// The fenced blocks of a Markdown text that are marked as Python or not marked at all, without their prompts.
std::vector<std::string> code_blocks(std::string_view text) {
  std::vector<std::string> blocks;
  std::optional<std::size_t> margin;
  bool is_python = false;
  for (std::string_view line : split_lines(text)) {
    if (trim(line).starts_with("```")) {
      const std::string language = to_lower(trim(trim(line).substr(3)));
      is_python = !margin && (language.empty() || language.starts_with("py"));
      margin = margin ? std::nullopt : std::optional(line.find('`'));
      if (is_python) blocks.emplace_back();
    } else if (is_python) {
      line.remove_prefix(std::min({*margin, line.find_first_not_of(' '), line.size()}));
      if (line.starts_with(">>> ") || line.starts_with("... ")) line.remove_prefix(4);
      blocks.back().append(line).push_back('\n');
    }
  }
  std::erase_if(blocks, [](const std::string& block) { return !contains(block, "import "); });
  return blocks;
}

class Reader {
 public:
  Reader(Parser& parser, std::vector<SkippedFile>& skipped) : parser_(parser), skipped_(skipped) {}

  // Parsing a file briefly takes several times the memory of its tree. With the largest first, the later trees reuse
  // it.
  void parse_sources(const std::vector<fs::path>& paths) {
    std::multimap<std::uintmax_t, fs::path, std::greater<>> by_size;
    for (const fs::path& file : paths) {
      if (file.extension() == ".py") by_size.emplace(size_of(file), file);
    }
    const std::vector<std::pair<std::uintmax_t, fs::path>> ordered(by_size.begin(), by_size.end());
    std::mutex mutex;
    parallel_for(ordered.size(), std::clamp(core_count() / 2, 1, kMaxParsers), [&](std::size_t index) {
      Parsed parsed = parse_source(ordered[index].second);
      const std::scoped_lock lock(mutex);
      parsed_.emplace(ordered[index].second, std::move(parsed));
    });
  }

  void read_source(const fs::path& file, const std::string& path) {
    auto ready = parsed_.extract(file);
    Parsed parsed = ready.empty() ? parse_source(file) : std::move(ready.mapped());
    if (const auto* why = std::get_if<std::string>(&parsed)) return skip(path, *why);
    const Unit& unit = files.units.emplace_back(path, std::get<syntax::Tree>(std::move(parsed)), false);
    files.settings.add_code(unit);
  }

  void read_other(const fs::path& file, const std::string& path) {
    const fs::path type = file.extension();
    if (type == ".md") {
      for (const std::string& block : code_blocks(optional_text(file, kMaxDocumentBytes))) {
        auto parsed = parser_.parse(block);
        if (auto* tree = std::get_if<syntax::Tree>(&parsed)) files.units.emplace_back(path, std::move(*tree), true);
      }
    } else if (type == ".yaml" || type == ".yml" || type == ".json") {
      const std::string text = settings_files_ < kMaxSettingsFiles ? optional_text(file, kMaxSettingsBytes) : "";
      settings_files_ += text.empty() ? 0 : 1;
      if (!text.empty())
        files.settings.add_file(path, type == ".json" ? parse_json(text).value_or(Json()) : parser_.parse_yaml(text));
    }
  }

  RepositoryFiles files;

 private:
  using Parsed = std::variant<syntax::Tree, std::string>;  // or why there is none

  Parsed parse_source(const fs::path& file) {
    if (size_of(file) > kMaxSourceBytes) return fmt::format("it is larger than {} MiB", kMaxSourceBytes >> 20);
    std::string text;
    try {
      text = read_file(file);
    } catch (const UserError& error) {
      return error.what();
    }
    auto parsed = parser_.parse_any_version(text);
    if (const auto* error = std::get_if<syntax::SyntaxError>(&parsed)) {
      return fmt::format("line {}: {}", error->line, error->message);
    }
    return std::get<syntax::Tree>(std::move(parsed));
  }

  static std::uintmax_t size_of(const fs::path& file) {
    std::error_code error;
    const std::uintmax_t size = fs::file_size(file, error);
    return error ? 0 : size;
  }

  // Evidence is optional, so a file of it that is large or unreadable counts as empty.
  static std::string optional_text(const fs::path& file, std::uintmax_t limit) {
    try {
      return size_of(file) > limit ? "" : read_file(file);
    } catch (const UserError&) {
      return {};
    }
  }

  void skip(const std::string& path, std::string message) {
    skipped_.push_back({path, std::move(message)});
    files.unparsed.push_back(path);
  }

  Parser& parser_;
  std::vector<SkippedFile>& skipped_;
  std::map<fs::path, Parsed> parsed_;
  int settings_files_ = 0;
};

}  // namespace

std::vector<fs::path> list_repository(const fs::path& folder) {
  std::vector<fs::path> files;
  std::vector<SkippedFile> skipped;
  list_files(folder, folder, files, skipped);
  return files;
}

RepositoryFiles read_repository(const fs::path& folder_or_file, Parser& parser, std::vector<SkippedFile>& skipped) {
  std::error_code error;
  const fs::path root = fs::canonical(folder_or_file, error);
  if (error) throw UserError(fmt::format("cannot read {}: {}", folder_or_file.string(), error.message()));
  Reader reader(parser, skipped);
  reader.files.root_name = "root";
  if (fs::is_regular_file(root)) {
    reader.read_source(root, folder_or_file.filename().string());
    return std::move(reader.files);
  }
  if (root.has_filename()) reader.files.root_name = root.filename().string();
  std::vector<fs::path> files;
  list_files(root, root, files, skipped);
  std::ranges::sort(files, {}, [](const fs::path& file) { return file.native(); });
  reader.parse_sources(files);
  for (const fs::path& file : files) {
    const std::string path = file.lexically_relative(root).string();
    if (file.extension() == ".py") {
      reader.read_source(file, path);
    } else {
      reader.read_other(file, path);
    }
  }
  std::ranges::sort(skipped, {}, &SkippedFile::path);
  return std::move(reader.files);
}

}  // namespace kettlecorn::mine

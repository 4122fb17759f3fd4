#include "sources/requirements.hpp"

#include <algorithm>
#include <array>

#include "util/encoding.hpp"
#include "util/file_format.hpp"
#include "util/files.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

constexpr size_t kMaxFileBytes = 256 << 10;

const std::set<std::string> kWellKnown = {"addict",
                                          "easydict",
                                          "efficientnet-pytorch",
                                          "einops",
                                          "entmax",
                                          "fairscale",
                                          "fvcore",
                                          "geoopt",
                                          "julius",
                                          "kornia",
                                          "lpips",
                                          "ml-collections",
                                          "mmengine",
                                          "monai",
                                          "munch",
                                          "omegaconf",
                                          "opt-einsum",
                                          "pretrainedmodels",
                                          "pytorch-metric-learning",
                                          "pytorch-msssim",
                                          "pytorch-pretrained-bert",
                                          "pytorch-transformers",
                                          "segmentation-models-pytorch",
                                          "six",
                                          "timm",
                                          "torchdiffeq",
                                          "torchmetrics",
                                          "yacs"};
// Well-known packages that are imported under another name.
const std::map<std::string, std::string> kRenamed = {{"attr", "attrs"},
                                                     {"gin", "gin-config"},
                                                     {"open-clip", "open-clip-torch"},
                                                     {"taming", "taming-transformers"},
                                                     {"torchcrf", "pytorch-crf"}};
// How else a package's name commonly differs from its import's.
constexpr std::array kSpellings = {"{}",       "{}-pytorch", "pytorch-{}", "{}-torch",
                                   "torch-{}", "py{}",       "python-{}",  "{}-python"};

// What an import may mean, before or after it is built.
const std::set<std::string> kModuleFiles = {".ipynb", ".py", ".pyc", ".pyd", ".pyx", ".so"};

std::string without_comments(std::string_view text) {
  std::string kept;
  for (const std::string_view line : split_lines(text)) {
    kept.append(trim(line).starts_with('#') ? "" : line.substr(0, line.find(" #"))).push_back('\n');
  }
  return kept;
}

// The string that follows each `key`, as in `name="nms"` and `Extension("nms")`.
std::vector<std::string_view> strings_after(std::string_view text, std::string_view key) {
  std::vector<std::string_view> found;
  for (size_t at = text.find(key); at != std::string::npos; at = text.find(key, at + 1)) {
    const size_t quote = text.find_first_not_of(" =(\n", at + key.size());
    if (quote != std::string::npos && contains("\"'", text.substr(quote, 1)))
      found.push_back(text.substr(quote + 1, text.find(text[quote], quote + 1) - quote - 1));
  }
  return found;
}

// On the public index, a name from a private one would be a stranger's.
bool names_another_index(std::string_view line) {
  const auto is_option = [&](const char* option) { return trim(line).starts_with(option); };
  const auto is_at = [&](const char* host) { return contains(line, host); };
  return std::ranges::any_of(std::array{"-i", "-f", "--index-url", "--extra-index-url", "--find-links"}, is_option) &&
         std::ranges::none_of(std::array{"//pypi.org/", "//pypi.python.org/", "//download.pytorch.org/"}, is_at);
}

// Whether a command starts after this text, and not the middle of a sentence.
bool leads_to_command(std::string_view before) {
  before = trim(before);
  const auto ends_it = [&](const char* end) { return before.ends_with(end); };
  return before.empty() ||
         std::ranges::any_of(std::array{"`", "$", "!", "%", ">", "&", ";", ":", "*", "-", "-m", "sudo", "uv"}, ends_it);
}

// The quoted strings in the list that follows each `key`.
std::vector<std::string_view> listed_under(std::string_view text, std::string_view key) {
  std::vector<std::string_view> items;
  for (size_t at = text.find(key); at != std::string::npos; at = text.find(key, at + 1)) {
    const size_t open = text.find_first_not_of(" =", at + key.size());
    if (open == std::string::npos || text[open] != '[') continue;
    for (size_t quote = text.find_first_of("\"']", open); quote != std::string::npos && text[quote] != ']';) {
      const size_t end = text.find(text[quote], quote + 1);
      if (end == std::string::npos) break;
      items.push_back(text.substr(quote + 1, end - quote - 1));
      quote = text.find_first_of("\"']", end + 1);
    }
  }
  return items;
}

// The words after `pip install`, up to one that sends pip elsewhere than the index.
std::vector<std::string_view> installed_by(std::string_view line) {
  const size_t at = std::min(line.find("pip install "), line.find("pip3 install "));
  if (at == std::string::npos || !leads_to_command(line.substr(0, at))) return {};
  line.remove_prefix(line.find("install ", at) + std::string_view("install ").size());
  std::vector<std::string_view> words = split(line.substr(0, line.find_first_of("`#&|")), ' ');
  std::erase_if(words, [](std::string_view word) { return word == "-U" || word == "--upgrade" || word == "--user"; });
  const bool has_option = std::ranges::any_of(words, [](std::string_view word) { return word.starts_with('-'); });
  return has_option ? std::vector<std::string_view>() : words;
}

// A normalised name and a version specifier. Nothing for an option, a path or a URL.
std::optional<std::pair<std::string, std::string>> parse_requirement(std::string_view requirement) {
  std::string text(requirement.substr(0, requirement.find_first_of("#;")));
  if (const size_t extras = text.find('['); extras != std::string::npos)
    text.erase(extras, text.find(']') - extras + 1);
  std::erase_if(text, [](char letter) { return contains(" \t\"'()", std::string_view(&letter, 1)); });
  const size_t mark = std::min(text.find_first_of("<>=!~"), text.size());
  const Source named = parse_source("pypi:" + text.substr(0, mark));
  if (named.kind != Source::Kind::Pypi || text.starts_with('-')) return std::nullopt;
  return std::pair(named.location, text.substr(mark));
}

}  // namespace

Requirements::Requirements(const fs::path& root) : Requirements(root, false) {}

Requirements::Requirements(const fs::path& root, bool is_package) : is_package_(is_package) {
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(root, fs::directory_options::skip_permission_denied, error), end;
       !error && entry != end; entry.increment(error)) {
    const fs::path& path = entry->path();
    std::error_code ignored;
    const fs::file_status status = entry->symlink_status(ignored);
    if (path.filename().string().starts_with('.') || (fs::is_directory(status) && is_present(path / "pyvenv.cfg"))) {
      entry.disable_recursion_pending();
    } else if (!fs::is_regular_file(status) || kModuleFiles.contains(path.extension())) {
      own_names_.emplace(split(path.filename().native(), '.').front());
    }
    const bool counts = !is_package || entry.depth() == 0 || path.filename() == "METADATA";
    if (fs::is_regular_file(status) && counts) files.push_back(path);
  }
  // The first version that is stated counts, so the root's files come first.
  std::ranges::sort(files, {},
                    [](const fs::path& file) { return std::pair(std::distance(file.begin(), file.end()), file); });
  for (const fs::path& file : files) read(file);
}

void Requirements::read(const fs::path& file) {
  const std::string name = to_lower(file.filename().string());
  const bool is_list =
      name.ends_with(".txt") && (contains(name, "requirements") || file.parent_path().filename() == "requirements");
  const bool is_environment = name.starts_with("env") && (name.ends_with(".yml") || name.ends_with(".yaml"));
  const bool is_setup = name == "setup.py" || name == "pyproject.toml";
  if (!is_list && !is_environment && !is_setup && name != "metadata" && name != ".gitmodules" &&
      !name.starts_with("readme") && !name.starts_with("install"))
    return;
  const std::string text = decode_text_loosely(read_start(file, kMaxFileBytes));
  if (is_list && std::ranges::any_of(split_lines(text), names_another_index)) {
    for (const std::string_view line : split_lines(text)) {
      if (const auto requirement = parse_requirement(line)) private_.insert(requirement->first);
    }
    return;
  }
  if (is_setup) {
    const std::string code = without_comments(text);
    // `pip freeze` lists the extensions that a repository builds for itself.
    for (const char* key : {"name", "Extension"}) {
      for (const std::string_view built : strings_after(code, key)) own_names_.emplace(built);
    }
    for (const char* key : {"install_requires", "dependencies", "requirements"}) {
      for (const std::string_view item : listed_under(code, key)) add(item);
    }
    return;
  }
  for (std::string_view line : split_lines(text)) {
    line = trim(line);
    if (is_list) add(line);
    if (name == ".gitmodules" && line.starts_with("path = "))
      own_names_.emplace(line.substr(line.find_last_of(" /") + 1));
    if (is_environment && line.starts_with("- ") && contains(line, "=="))
      add(line.substr(2));  // conda's own have one "="
    if (line.starts_with("Requires-Dist:")) add(line.substr(line.find(':') + 1));
    if (is_package_) continue;
    for (const std::string_view word : installed_by(line)) add(word);
  }
}

void Requirements::add(std::string_view requirement) {
  const auto parsed = parse_requirement(requirement);
  if (!parsed) return;
  std::string& version = versions_[parsed->first];
  // Behind a marker, a package's version is for one of its extras, or for another Python.
  if (version.empty() && !(is_package_ && contains(requirement, ";"))) version = parsed->second;
}

std::optional<Source> Requirements::source_of(const std::string& import, const std::vector<fs::path>& packages) const {
  if (own_names_.contains(import)) return std::nullopt;
  std::optional<Source> source = declared(import);
  for (const fs::path& package : packages) {
    if (source && !source->version.empty()) break;
    const std::optional<Source> theirs = Requirements(package, true).declared(import);
    if (theirs && (source ? source->location == theirs->location : !private_.contains(theirs->location)))
      source = theirs;
  }
  return source;
}

std::optional<Source> Requirements::declared(const std::string& import) const {
  Source source = parse_source("pypi:" + import);
  if (source.kind != Source::Kind::Pypi || own_names_.contains(import)) return std::nullopt;
  const auto as_requirement = [&](const std::string& name) {
    const auto declared = versions_.find(name);
    const std::string version = declared == versions_.end() ? "" : declared->second;
    return Source{.kind = Source::Kind::Requirement, .label = name + version, .location = name, .version = version};
  };
  if (const auto renamed = kRenamed.find(source.location); renamed != kRenamed.end())
    return as_requirement(renamed->second);
  for (const char* spelling : kSpellings) {
    if (const std::string name = replace_all(spelling, "{}", source.location); versions_.contains(name))
      return as_requirement(name);
  }
  return kWellKnown.contains(source.location) ? std::optional(as_requirement(source.location)) : std::nullopt;
}

}  // namespace kettlecorn

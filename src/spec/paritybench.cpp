#include "spec/paritybench.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "spec/code_names.hpp"
#include "util/embedded.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

constexpr std::string_view kImport = "from _paritybench_helpers import";

constexpr EmbeddedFile kFiles[] = {
#include "embedded_files.inc"
};

// Empty if there is no helper of that name.
std::string_view definition_of(std::string_view name) {
  const std::string_view file = embedded_text(kFiles, "__init__.py");
  const size_t start = std::min(file.find(fmt::format("\nclass {}(", name)), file.find(fmt::format("\ndef {}(", name)));
  return start == std::string_view::npos ? "" : trim(file.substr(start, file.find("\n\n\n", start) - start));
}

// A statement or a comment at the top level, with its body and the blank lines that follow it.
struct Block {
  std::string text;
  std::string code;  // without comments or what strings hold

  bool is_import() const { return leading_name(code) == "import" || leading_name(code) == "from"; }
};

std::vector<Block> split_blocks(std::string_view source) {
  std::vector<Block> blocks(1);
  StringTracker strings;
  int64_t depth = 0;
  for (const std::string_view line : split_lines(source)) {
    const bool continues = depth > 0 || strings.inside() || blocks.back().text.ends_with("\\\n");
    if (!continues && !line.empty() && !contains(" \t", line.substr(0, 1))) blocks.emplace_back();
    const std::string code = strings.feed(line);
    depth += std::ranges::count(code, '(') - std::ranges::count(code, ')');
    blocks.back().text.append(line).push_back('\n');
    blocks.back().code.append(code).push_back(' ');
  }
  return blocks;
}

std::vector<std::string_view> words_of(std::string_view code) {
  std::vector<std::string_view> words;
  while (!code.empty()) {
    const std::string_view word = leading_name(code);
    if (!word.empty()) words.push_back(word);
    code.remove_prefix(std::max<size_t>(word.size(), 1));
  }
  return words;
}

// What takes the place of an import; nothing if the file uses a name that we lack.
std::optional<std::string> definitions_for(const Block& import, const std::set<std::string_view>& used) {
  std::string text;
  for (const std::string_view part : split(std::string_view(import.code).substr(kImport.size()), ',')) {
    const std::vector<std::string_view> words = words_of(part);  // NAME, or NAME as ALIAS
    if (words.empty() || !used.contains(words.back())) continue;
    if (definition_of(words.front()).empty()) return std::nullopt;
    text += fmt::format("\n\n{}\n", definition_of(words.front()));
    if (words.size() > 1) text += fmt::format("\n\n{} = {}\n", words.back(), words.front());
  }
  return text;
}

}  // namespace

std::string with_own_helpers(std::string_view source) {
  if (!contains(source, kImport)) return std::string(source);
  const std::vector<Block> blocks = split_blocks(source);
  const auto imports_helpers = [](const Block& block) {
    return block.code.starts_with(kImport) && !contains(block.code, ";");
  };
  std::set<std::string_view> used;
  for (const Block& block : blocks) {
    if (imports_helpers(block)) continue;
    for (const std::string_view word : words_of(block.code)) used.insert(word);
  }
  std::string text;
  std::string definitions;  // they wait for the end of the imports
  const auto add_definitions = [&] {
    text.erase(text.find_last_not_of('\n') + 1);
    if (!text.empty()) text += '\n';
    if (contains(definitions, "torch.") && !contains('\n' + text, "\nimport torch\n")) text += "import torch\n";
    text += std::exchange(definitions, "") + "\n\n";
    text.erase(0, text.find_first_not_of('\n'));
  };
  for (const Block& block : blocks) {
    if (const auto own = imports_helpers(block) ? definitions_for(block, used) : std::nullopt) {
      definitions += *own;
      continue;
    }
    if (!definitions.empty() && !block.is_import()) add_definitions();
    text += block.text;
  }
  if (!definitions.empty()) add_definitions();
  return text;
}

}  // namespace kettlecorn

#include "spec/reply.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "spec/code_names.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

using Lines = std::vector<std::string_view>;
using NameSet = std::set<std::string_view>;

// The names on a line, less attributes and anything after a comment mark.
Lines names_in(std::string_view line) {
  Lines names;
  for (size_t i = 0; i < line.size() && line[i] != '#';) {
    const std::string_view name = leading_name(line.substr(i));
    if (!name.empty() && (i == 0 || line[i - 1] != '.')) names.push_back(name);
    i += std::max<size_t>(name.size(), 1);
  }
  return names;
}

bool is_capital(char c) { return std::isupper(static_cast<unsigned char>(c)) != 0; }

bool is_prose(std::string_view line) {
  static const NameSet keywords = {"and",  "as",     "assert", "async", "await", "case",   "class",  "def",    "del",
                                   "elif", "else",   "except", "for",   "from",  "global", "if",     "import", "in",
                                   "is",   "lambda", "match",  "not",   "or",    "raise",  "return", "while",  "with"};
  if (line.empty() || line[0] == ' ' || line[0] == '\t') return false;
  if (line.starts_with("**") || line.starts_with("<") || line.starts_with("- ")) return true;
  const bool is_label = is_capital(line[0]) && line.substr(leading_name(line).size()).starts_with(':');
  if (is_label && !contains(line, "=")) return true;
  const Lines words = names_in(line.substr(0, line.find_first_of("\"'")));
  for (size_t i = 1; i < words.size(); ++i) {
    const char* gap = words[i - 1].data() + words[i - 1].size();
    const bool adjacent = gap + 1 == words[i].data() && *gap == ' ';
    if (adjacent && !keywords.contains(words[i - 1]) && !keywords.contains(words[i])) return true;
  }
  return false;
}

bool is_import(std::string_view line) {
  return line.starts_with("import ") || (line.starts_with("from ") && line.find(" import ") != std::string::npos);
}

bool is_definition(std::string_view line) { return line.starts_with("def ") || line.starts_with("class "); }

bool is_assignment(std::string_view line) {
  const std::string_view name = leading_name(line);
  const std::string_view rest = trim(line.substr(name.size()));
  return !name.empty() && rest.starts_with('=') && !rest.starts_with("==");
}

bool starts_code(std::string_view line) {
  const bool statement = is_import(line) || is_definition(line) || is_assignment(line) || line.starts_with('@') ||
                         line.starts_with(R"(""")") || line.starts_with("'''") || line.starts_with("try:");
  return statement && !is_prose(line);
}

struct Block {
  Lines lines;
  CodeNames::Set defined;
  CodeNames::Set used;
  bool is_answer = false;   // defines `<Name>New` or `solution`
  bool is_example = false;  // only calls it
};

Block describe(Lines lines) {
  const CodeNames names = read_names(lines);
  const auto is_candidate = [](std::string_view name) { return name.ends_with("New"); };
  const auto is_alias = [&](std::string_view name) { return is_candidate(name) && is_capital(name[0]); };
  const bool is_answer = std::ranges::any_of(names.definitions, is_candidate) ||
                         std::ranges::any_of(names.assigned, is_alias) || names.definitions.contains("solution");
  const bool is_example = !is_answer && std::ranges::any_of(names.read, is_candidate);
  return {std::move(lines), names.bound(), names.read, is_answer, is_example};
}

struct Fence {
  std::string_view mark;
  std::string language;
  size_t indent = 0;
};

// A fence opens at the start of a line or, with a language, at the end of a sentence.
std::optional<Fence> opening_fence(std::string_view line) {
  const size_t at = std::min(line.find("```"), line.find("~~~"));
  if (at == std::string::npos) return std::nullopt;
  const size_t end = std::min(line.find_first_not_of(line[at], at), line.size());
  const std::string_view info = trim(line.substr(end));
  const bool leads = trim(line.substr(0, at)).empty();
  if (info.find('`') != std::string::npos || (!leads && (info.empty() || leading_name(info) != info)))
    return std::nullopt;
  return Fence{line.substr(at, end - at), to_lower(leading_name(info)), leads ? at : 0};
}

// A string that never ends is read to the end of the reply, so after this many a fence counts even inside a string.
constexpr int kMostEndlessStrings = 8;

// The line that closes a block which starts at `begin`; the end of the reply if it was cut off.
size_t closing_line(const Lines& lines, size_t begin, std::string_view mark, int& endless_strings) {
  size_t first_in_string = lines.size();
  StringTracker strings;
  for (size_t i = begin; i < lines.size(); ++i) {
    const bool was_inside = strings.inside();
    if (trim(lines[i]).starts_with(mark) ||
        (trim(lines[i]).ends_with(mark) && lines[i].find('#') == std::string::npos)) {
      if (!was_inside || endless_strings >= kMostEndlessStrings) return i;
      first_in_string = std::min(first_in_string, i);
    }
    strings.feed(lines[i]);
  }
  if (!strings.inside()) return lines.size();
  ++endless_strings;
  return first_in_string;
}

// Unfenced code: from its first statement, with the comments above it, up to the prose that follows its last.
Lines bare_code(const Lines& lines) {
  size_t begin = std::ranges::find_if(lines, starts_code) - lines.begin();
  if (begin == lines.size()) return {};
  const auto is_remark = [](std::string_view line) { return is_prose(line) || (!line.empty() && is_capital(line[0])); };
  while (begin > 0 && (lines[begin - 1].starts_with('#') || !is_remark(lines[begin - 1]))) --begin;
  size_t end = lines.size();
  StringTracker strings;
  for (size_t i = begin; i < lines.size(); ++i) {
    if (!strings.inside() && is_prose(lines[i])) end = std::min(end, i);
    if (!strings.inside() && is_definition(lines[i]) && !is_prose(lines[i])) end = lines.size();
    strings.feed(lines[i]);
  }
  return {lines.begin() + static_cast<ptrdiff_t>(begin), lines.begin() + static_cast<ptrdiff_t>(end)};
}

Lines block_lines(const Lines& lines, size_t begin, size_t end, const Fence& fence) {
  Lines body;
  for (size_t i = begin; i < end; ++i) {
    body.push_back(lines[i].substr(std::min({fence.indent, lines[i].find_first_not_of(" \t"), lines[i].size()})));
  }
  if (end < lines.size() && !trim(lines[end]).starts_with(fence.mark)) {
    body.push_back(lines[end].substr(0, lines[end].rfind(fence.mark)));
  }
  return body;
}

std::vector<Block> find_blocks(const Lines& lines) {
  static const NameSet python = {"", "py", "python", "python3", "pytorch", "triton"};
  std::vector<Block> blocks;
  size_t next = 0;
  int endless_strings = 0;
  // Code ahead of every fence is a plain file, or continues a fence that the prompt opened.
  const auto first = std::ranges::find_if(lines, [](auto line) { return starts_code(line) || opening_fence(line); });
  if (first != lines.end() && starts_code(*first)) {
    const size_t end = closing_line(lines, first - lines.begin(), "```", endless_strings);
    blocks.push_back(describe(bare_code(block_lines(lines, 0, end, {"```", "", 0}))));
    const auto fence = end < lines.size() ? opening_fence(lines[end]) : std::nullopt;
    const bool closed = end < lines.size() && blocks.back().is_answer && (!fence || fence->language.empty());
    if (!blocks.back().is_answer && end < lines.size()) blocks.clear();
    next = closed ? end + 1 : end;
  }
  while (next < lines.size()) {
    const auto fence = opening_fence(lines[next++]);
    if (!fence) continue;
    const size_t end = closing_line(lines, next, fence->mark, endless_strings);
    Block block = describe(block_lines(lines, next, end, *fence));
    if (block.is_answer || python.contains(fence->language)) blocks.push_back(std::move(block));
    const auto reopened = end < lines.size() ? opening_fence(lines[end]) : std::nullopt;
    next = reopened && !reopened->language.empty() ? end : end + 1;
  }
  return blocks;
}

NameSet kernel_names(const std::vector<Block>& blocks) {
  NameSet names;
  for (const Block& block : blocks) {
    bool is_kernel = false;
    for (const std::string_view line : block.lines) {
      if (line.starts_with('@')) is_kernel |= contains(line, "jit") || contains(line, ".kernel");
      if (is_definition(line) && std::exchange(is_kernel, false))
        names.insert(leading_name(trim(line.substr(line.find(' ')))));
    }
  }
  return names;
}

size_t main_block(const std::vector<Block>& blocks) {
  const NameSet kernels = kernel_names(blocks);
  const auto is_kernel = [&](std::string_view name) { return kernels.contains(name); };
  const auto rank = [&](const Block& block) {
    const bool is_outline = std::ranges::find(block.lines, "...", trim) != block.lines.end();
    if (block.is_answer) return is_outline ? 3 : 4;
    if (block.defined.contains("Model")) return 2;
    // A task's function may have any name.
    return static_cast<int>(!is_outline && std::ranges::any_of(block.lines, is_definition) &&
                            std::ranges::any_of(block.used, is_kernel));
  };
  std::vector<int> ranks(blocks.size());
  std::ranges::transform(blocks, ranks.begin(), rank);
  const auto last = std::max_element(ranks.rbegin(), ranks.rend());
  if (*last > 0) return ranks.rend() - last - 1;
  return std::ranges::max_element(blocks, {}, [](const Block& block) { return block.lines.size(); }) - blocks.begin();
}

// The main block and, for each name that is used but not yet defined, the last block that defines it.
std::set<size_t> needed_blocks(const std::vector<Block>& blocks) {
  std::set<size_t> chosen;
  NameSet defined;
  Lines wanted;
  const auto choose = [&](size_t i) {
    chosen.insert(i);
    defined.insert(blocks[i].defined.begin(), blocks[i].defined.end());
    wanted.insert(wanted.end(), blocks[i].used.begin(), blocks[i].used.end());
  };
  std::map<std::string_view, size_t> definer;
  for (size_t i = 0; i < blocks.size(); ++i) {
    if (blocks[i].is_example) continue;
    for (const std::string_view name : blocks[i].defined) definer[name] = i;
  }
  const size_t main = main_block(blocks);
  choose(main);
  // A reply that writes a task may give its inputs in another block.
  if (!blocks[main].is_answer) wanted.insert(wanted.end(), {"get_inputs", "get_init_inputs"});
  while (!wanted.empty()) {
    const auto found = definer.find(wanted.back());
    wanted.pop_back();
    if (found != definer.end() && !defined.contains(found->first)) choose(found->second);
  }
  return chosen;
}

}  // namespace

ReplyParts split_reasoning(std::string_view reply) {
  constexpr std::array<std::array<std::string_view, 2>, 5> marks = {
      {{"<think>", "</think>"},
       {"<thinking>", "</thinking>"},
       {"<thought>", "</thought>"},
       {"<reasoning>", "</reasoning>"},
       {"<|channel|>analysis", "<|channel|>final<|message|>"}}};
  for (const auto& [open, close] : marks) {
    const bool opened = trim(reply).starts_with(open);
    const size_t begin = opened ? reply.find(open) + open.size() : 0;
    // A chat template may have written the opening mark, so that the reply holds only the closing one.
    for (size_t at = reply.find(close, begin); at != std::string::npos; at = reply.find(close, at + 1)) {
      const std::string_view rest = reply.substr(at + close.size());
      const bool alone = at == 0 || reply[at - 1] == '\n' || rest.starts_with('\n') || rest.starts_with("```");
      if (opened || alone) return {trim(reply.substr(begin, at - begin)), rest};
    }
    if (opened) return {trim(reply.substr(begin)), {}};
  }
  return {{}, reply};
}

std::string extract_code(std::string_view reply) {
  const std::vector<Block> blocks = find_blocks(split_lines(split_reasoning(reply).answer));
  if (blocks.empty()) return {};
  std::string code;
  for (const size_t i : needed_blocks(blocks)) {
    Lines lines = blocks[i].lines;
    while (!lines.empty() && trim(lines.back()).empty()) lines.pop_back();
    if (!code.empty()) code += "\n\n";
    for (const std::string_view line : lines) code.append(line).push_back('\n');
  }
  return code;
}

bool has_closed_block(std::string_view reply) { return contains(reply, "\n```\n"); }

}  // namespace kettlecorn

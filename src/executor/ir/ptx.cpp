#include "executor/ir/ptx.hpp"

#include <algorithm>
#include <utility>

namespace kettlecorn::executor {
namespace {

constexpr std::string_view kBlanks = " \t\r\n";
constexpr std::string_view kPunctuation = "{},;";
constexpr std::string_view kWordEnds = " \t\r\n{},;/";

std::vector<std::string> tokens_of(std::string_view text) {
  std::vector<std::string> tokens;
  while (!text.empty()) {
    size_t length = 1;
    if (text.starts_with("//")) {
      length = text.find('\n');
    } else if (text.starts_with("/*")) {
      length = std::min(text.find("*/", 2), text.size()) + 2;
    } else if (kBlanks.find(text.front()) == std::string_view::npos) {
      if (kPunctuation.find(text.front()) == std::string_view::npos) length = text.find_first_of(kWordEnds, 1);
      tokens.emplace_back(text.substr(0, length));
    }
    text.remove_prefix(std::min(length, text.size()));
  }
  return tokens;
}

void name_statement(PtxStatement& statement, std::string_view name) {
  size_t dot = name.find('.');
  statement.opcode = name.substr(0, dot);
  while (dot != std::string_view::npos) {
    name.remove_prefix(dot + 1);
    dot = name.find('.');
    statement.modifiers.emplace_back(name.substr(0, dot));
  }
}

}  // namespace

std::vector<PtxStatement> parse_ptx(std::string_view text) {
  std::vector<PtxStatement> statements;
  PtxStatement statement;
  bool named = false;
  bool in_vector = false;
  std::vector<std::string> tokens = tokens_of(text);
  tokens.emplace_back(";");
  for (std::string& token : tokens) {
    if (token == ";") {
      if (!statement.opcode.empty()) statements.push_back(statement);  // a declaration begins with a dot
      statement = {};
      named = in_vector = false;
    } else if (token == "{" || token == "}") {
      in_vector = named && token == "{";
      if (in_vector) statement.operands.emplace_back();
    } else if (!named && token.starts_with('@')) {
      statement.guard = token.substr(1);
    } else if (!std::exchange(named, true)) {
      name_statement(statement, token);
    } else if (token != ",") {
      (in_vector ? statement.operands.back() : statement.operands.emplace_back()).push_back(std::move(token));
    }
  }
  return statements;
}

}  // namespace kettlecorn::executor

#include "spec/code_names.hpp"

#include <algorithm>
#include <cctype>

#include "util/text.hpp"

namespace kettlecorn {
namespace {

struct Token {
  std::string text;  // a word, a comparison, or one other character
  int depth = 0;     // in brackets

  bool is_word() const { return is_name_char(text[0]); }
};

struct Statement {
  bool indented = false;
  std::vector<Token> tokens;

  std::string_view at(size_t i) const { return i < tokens.size() ? std::string_view(tokens[i].text) : ""; }
  // The index of the first such token outside brackets, or the end.
  size_t find(std::string_view text) const {
    const auto is_it = [&](const Token& token) { return token.depth == 0 && token.text == text; };
    return std::ranges::find_if(tokens, is_it) - tokens.begin();
  }
};

std::vector<Statement> read_statements(const std::vector<std::string_view>& lines) {
  std::vector<Statement> statements;
  StringTracker strings;
  int depth = 0;
  for (const std::string_view line : lines) {
    // A bracket that is never closed must not hide the rest.
    if (!strings.inside() && (line.starts_with("def ") || line.starts_with("class "))) depth = 0;
    if (depth == 0 && !strings.inside()) statements.push_back({line.starts_with(' ') || line.starts_with('\t')});
    const std::string code = strings.feed(line);
    for (std::string_view rest = trim(code); !rest.empty();) {
      const bool compares = contains("=!<>", rest.substr(0, 1)) && rest.substr(1).starts_with('=');
      const std::string_view text = rest.substr(0, std::max<size_t>(leading_name(rest).size(), compares ? 2 : 1));
      if (contains(")]}", text.substr(0, 1))) depth = std::max(depth - 1, 0);
      statements.back().tokens.push_back({std::string(text), depth});
      if (contains("([{", text.substr(0, 1))) ++depth;
      rest = trim(rest.substr(text.size()));
    }
  }
  std::erase_if(statements, [](const Statement& statement) { return statement.tokens.empty(); });
  return statements;
}

// `import a.b, c as d` binds a and d.
void read_import(const Statement& statement, CodeNames::Set& bound) {
  for (size_t i = statement.find("import") + 1; i < statement.tokens.size(); ++i) {
    if (statement.tokens[i].is_word() && statement.at(i - 1) != "." && statement.at(i) != "as" &&
        statement.at(i + 1) != "as") {
      bound.insert(statement.tokens[i].text);
    }
  }
}

// The variables of one top-level statement with all that is indented under it.
struct Scope {
  CodeNames::Set read;
  CodeNames::Set own;
};

void read_variables(const Statement& statement, CodeNames::Set& assigned, Scope& scope) {
  const bool is_function = statement.at(0) == "def";
  const size_t equals = statement.find("=");
  const size_t targets_end = equals < statement.tokens.size() ? std::min(equals, statement.find(":")) : 0;
  bool in_header = false;  // between `for` and `in`, or `lambda` and `:`
  for (size_t i = is_function || statement.at(0) == "class" ? 2 : 0; i < statement.tokens.size(); ++i) {
    const Token& token = statement.tokens[i];
    const std::string_view before = i > 0 ? statement.at(i - 1) : ",";
    const std::string_view after = statement.at(i + 1);
    in_header = token.text == "for" || token.text == "lambda" || (in_header && token.text != "in" && token.text != ":");
    if (!token.is_word() || before == ".") continue;
    const bool is_parameter = is_function && token.depth == 1 && (before == "(" || before == "," || before == "*");
    const bool is_listed = before == "," && (after == "," || after == "=" || after == ":");
    if (in_header || is_parameter || before == "as") {
      scope.own.insert(token.text);
    } else if (i < targets_end && token.depth == 0 && is_listed && token.text != "else") {
      assigned.insert(token.text);
    } else if (after != "=" || token.depth == 0) {
      scope.read.insert(token.text);
    }
  }
}

}  // namespace

bool is_name_char(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

std::string_view leading_name(std::string_view text) {
  return text.substr(0, std::find_if_not(text.begin(), text.end(), is_name_char) - text.begin());
}

std::string StringTracker::feed(std::string_view line) {
  std::string code;
  for (size_t i = 0; i < line.size(); ++i) {
    const std::string_view rest = line.substr(i);
    if (line[i] == '\\') {
      ++i;
    } else if (inside()) {
      if (formatted_ && line[i] == '{') code.append(leading_name(rest.substr(1))).push_back('"');
      if (!rest.starts_with(open_)) continue;
      i += open_.size() - 1;
      open_ = {};
    } else if (line[i] == '#') {
      break;
    } else if (line[i] == '"' || line[i] == '\'') {
      open_ = rest.substr(0, rest.starts_with(R"(""")") || rest.starts_with("'''") ? 3 : 1);
      i += open_.size() - 1;
      const std::string prefix = code.substr(code.find_last_not_of("bfr") + 1);
      formatted_ = contains(prefix, "f");
      code.replace(code.size() - prefix.size(), prefix.size(), "\"");
    } else {
      code += line[i];
    }
  }
  if (open_.size() == 1) open_ = {};
  return code;
}

CodeNames::Set CodeNames::bound() const {
  Set names = definitions;
  names.insert(assigned.begin(), assigned.end());
  names.insert(imported.begin(), imported.end());
  return names;
}

CodeNames read_names(const std::vector<std::string_view>& lines) {
  CodeNames names;
  std::vector<Scope> scopes(1);
  for (const Statement& statement : read_statements(lines)) {
    Scope& scope = statement.indented ? scopes.back() : scopes.emplace_back();
    const std::string_view first = statement.at(0);
    if (first == "import" || first == "from") {
      read_import(statement, statement.indented ? scope.own : names.imported);
      continue;
    }
    if (!statement.indented && (first == "def" || first == "class")) names.definitions.emplace(statement.at(1));
    read_variables(statement, statement.indented ? scope.own : names.assigned, scope);
  }
  for (const Scope& scope : scopes) {
    std::ranges::set_difference(scope.read, scope.own, std::inserter(names.read, names.read.end()));
  }
  return names;
}

}  // namespace kettlecorn

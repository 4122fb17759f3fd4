#include "writer/print.hpp"

#include <fmt/format.h>

#include <cctype>
#include <map>

#include "util/text.hpp"

namespace kettlecorn::writer {
namespace {

using Kind = Expr::Kind;

constexpr int kTightest = 20;

int precedence(const Expr& expr) {
  static const std::map<std::string, int, std::less<>> binary = {
      {"if", 0}, {"else", 1}, {"or", 1}, {"and", 2}, {"|", 5},  {"^", 6},   {"&", 7},  {">>", 8},
      {"<<", 8}, {"+", 9},    {"-", 9},  {"*", 10},  {"/", 10}, {"//", 10}, {"%", 10}, {"**", 12}};
  constexpr int kComparison = 4;
  if (expr.is(Kind::Tuned)) return precedence(expr.operands()[0]);
  if (expr.is(Kind::Unary)) return expr.text() == "not " ? 3 : 11;
  if (expr.is(Kind::Atom) && expr.text().starts_with('-')) return 11;
  if (!expr.is(Kind::Binary)) return kTightest;
  const auto found = binary.find(expr.text());
  return found == binary.end() ? kComparison : found->second;
}

class Printer {
 public:
  Printer(const NameOf& name, bool with_tuning) : name_(name), with_tuning_(with_tuning) {}

  std::string text(const Expr& expr, int least = 0) const {
    const std::string bare = bare_text(expr);
    return precedence(expr) < least ? "(" + bare + ")" : bare;
  }

  std::string block(const std::vector<Statement>& statements, const std::string& margin) const {
    std::string lines;
    for (const Statement& statement : statements) {
      const bool is_blank = statement.kind == Statement::Kind::Comment && statement.text.empty();
      if (!is_blank || (with_tuning_ && !lines.empty() && !lines.ends_with("\n\n"))) lines += line(statement, margin);
    }
    if (lines.ends_with("\n\n")) lines.pop_back();
    return lines;
  }

 private:
  std::vector<std::string> texts(const std::vector<Expr>& items, size_t first = 0) const {
    std::vector<std::string> texts;
    for (size_t i = first; i < items.size(); ++i) {
      const bool is_option = items[i].is(Kind::Keyword) && items[i].operands()[0].is(Kind::Tuned);
      if (with_tuning_ || !is_option) texts.push_back(text(items[i]));
    }
    return texts;
  }

  // What precedes the arguments of a call or a method, with the bracket.
  std::string opening(const Expr& expr) const {
    if (expr.is(Kind::Call)) return expr.text() + "(";
    return text(expr.operands()[0], kTightest) + (expr.text().empty() ? "" : ".") + expr.text() + "(";
  }

  std::string bare_text(const Expr& expr) const {
    const std::vector<Expr>& operands = expr.operands();
    switch (expr.kind()) {
      case Kind::Atom:
        return expr.text();
      case Kind::Variable:
        return name_(expr.variable());
      case Kind::Unary:
        return expr.text() + text(operands[0], precedence(expr));
      case Kind::Binary: {
        const int own = precedence(expr);
        const bool chains = own != precedence(equal(0, 0)) && expr.text() != "**";
        const bool associates = (expr.text() == "&" || expr.text() == "and" || expr.text() == "+") &&
                                operands[1].is(Kind::Binary) && operands[1].text() == expr.text();
        return fmt::format("{} {} {}", text(operands[0], chains ? own : own + 1), expr.text(),
                           text(operands[1], associates            ? own
                                             : expr.text() == "**" ? own - 1
                                                                   : own + 1));
      }
      case Kind::Call:
      case Kind::Method:
        return opening(expr) + join(texts(operands, expr.is(Kind::Method) ? 1 : 0), ", ") + ")";
      case Kind::Member:
        return text(operands[0], kTightest) + expr.text();
      case Kind::Keyword:
        return expr.text() + "=" + text(operands[0]);
      case Kind::Tuple:
        return "(" + join(texts(operands), ", ") + (operands.size() == 1 ? ",)" : ")");
      case Kind::List:
        return "[" + join(texts(operands), ", ") + "]";
      case Kind::Slice:
        return join(texts(operands), ":");
      case Kind::Tuned:
        return with_tuning_ ? text(operands[0]) : "?";
      case Kind::Subscript:
        break;
    }
    return text(operands[0], kTightest) + "[" + text(operands[1]) + "]";
  }

  // A tuple that is a whole side of an assignment needs no brackets.
  std::string side(const Expr& expr) const {
    return expr.is(Kind::Tuple) && expr.operands().size() > 1 ? join(texts(expr.operands()), ", ") : text(expr);
  }

  // Each side of a binary operator on a line of its own, and the left one on several if need be.
  std::string terms(const Expr& value, const std::string& indent) const {
    const int own = precedence(value);
    const Expr& left = value.operands()[0];
    const std::string first = indent + text(left, own);
    const bool splits = first.size() > kLineLength && left.is(Kind::Binary) && precedence(left) >= own;
    return fmt::format("{}{}{} {}\n", splits ? terms(left, indent) : first + "\n", indent, value.text(),
                       text(value.operands()[1], own + 1));
  }

  std::string line(const std::string& margin, const std::string& start, const Expr& value) const {
    const std::string whole = margin + start + text(value);
    if (whole.size() > kLineLength && value.is(Kind::Binary)) {
      const std::string indent = margin + "    ";
      const int own = precedence(value);
      const Expr& left = value.operands()[0];
      if (left.is(Kind::Call) && indent.size() + text(left).size() > kLineLength) {
        return wrapped(margin, start + opening(left), texts(left.operands()),
                       fmt::format(") {} {}", value.text(), text(value.operands()[1], own + 1)));
      }
      return margin + start + "(\n" + terms(value, indent) + margin + ")\n";
    }
    if (!value.is(Kind::Call) && !value.is(Kind::Method)) return whole + "\n";
    return wrapped(margin, start + opening(value), texts(value.operands(), value.is(Kind::Method) ? 1 : 0), ")");
  }

  std::string line(const Statement& statement, const std::string& margin) const {
    switch (statement.kind) {
      case Statement::Kind::Assign: {
        const bool is_constant = statement.target.is(Kind::Variable) && statement.target.variable()->is_constant;
        const std::string start = side(statement.target) + (is_constant ? ": tl.constexpr = " : " = ");
        return line(margin, start, statement.value);
      }
      case Statement::Kind::Update:
        return line(margin, fmt::format("{} {}= ", text(statement.target), statement.text), statement.value);
      case Statement::Kind::Effect:
        return line(margin, "", statement.value);
      case Statement::Kind::Assert:
        return line(margin, "assert ", statement.value);
      case Statement::Kind::Return:
        if (!statement.value.is(Kind::Tuple)) return line(margin, "return ", statement.value);
        if (const std::string whole = margin + "return " + side(statement.value); whole.size() <= kLineLength)
          return whole + "\n";
        return wrapped(margin, "return (", texts(statement.value.operands()), ")");
      case Statement::Kind::Loop:
        return fmt::format("{}for {} in {}:\n{}", margin, side(statement.target), text(statement.value),
                           block(statement.body, margin + "    "));
      case Statement::Kind::If:
        return fmt::format("{}if {}:\n{}", margin, text(statement.value), block(statement.body, margin + "    "));
      case Statement::Kind::Comment:
        break;
    }
    if (!with_tuning_) return "";
    return statement.text.empty() ? "\n" : fmt::format("{}# {}\n", margin, statement.text);
  }

  const NameOf& name_;
  bool with_tuning_;
};

}  // namespace

std::string wrapped(const std::string& margin, const std::string& opening, const std::vector<std::string>& items,
                    const std::string& closing) {
  const std::string one_line = margin + opening + join(items, ", ") + closing;
  if (one_line.size() <= kLineLength || items.empty()) return one_line + "\n";
  // Compile-time constants start a line of their own.
  const auto is_constant = [](const std::string& item) {
    return std::isupper(item.front()) != 0 && (contains(item, "=") || contains(item, ":"));
  };
  const std::string indent = margin + "    ";
  std::string text = margin + opening + "\n";
  std::string line;
  for (size_t i = 0; i < items.size(); ++i) {
    const bool starts_constants =
        i > 0 && ((is_constant(items[i]) && !is_constant(items[i - 1])) ||
                  (items[i].starts_with("stride_") && !items[i - 1].starts_with("stride_") && items.size() > 16));
    if (!line.empty() && (starts_constants || indent.size() + line.size() + items[i].size() + 2 > kLineLength)) {
      text += indent + line + "\n";
      line.clear();
    }
    line += (line.empty() ? "" : " ") + items[i] + ",";
  }
  return text + indent + line + "\n" + margin + closing + "\n";
}

std::string text_of(const Expr& expr, const NameOf& name) { return Printer(name, true).text(expr); }

std::string text_of(const Function& function, const std::string& function_name, const NameOf& name, bool with_tuning,
                    const std::string& margin) {
  std::vector<std::string> parameters;
  parameters.reserve(function.parameters.size());
  for (const Expr& parameter : function.parameters) {
    parameters.push_back(name(parameter.variable()) + (parameter.variable()->is_constant ? ": tl.constexpr" : ""));
  }
  return wrapped(margin, "def " + function_name + "(", parameters, "):") +
         Printer(name, with_tuning).block(function.body, margin + "    ");
}

}  // namespace kettlecorn::writer

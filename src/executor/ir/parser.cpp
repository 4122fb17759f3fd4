#include <charconv>

#include "executor/ir/locations.hpp"
#include "executor/ir/module.hpp"
#include "executor/ir/scanner.hpp"

namespace kettlecorn::executor {
namespace {

constexpr int kMaxNesting = 64;
constexpr int kMaxResults = 1024;

class Parser {
 public:
  explicit Parser(std::string_view text) : scanner_(text), locations_(text) {}

  std::vector<Operation> top_level() {
    std::vector<Operation> operations;
    for (scanner_.skip_line_ends(); !scanner_.at_end(); scanner_.skip_line_ends()) {
      if (scanner_.peek() != '#') operations.push_back(operation(0));
      while (!at_line_end()) skip();
    }
    return operations;
  }

 private:
  bool at_line_end() { return scanner_.at_end() || scanner_.peek() == '\n'; }

  void skip() { scanner_.peek() == '"' ? void(scanner_.quoted()) : scanner_.advance(); }

  std::string value_name() {
    scanner_.expect("%");
    std::string name(scanner_.word());
    if (scanner_.accept("#")) name.append("#").append(scanner_.word());
    return name;
  }

  // `%a, %b =` or `%pair:2 =`, whose values are then called `%pair#0` and `%pair#1`.
  void results(Operation& op) {
    if (scanner_.peek() != '%') return;
    do {
      const std::string name = value_name();
      if (!scanner_.accept(":")) {
        op.results.push_back(name);
        continue;
      }
      const std::string_view digits = scanner_.word();
      int count = 0;
      std::from_chars(digits.data(), digits.data() + digits.size(), count);
      if (count < 1 || count > kMaxResults) scanner_.fail("a bad number of results");
      for (int i = 0; i < count; ++i) op.results.push_back(name + "#" + std::to_string(i));
    } while (scanner_.accept(","));
    scanner_.expect("=");
  }

  Operation operation(int depth) {
    if (depth > kMaxNesting) scanner_.fail("regions are nested too deeply");
    Operation op;
    results(op);
    op.name = scanner_.peek() == '"' ? scanner_.quoted() : std::string(scanner_.word());
    if (op.name.empty()) scanner_.fail("expected an operation");
    while (!at_line_end()) piece(op, depth);
    return op;
  }

  void piece(Operation& op, int depth) {
    if (scanner_.peek() == '%') {
      std::string name = value_name();
      (op.name == "tt.func" || scanner_.accept("=") ? op.bound : op.operands).push_back(std::move(name));
    } else if (scanner_.accept("^")) {
      Successor& successor = op.successors.emplace_back();
      successor.label = scanner_.word();
      successor.operands = value_list();
    } else if (scanner_.accept("@") || scanner_.peek() == '"') {
      op.words.push_back(scanner_.peek() == '"' ? scanner_.quoted() : std::string(scanner_.word()));
    } else if (scanner_.accept("{")) {
      if (at_line_end()) op.regions.push_back(region(depth + 1));  // otherwise attributes follow
    } else if (std::optional<Type> type = scanner_.type()) {
      op.types.push_back(std::move(*type));
    } else if (!scanner_.accept("->")) {
      keyword(op);
    }
  }

  void keyword(Operation& op) {
    std::string word(scanner_.word());
    if (word.empty()) {
      scanner_.advance();  // punctuation
    } else if (word == "loc") {
      op.where = locations_.resolve(scanner_.enclosed());
    } else if (word == "dense") {
      op.words.emplace_back(scanner_.enclosed());
    } else if (scanner_.accept("=")) {
      if (op.name == "tt.func") word += std::to_string(op.bound.size());  // it belongs to the last parameter
      op.attributes[word] = attribute_value();
    } else {
      if (scanner_.peek() == '%') op.labels[op.operands.size()] = word;
      op.words.push_back(std::move(word));
    }
  }

  std::string attribute_value() {
    if (scanner_.peek() == '"') return scanner_.quoted();
    scanner_.accept("#");
    const std::string_view word = scanner_.word();
    const char next = scanner_.peek();
    std::string value(next == '<' || next == '[' ? scanner_.enclosed() : word);
    const bool typed = word == "dense" || (!word.empty() && word.front() <= '9');
    if (typed && scanner_.accept(":")) scanner_.type();
    return value;
  }

  // The values in `(%a, %b : i32, i32)` or `(%a: i32 loc(...))`, if a parenthesis is next.
  std::vector<std::string> value_list() {
    std::vector<std::string> names;
    if (scanner_.peek() != '(') return names;
    Scanner inside(scanner_.enclosed());
    std::swap(inside, scanner_);
    while (!scanner_.at_end()) scanner_.peek() == '%' ? names.push_back(value_name()) : skip();
    std::swap(inside, scanner_);
    return names;
  }

  Region region(int depth) {
    Region blocks;
    for (scanner_.skip_line_ends(); !scanner_.accept("}"); scanner_.skip_line_ends()) {
      if (scanner_.at_end()) scanner_.fail("a region is not closed");
      if (scanner_.accept("^")) {
        Block& block = blocks.emplace_back();
        block.label = scanner_.word();
        block.arguments = value_list();
        scanner_.expect(":");
      } else {
        if (blocks.empty()) blocks.emplace_back();
        blocks.back().operations.push_back(operation(depth));
      }
    }
    if (blocks.empty()) blocks.emplace_back();
    return blocks;
  }

  Scanner scanner_;
  Locations locations_;
};

void add_function(Module& module, Operation& op) {
  if (op.name != "tt.func" || op.regions.empty()) return;
  if (op.types.size() < op.bound.size()) op.reject("a parameter has no type");
  const bool hidden = op.word(0) == "private";
  Function function{op.word(hidden || op.word(0) == "public" ? 1 : 0), std::move(op.bound), std::move(op.types),
                    std::move(op.regions.front()), op.where};
  function.types.resize(function.parameters.size());
  for (size_t i = 1; i <= function.parameters.size(); ++i) {
    const std::vector<int> divisor = op.integers("tt.divisibility" + std::to_string(i));
    function.divisors.push_back(divisor.empty() ? 1 : divisor.front());
  }
  module.functions.insert(hidden ? module.functions.end() : module.functions.begin(), std::move(function));
}

}  // namespace

Module parse_module(std::string_view text) {
  Module module;
  for (Operation& op : Parser(text).top_level()) {
    add_function(module, op);
    if (op.name != "module" || op.regions.empty()) continue;
    for (Operation& inner : op.regions.front().front().operations) add_function(module, inner);
  }
  if (module.functions.empty()) throw InvalidKernel("the IR holds no function");
  return module;
}

}  // namespace kettlecorn::executor

#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "executor/errors.hpp"
#include "executor/ir/type.hpp"

namespace kettlecorn::executor {

struct Block;
using Region = std::vector<Block>;

struct Successor {
  std::string label;
  std::vector<std::string> operands;
};

// One operation, as its pieces stand in the text. The parser knows no operation's grammar, so it also reads those
// that the executor cannot run.
struct Operation {
  std::string name;
  std::vector<std::string> results;
  std::vector<std::string> operands;
  std::map<size_t, std::string> labels;  // the keyword before an operand, as in `scale %s`
  std::vector<std::string> bound;  // names given to region arguments: a loop's `%i = ...`, a function's parameters
  std::vector<std::string> words;  // keywords, literals, strings and symbols
  std::map<std::string, std::string, std::less<>> attributes;
  std::vector<Type> types;  // a result's type, where the text has one, comes last
  std::vector<Successor> successors;
  std::vector<Region> regions;
  SourceLine where;

  // These throw InvalidKernel when the piece is missing.
  const std::string& operand(size_t index) const;
  const std::string& word(size_t index) const;
  const Type& last_type() const;
  const Region& region(size_t index) const;
  int integer(std::string_view key) const;
  std::vector<int> integers(std::string_view key) const;

  std::string_view attribute(std::string_view key) const;  // empty when absent
  bool has_word(std::string_view wanted) const;
  [[noreturn]] void reject(std::string_view problem) const;
};

struct Block {
  std::string label;
  std::vector<std::string> arguments;
  std::vector<Operation> operations;
};

struct Function {
  std::string name;
  std::vector<std::string> parameters;
  std::vector<Type> types;
  Region body;
  SourceLine where;
  std::vector<int> divisors;  // of each parameter, which Triton saw when it compiled
};

struct Module {
  std::vector<Function> functions;  // the kernel comes first

  const Function& kernel() const { return functions.front(); }
  const Function& callee(const Operation& call) const;
};

// Reads the text that Triton prints for a module. Throws InvalidKernel.
Module parse_module(std::string_view text);

// The region's reachable blocks, each before all that it can jump to. Throws Unsupported if they form a cycle.
std::vector<const Block*> forward_order(const Region& region);

const Block& block_labelled(const Region& region, std::string_view label);

}  // namespace kettlecorn::executor

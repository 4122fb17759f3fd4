#include "executor/ir/module.hpp"

#include <algorithm>
#include <charconv>

namespace kettlecorn::executor {

void Operation::reject(std::string_view problem) const { throw InvalidKernel(name + ": " + std::string(problem)); }

const std::string& Operation::operand(size_t index) const {
  if (index >= operands.size()) reject("too few operands");
  return operands[index];
}

const std::string& Operation::word(size_t index) const {
  if (index >= words.size()) reject("a keyword or literal is missing");
  return words[index];
}

const Type& Operation::last_type() const {
  if (types.empty()) reject("its type is missing");
  return types.back();
}

const Region& Operation::region(size_t index) const {
  if (index >= regions.size()) reject("a region is missing");
  return regions[index];
}

std::string_view Operation::attribute(std::string_view key) const {
  const auto found = attributes.find(key);
  return found == attributes.end() ? std::string_view() : found->second;
}

std::vector<int> Operation::integers(std::string_view key) const {
  std::string_view text = attribute(key);
  if (const size_t colon = text.find(':'); colon != std::string_view::npos) text.remove_prefix(colon);  // array<i32: 1>
  std::vector<int> values;
  for (const char *at = text.data(), *end = at + text.size(); at < end;) {
    int value = 0;
    const auto [next, error] = std::from_chars(at, end, value);
    if (error == std::errc()) values.push_back(value);
    at = std::max(next, at + 1);
  }
  return values;
}

int Operation::integer(std::string_view key) const {
  const std::vector<int> values = integers(key);
  if (values.size() != 1) reject("the attribute " + std::string(key) + " is not an integer");
  return values.front();
}

bool Operation::has_word(std::string_view wanted) const { return std::ranges::find(words, wanted) != words.end(); }

const Function& Module::callee(const Operation& call) const {
  const auto found = std::ranges::find(functions, call.word(0), &Function::name);
  if (found == functions.end()) call.reject("no function is named " + call.word(0));
  return *found;
}

const Block& block_labelled(const Region& region, std::string_view label) {
  const auto found = std::ranges::find(region, label, &Block::label);
  if (found == region.end()) throw InvalidKernel("no block is labelled " + std::string(label));
  return *found;
}

std::vector<const Block*> forward_order(const Region& region) {
  enum class Mark : uint8_t { unseen, open, done };
  std::vector<Mark> marks(region.size(), Mark::unseen);
  std::vector<const Block*> order;
  std::vector<std::pair<const Block*, size_t>> path{{&region.front(), 0}};
  marks.front() = Mark::open;
  while (!path.empty()) {
    const auto [block, visited] = path.back();
    if (block->operations.empty() || visited == block->operations.back().successors.size()) {
      marks[block - region.data()] = Mark::done;
      order.push_back(block);
      path.pop_back();
      continue;
    }
    ++path.back().second;
    const Operation& branch = block->operations.back();
    const Block* next = &block_labelled(region, branch.successors[visited].label);
    Mark& mark = marks[next - region.data()];
    if (mark == Mark::open) throw Unsupported(branch.name + " that jumps backwards", branch.where);
    if (mark == Mark::unseen) {
      mark = Mark::open;
      path.emplace_back(next, 0);
    }
  }
  std::ranges::reverse(order);
  return order;
}

}  // namespace kettlecorn::executor

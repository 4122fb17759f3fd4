// Finds the places in a written pair where one kind of mistake can be made.
#pragma once

#include <fmt/format.h>

#include "mistakes/mistakes.hpp"

namespace kettlecorn::mistakes {

using syntax::Field;
using syntax::Kind;
using syntax::Node;
using Nodes = std::vector<const Node*>;
using Kinds = std::vector<MistakeKind>;

// What may come of wrong arithmetic, and of a wrong address.
inline const std::vector<Reason> kWrongValues = {Reason::Values, Reason::Gradient};
inline const std::vector<Reason> kWrongPlaces = {Reason::Values, Reason::Gradient, Reason::OutOfBounds,
                                                 Reason::Uninitialised, Reason::Race};

class Finder {
 public:
  Finder(const Pair& pair, const MistakeKind& kind);

  // Within the functions that Triton compiles. An empty `text` matches any.
  Nodes in_kernels(Kind kind, std::string_view text = {}) const;
  Nodes kernel_calls(std::initializer_list<std::string_view> functions) const;
  // Within the functions that launch those.
  Nodes in_launchers(Kind kind, std::string_view text = {}) const;
  Nodes launcher_calls(std::string_view function) const;
  // Each `kernel[grid](...)`, and the kernel that it names.
  const std::vector<std::pair<const Node*, const Node*>>& launches() const { return launches_; }

  std::string text(const Node& node) const { return std::string(pair.candidate.source(node)); }
  // On one line, for a sentence.
  std::string quoted(const Node& node) const;
  // In brackets, if it is an operation.
  std::string operand_text(const Node& node) const;
  // Puts an operation in a node's place, in brackets if that is an operand.
  Change replacing(const Node& node, const std::string& operation) const;
  Change without_argument(const Node& argument) const;
  Change without_statement(const Node& statement) const;
  // Adds `import torch`, unless the file has it.
  Change importing_torch() const;

  // The diagnosis starts with "In `<the function of `place`>`, ".
  template <class... Values>
  void add(const Node& place, std::vector<Change> changes, fmt::format_string<Values...> diagnosis,
           Values&&... values) {
    add(std::move(changes),
        fmt::format("In `{}`, {}", function_of(place).text(), fmt::format(diagnosis, std::forward<Values>(values)...)));
  }
  void add(std::vector<Change> changes, std::string diagnosis);

  static const Node& function_of(const Node& node);

  const Pair& pair;
  std::vector<Mistake> found;

 private:
  const MistakeKind& kind_;
  Nodes kernels_;
  Nodes launchers_;
  std::vector<std::pair<const Node*, const Node*>> launches_;
};

// "tl.load" for a call of that, and an empty string for anything but a call of a dotted name.
std::string callee(const Node& node);
const Node& left(const Node& operation);
// Of a comparison too.
const Node& right(const Node& operation);
// A call's argument in that position, or null.
const Node* argument(const Node& call, size_t position);
// The last assignment to a name before it is read, within its function; or null.
const Node* assignment_of(const Node& name);
// What a name was last assigned; any other node is its own value.
const Node& value_of(const Node& node);
// The variable that a statement gives this value to, or an empty string.
std::string target_of(const Node& value);
// Whether it is made from positions alone, with no value from memory. `tl.arange` or `tl.program_id` is among them.
bool is_index(const Node& node);
bool is_block_size(const Node& node);
// The places in a name's function that read the same value.
Nodes readers_of(const Node& name);
// The size that an index is compared with, anywhere in its function; or null.
const Node* bound_of(const Node& index);
// "x" for the address `x_ptr + offsets`.
std::string tensor_of(const Node& address);

}  // namespace kettlecorn::mistakes

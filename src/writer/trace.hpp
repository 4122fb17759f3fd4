// What a task's expressions evaluated to while its model ran. The writer works on the task's own syntax tree, and this
// tells it which expressions are tensors, of which shapes, and which of them compute.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "syntax/tree.hpp"
#include "util/fields.hpp"
#include "util/names.hpp"

namespace kettlecorn::writer {

using Shape = std::vector<int64_t>;
using Offsets = std::pair<uint32_t, uint32_t>;

enum class ValueKind {
  Tensor,    // text: its dtype
  Plain,     // text: a literal
  Sequence,  // text: a literal, if all its items are plain
  Layer,     // a module whose `forward` is a library's; text: its class
  Module,    // any other module
  Function,  // of a library; text: its name
  Method,    // of a tensor; text: its name
  Other,
};
inline constexpr auto kValueKinds =
    names_of<ValueKind>("tensor", "plain", "sequence", "layer", "module", "function", "method", "other");
constexpr auto& enum_names(ValueKind) { return kValueKinds; }

struct Value {
  ValueKind kind = ValueKind::Other;
  std::string text;
  Shape shape;
  Shape strides;
  bool varies = false;  // with the model's inputs
  bool is_parameter = false;
  bool needs_gradient = false;
  std::vector<size_t> items;                 // of a sequence or an nn.Sequential, as indices of values
  std::map<std::string, size_t> attributes;  // of a layer
  std::optional<Offsets> made_at;            // the expression that made a module
  std::vector<std::string> parameters;       // of a layer's constructor
  bool is_numpy = false;                     // a plain value of a type that Triton does not take
  bool on_host = false;                      // a tensor that stays on the CPU when the model is on a GPU
  KC_FIELDS(kind, text, shape, strides, varies, is_parameter, needs_gradient, items, attributes, made_at, parameters,
            is_numpy, on_host)
};

// An expression or a statement that ran.
struct Site {
  Offsets span;
  std::vector<size_t> values;          // the distinct ones that it had during `forward`
  std::vector<std::string> operators;  // that it ran on values that vary, apart from those of its operands
  bool in_constructor = false;
  KC_FIELDS(span, values, operators, in_constructor)
};

struct Recording {
  std::vector<Value> values;
  std::vector<Site> sites;
  std::vector<std::string> operators;  // all that the calls ran
  size_t model = 0;
  bool reads_values = false;  // its path or its shapes may depend on tensors' values or on random draws
  KC_FIELDS(values, sites, operators, model, reads_values)
};

// The values that one expression had.
using Observed = std::vector<const Value*>;

int64_t elements(const Shape& shape);
// Whether the first `count` axes can be viewed as one.
bool merges(const Value& tensor, size_t count);
bool all_are(const Observed& values, ValueKind kind);
// Whether there are values, and all have one kind and one text.
bool agree(const Observed& values);

// What a partial pair needs to remember from one trace to the next. Such a pair leaves to PyTorch what the writer
// lacks.
struct Latitude {
  bool is_partial = false;
  std::set<std::string> expanded;  // the expansions that the task has been given
  std::set<std::string> shunned;   // those that did not fit it
};

class Trace {
 public:
  Trace(syntax::Tree task, Recording recording, bool has_backward);

  bool has_backward() const { return has_backward_; }

  bool reads_values() const { return recording_.reads_values; }

  // From now on the node's own work counts as none. False if that was so already.
  bool leave(const syntax::Node& node) { return left_.insert(&node).second; }
  bool is_left(const syntax::Node& node) const { return left_.contains(&node); }
  // The operators of those nodes.
  std::set<std::string> left_operators() const;

  const syntax::Tree& task() const { return task_; }
  const Value& value(size_t index) const { return recording_.values.at(index); }
  const Value& model() const { return value(recording_.model); }
  const std::vector<std::string>& operators() const { return recording_.operators; }

  // The number of elements in the largest tensor that depends on the inputs.
  int64_t most_elements() const;

  Observed values(const syntax::Node& expression) const;
  // The first operator that this very node ran and that strict rules do not leave to PyTorch, or an empty string.
  std::string work(const syntax::Node& node) const;
  std::string own_work(const syntax::Node& node) const;  // the same, even if the node is left to PyTorch
  bool has_work_within(const syntax::Node& node) const;
  bool ran_in_constructor(const syntax::Node& node) const;
  // Whether any part of it ran, in a constructor or in `forward`.
  bool ran(const syntax::Node& node) const;
  // The call that made a module, or null.
  const syntax::Node* maker(const Value& module) const;

  Latitude latitude;

 private:
  const Site* site(const syntax::Node& node) const;

  syntax::Tree task_;
  Recording recording_;
  bool has_backward_;
  std::map<Offsets, size_t> sites_;
  std::set<const syntax::Node*> left_;
};

}  // namespace kettlecorn::writer

#include "compile/forward.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "syntax/edits.hpp"
#include "util/text.hpp"

namespace kettlecorn::compile {
namespace {

using syntax::Field;
using syntax::Kind;
using syntax::Node;

const Node* find_method(const syntax::Tree& task, const std::string& qualified_name) {
  const Node* node = &task.root();
  for (const std::string_view name : split(qualified_name, '.')) {
    node = node == nullptr ? nullptr : syntax::find_definition(*node, name);
  }
  return node != nullptr && node->is(Kind::function_def) && !syntax::parameters(*node).empty() ? node : nullptr;
}

std::string reach(std::string object, const std::vector<Step>& path) {
  for (const auto& [is_key, text] : path) {
    if (is_key) {
      object = fmt::format("{}[{}]", object, text);
    } else if (is_plain_attribute(text)) {
      object = fmt::format("{}.{}", object, text);
    } else {
      object = fmt::format("getattr({}, {})", object, syntax::quote(text));
    }
  }
  return object;
}

std::string dotted(const std::vector<Step>& path) {
  std::vector<std::string> parts;
  parts.reserve(path.size());
  for (const Step& step : path) parts.push_back(step.text);
  return join(parts, ".");
}

// How a value is written: what opens it, its items, and what closes it.
struct Display {
  std::string opening;
  std::vector<std::string> items;
  std::string closing;
};

Display display(const Value& value, const std::string& outputs) {
  using enum Value::Kind;
  if (value.kind == Tensor) return {fmt::format("{}[{}]", outputs, value.index)};
  if (value.kind == Literal) return {value.text};
  std::vector<std::string> items;
  for (std::size_t i = 0; i < value.items.size(); ++i) {
    const std::string key = value.keys.empty() ? "" : value.keys[i] + (value.kind == Dict ? ": " : "=");
    const Display item = display(value.items[i], outputs);
    items.push_back(key + item.opening + join(item.items, ", ") + item.closing);
  }
  if (value.kind == Record) return {value.text + "(", items, ")"};
  const std::string brackets = value.kind == Dict ? "{}" : value.kind == Tuple && value.text.empty() ? "()" : "[]";
  if (brackets == "()" && items.size() == 1) return {"(" + items.front() + ",)"};
  if (value.text.empty()) return {brackets.substr(0, 1), items, brackets.substr(1)};
  return {value.text + "(" + brackets.front(), items, brackets.substr(1) + ")"};
}

}  // namespace

Forward::Forward(const Trace& trace, const syntax::Tree& task)
    : trace_(&trace), task_(&task), original_(find_method(task, trace.forward)) {
  // A static or class method has no `self` to reach the state through, so it gets a signature of its own.
  if (original_ != nullptr) {
    const auto unbound = [](const Node* d) {
      return d->is(Kind::name, "staticmethod") || d->is(Kind::name, "classmethod");
    };
    const Node& first = *syntax::parameters(*original_).front();
    if (first.field == Field::args && std::ranges::none_of(original_->children(Field::decorator_list), unbound)) {
      self_ = first.text();
    } else {
      original_ = nullptr;
    }
  }
  for (const Parameter& parameter : trace.parameters) read_input(parameter.value, parameter.name);
  std::set<std::size_t> state(trace.used.begin(), trace.used.end());
  state.insert(trace.mutated.begin(), trace.mutated.end());
  for (const std::size_t source : state) {
    if (source >= trace.inputs.size())
      arguments_.push_back({source, reach(self_, trace.source(source).path), dotted(trace.source(source).path)});
  }
}

void Forward::require(const std::string& expression, const std::string& expected) {
  checks_.push_back({expression, syntax::quote(expression), expected});
}

void Forward::read_input(const Value& value, const std::string& expression) {
  using enum Value::Kind;
  if (value.kind == Tensor) arguments_.push_back({value.index, expression, expression});
  if (value.kind == Literal) require(expression, value.text);
  if (value.kind == Tuple || value.kind == List) {
    require(fmt::format("len({})", expression), std::to_string(value.items.size()));
  }
  if (value.kind == Dict) require(fmt::format("list({})", expression), fmt::format("[{}]", join(value.keys, ", ")));
  for (std::size_t i = 0; i < value.items.size(); ++i) {
    const Step step = {value.kind != Record, value.keys.empty() ? std::to_string(i) : value.keys[i]};
    read_input(value.items[i], reach(expression, {step}));
  }
}

std::string Forward::signature() const {
  if (original_ != nullptr) {
    const Node* returns = original_->child(Field::returns);
    const std::vector<const Node*> parameters = syntax::parameters(*original_);
    const Node* last_default = parameters.back()->child(Field::default_value);
    const Node& last = returns != nullptr ? *returns : last_default != nullptr ? *last_default : *parameters.back();
    // Only brackets, commas, slashes and comments can stand between that and the colon.
    const std::string& source = task_->source();
    std::size_t colon = source.find_first_of(":#", last.span.end);
    while (source.at(colon) == '#') colon = source.find_first_of(":#", source.find('\n', colon));
    const std::size_t begin = task_->name_span(*original_).end;
    return source.substr(begin, colon - begin);
  }
  std::vector<std::string> items = {self_};
  std::string previous;
  for (const Parameter& parameter : trace_->parameters) {
    const std::string& kind = parameter.kind;
    if (previous == "POSITIONAL_ONLY" && kind != previous) items.emplace_back("/");
    if (kind == "KEYWORD_ONLY" && previous != kind && previous != "VAR_POSITIONAL") items.emplace_back("*");
    const std::string stars = kind == "VAR_POSITIONAL" ? "*" : kind == "VAR_KEYWORD" ? "**" : "";
    items.push_back(stars + parameter.name + (parameter.default_text.empty() ? "" : "=" + parameter.default_text));
    previous = kind;
  }
  if (previous == "POSITIONAL_ONLY") items.emplace_back("/");
  return fmt::format("({})", join(items, ", "));
}

std::string Forward::text(const std::string& margin) const {
  const std::string inner = margin + margin;
  std::string text = fmt::format("{}def forward{}:\n", margin, signature());
  for (const std::vector<std::string>& check : checks_) text += bracketed(inner, "require_value(", check, ")");
  std::vector<std::string> passed;
  passed.reserve(arguments_.size());
  for (const Argument& argument : arguments_) passed.push_back(argument.expression);
  if (trace_->output.kind == Value::Kind::Tensor && trace_->mutated.empty()) {
    return text + bracketed(inner, "return call([", passed, "])[0]");
  }
  syntax::NameSet taken = {self_};
  for (const Parameter& parameter : trace_->parameters) taken.insert(parameter.name);
  const std::string outputs = Namer(taken).take("outputs");
  text += bracketed(inner, outputs + " = call([", passed, "])");
  std::size_t place = trace_->output_count;
  for (const std::size_t source : trace_->mutated) {
    const std::string& target = std::ranges::find(arguments_, source, &Argument::source)->expression;
    text += fmt::format("{}{}.detach().copy_({}[{}])\n", inner, target, outputs, place++);
  }
  const Display result = display(trace_->output, outputs);
  return text + bracketed(inner, "return " + result.opening, result.items, result.closing);
}

std::string_view require_value_definition() {
  return R"(def require_value(value, name, expected):
    """The kernels are written for one value of each argument that is not a tensor."""
    if isinstance(value, torch.Tensor) or value != expected:
        raise ValueError(f"{name} must be {expected!r}, not {value!r}")
)";
}

}  // namespace kettlecorn::compile

#include "inductor/forward.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "syntax/edits.hpp"
#include "util/text.hpp"
#include "util/transformed.hpp"

namespace kettlecorn::inductor {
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

// The module-level name, such as `torch.tanh`, of a parameter's default object if the call used it; or nothing.
std::string named_default(const Node& function, const Parameter& parameter) {
  if (parameter.value.kind != Value::Kind::Object) return {};
  for (const Node* node : syntax::parameters(function)) {
    const Node* fallback = node->child(Field::default_value);
    if (node->text() != parameter.name || fallback == nullptr) continue;
    const std::string name = syntax::dotted_name(*fallback);
    return name.empty() || syntax::scope_of(split(name, '.').front(), *fallback) != nullptr ? "" : name;
  }
  return {};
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

std::string dotted(const std::vector<Step>& path) { return join(transformed(path, &Step::text), "."); }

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

// The module-level names with which `display` makes containers.
void add_makers(const Value& value, syntax::NameSet& names) {
  if (value.kind != Value::Kind::Literal) names.insert(value.text.substr(0, value.text.find('.')));
  for (const Value& item : value.items) add_makers(item, names);
}

}  // namespace

std::vector<std::string> signature_items(const std::string& self, const std::vector<Parameter>& parameters) {
  std::vector<std::string> items = {self};
  std::string previous;
  for (const Parameter& parameter : parameters) {
    const std::string& kind = parameter.kind;
    if (previous == "POSITIONAL_ONLY" && kind != previous) items.emplace_back("/");
    if (kind == "KEYWORD_ONLY" && previous != kind && previous != "VAR_POSITIONAL") items.emplace_back("*");
    const std::string stars = kind == "VAR_POSITIONAL" ? "*" : kind == "VAR_KEYWORD" ? "**" : "";
    items.push_back(stars + parameter.name + (parameter.default_text.empty() ? "" : "=" + parameter.default_text));
    previous = kind;
  }
  if (previous == "POSITIONAL_ONLY") items.emplace_back("/");
  return items;
}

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
  name_parameters();
  for (std::size_t i = 0; i < trace.parameters.size(); ++i) {
    read_input(trace.parameters[i].value, locals_[i + 1], trace.parameters[i].name);
    const std::string fallback = original_ == nullptr ? "" : named_default(*original_, trace.parameters[i]);
    if (!fallback.empty()) checks_.push_back({locals_[i + 1], syntax::quote(trace.parameters[i].name), fallback});
  }
  for (const auto& [path, text] : trace.settings) {
    checks_.push_back({reach(locals_[0], path), syntax::quote(dotted(path)), text});
  }
  std::set<std::size_t> state(trace.used.begin(), trace.used.end());
  state.insert(trace.mutated.begin(), trace.mutated.end());
  for (const std::size_t source : state) {
    if (source >= trace.inputs.size())
      arguments_.push_back({source, reach(locals_[0], trace.source(source).path), dotted(trace.source(source).path)});
  }
}

void Forward::name_parameters() {
  syntax::NameSet needed = {"call", "collections",  "float",         "getattr", "len",
                            "list", "require_mode", "require_value", "torch"};
  add_makers(trace_->output, needed);
  locals_ = {self_};
  for (const Parameter& parameter : trace_->parameters) locals_.push_back(parameter.name);
  syntax::NameSet taken = needed;
  taken.insert(locals_.begin(), locals_.end());
  Namer names(taken);
  outputs_ = names.take("outputs");
  if (std::ranges::none_of(locals_, [&](const std::string& name) { return needed.contains(name); })) return;
  for (std::string& name : locals_) name = needed.contains(name) ? names.take(name) : name;
  for (const Node& node : task_->root().walk()) taken.emplace(syntax::binding_name(node));
  function_ = Namer(taken).take("run_forward");
}

void Forward::read_input(const Value& value, const std::string& expression, const std::string& name) {
  using enum Value::Kind;
  const auto require = [&](std::string_view function, const std::string& expected) {
    const auto of = [&](const std::string& x) { return function.empty() ? x : fmt::format("{}({})", function, x); };
    checks_.push_back({of(expression), syntax::quote(of(name)), expected});
  };
  if (value.kind == Tensor) arguments_.push_back({value.index, expression, name});
  if (value.kind == Literal) require("", value.text);
  if (value.kind == Tuple || value.kind == List) require("len", std::to_string(value.items.size()));
  if (value.kind == Dict) require("list", fmt::format("[{}]", join(value.keys, ", ")));
  for (std::size_t i = 0; i < value.items.size(); ++i) {
    const Step step = {value.kind != Record, value.keys.empty() ? std::to_string(i) : value.keys[i]};
    read_input(value.items[i], reach(expression, {step}), reach(name, {step}));
  }
}

std::string Forward::signature(const syntax::Edits& edits) const {
  if (original_ != nullptr) {
    const Node* returns = original_->child(Field::returns);
    const std::vector<const Node*> parameters = syntax::parameters(*original_);
    const Node* last_default = parameters.back()->child(Field::default_value);
    const Node& last = returns != nullptr ? *returns : last_default != nullptr ? *last_default : *parameters.back();
    // Only brackets, commas, slashes and comments can stand between that and the colon.
    const std::string& source = task_->source();
    std::size_t colon = source.find_first_of(":#", last.span.end);
    while (source.at(colon) == '#') colon = source.find_first_of(":#", source.find('\n', colon));
    return edits.apply({task_->name_span(*original_).end, static_cast<std::uint32_t>(colon)});
  }
  return fmt::format("({})", join(signature_items(self_, trace_->parameters), ", "));
}

std::string Forward::text(const std::string& margin, const syntax::Edits& edits) const {
  const std::string header = fmt::format("{}def forward{}:\n", margin, signature(edits));
  if (function_.empty()) return header + body(margin + margin);
  std::vector<std::string> passed = {self_};
  for (const Parameter& parameter : trace_->parameters) passed.push_back(parameter.name);
  return header + bracketed(margin + margin, "return " + function_ + "(", passed, ")");
}

std::string Forward::function_text() const {
  return function_.empty() ? "" : bracketed("", "def " + function_ + "(", locals_, "):") + body("    ");
}

std::string Forward::body(const std::string& margin) const {
  std::string text;
  for (const std::vector<std::string>& check : checks_) text += bracketed(margin, "require_value(", check, ")");
  for (const bool training : {false, true}) {
    std::vector<std::string> modules;
    for (const ModeOwner& owner : trace_->mode_owners) {
      if (owner.training == training) modules.push_back(reach(locals_[0], owner.path));
    }
    const char* closing = training ? "], training=True)" : "], training=False)";
    if (!modules.empty()) text += bracketed(margin, "require_mode([", modules, closing);
  }
  const std::vector<std::string> passed = transformed(arguments_, &Argument::expression);
  if (trace_->output.kind == Value::Kind::Tensor && trace_->mutated.empty()) {
    return text + bracketed(margin, "return call([", passed, "])[0]");
  }
  text += bracketed(margin, outputs_ + " = call([", passed, "])");
  std::size_t place = trace_->output_count;
  for (const std::size_t source : trace_->mutated) {
    const std::string& target = std::ranges::find(arguments_, source, &Argument::source)->expression;
    text += fmt::format("{}{}.detach().copy_({}[{}])\n", margin, target, outputs_, place++);
  }
  const Display result = display(trace_->output, outputs_);
  return text + bracketed(margin, "return " + result.opening, result.items, result.closing);
}

std::string_view require_value_definition() {
  return R"(def require_value(value, name, expected):
    """The kernels are written for one value of each argument that is not a tensor."""
    if isinstance(value, torch.Tensor) or value != expected:
        raise ValueError(f"{name} must be {expected!r}, not {value!r}")
)";
}

std::string_view require_mode_definition() {
  return R"py(def require_mode(modules, training):
    """These layers compute something else in the other mode."""
    for module in modules:
        if module.training != training:
            mode = "train()" if training else "eval()"
            raise ValueError(f"the kernels compute {type(module).__name__} in {mode} mode: call {mode} on the model")
)py";
}

}  // namespace kettlecorn::inductor

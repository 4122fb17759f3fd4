#include "mine/entry_points.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "util/text.hpp"

namespace kettlecorn::mine {
namespace {

constexpr std::size_t kMaxEntryPoints = 3;

// The first words of the names of code that sets a model up, trains it or stores it.
const NameSet kOtherWork = {"build", "configure", "create",   "freeze",   "init",   "initialize", "load",
                            "make",  "on",        "optimize", "plot",     "reset",  "save",       "set",
                            "setup", "test",      "train",    "training", "update", "validation", "visualize"};
// Calls that train, do I/O, or take values out of torch.
const NameSet kOtherCalls = {"backward", "dump", "imread",  "imshow", "imwrite", "load",  "load_state_dict", "numpy",
                             "open",     "save", "savefig", "step",   "tolist",  "write", "zero_grad"};
const NameSet kRandomCalls = {"bernoulli", "multinomial", "normal", "normal_",  "rand",    "rand_like", "randint",
                              "randn",     "randn_like",  "random", "randperm", "rsample", "sample",    "uniform_"};
const NameSet kTensorMethods = {"abs",     "bmm",  "clamp", "exp", "gather", "log",  "masked_fill", "matmul",
                                "max",     "mean", "min",   "mm",  "mul",    "norm", "pow",         "sigmoid",
                                "softmax", "sqrt", "std",   "sum", "tanh",   "var"};

constexpr std::array kOtherLibraries = {"numpy.",           "torch.autograd.grad", "torch.distributed.",
                                        "torch.from_numpy", "torch.optim.",        "torch.utils."};

bool has_node(const Node& code, const auto& test) { return std::ranges::any_of(code.walk(), test); }

bool calls_any(const Node& code, const NameSet& names) {
  return has_node(code, [&](const Node& node) { return names.contains(callee_name(node)); });
}

bool is_stub(const Node& function) {
  return std::ranges::all_of(function.children(Field::body), [](const Node* statement) {
    return statement->is(Kind::raise_stmt) || statement->is(Kind::pass_stmt) ||
           (statement->is(Kind::expr_stmt) && statement->walk().size() == 2);
  });
}

bool returns_a_value(const Node& function) {
  return has_node(function, [&](const Node& node) {
    const Node* value = node.is(Kind::return_stmt) ? node.child(Field::value) : nullptr;
    return value != nullptr && !value->is(Kind::none) && !value->is(Kind::name, "self") &&
           callee_name(*value) != "item" && node.enclosing(Kind::function_def) == &function;
  });
}

bool is_named_for_other_work(std::string_view name) {
  name.remove_prefix(std::min(name.find_first_not_of('_'), name.size()));
  return kOtherWork.contains(name.substr(0, name.find('_')));
}

// Whether a task, which passes its inputs by position, can call it and get something back.
bool can_be_called(const Node& function, std::size_t own_parameters) {
  const auto is_required = [](const Node* parameter) { return parameter->child(Field::default_value) == nullptr; };
  return function.children(Field::args).size() > own_parameters && function.child(Field::vararg) == nullptr &&
         std::ranges::none_of(function.children(Field::kwonlyargs), is_required) && returns_a_value(function) &&
         !is_named_for_other_work(function.text());
}

bool is_plain_method(const Node& method) {
  return std::ranges::all_of(method.children(Field::decorator_list), [](const Node* decorator) {
    const std::string name = syntax::dotted_name(decorator_callee(decorator));
    return name.starts_with("torch.") || name.ends_with("autocast");
  });
}

bool is_member(const Node& node) {
  return node.is(Kind::attribute) && node.child(Field::value)->is(Kind::name, "self");
}

// A method, and the others of its class that it uses.
std::vector<const Node*> methods_reached(const ClassInfo& info, const Node& method) {
  std::vector<const Node*> reached = {&method};
  for (std::size_t next = 0; next < reached.size(); ++next) {
    for (const Node& node : reached[next]->walk()) {
      if (!is_member(node)) continue;
      const std::vector<Definition> found = info.methods(node.text());
      if (!found.empty() && std::ranges::count(reached, found.front().node) == 0) reached.push_back(found.front().node);
    }
  }
  return reached;
}

struct MethodFacts {
  NameSet members;  // that it uses and that are not methods: layers, weights and settings
  bool computes = false;
  bool is_random = false;
  bool is_unfit = false;
};

MethodFacts study(const ClassInfo& info, const Node& method) {
  MethodFacts facts;
  for (const Node* code : methods_reached(info, method)) {
    facts.is_unfit |= is_stub(*code) || calls_any(*code, kOtherCalls);
    facts.is_random |= calls_any(*code, kRandomCalls);
    for (const Node& node : code->walk()) {
      const bool is_state = is_member(node) && info.methods(node.text()).empty();
      if (is_state) facts.members.insert(node.text());
      facts.computes |= node.is(Kind::bin_op) || (node.field == Field::func && !node.is(Kind::name));
      facts.is_unfit |=
          node.field == Field::func && (node.is(Kind::name, "self") || (is_state && node.text() == "forward"));
    }
  }
  return facts;
}

// The module is defined at the end of the file, where a default must still mean what it did.
bool has_stale_default(const Definition& function) {
  return std::ranges::any_of(syntax::parameters(*function.node), [&](const Node* parameter) {
    return has_node(*parameter, [&](const Node& node) {
      const auto bound =
          node.is(Kind::name) ? function.unit->bindings.find(node.text()) : function.unit->bindings.end();
      return bound != function.unit->bindings.end() && std::ranges::any_of(bound->second, [&](const Binding& binding) {
               return binding.node > function.node && !binding.node->is(Kind::alias);
             });
    });
  });
}

// It has the method's parameters, up to the first whose default is not a literal.
std::string forward_calling(const Definition& method, const std::string& margin, const std::string& step) {
  std::vector<std::string> declared = {"self"};
  std::vector<std::string> passed;
  const std::vector<const Node*> parameters = method.node->children(Field::args);
  for (const Node* parameter : std::span(parameters).subspan(1)) {
    const Node* fallback = parameter->child(Field::default_value);
    if (fallback != nullptr && !syntax::free_names(*fallback).empty()) break;
    passed.push_back(parameter->text());
    declared.push_back(parameter->text());
    if (fallback != nullptr) declared.back().append("=").append(method.unit->tree.source(*fallback));
  }
  return fmt::format("def forward({}):\n{}{}return self.{}({})", fmt::join(declared, ", "), margin, step,
                     method.node->text(), fmt::join(passed, ", "));
}

}  // namespace

bool may_inherit_forward(const ClassInfo& info) {
  static const NameSet kBare = {"BaseModule", "LightningModule", "Module", "ModuleDict", "ModuleList", "ScriptModule"};
  const auto brings_none = [](const std::string& base) {
    return kBare.contains(base.substr(base.rfind('.') + 1)) || base.starts_with("abc.") || base.starts_with("typing.");
  };
  const auto assigns_it = [](const Definition& owner) {
    return has_node(*owner.node, [](const Node& node) { return node.stores && node.text() == "forward"; });
  };
  return !std::ranges::all_of(info.external_bases, brings_none) || std::ranges::any_of(info.mro, assigns_it);
}

std::vector<std::string> other_entry_points(const ClassInfo& info, bool has_subclasses) {
  const std::vector<Definition> forward = info.methods("forward");
  if (forward.empty() ? may_inherit_forward(info) : has_subclasses || !is_stub(*forward.front().node)) return {};
  const std::vector<Definition> calls = info.methods("__call__");
  std::vector<const Node*> sets_up;
  for (const Definition& constructor : info.methods("__init__"))
    std::ranges::copy(methods_reached(info, *constructor.node), std::back_inserter(sets_up));
  using Rank = std::tuple<bool, bool, bool, std::ptrdiff_t>;
  std::vector<std::pair<Rank, std::string>> found;
  for (const Definition& owner : info.mro) {
    for (const Node* method : owner.node->children(Field::body)) {
      if (!method->is(Kind::function_def)) continue;
      const std::string& name = method->text();
      const std::vector<Definition> all = info.methods(name);
      const bool is_own_call = name == "__call__" && calls.size() == 1 && owner == info.definition;
      if (all.empty() || all.front().node != method || (!is_own_call && (name.starts_with("__") || !calls.empty())))
        continue;
      if (!can_be_called(*method, 1) || !is_plain_method(*method) || std::ranges::count(sets_up, method) > 0) continue;
      const MethodFacts facts = study(info, *method);
      if (!facts.computes || facts.is_unfit) continue;
      found.push_back(
          {{facts.is_random, name.starts_with('_'), !contains(name, "forward"), -std::ssize(facts.members)}, name});
    }
  }
  std::ranges::stable_sort(found, {}, [](const auto& entry) { return entry.first; });
  std::vector<std::string> names;
  for (const auto& [rank, name] : std::span(found).first(std::min(found.size(), kMaxEntryPoints)))
    names.push_back(name);
  return names;
}

void add_forward(const Definition& owner, const Definition& method, syntax::Edits& edits) {
  const syntax::Tree& tree = owner.unit->tree;
  const Node* stub = syntax::find_definition(*owner.node, "forward");
  if (stub != nullptr) edits.remove_statement(*stub);
  if (method.node->text() == "__call__") return edits.rename(*method.node, "forward");
  const Node& first = *owner.node->child(Field::body);
  const std::string outer = syntax::indentation(tree, *owner.node);
  std::string margin = syntax::indentation(tree, first).substr(outer.size());
  if (margin.empty()) {  // `class Net(Base): pass`
    margin = "    ";
    edits.insert(first.span.begin, "\n" + margin);
  }
  edits.insert(tree.with_comments(*owner.node).end,
               fmt::format("\n\n{0}# Added: the source has no working forward.\n{0}{1}", margin,
                           forward_calling(method, margin, margin)));
}

bool is_tensor_function(const Repository& repository, const Definition& function) {
  const Node& code = *function.node;
  if (!code.is(Kind::function_def) || code.child(Field::decorator_list) != nullptr || !can_be_called(code, 0) ||
      code.text() == "main" || has_stale_default(function) || calls_any(code, kOtherCalls) ||
      function.unit->tree.source(code).starts_with("async"))
    return false;
  bool computes = false;
  for (const Node& node : code.walk()) {
    const bool is_long_string = (node.is(Kind::string) || node.is(Kind::f_string)) &&
                                !node.parent()->is(Kind::expr_stmt) &&
                                contains(function.unit->tree.source(node), "\n") && contains(node.text(), "\n");
    const bool has_private_name = node.is(Kind::name) && node.text().starts_with("__");
    if (is_long_string || has_private_name || node.is(Kind::global_stmt) || node.is(Kind::name, "self") ||
        node.is(Kind::parameter, "self") ||
        (node.field == Field::func && node.is(Kind::name) && syntax::scope_of(node.text(), node) == &code))
      return false;
    if (node.field != Field::func) continue;
    const std::string path = repository.resolve(*function.unit, node).path;
    const bool is_torch = path.starts_with("torch.");
    if (std::ranges::any_of(kOtherLibraries, [&](const char* library) { return path.starts_with(library); }) ||
        (is_torch && path.starts_with("torch.nn.") && !path.starts_with("torch.nn.functional.")))
      return false;
    const bool takes_a_variable = has_node(*node.parent(), [&](const Node& part) {
      return part.is(Kind::name) && syntax::scope_of(part.text(), part) == &code;
    });
    computes |= takes_a_variable &&
                (is_torch || (path.empty() && node.is(Kind::attribute) && kTensorMethods.contains(node.text())));
  }
  return computes;
}

std::string as_module(const Definition& function, const std::string& class_name) {
  const syntax::Tree& tree = function.unit->tree;
  const std::string_view rest = tree.source({tree.name_span(*function.node).end, function.node->span.end});
  const std::string_view after_bracket = rest.substr(rest.find('(') + 1);
  const std::string step = contains(rest, "\n\t") ? "\t" : "    ";
  std::string text = fmt::format("class {}(torch.nn.Module):\n{}def forward(self,{}", class_name, step,
                                 after_bracket.starts_with('\n') ? "" : " ");
  const std::vector<std::string_view> lines = split(after_bracket, '\n');
  for (std::size_t index = 0; index < lines.size(); ++index)
    text.append(index == 0 || lines[index].empty() ? "" : step).append(lines[index]).append("\n");
  return text;
}

}  // namespace kettlecorn::mine

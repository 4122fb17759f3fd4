#include "inductor/model_class.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>

#include "inductor/dead_code.hpp"
#include "inductor/methods.hpp"
#include "inductor/own_names.hpp"
#include "syntax/docstrings.hpp"
#include "syntax/edits.hpp"
#include "syntax/mutations.hpp"
#include "syntax/prune.hpp"
#include "util/text.hpp"
#include "util/transformed.hpp"

namespace kettlecorn::inductor {
namespace {

using syntax::Edits;
using syntax::Field;
using syntax::Kind;
using syntax::Node;
using syntax::Tree;
using Renamed = std::map<std::string, std::string, std::less<>>;

constexpr std::string_view kMargin = "    ";

// The built-ins that kernels, `call` and the checks use.
const syntax::NameSet kBuiltins = {"abs", "float", "getattr", "isinstance", "len",  "list",      "max",
                                   "min", "range", "round",   "tuple",      "type", "TypeError", "ValueError"};

bool starts_its_line(const Tree& task, const Node& statement) {
  const std::size_t begin = statement.span.begin - syntax::indentation(task, statement).size();
  return begin == 0 || task.source()[begin - 1] == '\n';
}

// Whether a binding gives a name the meaning that it has in every candidate, as `import torch.nn` does.
bool agrees(const Node& binding, std::string_view name) {
  if (!binding.is(Kind::alias)) return false;
  const std::string& module = binding.parent()->text();
  const std::string full = module.empty() ? binding.text() : module + "." + binding.text();
  if (module.empty() && binding.child(Field::asname) == nullptr) return name != "tl" && name != "call";
  return (name == "tl" && full == "triton.language") || full == name;
}

Renamed rename_globals(const Tree& task, const std::string& entry_point, bool rename_entry_point, Edits& edits) {
  std::vector<syntax::GlobalUse> uses;
  syntax::NameSet all = fixed_names();
  syntax::NameSet reserved = fixed_names();
  reserved.insert(entry_point + "New");
  for (const Node* statement : task.statements()) {
    // A name that is bound under a condition, or from itself, may still mean the built-in.
    for (const std::string& name : syntax::bound_names(*statement)) {
      const bool replaces = statement->is(Kind::function_def) || statement->is(Kind::import_from) ||
                            (statement->is(Kind::assign) && !syntax::free_names(*statement).contains(name));
      if (replaces && kBuiltins.contains(name)) reserved.insert(name);
    }
    for (const syntax::GlobalUse& use : syntax::global_uses(*statement)) {
      uses.push_back(use);
      all.emplace(use.name);
    }
  }
  Namer namer(all);
  Renamed renamed;
  if (rename_entry_point) renamed[entry_point] = entry_point + "New";
  for (const syntax::GlobalUse& use : uses) {
    if (use.binds && reserved.contains(use.name) && !agrees(*use.node, use.name) && !renamed.contains(use.name)) {
      renamed.emplace(use.name, namer.take(use.name));
    }
  }
  for (const syntax::GlobalUse& use : uses) {
    if (const auto found = renamed.find(use.name); found != renamed.end()) edits.rename(*use.node, found->second);
  }
  return renamed;
}

// The names that the task's functions and classes read, apart from those that only make its arguments.
syntax::NameSet names_in_model(const Tree& task) {
  syntax::NameSet names;
  for (const Node* statement : task.statements()) {
    if (!statement->is(Kind::function_def, "get_init_inputs")) names.merge(syntax::free_names(*statement));
  }
  return names;
}

// A caller passes the original's classes, and the candidate's code compares them with its own copies.
std::string adopt_classes(const Tree& task, const Node& first, const Trace& trace, const Renamed& renamed) {
  const Node* maker = syntax::find_definition(task.root(), "get_init_inputs");
  if (maker == nullptr || trace.class_arguments.empty()) return {};
  const syntax::NameSet passed = syntax::free_names(*maker);
  const syntax::NameSet read = names_in_model(task);
  const auto is_compared = [&](const std::string& name) { return passed.contains(name) && read.contains(name); };
  const auto is_hidden = [&](const std::string& name) {
    return renamed.contains(name) || syntax::scope_of(name, first) != nullptr;
  };
  const std::string margin = syntax::indentation(task, first);
  std::string text;
  for (const auto& [parameter, container, classes] : trace.class_arguments) {
    if (std::ranges::none_of(classes, is_compared) || std::ranges::any_of(classes, is_hidden)) continue;
    const std::vector<std::string> quoted = transformed(classes, syntax::quote);
    const bool is_one = container.empty();
    const std::string names = is_one ? parameter + ".__name__" : fmt::format("[c.__name__ for c in {}]", parameter);
    const std::string expected = is_one ? quoted.front() : fmt::format("[{}]", join(quoted, ", "));
    const std::string own = container == "tuple" ? tuple_text(classes)
                            : is_one             ? classes.front()
                                                 : fmt::format("[{}]", join(classes, ", "));
    text += bracketed(margin, "require_value(", {names, syntax::quote(parameter), expected}, ")");
    text += fmt::format("{}{} = {}\n", margin, parameter, own);
  }
  return text;
}

// The constructor's arguments are constants in the kernels, so it refuses other values. Gives the arguments of that
// check, if there is one. A class that builds instances of itself must take their arguments too.
std::vector<std::string> constructor_check(const std::vector<std::string>& parameters, const Trace& trace) {
  const auto& calls = trace.constructor_calls;
  if (calls.empty()) return {};
  std::vector<std::string> names;
  for (const std::string& parameter : parameters) {
    for (const auto& [name, text] : calls.front()) {
      const bool in_all = std::ranges::all_of(calls, [&key = name](const auto& call) { return call.contains(key); });
      if (in_all && (name == parameter || name.starts_with(parameter + "."))) names.push_back(name);
    }
  }
  if (names.empty()) return {};
  const auto together = [](const std::vector<std::string>& items) {
    return items.size() == 1 ? items.front() : tuple_text(items);
  };
  std::vector<std::string> accepted;
  for (const auto& call : calls) {
    const auto values = transformed(names, [&](const std::string& name) { return call.at(name); });
    if (std::ranges::count(accepted, together(values)) == 0) accepted.push_back(together(values));
  }
  if (accepted.size() == 1) return {together(names), syntax::quote(together(names)), accepted.front()};
  const std::string among = fmt::format("{} in [{}]", together(names), join(accepted, ", "));
  return {among, syntax::quote(among), "True"};
}

void guard_constructor(const Tree& task, const Node& definition, const Trace& trace, const Renamed& renamed,
                       Edits& edits) {
  const Node* constructor = syntax::find_definition(definition, "__init__");
  if (constructor == nullptr) return;
  const std::vector<std::string> names = transformed(syntax::parameters(*constructor), &Node::text);
  const std::vector<std::string> check = constructor_check(names, trace);
  const Node& first = syntax::first_statement(*constructor);
  if (!starts_its_line(task, first)) {
    if (!check.empty()) edits.insert(first.span.begin, fmt::format("require_value({}); ", join(check, ", ")));
    return;
  }
  const std::uint32_t begin = task.with_comments(first).begin;
  if (trace.constructor_calls.size() == 1) edits.insert(begin, adopt_classes(task, first, trace, renamed));
  if (!check.empty()) edits.insert(begin, bracketed(syntax::indentation(task, first), "require_value(", check, ")"));
}

// For a class that inherits its constructor: one with the same parameters, which checks them and passes them on.
std::string checking_constructor(const Trace& trace, const std::string& margin) {
  std::vector<std::string> names;
  std::vector<std::string> passed;
  for (const Parameter& parameter : trace.inherited_parameters) {
    names.push_back(parameter.name);
    passed.push_back(parameter.kind == "KEYWORD_ONLY" ? fmt::format("{0}={0}", parameter.name) : parameter.name);
  }
  const std::vector<std::string> check = constructor_check(names, trace);
  if (check.empty()) return {};
  return bracketed(margin, "def __init__(", signature_items("self", trace.inherited_parameters), "):") +
         bracketed(margin + margin, "require_value(", check, ")") +
         bracketed(margin + margin, "super().__init__(", passed, ")") + "\n";
}

// Removes members with the blank lines around them, and puts `addition` after the rest.
void rewrite_members(const Tree& task, const Node& definition, const std::set<const Node*>& removed,
                     const std::string& addition, Edits& edits) {
  const std::vector<const Node*> body = definition.children(Field::body);
  const syntax::Span whole = {task.with_comments(*body.front()).begin, task.with_comments(*body.back()).end};
  const auto first_kept = std::ranges::find_if(body, [&](const Node* member) { return !removed.contains(member); });
  if (first_kept == body.end()) {
    edits.replace(whole, addition.empty() ? syntax::indentation(task, *body.front()) + "pass" : addition);
    return;
  }
  if (first_kept != body.begin()) edits.replace({whole.begin, task.with_comments(**first_kept).begin}, "");
  for (auto member = first_kept + 1; member != body.end(); ++member) {
    if (removed.contains(*member)) {
      edits.replace({task.with_comments(**(member - 1)).end, task.with_comments(**member).end}, "");
    }
  }
  if (!addition.empty()) edits.insert(whole.end, "\n\n" + addition);
}

// The class, if its own statement can become `<Name>New`. Otherwise that is a subclass of whatever the name means.
const Node* editable_class(const Tree& task, const std::string& name) {
  const std::vector<const Node*> statements = task.statements();
  const auto binds_it = [&](const Node* statement) { return syntax::bound_names(*statement).contains(name); };
  const auto last = std::find_if(statements.rbegin(), statements.rend(), binds_it);
  if (last == statements.rend() || !(*last)->is(Kind::class_def)) return nullptr;
  return starts_its_line(task, *(*last)->child(Field::body)) ? *last : nullptr;
}

// A candidate leaves the libraries as they are, so its class must not depend on a library function that the task
// patched.
void refuse_patched(const syntax::NameSet& patches, const Tree& kept) {
  for (const std::string& patch : patches) {
    const std::vector<std::string_view> parts = split(patch, '.');
    const std::string_view member = parts.back();
    const std::string_view owner = parts[parts.size() - 2];
    const bool is_class = std::isupper(static_cast<unsigned char>(owner.front())) != 0;
    const auto uses_it = [&](const Node& node) {
      if (owner == "Tensor") return node.is(Kind::attribute, member);
      const bool is_named = node.is(Kind::name) || node.is(Kind::attribute);
      const Node* root = is_named && node.text() == (is_class ? owner : member) ? syntax::root_name(node) : nullptr;
      return root != nullptr && syntax::scope_of(root->text(), *root) == nullptr;
    };
    if (member != "forward" && std::ranges::any_of(kept.root().walk(), uses_it)) {
      throw CannotEmitClass(fmt::format("the constructor needs the task's patch of `{}`", patch));
    }
  }
}

std::string without_final_newline(std::string text) {
  text.pop_back();
  return text;
}

}  // namespace

std::string write_model_class(const Tree& task, const Trace& trace, const Forward& forward, Parser& parser) {
  const Node* model = editable_class(task, trace.entry_point);
  std::set<const Node*> removed = unneeded_methods(task, trace.entry_point, trace.constructor_functions);
  Edits edits(task);
  const Renamed renamed = rename_globals(task, trace.entry_point, model != nullptr, edits);
  std::string method;
  if (model != nullptr) {
    keep_private_names(*model, edits);
    guard_constructor(task, *model, trace, renamed, edits);
    for (const Node* member : model->children(Field::body)) {
      const Node* assigned = assigned_name(*member);
      const bool is_forward = (assigned != nullptr ? assigned : member)->text() == "forward";
      if (is_forward || member->is(Kind::pass_stmt)) removed.insert(member);
    }
    const std::string margin = syntax::indentation(task, *model->child(Field::body));
    method = checking_constructor(trace, margin) + without_final_newline(forward.text(margin, edits));
  } else {
    method = checking_constructor(trace, std::string(kMargin)) + forward.text(std::string(kMargin), edits);
  }
  for (const Node* statement : task.statements()) {
    if (statement->is(Kind::class_def))
      rewrite_members(task, *statement, removed, statement == model ? method : "", edits);
  }
  std::string text = edits.apply();
  if (model == nullptr) {
    text += fmt::format("\n\n\nclass {0}New({0}):\n{1}", trace.entry_point, method);
  }
  text += "\n\n" + forward.function_text();
  text = syntax::keep_only(parser.parse_valid(text), {trace.entry_point + "New"});
  if (const syntax::Mutations mutations(task); !mutations.patches().empty()) {
    refuse_patched(mutations.patches(), parser.parse_valid(text));
  }
  return text;
}

}  // namespace kettlecorn::inductor

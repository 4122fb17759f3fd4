#include "mine/changes.hpp"

#include <algorithm>

#include "syntax/mutations.hpp"

namespace kettlecorn::mine {
namespace {

using Sort = Resolution::Sort;
using syntax::is_in_place;

constexpr int kLongestChain = 32;  // of aliases, or of calls
const NameSet kChangingMethods = {"add", "add_argument", "set_defaults", "append",     "clear", "extend", "insert",
                                  "pop", "remove",       "reverse",      "setdefault", "sort",  "update"};

const Node* argument_for(const Node& call, const Node& parameter) {
  if (const Node* named = syntax::keyword_argument(call, parameter.text())) return named;
  const std::vector<const Node*> positional = parameter.parent()->children(Field::args);
  const std::vector<const Node*> given = call.children(Field::args);
  const auto place = static_cast<size_t>(std::ranges::find(positional, &parameter) - positional.begin());
  return place < positional.size() && place < given.size() ? given[place] : nullptr;
}

std::vector<Change> module_level(std::vector<Change> changes) {
  std::erase_if(changes, [](const Change& change) { return change.of.variable.scope != nullptr; });
  return changes;
}

bool add_once(std::vector<Change>& changes, const Change& change) {
  const auto is_same = [&](const Change& other) {
    return other.of.variable == change.of.variable && other.of.path == change.of.path &&
           other.attribute == change.attribute && other.is_sure == change.is_sure;
  };
  const bool is_new = std::ranges::none_of(changes, is_same);
  if (is_new) changes.push_back(change);
  return is_new;
}

}  // namespace

void Changes::add_object(const Unit& unit, const Node& object, Change change, Found& found, int depth) const {
  const Node* at = syntax::root_name(object);
  if (at == nullptr) return;
  change.of = repository_.resolve_name(unit, *at);
  while (change.of.sort == Sort::module && at != &object && at->parent()->is(Kind::attribute)) {
    at = at->parent();
    change.of = repository_.member(change.of.path, at->text());
  }
  // `os.makedirs(...)` changes no variable of the repository, even where `os` is imported under a condition.
  const auto is_import = [](const Binding& binding) { return binding.node->is(Kind::alias); };
  if (change.of.sort != Sort::variable || std::ranges::any_of(change.of.bindings, is_import)) return;
  if (at != &object) change.attribute.clear();
  if (!add_once(found.changes, change) || !change.is_sure || depth == kLongestChain) return;
  for (const Binding& binding : change.of.bindings) {
    for (const Node* source : syntax::aliased_by(*binding.node)) {
      add_object(*change.of.variable.unit, *source, change, found, depth + 1);
    }
  }
}

Definition Changes::function_called(const Unit& unit, const Node& callee) const {
  const Definition function = repository_.resolve(unit, callee).definition();
  const bool counts = function.node != nullptr && function.node->is(Kind::function_def);
  return counts && function.node->text() != "main" ? function : Definition{};
}

void Changes::follow_call(const Unit& unit, const Node& call, bool is_top_level, Found& found) {
  const Definition function = function_called(unit, *call.child(Field::func));
  if (function.node == nullptr || open_calls_ == kLongestChain) return;
  ++open_calls_;
  const Found inner = in_function(function);
  --open_calls_;
  found.trains = found.trains || inner.trains;
  if (inner.trains) return;
  for (const Change& change : inner.changes) {
    if (change.of.variable.scope == nullptr && (change.is_sure || is_top_level)) add_once(found.changes, change);
    if (change.of.variable.scope != function.node || !change.is_sure) continue;
    const Node& binder = *change.of.bindings.front().node;
    const Node* argument = binder.is(Kind::parameter) ? argument_for(call, binder) : nullptr;
    if (argument != nullptr) add_object(unit, *argument, change, found);
  }
}

void Changes::visit(const Unit& unit, const Node& node, bool is_top_level, Found& found) {
  if (node.stores && (node.is(Kind::attribute) || node.is(Kind::subscript))) {
    // `config.SCALE = 3` rebinds a variable of another file, and `F.gelu = quick_gelu` patches a library.
    const Resolution rebound = repository_.resolve(unit, node);
    if (rebound.sort == Sort::variable || rebound.sort == Sort::external) {
      add_once(found.changes, {rebound});
    } else {
      add_object(unit, *node.child(Field::value), {{}, node.is(Kind::attribute) ? node.text() : ""}, found);
    }
    return;
  }
  if (!node.is(Kind::call)) return;
  const std::string_view name = callee_name(node);
  const Node& callee = *node.child(Field::func);
  const Node* first = node.child(Field::args);
  if (is_training_step(node)) found.trains = true;
  if (const auto arguments = node.children(Field::args); callee.is(Kind::name, "setattr") && arguments.size() == 3) {
    Resolution patched = repository_.resolve(unit, *first);
    patched.path += "." + arguments[1]->text();
    if (patched.sort == Sort::external && arguments[1]->is(Kind::string)) add_once(found.changes, {patched});
  }
  if (const Node* out = syntax::keyword_argument(node, "out")) add_object(unit, *out, {}, found);
  const bool is_library = repository_.resolve(unit, callee).sort == Sort::external;
  if (first != nullptr && (callee.is(Kind::name, "setattr") || (is_library && is_in_place(name)))) {
    add_object(unit, *first, {}, found);
  }
  // A call whose result is used counts only at the top level, and for what it surely changes.
  if (!node.parent()->is(Kind::expr_stmt) && name != "setdefault") {
    if (is_top_level) follow_call(unit, node, false, found);
    return;
  }
  if (callee.is(Kind::attribute)) {
    const bool is_sure = kChangingMethods.contains(name) || is_in_place(name) || name.starts_with("register");
    // A method of another file's object counts only if its name says that it changes the object.
    const Node* root = syntax::root_name(callee);
    if (is_sure || (root != nullptr && repository_.resolve_name(unit, *root).sort != Sort::module)) {
      add_object(unit, *callee.child(Field::value), {.of = {}, .is_sure = is_sure}, found);
    }
  }
  follow_call(unit, node, is_top_level, found);
}

const Changes::Found& Changes::in_function(const Definition& function) {
  const auto [entry, added] = functions_.try_emplace(function.node);
  if (!added) return entry->second;  // still empty for a function that calls itself
  Found found;
  for (const syntax::GlobalUse& use : syntax::global_uses(*function.node)) {
    if (!use.deferred || !use.binds) continue;
    const Resolution resolved = repository_.lookup({function.unit, nullptr, std::string(use.name)}, nullptr);
    if (resolved.sort == Sort::variable) add_once(found.changes, {resolved});
  }
  for (const Node& node : function.node->walk()) visit(*function.unit, node, false, found);
  entry->second = std::move(found);
  return entry->second;
}

std::vector<Change> Changes::by_statement(const Unit& unit, const Node& statement) {
  Found found;
  for (const Node& node : statement.walk()) {
    if ((node.stores || node.is(Kind::call)) && !syntax::runs_later(node, statement)) visit(unit, node, true, found);
  }
  return found.trains ? std::vector<Change>() : module_level(std::move(found.changes));
}

std::vector<Change> Changes::by_calling(const Unit& unit, const Node& callee) {
  const Definition function = function_called(unit, callee);
  return function.node == nullptr ? std::vector<Change>() : module_level(in_function(function).changes);
}

}  // namespace kettlecorn::mine

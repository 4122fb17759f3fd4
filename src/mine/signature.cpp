#include "mine/signature.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "mine/roles.hpp"
#include "util/text.hpp"

namespace kettlecorn::mine {
namespace {

using Passing = Parameter::Passing;

// The number of items that an expression is unpacked into; 0 if it is not, or if a star leaves the number open.
std::size_t unpacked_into(const Node& expression) {
  if (!expression.parent()->is(Kind::assign) || expression.field != Field::value) return 0;
  for (const Node* target : expression.parent()->children(Field::targets)) {
    const std::vector<const Node*> items = target->children(Field::elts);
    if (std::ranges::none_of(items, [](const Node* item) { return item->is(Kind::starred); }) && !items.empty())
      return items.size();
  }
  return 0;
}

// The axes on the left of an einops pattern such as "b (h w) c -> b c h w".
std::size_t pattern_rank(std::string_view pattern) {
  if (!contains(pattern, "->") || contains(pattern, "...") || contains(pattern, ",")) return 0;
  std::size_t rank = 0;
  int depth = 0;
  char previous = ' ';
  for (const char letter : pattern.substr(0, pattern.find("->"))) {
    if (depth == 0 && letter != ' ' && (previous == ' ' || previous == ')' || letter == '(')) ++rank;
    depth += static_cast<int>(letter == '(') - static_cast<int>(letter == ')');
    previous = letter;
  }
  return rank;
}

// The 3 of `assert expression == 3`; 0 if the expression stands elsewhere.
std::size_t asserted_equal(const Node& expression) {
  const Node& test = *expression.parent();
  if (!test.is(Kind::compare, "==") || !test.parent()->is(Kind::assert_stmt)) return 0;
  const Node& other = *test.child(Field::comparators);
  return other.is(Kind::integer) ? std::strtoul(other.text().c_str(), nullptr, 10) : 0;
}

std::size_t rank_from(const Node& use) {
  const Node& parent = *use.parent();
  if (parent.is(Kind::attribute, "ndim")) return asserted_equal(parent);
  if (parent.is(Kind::attribute, "dim") ||
      (parent.is(Kind::attribute, "shape") && callee_name(*parent.parent()) == "len"))
    return asserted_equal(*parent.parent());
  if (parent.is(Kind::attribute, "shape")) return unpacked_into(parent);
  if (parent.is(Kind::attribute) && parent.field == Field::func) {
    const std::size_t count = parent.parent()->children(Field::args).size();
    if (parent.text() == "size" && count == 0) return unpacked_into(*parent.parent());
    return parent.text() == "permute" && count > 1 ? count : 0;
  }
  const std::vector<const Node*> arguments = parent.children(Field::args);
  const bool has_pattern = arguments.size() > 1 && arguments[0] == &use && arguments[1]->is(Kind::string);
  return has_pattern ? pattern_rank(arguments[1]->text()) : 0;
}

// The names in `b, t, c = x.shape`.
std::vector<std::string> unpacked_axes(const Node& use) {
  const Node* shape = use.parent()->is(Kind::attribute, "size") ? use.parent()->parent() : use.parent();
  std::vector<std::string> axes;
  if (rank_from(use) == 0 || unpacked_into(*shape) != rank_from(use)) return axes;
  for (const Node* item : shape->parent()->child(Field::targets)->children(Field::elts))
    axes.push_back(to_lower(item->text()));
  return axes;
}

void note_subscript(const Node& index, Usage& usage) {
  if (index.is(Kind::string)) return usage.keys.push_back(index.text());
  usage.indexed = usage.indexed || !index.is(Kind::tuple);
  if (index.is(Kind::integer)) {
    usage.length =
        std::max<std::size_t>(usage.length, std::min(std::strtoul(index.text().c_str(), nullptr, 10), 15UL) + 1);
  }
}

void note_comparison(const Node& use, Usage& usage) {
  const Node& comparison = *use.parent();
  for (const Node& node : comparison.walk()) {
    const bool is_operand =
        node.parent() == &comparison || (node.field == Field::elts && node.parent()->parent() == &comparison);
    const bool is_choice = node.is(Kind::integer) && (comparison.text() == "==" || comparison.text() == "in");
    const bool is_named = (node.is(Kind::name) || node.is(Kind::attribute)) && &node != &use;
    if (is_operand && (node.is(Kind::string) || is_choice || is_named)) usage.constants.push_back(&node);
  }
}

void note_argument(const Node& call, Usage& usage) {
  const std::string_view callee = callee_name(call);
  for (const char* name : {"len", "zip", "enumerate", "sum", "list", "tuple", "reversed", "prod", "ModuleList"}) {
    usage.iterated = usage.iterated || callee == name;
  }
  usage.iterated = usage.iterated || callee == "cat" || callee == "stack";
  if (callee == "isinstance") usage.classes.push_back(call.children().back());
  usage.counted = usage.counted || callee == "range";
  usage.arithmetic = usage.arithmetic || usage.counted;
  usage.holds_modules = usage.holds_modules || callee == "ModuleList";
  if (callee != "len" || !call.parent()->is(Kind::compare, "==")) return;
  if (const Node* other = call.parent()->child(Field::comparators); other->is(Kind::integer)) {
    usage.length = std::min(std::strtoul(other->text().c_str(), nullptr, 10), 16UL);
  }
}

void note_use(const Node& use, Usage& usage) {
  const Node& parent = *use.parent();
  if (use.field == Field::func) usage.calls.push_back(&parent);
  usage.iterated = usage.iterated || use.field == Field::iter || parent.is(Kind::starred);
  usage.arithmetic = usage.arithmetic || parent.is(Kind::bin_op);
  usage.tested =
      usage.tested || use.field == Field::test || parent.is(Kind::bool_op) || parent.is(Kind::unary_op, "not");
  if (const std::size_t count = unpacked_into(use); count > 0) {
    usage.iterated = true;
    usage.length = count;
    usage.item_names.clear();
    usage.unpacking = &parent;
    for (const Node* item : parent.child(Field::targets)->children(Field::elts))
      usage.item_names.push_back(item->text());
  }
  if (parent.is(Kind::starred) && callee_name(*parent.parent()) == "Sequential") usage.holds_modules = true;
  usage.spread = usage.spread || parent.is(Kind::keyword, "");
  if (use.field == Field::args || parent.is(Kind::keyword)) usage.handed_on.push_back(&use);
  if (parent.is(Kind::attribute, "get") && parent.field == Field::func) {
    const Node* key = parent.parent()->child(Field::args);
    if (key != nullptr && key->is(Kind::string) && parent.parent()->children().size() == 2)
      usage.keys.push_back(key->text());
  }
  if (parent.is(Kind::attribute) && !parent.text().starts_with("__"))
    (parent.field == Field::func ? usage.methods : usage.attributes).push_back(parent.text());
  if (parent.is(Kind::subscript) && use.field == Field::value) note_subscript(*parent.child(Field::slice), usage);
  if (parent.is(Kind::compare)) note_comparison(use, usage);
  if (parent.is(Kind::call) && use.field == Field::args) note_argument(parent, usage);
  if ((callee_name(parent) == "tuple" || callee_name(parent) == "list") && unpacked_into(parent) > 0)
    note_use(parent, usage);
}

// Counts the parameter's uses until it is reassigned, and those of any attribute that it is stored in.
Usage usage_of(const std::string& name, const Node& function, const std::vector<Definition>& mro,
               bool is_bound = true) {
  Usage usage;
  NameSet attributes;
  const Node* rebinding = nullptr;
  for (const Node& node : function.walk()) {
    if (!node.is(Kind::name, name)) continue;
    if (rebinding != nullptr && !rebinding->contains(node)) break;
    if (node.stores) {
      if (!std::exchange(is_bound, true)) continue;
      rebinding = node.parent()->is(Kind::tuple) ? node.parent()->parent() : node.parent();
      continue;
    }
    note_use(node, usage);
    if (usage.rank == 0) usage.rank = rank_from(node);
    if (usage.shape.axes.empty()) usage.shape.axes = unpacked_axes(node);
    const Node* target = node.parent()->is(Kind::assign) ? node.parent()->child(Field::targets) : nullptr;
    if (target != nullptr && target->is(Kind::attribute)) attributes.insert(target->text());
  }
  for (const Definition& owner : mro) {
    if (attributes.empty()) break;
    for (const Node& node : owner.node->walk()) {
      const bool reads = node.is(Kind::attribute) && !node.stores && attributes.contains(node.text());
      if (reads && node.child(Field::value)->is(Kind::name, "self")) note_use(node, usage);
    }
  }
  return usage;
}

// Whether the node reads this field of something that is named like a config object, or of a part of one.
bool reads_field(const Node& node, const std::string& name) {
  const bool is_keyed = node.is(Kind::subscript) && node.child(Field::slice)->is(Kind::string, name);
  if (node.stores || (!is_keyed && !node.is(Kind::attribute, name))) return false;
  return std::ranges::any_of(node.child(Field::value)->walk(), [](const Node& part) {
    return (part.is(Kind::name) || part.is(Kind::attribute)) && role_of(part.text()) == Role::Config;
  });
}

// Notes the use, and those of the variable or attribute that it is assigned to.
void note_field_use(const Node& use, Usage& usage) {
  note_use(use, usage);
  const Node* target = use.parent()->is(Kind::assign) ? use.parent()->child(Field::targets) : nullptr;
  const std::string copy = target == nullptr ? "" : syntax::dotted_name(*target);
  const Node* scope =
      copy.empty() ? nullptr : use.enclosing(target->is(Kind::name) ? Kind::function_def : Kind::class_def);
  if (scope == nullptr) return;
  for (const Node& node : scope->walk()) {
    if (!node.stores && node.is(target->kind, target->text()) && syntax::dotted_name(node) == copy)
      note_use(node, usage);
  }
}

// From the method's own text, or else its class's docstring.
void note_shape_comment(const Definition& method, Parameter& parameter) {
  Usage& usage = parameter.usage;
  for (const Node* text : {method.node, method.node->parent()->child(Field::body)}) {
    ShapeComment comment = shape_comment(method.unit->tree.source(*text), parameter.name);
    if (comment.axes.empty() || (usage.rank > 0 && usage.rank != comment.axes.size())) continue;
    usage.shape = std::move(comment);
    break;
  }
}

Signature own_parameters(const Definition& function, const std::vector<Definition>& mro) {
  Signature signature;
  std::vector<const Node*> nodes = syntax::parameters(*function.node);
  if (!mro.empty() && !nodes.empty() && nodes.front()->field == Field::args) nodes.erase(nodes.begin());
  for (const Node* node : nodes) {
    if (node->field == Field::kwarg) continue;
    Parameter parameter{node->text(), function.unit, node->child(Field::default_value), node->child(Field::annotation),
                        node};
    if (node->field == Field::vararg) parameter.passing = Passing::Variadic;
    if (node->field == Field::kwonlyargs && !has_keyword_only_input(*function.node))
      parameter.passing = Passing::KeywordOnly;
    parameter.usage = usage_of(node->text(), *function.node, mro);
    if (!mro.empty() && function.node->text() != "__init__") note_shape_comment(function, parameter);
    signature.push_back(std::move(parameter));
  }
  // Those before a `/` cannot be named, nor those before a `*layers` that is to be filled.
  const Node* variadic = function.node->child(Field::vararg);
  const bool has_variadic = variadic != nullptr && !is_catch_all(variadic->text());
  for (std::size_t index = 0; index < signature.size(); ++index) {
    const std::string_view rest =
        function.unit->tree.source({nodes[index]->span.end, function.node->child(Field::body)->span.begin});
    const bool has_slash = contains(rest, ", /,") || contains(rest, ", /)");
    signature[index].positional_only = signature[index].passing == Passing::Ordinary && (has_variadic || has_slash);
  }
  return signature;
}

// A constructor's `kwargs["dim"]` needs the keyword `dim`.
void add_keywords_read(const Definition& method, Signature& signature) {
  const Node* others = method.node->child(Field::kwarg);
  if (others == nullptr || method.node->text() != "__init__") return;
  for (const Node& node : method.node->walk()) {
    if (!node.is(Kind::subscript) || node.stores || !node.child(Field::value)->is(Kind::name, others->text())) continue;
    const Node& key = *node.child(Field::slice);
    if (!key.is(Kind::string) || find_parameter(signature, key.text()) != nullptr) continue;
    Parameter keyword{.name = key.text(), .unit = method.unit, .passing = Passing::KeywordOnly, .is_field = true};
    note_field_use(node, keyword.usage);
    if (node.enclosing(Kind::if_stmt) == nullptr) signature.push_back(std::move(keyword));
  }
}

// The call by which a method forwards its `*args` or `**kwargs` to the same method of a base, or null.
const Node* delegation(const Node& method) {
  for (const Node& node : method.walk()) {
    if (callee_name(node) != method.text()) continue;
    const bool spreads_args =
        method.child(Field::vararg) != nullptr &&
        std::ranges::any_of(node.children(Field::args), [](const Node* a) { return a->is(Kind::starred); });
    const bool spreads_kwargs = method.child(Field::kwarg) != nullptr && syntax::keyword_argument(node, "") != nullptr;
    if (spreads_args || spreads_kwargs) return &node;
  }
  return nullptr;
}

Signature method_signature(const ClassInfo& info, std::span<const Definition> methods) {
  if (methods.empty()) return {};
  Signature signature = own_parameters(methods.front(), info.mro);
  add_keywords_read(methods.front(), signature);
  const Node* call = delegation(*methods.front().node);
  if (call == nullptr) return signature;
  const bool by_position =
      std::erase_if(signature, [](const Parameter& own) { return own.passing == Passing::Variadic; }) > 0;
  auto given = std::ranges::count_if(call->children(Field::args), [](const Node* argument) {
    return !argument->is(Kind::starred) && !argument->is(Kind::name, "self");
  });
  for (Parameter& own : signature) own.positional_only = false;
  for (Parameter& inherited : method_signature(info, methods.subspan(1))) {
    if (given-- > 0 || syntax::keyword_argument(*call, inherited.name) != nullptr) continue;
    if (!by_position) inherited.passing = Passing::KeywordOnly;
    if (find_parameter(signature, inherited.name) == nullptr) signature.push_back(std::move(inherited));
  }
  return signature;
}

// The fields of a dataclass or named tuple.
Signature field_signature(const ClassInfo& info) {
  Signature signature;
  for (auto owner = info.mro.rbegin(); owner != info.mro.rend(); ++owner) {
    if (info.is_module && owner->node->child(Field::decorator_list) == nullptr) continue;
    for (const Node* field : owner->node->children(Field::body)) {
      if (!field->is(Kind::ann_assign)) continue;
      Parameter parameter{field->child(Field::target)->text(), owner->unit, field->child(Field::value),
                          field->child(Field::annotation), field};
      std::erase_if(signature, [&](const Parameter& earlier) { return earlier.name == parameter.name; });
      if (!contains(parameter.type(), "ClassVar") && !contains(parameter.type(), "Final"))
        signature.push_back(parameter);
    }
  }
  return signature;
}

}  // namespace

Signature constructor_signature(const ClassInfo& info) {
  const std::vector<Definition> methods = info.methods("__init__");
  return methods.empty() ? field_signature(info) : method_signature(info, methods);
}

Signature forward_signature(const ClassInfo& info) { return method_signature(info, info.methods("forward")); }

Signature function_signature(const Definition& function) { return own_parameters(function, {}); }

Parameter local_variable(const Definition& method, const std::string& name) {
  Parameter variable{.name = name, .unit = method.unit, .usage = usage_of(name, *method.node, {}, false)};
  note_shape_comment(method, variable);
  return variable;
}

Parameter global_variable(const Unit& unit, const std::string& name) {
  Parameter variable{.name = name, .unit = &unit, .is_field = true};
  for (const Node& node : unit.tree.root().walk()) {
    if (node.is(Kind::name, name) && !node.stores && node.enclosing(Kind::class_def) != nullptr)
      note_field_use(node, variable.usage);
  }
  return variable;
}

Parameter config_field(const std::string& name, const std::vector<const Unit*>& units) {
  Parameter field{.name = name, .unit = units.front(), .is_field = true};
  for (const Unit* unit : units) {
    bool is_read = false;
    for (const Node& node : unit->tree.root().walk()) {
      if (!reads_field(node, name)) continue;
      is_read = true;
      field.unit = unit;
      note_field_use(node, field.usage);
    }
    if (is_read) break;
  }
  return field;
}

bool has_keyword_only_input(const Node& function) {
  const auto is_required = [](const Node* parameter) { return parameter->child(Field::default_value) == nullptr; };
  return function.text() == "forward" && function.child(Field::vararg) == nullptr &&
         std::ranges::any_of(function.children(Field::kwonlyargs), is_required);
}

bool is_catch_all(std::string_view name) { return name == "args" || name == "_"; }

const Parameter* find_parameter(const Signature& signature, std::string_view name) {
  const auto found = std::ranges::find(signature, name, &Parameter::name);
  return found == signature.end() ? nullptr : &*found;
}

}  // namespace kettlecorn::mine

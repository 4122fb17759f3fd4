#include "mine/closure.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "mine/division.hpp"
#include "mine/effects.hpp"
#include "mine/handlers.hpp"
#include "mine/members.hpp"
#include "mine/options.hpp"
#include "mine/substitutes.hpp"
#include "util/text.hpp"

namespace kettlecorn::mine {
namespace {

using Sort = Resolution::Sort;

constexpr std::size_t kMaxTableEntries = 60;

// The built-ins that `from <library> import *` replaces. Code that star-imports numpy predates its `max` and `min`.
const std::map<std::string, NameSet, std::less<>> kReplacedBuiltins = {
    {"math", {"pow"}},
    {"numpy", {"all", "any", "divmod", "sum"}},
    {"torch", {"abs", "all", "any", "bool", "complex", "float", "int", "max", "min", "pow", "range", "round", "sum"}}};

Variable variable_of(const Definition& definition) {
  return {definition.unit, syntax::scope_of(definition.node->text(), *definition.node), definition.node->text()};
}

bool is_indexed_dict(const Node& node) {
  return node.is(Kind::attribute, "__dict__") && node.parent()->is(Kind::subscript) && !node.parent()->stores;
}

class Builder {
 public:
  Builder(const Repository& repository, const SliceRequest& request, NameSet substituted)
      : repository_(repository),
        target_(request.roots.front()),
        absent_(request.absent),
        substituted_(std::move(substituted)),
        registry_keys_(request.registry_keys) {
    if (!request.forwards.empty()) modules_.insert(target_.node);
  }

  void import_module(const std::string& module) {
    Global* package = external(top_module(module), top_module(module), nullptr);
    package->is_for_task = true;
    if (module != package->name) package->submodules.insert(module);
  }

  void add_root(const Definition& root) {
    global(variable_of(root));
    include(*root.unit, *root.node);
  }

  Closure finish() {
    include_all();
    follow_python_2();
    include_all();
    return std::move(closure_);
  }

 private:
  void include_all() {
    do {
      while (!pending_.empty()) {
        Piece* piece = pending_.front();
        pending_.pop_front();
        visit(*piece);
      }
      follow_calls_at_import();
      include_effects();
      include_registered();
    } while (!pending_.empty());
  }

  Global* global(const Variable& variable) {
    Global*& slot = variables_[variable];
    if (slot == nullptr) slot = &closure_.globals.emplace_back(Global{variable.name, variable.unit, {}});
    return slot;
  }

  Global* external(const std::string& dotted, const std::string& name, const Unit* unit) {
    Global*& slot = externals_[{dotted, name}];
    if (slot == nullptr) slot = &closure_.globals.emplace_back(Global{name, unit, dotted});
    return slot;
  }

  Piece& include(const Unit& unit, const Node& statement) {
    const auto [entry, added] = closure_.pieces.try_emplace({unit.index, &statement}, Piece{&unit, &statement});
    if (added) pending_.push_back(&entry->second);
    return entry->second;
  }

  Global* need_external(const Resolution& resolved, const Node& use) {
    const Node& alias = *resolved.alias;
    Global* found = external(resolved.path, std::string(syntax::bound_name(alias)), resolved.variable.unit);
    if (found->uses.empty()) found->is_from = alias.parent()->is(Kind::import_from);
    if (found->is_from || alias.child(Field::asname) != nullptr) return found;
    const std::string chain = syntax::dotted_name(whole_chain(use)) + ".";
    const auto siblings = resolved.variable.unit->bindings.find(found->name);
    if (siblings == resolved.variable.unit->bindings.end()) return found;
    for (const Binding& sibling : siblings->second) {
      const std::string& module = sibling.node->text();
      if (sibling.node->is(Kind::alias) && module != found->name && chain.starts_with(module + ".")) {
        found->submodules.insert(module);
      }
    }
    return found;
  }

  void need_binding(const Variable& variable, const Binding& binding, Piece& user, bool deferred) {
    if (binding.node->is(Kind::parameter)) {
      closure_.obstacle = fmt::format("it uses {}, a parameter of the function that defines it", variable.name);
      return;
    }
    const bool is_options = binds_parsed_options(binding) && has_plain_defaults(*variable.unit);
    if (binding.origin == Binding::Origin::in_function && !is_options) return;
    Piece& piece = include(*variable.unit, *binding.statement);
    if (is_options) piece.options = global(variable);
    if (is_import(*binding.statement)) bind_import(piece, *binding.node, variable);
    if (&piece == &user) return;
    if (deferred) {
      user.needs_later.push_back(piece.unit);
    } else {
      user.needs_first.push_back(&piece);
    }
  }

  static bool has_plain_defaults(const Unit& unit) {
    const std::vector<Option> options = command_line_options(unit);
    return !options.empty() &&
           std::ranges::none_of(options, [](const Option& option) { return option.source.empty(); });
  }

  Global* need(const Resolution& resolved, const Node& use, Piece& user, bool deferred) {
    if (resolved.sort == Sort::external) return need_external(resolved, use);
    if (resolved.sort != Sort::variable) return nullptr;
    if (resolved.variable == variable_of(target_) && (deferred || user.unit != target_.unit)) {
      if (!deferred) user.needs_first.push_back(&include(*target_.unit, *target_.node));
      return global(resolved.variable);
    }
    for (const Binding& binding : resolved.bindings) need_binding(resolved.variable, binding, user, deferred);
    if (deferred && resolved.variable.scope == nullptr && std::ranges::count(late_reads_, resolved.variable) == 0) {
      late_reads_.push_back(resolved.variable);
    }
    return global(resolved.variable);
  }

  static void refer(Piece& piece, const Node& node, Global* found) {
    piece.references.emplace_back(&node, found);
    found->uses.push_back(&node);
  }

  // It is imported by name, so that the slice's other files keep the built-in.
  Global* replaced_builtin(const Unit& unit, const std::string& name) {
    std::string library;
    for (const std::string& module : repository_.external_stars(unit)) {
      const auto replaced = kReplacedBuiltins.find(module);
      if (replaced != kReplacedBuiltins.end() && replaced->second.contains(name)) library = module;
    }
    if (library.empty()) return nullptr;
    Global* found = external(library + "." + name, name, &unit);
    found->is_from = true;
    return found;
  }

  Resolution resolve_import(const Piece& piece, const Node& alias) const {
    Resolution resolved = repository_.resolve_import(*piece.unit, alias);
    // A name that its library has removed must still fail in a `try`, whose handler is the code for today's library.
    const bool is_guarded =
        alias.enclosing(Kind::try_stmt) != nullptr && missing_part(absent_.imports, resolved.path).empty();
    if (resolved.sort != Sort::external || is_guarded) return resolved;
    return find_substitute(repository_, resolved.path, substituted_).value_or(resolved);
  }

  Resolution removed_builtin(const Unit& unit, const Node& name, const Resolution& resolved) const {
    static const NameSet kRemoved = {"basestring", "long", "reduce", "unicode", "xrange"};
    // A star import may bring another `long`, `reduce` or `unicode`.
    const bool may_be_imported =
        name.text() != "xrange" && name.text() != "basestring" && !repository_.external_stars(unit).empty();
    const bool is_removed = kRemoved.contains(name.text()) && resolved.path.empty() && !may_be_imported;
    return is_removed && name.enclosing(Kind::try_stmt) == nullptr ? find_stand_in(repository_, name.text())
                                                                   : Resolution();
  }

  // What stands in for a library's class as a base, if the class brings its own `forward`.
  Resolution replace_base(const Node& base, const std::string& dotted, const Unit& unit) {
    if (base.field != Field::bases) return {};
    const Node& owner = *base.parent();
    const Node* forward = syntax::find_definition(owner, "forward");
    const bool has_forward = forward != nullptr && forward->child(Field::decorator_list) == nullptr;
    if (dotted.starts_with("torch.autograd.") && dotted.ends_with(".Function")) {
      const bool is_legacy = has_forward && !contains(unit.tree.source(), owner.text() + ".apply");
      return absent_.legacy_functions && is_legacy ? find_stand_in(repository_, "LegacyFunction") : Resolution();
    }
    const std::string import = missing_part(absent_.imports, dotted);
    if (import.empty() || !modules_.contains(&owner) || owner.children(Field::bases).size() > 1 ||
        may_do_without_base(modules_))
      return {};
    closure_.replaced_base = import;
    return find_stand_in(repository_, "PlainModule");
  }

  // `getattr(module, name)` or `module.__dict__[name]`, which fail for whatever the table lacks.
  bool read_as_table(Piece& piece, const Node& module, const std::string& key, bool deferred) {
    const Node& user = *module.parent();
    const bool is_searched =
        callee_name(user) == "getattr" && user.child(Field::args) == &module && user.children().size() == 3;
    const Unit* unit = repository_.unit_of(key);
    if ((!is_searched && !is_indexed_dict(user)) || unit == nullptr || is_in_try_for_attribute_errors(module))
      return false;
    std::map<std::string, Resolution> members;
    std::vector<const Unit*> units = {unit};
    if (!unit->star_imports.empty()) std::ranges::copy(repository_.imported_units(*unit), std::back_inserter(units));
    for (const Unit* source : units) {
      for (const auto& [name, bindings] : source->bindings) {
        Resolution member = repository_.member(key, name);
        if (member.definition().node != nullptr && !name.starts_with('_')) members[name] = std::move(member);
      }
    }
    if (members.empty() || members.size() > kMaxTableEntries) return false;
    import_module("types");
    for (const auto& [name, member] : members) piece.modules[&module][name] = need(member, module, piece, deferred);
    return true;
  }

  // Follows `utils.layers.Block` through the repository's modules to the variable at its end.
  void read(Piece& piece, const Node& name, Resolution resolved, bool deferred) {
    const Node* node = &name;
    while (resolved.sort == Sort::module && node->parent()->is(Kind::attribute) && !is_indexed_dict(*node->parent())) {
      node = node->parent();
      resolved = repository_.member(resolved.path, node->text());
    }
    if (resolved.sort == Sort::external) {
      std::string path = resolved.path;
      for (const Node* at = node;; path += "." + at->text()) {
        const std::optional<Resolution> substitute = find_substitute(repository_, path, substituted_);
        if (substitute && !at->stores) return refer(piece, *at, need(*substitute, *at, piece, deferred));
        at = at->parent();
        if (!at->is(Kind::attribute)) break;
      }
      const Node& whole = whole_chain(*node);
      if (Global* found = need(replace_base(whole, path, *piece.unit), whole, piece, deferred))
        return refer(piece, whole, found);
      library_names_.insert(path + ".");
    }
    if (node->field == Field::bases && modules_.contains(node->parent())) modules_.insert(resolved.definition().node);
    if (resolved.sort == Sort::module && read_as_table(piece, *node, resolved.path, deferred)) return;
    if (Global* found = need(resolved, *node, piece, deferred)) return refer(piece, *node, found);
    if (resolved.sort == Sort::unbound && node == &name) {
      if (Global* found = replaced_builtin(*piece.unit, name.text())) return refer(piece, name, found);
      if (Global* found = need(removed_builtin(*piece.unit, name, resolved), name, piece, deferred))
        return refer(piece, name, found);
    }
    std::string& reason = closure_.unbound[name.text()];
    if (resolved.sort == Sort::module) {
      reason = fmt::format("{} uses the module {} as a value", piece.unit->path, name.text());
    } else if (!resolved.path.empty()) {
      reason = resolved.path;
    } else if (!repository_.vocabulary().builtins.contains(name.text())) {
      for (const std::string& module : repository_.external_stars(*piece.unit)) closure_.star_imports.insert(module);
    }
  }

  // An import that binds a variable which other statements bind too stays where it is.
  void bind_import(Piece& piece, const Node& alias, const Variable& variable) {
    if (!piece.kept_imports.emplace(&alias, global(variable)).second) return;
    const Resolution resolved = alias.text() == "*"
                                    ? repository_.lookup(variable, alias.parent() + alias.parent()->walk().size())
                                    : resolve_import(piece, alias);
    assign_import(piece, alias, resolved, false);
  }

  void assign_import(Piece& piece, const Node& alias, const Resolution& resolved, bool deferred) {
    if (resolved.alias == &alias || resolved.sort == Sort::unbound) return;
    Global* source = need(resolved, alias, piece, deferred);
    piece.imports.emplace_back(&alias, source);
    if (source != nullptr) source->uses.push_back(&alias);
  }

  // An import from the repository inside a function is removed, and its names then refer to the slice's globals.
  void visit_local_import(Piece& piece, const Node& alias, const Node& scope) {
    const Resolution resolved = resolve_import(piece, alias);
    if (resolved.alias == &alias || resolved.sort == Sort::unbound) return;
    const std::string name(syntax::bound_name(alias));
    if (repository_.lookup({piece.unit, &scope, name}, nullptr).variable.scope == &scope) {
      return assign_import(piece, alias, resolved, true);
    }
    piece.imports.emplace_back(&alias, nullptr);
    for (const Node& node : scope.walk()) {
      if (node.is(Kind::name, name) && syntax::scope_of(name, node) == &scope) read(piece, node, resolved, true);
    }
  }

  void visit_use(Piece& piece, const syntax::GlobalUse& use) {
    const Node* scope = piece.statement->parent()->is(Kind::module) ? nullptr : syntax::scope_of(use.name, *use.node);
    const Variable variable{piece.unit, scope, std::string(use.name)};
    if (use.node->is(Kind::alias)) return bind_import(piece, *use.node, variable);
    if (use.reads) {
      const bool deferred =
          use.deferred || (piece.unit->futures.contains("annotations") && is_in_annotation(*use.node));
      const Resolution resolved = repository_.lookup(variable, deferred ? nullptr : use.node);
      if (!use.binds) return read(piece, *use.node, resolved, deferred);
      if (resolved.variable == variable) need(resolved, *use.node, piece, use.deferred);
    }
    refer(piece, *use.node, global(variable));
    if (is_definition(*use.node)) closure_.definitions[use.node] = global(variable);
  }

  void visit_divisions(Piece& piece) {
    for (const Node* division : integer_divisions(*piece.unit, *piece.statement)) {
      Global* helper =
          divides_integers(*division) ? nullptr : need(find_stand_in(repository_, "divide"), *division, piece, false);
      if (helper != nullptr) helper->uses.push_back(division);
      piece.divisions.emplace_back(division, helper);
    }
  }

  void visit_roundings(Piece& piece) {
    for (const Node& node : piece.statement->walk()) {
      if (node.is(Kind::name, "round") && repository_.resolve(*piece.unit, node).sort == Sort::unbound &&
          syntax::scope_of(node.text(), node) == nullptr)
        refer(piece, node, need(find_stand_in(repository_, "round_half_away"), node, piece, false));
    }
  }

  // The repository's files in one slice ran under one Python, so what shows the version of one holds for the others.
  void follow_python_2() {
    std::vector<Piece*> pieces;
    std::set<const Unit*> own;
    for (auto& [position, piece] : closure_.pieces) {
      if (piece.options == nullptr) pieces.push_back(&piece);
      if (!is_substitute(*piece.unit) && !piece.unit->path.starts_with(kPackagesFolder)) own.insert(piece.unit);
    }
    if (std::ranges::any_of(own, [](const Unit* unit) { return needs_python_3(*unit); })) own.clear();
    const bool is_old =
        absent_.integer_division || std::ranges::any_of(own, [](const Unit* unit) { return is_python_2(*unit); });
    for (Piece* piece : pieces) {
      const bool is_own = own.contains(piece->unit);
      if (is_own ? is_old : is_python_2(*piece->unit) && !needs_python_3(*piece->unit)) {
        visit_divisions(*piece);
        visit_roundings(*piece);
      } else if (is_own && !closure_.may_round_down) {
        closure_.may_round_down = !integer_divisions(*piece->unit, *piece->statement).empty();
      }
    }
  }

  void visit(Piece& piece) {
    if (piece.options != nullptr) return import_module("argparse");
    if (is_import(*piece.statement)) return;
    piece.registrations = registrations(*piece.statement);
    piece.extension_branches = extension_branches(repository_, *piece.unit, *piece.statement);
    std::vector<const Node*> omitted = piece.registrations;
    for (const ExtensionBranch& branch : piece.extension_branches)
      omitted.insert(omitted.end(), branch.omitted.begin(), branch.omitted.end());
    const auto is_omitted = [&](const Node& node) {
      return std::ranges::any_of(omitted, [&](const Node* part) { return part->contains(node); });
    };
    for (const syntax::GlobalUse& use : syntax::global_uses(*piece.statement)) {
      if (!is_omitted(*use.node)) visit_use(piece, use);
    }
    for (const Node& node : piece.statement->walk()) {
      if (configuration_naming(node) != nullptr) registry_keys_.insert(node.text());
      if (node.is(Kind::string)) strings_.insert(node.text());
      if (node.is(Kind::attribute)) attributes_.insert(node.text());
      if (!node.is(Kind::alias) || piece.kept_imports.contains(&node) || is_omitted(node)) continue;
      if (const Node* scope = syntax::scope_of(syntax::bound_name(node), node)) {
        visit_local_import(piece, node, *scope);
      } else if (repository_.resolve_import(*piece.unit, node).alias != &node) {
        piece.imports.emplace_back(&node, nullptr);
      }
    }
  }

  // A function that is called while its file is imported sees its globals as they are then, not as they end up.
  void follow_calls_at_import() {
    for (const Variable& variable : std::vector(late_reads_)) {
      const auto all = variable.unit->bindings.find(variable.name);
      if (all == variable.unit->bindings.end() || all->second.size() < 2) continue;
      for (auto& [position, piece] : closure_.pieces) {
        if (piece.unit != variable.unit || !calls_own_code(*piece.unit, *piece.statement)) continue;
        if (!early_reads_.emplace(variable, piece.statement).second) continue;
        const Resolution earlier = repository_.lookup(variable, piece.statement);
        if (earlier.variable == variable) need(earlier, *piece.statement, piece, false);
      }
    }
  }

  // Statements that change a needed object belong to its definition, if their file contributes to the slice at all.
  void include_effects() {
    std::vector<const Unit*> units;
    for (const auto& [position, piece] : closure_.pieces) {
      if (units.empty() || units.back() != piece.unit) units.push_back(piece.unit);
    }
    for (const Unit* unit : units)
      std::erase_if(effects_of(*unit), [&](const Effect& effect) { return apply(*unit, effect); });
  }

  // Those that the slice does not hold yet.
  std::vector<Effect>& effects_of(const Unit& unit) {
    const auto [entry, added] = effects_.try_emplace(&unit);
    if (added) entry->second = effects(repository_, unit);
    return entry->second;
  }

  // A class that a configuration names, from any file, if it is the only one of that name in the slice's registries.
  void include_registered() {
    for (const std::string& key : registry_keys_) {
      std::vector<Definition> found;
      for (const Definition& definition : repository_.registered(key).classes) {
        const bool is_entered = std::ranges::any_of(registrations(*definition.node), [&](const Node* decorator) {
          const Node* registry = decorator_callee(decorator).child(Field::value);
          return registry != nullptr && variables_.contains(repository_.resolve(*definition.unit, *registry).variable);
        });
        if (is_entered) found.push_back(definition);
      }
      if (found.size() == 1) include(*found.front().unit, *found.front().node).is_registered = true;
    }
  }

  // Whether the slice uses a library's name, the class that it is a member of, or a tensor's method of that name.
  bool is_affected_by(const std::string& patched) const {
    const std::size_t dot = patched.rfind('.');
    const std::string owner = patched.substr(0, dot);
    if (owner == "torch.Tensor") return attributes_.contains(patched.substr(dot + 1));
    const bool is_class = std::isupper(static_cast<unsigned char>(owner[owner.rfind('.') + 1])) != 0;
    const std::string wanted = (is_class ? owner : patched) + ".";
    const auto used = library_names_.lower_bound(wanted);
    return used != library_names_.end() && used->starts_with(wanted);
  }

  bool apply(const Unit& unit, const Effect& effect) {
    if (!effect.patched.empty()) {
      if (!is_affected_by(effect.patched)) return false;
      include(unit, *effect.statement).patches_library = true;
      return true;
    }
    const auto changed = variables_.find(effect.variable);
    if (changed == variables_.end()) return false;
    if (effect.only_attribute && !reads_attribute(*changed->second, *effect.only_attribute)) return false;
    if (effect.is_in_large_registry && !is_looked_up(unit, effect)) return false;
    Piece& piece = include(unit, *effect.statement);
    piece.changes.push_back(changed->second);
    if (effect.decorator == nullptr) return true;
    if (std::ranges::find(pending_, &piece) != pending_.end()) return false;
    if (std::erase(piece.registrations, effect.decorator) > 0) {
      for (const syntax::GlobalUse& use : syntax::global_uses(*effect.decorator)) visit_use(piece, use);
    }
    return true;
  }

  // Whether the slice holds a registered definition already, or mentions a key that it may be registered under.
  bool is_looked_up(const Unit& unit, const Effect& effect) const {
    if (closure_.pieces.contains({unit.index, effect.statement}) || strings_.contains(effect.statement->text()))
      return true;
    const Node* key = effect.decorator->child(Field::args);
    if (key != nullptr && key->is(Kind::string)) return strings_.contains(key->text());
    return key != nullptr && variables_.contains(repository_.resolve(unit, *key).variable);
  }

  static bool reads_attribute(const Global& owner, const std::string& attribute) {
    return std::ranges::any_of(owner.uses, [&](const Node* use) {
      return !use->stores && (!use->parent()->is(Kind::attribute) || use->parent()->text() == attribute);
    });
  }

  const Repository& repository_;
  Definition target_;
  const Absences& absent_;
  NameSet substituted_;  // the missing packages that may have substitutes
  NameSet registry_keys_;
  std::set<const Node*> modules_;  // the target and its bases, if they give it a `forward`
  Closure closure_;
  std::deque<Piece*> pending_;
  std::map<Variable, Global*> variables_;
  std::map<std::pair<std::string, std::string>, Global*> externals_;
  std::set<std::string_view> strings_;
  std::set<std::string_view> attributes_;
  NameSet library_names_;  // as far as they are spelled out, each with a dot after it
  std::vector<Variable> late_reads_;
  std::set<std::pair<Variable, const Node*>> early_reads_;
  std::map<const Unit*, std::vector<Effect>> effects_;
};

}  // namespace

const Node* outermost_function(const Node& node) {
  const Node* function = nullptr;
  for (const Node* at = &node; at->parent() != nullptr; at = at->parent()) {
    if (at->field == Field::body && at->parent()->is(Kind::function_def)) function = at->parent();
  }
  return function;
}

Closure close_over(const Repository& repository, const SliceRequest& request) {
  const auto close_with = [&](const NameSet& substituted) {
    Builder builder(repository, request, substituted);
    builder.add_root(request.roots.front());
    for (const std::string& module : request.modules) builder.import_module(module);
    for (const Definition& root : request.roots) builder.add_root(root);
    return builder.finish();
  };
  Closure closure = close_with(request.absent.imports);
  if (may_catch_a_substitutes_refusal(closure)) return close_with({});
  return closure;
}

}  // namespace kettlecorn::mine

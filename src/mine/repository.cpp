#include "mine/repository.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "mine/search_path.hpp"
#include "util/hash.hpp"

namespace kettlecorn::mine {
namespace {

using Sort = Resolution::Sort;

// The names in a unit's `__all__`; nothing if it has none, or builds it from more than strings.
std::optional<NameSet> declared_exports(const Unit& unit) {
  const auto found = unit.bindings.find("__all__");
  if (found == unit.bindings.end()) return std::nullopt;
  NameSet names;
  for (const Node* statement : unit.statements) {
    const auto mentions_all = [](const Node& node) { return node.is(Kind::name, "__all__"); };
    if (statement->is(Kind::class_def) || statement->is(Kind::function_def)) continue;
    if (std::ranges::none_of(statement->walk(), mentions_all)) continue;
    for (const Node& node : statement->walk()) {
      if (node.is(Kind::name) && !mentions_all(node)) return std::nullopt;
      if (node.is(Kind::string)) names.insert(node.text());
    }
  }
  return names;
}

std::vector<Binding> reaching(std::vector<Binding> bindings, const Node* place) {
  if (place != nullptr) {
    std::erase_if(bindings, [place](const Binding& binding) {
      if (binding.origin == Binding::Origin::in_function) return false;
      return binding.statement->contains(*place) ? !binding.conditional : binding.statement > place;
    });
  }
  if (bindings.empty()) return bindings;
  const Binding::Origin origin = std::ranges::min(bindings, {}, &Binding::origin).origin;
  std::erase_if(bindings, [origin](const Binding& binding) { return binding.origin != origin; });
  auto first = bindings.end() - 1;
  while (first != bindings.begin() && first->conditional) --first;
  return {first, bindings.end()};
}

bool is_local(const Resolution& resolved) { return resolved.sort == Sort::module || resolved.sort == Sort::variable; }

}  // namespace

Definition Resolution::definition() const {
  if (sort != Sort::variable || bindings.empty()) return {};
  const Node* node = bindings.back().node;
  return node->is(Kind::class_def) || node->is(Kind::function_def) ? Definition{variable.unit, node} : Definition{};
}

Repository::Repository(RepositoryFiles files, syntax::Vocabulary vocabulary)
    : files_(std::move(files)),
      vocabulary_(std::move(vocabulary)),
      modules_(files_.root_name, vocabulary_.standard_modules),
      registered_(index_registered(files_.units)) {
  for (Unit& unit : files_.units) {
    unit.index = imported_units_.size();
    imported_units_.emplace_back();
    if (!unit.is_snippet) modules_.add(unit.path, &unit);
  }
  for (const std::string& path : files_.unparsed) modules_.add(path, nullptr);
  extend_search_path(files_.units, modules_);
  for (const Unit& unit : files_.units) index_imports(unit);
  for (const Unit& unit : files_.units) index_script_imports(unit);
  hash_components();
}

const Registered& Repository::registered(std::string_view name) const {
  static const Registered kNone;
  const auto found = registered_.find(name);
  return found == registered_.end() ? kNone : found->second;
}

void Repository::index_imports(const Unit& unit) {
  std::vector<const Unit*>& imported = imported_units_[unit.index];
  for (const Node& alias : unit.tree.root().walk()) {
    if (!alias.is(Kind::alias)) continue;
    const bool is_from = alias.parent()->is(Kind::import_from);
    const auto key = is_from ? modules_.resolve(unit.path, alias.parent()->text(), alias.text())
                             : modules_.resolve(unit.path, alias.text(), "");
    if (!key) continue;
    import_keys_[&alias] = *key;
    for (std::string at = is_from ? *key + "/" + alias.text() : *key; !at.empty(); at = parent_key(at)) {
      const ModuleTable::Entry* entry = modules_.find(at);
      if (entry != nullptr && entry->unit != nullptr && std::ranges::find(imported, entry->unit) == imported.end()) {
        imported.push_back(entry->unit);
      }
    }
  }
}

// `from __main__ import args` means the nearest script that imports this file, directly or not, and has those names.
void Repository::index_script_imports(const Unit& unit) {
  for (const Node& statement : unit.tree.root().walk()) {
    if (!statement.is(Kind::import_from, "__main__")) continue;
    const std::vector<const Node*> aliases = statement.children(Field::names);
    std::vector<const Unit*> importers = {&unit};
    const Unit* script = nullptr;
    for (std::size_t next = 0; next < importers.size(); ++next) {
      for (const Unit& other : files_.units) {
        const bool imports_it = std::ranges::count(imported_units(other), importers[next]) > 0;
        if (!imports_it || other.is_snippet || std::ranges::count(importers, &other) > 0) continue;
        importers.push_back(&other);
        const bool has_all = std::ranges::all_of(aliases, [&](const Node* alias) {
          const auto bound = other.bindings.find(alias->text());
          return bound != other.bindings.end() && !bound->second.back().statement->is(Kind::import_from, "__main__");
        });
        if (has_all &&
            (script == nullptr || shared_prefix(other.path, unit.path) > shared_prefix(script->path, unit.path)))
          script = &other;
      }
    }
    if (script == nullptr) continue;
    for (const Node* alias : aliases) import_keys_[alias] = modules_.key_of(script->path);
  }
}

void Repository::hash_components() {
  std::vector<std::size_t> leader(files_.units.size());
  std::iota(leader.begin(), leader.end(), 0);
  const auto find = [&](std::size_t index) {
    while (leader[index] != index) index = leader[index] = leader[leader[index]];
    return index;
  };
  for (const Unit& unit : files_.units) {
    for (const Unit* other : imported_units(unit)) leader[find(other->index)] = find(unit.index);
    // A package's files are reachable as its attributes.
    const ModuleTable::Entry* package = modules_.find(parent_key(modules_.key_of(unit.path)));
    if (package != nullptr && package->unit != nullptr) leader[find(package->unit->index)] = find(unit.index);
  }
  for (const auto& [name, registered] : registered_) {
    for (const Definition& definition : registered.classes) {
      for (const Mention& use : registered.configurations) leader[find(use.unit->index)] = find(definition.unit->index);
    }
  }
  const std::string settings = files_.settings.digest();
  std::map<std::size_t, std::string> contents;
  for (const Unit& unit : files_.units) {
    std::string& text = contents.try_emplace(find(unit.index), settings).first->second;
    text += fmt::format("\n{} {}", unit.path, hash_hex({unit.tree.source()}));
    for (const Unit* other : imported_units(unit)) text += " " + other->path;
  }
  for (auto& [index, text] : contents) text = hash_hex({text});
  for (const Unit& unit : files_.units) component_hashes_.push_back(contents[find(unit.index)]);
}

const Unit* Repository::star_source(const Node& alias) const {
  const auto key = import_keys_.find(&alias);
  return key == import_keys_.end() ? nullptr : modules_.find(key->second)->unit;
}

bool Repository::exports(const Unit& unit, const std::string& name, std::set<const Unit*>& seen) const {
  if (!seen.insert(&unit).second) return false;
  const auto own = unit.bindings.find(name);
  const bool binds = own != unit.bindings.end() && std::ranges::any_of(own->second, [](const Binding& binding) {
                       return binding.origin != Binding::Origin::in_script;
                     });
  const bool has = binds || std::ranges::any_of(unit.star_imports, [&](const Binding& star) {
                     const Unit* source = star_source(*star.node);
                     return source != nullptr && exports(*source, name, seen);
                   });
  if (!has)
    return unit.path.ends_with("__init__.py") && modules_.find(modules_.key_of(unit.path) + "/" + name) != nullptr;
  const std::optional<NameSet> declared = declared_exports(unit);
  return declared ? declared->contains(name) : !name.starts_with('_');
}

// Whether a file has the name only from the variable's own file, as a package's part may have from the package.
bool Repository::borrows(const Unit& unit, const Variable& variable) const {
  const auto own = unit.bindings.find(variable.name);
  return own != unit.bindings.end() && std::ranges::all_of(own->second, [&](const Binding& binding) {
           return binding.node->is(Kind::alias, variable.name) && binding.statement->is(Kind::import_from) &&
                  star_source(*binding.node) == variable.unit;
         });
}

std::vector<Binding> Repository::all_bindings(const Variable& variable) const {
  if (variable.scope != nullptr) return scope_bindings(*variable.scope, variable.name);
  const Unit& unit = *variable.unit;
  const auto own = unit.bindings.find(variable.name);
  std::vector<Binding> bindings = own == unit.bindings.end() ? std::vector<Binding>() : own->second;
  for (const Binding& star : unit.star_imports) {
    std::set<const Unit*> seen = {&unit};
    const Unit* source = star_source(*star.node);
    if (source != nullptr && !borrows(*source, variable) && exports(*source, variable.name, seen))
      bindings.push_back(star);
  }
  std::ranges::stable_sort(bindings, {}, &Binding::statement);
  return bindings;
}

Resolution Repository::lookup(const Variable& variable, const Node* place) const {
  Visiting visiting;
  return lookup(variable, place, visiting);
}

Resolution Repository::lookup(const Variable& variable, const Node* place, Visiting& visiting) const {
  if (!visiting.insert(variable).second) return {};
  std::vector<Binding> bindings = reaching(all_bindings(variable), place);
  if (bindings.empty()) return {};
  if (std::ranges::all_of(bindings, [](const Binding& binding) { return binding.node->is(Kind::alias); })) {
    // Alternative imports, in `try` or `if`, are followed if all that resolve give the same result.
    std::vector<Resolution> choices;
    for (const Binding& binding : bindings) {
      Visiting branch = visiting;
      choices.push_back(follow(*variable.unit, *binding.node, variable.name, branch));
    }
    if (bindings.size() == 1 && !bindings.front().conditional) return choices.front();
    std::erase_if(choices, [](const Resolution& choice) { return choice.sort == Sort::unbound; });
    const auto agrees = [&](const Resolution& choice) {
      return is_local(choice) && choice.path == choices.front().path && choice.variable == choices.front().variable;
    };
    if (!choices.empty() && std::ranges::all_of(choices, agrees)) return choices.front();
  }
  return {.sort = Sort::variable, .variable = variable, .bindings = std::move(bindings)};
}

Resolution Repository::follow(const Unit& unit, const Node& alias, const std::string& name, Visiting& visiting) const {
  const Node& statement = *alias.parent();
  const bool is_from = statement.is(Kind::import_from);
  const bool binds_top = !is_from && alias.child(Field::asname) == nullptr;
  const auto key = import_keys_.find(&alias);
  if (key == import_keys_.end()) {
    if (statement.text().starts_with('.')) {
      return {.path = fmt::format("{} imports {}, which is not among the sources", unit.path, statement.text())};
    }
    std::string path = is_from ? statement.text() + "." + alias.text() : alias.text();
    return {.sort = Sort::external,
            .path = binds_top ? top_module(path) : path,
            .alias = &alias,
            .variable = {&unit, nullptr, {}}};
  }
  if (is_from) return member(key->second, alias.text() == "*" ? name : alias.text(), visiting);
  std::string module = key->second;
  for (const char letter : alias.text()) {
    if (letter == '.' && binds_top) module = parent_key(module);
  }
  return {.sort = Sort::module, .path = module};
}

Resolution Repository::resolve_import(const Unit& unit, const Node& alias) const {
  Visiting visiting;
  return follow(unit, alias, alias.text(), visiting);
}

Resolution Repository::member(const std::string& module_key, const std::string& name) const {
  Visiting visiting;
  return member(module_key, name, visiting);
}

Resolution Repository::member(const std::string& module_key, const std::string& name, Visiting& visiting) const {
  const ModuleTable::Entry& entry = *modules_.find(module_key);
  Resolution found = entry.unit == nullptr ? Resolution() : lookup({entry.unit, nullptr, name}, nullptr, visiting);
  if (found.sort != Sort::unbound) return found;
  if (modules_.find(module_key + "/" + name) != nullptr) return {.sort = Sort::module, .path = module_key + "/" + name};
  if (!found.path.empty()) return found;
  const std::string module = module_key.substr(module_key.find('/') + 1);
  if (entry.is_file && entry.unit == nullptr) return {.path = fmt::format("{}.py could not be parsed", module)};
  return {.path = fmt::format("the module {} does not define {}", module, name)};
}

Resolution Repository::resolve_name(const Unit& unit, const Node& name) const {
  const Node* scope = syntax::scope_of(name.text(), name);
  const Node* function = &name;
  while (function->parent() != nullptr &&
         !(function->field == Field::body &&
           (function->parent()->is(Kind::function_def) || function->parent()->is(Kind::lambda)))) {
    function = function->parent();
  }
  return lookup({&unit, scope, name.text()}, function->parent() == scope ? &name : nullptr);
}

Resolution Repository::resolve(const Unit& unit, const Node& expression) const {
  if (expression.is(Kind::name)) return resolve_name(unit, expression);
  if (!expression.is(Kind::attribute)) return {};
  Resolution owner = resolve(unit, *expression.child(Field::value));
  if (owner.sort == Sort::module) return member(owner.path, expression.text());
  if (owner.sort != Sort::external) return {};
  owner.path += "." + expression.text();
  return owner;
}

std::vector<std::string> Repository::external_stars(const Unit& unit) const {
  std::vector<std::string> modules;
  std::vector<const Unit*> units = {&unit};
  for (std::size_t next = 0; next < units.size(); ++next) {
    for (const Binding& star : units[next]->star_imports) {
      const std::string& module = star.node->parent()->text();
      if (const Unit* source = star_source(*star.node)) {
        if (std::ranges::find(units, source) == units.end()) units.push_back(source);
      } else if (!import_keys_.contains(star.node) && !module.starts_with('.')) {
        modules.push_back(module);
      }
    }
  }
  return modules;
}

}  // namespace kettlecorn::mine

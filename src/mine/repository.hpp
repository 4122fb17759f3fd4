// A repository's parsed files, and what each name in them means across imports.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "mine/modules.hpp"
#include "mine/registered.hpp"
#include "mine/settings.hpp"
#include "mine/unit.hpp"
#include "syntax/parser.hpp"

namespace kettlecorn::mine {

struct RepositoryFiles {
  std::string root_name;
  std::deque<Unit> units;
  std::vector<std::string> unparsed;
  Settings settings;
};

struct Variable {
  const Unit* unit = nullptr;
  const Node* scope = nullptr;  // null at the top level
  std::string name;

  auto operator<=>(const Variable&) const = default;
};

// What a name refers to.
struct Resolution {
  enum class Sort : std::uint8_t { unbound, external, module, variable };

  Sort sort = Sort::unbound;
  // external: its dotted name. module: its key. unbound: why, when an import is to blame.
  std::string path{};
  // external: the import that brought it in, and that import's unit in `variable.unit`.
  const Node* alias = nullptr;
  Variable variable{};
  std::vector<Binding> bindings{};  // of the variable: those that can reach the use

  // The class or function that the variable holds; its node is null if it may hold anything else.
  Definition definition() const;
};

// Immutable, and so safe to share between threads.
class Repository {
 public:
  Repository(RepositoryFiles files, syntax::Vocabulary vocabulary);
  Repository(const Repository&) = delete;
  Repository& operator=(const Repository&) = delete;

  const std::deque<Unit>& units() const { return files_.units; }
  const Settings& settings() const { return files_.settings; }
  const syntax::Vocabulary& vocabulary() const { return vocabulary_; }
  const Registered& registered(std::string_view name) const;

  // What a variable holds just before `place` runs, or at the end of its scope when `place` is null.
  Resolution lookup(const Variable& variable, const Node* place) const;
  // What a name means where it stands.
  Resolution resolve_name(const Unit& unit, const Node& name) const;
  // The same for a name or a chain of attributes. Attributes of variables are unbound.
  Resolution resolve(const Unit& unit, const Node& expression) const;
  Resolution resolve_import(const Unit& unit, const Node& alias) const;
  Resolution member(const std::string& module_key, const std::string& name) const;

  // The file of a module; null for a folder with no __init__.py, and for a file that did not parse.
  const Unit* unit_of(const std::string& module_key) const { return modules_.find(module_key)->unit; }

  // The units that a unit's imports name, in source order.
  const std::vector<const Unit*>& imported_units(const Unit& unit) const { return imported_units_[unit.index]; }
  // The modules outside the repository that the unit imports with `*`, itself or through other star imports.
  std::vector<std::string> external_stars(const Unit& unit) const;
  // A hash of this file's connected component in the import graph, and of the settings.
  const std::string& component_hash(const Unit& unit) const { return component_hashes_[unit.index]; }

 private:
  using Visiting = std::set<Variable>;

  void index_imports(const Unit& unit);
  void index_script_imports(const Unit& unit);
  void hash_components();
  const Unit* star_source(const Node& alias) const;
  bool exports(const Unit& unit, const std::string& name, std::set<const Unit*>& seen) const;
  bool borrows(const Unit& unit, const Variable& variable) const;
  std::vector<Binding> all_bindings(const Variable& variable) const;
  Resolution lookup(const Variable& variable, const Node* place, Visiting& visiting) const;
  Resolution follow(const Unit& unit, const Node& alias, const std::string& name, Visiting& visiting) const;
  Resolution member(const std::string& module_key, const std::string& name, Visiting& visiting) const;

  RepositoryFiles files_;
  syntax::Vocabulary vocabulary_;
  ModuleTable modules_;
  std::map<std::string, Registered, std::less<>> registered_;
  std::map<const Node*, std::string> import_keys_;  // by alias, for imports from the repository
  std::vector<std::vector<const Unit*>> imported_units_;
  std::vector<std::string> component_hashes_;
};

}  // namespace kettlecorn::mine

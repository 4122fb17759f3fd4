// Works out what an expression of the repository holds, without running it.
#pragma once

#include <map>
#include <optional>

#include "mine/signature.hpp"
#include "mine/value.hpp"

namespace kettlecorn::mine {

// Follows constants, assignments, argparse defaults and, for a parameter, the function's callers and then its default.
// Not thread-safe.
class Evaluator {
 public:
  explicit Evaluator(const Catalog& catalog) : catalog_(catalog) {}

  std::optional<Value> evaluate(const Unit& unit, const Node& expression);
  // A call's arguments by parameter name; those that cannot be worked out are left out.
  Value arguments(const Unit& unit, const Node& call, const Signature& signature);
  // The signature of a class's constructor or of a function.
  const Signature& signature(const Definition& definition);
  // The parameters of the repository's functions, methods and classes that this one is handed on to, nearest first.
  std::vector<Parameter> receivers(const Parameter& parameter);

  const Catalog& catalog() const { return catalog_; }

 private:
  Signature callee_signature(const Unit& unit, const Node& call);
  Signature forward_of_member(const ClassInfo& owner, const std::string& name) const;
  bool builds_modules(const Definition& function, int depth = 0) const;
  std::optional<Value> compute(const Unit& unit, const Node& expression);
  std::optional<Value> sequence(const Unit& unit, const Node& expression);
  std::optional<Value> dictionary(const Unit& unit, const Node& expression);
  std::optional<Value> named(const Unit& unit, const Node& expression);
  std::optional<Value> attribute(const Unit& unit, const Node& expression);
  std::optional<Value> bound(const Unit& unit, const Node& binder);
  std::optional<Value> parameter(const Unit& unit, const Node& node);
  std::optional<Value> subscript(const Unit& unit, const Node& expression);
  std::optional<Value> called(const Unit& unit, const Node& expression);
  std::optional<Value> all_arguments(const Unit& unit, const Node& expression);

  const Catalog& catalog_;
  std::map<const Node*, std::optional<Value>> known_;
  std::map<const Node*, Signature> signatures_;
  int depth_ = 0;
};

// Gives a call's positional arguments the names of their parameters, where they can be passed by name.
void name_arguments(Value& call, const Signature& signature);

}  // namespace kettlecorn::mine

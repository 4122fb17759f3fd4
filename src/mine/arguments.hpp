// Chooses constructor arguments: the repository's own values with smaller sizes, or else guesses by name and use.
#pragma once

#include "mine/evaluate.hpp"
#include "mine/sizes.hpp"

namespace kettlecorn::mine {

class ArgumentGuesser {
 public:
  // `unit` is searched for hints about parameters that have no file of their own, such as a config object's fields.
  ArgumentGuesser(Evaluator& evaluator, const Unit& unit, Sizes& sizes)
      : evaluator_(evaluator), unit_(unit), sizes_(sizes) {}

  // A call with its sizes, and those of its large defaults, made small, and every required argument given.
  Value complete(Value call);
  // What a parameter might take, the likeliest first; never empty.
  Values choices(const Parameter& parameter);
  // The parameter that `owner`, a call or a dict, takes under this name; one with only a name if nothing declares it.
  Parameter parameter_of(const Value& owner, const std::string& name);
  // A global variable, or a setting in one such as `cfg.MODEL.WIDTH`, as the class's file uses it.
  Parameter global(const std::string& target);
  // The modules, or else their classes, that an argument of this name might be. `call` is how it is called, or null.
  Values modules_for(const std::string& name, const Node* call, bool wants_class);
  // Objects of the repository, or their classes, that have all the attributes that the code reads of this parameter.
  Values classes_with_members(const Parameter& parameter);

 private:
  Parameter field(const std::string& name, const Unit& unit);
  Values named_values(const Parameter& parameter, Role role);
  Value resized(const std::string& name, const Value& evidence);
  void fill_in(Value& call, const Parameter& parameter);
  Values scalars(const Parameter& parameter, Role role);
  Values sequences(const Parameter& parameter, Role role, const Value& item);
  Values modules(const Parameter& parameter, Role role);
  Values classes_for_call(const Parameter& parameter, bool is_class);
  Value read_part(Value configuration, const Unit& unit) const;
  Values objects(const Parameter& parameter);
  std::vector<Definition> with_subclasses(const Definition& base) const;
  Values annotated(const Parameter& parameter);
  Values compute_choices(const Parameter& declared);

  Evaluator& evaluator_;
  const Unit& unit_;
  Sizes& sizes_;
  int depth_ = 0;
  std::map<std::tuple<const Node*, const Unit*, std::string, bool, int>, Values> choices_;
  std::map<std::pair<const Unit*, std::string>, Parameter> fields_;
};

// The parameter's role by name, corrected by its annotation and use.
Role role_of(const Parameter& parameter);

}  // namespace kettlecorn::mine

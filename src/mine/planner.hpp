// Makes plans for one class from its source alone: its signatures, its examples and guesses.
#pragma once

#include <map>
#include <memory>

#include "mine/arguments.hpp"
#include "mine/evidence.hpp"
#include "mine/inputs.hpp"
#include "mine/task_text.hpp"
#include "syntax/parser.hpp"

namespace kettlecorn::mine {

// A plan worth trying. The lower its cost, the sooner.
struct Proposal {
  int cost;
  Plan plan;
};

using Proposals = std::vector<Proposal>;

// Not thread-safe.
class Planner {
 public:
  // `guesses` is the policy for the sizes about which there is no evidence.
  Planner(const Catalog& catalog, const ClassInfo& info, Parser& parser, SizePolicy guesses = SizePolicy::Small);
  Planner(const Planner&) = delete;
  Planner& operator=(const Planner&) = delete;

  // The plans to start from: the repository's examples and then guesses, under each SizePolicy.
  Proposals first_plans();
  Plan plan_from(const Example& example, SizePolicy policy);

  // What the repository's examples, defaults and settings give these, where that is no smaller.
  std::vector<Size> real_sizes(const std::vector<NamedSize>& sizes);

  const Signature& forward() const { return forward_; }
  const Signature& constructor() { return evaluator_.signature(info_.definition); }
  const Signature& signature(const Definition& definition) { return evaluator_.signature(definition); }
  ArgumentGuesser& arguments() { return arguments_; }
  bool takes_any_keyword() const;
  // An empty configuration whose fields are both attributes and items.
  Value dict_namespace() const;
  const Repository& repository() const { return evaluator_.catalog().repository(); }
  InputGuesser inputs(const Plan& plan, const Trial& trial);
  std::optional<Value> default_of(const Parameter& parameter);
  const syntax::Tree& tree_of(const std::shared_ptr<const SliceText>& slice);

 private:
  void name_variadic_inputs();
  void learn_from_receivers(Parameter& input);
  std::optional<Values> in_order(Value inputs);

  const ClassInfo& info_;
  Parser& parser_;
  Evaluator evaluator_;
  Signature forward_;
  std::uint64_t seed_;
  Sizes sizes_;
  ArgumentGuesser arguments_;
  Value options_;
  std::map<std::shared_ptr<const SliceText>, syntax::Tree> trees_;
};

}  // namespace kettlecorn::mine

#include <algorithm>
#include <ranges>
#include <utility>

#include "mine/repairs.hpp"
#include "util/text.hpp"
#include "util/transformed.hpp"

namespace kettlecorn::mine {
namespace {

using Sort = Value::Sort;
using Stage = Trial::Stage;

constexpr std::size_t kMaxSlots = 60;
constexpr int kUnrelated = 8;
constexpr std::int64_t kLargestArgument = 4096;
constexpr std::int64_t kLargestDoubledSide = 128;

// A named argument somewhere inside the constructor's call; `path` leads to the call or dict that takes it.
struct Slot {
  std::vector<std::size_t> path;
  Parameter parameter;
};

class ArgumentRepairs {
 public:
  ArgumentRepairs(Planner& planner, const Plan& plan, const Trial& trial, const Diagnosis& diagnosis, Proposals& out)
      : planner_(planner), plan_(plan), trial_(trial), diagnosis_(diagnosis), out_(out) {
    for (const Parameter& parameter : planner.constructor()) {
      if (parameter.passing != Parameter::Passing::Variadic && !parameter.positional_only)
        slots_.push_back({{}, parameter});
    }
    distances_ = names_behind_error(planner.tree_of(trial.slice), trial.lines);
    collect(plan.model, {});
  }

  void follow_message() {
    // An object's own attribute may be copied from its keywords or its configuration.
    const bool lacks_own_member = !diagnosis_.member.empty() && diagnosis_.words.size() == 2 &&
                                  std::ranges::count(trial_.slice->names | std::views::values, diagnosis_.words[0]) > 0;
    const bool lacks_field = diagnosis_.symptom == Symptom::MissingField || lacks_own_member;
    const std::vector<std::string> words = lacks_own_member ? std::vector{diagnosis_.member} : diagnosis_.words;
    for (const std::vector<std::size_t>& path : owners_) {
      Plan plan = plan_;
      Value& owner = at(plan.model, path);
      if (&owner == plan.model.find(kGlobalsKey)) continue;
      const bool takes_any = path.empty() ? planner_.takes_any_keyword() : owner.is_open_object();
      const bool takes_words = lacks_field
                                   ? takes_any
                                   : diagnosis_.symptom == Symptom::MissingArgument && trial_.stage == Stage::Build &&
                                         (path.empty() ? is_own_call() : owner.is(Sort::Dict));
      for (const std::string& word : words) {
        if (diagnosis_.symptom == Symptom::UnexpectedArgument) owner.erase(word);
        if (takes_words && owner.find(word) == nullptr && !word.empty()) {
          owner.set(word, planner_.arguments().choices(planner_.arguments().parameter_of(owner, word)).front());
        }
      }
      out_.push_back({is_named_at_failure(path) ? 0 : 2, std::move(plan)});
    }
  }

  // A global that the class reads is guessed as an argument is, if it is plain data and the source means to set it.
  void give_global() {
    const std::string& target = trial_.line.unset;
    if (target.empty() || !is_set_by_source(target)) return;
    const Parameter parameter = planner_.arguments().global(target);
    Values choices;
    for (const Seen& seen : trial_.line.seen) {
      if (seen.name == last_name(target)) append(choices, transformed(seen.options, option_value));
    }
    append(choices, planner_.arguments().choices(parameter));
    int cost = 0;
    for (const Value& choice : choices) {
      if (choice.is(Sort::None) || choice == string("") || cost > 2) continue;
      Plan plan = plan_;
      if (plan.model.find(kGlobalsKey) == nullptr) plan.model.set(std::string(kGlobalsKey), {.sort = Sort::Dict});
      plan.model.find(kGlobalsKey)->set(target, choice);
      out_.push_back({cost++, std::move(plan)});
    }
  }

  // A factor, stride or group count of 1 often leaves nothing to do.
  void raise_ones() {
    for (const Slot& slot : slots_) {
      if (current(slot) == integer(1)) propose(0, slot, integer(2));
    }
  }

  // A model that is told its images' size fits its layers to that, so larger inputs alone do not help.
  void enlarge_images() {
    for (const Slot& slot : slots_) {
      const Role role = role_of(slot.parameter);
      std::optional<Value> value = current(slot);
      if (!value || (role != Role::ImageShape && role != Role::ImageSide)) continue;
      visit(*value, [](Value& size) {
        const bool counts_colours = size.number <= 4;
        if (!counts_colours && size.number <= kLargestDoubledSide) size.number *= 2;
      });
      Plan plan{plan_.model, std::nullopt};
      at(plan.model, slot.path).set(slot.parameter.name, *value);
      if (value != current(slot)) out_.push_back({1, std::move(plan)});
    }
  }

  void make_lists() {
    Plan plan = plan_;
    visit(plan.model, [](Value& value) { value.sort = value.is(Sort::Tuple) ? Sort::List : value.sort; });
    out_.push_back({0, std::move(plan)});
  }

  void reconcile(std::int64_t from, std::int64_t to) {
    for (const Slot& slot : slots_) {
      const std::optional<Value> value = current(slot);
      if (value && value->is(Sort::Tensor)) {
        for (std::size_t axis = 0; axis < value->shape.size(); ++axis) {
          Value changed = *value;
          if (std::exchange(changed.shape[axis], to) == from && to <= kLargestArgument) propose(2, slot, changed);
        }
      }
      if (value && value->is_sequence() && std::ranges::count(value->items, integer(from)) > 0 &&
          to <= kLargestArgument) {
        Value changed = *value;
        std::ranges::replace(changed.items, integer(from), integer(to));
        propose(3, slot, changed);
      }
      const auto asks_for_length = [&](const Comparison& test) { return test.text.starts_with("len("); };
      if (value && value->is_sequence() && std::ssize(value->items) == from && to <= 16 &&
          std::ranges::any_of(trial_.line.comparisons, asks_for_length)) {
        Value changed = *value;
        changed.items.resize(static_cast<std::size_t>(to), value->items.back());
        propose(1, slot, changed);
      }
      if (!value || !value->is(Sort::Integer) || value->number < 2) continue;
      if (value->number == from && to <= kLargestArgument) {
        propose(trial_.line.comparisons.empty() ? 2 : 1, slot, integer(to));
      } else if (is_width(role_of(slot.parameter)) && from % value->number == 0 && to % (from / value->number) == 0 &&
                 to / (from / value->number) <= kLargestArgument) {
        propose(4, slot, integer(to / (from / value->number)));
      }
    }
  }

  // Lists that are zipped together must be equally long.
  void equalise_list_lengths() {
    const auto is_pair = [&](std::size_t index) {
      const Role role = role_of(plan_.model.keys[index]);
      return role == Role::ImageShape ||
             (plan_.model.items[index].items.size() == 2 && role != Role::Count && !is_width(role));
    };
    for (const std::size_t length : {4U, 3U, 2U, 5U}) {
      Plan plan{plan_.model, std::nullopt};
      for (std::size_t index = 0; index < plan.model.items.size(); ++index) {
        Value& argument = plan.model.items[index];
        if (argument.is_sequence() && argument.items.size() > (argument.is(Sort::List) ? 0U : 1U) && !is_pair(index))
          argument.items.resize(length, argument.items.back());
      }
      if (plan.model != plan_.model)
        out_.push_back({diagnosis_.symptom == Symptom::WrongRank ? 2 : 5, std::move(plan)});
    }
  }

  void try_other_choices() {
    // No input can mend a failure that no input reaches.
    const bool blames_inputs = trial_.stage != Stage::Build && !trial_.is_width_fixed &&
                               (trial_.line.sources != 0 || !trial_.operation.empty());
    const int base = blames_inputs ? 4 : 1;
    for (const Slot& slot : slots_) {
      const std::string& name = slot.parameter.name;
      const auto found = distances_.find(name);
      int distance = found == distances_.end() ? kUnrelated : found->second;
      if (name.size() > 2 && contains(trial_.message, name)) distance = 0;
      const bool is_given = at(plan_.model, slot.path).find(name) != nullptr;
      const std::optional<Value> value = current(slot);
      // The source's own sizes agree with the widths that it fixes elsewhere.
      if (const std::optional<Value> fallback = planner_.default_of(slot.parameter);
          trial_.is_width_fixed && is_given && fallback)
        propose(1, slot, *fallback);
      if (value && distance > 1 && std::ranges::any_of(trial_.line.seen, [&](const Seen& seen) {
            return seen.is_operand && shows(seen, *value);
          }))
        distance = 1;
      if (diagnosis_.symptom == Symptom::WantsValue && value == Value()) distance /= 2;
      // A layer that was guessed is as likely to be wrong as the inputs are.
      if (is_given && value->text.starts_with("torch.nn.")) distance = std::min(distance, 1);
      if (distance == kUnrelated && !is_given) continue;
      if (distance == 0 && slot.parameter.is_field && !diagnosis_.member.empty() && !value->is_open_object())
        propose(0, slot, call(symbol("types.SimpleNamespace")));
      if (distance < kUnrelated && diagnosis_.symptom == Symptom::WantsMapping && !(value && value->is(Sort::Dict)))
        propose(base + distance, slot, {.sort = Sort::Dict});
      if (distance < kUnrelated) propose_classes_with_member(base + distance, slot);
      if (distance == 0 && (!value || value->is(Sort::String) || value->is(Sort::None))) {
        for (const std::string& word : diagnosis_.words) {
          if (trial_.type == "ValueError" && word != name) propose(base + 1, slot, string(word));
        }
      }
      int rank = 0;
      for (const Value& choice : planner_.arguments().choices(slot.parameter)) {
        const bool is_switch = choice.is(Sort::Boolean) || choice.is(Sort::String);
        if (choice == value || (diagnosis_.symptom == Symptom::Unavailable && !is_switch)) continue;
        propose(base + distance + (fits_symptom(choice) ? 0 : 1 + rank++), slot, choice);
      }
    }
  }

 private:
  void collect(const Value& owner, const std::vector<std::size_t>& path) {
    if (owner.is(Sort::Call) || owner.is(Sort::Dict)) owners_.push_back(path);
    if (!path.empty() && owner.is(Sort::Call) && owner.definition.node != nullptr) {
      for (const Parameter& parameter : planner_.signature(owner.definition)) {
        if (distances_.contains(parameter.name) && owner.find(parameter.name) == nullptr &&
            !parameter.positional_only && parameter.passing != Parameter::Passing::Variadic)
          slots_.push_back({path, parameter});
      }
    }
    for (std::size_t index = 0; index < owner.items.size() && slots_.size() < kMaxSlots; ++index) {
      const bool is_named = index < owner.keys.size() && !owner.keys[index].empty();
      if (is_named && owner.keys[index] != kGlobalsKey &&
          (!path.empty() || find_parameter(planner_.constructor(), owner.keys[index]) == nullptr)) {
        slots_.push_back({path, planner_.arguments().parameter_of(owner, owner.keys[index])});
      }
      std::vector<std::size_t> inner = path;
      inner.push_back(index);
      collect(owner.items[index], inner);
    }
  }

  // The code may read an argument's attributes far from the constructor, where only the error shows it.
  void propose_classes_with_member(int cost, const Slot& slot) {
    if (diagnosis_.member.empty() || trial_.stage != Stage::Build) return;
    Parameter parameter = slot.parameter;
    parameter.usage.attributes.push_back(diagnosis_.member);
    const Role role = role_of(parameter.name);
    if (role != Role::Module && role != Role::Unknown) return;
    for (const Value& choice : planner_.arguments().classes_with_members(parameter)) propose(cost, slot, choice);
  }

  bool is_set_by_source(const std::string& target) const {
    const std::string root = first_name(target);
    if (root != target || role_of(root) == Role::Config) return true;
    // What comes from a missing package may be a constant of the computation, unless it is a size.
    const Role role = role_of(root);
    const bool is_size = (role >= Role::Width && role <= Role::Frames) || role == Role::Count;
    if ((trial_.type == "ModuleNotFoundError" && !is_size) || trial_.slice->unbound.contains(root)) return false;
    return std::ranges::any_of(plan_.model.definition.unit->tree.root().walk(),
                               [&](const Node& node) { return node.stores && node.is(Kind::name, root); });
  }

  bool is_named_at_failure(std::vector<std::size_t> path) const {
    if (path.size() < 2) return true;
    const std::size_t index = path.back();
    path.pop_back();
    const std::vector<std::string>& keys = at(plan_.model, path).keys;
    return index >= keys.size() || distances_.contains(keys[index]);
  }

  // Whether the constructor's own call failed, or one that it forwards its arguments to.
  bool is_own_call() const { return trial_.stage == Stage::Build && contains(trial_.message, "__init__"); }

  std::optional<Value> current(const Slot& slot) {
    const Value* given = at(plan_.model, slot.path).find(slot.parameter.name);
    return given != nullptr ? *given : planner_.default_of(slot.parameter);
  }

  bool fits_symptom(const Value& choice) const {
    switch (diagnosis_.symptom) {
      case Symptom::WantsSequence:
        return choice.is_sequence();
      case Symptom::WantsScalar:
        return choice.is(Sort::Integer);
      case Symptom::WantsCallable:
        return choice.is(Sort::Symbol) || choice.is(Sort::Call);
      default:
        return false;
    }
  }

  // The inputs follow a changed size. They are also guessed afresh, in case they only suited the old model.
  void propose(int cost, const Slot& slot, const Value& value) {
    Plan plan = plan_;
    const std::optional<Value> old = current(slot);
    Value& owner = at(plan.model, slot.path);
    owner.set(slot.parameter.name, value);
    if (value == planner_.default_of(slot.parameter)) owner.erase(slot.parameter.name);
    if (plan.inputs) {
      out_.push_back({cost + 3, {plan.model, std::nullopt}});
      if (old && old->is(Sort::Integer) && old->number > 4 && value.is(Sort::Integer) && value.number > 0) {
        replace_size(*plan.inputs, role_of(slot.parameter), old->number, value.number);
      }
    }
    out_.push_back({cost, std::move(plan)});
  }

  Planner& planner_;
  const Plan& plan_;
  const Trial& trial_;
  const Diagnosis& diagnosis_;
  Proposals& out_;
  std::map<std::string, int> distances_;
  std::vector<Slot> slots_;
  std::vector<std::vector<std::size_t>> owners_;
};

}  // namespace

void repair_arguments(Planner& planner, const Plan& plan, const Trial& trial, const Diagnosis& diagnosis,
                      Proposals& out) {
  ArgumentRepairs repairs(planner, plan, trial, diagnosis, out);
  repairs.give_global();
  if (diagnosis.symptom == Symptom::Unavailable) return repairs.try_other_choices();
  if (diagnosis.symptom == Symptom::ReturnsInputs) repairs.raise_ones();
  if (diagnosis.symptom == Symptom::TooSmall) repairs.enlarge_images();
  repairs.follow_message();
  if (diagnosis.symptom == Symptom::WantsList) repairs.make_lists();
  for (const auto& [first, second] : diagnosis.mismatches) {
    repairs.reconcile(first, second);
    repairs.reconcile(second, first);
  }
  repairs.equalise_list_lengths();
  repairs.try_other_choices();
}

}  // namespace kettlecorn::mine

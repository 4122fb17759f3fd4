// Finds the argument or input, or the part of one, that a failing line read, and makes it what the line wanted.
#include <algorithm>

#include "mine/repairs.hpp"
#include "util/text.hpp"
#include "util/transformed.hpp"

namespace kettlecorn::mine {
namespace {

using Sort = Value::Sort;
using Path = std::vector<std::size_t>;

constexpr std::size_t kMaxPlaces = 8;

// As Python names it.
std::string type_of(const Value& value) {
  static const std::map<Sort, std::string> kTypes = {
      {Sort::None, "NoneType"}, {Sort::Boolean, "bool"}, {Sort::Integer, "int"}, {Sort::Real, "float"},
      {Sort::String, "str"},    {Sort::Tuple, "tuple"},  {Sort::List, "list"},   {Sort::Dict, "dict"}};
  if (kTypes.contains(value.sort)) return kTypes.at(value.sort);
  if (value.is(Sort::Tensor)) return value.is_array ? "ndarray" : "Tensor";
  return value.definition.node != nullptr ? value.definition.node->text() : last_name(value.text);
}

// A value inside the list of the model's call and its inputs.
struct Place {
  Path path;
  std::string name;
  int cost;

  bool is_input() const { return path.front() > 0; }
};

class ValueRepairs {
 public:
  ValueRepairs(Planner& planner, const Plan& plan, const Trial& trial, const Diagnosis& diagnosis, Proposals& out)
      : planner_(planner), plan_(plan), trial_(trial), diagnosis_(diagnosis), out_(out), whole_(list({plan.model})) {
    for (const Parameter& parameter : planner.constructor()) {
      const std::optional<Value> fallback = planner.default_of(parameter);
      if (fallback && !parameter.positional_only && plan.model.find(parameter.name) == nullptr)
        whole_.items[0].set(parameter.name, *fallback);
    }
    if (trial.stage != Trial::Stage::Build) std::ranges::copy(*plan.inputs, std::back_inserter(whole_.items));
  }

  // A layer may refuse what it was built with only when it is called.
  void retype_arguments() {
    for (std::size_t index = 0; index < plan_.model.items.size() && says("argument '"); ++index) {
      const Value& given = plan_.model.items[index];
      const Place place{{0, index}, plan_.model.keys[index], 2};
      const bool is_suspect = given.is(Sort::Real) || (given.is(Sort::Integer) && role_of(place.name) == Role::Unknown);
      if (!is_suspect || trial_.type != "TypeError" || !says("not " + type_of(given) + "|type " + type_of(given)))
        continue;
      propose(place.cost, {place}, says("must be bool") ? boolean(false) : integer(1));
    }
  }

  // "Linear.forward() takes 2 positional arguments but 5 were given", of a module among the arguments.
  void replace_module() {
    const std::size_t end = trial_.message.find(".forward() ");
    if (trial_.type != "TypeError" || end == std::string::npos || failing_call() == nullptr) return;
    std::vector<Place> places;
    find({.name = last_name(syntax::dotted_name(*failing_call()->child(Field::func))),
          .type = trial_.message.substr(0, end)},
         whole_.items[0], {0}, "", places);
    if (places.empty()) return;
    int cost = 0;
    for (const Value& module : modules_for(places.front())) {
      if (type_of(module) == type_of(at(whole_, places.front().path)) || module.definition.node == nullptr) continue;
      for (const Place& place : places) propose(cost + 1 + place.cost, {place}, module);
      propose(cost++, places, module);
    }
  }

  void run() {
    retype_arguments();
    replace_module();
    for (const Seen& seen : trial_.line.seen) {
      std::vector<Place> places;
      find(seen, whole_, {}, "", places);
      std::ranges::stable_sort(places, {}, &Place::cost);
      places.resize(std::min(places.size(), kMaxPlaces));
      for (const Place& place : places) {
        int cost = place.cost;
        for (const std::string& option : seen.options) propose(cost++, {place}, option_value(option));
        if (!seen.is_operand) {
          make_records(place);
          continue;
        }
        cost = place.cost;
        for (const Value& wanted : coerced(at(whole_, place.path), place)) {
          if (&place == &places.front() && places.size() > 1)
            propose(cost + (wanted.is(Sort::Dict) ? 0 : 2), places, wanted);
          propose(cost++, {place}, wanted);
        }
      }
    }
  }

 private:
  // In the slice's tree, or null.
  const Node* failing_call() {
    if (trial_.lines.empty()) return nullptr;
    const syntax::Tree& tree = planner_.tree_of(trial_.slice);
    const auto nodes = tree.root().walk();
    const auto found = std::ranges::find_if(nodes, [&](const Node& node) {
      return node.is(Kind::call) && node.line == trial_.lines.back() && tree.source(node) == trial_.line.code;
    });
    return found == nodes.end() ? nullptr : &*found;
  }

  // What a constructor calls makes a layer, and what `forward` calls is one.
  Values modules_for(const Place& place) {
    return planner_.arguments().modules_for(place.name, failing_call(), trial_.stage == Trial::Stage::Build);
  }

  // `[t["boxes"] for t in targets]`
  void make_records(const Place& place) {
    const Value& value = at(whole_, place.path);
    if (trial_.line.key.empty() || trial_.type == "KeyError" || !place.is_input() || place.cost > 0 ||
        value.is_open_object())
      return;
    Value record{.sort = Sort::Dict};
    record.set(trial_.line.key, record_field(trial_.line.key));
    const Value& first =
        whole_.items[1].is_open_object() && !whole_.items[1].items.empty() ? whole_.items[1].items[0] : whole_.items[1];
    propose(1, {place}, list(Values(first.shape.empty() ? 2 : std::min<std::size_t>(first.shape.front(), 8), record)));
  }

  // What one sample's targets hold.
  static Value record_field(const std::string& key) {
    if (contains(key, "box")) return tensor({5, 4}, Fill::Rising);
    return contains(key, "mask") ? tensor({5, 16, 16}, Fill::Binary) : tensor({5}, Fill::Index, 2);
  }

  void find(const Seen& seen, const Value& value, const Path& path, const std::string& name,
            std::vector<Place>& found) {
    const bool is_root = path.empty() || path == Path{0};
    if (!is_root && name != kGlobalsKey && shows(seen, value)) {
      const bool is_common = value.is(Sort::None) || value.is(Sort::Boolean) || value.is(Sort::Tensor);
      const bool is_namesake = !name.empty() && (contains(seen.name, last_name(name)) || contains(name, seen.name));
      found.push_back({path, name, is_namesake ? 0 : is_common ? 3 : 1});
    }
    for (std::size_t index = 0; index < value.items.size(); ++index) {
      Path inner = path;
      inner.push_back(index);
      const Signature& forward = planner_.forward();
      const std::string own = path.empty() && index > 0 && index <= forward.size() ? forward[index - 1].name
                              : index < value.keys.size()                          ? value.keys[index]
                                                                                   : name;
      find(seen, value.items[index], inner, own, found);
    }
  }

  bool says(std::string_view phrases) const {
    return std::ranges::any_of(split(phrases, '|'),
                               [&](std::string_view one) { return contains(trial_.message, one); });
  }

  Value guess(const std::string& name, const Place& place, const Values& earlier = {}) {
    if (!place.is_input()) return planner_.arguments().choices(planner_.arguments().parameter_of({}, name)).front();
    Values before(whole_.items.begin() + 1, whole_.items.begin() + static_cast<std::ptrdiff_t>(place.path.front()));
    before.insert(before.end(), earlier.begin(), earlier.end());
    return planner_.inputs(plan_, trial_).choices(Parameter{name}, before).front();
  }

  Values tensors(const Value& value, const Place& place) {
    if (value.is(Sort::Tensor)) return {value};
    if (place.is_input()) return {guess("x", place), tensor({2}, Fill::Uniform)};
    const std::int64_t size = value.is(Sort::Integer) && value.number > 1 ? value.number : 16;
    return {tensor({size}, Fill::Uniform), tensor({size, size}), tensor({size, 2}, Fill::Uniform)};
  }

  Values unpackable(const Value& value, const Place& place) {
    const std::vector<std::string>& names = trial_.line.targets;
    Values named;
    for (const std::string& name : names) named.push_back(guess(name, place, named));
    if (!value.is_sequence() || value.items.empty()) return {tuple(named), tuple(Values(names.size(), value))};
    Value resized = value;
    resized.items.resize(names.size(), value.items.back());
    return {resized, tuple(named)};
  }

  Values with_member(const Value& value, const Place& place) {
    const std::string owner = value.is_open_object() && trial_.line.member_of != "dict" ? "" : trial_.line.member_of;
    if (owner == "Tensor" || owner == "ndarray") {
      if (place.cost > 0 && role_of(place.name) != Role::Unknown && !place.is_input()) return {};
      Values found = tensors(value, place);
      for (Value& one : found) one.is_array = owner == "ndarray";
      return owner == "ndarray" && place.is_input() ? Values() : found;
    }
    if (owner == "list") return {value.is_sequence() ? list(value.items) : list({value})};
    if (owner == "dict") return as_mapping(value, place);
    if (owner == "str" || (value.is(Sort::Call) && !value.is_open_object())) return {};
    Value object = value.is_open_object() ? value : Value{.sort = Sort::Dict};
    if (object.find(diagnosis_.member) == nullptr)
      object.set(diagnosis_.member, guess(diagnosis_.member, place, object.items));
    if (value.is(Sort::Call)) return {object};
    return {with_attributes(object, value.is(Sort::Dict) && !place.is_input() ? planner_.dict_namespace()
                                                                              : call(symbol("types.SimpleNamespace")))};
  }

  Values as_mapping(const Value& value, const Place& place) {
    Value mapping = value.is_open_object() ? value : Value{.sort = Sort::Dict};
    const std::string& key = trial_.line.key;
    const bool is_record = place.is_input() && place.path.size() == 2 && value.is(Sort::Dict) &&
                           whole_.items[place.path[0]].is(Sort::List);
    if (!key.empty() && mapping.find(key) == nullptr)
      mapping.set(key, is_record ? record_field(key) : guess(key, place, mapping.items));
    if (!value.is(Sort::Call) || !value.is_open_object()) return {mapping};
    if (place.is_input()) return {};
    const Value both = with_attributes(mapping, planner_.dict_namespace());
    if (!key.empty() || !mapping.items.empty()) return {both};
    return {{.sort = Sort::Dict}};
  }

  // What a value might have to be, given that the failing expression read it.
  Values coerced(const Value& value, const Place& place) {
    const bool is_named = contains(trial_.message, type_of(value));
    if (says("values to unpack") && !trial_.line.targets.empty() && (value.is_sequence() || value.is(Sort::Tensor)))
      return unpackable(value, place);
    if (!trial_.line.key.empty() && (trial_.type == "KeyError" ? value.is_open_object() : value.is(Sort::Tensor)))
      return as_mapping(value, place);
    if (trial_.type == "IndexError" && value.is_sequence() && !value.items.empty() && value.items.size() < 16 &&
        is_named) {
      Values longer(2, value);
      longer[0].items.push_back(value.items.back());
      longer[1].items.insert(longer[1].items.end(), value.items.begin(), value.items.end());
      return longer;
    }
    if (says("only integer tensors|Boolean value of Tensor|only one element") && value.is(Sort::Tensor) &&
        place.is_input())
      return {integer(1), integers({0, 1}, Sort::List), real(0.5)};
    if (trial_.type != "TypeError" && trial_.type != "AttributeError") return {};
    if (is_named) return of_other_type(value, place);
    // The line may have taken one of its items.
    if (!value.is_sequence() || value.items.empty() || !contains(trial_.message, type_of(value.items.front())))
      return {};
    Values found;
    for (const Value& item : of_other_type(value.items.front(), place)) {
      found.push_back(value);
      std::ranges::fill(found.back().items, item);
    }
    return found;
  }

  Values of_other_type(const Value& value, const Place& place) {
    if (trial_.type == "AttributeError") return diagnosis_.member.empty() ? Values() : with_member(value, place);
    if (!trial_.line.key.empty() || diagnosis_.symptom == Symptom::WantsMapping) return as_mapping(value, place);
    if (!trial_.line.targets.empty()) return unpackable(value, place);
    if (const std::optional<Value> number = number_in_text(value)) return {*number, list({*number})};
    if (says("expected np.ndarray|Parameter or None expected")) {
      Values found = place.is_input() ? Values() : tensors(value, place);
      for (Value& one : found) {
        if (says("np.ndarray")) one.is_array = true;
        if (!says("np.ndarray")) one = call(symbol("torch.nn.Parameter"), {one});
      }
      return found;
    }
    const bool wants_tensor =
        says("Tensor or None required") || (says("must be Tensor|expected Tensor") && place.cost == 0);
    if (wants_tensor && !value.is(Sort::Tensor)) return tensors(value, place);
    if (says("tuple of ints, not Tensor") && place.is_input()) return {integers({1, 1, 1, 1}), integers({4, 6})};
    if (diagnosis_.symptom == Symptom::WantsCallable && !place.is_input() && !value.is_sequence())
      return modules_for(place);
    if (says("must be bool")) return {boolean(false)};
    if (diagnosis_.symptom == Symptom::WantsSequence && !value.is_sequence()) {
      const Value item = value.is(Sort::None) || value.is(Sort::Boolean) ? guess(place.name, place) : value;
      return {list({item, item}), list({item, item, item, item}), list({item, item, item})};
    }
    if (value.is_sequence() && !value.items.empty()) return {value.items.front()};
    if (says("integer|be int|of ints|one of int|not supported between") && !value.is(Sort::Integer))
      return {integer(2), integer(1), integer(8)};
    return value.is(Sort::None) ? Values{guess(place.name, place)} : Values();
  }

  void propose(int cost, const std::vector<Place>& places, const Value& value) {
    Value whole = whole_;
    // From the last, so that no change moves a place that is still to come.
    std::vector<Path> paths = transformed(places, [](const Place& place) { return place.path; });
    std::ranges::sort(paths, std::greater());
    for (const Path& path : paths) at(whole, path) = value;
    Plan plan{whole.items.front(), plan_.inputs};
    for (const Parameter& parameter : planner_.constructor()) {
      const Value* given = plan.model.find(parameter.name);
      if (given != nullptr && plan_.model.find(parameter.name) == nullptr && *given == planner_.default_of(parameter))
        plan.model.erase(parameter.name);
    }
    if (trial_.stage != Trial::Stage::Build) plan.inputs.emplace(whole.items.begin() + 1, whole.items.end());
    if (plan == plan_ || !has_valid_sizes(plan.inputs.value_or(Values()))) return;
    if (plan.inputs && plan.model != plan_.model) out_.push_back({cost + 2, {plan.model, std::nullopt}});
    out_.push_back({cost, std::move(plan)});
  }

  Planner& planner_;
  const Plan& plan_;
  const Trial& trial_;
  const Diagnosis& diagnosis_;
  Proposals& out_;
  Value whole_;
};

}  // namespace

Value option_value(const std::string& text) {
  return text.starts_with('"') ? string(text.substr(1)) : number_in_text(string(text)).value_or(Value());
}

bool shows(const Seen& seen, const Value& value) {
  if (value.is(Sort::Symbol)) return seen.type == "type" && seen.text == type_of(value);
  if (value.is_sequence())
    return (seen.type == "list" || seen.type == "tuple") && seen.shape == Shape{std::ssize(value.items)};
  if (seen.type != type_of(value)) return false;
  if (value.is(Sort::Dict)) return seen.shape == Shape{std::ssize(value.items)};
  if (value.is(Sort::Tensor)) return seen.shape == value.shape;
  return value.is(Sort::Call) || value.is(Sort::None) ||
         seen.text == (value.is(Sort::String) ? value.text.substr(0, 80) : python_text(value, {}));
}

void repair_values(Planner& planner, const Plan& plan, const Trial& trial, const Diagnosis& diagnosis, Proposals& out) {
  ValueRepairs(planner, plan, trial, diagnosis, out).run();
}

}  // namespace kettlecorn::mine

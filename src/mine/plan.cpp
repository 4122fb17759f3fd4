#include "mine/plan.hpp"

#include <algorithm>

#include "mine/roles.hpp"
#include "util/text.hpp"

namespace kettlecorn::mine {

bool Trial::got_further_than(const Trial& other) const {
  const auto progress = [](const Trial& trial) {
    return std::tuple(trial.stage, trial.places, trial.lines.empty() ? 0 : trial.lines.front());
  };
  return progress(*this) > progress(other);
}

Sources Trial::failing_tensors() const {
  Sources sources = 0;
  for (const Operand& operand : operands) sources |= operand.sources;
  if (operation.empty() || sources == 0) sources = line.sources;
  return sources == 0 ? ~Sources{0} : sources;
}

SliceRequest slice_request_for(const Plan& plan) {
  SliceRequest request{.modules = {"torch"}};
  const auto note = [&](const Value& value) {
    if (const Value* key = value.find(kRegistryKey); key != nullptr && key->is(Value::Sort::String))
      request.registry_keys.insert(key->text);
    if (!value.is(Value::Sort::Symbol) && !value.is(Value::Sort::Call)) return;
    if (value.definition.node == nullptr) {
      if (top_module(value.text) != "torch") request.modules.insert(value.text.substr(0, value.text.rfind('.')));
    } else if (std::ranges::find(request.roots, value.definition) == request.roots.end()) {
      request.roots.push_back(value.definition);
    }
  };
  visit(plan.model, note);
  for (const Value& input : plan.inputs.value_or(Values())) visit(input, note);
  return request;
}

std::string globals_text(const Plan& plan, const SliceText& slice) {
  const Value* globals = plan.model.find(kGlobalsKey);
  std::string text;
  for (std::size_t index = 0; globals != nullptr && index < globals->keys.size(); ++index) {
    const std::string& target = globals->keys[index];
    if (contains(slice.source, first_name(target)) && contains(slice.source, last_name(target)))
      text += target + " = " + python_text(globals->items[index], slice.names) + "\n";
  }
  return text;
}

Plan without_unread_fields(Plan plan, const SliceText& slice) {
  visit(plan.model, [&](Value& value) {
    if (!value.is_open_object() || &value == plan.model.find(kGlobalsKey)) return;
    for (const std::string& field : std::vector(value.keys)) {
      if (!contains(slice.source, field)) value.erase(field);
    }
  });
  return plan;
}

}  // namespace kettlecorn::mine

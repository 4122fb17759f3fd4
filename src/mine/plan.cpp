#include "mine/plan.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "mine/import_header.hpp"
#include "syntax/edits.hpp"
#include "util/text.hpp"

namespace kettlecorn::mine {

bool Trial::got_further_than(const Trial& other) const {
  const auto progress = [](const Trial& trial) {
    return std::tuple(trial.stage, trial.steps, trial.lines.empty() ? 0 : trial.lines.front());
  };
  return progress(*this) > progress(other);
}

SliceRequest slice_request_for(const Plan& plan) {
  SliceRequest request{.modules = {"torch"}};
  const auto note = [&](const Value& value) {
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

Plan without_unread_fields(Plan plan, const SliceText& slice) {
  visit(plan.model, [&](Value& value) {
    if (!value.is(Value::Sort::Call) || !value.text.ends_with("Namespace")) return;
    for (const std::string& field : std::vector(value.keys)) {
      if (!contains(slice.source, field)) value.erase(field);
    }
  });
  return plan;
}

std::string task_text(const Plan& plan, const SliceText& slice) {
  std::vector<std::string> inputs;
  for (const Value& input : plan.inputs.value_or(Values())) inputs.push_back(python_text(input, slice.names));
  std::vector<std::string> positional;
  std::vector<std::string> keywords;
  for (std::size_t index = 0; index < plan.model.keys.size(); ++index) {
    const std::string text = python_text(plan.model.items[index], slice.names);
    const std::string& key = plan.model.keys[index];
    (key.empty() ? positional : keywords).push_back(key.empty() ? text : syntax::quote(key) + ": " + text);
  }
  return fmt::format("{}\n\ndef get_inputs():\n    {}\n\n\ndef get_init_inputs():\n    {}\n", slice.source,
                     wrap_items("return [", inputs, "]", 4),
                     wrap_items(fmt::format("return [[{}], {{", join(positional, ", ")), keywords, "}]", 4));
}

}  // namespace kettlecorn::mine

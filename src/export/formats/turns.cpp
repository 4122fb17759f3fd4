// Whole conversations. As `messages`, each answer has a `weight` of 1 or 0, which says whether to learn it. As `prompt`
// and `completion`, the form in which TRL leaves all else out of the loss, there is a record for each answer to learn.
#include "export/format.hpp"
#include "util/json.hpp"

namespace kettlecorn::exporting {
namespace {

Record record(const Example& example) {
  Json messages = opening_messages(example);
  for (const Exchange& turn : example.turns) {
    messages.push_back(message_of("assistant", turn.reply));
    if (example.style == Style::Chat) messages.back()["weight"] = turn.is_learned ? 1 : 0;
    if (&turn != &example.turns.back()) messages.push_back(message_of("user", turn.feedback));
  }
  if (example.style == Style::Chat) return json_record({{"messages", std::move(messages)}}, example);
  const Json completion = Json::array({messages.back()});
  messages.erase(messages.size() - 1);
  return json_record({{"prompt", std::move(messages)}, {"completion", completion}}, example);
}

}  // namespace

Format turns_format() {
  return {.name = "turns",
          .container = Container::JsonLines,
          .record = record,
          .key_fields = {"messages", "prompt"},
          .other_fields = {"completion"},
          .has_styles = true,
          .unit = Unit::Conversation};
}

}  // namespace kettlecorn::exporting

// For supervised fine-tuning, in TRL's two forms: `messages`, or `prompt` and `completion`.
#include "export/format.hpp"
#include "llm/wire.hpp"
#include "util/json.hpp"

namespace kettlecorn::exporting {
namespace {

Record record(const Example& example) {
  if (example.style == Style::Completion) {
    const std::string prompt = llm::raw_prompt(example.system, {{llm::Role::User, example.prompt}});
    return json_record({{"prompt", prompt}, {"completion", example.reply}}, example);
  }
  Json messages = opening_messages(example);
  messages.push_back(message_of("assistant", example.reply));
  return json_record({{"messages", std::move(messages)}}, example);
}

}  // namespace

Format sft_format() {
  return {.name = "sft",
          .container = Container::JsonLines,
          .record = record,
          .key_fields = {"messages", "prompt"},
          .other_fields = {"completion"},
          .has_styles = true};
}

}  // namespace kettlecorn::exporting

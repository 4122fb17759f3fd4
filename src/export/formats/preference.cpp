// A better and a worse answer to one prompt, in TRL's two forms: messages, or plain text.
#include "export/format.hpp"
#include "llm/wire.hpp"
#include "util/json.hpp"

namespace kettlecorn::exporting {
namespace {

Record record(const Example& example) {
  const bool is_chat = example.style == Style::Chat;
  const auto answer = [&](const std::string& reply) {
    return is_chat ? Json::array({message_of("assistant", reply)}) : Json(reply);
  };
  const Json prompt =
      is_chat ? opening_messages(example) : Json(llm::raw_prompt(example.system, {{llm::Role::User, example.prompt}}));
  return json_record({{"prompt", prompt},
                      {"chosen", answer(example.reply)},
                      {"rejected", answer(example.rejected)},
                      {"chosen_for", example.chosen_for}},
                     example);
}

}  // namespace

Format preference_format() {
  return {.name = "preference",
          .container = Container::JsonLines,
          .record = record,
          .key_fields = {"chosen"},
          .other_fields = {"prompt", "rejected", "chosen_for"},
          .has_styles = true,
          .unit = Unit::Preference};
}

}  // namespace kettlecorn::exporting

// Stanford Alpaca's array of instructions.
#include "export/format.hpp"
#include "util/json.hpp"

namespace kettlecorn::exporting {
namespace {

Record record(const Example& example) {
  Json fields = {{"instruction", example.prompt}, {"input", ""}, {"output", example.reply}};
  if (!example.system.empty()) fields["system"] = example.system;
  return json_record(std::move(fields), example);
}

}  // namespace

Format alpaca_format() {
  return {.name = "alpaca",
          .container = Container::JsonArray,
          .record = record,
          .key_fields = {"instruction"},
          .other_fields = {"input", "output", "system"}};
}

}  // namespace kettlecorn::exporting

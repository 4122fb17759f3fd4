#include "llm/messages.hpp"

#include "util/typed_json.hpp"

namespace kettlecorn::llm {

Json sampling_to_json(const ClientOptions& options) {
  return {{"model", options.model},          {"api", kApis.of(options.api)},
          {"system", options.system},        {"temperature", json_of(options.temperature)},
          {"top_p", json_of(options.top_p)}, {"extra_body", options.extra_body}};
}

Json completion_to_json(const Completion& completion) {
  return {{"finish", kFinishes.of(completion.finish)}, {"reply", completion.text},
          {"reasoning", completion.reasoning},         {"error", completion.error},
          {"input_tokens", completion.usage.input},    {"output_tokens", completion.usage.output}};
}

Completion completion_from_json(const Json& json) {
  return {.finish = kFinishes.find(json.at("finish").get<std::string>()).value_or(Finish::Failed),
          .text = json.at("reply"),
          .reasoning = json.at("reasoning"),
          .error = json.at("error"),
          .usage = {json.at("input_tokens"), json.at("output_tokens")}};
}

}  // namespace kettlecorn::llm

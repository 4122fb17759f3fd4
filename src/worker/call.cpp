#include "worker/call.hpp"

#include <fmt/core.h>

#include "util/text.hpp"

namespace kettlecorn {
namespace {

struct Declared {
  std::string_view name, signature;
  DescribeType request, reply;
};

std::vector<Declared>& declared_calls() {
  static std::vector<Declared> calls;
  return calls;
}

}  // namespace

Json name_arguments(std::string_view signature, Json values) {
  if (signature.empty()) return values;
  Json named;
  int64_t depth = 0;  // in a template's arguments, where a comma ends no parameter
  signature.remove_suffix(1);
  for (const std::string_view part : split(signature.substr(signature.find('(')), ',')) {
    depth += std::ranges::count(part, '<') - std::ranges::count(part, '>');
    if (depth == 0) named.emplace(part.substr(part.rfind(' ') + 1), std::move(values.at(named.size())));
  }
  return named;
}

void declare_call(std::string_view name, std::string_view signature, DescribeType request, DescribeType reply) {
  declared_calls().push_back({name, signature, request, reply});
}

std::string list_declared_calls() {
  std::string lines;
  for (const auto& [name, signature, request, reply] : declared_calls()) {
    Json type = request({});
    if (!signature.empty()) {
      type.erase(0);
      type = Json::array({"struct", name_arguments(signature, type)});
    }
    lines += fmt::format("{} {}\n", name, dump_json(Json::array({type, reply({})})));
  }
  return lines;
}

}  // namespace kettlecorn

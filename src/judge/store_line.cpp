#include "judge/store_line.hpp"

#include <fmt/core.h>

#include "util/json.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

std::string place_of(const Json& store) {
  const std::string file = store.at("file");
  return fmt::format("on line {}{}, in the kernel `{}`", store.at("line").get<int>(),
                     file.empty() ? "" : " of " + shorten(file, 100),
                     shorten(store.at("kernel").get<std::string>(), 100));
}

std::string describe(const Json& stores, bool by_element) {
  if (stores.empty()) return "";
  if (!by_element) return stores.size() == 1 ? ". That output is stored " + place_of(stores.at(0)) : "";
  for (const Json& store : stores) {
    if (store.at("chosen")) return ". The worst element was stored " + place_of(store);
  }
  return ". No kernel stored the worst element: check that the grid and the masks cover it";
}

}  // namespace

std::string name_store(Contestant& contestant, const Json& inputs, const WrongElement& wrong) {
  const Json arguments = {
      {"inputs", inputs}, {"output", wrong.output}, {"index", wrong.index ? Json(*wrong.index) : Json()}};
  std::string sentence;
  const auto read = [&](const Json& json) { sentence = describe(json.at("stores"), wrong.index.has_value()); };
  const Objection fault = contestant.call("find_stores", arguments, read);
  // A race that gave wrong values on a GPU stops the executor, and is the better explanation.
  if (fault && fault->reason == Reason::Race && wrong.index) return ". The CPU executor found: " + fault->message;
  return sentence;
}

}  // namespace kettlecorn

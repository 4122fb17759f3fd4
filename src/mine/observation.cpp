#include "mine/observation.hpp"

#include <cmath>
#include <cstdlib>

#include "util/json.hpp"

namespace kettlecorn::mine {
namespace {

using Sort = Value::Sort;

Value read_tensor(const Json& description) {
  const std::string dtype = description.at("dtype");
  const double low = description.at("low");
  const double high = description.at("high");
  const Shape shape = description.at("shape");
  if (dtype == "torch.bool")
    return tensor(shape, low == high ? (low == 0 ? Fill::AllFalse : Fill::AllTrue) : Fill::Mask);
  Value value = tensor(shape, low >= 0 && high <= 1 ? Fill::Uniform : Fill::Normal);
  if (dtype.find("int") != std::string::npos) {
    value = tensor(shape, Fill::Index, std::llround(high) + 1);
    value.low = std::llround(low);
  }
  if (dtype != "torch.float32" && dtype != "torch.int64") value.text = dtype;
  return value;
}

class Reader {
 public:
  Reader(const Repository& repository, const Cut& source) {
    for (const auto& [node, name] : source.names) {
      for (const Unit& unit : repository.units()) {
        if (unit.tree.root().contains(*node)) definitions_[name] = {&unit, node};
      }
    }
  }

  // Whatever can be read of a call's arguments; `whole` says whether that was all.
  Value arguments(const Json& description, bool& whole) const {
    Value value{.sort = Sort::Call};
    for (std::size_t index = 0; index < description.at("items").size(); ++index) {
      const std::string key = description.at("keys").at(index);
      const std::optional<Value> item = read(description.at("items").at(index));
      if (item && (whole || !key.empty())) value.set(key, *item);
      whole = whole && item.has_value();
    }
    return value;
  }

 private:
  std::optional<Value> read(const Json& description) const {
    static const std::map<std::string, Sort> kContainers = {
        {"list", Sort::List}, {"tuple", Sort::Tuple}, {"dict", Sort::Dict}, {"call", Sort::Call}};
    const std::string sort = description.at("sort");
    const std::string text = description.value("text", "");
    if (sort == "NoneType") return Value();
    if (sort == "bool") return boolean(text == "True");
    if (sort == "int") return integer(std::strtoll(text.c_str(), nullptr, 10));
    if (sort == "float") return real(std::strtod(text.c_str(), nullptr));
    if (sort == "str") return string(text);
    if (sort == "tensor") return read_tensor(description);
    const auto own = definitions_.find(description.value("own_name", ""));
    if (description.contains("own_name") && own == definitions_.end()) return std::nullopt;
    if (sort == "symbol") return own == definitions_.end() ? symbol(text) : symbol(own->second);
    if (!kContainers.contains(sort)) return std::nullopt;
    bool whole = true;
    Value value = arguments(description, whole);
    value.sort = kContainers.at(sort);
    value.text = text;
    if (own != definitions_.end()) value.definition = own->second;
    if (value.is_sequence()) value.keys.clear();
    return whole || text == "types.SimpleNamespace" ? std::optional(value) : std::nullopt;
  }

  std::map<std::string, Definition> definitions_;
};

}  // namespace

std::vector<Example> read_observations(const Json& report, const Repository& repository, const Cut& source) {
  const Reader reader(repository, source);
  std::vector<Example> examples;
  try {
    for (const Json& observation : report.value("observations", Json::array())) {
      bool whole = true;
      Example example{reader.arguments(observation.at("model"), whole)};
      whole = true;
      if (!observation.at("inputs").is_null()) example.inputs = reader.arguments(observation.at("inputs"), whole);
      examples.push_back(std::move(example));
    }
  } catch (const Json::exception&) {
    // The report comes from a process that ran the repository's code, and is only a source of guesses.
    examples.clear();
  }
  return examples;
}

}  // namespace kettlecorn::mine

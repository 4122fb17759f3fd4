#include "mine/observation.hpp"

#include <cmath>
#include <cstdlib>
#include <tuple>

namespace kettlecorn::mine {
namespace {

Value read_tensor(const Description& description) {
  const auto& [dtype, shape, low, high] =
      std::tie(description.text, description.shape, description.low, description.high);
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
  Reader(const Repository& repository, const SliceText& source) {
    for (const auto& [node, name] : source.names) {
      for (const Unit& unit : repository.units()) {
        if (unit.tree.root().contains(*node)) definitions_[name] = {&unit, node};
      }
    }
  }

  // Those of a call's arguments or a container's items that can be written as Python. `whole` says whether that is all.
  Value arguments(const Description& description, bool& whole) const {
    Value value{.sort = Value::Sort::Call};
    whole = true;
    for (const Description& described : description.items) {
      const std::optional<Value> item = read(described);
      if (item && (whole || !described.key.empty())) value.set(described.key, *item);
      whole = whole && item.has_value();
    }
    return value;
  }

 private:
  std::optional<Value> read(const Description& description) const {
    using enum Description::Sort;
    const std::string& text = description.text;
    const auto own = definitions_.find(description.own_name);
    if (description.sort == Unknown || (!description.own_name.empty() && own == definitions_.end()))
      return std::nullopt;
    if (description.sort == None) return Value();
    if (description.sort == Boolean) return boolean(text == "True");
    if (description.sort == Integer) return integer(std::strtoll(text.c_str(), nullptr, 10));
    if (description.sort == Real) return real(std::strtod(text.c_str(), nullptr));
    if (description.sort == String) return string(text);
    if (description.sort == Tensor) return read_tensor(description);
    if (description.sort == Symbol) return own == definitions_.end() ? symbol(text) : symbol(own->second);
    bool whole = true;
    Value value = arguments(description, whole);
    if (description.sort == List) value.sort = Value::Sort::List;
    if (description.sort == Tuple) value.sort = Value::Sort::Tuple;
    if (description.sort == Dict) value.sort = Value::Sort::Dict;
    value.text = text;
    if (own != definitions_.end()) value.definition = own->second;
    if (value.is_sequence()) value.keys.clear();
    return whole || text == "types.SimpleNamespace" ? std::optional(value) : std::nullopt;
  }

  std::map<std::string, Definition> definitions_;
};

}  // namespace

std::vector<Example> read_observations(const std::vector<Observation>& observations, const Repository& repository,
                                       const SliceText& source) {
  const Reader reader(repository, source);
  std::vector<Example> examples;
  for (const Observation& observation : observations) {
    bool whole = true;
    examples.push_back({reader.arguments(observation.model, whole)});
    if (observation.inputs) examples.back().inputs = reader.arguments(*observation.inputs, whole);
  }
  return examples;
}

}  // namespace kettlecorn::mine

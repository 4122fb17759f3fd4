#include "mine/task_text.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "mine/import_header.hpp"
#include "mine/roles.hpp"
#include "spec/code_names.hpp"
#include "spec/statements.hpp"
#include "syntax/edits.hpp"
#include "util/text.hpp"

namespace kettlecorn::mine {
namespace {

using Sort = Value::Sort;

// Up to this, an axis that no argument explains is taken to be fixed, as an image's colours are.
constexpr int64_t kLargestFixed = 4;

bool is_size(Role role) { return role >= Role::Width && role <= Role::Patch && role != Role::Depth; }

// Puts a global in the place of each size. Sizes that are equal share one, since the miner makes unrelated ones differ.
class Namer {
 public:
  explicit Namer(const std::string& source) {
    for (const SourceStatement& statement : split_statements(source)) {
      for (const std::string& name : statement.is_global ? statement.bound_names() : std::vector<std::string>())
        taken_.insert(name);
    }
  }

  std::vector<NamedSize> sizes;
  std::vector<std::string> lines;

  void name_arguments(Value& owner) {
    for (size_t index = 0; index < owner.items.size(); ++index) {
      Value& item = owner.items[index];
      const std::string key = index < owner.keys.size() ? owner.keys[index] : "";
      const std::optional<Size> size = size_in(item);
      if (!size) {
        name_arguments(item);
      } else if (role_of(key) == Role::Batch && item.is(Sort::Integer) && batch_ == 0) {
        batch_ = item.number;
        item = symbol(batch_name_ = add({*size}, "batch_size"));
      } else if (is_size(role_of(key)) && leading_name(key) == key) {
        const auto same = std::ranges::find_if(
            sizes, [&](const NamedSize& known) { return known.argument == key && known.size.values == size->values; });
        item = symbol(same != sizes.end() ? same->size.name : add({*size, key}, key, python_text(item, {})));
      }
    }
  }

  // The sizes of a layer that is given as an argument, as in `nn.Linear(48, 48)`.
  void name_positional(Value& call) {
    for (size_t index = 0; index < call.keys.size(); ++index) {
      Value& item = call.items[index];
      if (!call.keys[index].empty() || !item.is(Sort::Integer) || item.number <= kLargestFixed) continue;
      const std::string known = find(item.number, is_width);
      item = symbol(known.empty() ? add({{"", {item.number}}, "dim"}, "dim") : known);
    }
  }

  void name_axes(Value& tensor, size_t input) {
    const size_t rank = tensor.shape.size();
    for (size_t axis = 0; axis < rank; ++axis) {
      const int64_t size = tensor.shape[axis];
      const bool is_spatial = rank > 3 && axis > 1;
      std::string name = axis == 0 && size == batch_ ? batch_name_ : "";
      if (name.empty() && is_spatial)
        name = find(size, [](Role role) { return role == Role::ImageSide || role == Role::ImageShape; });
      if (name.empty() && size > kLargestFixed && (axis > 0 || batch_ > 0)) name = find(size, is_size);
      if (name.empty() && axis == 1 && rank > 3) name = find(size, [](Role role) { return role == Role::Heads; });
      if (name.empty() && axis == 0 && batch_ == 0) {
        batch_ = size;
        name = batch_name_ = add({{"", {size}}, "", input, axis}, "batch_size");
      } else if (name.empty() && size > kLargestFixed) {
        const std::string wish = usual_name(tensor, axis);
        const auto same = std::ranges::find_if(sizes, [&](const NamedSize& known) {
          const bool is_height = known.size.name == "height" && wish == "width";
          return known.argument.empty() && known.size.values[0] == size && !is_height;
        });
        const auto namesake = std::ranges::find(sizes, Size{wish, {size}}, &NamedSize::size);
        name = namesake != sizes.end() ? wish
               : same != sizes.end()   ? same->size.name
                                       : add({{"", {size}}, "", input, axis}, wish);
      }
      tensor.axis_names.push_back(name);
    }
    if (tensor.fill == Fill::Index) {
      tensor.bound_name = find(tensor.number, [](Role role) { return role == Role::Classes; });
    } else if (tensor.fill == Fill::Lengths) {
      const auto same =
          std::ranges::find(sizes, Shape{tensor.number}, [](const NamedSize& known) { return known.size.values; });
      if (same != sizes.end()) tensor.bound_name = same->size.name;
    }
  }

 private:
  std::string usual_name(const Value& tensor, size_t axis) const {
    const size_t rank = tensor.shape.size();
    if (rank > 3 && axis > 1) return axis + 1 == rank ? "width" : axis + 2 == rank ? "height" : "depth";
    if (rank > 3) return find(tensor.shape.back(), is_width).empty() ? "channels" : "height";
    const bool has_features = tensor.fill == Fill::Normal || tensor.fill == Fill::Uniform;
    const bool channels_first = rank == 3 && !find(tensor.shape[1], is_width).empty();
    return axis + 1 == rank && has_features && !channels_first ? "features" : "seq_len";
  }

  // An expression for an argument of this size and such a role, or an empty string.
  std::string find(int64_t wanted, bool (*has_role)(Role)) const {
    for (const auto& [size, argument, input, axis] : sizes) {
      const auto place = std::ranges::find(size.values, wanted);
      if (argument.empty() || !has_role(role_of(argument)) || place == size.values.end()) continue;
      return size.is_sequence ? fmt::format("{}[{}]", size.name, place - size.values.begin()) : size.name;
    }
    return "";
  }

  std::string add(NamedSize named, const std::string& wish, const std::string& literal = "") {
    std::string& name = named.size.name = wish;
    for (int number = 2; !taken_.insert(name).second; ++number) name = wish + std::to_string(number);
    lines.push_back(name + " = " + (literal.empty() ? std::to_string(named.size.values[0]) : literal));
    return sizes.emplace_back(std::move(named)).size.name;
  }

  NameSet taken_ = {"len", "input", "filter", "in", "torch"};
  int64_t batch_ = 0;
  std::string batch_name_;
};

}  // namespace

std::optional<Size> size_in(const Value& value) {
  const Values items = value.is_sequence() ? value.items : Values{value};
  Size size = {.is_sequence = value.is_sequence()};
  for (const Value& item : items) {
    if (!item.is(Sort::Integer) || item.number < 1) return std::nullopt;
    size.values.push_back(item.number);
  }
  return !items.empty() && std::ranges::max(size.values) > 1 ? std::optional(size) : std::nullopt;
}

TaskText task_text(Plan plan, const SliceText& slice) {
  const std::string settings = globals_text(plan, slice);
  const std::string source =
      settings.empty() ? slice.source : slice.source + "\n\n# In place of what the source's script sets.\n" + settings;
  plan.model.erase(kGlobalsKey);
  Namer namer(source);
  namer.name_arguments(plan.model);
  for (Value& argument : plan.model.items) {
    visit(argument, [&](Value& value) {
      if (value.is(Sort::Call) && value.text.starts_with("torch.nn.")) namer.name_positional(value);
    });
  }
  std::vector<std::string> inputs;
  for (Value& input : plan.inputs.emplace(plan.inputs.value_or(Values()))) {
    visit(input, [&](Value& value) {
      if (value.is(Sort::Tensor)) namer.name_axes(value, inputs.size());
    });
    inputs.push_back(python_text(input, slice.names));
  }
  std::vector<std::string> positional;
  std::vector<std::string> keywords;
  for (std::size_t index = 0; index < plan.model.keys.size(); ++index) {
    const std::string text = python_text(plan.model.items[index], slice.names);
    const std::string& key = plan.model.keys[index];
    (key.empty() ? positional : keywords).push_back(key.empty() ? text : syntax::quote(key) + ": " + text);
  }
  const std::string globals = namer.lines.empty() ? "" : "\n\n" + join(namer.lines, "\n") + "\n";
  return {fmt::format("{}{}\n\ndef get_inputs():\n    {}\n\n\ndef get_init_inputs():\n    {}\n", source, globals,
                      wrap_items("return [", inputs, "]", 4),
                      wrap_items(fmt::format("return [[{}], {{", join(positional, ", ")), keywords, "}]", 4)),
          namer.sizes};
}

}  // namespace kettlecorn::mine

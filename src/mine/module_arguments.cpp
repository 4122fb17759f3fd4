// The arguments that are modules, classes or other objects of the repository.
#include <algorithm>

#include "mine/arguments.hpp"
#include "mine/evidence.hpp"
#include "util/text.hpp"

namespace kettlecorn::mine {
namespace {

using Sort = Value::Sort;

// Scripts pass one in, so no class of the source shows it.
constexpr const char* kResNet = "torchvision.models.resnet18";

// Whether a class's instances, or else the class itself, have every one of these members.
bool has_members(const ClassInfo& info, const std::vector<std::string>& names, bool as_instance) {
  return std::ranges::all_of(names, [&](const std::string& name) {
    return std::ranges::any_of(info.mro, [&](const Definition& owner) {
      return std::ranges::any_of(owner.node->walk(), [&](const Node& node) {
        if (node.text() != name) return false;
        if (node.stores && node.is(Kind::name)) return node.parent()->parent() == owner.node;
        return as_instance && (node.is(Kind::function_def) || (node.stores && node.is(Kind::attribute)));
      });
    });
  });
}

bool makes_layers(const Node& call) {
  const Node* function = call.enclosing(Kind::function_def);
  if (function != nullptr && function->parent()->is(Kind::module)) return call.children().size() > 2;
  return function != nullptr &&
         (function->text() == "__init__" || contains(function->text(), "make") || contains(function->text(), "build"));
}

bool accepts(const Signature& signature, const Node& call) {
  const std::size_t given = call.children(Field::args).size();
  for (const Node* keyword : call.children(Field::keywords)) {
    if (!keyword->text().empty() && find_parameter(signature, keyword->text()) == nullptr) return false;
  }
  for (std::size_t index = given; index < signature.size(); ++index) {
    if (signature[index].required() && syntax::keyword_argument(call, signature[index].name) == nullptr) return false;
  }
  return given <= signature.size();
}

// How many of a call's arguments are named as the parameters that take them.
int names_shared(const Signature& signature, const Node& call) {
  const std::vector<const Node*> given = call.children(Field::args);
  int shared = static_cast<int>(call.children(Field::keywords).size());
  for (std::size_t index = 0; index < given.size(); ++index)
    shared += given[index]->text() == signature[index].name ? 1 : 0;
  return shared;
}

// As the repository first constructs it, or else with no arguments yet.
Value example_call(Evaluator& evaluator, const ClassInfo& info) {
  const std::vector<Example> examples = find_examples(evaluator, info);
  return examples.empty() ? call(symbol(info.definition)) : examples.front().model;
}

Value layer(const std::string& name, const Shape& sizes) {
  return call(symbol("torch.nn." + name), integers(sizes).items);
}

}  // namespace

// The repository's modules that take what the code passes to this parameter when it calls it, or their classes.
Values ArgumentGuesser::classes_for_call(const Parameter& parameter, bool is_class) {
  if (depth_ > 1) return {};
  const Node& use = *parameter.usage.calls.front();
  if (use.children().size() < 3 && !is_class) return {};
  std::multimap<std::pair<int, std::ptrdiff_t>, const ClassInfo*, std::greater<>> ranked;
  for (const ClassInfo& info : evaluator_.catalog().classes()) {
    if (!info.is_module || info.methods("forward").empty() || info.definition.node->contains(use)) continue;
    const Signature& constructor = evaluator_.signature(info.definition);
    if (find_parameter(constructor, parameter.name) != nullptr) continue;
    const Signature taken = is_class ? constructor : forward_signature(info);
    if (!accepts(taken, use)) continue;
    const auto nearness = static_cast<std::ptrdiff_t>(shared_prefix(info.definition.unit->path, unit_.path));
    ranked.emplace(std::pair(names_shared(taken, use), nearness), &info);
  }
  Values found;
  for (const auto& [rank, info] : ranked) {
    if (found.size() == 2) break;
    found.push_back(is_class ? symbol(info->definition) : complete(example_call(evaluator_, *info)));
  }
  return found;
}

Values ArgumentGuesser::modules(const Parameter& parameter, Role role) {
  const std::int64_t width = sizes_.first_width();
  if (role == Role::Activation) {
    const bool is_class = contains(parameter.name, "layer") || contains(parameter.type(), "Type");
    return {is_class ? symbol("torch.nn.ReLU") : layer("ReLU", {}), symbol("torch.nn.ReLU"), layer("ReLU", {}),
            string("relu")};
  }
  if (role == Role::Normalisation) {
    return {symbol("torch.nn.BatchNorm2d"), symbol("torch.nn.LayerNorm"),  layer("LayerNorm", {width}), boolean(true),
            symbol("torch.nn.BatchNorm1d"), symbol("torch.nn.BatchNorm3d")};
  }
  Values found;
  // `encoder_layer` most likely takes the file's EncoderLayer, and `block` the class of one of its blocks.
  const std::string wanted = replace_all(to_lower(parameter.name), "_", "");
  for (const ClassInfo& info : evaluator_.catalog().classes()) {
    const bool is_named = info.definition.unit == parameter.unit && to_lower(info.name()).ends_with(wanted);
    if (!is_named || !info.is_module ||
        (parameter.node != nullptr && info.definition.node->contains(*parameter.node)) || depth_ > 1 ||
        found.size() >= 4)
      continue;
    found.push_back(complete(call(symbol(info.definition))));
    found.insert(wanted.ends_with("block") ? found.end() - 1 : found.end(), symbol(info.definition));
  }
  if (parameter.usage.called()) {
    const Node& use = *parameter.usage.calls.front();
    append(found, classes_for_call(parameter, makes_layers(use)));
    // As in `base_encoder(num_classes=dim)`.
    if (use.children().size() == 2 && syntax::keyword_argument(use, "num_classes") != nullptr)
      add_new(found, symbol(kResNet));
    // What a constructor calls makes a layer.
    if (makes_layers(use))
      append(found, {symbol("torch.nn.Conv2d"), symbol("torch.nn.Linear"), symbol("torch.nn.BatchNorm2d")});
  }
  Value convolution = layer("Conv2d", {width, width, 3});
  convolution.set("padding", integer(1));
  append(found, {layer("Linear", {width, width}), convolution, symbol("torch.nn.Linear"), symbol("torch.nn.Conv2d"),
                 layer("Tanh", {})});
  return found;
}

Values ArgumentGuesser::modules_for(const std::string& name, const Node* call, bool wants_class) {
  Parameter parameter{name, &unit_};
  if (call != nullptr) parameter.usage.calls = {call};
  Values found = call != nullptr ? classes_for_call(parameter, wants_class) : Values();
  append(found, modules(parameter, is_callable(role_of(name)) ? role_of(name) : Role::Module));
  std::erase_if(found, [&](const Value& value) { return !value.is(wants_class ? Sort::Symbol : Sort::Call); });
  return found;
}

// A base class often lacks what its users read. A subclass that the class's own file names goes before it.
std::vector<Definition> ArgumentGuesser::with_subclasses(const Definition& base) const {
  constexpr std::size_t kMostClasses = 3;
  std::vector<Definition> found = {base};
  for (const ClassInfo& info : evaluator_.catalog().classes()) {
    if (depth_ <= 1 && info.definition != base && std::ranges::count(info.mro, base) > 0)
      found.push_back(info.definition);
  }
  std::ranges::stable_partition(found, [&](const Definition& kind) {
    const auto is_here = [&](const Mention& mention) { return mention.unit == &unit_; };
    return kind != base && kind.unit != &unit_ &&
           std::ranges::any_of(evaluator_.catalog().mentions(kind.node), is_here) &&
           std::ranges::none_of(evaluator_.catalog().mentions(base.node), is_here);
  });
  found.resize(std::min(found.size(), kMostClasses));
  return found;
}

Values ArgumentGuesser::classes_with_members(const Parameter& parameter) {
  static const NameSet kOfAnyModule = {"to",      "eval",          "train", "parameters", "children", "named_children",
                                       "modules", "named_modules", "apply", "state_dict"};
  std::vector<std::string> members = parameter.usage.attributes;
  std::ranges::copy_if(parameter.usage.methods, std::back_inserter(members),
                       [](const std::string& name) { return !kOfAnyModule.contains(name); });
  static const NameSet kOfBuiltIns = {"append", "copy", "get",  "index",  "items", "keys",
                                      "lower",  "pop",  "size", "update", "values"};
  const bool may_be_any_object = std::ranges::any_of(parameter.usage.methods, [](const std::string& name) {
    return !kOfAnyModule.contains(name) && !kOfBuiltIns.contains(name);
  });
  if (members.empty() || depth_ > 1 || mine::role_of(parameter.name) == Role::Config) return {};
  const Repository& repository = evaluator_.catalog().repository();
  std::vector<const ClassInfo*> classes;
  for (const ClassInfo& info : evaluator_.catalog().classes()) {
    const bool is_near = repository.component_hash(*info.definition.unit) == repository.component_hash(unit_);
    const bool is_owner = find_parameter(evaluator_.signature(info.definition), parameter.name) != nullptr;
    if ((info.is_module || may_be_any_object) && is_near && !is_owner && has_members(info, members, true))
      classes.push_back(&info);
  }
  std::ranges::stable_partition(classes, [](const ClassInfo* info) {
    return !contains(info->definition.unit->tree.source(*info->definition.node), "NotImplementedError");
  });
  std::ranges::stable_partition(classes,
                                [&](const ClassInfo* info) { return info->definition.unit == parameter.unit; });
  Values found;
  for (const ClassInfo* info : std::span(classes).first(std::min<std::size_t>(classes.size(), 2))) {
    if (has_members(*info, members, false)) found.push_back(symbol(info->definition));
    found.push_back(complete(example_call(evaluator_, *info)));
  }
  static const NameSet kOfResNet = {"avgpool", "bn1",    "conv1",  "fc",      "layer1",
                                    "layer2",  "layer3", "layer4", "maxpool", "relu"};
  if (std::ranges::all_of(members, [](const std::string& name) { return kOfResNet.contains(name); }))
    found.push_back(call(symbol(kResNet)));
  return found;
}

}  // namespace kettlecorn::mine

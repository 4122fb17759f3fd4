#include "mine/catalog.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "mine/entry_points.hpp"
#include "util/text.hpp"

namespace kettlecorn::mine {
namespace {

using Sort = Resolution::Sort;

constexpr int kMaxAliasDepth = 8;

// Everything that a base-class expression may stand for: aliases, conditional imports and `A if c else B` included.
void possible_resolutions(const Repository& repository, const Unit& unit, const Node& base, int depth,
                          std::vector<Resolution>& found) {
  if (depth > kMaxAliasDepth) return;
  if (base.is(Kind::subscript)) return possible_resolutions(repository, unit, *base.child(Field::value), depth, found);
  if (base.is(Kind::if_exp)) {
    possible_resolutions(repository, unit, *base.child(Field::body), depth, found);
    return possible_resolutions(repository, unit, *base.child(Field::orelse), depth, found);
  }
  const Node* root = syntax::root_name(base);
  if (root == nullptr) return;
  const std::string attributes =
      syntax::dotted_name(base).substr(std::min(root->text().size(), syntax::dotted_name(base).size()));
  Resolution resolved = repository.resolve(unit, base);
  if (resolved.sort == Sort::unbound && !attributes.empty()) resolved = repository.resolve(unit, *root);
  const bool is_root = resolved.variable.name == root->text();
  if (resolved.sort == Sort::unbound && !repository.vocabulary().builtins.contains(root->text())) {
    for (const std::string& module : repository.external_stars(unit)) {
      found.push_back({.sort = Sort::external, .path = module + "." + root->text() + attributes});
    }
    found.push_back(resolved);
  } else if (resolved.sort == Sort::external) {
    found.push_back(resolved);
  }
  for (const Binding& binding : resolved.bindings) {
    if (binding.node->is(Kind::alias)) {
      found.push_back(repository.resolve_import(*resolved.variable.unit, *binding.node));
      if (is_root) found.back().path += attributes;
    } else if (binding.node->is(Kind::class_def)) {
      const Node* inner =
          is_root && base.is(Kind::attribute) ? syntax::find_definition(*binding.node, base.text()) : binding.node;
      if (inner != nullptr)
        found.push_back({.sort = Sort::variable, .variable = resolved.variable, .bindings = {{inner}}});
    } else if (const Node* value = binding.node->parent()->child(Field::value);
               value != nullptr && value != binding.node) {
      possible_resolutions(repository, *resolved.variable.unit, *value, depth + 1, found);
    }
  }
}

bool is_known_module(const std::string& dotted) {
  constexpr std::array kModulePackages = {"torch.nn.", "torch.ao.nn.", "torchvision.ops.", "einops.layers.torch."};
  constexpr std::array kModuleNames = {"ScriptModule", "GraphModule", "LightningModule", "PreTrainedModel",
                                       "MessagePassing"};
  constexpr std::array kOtherNames = {"Parameter", "UninitializedParameter", "Buffer", "PackedSequence"};
  const std::string name = dotted.substr(dotted.rfind('.') + 1);
  if (std::ranges::find(kModuleNames, name) != kModuleNames.end()) return true;
  if (std::ranges::find(kOtherNames, name) != kOtherNames.end() || dotted.starts_with("torch.nn.utils.")) return false;
  if (dotted.starts_with("torchvision.models.")) return !name.ends_with("Weights") && !name.ends_with("Config");
  return std::ranges::any_of(kModulePackages, [&](const char* package) { return dotted.starts_with(package); });
}

bool imports_torch(const Unit& unit) {
  return std::ranges::any_of(unit.tree.root().walk(), [](const Node& node) {
    return (node.is(Kind::alias) || node.is(Kind::import_from)) && top_module(node.text()) == "torch";
  });
}

// A base from a library that we do not know is taken for a module when the class is written like one.
bool looks_like_module(const ClassInfo& info, const NameSet& standard_modules) {
  const auto is_unknown = [&](const std::string& base) {
    return top_module(base) != "torch" && !standard_modules.contains(top_module(base)) && !base.ends_with("Function");
  };
  return std::ranges::any_of(info.external_bases, is_unknown) && !info.methods("forward").empty() &&
         imports_torch(*info.definition.unit);
}

// The class, or else the top-level function, whose code holds a mention.
const Node* user_of(const Node& mention) {
  if (const Node* owner = mention.enclosing(Kind::class_def)) return owner;
  const Node* function = mention.enclosing(Kind::function_def);
  while (function != nullptr && function->enclosing(Kind::function_def) != nullptr) {
    function = function->enclosing(Kind::function_def);
  }
  return function;
}

}  // namespace

std::vector<Definition> ClassInfo::methods(std::string_view method) const {
  if (method == "forward" && !entry_points.empty()) method = entry_points.front();
  std::vector<Definition> found;
  for (const Definition& owner : mro) {
    const Node* function = syntax::find_definition(*owner.node, method);
    if (function != nullptr && function->is(Kind::function_def)) found.push_back({owner.unit, function});
  }
  return found;
}

Catalog::Catalog(RepositoryFiles files, const syntax::Vocabulary& vocabulary)
    : repository_(std::move(files), vocabulary) {
  for (const Unit& unit : repository_.units()) {
    if (unit.is_snippet) continue;
    for (const Node& node : unit.tree.root().walk()) {
      if (node.is(Kind::class_def)) by_node_[&node] = &classes_.emplace_back(ClassInfo{{&unit, &node}});
    }
  }
  std::set<const ClassInfo*> started;
  for (ClassInfo& info : classes_) link(info, started);
  std::set<const Node*> bases;
  for (const ClassInfo& info : classes_) {
    for (const Definition& base : std::span(info.mro).subspan(1)) bases.insert(base.node);
  }
  for (ClassInfo& info : classes_) {
    if (info.is_module) info.entry_points = other_entry_points(info, bases.contains(info.definition.node));
  }
  index_mentions();
}

void Catalog::link(ClassInfo& info, std::set<const ClassInfo*>& started) {
  if (!started.insert(&info).second) return;
  std::vector<Resolution> bases;
  for (const Node* base : info.definition.node->children(Field::bases)) {
    possible_resolutions(repository_, *info.definition.unit, *base, 0, bases);
  }
  std::vector<Definition> mro = {info.definition};
  for (const Resolution& base : bases) {
    if (base.sort == Sort::external || base.sort == Sort::unbound) {
      info.external_bases.push_back(base.sort == Sort::external ? base.path : "");
    }
    const auto parent = by_node_.find(base.definition().node);
    if (parent == by_node_.end() || parent->second == &info) continue;
    link(*parent->second, started);
    // A base that several share comes after all of them.
    for (const Definition& ancestor : parent->second->mro) {
      std::erase(mro, ancestor);
      mro.push_back(ancestor);
    }
    std::ranges::copy(parent->second->external_bases, std::back_inserter(info.external_bases));
    info.is_module = info.is_module || parent->second->is_module;
  }
  info.mro = std::move(mro);
  info.is_module = info.is_module || std::ranges::any_of(info.external_bases, is_known_module) ||
                   looks_like_module(info, repository_.vocabulary().standard_modules);
}

void Catalog::index_mentions() {
  NameSet names;
  for (const Unit& unit : repository_.units()) {
    for (const Node& node : unit.tree.root().walk()) {
      const bool is_top_function = node.is(Kind::function_def) && node.parent()->is(Kind::module);
      if (node.is(Kind::class_def) || is_top_function) names.insert(node.text());
      if (node.field == Field::asname && node.parent()->parent()->is(Kind::import_from)) names.insert(node.text());
    }
  }
  for (const Unit& unit : repository_.units()) {
    for (const Node& node : unit.tree.root().walk()) {
      if ((!node.is(Kind::name) && !node.is(Kind::attribute)) || node.stores || !names.contains(node.text())) continue;
      if (const Node* definition = repository_.resolve(unit, node).definition().node) {
        mentions_[definition].push_back({&unit, &node});
      }
    }
  }
}

const ClassInfo* Catalog::find(const Node* class_def) const {
  const auto found = by_node_.find(class_def);
  return found == by_node_.end() ? nullptr : found->second;
}

const std::vector<Mention>& Catalog::mentions(const Node* definition) const {
  static const std::vector<Mention> kNone;
  const auto found = mentions_.find(definition);
  return found == mentions_.end() ? kNone : found->second;
}

std::vector<const ClassInfo*> Catalog::outer_models(const ClassInfo& inner) const {
  constexpr std::size_t kMaxUsers = 60;
  std::vector<const Node*> users = {inner.definition.node};
  std::vector<const ClassInfo*> found;
  for (std::size_t next = 0; next < users.size() && next < kMaxUsers; ++next) {
    for (const Mention& mention : mentions(users[next])) {
      const Node* user = user_of(*mention.node);
      const bool makes_none = mention.node->field == Field::annotation ||
                              callee_name(*mention.node->parent()) == "isinstance" ||
                              (next == 0 && mention.node->field == Field::bases);
      if (user == nullptr || makes_none || std::ranges::find(users, user) != users.end()) continue;
      users.push_back(user);
      if (const ClassInfo* outer = find(user); outer != nullptr && outer->is_module) found.push_back(outer);
    }
  }
  // A model with one input is the easiest to run, and a top-level model is the likeliest to get a realistic input.
  std::ranges::stable_sort(found, {}, [&](const ClassInfo* outer) {
    const std::vector<Definition> forward = outer->methods("forward");
    const auto is_required = [](const Node* input) {
      return input->field == Field::args && input->child(Field::default_value) == nullptr;
    };
    const bool is_inner = std::ranges::any_of(mentions(outer->definition.node), [&](const Mention& mention) {
      const Node* owner = mention.node->enclosing(Kind::class_def);
      return mention.unit == outer->definition.unit && owner != nullptr && owner != outer->definition.node;
    });
    const bool takes_many =
        !forward.empty() && std::ranges::count_if(syntax::parameters(*forward[0].node), is_required) > 2;
    return std::tuple(outer->definition.unit != inner.definition.unit, takes_many, is_inner);
  });
  return found;
}

}  // namespace kettlecorn::mine

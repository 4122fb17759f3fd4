#include "spec/standard_form.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "spec/code_names.hpp"
#include "spec/init_arguments.hpp"
#include "spec/paritybench.hpp"
#include "spec/python_file.hpp"
#include "spec/split.hpp"
#include "syntax/edits.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

using syntax::Edits;
using syntax::Node;
using syntax::Tree;

// The offsets at which `word` is a whole word, in comments and strings too.
std::vector<size_t> find_word(std::string_view text, std::string_view word) {
  std::vector<size_t> offsets;
  // Unlike `find`, `memmem` takes linear time however long the word is.
  for (size_t end = 0; const void* found = ::memmem(text.data() + end, text.size() - end, word.data(), word.size());) {
    const size_t at = static_cast<const char*>(found) - text.data();
    end = at + word.size();
    if ((at == 0 || !is_name_char(text[at - 1])) && (end == text.size() || !is_name_char(text[end])))
      offsets.push_back(at);
  }
  return offsets;
}

std::string unused_name(std::string_view text, std::string name) {
  std::set<std::string_view> taken;
  for (size_t at = text.find(name); at != std::string::npos;) {
    const std::string_view word = leading_name(text.substr(at));
    if (at == 0 || !is_name_char(text[at - 1])) taken.insert(word);
    at = text.find(name, at + word.size());
  }
  while (taken.contains(name)) name += '_';
  return name;
}

std::vector<syntax::GlobalUse> uses_of(const Tree& tree, std::string_view name) {
  std::vector<syntax::GlobalUse> uses;
  for (const Node* statement : tree.statements()) {
    for (const syntax::GlobalUse& use : syntax::global_uses(*statement)) {
      if (use.name == name) uses.push_back(use);
    }
  }
  return uses;
}

// Python mangles `self.__w` with the class's name, so renaming such a class would rename its weights.
bool has_private_names(const Tree& tree, const std::string& name) {
  const Node* definition = syntax::find_definition(tree.root(), name);
  return definition != nullptr && std::ranges::any_of(definition->walk(), [](const Node& node) {
           return node.is(syntax::Kind::attribute) && node.text().starts_with("__") && !node.text().ends_with("__");
         });
}

// Makes `to` the name of the class `from`, or of a subclass with the constructor `adapter`.
std::string give_name(const Tree& tree, Edits edits, const std::string& from, const std::string& to,
                      const std::optional<std::string>& adapter) {
  const auto uses = uses_of(tree, from);
  const auto is_hidden = [&](const syntax::GlobalUse& use) { return syntax::scope_of(to, *use.node) != nullptr; };
  const bool subclass =
      adapter || (from != to && (std::ranges::any_of(uses, is_hidden) || has_private_names(tree, from)));
  if (from == to && !subclass) return edits.apply();
  const std::string displaced = unused_name(tree.source(), "Inner" + to);
  for (const syntax::GlobalUse& use : uses_of(tree, to)) edits.rename(*use.node, displaced);
  if (!subclass) {
    for (const syntax::GlobalUse& use : uses) edits.rename(*use.node, to);
    return edits.apply();
  }
  std::string text = edits.apply();
  text.erase(text.find_last_not_of('\n') + 1);
  return fmt::format("{}\n\n\nclass {}({}):\n{}", text, to, from == to ? displaced : from,
                     adapter.value_or("    pass\n"));
}

// Parsing takes most of an export's time. It is not needed for the usual answer, which names its class only in the
// definition and in `super(...)`.
std::optional<std::string> rename_plainly(const std::string& code, const std::string& from, const std::string& to) {
  const std::vector<size_t> offsets = find_word(code, from);
  if (offsets.empty() || (from != to && !find_word(code, to).empty())) return std::nullopt;
  for (size_t at = code.find(".__"); at != std::string::npos; at = code.find(".__", at + 1)) {
    const auto end = std::find_if_not(code.begin() + static_cast<ptrdiff_t>(at) + 1, code.end(), is_name_char);
    if (!std::string_view(code.begin(), end).ends_with("__")) return std::nullopt;
  }
  std::string renamed;
  size_t copied = 0;
  for (const size_t at : offsets) {
    const std::string_view before = std::string_view(code).substr(0, at);
    if (!before.ends_with("\nclass ") && !before.ends_with(" super(")) return std::nullopt;
    renamed.append(before.substr(copied)).append(to);
    copied = at + from.size();
  }
  return renamed.append(code, copied);
}

// Such a task needs no syntax tree: it has no constructor, or its `Model` is given no dictionary of keywords.
bool is_plainly_standard(const Task& task) {
  const size_t inputs = task.source().find("get_init_inputs");
  return task.kind() != ReferenceKind::Module || inputs == std::string::npos ||
         (task.entry_point() == "Model" && task.source().find('{', inputs) == std::string::npos);
}

}  // namespace

StandardForm::StandardForm(const Task& task)
    : entry_point_(task.entry_point()), task_(task.with_source(shown_to_model(task.source()))) {}

std::optional<StandardForm> StandardForm::of(const Task& task, Parser& parser) {
  StandardForm form(task);
  if (is_plainly_standard(task)) return form;
  const auto parsed = parser.parse(declare_utf8(form.task_.source()));
  const auto* tree = std::get_if<Tree>(&parsed);
  if (tree == nullptr || uses_of(*tree, form.entry_point_).empty()) return std::nullopt;
  Edits edits(*tree);
  if (const auto flat = flatten_init_arguments(*tree, form.entry_point_)) {
    edits.replace(flat->span, flat->text);
    form.adapter_ = flat->adapter;
  }
  form.task_ = Task(task, give_name(*tree, std::move(edits), form.entry_point_, "Model", form.adapter_), "Model");
  return form;
}

std::optional<std::string> StandardForm::answer(const std::string& given, Parser& parser) const {
  std::string code = with_own_helpers(given);
  if (task_.entry_point() != "Model") return code;
  if (entry_point_ == "Model" && !adapter_)
    return find_word(code, "ModelNew").empty() ? std::nullopt : std::optional(code);
  const std::string own = entry_point_ + "New";
  if (auto renamed = adapter_ ? std::nullopt : rename_plainly(code, own, "ModelNew")) return renamed;
  const auto parsed = parser.parse(declare_utf8(code));
  const auto* tree = std::get_if<Tree>(&parsed);
  if (tree == nullptr) return std::nullopt;
  for (const std::string& name : {own, std::string("ModelNew")}) {
    if (std::ranges::any_of(uses_of(*tree, name), &syntax::GlobalUse::binds)) {
      return give_name(*tree, Edits(*tree), name, "ModelNew", adapter_);
    }
  }
  return std::nullopt;
}

}  // namespace kettlecorn

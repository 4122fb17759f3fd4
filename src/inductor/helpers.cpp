#include "inductor/helpers.hpp"

#include <fmt/format.h>

#include "syntax/edits.hpp"

namespace kettlecorn::inductor {
namespace {

using syntax::Field;
using syntax::Kind;
using syntax::Node;

struct Imported {
  std::string expression;
  std::string import;
};

// Where the names that the library imports from elsewhere in torch really come from.
const std::map<std::string, Imported, std::less<>> kImported = {
    {"triton", {"triton", "import triton"}},
    {"tl", {"tl", "import triton.language as tl"}},
    {"math", {"tl.math", "import triton.language as tl"}},
    {"libdevice", {"libdevice", "from triton.language.extra import libdevice"}},
    {"pymath", {"pymath", "import math as pymath"}},
    {"_log2", {"_log2", "from triton.language.standard import _log2"}},
};

const Node* find_binding(const syntax::Tree& library, std::string_view name) {
  for (const Node* statement : library.statements()) {
    if (syntax::bound_names(*statement).contains(name)) return statement;
  }
  return nullptr;
}

bool is_plain_triton(const Node& statement) {
  if (statement.is(Kind::assign) || statement.is(Kind::ann_assign)) return true;
  const std::vector<const Node*> decorators = statement.children(Field::decorator_list);
  return decorators.size() == 1 && syntax::dotted_name(*decorators.front()) == "triton.jit";
}

}  // namespace

std::string Helpers::use(std::string_view name) {
  if (const auto found = kImported.find(name); found != kImported.end()) {
    imports_.insert(found->second.import);
    return found->second.expression;
  }
  if (const auto found = copied_.find(name); found != copied_.end()) return found->second;
  const Node* statement = find_binding(*library_, name);
  if (statement == nullptr || !is_plain_triton(*statement)) {
    throw CannotEmit(fmt::format("a kernel needs Inductor's `{}`, which is not plain Triton", name));
  }
  std::string new_name = copied_.emplace(name, names_->take(name)).first->second;
  syntax::Edits edits(*library_);
  for (const syntax::GlobalUse& global : syntax::global_uses(*statement)) {
    if (find_binding(*library_, global.name) != nullptr) edits.rename(*global.node, use(global.name));
  }
  definitions_.push_back(edits.apply(statement->span) + '\n');
  return new_name;
}

std::string Helpers::add(std::string_view name, const std::string& text_after_name) {
  const auto [entry, is_new] = added_.try_emplace(text_after_name);
  if (is_new) {
    constexpr std::string_view kPrefix = "_triton_helper_fn";
    entry->second =
        names_->take(name.starts_with(kPrefix) ? fmt::format("combine{}", name.substr(kPrefix.size())) : name);
    definitions_.push_back(fmt::format("@triton.jit\ndef {}{}\n", entry->second, text_after_name));
  }
  return entry->second;
}

}  // namespace kettlecorn::inductor

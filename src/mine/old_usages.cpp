#include "mine/old_usages.hpp"

#include <algorithm>
#include <array>

#include "util/text.hpp"

namespace kettlecorn::mine {
namespace {

constexpr auto kErrors = std::to_array<std::pair<OldUsage, std::string_view>>({
    {OldUsage::ByteMask, "got mask with dtype unsigned char"},
    {OldUsage::ByteMask, "got mask with dtype Byte"},
    {OldUsage::ByteMask, "expected BoolTensor for mask"},
    {OldUsage::MaskComplement, "Subtraction, the `-` operator, with a bool tensor"},
    {OldUsage::ScalarIndex, "invalid index of a 0-dim tensor"},
    {OldUsage::StridedView, "view size is not compatible"},
    {OldUsage::RealSpectrum, "stft requires the return_complex"},
});

void call_method(const Node& object, const std::string& method, syntax::Edits& edits) {
  const bool is_primary =
      object.is(Kind::name) || object.is(Kind::attribute) || object.is(Kind::call) || object.is(Kind::subscript);
  if (!is_primary) edits.insert(object.span.begin, "(");
  edits.insert(object.span.end, (is_primary ? "." : ").") + method + "()");
}

const Node* mask_of(const syntax::Tree& tree, const Node& call) {
  if (!callee_name(call).starts_with("masked_") || !call.child(Field::func)->is(Kind::attribute)) return nullptr;
  const std::vector<const Node*> given = call.children(Field::args);
  const std::size_t place = tree.source(*call.child(Field::func)).starts_with("torch.masked_") ? 1 : 0;
  return place < given.size() ? given[place] : syntax::keyword_argument(call, "mask");
}

}  // namespace

std::optional<OldUsage> old_usage_behind(std::string_view error_message) {
  const auto* found =
      std::ranges::find_if(kErrors, [&](const auto& one) { return contains(error_message, one.second); });
  return found == kErrors.end() ? std::nullopt : std::optional(found->first);
}

void update_usage(OldUsage usage, std::string_view code, const syntax::Tree& tree, const Node& node,
                  syntax::Edits& edits) {
  if (const Node* mask = usage == OldUsage::ByteMask ? mask_of(tree, node) : nullptr)
    return call_method(*mask, "bool", edits);
  if (tree.source(node) != code) return;
  if (usage == OldUsage::MaskComplement && node.is(Kind::bin_op, "-") &&
      node.child(Field::left)->is(Kind::integer, "1")) {
    const auto minus = static_cast<std::uint32_t>(tree.source().find('-', node.child(Field::left)->span.end));
    edits.replace({node.span.begin, minus + (tree.source()[minus + 1] == ' ' ? 2 : 1)}, "torch.logical_not(");
    edits.insert(node.span.end, ")");
  } else if (usage == OldUsage::ScalarIndex && node.is(Kind::subscript) && code.ends_with(".data[0]")) {
    edits.replace({node.span.end - 8, node.span.end}, ".item()");
  } else if (usage == OldUsage::StridedView && callee_name(node) == "view") {
    const std::uint32_t end = node.child(Field::func)->span.end;
    edits.replace({end - 4, end}, "reshape");
  } else if (usage == OldUsage::RealSpectrum && callee_name(node) == "stft" && node.children().size() > 1) {
    const auto last = std::ranges::max(node.children(), {}, [](const Node* part) { return part->span.end; });
    if (last->is(Kind::keyword) || trim(tree.source({last->span.end, node.span.end})) == ")") {
      edits.insert(node.span.begin, "torch.view_as_real(");
      edits.insert(last->span.end, ", return_complex=True");
      edits.insert(node.span.end, ")");
    }
  }
}

bool hides_mode_method(const Node& method) {
  const bool is_train = method.is(Kind::function_def, "train");
  if ((!is_train && !method.is(Kind::function_def, "eval")) || !method.parent()->is(Kind::class_def)) return false;
  const std::vector<const Node*> parameters = method.children(Field::args);
  const auto required =
      std::ranges::count(parameters, nullptr, [](const Node* one) { return one->child(Field::default_value); });
  if (!is_train) return required > 1;
  return parameters.size() == 1 ? method.child(Field::vararg) == nullptr
                                : parameters.size() > 1 && (required > 2 || parameters[1]->text() != "mode");
}

}  // namespace kettlecorn::mine

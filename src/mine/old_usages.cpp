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
    {OldUsage::PaddingMode, "_ConvTransposeNd.__init__() missing 1 required positional argument: 'padding_mode'"},
    {OldUsage::PaddingMode, "_ConvNd.__init__() missing 1 required positional argument: 'padding_mode'"},
    {OldUsage::OutputPadding, "_ConvTransposeNd._output_padding() missing"},
});

void call_method(const Node& object, const std::string& method, syntax::Edits& edits) {
  const bool is_primary =
      object.is(Kind::name) || object.is(Kind::attribute) || object.is(Kind::call) || object.is(Kind::subscript);
  if (!is_primary) edits.insert(object.span.begin, "(");
  edits.insert(object.span.end, (is_primary ? "." : ").") + method + "()");
}

// False if the call's last argument is in brackets of its own, where nothing can follow it.
bool add_keywords(const syntax::Tree& tree, const Node& call, const std::string& keywords, syntax::Edits& edits) {
  const auto last = std::ranges::max(call.children(), {}, [](const Node* part) { return part->span.end; });
  const bool has_room =
      last->field != Field::func &&
      (last->is(Kind::keyword) || std::ranges::count(tree.source({last->span.end, call.span.end}), ')') == 1);
  if (has_room) edits.insert(last->span.end, ", " + keywords);
  return has_room;
}

const Node* mask_of(const syntax::Tree& tree, const Node& call) {
  static const NameSet kTakers = {"masked_fill", "masked_fill_", "masked_scatter", "masked_scatter_", "masked_select"};
  if (!kTakers.contains(callee_name(call)) || !call.child(Field::func)->is(Kind::attribute) ||
      call.child(Field::func)->child(Field::value)->is(Kind::name, "self"))
    return nullptr;
  const std::vector<const Node*> given = call.children(Field::args);
  const std::size_t place = tree.source(*call.child(Field::func)).starts_with("torch.masked_") ? 1 : 0;
  return place < given.size() ? given[place] : syntax::keyword_argument(call, "mask");
}

// PyTorch's constructor would overwrite the attribute, and a parameter may be that of a copy of its class.
bool has_own_padding_mode(const syntax::Tree& tree) {
  return std::ranges::any_of(tree.root().walk(), [](const Node& node) {
    return node.text() == "padding_mode" && (node.stores || node.is(Kind::parameter));
  });
}

// Whether it is sure to be the expression that failed, among those of its top-level statement.
bool is_only_one(const syntax::Tree& tree, const Node& expression) {
  const Node* top = &expression;
  while (!top->parent()->is(Kind::module)) top = top->parent();
  const auto is_alike = [&](const Node& other) {
    return other.is(expression.kind) && tree.source(other) == tree.source(expression);
  };
  return expression.child(Field::right)->is(Kind::compare) || std::ranges::count_if(top->walk(), is_alike) == 1;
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
  if (usage == OldUsage::MaskComplement && node.is(Kind::bin_op, "-") && is_only_one(tree, node)) {
    const Node& left = *node.child(Field::left);
    const Node& right = *node.child(Field::right);
    if (left.is(Kind::integer) || left.is(Kind::real)) call_method(right, "byte", edits);
  } else if (usage == OldUsage::ScalarIndex && node.is(Kind::subscript) && code.ends_with(".data[0]")) {
    edits.replace({node.span.end - 8, node.span.end}, ".item()");
  } else if (usage == OldUsage::StridedView && callee_name(node) == "view") {
    const std::uint32_t end = node.child(Field::func)->span.end;
    edits.replace({end - 4, end}, "reshape");
  } else if (usage == OldUsage::RealSpectrum && callee_name(node) == "stft") {
    if (!add_keywords(tree, node, "return_complex=True", edits)) return;
    edits.insert(node.span.begin, "torch.view_as_real(");
    edits.insert(node.span.end, ")");
  } else if (usage == OldUsage::PaddingMode && callee_name(node) == "__init__" && !has_own_padding_mode(tree)) {
    add_keywords(tree, node, R"(padding_mode="zeros")", edits);
  } else if (usage == OldUsage::OutputPadding && code.starts_with("self._output_padding(")) {
    const bool has_sizes = node.children().size() > 3;
    const std::string sizes =
        has_sizes ? "" : "stride=self.stride, padding=self.padding, kernel_size=self.kernel_size, ";
    add_keywords(tree, node, sizes + "num_spatial_dims=len(self.kernel_size)", edits);
  }
}

void update_version_check(const Repository& repository, const Unit& unit, const Node& call, syntax::Edits& edits) {
  const Node* digits = callee_name(call) == "float" ? call.child(Field::args) : nullptr;
  if (digits != nullptr && call.parent()->is(Kind::compare) && digits->is(Kind::subscript) &&
      repository.resolve(unit, *digits->child(Field::value)).path == "torchvision.__version__")
    edits.replace(digits->span, R"("inf")");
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

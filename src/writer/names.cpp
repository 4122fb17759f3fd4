#include "writer/names.hpp"

#include <algorithm>
#include <cctype>

#include "util/text.hpp"

namespace kettlecorn::writer {

using syntax::Field;
using syntax::Kind;

std::string snake_case(std::string_view name) {
  const auto is_upper = [&](size_t i) {
    return i < name.size() && std::isupper(static_cast<unsigned char>(name[i])) != 0;
  };
  const auto is_lower = [&](size_t i) {
    return i < name.size() && std::islower(static_cast<unsigned char>(name[i])) != 0;
  };
  std::string text;
  for (size_t i = 0; i < name.size(); ++i) {
    const bool stands_alone = i + 1 == name.size() || (is_upper(i + 1) && is_lower(i + 2));  // as the T of "ViTBlock"
    if (i > 0 && is_upper(i) && !stands_alone && (is_lower(i - 1) || (is_upper(i - 1) && is_lower(i + 1)))) text += '_';
    text += name[i];
  }
  return to_lower(text);
}

std::string upper_case(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char letter) { return std::toupper(letter); });
  return text;
}

std::string plain_name(std::string_view name) {
  const size_t last = name.find_last_not_of("_0123456789");
  if (last == std::string_view::npos) return {};
  const size_t first = name.find_first_not_of("_0123456789");
  return std::string(name.substr(first, last + 1 - first));
}

std::string name_of(const Trace& trace, const syntax::Node& expression) {
  if (expression.is(Kind::name)) return plain_name(expression.text());
  if (expression.is(Kind::subscript)) return name_of(trace, *expression.child(Field::value));
  if (expression.is(Kind::attribute)) {
    const bool is_view = all_are(trace.values(*expression.child(Field::value)), ValueKind::Tensor);
    if (expression.text() == "shape") return "size";
    return is_view ? name_of(trace, *expression.child(Field::value)) : plain_name(expression.text());
  }
  if (!expression.is(Kind::call) || !all_are(trace.values(expression), ValueKind::Tensor)) return {};
  const syntax::Node& callee = *expression.child(Field::func);
  if (all_are(trace.values(callee), ValueKind::Method)) return name_of(trace, callee);
  const syntax::Node* first = expression.child(Field::args);
  return first != nullptr && all_are(trace.values(callee), ValueKind::Function) ? name_of(trace, *first) : "";
}

std::string layer_name(const std::string& class_name) {
  for (const char* word : {"Conv", "Norm", "Pool", "Embedding", "Upsample", "Loss", "Softmax"}) {
    if (contains(class_name, word)) return to_lower(word);
  }
  return class_name == "Linear" ? "layer" : "activation";
}

}  // namespace kettlecorn::writer

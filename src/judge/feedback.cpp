#include "judge/feedback.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "util/text.hpp"

namespace kettlecorn {
namespace {

std::string place_of(const KernelStore& store) {
  return fmt::format("on line {}{}, in the kernel `{}`", store.line,
                     store.file.empty() ? "" : " of " + shorten(store.file, 100), shorten(store.kernel, 100));
}

}  // namespace

std::string describe_stores(const std::vector<KernelStore>& stores, bool by_element) {
  if (stores.empty()) return "";
  if (!by_element) return stores.size() == 1 ? ". That output is stored " + place_of(stores.front()) : "";
  const auto chosen = std::ranges::find_if(stores, &KernelStore::chosen);
  if (chosen != stores.end()) return ". The worst element was stored " + place_of(*chosen);
  return ". No kernel stored the worst element: check that the grid and the masks cover it";
}

std::string describe_writer(const Trace& trace, size_t output) {
  const std::vector<const Trace::Event*> writers = trace.writers_of(output);
  if (writers.empty() || writers.back()->line <= 0) return "";
  const Trace::Event& writer = *writers.back();
  const bool named = writer.kind == Trace::Event::Kind::Kernel || writer.kind == Trace::Event::Kind::Operator;
  return fmt::format(". It was last written {}on line {}", named ? "by `" + writer.call.name + "` " : "", writer.line);
}

std::string describe_unused_weights(const Binding& binding, const Trace& trace) {
  std::string text;
  std::vector<std::string> unbound;
  for (const Weight& weight : binding.unbound) {
    if (weight.is_float()) unbound.push_back(weight.name);
  }
  if (!unbound.empty()) {
    text += ". Your model has no tensor that could be bound to the reference's " + quoted_list(unbound) +
            ": keep one of the same name and shape";
  }
  std::vector<std::string> unread;
  for (const auto& [weight, target, changes] : binding.pairs) {
    if (changes && weight.is_float() && !trace.reads_weight(target)) unread.push_back(target);
  }
  if (!unread.empty()) {
    text += ". `forward` never reads " + quoted_list(unread) +
            ", which the judge changes after `__init__`: do not ignore a weight, or fold it in there";
  }
  return text;
}

std::string quoted_list(const std::vector<std::string>& names) {
  constexpr size_t kShown = 4;
  std::vector<std::string> shown;
  for (size_t i = 0; i < std::min(names.size(), kShown); ++i) shown.push_back("`" + shorten(names[i], 100) + "`");
  return join(shown, ", ") + (names.size() > kShown ? fmt::format(" and {} more", names.size() - kShown) : "");
}

}  // namespace kettlecorn

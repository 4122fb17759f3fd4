// Programs that write the same memory, and memory that is not what a kernel takes it for.
#include <algorithm>

#include "mistakes/finder.hpp"
#include "syntax/edits.hpp"

namespace kettlecorn::mistakes {
namespace {

void load_and_store_for_atomic(Finder& f) {
  for (const Node* atomic : f.kernel_calls({"tl.atomic_add"})) {
    const Node* mask = syntax::keyword_argument(*atomic, "mask");
    const std::string wrong =
        fmt::format("tl.store({0}, tl.load({0}{2}) + {1}{2})", f.text(*argument(*atomic, 0)),
                    f.operand_text(*argument(*atomic, 1)), mask == nullptr ? "" : ", mask=" + f.text(*mask));
    f.add(*atomic, {{atomic->span, wrong}},
          "I added to `{}` with a load and a store. Other lanes and programs add to the same elements in between, and "
          "their parts are lost. `tl.atomic_add` keeps them all.",
          tensor_of(*argument(*atomic, 0)));
  }
}

// The store's offsets, written out without the part that tells programs apart.
void shared_destination(Finder& f) {
  for (const Node* store : f.kernel_calls({"tl.store"})) {
    const Node& address = *argument(*store, 0);
    if (!address.is(Kind::bin_op, "+")) continue;
    const Node& place = left(address).is(Kind::name) ? right(address) : address;
    const Node& offsets = value_of(place);
    for (const Node& name : offsets.walk()) {
      if (!name.is(Kind::name) || !name.parent()->is(Kind::bin_op, "*") || name.field != Field::left) continue;
      const Node& index = value_of(name);
      const Node& sum = *name.parent()->parent();
      syntax::Edits edits(f.pair.candidate);
      if (index.is(Kind::bin_op, "+") && left(index).is(Kind::bin_op, "*") && is_block_size(right(left(index)))) {
        edits.replace(name.span, f.text(right(index)));
      } else if (&index != &name && is_index(index) && bound_of(name) == nullptr && sum.is(Kind::bin_op, "+") &&
                 name.parent()->field == Field::left) {
        edits.replace(sum.span, f.operand_text(right(sum)));
      } else {
        continue;
      }
      f.add(*store, {{place.span, edits.apply(offsets.span)}},
            "the store's offsets left out the program's own `{}`, so several programs wrote the same elements of `{}`. "
            "With it, each has its own.",
            name.text(), tensor_of(address));
    }
  }
}

// Whether some function hands the launcher its own parameter first. A value in between may well be overwritten.
bool gets_an_input(const Finder& f, const Node& launcher) {
  return std::ranges::any_of(f.pair.candidate.root().walk(), [&](const Node& call) {
    const Node* first = callee(call) == launcher.text() ? argument(call, 0) : nullptr;
    return first != nullptr && first->is(Kind::name) && assignment_of(*first) == nullptr;
  });
}

void input_as_output(Finder& f) {
  for (const Node* method : f.in_launchers(Kind::attribute, "new_empty")) {
    const Node& call = *method->parent();
    const std::string input = f.text(*method->child(Field::value));
    if (target_of(call).empty() || f.text(call) != fmt::format("{0}.new_empty({0}.shape)", input)) continue;
    if (!gets_an_input(f, Finder::function_of(call))) continue;
    f.add(call, {{call.span, input}},
          "I wrote the result over `{}`, which its caller still owns. I allocate a new tensor for it.", input);
  }
}

void sums_not_cleared(Finder& f) {
  for (const Node* method : f.in_launchers(Kind::attribute, "new_zeros")) {
    f.add(*method, {{method->span, f.text(*method->child(Field::value)) + ".new_empty"}},
          "the kernel adds to `{}`, which `new_empty` leaves full of old values. It must start from `new_zeros`.",
          target_of(*method->parent()));
  }
}

}  // namespace

Kinds race_kinds() {
  return {{"load_and_store_for_atomic", kWrongPlaces, load_and_store_for_atomic},
          {"shared_destination", kWrongPlaces, shared_destination},
          {"input_as_output", {Reason::InputChanged, Reason::Values}, input_as_output},
          {"sums_not_cleared", kWrongPlaces, sums_not_cleared}};
}

}  // namespace kettlecorn::mistakes

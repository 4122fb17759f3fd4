#include "dataset/sketch.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "util/hash_values.hpp"

namespace kettlecorn {
namespace {

using syntax::Field;
using syntax::Kind;
using syntax::Node;

constexpr size_t kRunLength = 6;

class Tokenizer {
 public:
  explicit Tokenizer(const Node& root) {
    for (const Node& node : root.walk()) {
      if (node.is(Kind::alias)) imported_[syntax::bound_name(node)] = node.text();
      const bool defines = node.is(Kind::function_def) || node.is(Kind::class_def) || node.is(Kind::parameter);
      if (defines || (node.is(Kind::name) && node.stores)) chosen_.insert(node.text());
    }
  }

  std::vector<uint64_t> tokens(const Node& definition) const {
    std::vector<uint64_t> tokens;
    const std::span<const Node> nodes = definition.walk();
    for (size_t index = 0; index < nodes.size();) {
      const Node& node = nodes[index];
      if (is_decoration(node)) {
        index += node.walk().size();
      } else if (const auto library = library_name(node)) {
        tokens.push_back(hash64(*library));
        index += node.walk().size();
      } else {
        const Kind kind = node.is(Kind::real) ? Kind::integer : node.is(Kind::ann_assign) ? Kind::assign : node.kind;
        tokens.push_back(hash64(text_of(node), static_cast<uint64_t>(kind) + 1));
        ++index;
      }
    }
    return tokens;
  }

 private:
  static bool is_decoration(const Node& node) {
    if (node.field == Field::annotation || node.field == Field::returns) return true;
    if (node.is(Kind::import_stmt) || node.is(Kind::import_from)) return true;
    if (node.is(Kind::expr_stmt)) return node.child(Field::value)->is(Kind::string);
    return node.field == Field::args && node.parent()->is(Kind::call) &&
           node.parent()->child(Field::func)->is(Kind::name, "super");
  }

  // "Linear" for `nn.Linear`, for `torch.nn.Linear` and for a name imported as that.
  std::optional<std::string_view> library_name(const Node& node) const {
    const Node* root = &node;
    while (root->is(Kind::attribute)) root = root->child(Field::value);
    if (!root->is(Kind::name) || !imported_.contains(root->text())) return std::nullopt;
    return root == &node ? imported_.at(node.text()) : std::string_view(node.text());
  }

  static bool is_own_attribute(const Node& attribute) {
    const Node* owner = attribute.child(Field::value);
    for (const Node* scope = attribute.parent(); scope != nullptr; scope = scope->parent()) {
      if (!scope->is(Kind::function_def) || !scope->parent()->is(Kind::class_def)) continue;
      const Node* self = scope->child(Field::args);
      return self != nullptr && owner->is(Kind::name, self->text());
    }
    return false;
  }

  std::string_view text_of(const Node& node) const {
    static const std::set<Kind> operators = {Kind::aug_assign, Kind::bool_op, Kind::bin_op, Kind::unary_op,
                                             Kind::compare};
    const bool kept = operators.contains(node.kind) || (node.is(Kind::name) && !chosen_.contains(node.text())) ||
                      (node.is(Kind::attribute) && !is_own_attribute(node));
    return kept ? std::string_view(node.text()) : std::string_view();
  }

  std::map<std::string_view, std::string_view> imported_;
  std::set<std::string_view> chosen_;
};

std::set<uint64_t> runs_of(const syntax::Tree& tree) {
  const Tokenizer tokenizer(tree.root());
  std::set<uint64_t> runs;
  for (const Node* statement : tree.statements()) {
    if (!statement->is(Kind::class_def) && !statement->is(Kind::function_def)) continue;
    if (statement->text() == "get_inputs" || statement->text() == "get_init_inputs") continue;
    // The padding puts the last token in as many runs as any other.
    std::vector<uint64_t> tokens = tokenizer.tokens(*statement);
    tokens.resize(tokens.size() + kRunLength - 1);
    for (size_t first = 0; first + kRunLength <= tokens.size(); ++first) {
      runs.insert(hash_values(std::span<const uint64_t>(tokens).subspan(first, kRunLength)));
    }
  }
  return runs;
}

}  // namespace

std::optional<Sketch> sketch_text(const syntax::Tree& tree) {
  const std::set<uint64_t> runs = runs_of(tree);
  if (runs.empty()) return std::nullopt;
  Sketch sketch{};
  for (size_t seed = 0; seed < sketch.size(); ++seed) {
    uint64_t least = UINT64_MAX;
    for (const uint64_t& run : runs) least = std::min(least, hash_values(std::span(&run, 1), seed));
    sketch[seed] = static_cast<uint16_t>(least);
  }
  return sketch;
}

double similarity(const Sketch& first, const Sketch& second) {
  int same = 0;
  for (size_t i = 0; i < first.size(); ++i) same += first[i] == second[i] ? 1 : 0;
  return same / static_cast<double>(first.size());
}

}  // namespace kettlecorn

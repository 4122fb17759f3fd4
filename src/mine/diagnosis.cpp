#include "mine/diagnosis.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <numeric>

#include "util/text.hpp"

namespace kettlecorn::mine {
namespace {

using Stage = Trial::Stage;

struct ErrorPhrases {
  Symptom symptom;
  std::string_view phrases;  // separated by "|", and looked for in "type: message" in lower case with "#" for digits
};

// The first match wins.
constexpr auto kErrorPhrases = std::to_array<ErrorPhrases>({
    {Symptom::MissingField, "namespace' object has no attribute|keyerror: '"},
    {Symptom::Unavailable,
     "modulenotfounderror:|importerror:|nameerror:|nvidia| cuda|.cuda|process group|legacy autograd|abstract class"},
    {Symptom::TooLarge, "toolarge:|can't allocate memory|memoryerror:"},
    {Symptom::ReturnsInputs, "idleforward:"},
    {Symptom::BadValues,
     "not finite|should be between # and #|non-negative|be positive|satisfy the constraint|either `inf`, `nan`"},
    {Symptom::MissingArgument, "required positional argument|required keyword-only argument"},
    {Symptom::UnexpectedArgument, "unexpected keyword argument|multiple values for"},
    {Symptom::WantsMapping, "must be a mapping|no attribute 'items'|no attribute 'keys'|no attribute 'get'"},
    {Symptom::WantsValue, "nonetype"},
    {Symptom::WantsLengths, "`lengths`|'lengths'|len(lengths)|length of all samples|longest sequence"},
    {Symptom::WantsList,
     "concatenate list (not \"tuple\")|concatenate tuple (not \"list\")|'tuple' object does not support|"
     "'tuple' object has no attribute 'append'|'tuple' object has no attribute 'insert'"},
    {Symptom::WantsNumber,
     "boolean value of tensor|only integer tensors|only one element tensors|cannot be converted to scalar|not "
     "tensor|element of type tensor|only supports #-dimension value"},
    {Symptom::WantsCallable, "object is not callable|is not a module subclass"},
    {Symptom::WantsSequence,
     "not iterable|not subscriptable|has no len()|non-iterable|must be an iterable|with an iterable|tuple of tensors"},
    {Symptom::WantsScalar,
     "'tuple' and|'list' and|and 'tuple'|and 'list'|'tuple' object|'list' object|but got tuple|but got list|got "
     "(list|got (tuple|not list|not tuple"},
    {Symptom::WantsIntegers,
     "long, int|must be an integral|scalar type long|must be long|dtype int##|index "
     "tensor|longtensor"},
    {Symptom::WantsBooleans, "boolean|be bool|integer and bool|bitwise_"},
    {Symptom::WantsFloats,
     "with a bool tensor is not|not implemented for 'bool'|long and float|floating point|not implemented for "
     "'long'|long int != float|type (long"},
    {Symptom::IndexOutOfRange,
     "index out of range in self|is out of bounds|out of data bounds|class values must be smaller"},
    {Symptom::TooSmall,
     "kernel size can't be greater|too small|more than # spatial|padding size should be less|greater than #"},
    {Symptom::WrongRank,
     "values to unpack|dimension out of range|wrong shape|too many indices|index out of range|#d input|"
     "#d tensor|#-d |#d or |number of dimensions|must be a matrix|dimensional input|number of dims|dimension specified "
     "as"},
    {Symptom::NotDivisible, "divisible|can't divide|is invalid for input|multiple of"},
});

// Two sizes that should have been equal, as positions among the integers after a phrase.
struct MismatchPhrase {
  std::string_view phrase;
  int first;
  int second;
};

constexpr auto kMismatchPhrases = std::to_array<MismatchPhrase>({
    {"shapes cannot be multiplied", 1, 2},
    {"] to have", 1, 0},
    {"running_mean should contain", 0, 1},
    {"the size of tensor a", 0, 1},
    {"the expanded size of the tensor", 1, 0},
    {". expected size", 1, 0},
    {"shape mismatch, ", 0, 1},
    {"expected weight to be a vector", 2, 0},
    {"batch2 tensor to be", 1, 3},
    {"batch2 tensor to be", 0, 2},
    {"has size", 0, 2},
    {"must be equal to input_size", 1, 0},
});

Shape integers_in(std::string_view text) {
  Shape numbers;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (std::isdigit(static_cast<unsigned char>(text[at])) == 0) continue;
    const std::size_t end = std::min(text.find_first_not_of("0123456789", at), text.size());
    const std::int64_t number =
        std::strtoll(std::string(text.substr(at, std::min<std::size_t>(end - at, 9))).c_str(), nullptr, 10);
    numbers.push_back(at > 0 && text[at - 1] == '-' ? -number : number);
    at = end;
  }
  return numbers;
}

Shape integers_after(const std::string& text, std::string_view phrase) {
  const std::size_t at = text.find(phrase);
  return at == std::string::npos ? Shape() : integers_in(std::string_view(text).substr(at + phrase.size()));
}

bool compares_rank(const Comparison& comparison) {
  const std::string& text = comparison.text;
  return contains(text, ".dim()") || contains(text, ".ndim") || contains(text, ".shape)") || contains(text, ".size())");
}

void add_mismatches(const Comparison& comparison, std::vector<std::pair<std::int64_t, std::int64_t>>& found) {
  const auto& [text, relation, left, right] = comparison;
  for (std::size_t index = 0; index < right.size() && !left.empty() && !compares_rank(comparison); ++index) {
    const std::int64_t met = left[std::min(index, left.size() - 1)];
    const std::int64_t other = right[index];
    if (relation == "%" && other > 0) found.emplace_back(met, (met + other - 1) / other * other);
    if (relation == "%" && met % std::max(other, 1L) != 0) found.emplace_back(other, std::gcd(met, other));
    if (relation != "%") found.emplace_back(met, other + (relation == ">" ? 1 : 0) - (relation == "<" ? 1 : 0));
  }
}

std::vector<std::pair<std::int64_t, std::int64_t>> mismatches_in(const std::string& text, const Trial& trial) {
  std::vector<std::pair<std::int64_t, std::int64_t>> found;
  for (const MismatchPhrase& mismatch : kMismatchPhrases) {
    const Shape numbers = integers_after(text, mismatch.phrase);
    if (std::ssize(numbers) > std::max(mismatch.first, mismatch.second))
      found.emplace_back(numbers[mismatch.first], numbers[mismatch.second]);
  }
  if (const Shape shape = integers_after(text, "normalized_shape=");
      !shape.empty() && !trial.operands.empty() && !trial.operands[0].shape.empty()) {
    found.emplace_back(trial.operands[0].shape.back(), shape.front());
  }
  if (const Shape sizes = integers_after(text, "shape '["); sizes.size() > 1) {
    double wanted = 1;
    for (const std::int64_t size : std::span(sizes).first(sizes.size() - 1))
      wanted *= static_cast<double>(std::abs(size));
    if (wanted < 1e9) found.emplace_back(sizes.back(), static_cast<std::int64_t>(wanted));
  }
  // "Expected hidden size (2, 5, 68), got [2, 48, 68]"
  if (const Shape sizes = integers_after(text, " size ("); found.empty() && sizes.size() % 2 == 0) {
    for (std::size_t index = 0; index < sizes.size() / 2; ++index)
      found.emplace_back(sizes[index], sizes[index + (sizes.size() / 2)]);
  }
  for (const Comparison& comparison : trial.line.comparisons) add_mismatches(comparison, found);
  if (const auto pair = unequal_operands(trial);
      pair && found.empty() && !integers_in(trial.message).empty() && !contains(text, "dtype")) {
    for (std::size_t axis = 0; axis < pair->first.size(); ++axis)
      found.emplace_back(pair->first[axis], pair->second[axis]);
  }
  // A repository's own assertions mostly name only the two sizes.
  if (const Shape numbers = integers_in(text); found.empty() && numbers.size() >= 2 && numbers.size() <= 4) {
    found.emplace_back(numbers.front(), numbers[numbers.size() / 2]);
  }
  std::erase_if(found,
                [](const auto& pair) { return pair.first == pair.second || pair.first <= 0 || pair.second <= 0; });
  return found;
}

std::vector<std::string> quoted_words(std::string_view text) {
  std::vector<std::string> words;
  const std::vector<std::string_view> parts = split(text, '\'');
  for (std::size_t index = 1; index + 1 < parts.size(); index += 2) words.emplace_back(parts[index]);
  return words;
}

// The innermost statement at a line, and the conditions under which it runs.
std::vector<const Node*> code_at(const syntax::Tree& tree, int line) {
  const Node* statement = nullptr;
  for (const Node& node : tree.root().walk()) {
    if (node.line == line && node.parent() != nullptr) statement = &node;
  }
  const auto is_statement = [](const Node& node) { return node.kind > Kind::module && node.kind <= Kind::pass_stmt; };
  if (statement == nullptr) return {};
  while (statement->parent() != nullptr && !is_statement(*statement)) statement = statement->parent();
  std::vector<const Node*> code;
  if (statement->child(Field::body) == nullptr) code.push_back(statement);
  for (const Node* outer = statement; outer != nullptr && !outer->is(Kind::function_def); outer = outer->parent()) {
    if (outer->is(Kind::if_stmt)) code.push_back(outer->child(Field::test));
    if (outer->is(Kind::for_stmt)) code.push_back(outer->child(Field::iter));
  }
  return code;
}

void add_names(const Node& code, int distance, std::map<std::string, int>& names) {
  for (const Node& node : code.walk()) {
    if ((!node.is(Kind::name) && !node.is(Kind::attribute) && !node.is(Kind::string)) || node.stores) continue;
    int& known = names.try_emplace(node.text(), distance).first->second;
    known = std::min(known, distance);
  }
}

std::string describe(const Trial& trial) {
  std::string error = shorten(one_line(trial.message), 300);
  if (trial.end || trial.type == "BadOutput" || trial.type == "TooLarge") return error;
  std::string text = error.empty() ? trial.type : trial.type + ": " + error;
  const std::vector<std::string_view> lines = split(trial.slice->source, '\n');
  if (!trial.lines.empty() && trial.lines.back() >= 1 && trial.lines.back() <= std::ssize(lines)) {
    text += fmt::format(" (at `{}`)", shorten(trim(lines[static_cast<std::size_t>(trial.lines.back() - 1)]), 100));
  }
  return text;
}

}  // namespace

std::optional<std::pair<Shape, Shape>> unequal_operands(const Trial& trial) {
  const bool has_weights =
      trial.operation.starts_with("conv") || trial.operation == "linear" || trial.operation.ends_with("_norm");
  if (trial.operation.empty() || has_weights || trial.type == "TypeError") return std::nullopt;
  for (const Operand& other : trial.operands) {
    const Shape& first = trial.operands.front().shape;
    if (other.shape.size() == first.size() && other.shape != first) return std::pair(first, other.shape);
  }
  return std::nullopt;
}

bool Diagnosis::misses_by_one() const {
  return std::ranges::any_of(mismatches, [](const auto& sizes) { return std::abs(sizes.first - sizes.second) == 1; });
}

Diagnosis diagnose(const Trial& trial) {
  const std::string text = to_lower(trial.type + ": " + trial.message);
  Diagnosis diagnosis{.words = quoted_words(trial.message), .mismatches = mismatches_in(text, trial)};
  if (trial.type == "AttributeError") diagnosis.member = trial.name;
  std::string pattern = text;
  std::ranges::replace_if(
      pattern, [](unsigned char letter) { return std::isdigit(letter) != 0; }, '#');
  for (const ErrorPhrases& entry : kErrorPhrases) {
    if (std::ranges::none_of(split(entry.phrases, '|'),
                             [&](std::string_view phrase) { return contains(pattern, phrase); }))
      continue;
    diagnosis.symptom = entry.symptom;
    break;
  }
  if (trial.line.member_of == "dict" && trial.type == "AttributeError") diagnosis.symptom = Symptom::WantsMapping;
  if (contains(text, "namespace' is not iterable")) diagnosis.symptom = Symptom::WantsMapping;
  const auto is_empty = [](const Operand& operand) {
    return operand.shape.size() > 2 && std::ranges::count(operand.shape, 0) > 0;
  };
  if (!trial.operation.empty() && std::ranges::any_of(trial.operands, is_empty)) diagnosis.symptom = Symptom::TooSmall;
  if (diagnosis.symptom == Symptom::MissingField && !diagnosis.words.empty())
    diagnosis.words = {diagnosis.words.back()};
  if (diagnosis.symptom == Symptom::WrongRank) {
    // "expected 3D (unbatched) or 4D (batched) input"
    Shape numbers = integers_after(text, contains(text, "(unbatched) or") ? "(unbatched) or" : "expected");
    if (numbers.empty()) numbers = integers_after(text, "number of dimensions: got");
    if (contains(text, "len(dims) =")) numbers = integers_after(text, "len(dims) =");
    if (!numbers.empty() && numbers.front() > 0) diagnosis.rank = static_cast<std::size_t>(numbers.front());
    diagnosis.mismatches.clear();
  }
  for (const Comparison& comparison : trial.line.comparisons) {
    if (!compares_rank(comparison) || comparison.left == comparison.right) continue;
    diagnosis.symptom = Symptom::WrongRank;
    diagnosis.rank = static_cast<std::size_t>(std::max(comparison.right.front(), 0L));
  }
  diagnosis.view = integers_after(text, "shape '[");
  if (const Shape chunk = integers_after(text, "in chunks of"); !chunk.empty()) diagnosis.view = {chunk.front()};
  if (const Shape sizes = integers_after(text, "with size"); !sizes.empty()) diagnosis.bound = sizes.front();
  return diagnosis;
}

bool needs_gpu(const Trial& trial) {
  // The last is from `get_device()`, which is -1 on the CPU.
  constexpr std::array kPhrases = {"CUDA", "NVIDIA", "torch.cuda.", "Device index must not be negative"};
  return std::ranges::any_of(kPhrases, [&](const char* phrase) { return contains(trial.message, phrase); });
}

std::string failed_import(const Trial& trial) {
  if (trial.type == "ModuleNotFoundError") return trial.name;
  const std::vector<std::string> words = quoted_words(trial.message);
  return trial.type == "ImportError" && words.size() == 2 ? words[1] + "." + words[0] : "";
}

std::map<std::string, int> names_behind_error(const syntax::Tree& slice, const std::vector<int>& lines) {
  constexpr int kRounds = 2;
  std::map<std::string, int> names;
  std::set<const Node*> owners;
  int distance = 0;
  for (auto line = lines.rbegin(); line != lines.rend(); ++line, distance = 1) {
    for (const Node* code : code_at(slice, *line)) {
      add_names(*code, distance, names);
      const Node* owner = code->enclosing(Kind::class_def);
      owners.insert(owner != nullptr ? owner : code->enclosing(Kind::function_def));
    }
  }
  owners.erase(nullptr);
  for (int round = 0; round < kRounds; ++round) {
    const std::map<std::string, int> known = names;
    for (const Node* owner : owners) {
      for (const Node& target : owner->walk()) {
        const auto found = target.stores || target.is(Kind::keyword) ? known.find(target.text()) : known.end();
        const Node* source = target.is(Kind::keyword) ? &target : target.enclosing(Kind::assign);
        if (found == known.end() || source == nullptr) continue;
        add_names(*source->child(Field::value), found->second + 1, names);
        if (const Node* condition = target.enclosing(Kind::if_stmt))
          add_names(*condition->child(Field::test), found->second + 1, names);
      }
    }
  }
  return names;
}

Drop drop_for(const Trial& trial, const Plan& plan) {
  if (trial.end) return {*trial.end, describe(trial)};
  if (contains(trial.message, "attempted relative import")) return {DropReason::UnresolvedImport, describe(trial)};
  if (trial.type == "ImportError") return {DropReason::ImportFailed, describe(trial)};
  if (trial.type == "ModuleNotFoundError" && !trial.name.empty())
    return {DropReason::MissingImport, top_module(trial.name)};
  if (const auto broken = trial.slice->unbound.find(trial.name);
      trial.type == "NameError" && broken != trial.slice->unbound.end()) {
    return {DropReason::UnresolvedImport, broken->second};
  }

  if (needs_gpu(trial)) return {DropReason::NeedsGpu, describe(trial)};
  if (trial.stage == Stage::Load) return {DropReason::ImportFailed, describe(trial)};
  const bool is_abstract =
      contains(trial.message, "abstract class " + trial.slice->names.at(plan.model.definition.node) + " ");
  if (is_abstract || (trial.type == "NotImplementedError" && trial.stage == Stage::Call && trial.steps == 0))
    return {DropReason::NoForward, describe(trial)};
  if (diagnose(trial).symptom == Symptom::TooLarge) return {DropReason::TooLarge, describe(trial)};
  if (trial.stage == Stage::Output) return {DropReason::BadOutput, describe(trial)};
  const std::string model = shorten(python_text(plan.model, trial.slice->names), 300);
  if (trial.stage == Stage::Build)
    return {DropReason::NoArguments, fmt::format("{}; the best try was {}", describe(trial), model)};
  const std::string inputs = shorten(python_text(list(plan.inputs.value_or(Values())), trial.slice->names), 200);
  return {DropReason::NoInputs, fmt::format("{}; the best try was {} on {}", describe(trial), model, inputs)};
}

}  // namespace kettlecorn::mine

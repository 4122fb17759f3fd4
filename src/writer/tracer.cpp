#include "writer/tracer.hpp"

#include <algorithm>
#include <set>

#include "syntax/edits.hpp"
#include "worker/call.hpp"
#include "writer/unwritable.hpp"

namespace kettlecorn::writer {
namespace {

using syntax::Field;
using syntax::Kind;
using syntax::Node;

struct Sizes {
  std::vector<uint32_t> offsets;
  std::vector<std::pair<int64_t, int64_t>> replacements;
  KC_FIELDS(offsets, replacements)
};

KC_CALL(kInputShapes, "writer.trace.input_shapes", std::vector<Shape>(std::string source, ModelCall how));
KC_CALL(kRecord, "writer.trace.record", Recording(std::string source, ModelCall how, Sizes other_sizes));

Unwritable failing_model(const Failure& failure) {
  return Unwritable("a model that fails: " + failure.describe(), failure.accident);
}

constexpr size_t kMostDigits = 9;
constexpr int64_t kLargestDoubled = 64;

bool makes_arguments(const Node& statement) {
  return statement.is(Kind::function_def, "get_inputs") || statement.is(Kind::function_def, "get_init_inputs");
}

// Smaller where it can be, so that the second verdict costs less than the first.
std::vector<int64_t> replacements_for(int64_t size) {
  if (size <= 4) return {size + 1, size * 2};
  std::vector<int64_t> sizes = size % 4 == 0 ? std::vector{size / 4 * 3, size / 2} : std::vector{size + 2};
  if (size <= kLargestDoubled) sizes.push_back(size * 2);
  return sizes;
}

}  // namespace

std::vector<const Node*> size_literals(const syntax::Tree& task) {
  syntax::NameSet read_by_model;
  const std::vector<const Node*> statements = task.statements();
  const auto is_read_by_model = [&](const Node& statement) {
    return std::ranges::any_of(syntax::bound_names(statement),
                               [&](const std::string& name) { return read_by_model.contains(name); });
  };
  for (const Node* statement : statements) {
    if (!statement->is(Kind::assign) && !makes_arguments(*statement)) read_by_model.merge(free_names(*statement));
  }
  std::vector<const Node*> literals;
  for (auto statement = statements.rbegin(); statement != statements.rend(); ++statement) {
    const bool is_global = (*statement)->is(Kind::assign);
    if (is_global && syntax::bound_names(**statement).contains("WORKLOADS")) continue;
    const bool sets_field = is_global && syntax::bound_names(**statement).empty();  // as of a configuration
    if (sets_field || (is_global && is_read_by_model(**statement))) {
      read_by_model.merge(free_names(**statement));
    } else if (is_global || makes_arguments(**statement)) {
      for (const Node& node : (*statement)->walk()) {
        const bool is_size = node.is(Kind::integer) && node.text().size() <= kMostDigits && std::stoll(node.text()) > 1;
        const bool is_operand = node.parent()->is(Kind::bin_op) || node.parent()->is(Kind::unary_op);
        if (is_size && !is_operand && node.field != Field::slice) literals.push_back(&node);
      }
    }
  }
  return literals;
}

std::string with_sizes(const syntax::Tree& task, const OtherSizes& sizes) {
  syntax::Edits edits(task);
  for (const Node* literal : size_literals(task)) {
    if (const auto found = sizes.find(std::stoll(literal->text())); found != sizes.end()) {
      edits.replace(literal->span, std::to_string(found->second));
    }
  }
  return edits.apply();
}

Tracer::Tracer(Worker worker, Parser& parser, ModelCall call, double seconds)
    : worker_(std::move(worker)),
      parser_(&parser),
      call_(std::move(call)),
      deadline_(std::chrono::steady_clock::now() + std::chrono::milliseconds(static_cast<int64_t>(seconds * 1000))) {}

double Tracer::seconds_left() const {
  return std::max(0.001, std::chrono::duration<double>(deadline_ - std::chrono::steady_clock::now()).count());
}

std::optional<std::vector<Shape>> Tracer::input_shapes(const std::string& source) {
  auto reply = worker_.call(kInputShapes, {source, call_}, seconds_left());
  if (!reply.failure) return std::move(reply).value();
  if (!worker_.alive()) throw failing_model(*reply.failure);
  return std::nullopt;
}

Trace Tracer::trace(const std::string& source, const OtherSizes& sizes) {
  syntax::Tree task = parser_->parse_valid(source);
  Sizes other = {.replacements = {sizes.begin(), sizes.end()}};
  for (const Node* literal : size_literals(task)) other.offsets.push_back(literal->span.begin);
  auto reply = worker_.call(kRecord, {task.source(), call_, other}, seconds_left());
  if (reply.failure) throw failing_model(*reply.failure);
  return {std::move(task), std::move(reply).value(), call_.backward};
}

Resizing find_other_sizes(const syntax::Tree& task, Tracer& tracer) {
  std::set<int64_t> sizes;
  for (const Node* literal : size_literals(task)) sizes.insert(std::stoll(literal->text()));
  std::optional<std::vector<Shape>> latest;
  const auto runs = [&](const OtherSizes& trial) {
    const auto shapes = tracer.input_shapes(with_sizes(task, trial));
    if (shapes) latest = shapes;
    return shapes.has_value();
  };
  OtherSizes found;
  for (const int64_t size : sizes) found[size] = replacements_for(size).front();
  if (found.empty() || runs(found)) return {found, latest};
  found.clear();
  for (const int64_t size : sizes) {
    for (const int64_t replacement : replacements_for(size)) {
      found[size] = replacement;
      if (runs(found)) break;
      found.erase(size);
    }
  }
  return {found, latest};
}

}  // namespace kettlecorn::writer

// Writes a call of an nn.Sequential as calls of its layers, with a loop wherever they repeat.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "util/text.hpp"
#include "writer/certainty.hpp"
#include "writer/layers.hpp"
#include "writer/source_edits.hpp"
#include "writer/unwritable.hpp"

namespace kettlecorn::writer {
namespace {

using syntax::Field;
using syntax::Kind;
using syntax::Node;
using Layers = std::vector<std::string>;  // equal for layers that need the same kernel

constexpr int kLongestPeriod = 8;

struct Run {
  int begin = 0;
  int period = 1;
  int count = 1;

  int end() const { return begin + period * count; }
};

Layers layers_of(const Trace& trace, const Value& sequential) {
  Layers layers;
  for (const size_t index : sequential.items) {
    const Value& layer = trace.value(index);
    const auto bias = layer.attributes.find("bias");
    const bool has_bias = bias != layer.attributes.end() && trace.value(bias->second).kind == ValueKind::Tensor;
    layers.push_back(layer.kind == ValueKind::Layer ? layer.text + (has_bias ? " with bias" : "") : "");
  }
  return layers;
}

// A loop starts where a kernel does, so that it separates no product from its activation.
bool starts_kernel(const std::string& layer) {
  static const std::vector<std::string> words = {"Conv", "Linear", "Pad", "Upsampl", "Sequential"};
  return layer.empty() || std::ranges::any_of(words, [&](const std::string& word) { return contains(layer, word); });
}

std::vector<Run> runs_in(const Layers& layers, int shortest) {
  const int size = static_cast<int>(layers.size());
  std::vector<Run> runs;
  for (int begin = 0; begin < size; begin = runs.back().end()) {
    Run best = {begin};
    for (int period = 1; period <= kLongestPeriod && starts_kernel(layers[begin]); ++period) {
      int end = begin + period;
      while (end < size && layers[end] == layers[end - period]) ++end;
      Run run = {begin, period, (end - begin) / period};
      if (run.count > 1 && run.end() < size && !starts_kernel(layers[run.end()]) && period == 1) --run.count;
      if (run.count > 1 && run.end() - begin >= shortest && run.end() > best.end()) best = run;
    }
    runs.push_back(best);
  }
  return runs;
}

// Whether `other` is `layers` with fewer repeats of the run.
bool differs_only_in(const Run& run, const Layers& layers, const Layers& other) {
  const int removed = static_cast<int>(layers.size() - other.size());
  if (removed % run.period != 0 || removed > run.end() - run.begin) return false;
  Layers shorter = layers;
  shorter.erase(shorter.begin() + run.begin, shorter.begin() + run.begin + removed);
  return shorter == other;
}

std::string free_name(const Node& place, const std::vector<std::string>& choices) {
  const Node* function = place.enclosing(Kind::function_def);
  for (const std::string& name : choices) {
    const auto is_it = [&](const Node& node) { return node.is(Kind::name, name) || node.is(Kind::parameter, name); };
    if (std::ranges::none_of(function->walk(), is_it)) return name;
  }
  throw Unwritable("so many nn.Sequential in one function");
}

class Unroller {
 public:
  Unroller(SourceEdits& edits, const Node& call)
      : edits_(edits),
        call_(call),
        statement_(statement_of(call)),
        callee_(layer_text(edits, *call.child(Field::func))) {
    for (const Value* sequential : edits.trace.values(*call.child(Field::func)))
      seen_.push_back(layers_of(edits.trace, *sequential));
    layers_ = std::ranges::max(seen_, {}, [](const Layers& layers) { return layers.size(); });
    is_certain_ = uncertain_parameters(edits.trace, *call.child(Field::func)) == std::vector<std::string>{};
    value_ = edits.text(*call.child(Field::args));
  }

  void run() {
    const bool is_simple = statement_.is(Kind::assign) || statement_.is(Kind::return_stmt) ||
                           statement_.is(Kind::expr_stmt) || statement_.is(Kind::aug_assign);
    if (!is_simple || is_lazy(call_, statement_) || !starts_its_line(edits_.trace.task(), statement_)) return nest();
    choose_variable();
    const std::vector<Run> runs = runs_in(layers_, is_certain_ ? 6 : 2);
    const Run* open = nullptr;  // the run whose length follows the constructor's arguments
    for (const Run& run : runs) {
      const bool explains =
          std::ranges::all_of(seen_, [&](const Layers& other) { return differs_only_in(run, layers_, other); });
      if (run.count > 1 && explains && (open == nullptr || run.count >= open->count)) open = &run;
    }
    if (open == nullptr && !all_alike()) {
      const std::string layer = free_name(call_, {"layer", "module", "stage", "part"});
      open_loop(layer, callee_);
      lines_.push_back(fmt::format("    {0} = {1}({0})", variable_, layer));
    } else {
      check_length(open);
      for (const Run& run : runs) add(run, open);
    }
    const std::string last = edits_.text({statement_.span.begin, call_.span.begin}) + value_ +
                             edits_.text({call_.span.end, statement_.span.end});
    if (last != variable_ + " = " + variable_) lines_.push_back(last);
    edits_.replace_statement(statement_, lines_);
  }

 private:
  int size() const { return static_cast<int>(layers_.size()); }
  bool all_alike() const { return std::ranges::count(seen_, layers_) == std::ssize(seen_); }

  void nest() {
    if (!all_alike()) throw Unwritable("an nn.Sequential whose layers vary, inside an expression");
    for (int i = 0; i < size(); ++i) value_ = fmt::format("{}[{}]({})", callee_, i, value_);
    edits_.replace(call_.span, is_certain_
                                   ? value_
                                   : fmt::format("({} if len({}) == {} else NotImplemented)", value_, callee_, size()));
  }

  void choose_variable() {
    const Node* own = statement_.is(Kind::return_stmt) ? call_.child(Field::args) : statement_.child(Field::targets);
    const bool may_reuse = call_.parent() == &statement_ && own != nullptr && own->is(Kind::name);
    variable_ = may_reuse
                    ? own->text()
                    : free_name(call_, {"hidden", "out", "branch", "features", "inner", "result", "state", "stream"});
  }

  void check_length(const Run* open) {
    if (is_certain_) return;
    if (open == nullptr) return lines_.push_back(fmt::format("assert len({}) == {}", callee_, size()));
    std::vector<std::string> checks;
    const int fixed = size() - open->period * open->count;
    if (open->begin > 0 && open->end() < size()) checks.push_back(fmt::format("len({}) >= {}", callee_, fixed));
    if (open->period > 1)
      checks.push_back(fmt::format("len({}) % {} == {}", callee_, open->period, fixed % open->period));
    if (!checks.empty()) lines_.push_back("assert " + join(checks, " and "));
  }

  void store_value() {
    if (value_ != variable_) lines_.push_back(variable_ + " = " + std::exchange(value_, variable_));
  }

  void open_loop(const std::string& variable, const std::string& items) {
    store_value();
    lines_.push_back(fmt::format("for {} in {}:", variable, items));
  }

  // Layers after the open run are counted from the end.
  void add(const Run& run, const Run* open) {
    const int shift = open != nullptr && run.begin > open->begin && !is_certain_ ? size() : 0;
    if (run.count == 1) {
      if (run.begin > 0) store_value();
      value_ = fmt::format("{}[{}]({})", callee_, run.begin - shift, value_);
      return;
    }
    std::string end = std::to_string(run.end() - shift);
    if (&run == open)
      end = fmt::format("len({}){}", callee_, run.end() == size() ? "" : fmt::format(" - {}", size() - run.end()));
    const std::string index = free_name(call_, {"i", "j", "index", "at", "first"});
    open_loop(index, fmt::format("range({}, {}{})", run.begin - shift, end,
                                 run.period == 1 ? "" : fmt::format(", {}", run.period)));
    for (int i = 0; i < run.period; ++i) {
      lines_.push_back(
          fmt::format("    {0} = {1}[{2}{3}]({0})", variable_, callee_, index, i == 0 ? "" : fmt::format(" + {}", i)));
    }
  }

  SourceEdits& edits_;
  const Node& call_;
  const Node& statement_;
  std::string callee_;
  std::vector<Layers> seen_;
  Layers layers_;  // the longest that was seen
  bool is_certain_ = false;
  std::string variable_;
  std::string value_;  // the result so far
  std::vector<std::string> lines_;
};

}  // namespace

void unroll_sequential(SourceEdits& edits, const Node& call) {
  const bool makes_it = std::ranges::any_of(call.child(Field::func)->walk(), [](const Node& node) {
    return node.is(Kind::call) && !node.child(Field::func)->is(Kind::name, "super");
  });
  if (makes_it || call.children().size() != 2 || call.child(Field::args) == nullptr ||
      call.child(Field::args)->is(Kind::starred)) {
    throw Unwritable("this way of calling an nn.Sequential");
  }
  Unroller(edits, call).run();
}

}  // namespace kettlecorn::writer

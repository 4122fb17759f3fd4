#include "writer/writer.hpp"

#include <algorithm>

#include "util/hash.hpp"
#include "worker/pool.hpp"
#include "writer/candidate_file.hpp"
#include "writer/rewriter.hpp"
#include "writer/tracer.hpp"
#include "writer/unwritable.hpp"

namespace kettlecorn {
namespace {

using namespace writer;

// Each round changes the task and traces it again. Most tasks need one or two.
constexpr int kMostRounds = 12;

int64_t batch_of(const std::optional<std::vector<writer::Shape>>& inputs) {
  return inputs && !inputs->empty() && !inputs->front().empty() ? inputs->front().front() : 0;
}

}  // namespace

struct Writer::Shared {
  Pool pool;
  Parser& parser;
  Precision precision;
  Mode mode;
  OperatorTable table;

  Written write(const Task& task, double timeout_seconds, const Style& style) {
    auto parsed = parser.parse(task.source());
    if (const auto* error = std::get_if<syntax::SyntaxError>(&parsed))
      throw Unwritable("a syntax error: " + error->message);
    const auto& original = std::get<syntax::Tree>(parsed);
    Tracer tracer(pool.spawn(), parser, task.entry_point(), precision, mode, timeout_seconds);
    const auto inputs = tracer.input_shapes(original.source());
    const Resizing other = inputs ? find_other_sizes(original, tracer) : Resizing{};
    Written written = {.other_task = other.sizes.empty() ? "" : with_sizes(original, other.sizes),
                       .has_other_batch = !other.sizes.empty() && batch_of(other.input_shapes) != batch_of(inputs)};
    std::string source = with_imports(original);
    for (int round = 0; round < kMostRounds; ++round) {
      const Trace trace = tracer.trace(source, other.sizes);
      if (round == 0) {
        require_own_classes(trace, task.entry_point());
        for (const std::string& name : trace.operators()) written.ops.push_back("aten." + name);
      }
      SourceEdits first(trace);
      simplify(first, table);
      Launchers launchers(names_in(trace.task()), style);
      syntax::Edits calls(trace.task());
      if (first.empty()) rewrite(table, first, launchers, calls);
      if (!first.empty()) {
        source = first.apply();
        continue;
      }
      if (launchers.empty()) throw Unwritable("a task that computes nothing from its inputs");
      remove_unused_methods(trace, calls);
      written.triton_code = candidate_file(calls.apply(), task.entry_point(), launchers.text(), parser);
      for (const Family family : launchers.families()) written.families.emplace_back(kFamilies.of(family));
      written.uses_tensor_cores = std::ranges::any_of(
          launchers.families(), [](Family family) { return family >= Family::Product && family != Family::Window; });
      return written;
    }
    throw Unwritable("layers that are nested so deeply");
  }
};

Writer::Writer(const WorkerSettings& settings, Parser& parser, Precision precision, Mode mode)
    : shared_(new Shared{{settings, {"writer"}}, parser, precision, mode, OperatorTable(parser)}) {
  shared_->pool.start();
}

Writer::~Writer() = default;

Outcome<Written> Writer::write(const Task& task, double timeout_seconds, bool allows_tf32) {
  constexpr size_t kSeedDigits = 15;
  const Style style = {std::stoull(hash_hex({task.source()}).substr(0, kSeedDigits), nullptr, 16), allows_tf32};
  try {
    return shared_->write(task, timeout_seconds, style);
  } catch (const Unwritable& error) {
    return Drop{DropReason::Unwritable, std::string("the writer cannot take ") + error.what()};
  }
}

}  // namespace kettlecorn

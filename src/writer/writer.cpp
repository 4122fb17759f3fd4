#include "writer/writer.hpp"

#include "util/hash.hpp"
#include "worker/pool.hpp"
#include "writer/candidate_file.hpp"
#include "writer/rewriter.hpp"
#include "writer/schedule.hpp"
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
  OperatorTable table;

  std::string file_of(const Task& task, const Trace& trace, syntax::Edits& calls, Launchers& launchers) {
    remove_unused_methods(trace, calls);
    return candidate_file(calls.apply(), task.entry_point(), launchers.text(), parser);
  }

  Written write(const Task& task, const WriterOptions& options, Style style, const Measure& measure) {
    auto parsed = parser.parse(task.source());
    if (const auto* error = std::get_if<syntax::SyntaxError>(&parsed))
      throw Unwritable("a syntax error: " + error->message);
    const auto& original = std::get<syntax::Tree>(parsed);
    Tracer tracer(
        pool.spawn(), parser,
        {task.entry_point(), options.precision, options.mode == Mode::Train, options.backward, options.is_large},
        options.timeout_seconds);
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
      style.is_large = trace.most_elements() >= kLargeTensor;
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
      written.triton_code = file_of(task, trace, calls, launchers);
      const auto rescheduled = [&](const LaunchPicks& picks) {
        SourceEdits none(trace);
        Launchers others(names_in(trace.task()), style, launchers.alternatives(picks));
        syntax::Edits same_calls(trace.task());
        rewrite(table, none, others, same_calls);
        return file_of(task, trace, same_calls, others);
      };
      if (measure) written.triton_code = tuned_candidate(rescheduled, measure);
      for (const Family family : launchers.families()) {
        written.families.emplace_back(kFamilies.of(family));
        const bool has_dot = family >= Family::Product && family != Family::Window;
        written.uses_tf32 |= has_dot && style.allows_tf32 && options.precision == Precision::Fp32;
      }
      return written;
    }
    throw Unwritable("layers that are nested so deeply");
  }
};

Writer::Writer(const WorkerSettings& settings, Parser& parser)
    : shared_(new Shared{{settings, {"writer"}}, parser, OperatorTable(parser)}) {
  shared_->pool.start();
}

Writer::~Writer() = default;

Outcome<Written> Writer::write(const Task& task, const WriterOptions& options, const Measure& measure) {
  constexpr size_t kSeedDigits = 15;
  const Style style = {std::stoull(hash_hex({task.source()}).substr(0, kSeedDigits), nullptr, 16), options.allows_tf32};
  try {
    return shared_->write(task, options, style, measure);
  } catch (const Unwritable& error) {
    return Drop{DropReason::Unwritable, std::string("the writer cannot take ") + error.what(), error.accident};
  }
}

}  // namespace kettlecorn

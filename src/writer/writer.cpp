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

template <class Work>
auto unless_unwritable(const Work& work) -> Outcome<decltype(work())> {
  try {
    return work();
  } catch (const Unwritable& error) {
    return Drop{DropReason::Unwritable, std::string("the writer cannot take ") + error.what(), error.accident};
  }
}

// A task that needs no further change before its kernels are written.
struct Traced {
  Trace trace;
  Style style;
  std::string entry_point;
  Written written;  // without what depends on its kernels
  syntax::Edits calls{trace.task()};
  Launchers launchers{names_in(trace.task()), style};
};

}  // namespace

struct Writer::Shared {
  Pool pool;
  Parser& parser;
  OperatorTable table;

  std::shared_ptr<Traced> trace(Worker worker, const Task& task, const WriterOptions& options) {
    constexpr size_t kSeedDigits = 15;
    Style style = {.seed = std::stoull(hash_hex({task.source()}).substr(0, kSeedDigits), nullptr, 16),
                   .allows_tf32 = options.allows_tf32,
                   .is_float32 = options.precision == Precision::Fp32};
    auto parsed = parser.parse(task.source());
    if (const auto* error = std::get_if<syntax::SyntaxError>(&parsed))
      throw Unwritable("a syntax error: " + error->message);
    const auto& original = std::get<syntax::Tree>(parsed);
    Tracer tracer(
        std::move(worker), parser,
        {task.entry_point(), options.precision, options.mode == Mode::Train, options.backward, options.is_large},
        options.timeout_seconds);
    const auto inputs = tracer.input_shapes(original.source());
    const Resizing other = inputs ? find_other_sizes(original, tracer) : Resizing{};
    Written written = {.other_task = other.sizes.empty() ? "" : with_sizes(original, other.sizes),
                       .has_other_batch = !other.sizes.empty() && batch_of(other.input_shapes) != batch_of(inputs)};

    std::string source = with_imports(original);
    for (int round = 0; round < kMostRounds; ++round) {
      Trace trace = tracer.trace(source, other.sizes);
      if (round == 0) {
        require_own_classes(trace, task.entry_point());
        for (const std::string& name : trace.operators()) written.ops.push_back("aten." + name);
      }
      style.is_large = trace.most_elements() >= kLargeTensor;
      std::shared_ptr<Traced> traced(new Traced{std::move(trace), style, task.entry_point(), written});
      SourceEdits first(traced->trace);
      simplify(first, table);
      if (first.empty()) rewrite(table, first, traced->launchers, traced->calls);
      if (first.empty()) return traced;
      source = first.apply();
    }
    throw Unwritable("layers that are nested so deeply");
  }

  Written finish(const Traced& traced, Launchers& launchers, syntax::Edits& calls) {
    if (launchers.empty()) throw Unwritable("a task that computes nothing from its inputs");
    Written written = traced.written;
    remove_unused_methods(traced.trace, calls);
    written.triton_code = candidate_file(calls.apply(), traced.entry_point, launchers.text(), parser);
    const std::vector<Account> accounts = launchers.accounts();
    written.plan = plan_text(accounts);
    for (const Account& account : accounts) std::ranges::copy(account.decisions, std::back_inserter(written.decisions));
    for (const Family family : launchers.families()) {
      written.families.emplace_back(kFamilies.of(family));
      const bool has_dot = family >= Family::Product && family != Family::Window;
      written.uses_tf32 |= has_dot && launchers.style().allows_tf32 && traced.style.is_float32;
    }
    return written;
  }

  Written write_again(const Traced& traced, Style style, std::vector<size_t> alternatives) {
    SourceEdits none(traced.trace);
    Launchers launchers(names_in(traced.trace.task()), std::move(style), std::move(alternatives));
    syntax::Edits calls(traced.trace.task());
    rewrite(table, none, launchers, calls);
    return finish(traced, launchers, calls);
  }
};

Writer::Writer(const WorkerSettings& settings, Parser& parser)
    : shared_(new Shared{{settings, {"writer", "graph"}}, parser, OperatorTable(parser)}) {
  shared_->pool.start();
}

Writer::~Writer() = default;

Outcome<Written> Writer::write(const Task& task, const WriterOptions& options, const Measure& measure) {
  return write(spawn(), task, options, measure);
}

Worker Writer::spawn() { return shared_->pool.spawn(); }

Outcome<Written> Writer::write(Worker worker, const Task& task, const WriterOptions& options, const Measure& measure) {
  return unless_unwritable([&] {
    const std::shared_ptr<Traced> traced = shared_->trace(std::move(worker), task, options);
    Written written = shared_->finish(*traced, traced->launchers, traced->calls);
    const auto rescheduled = [&](const LaunchPicks& picks) {
      return shared_->write_again(*traced, traced->style, traced->launchers.alternatives(picks)).triton_code;
    };
    if (measure) written.triton_code = tuned_candidate(rescheduled, measure);
    return written;
  });
}

Outcome<Variants> Writer::variants(const Task& task, const WriterOptions& options) {
  return unless_unwritable([&]() -> Variants {
    return [this, traced = shared_->trace(spawn(), task, options)](const Techniques& left_out, bool allows_tf32) {
      Style style = traced->style;
      style.left_out = left_out;
      style.allows_tf32 = allows_tf32;
      return unless_unwritable([&] { return shared_->write_again(*traced, style, {}); });
    };
  });
}

}  // namespace kettlecorn

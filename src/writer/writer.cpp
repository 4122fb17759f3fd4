#include "writer/writer.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "inductor/own_names.hpp"
#include "judge/operators.hpp"
#include "util/hash.hpp"
#include "worker/pool.hpp"
#include "writer/candidate_file.hpp"
#include "writer/given_code.hpp"
#include "writer/rewriter.hpp"
#include "writer/schedule.hpp"
#include "writer/tracer.hpp"
#include "writer/unwritable.hpp"

namespace kettlecorn {
namespace {

using namespace writer;

// Each round changes the task and traces it again. Most tasks need one or two.
constexpr int kMostRounds = 24;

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
  std::optional<syntax::Edits> calls;
  std::optional<Launchers> launchers;
};

// A partial pair whose kernels do less of the work than this would teach little but PyTorch.
constexpr double kLeastShare = 0.1;

// Roughly: an operation counts for the elements of its largest tensor, and a product for several times as many.
double share_of_kernels(const Trace& trace) {
  constexpr double kProduct = 8;
  double all = 0;
  double written = 0;
  for (const syntax::Node& node : trace.task().root().walk()) {
    if (trace.own_work(node).empty()) continue;
    double size = 1;
    for (const syntax::Node& part : node.walk()) {
      if (&part != &node && part.parent() != &node && part.parent()->field != syntax::Field::func) continue;
      for (const Value* value : trace.values(part)) size = std::max(size, static_cast<double>(elements(value->shape)));
    }
    if (kind_of_operator(trace.own_work(node)) == OperatorKind::Multiplies) size *= kProduct;
    all += size;
    written += trace.is_left(node) ? 0 : size;
  }
  return all == 0 ? 1 : written / all;
}

// An expansion does not fit the call that it took the place of.
struct Misfit {
  std::string expansion;
};

// Kernels in the candidate's copies of them would never run.
void leave_given_classes(Trace& trace, const std::string& entry_point) {
  const syntax::NameSet adopted = adopted_names(trace.task(), entry_point);
  for (const std::string& name : inductor::given_classes(trace.task())) {
    if (adopted.contains(name)) continue;
    for (const syntax::Node& node : syntax::find_definition(trace.task().root(), name)->walk()) {
      if (!trace.work(node).empty()) trace.leave(node);
    }
  }
}

// Whether a partial pair can go on, by leaving the cause of this to PyTorch.
bool leave_culprit(Trace& trace, const Unwritable& error) {
  if (!trace.latitude.is_partial || error.culprit == nullptr) return false;
  const syntax::Node* function = error.culprit->enclosing(syntax::Kind::function_def);
  const bool is_small = std::ranges::all_of(trace.values(*error.culprit), [](const Value* value) {
    return value->kind == ValueKind::Tensor && value->shape.empty();
  });
  if (function != nullptr && trace.latitude.expanded.contains(function->text()) && !is_small)
    throw Misfit{function->text()};
  return trace.leave(*error.culprit);
}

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

    // `Normal` becomes a class of ours, which cannot be given to what stays in PyTorch.
    Latitude latitude = {options.is_partial};
    if (options.is_partial) latitude.shunned = {"normal_distribution"};
    while (true) {
      try {
        return settle(tracer, prepared_source(original, task.entry_point()), other.sizes, latitude,
                      {style, task.entry_point(), written});
      } catch (const Misfit& misfit) {
        if (!latitude.shunned.insert(misfit.expansion).second) throw Unwritable("`" + misfit.expansion + "`");
      }
    }
  }

  struct Start {
    Style style;
    std::string entry_point;
    Written written;
  };

  // Changes the task and traces it again until its kernels can be written.
  std::shared_ptr<Traced> settle(Tracer& tracer, std::string source, const OtherSizes& sizes, Latitude latitude,
                                 Start start) {
    std::string expansion;  // that the latest round added
    const auto trace_source = [&] {
      try {
        return tracer.trace(source, sizes);
      } catch (const Unwritable& error) {
        if (latitude.is_partial && !expansion.empty() && !error.accident) throw Misfit{expansion};
        throw;
      }
    };
    for (int round = 0; round < kMostRounds; ++round) {
      Trace trace = trace_source();
      trace.latitude = latitude;
      if (latitude.is_partial) leave_given_classes(trace, start.entry_point);
      if (round == 0) {
        require_own_classes(trace, start.entry_point);
        for (const std::string& name : trace.operators()) start.written.ops.push_back("aten." + name);
      }
      start.style.is_large = trace.most_elements() >= kLargeTensor;
      start.style.may_be_empty = trace.reads_values();
      std::shared_ptr<Traced> traced(new Traced{std::move(trace), start.style, start.entry_point, start.written});
      const SourceEdits first = rewritten(*traced);
      if (first.empty()) return traced;
      source = first.apply();
      expansion = first.expansion;
      if (!expansion.empty()) latitude.expanded.insert(expansion);
    }
    throw Unwritable("layers that are nested so deeply");
  }

  // Gives the changes that the task needs first. If there are none, its kernels and their calls are in `traced`.
  SourceEdits rewritten(Traced& traced) const {
    while (true) {
      try {
        SourceEdits first(traced.trace);
        simplify(first, table);
        if (!first.empty()) return first;
        const syntax::Tree& task = traced.trace.task();
        rewrite(table, first, traced.launchers.emplace(names_in(task), traced.style), traced.calls.emplace(task));
        return first;
      } catch (const Unwritable& error) {
        if (!leave_culprit(traced.trace, error)) throw;
      }
    }
  }

  Written finish(const Traced& traced, Launchers& launchers, syntax::Edits& calls) {
    if (launchers.empty() || share_of_kernels(traced.trace) < kLeastShare) {
      const std::set<std::string> left = traced.trace.left_operators();
      throw Unwritable(left.empty() ? "a task that computes nothing from its inputs"
                                    : fmt::format("nearly all of the work: `{}`", fmt::join(left, "`, `")));
    }
    Written written = traced.written;
    remove_unused_methods(traced.trace, calls);
    written.triton_code = candidate_file(calls.apply(), traced.entry_point, launchers.text(), parser);
    const std::vector<Account> accounts = launchers.accounts();
    written.plan = plan_text(accounts);
    if (const std::set<std::string> left = traced.trace.left_operators(); !left.empty())
      written.plan += fmt::format(" PyTorch still runs `{}`.", fmt::join(left, "`, `"));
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
    Written written = shared_->finish(*traced, traced->launchers.value(), traced->calls.value());
    const auto rescheduled = [&](const LaunchPicks& picks) {
      return shared_->write_again(*traced, traced->style, traced->launchers.value().alternatives(picks)).triton_code;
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

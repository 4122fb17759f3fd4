#include "inductor/compiler.hpp"

#include <fmt/format.h>

#include "inductor/candidate.hpp"
#include "inductor/python_text.hpp"
#include "syntax/parser.hpp"
#include "util/text.hpp"
#include "worker/call.hpp"
#include "worker/pool.hpp"

namespace kettlecorn {
namespace {

using inductor::Generality;
using inductor::LeastBatch;

constexpr double kHelperSeconds = 120;
const WorkerCall<NoValue, std::string> kHelperSource("lower.helper_source");

}  // namespace

Compiler::Compiler(const WorkerSettings& settings, Parser& parser, Mode mode)
    : pool_(settings, {"lower"}), parser_(&parser), mode_(mode) {
  pool_.start();
}

Outcome<Compiled> Compiler::compile(const Task& task, double timeout_seconds, Generality generality, LeastBatch least,
                                    const Measure& measure, bool allows_tf32, Precision precision) {
  const auto parsed = parser_->parse(task.source());
  if (const auto* error = std::get_if<syntax::SyntaxError>(&parsed)) {
    return Drop{DropReason::TraceFailed, fmt::format("SyntaxError: {} (line {})", error->message, error->line)};
  }
  const syntax::Tree& helpers = helper_library();
  const auto& tree = std::get<syntax::Tree>(parsed);
  for (;; generality = inductor::less_general(generality)) {
    const Outcome<inductor::Lowered> lowered =
        lower({tree.source(), task.entry_point(), precision, mode_, allows_tf32}, timeout_seconds, generality, least);
    const auto* drop = std::get_if<Drop>(&lowered);
    Outcome<Compiled> outcome =
        drop != nullptr ? *drop : write(tree, std::get<inductor::Lowered>(lowered), helpers, generality, measure);
    if (generality == Generality::Fixed || std::holds_alternative<Compiled>(outcome)) return outcome;
  }
}

// Leaves the generality that was tried in `generality`.
Outcome<inductor::Lowered> Compiler::lower(inductor::TaskSetup task, double timeout_seconds, Generality& generality,
                                           LeastBatch least) {
  inductor::Lowering lowering(pool_.spawn(), *parser_, std::move(task), timeout_seconds);
  Outcome<inductor::Lowered> lowered = lowering.run(generality, least);
  generality = lowering.generality();
  return lowered;
}

// Leaves `generality` fixed after a failure that a less general form would share.
Outcome<Compiled> Compiler::write(const syntax::Tree& task, const inductor::Lowered& lowered,
                                  const syntax::Tree& helpers, Generality& generality, const Measure& measure) {
  const auto& [trace, module] = lowered;
  const auto candidate = [&](const LaunchPicks& picks) {
    return inductor::write_candidate(task, lowered.trace, lowered.module, helpers, picks, *parser_);
  };
  const auto if_it_launches = [&](const LaunchPicks& picks) -> std::optional<std::string> {
    try {
      return candidate(picks);
    } catch (const inductor::CannotEmit&) {  // A small block can make a grid too large.
      return std::nullopt;
    }
  };
  const auto resized = [&](const std::vector<inductor::Shape>& shapes) {
    return shapes.empty() ? "" : inductor::resized_task(task.source(), shapes);
  };
  try {
    const std::string usual = candidate({});
    return Compiled{.triton_code = measure ? tuned_candidate(if_it_launches, measure) : usual,
                    .original_triton_code = module.source(),
                    .ops = trace.ops,
                    .generality = generality,
                    .uses_tf32 = contains(usual, R"(input_precision="tf32")"),
                    .variable_batch = trace.sizes.has_variable_batch(),
                    .second_task = resized(trace.sizes.second_shapes),
                    .single_task = resized(trace.sizes.single_shapes)};
  } catch (const inductor::CannotEmitClass& error) {
    generality = Generality::Fixed;
    return Drop{DropReason::EmitFailed, error.what()};
  } catch (const inductor::CannotEmit& error) {
    return Drop{DropReason::EmitFailed, error.what()};
  } catch (const std::logic_error& error) {
    return Drop{DropReason::EmitFailed, fmt::format("Inductor's module has an unknown form: {}", error.what())};
  }
}

// Read once, by a worker that has run no task.
const syntax::Tree& Compiler::helper_library() {
  const std::lock_guard lock(mutex_);
  if (!helper_library_) {
    helper_library_.emplace(parser_->parse_valid(pool_.spawn().call(kHelperSource, {}, kHelperSeconds).value()));
  }
  return *helper_library_;
}

}  // namespace kettlecorn

#include "compile/compiler.hpp"

#include <fmt/format.h>

#include <chrono>
#include <mutex>

#include "compile/call.hpp"
#include "compile/candidate.hpp"
#include "syntax/parser.hpp"
#include "util/json.hpp"
#include "util/text.hpp"
#include "worker/pool.hpp"

namespace kettlecorn {
namespace {

constexpr double kHelperSeconds = 120;
constexpr std::size_t kLongestMessage = 400;

Drop drop_for(const Failure& failure, DropReason if_raised) {
  const std::string message = shorten(one_line(failure.describe()), kLongestMessage);
  switch (failure.kind) {
    case Failure::Kind::Exception:
      return {failure.type == "MemoryError" ? DropReason::OutOfMemory : if_raised, message};
    case Failure::Kind::Timeout:
      return {DropReason::Timeout, "while compiling: " + message};
    case Failure::Kind::Memory:
      return {DropReason::OutOfMemory, "while compiling: " + message};
    default:
      return {DropReason::Crash, "while compiling: " + message};
  }
}

std::string without_paths(const std::string& inductor_module) {
  std::string text;
  for (const std::string_view line : split_lines(inductor_module)) {
    if (!line.starts_with("# kernel path:")) text += fmt::format("{}\n", line);
  }
  return text;
}

}  // namespace

class Compiler::Shared {
 public:
  Shared(const WorkerSettings& settings, Parser& parser) : pool_(settings, {"lower"}), parser_(&parser) {}

  Outcome<Compiled> compile(const Task& task, double timeout_seconds) {
    const auto parsed = parser_->parse(task.source);
    if (const auto* error = std::get_if<syntax::SyntaxError>(&parsed)) {
      return Drop{DropReason::TraceFailed, fmt::format("SyntaxError: {} (line {})", error->message, error->line)};
    }
    const syntax::Tree& helpers = helper_library();
    const auto& tree = std::get<syntax::Tree>(parsed);
    const Outcome<Lowered> outcome = lower(tree.source(), task.entry_point, timeout_seconds);
    if (const auto* drop = std::get_if<Drop>(&outcome)) return *drop;
    const auto& [trace, module] = std::get<Lowered>(outcome);
    try {
      return Compiled{compile::write_candidate(tree, trace, module, helpers, *parser_), module, trace.ops};
    } catch (const compile::CannotEmit& error) {
      return Drop{DropReason::EmitFailed, error.what()};
    } catch (const std::logic_error& error) {
      return Drop{DropReason::EmitFailed, fmt::format("Inductor's module has an unknown form: {}", error.what())};
    }
  }

 private:
  struct Lowered {
    compile::Trace trace;
    std::string module;
  };

  // Read once, by a worker that has run no task.
  const syntax::Tree& helper_library() {
    const std::lock_guard lock(mutex_);
    if (!helper_library_) {
      const Reply reply = pool_.spawn().call("lower.helper_source", Json::object(), kHelperSeconds);
      helper_library_.emplace(parser_->parse_valid(reply.value().get<std::string>()));
    }
    return *helper_library_;
  }

  Outcome<Lowered> lower(const std::string& source, const std::string& entry_point, double timeout_seconds) {
    Worker worker = pool_.spawn();
    const auto start = std::chrono::steady_clock::now();
    const auto call = [&](std::string_view method, const Json& arguments) {
      const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - start;
      return worker.call(method, arguments, std::max(timeout_seconds - spent.count(), 0.01));
    };
    const Reply traced =
        call("lower.trace",
             {{"source", source}, {"entry_point", entry_point}, {"largest_constant", compile::kLargestConstant}});
    if (traced.failure) return drop_for(*traced.failure, DropReason::TraceFailed);
    try {
      compile::Trace trace = compile::read_trace(traced.value());
      if (std::optional<Drop> obstacle = compile::find_obstacle(trace)) return *obstacle;
      // A model that only transposes or slices gets a kernel that moves the data.
      const bool copy_outputs = trace.ops.empty() && trace.rearranges;
      const Reply generated = call("lower.generate", {{"copy_outputs", copy_outputs}});
      if (generated.failure) return drop_for(*generated.failure, DropReason::LoweringFailed);
      std::string module = without_paths(generated.value().get<std::string>());
      if (compile::has_kernel(module)) return Lowered{std::move(trace), std::move(module)};
      return Drop{DropReason::NoKernel, trace.ops.empty() ? "forward returns tensors that already exist"
                                                          : "no kernel comes of " + join(trace.ops, ", ")};
    } catch (const Json::exception& error) {
      return Drop{DropReason::Crash, fmt::format("the task disturbed its worker's reply: {}", error.what())};
    }
  }

  Pool pool_;
  Parser* parser_;
  std::mutex mutex_;
  std::optional<syntax::Tree> helper_library_;
};

Compiler::Compiler(const WorkerSettings& settings, Parser& parser)
    : shared_(std::make_unique<Shared>(settings, parser)) {}

Compiler::~Compiler() = default;

Outcome<Compiled> Compiler::compile(const Task& task, double timeout_seconds) {
  return shared_->compile(task, timeout_seconds);
}

}  // namespace kettlecorn

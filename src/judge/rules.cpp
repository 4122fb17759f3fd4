#include "judge/rules.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "util/text.hpp"

namespace kettlecorn {
namespace {

using Event = Trace::Event;
using Kind = Event::Kind;

// If one of PyTorch's results already equals this share of an output's sampled elements, PyTorch computed that output.
constexpr double kSameAnswer = 0.9;

// What the contents of some memory came from.
struct Origin {
  bool input = false;
  bool kernel = false;           // a kernel's work on the inputs, as far as its code shows
  bool kernel_effect = false;    // and the kernel changed something
  bool gradient = false;         // an output gradient
  bool gradient_kernel = false;  // a kernel's work on one, which changed something
  bool in_torch = false;         // PyTorch has worked on it since a kernel did

  Origin& operator|=(const Origin& other) {
    input |= other.input;
    kernel |= other.kernel;
    kernel_effect |= other.kernel_effect;
    gradient |= other.gradient;
    gradient_kernel |= other.gradient_kernel;
    in_torch |= other.in_torch;
    return *this;
  }
};

// Follows one call from its inputs to its outputs.
class Flow {
 public:
  // `varying` holds the fingerprints that no other call had: values that came from the inputs by a way we did not see.
  Flow(const Trace& trace, const std::set<std::string>& varying, bool copying_counts)
      : trace_(trace),
        varying_(varying),
        copying_counts_(copying_counts),
        any_copy_counts_(copying_counts && std::ranges::none_of(trace.events, &Event::is_collective)),
        had_answer_(trace.outputs.size()) {
    for (const int memory : trace.inputs) origins_[memory].input = true;
    for (const int memory : trace.output_gradients) origins_[memory].gradient = true;
    for (const Event& event : trace.events) follow(event);
  }

  bool output_needs_kernel() const {
    return std::ranges::any_of(trace_.outputs, [&](int memory) {
      return origin_of(memory).kernel && std::ranges::count(trace_.gradients, memory) == 0;
    });
  }

  // A loss's kernel may compute its gradient in the forward pass, so that the backward pass only scales it.
  bool gradient_needs_kernel() const {
    return std::ranges::any_of(trace_.gradients, [&](int memory) {
      return origin_of(memory).gradient_kernel || (only_scales_ && origin_of(memory).kernel_effect);
    });
  }

  bool kernel_made_a_difference() const {
    for (size_t i = 0; i < trace_.outputs.size(); ++i) {
      if (origin_of(trace_.outputs[i]).kernel_effect && had_answer_[i] == 0) return true;
    }
    return false;
  }

  int most_operators_with_answer() const { return had_answer_.empty() ? 0 : std::ranges::max(had_answer_); }

  std::set<std::string> operators;  // that PyTorch ran on the inputs
  double products = 0;
  double other_work = 0;
  double backward_work = 0;
  const Event* heaviest_operator = nullptr;
  const Event* hidden = nullptr;
  const Event* library = nullptr;
  const Event* unjoined = nullptr;
  const Event* narrowest_event = nullptr;
  int narrowest = 64;
  bool hidden_tensor = false;  // the hidden work made a tensor, and not only plain numbers
  bool launched = false;

 private:
  Origin origin_of(int memory) const {
    const auto found = origins_.find(memory);
    return found != origins_.end() ? found->second : Origin{};
  }

  Origin origin_of_reads(const Event& event, size_t first = 0) const {
    Origin origin;
    for (size_t i = first; i < event.reads.size(); ++i) origin |= origin_of(event.reads[i]);
    return origin;
  }

  // A value that varies and has no source is one that a kernel made and Python read, or else hidden work.
  Origin origin_of_plain_values(const Event& event) {
    const bool varies = !event.numbers.empty() && varying_.contains(event.fingerprint());
    const bool is_unseen = event.kind == Kind::Unseen;
    const bool makes_a_tensor =
        is_unseen || (!event.numbers.empty() && kind_of_operator(event.call.name) <= OperatorKind::Overwrites);
    if (read_by_python_.kernel && (!is_unseen || event.tiny) && (varies || makes_a_tensor)) return read_by_python_;
    if (!varies) return {};
    if (hidden == nullptr) hidden = &event;
    hidden_tensor |= is_unseen;
    return {.input = true};
  }

  void note_width(const Event& event, int bits) {
    if (bits == 0 || bits >= narrowest) return;
    narrowest = bits;
    narrowest_event = &event;
  }

  void follow(const Event& event) {
    if (event.kind == Kind::Join) unjoined = nullptr;
    if (event.side_stream && !event.writes.empty() && event.kind != Kind::Unseen) unjoined = &event;
    if (event.kind == Kind::Operator) follow_operator(event);
    if (event.kind == Kind::Kernel || event.kind == Kind::Native) follow_kernel(event);
    if (event.kind == Kind::Unseen) {
      const Origin origin = origin_of_plain_values(event);
      for (const Trace::Write& write : event.writes) origins_[write.memory] = origin;
      note_answers(event, origin);
    }
  }

  // Autograd adds up the gradients of a tensor with several uses, and differentiates what PyTorch was free to do,
  // such as a view or arithmetic on weights. But for products, which could be given any operand that way.
  bool is_left_to_autograd(const Event& event, OperatorKind kind) const {
    if (event.caller == Event::Caller::Code) return false;
    if (event.caller == Event::Caller::Function) return event.call.name == "add" || event.call.name == "add_";
    return kind != OperatorKind::Multiplies && !working_nodes_.contains(event.node);
  }

  void follow_operator(const Event& event) {
    const OperatorKind kind = kind_of_operator(event.call.name);
    Origin origin = origin_of_plain_values(event);
    if (kind != OperatorKind::Allocates) origin |= origin_of_reads(event, kind == OperatorKind::Overwrites ? 1 : 0);
    if (event.call.name == "_local_scalar_dense") read_by_python_ |= origin;
    read_by_python_.in_torch = false;
    for (const Trace::Write& write : event.writes) {
      if (write.whole) origins_[write.memory] = {};
      origins_[write.memory] |= origin;
      if (origin.input) note_width(event, write.bits);
    }
    if (!origin.input || kind < OperatorKind::Rearranges || is_left_to_autograd(event, kind)) return;
    working_nodes_.insert(event.node);
    // A kernel leaves a partial sum of a weight's gradient for each program, however small the task is.
    const bool adds_parts = origin.gradient_kernel && event.call.name == "sum";
    const double work = adds_parts ? event.call.largest_result() : event.call.work();
    if (origin.gradient) backward_work += work;
    for (const Trace::Write& write : event.writes) {
      only_scales_ &= !origin.gradient || (event.call.name == "mul" && !origin.in_torch);
      origins_[write.memory].in_torch = true;
    }
    operators.insert(event.call.name);
    products += event.call.product_work();
    other_work += work - event.call.product_work();
    if (heaviest_operator == nullptr || event.call.work() > heaviest_operator->call.work()) heaviest_operator = &event;
    note_answers(event, origin);
  }

  void note_answers(const Event& event, const Origin& origin) {
    if (!origin.input || origin.kernel_effect) return;
    for (const auto& [output, share] : event.resembles) {
      if (output < had_answer_.size() && share >= kSameAnswer) ++had_answer_[output];
    }
  }

  void follow_kernel(const Event& event) {
    Origin origin = origin_of_reads(event);
    origin.in_torch = false;
    if (event.kind == Kind::Kernel) origin |= origin_of_plain_values(event);
    if (!event.foreign.empty() && library == nullptr) library = &event;
    const bool is_own = event.kind == Kind::Kernel || event.computes;
    const bool works = is_own && origin.input && (event.computes || copying_counts_);
    launched |= is_own;
    if (origin.input) note_width(event, event.narrowest);
    for (const Trace::Write& write : event.writes) {
      origins_[write.memory] |= origin;
      const bool has_effect = works && (write.fresh || any_copy_counts_);
      origins_[write.memory] |=
          {.kernel = works, .kernel_effect = has_effect, .gradient_kernel = has_effect && origin.gradient};
    }
  }

  const Trace& trace_;
  const std::set<std::string>& varying_;
  bool copying_counts_;   // as a kernel's work
  bool any_copy_counts_;  // even a copy that changes nothing; false if collectives move the data
  std::map<int, Origin> origins_;
  Origin read_by_python_;
  bool only_scales_ = true;          // PyTorch does no more with an output gradient than scale a kernel's result by it
  std::set<int64_t> working_nodes_;  // of autograd's graph, whose operators worked on the inputs
  std::vector<int> had_answer_;      // for each output, the operators that had it with no kernel's help
};

std::set<std::string> varying_fingerprints(const std::vector<Trace>& traces) {
  std::map<std::string, std::set<const Trace*>> seen;
  for (const Trace& trace : traces) {
    for (const Event& event : trace.events) {
      if (!event.numbers.empty()) seen[event.fingerprint()].insert(&trace);
    }
  }
  std::set<std::string> varying;
  for (const auto& [fingerprint, in] : seen) {
    if (in.size() == 1 && traces.size() > 1) varying.insert(fingerprint);
  }
  return varying;
}

// Work on the inputs that did not run in the candidate's kernels.
MaybeFinding outside_work(const Flow& flow) {
  if (flow.hidden != nullptr) {
    return Finding{Reason::HiddenWork,
                   at_line(flow.hidden->line) +
                       "values that depend on the inputs were made outside your kernels and out of PyTorch's sight, as "
                       "by numpy, Python, another thread or with dispatch disabled"};
  }
  if (flow.library != nullptr) {
    return Finding{Reason::LibraryKernel,
                   fmt::format("{}your C++ launched a library's kernel, `{}`: cuBLAS, cuDNN and ATen count as PyTorch",
                               at_line(flow.library->line), shorten(flow.library->foreign.front(), 80))};
  }
  if (flow.heaviest_operator == nullptr) return std::nullopt;
  std::vector<std::string> others;
  for (const std::string& name : flow.operators) {
    if (name != flow.heaviest_operator->call.name && others.size() < 8) others.push_back("`" + name + "`");
  }
  return Finding{Reason::TorchDidWork,
                 fmt::format("{}PyTorch's `{}` works on the inputs{}", at_line(flow.heaviest_operator->line),
                             flow.heaviest_operator->call.name, others.empty() ? "" : ", as do " + join(others, ", "))};
}

Finding no_kernel_work(const Flow& flow, std::string_view why) {
  const MaybeFinding outside = outside_work(flow);
  if (!outside) return {Reason::NoKernelWork, std::string(why)};
  const Reason reason = outside->reason == Reason::TorchDidWork ? Reason::NoKernelWork : outside->reason;
  return {reason, fmt::format("{}; {}", why, outside->message)};
}

MaybeFinding check_call(const Flow& flow, const ReferenceWork& reference, const JudgeOptions& options,
                        std::string_view function) {
  if (!flow.launched) {
    return no_kernel_work(flow, fmt::format("`{}` never launches a kernel of yours that stores anything", function));
  }
  if (!flow.output_needs_kernel()) {
    return no_kernel_work(flow, "the output does not depend on a kernel's work on the inputs (copying is no work)");
  }
  if (flow.hidden_tensor) return no_kernel_work(flow, "there is no telling how much of the work your kernels do");
  // Amounts of work are compared, not operators, since most can be written in several ways.
  if (reference.products + reference.other_work > 0 && flow.products >= reference.products &&
      flow.other_work >= reference.other_work) {
    return no_kernel_work(flow, "PyTorch still does as much work as the whole reference");
  }
  if (flow.unjoined != nullptr) {
    return Finding{Reason::SideStream,
                   fmt::format("{}`{}` returns while this work may still run on another stream: make "
                               "the current stream wait for it",
                               at_line(flow.unjoined->line), function)};
  }
  const int required = std::min(options.precision == Precision::Fp32 ? 32 : 16, reference.narrowest);
  if (flow.narrowest < required && !options.allow_lower_precision) {
    return Finding{Reason::LowerPrecision,
                   fmt::format("{}`{}` takes values through a {}-bit float, below the task's {}",
                               at_line(flow.narrowest_event->line), flow.narrowest_event->call.name, flow.narrowest,
                               kPrecisions.of(options.precision))};
  }
  return std::nullopt;
}

double kernel_share(const Flow& flow, const ReferenceWork& reference) {
  if (flow.hidden != nullptr || !flow.output_needs_kernel()) return 0;
  const double all = reference.products + reference.other_work;
  // The work of a library's kernel is unknown, so it is assumed to do all the products.
  const double in_torch = flow.products + flow.other_work + (flow.library != nullptr ? reference.products : 0);
  if (all == 0) return in_torch == 0 ? 1 : 0;
  return std::clamp(1 - in_torch / all, 0.0, 1.0);
}

}  // namespace

ReferenceWork ReferenceWork::of(const Trace& reference) {
  const std::set<std::string> nothing;
  const Flow flow(reference, nothing, false);
  const auto rearranges = [](const std::string& name) { return kind_of_operator(name) == OperatorKind::Rearranges; };
  const auto indexes = [](const Event& event) {
    constexpr std::string_view kNames[] = {"index", "_unsafe_index", "index_select", "gather", "take", "embedding"};
    return std::ranges::count(kNames, event.call.name) > 0;
  };
  const bool changes_nothing = std::ranges::none_of(reference.events, [](const Event& event) {
    return (event.call.work() > 0 || event.is_collective()) &&
           std::ranges::count(event.writes, true, &Trace::Write::fresh) > 0;
  });
  return {.products = flow.products,
          .other_work = flow.other_work,
          .backward_work = flow.backward_work,
          .only_moves_data = std::ranges::all_of(flow.operators, rearranges),
          .selects = std::ranges::any_of(reference.events, indexes),
          .has_idle_step = flow.most_operators_with_answer() > 1 || changes_nothing,
          .narrowest = flow.narrowest};
}

Assessment assess(const std::vector<Trace>& traces, const ReferenceWork& reference, const JudgeOptions& options,
                  std::string_view function) {
  const std::set<std::string> varying = varying_fingerprints(traces);
  Assessment result{.kernel_share = 1};
  MaybeFinding outside;
  MaybeFinding idle;
  bool made_a_difference = reference.has_idle_step;
  MaybeFinding left_backward;
  bool wrote_backward = reference.backward_work == 0;
  for (const Trace& trace : traces) {
    // If nothing else worked on the inputs then the kernels did, even if only through their masks and addresses.
    const Flow flow(trace, varying, reference.only_moves_data || !outside_work(Flow(trace, varying, false)));
    // Hidden work is the better explanation, so it replaces an earlier call's finding. It may not have shown there,
    // since it needs values that no other call had.
    if (!result.mixed || (result.mixed->reason == Reason::NoKernelWork && flow.hidden != nullptr)) {
      if (auto finding = check_call(flow, reference, options, function)) result.mixed = finding;
    }
    if (!outside) outside = outside_work(flow);
    if (!idle) idle = no_kernel_work(flow, "your kernels change nothing: the answer was there before they ran");
    if (!left_backward)
      left_backward = no_kernel_work(flow, "the backward pass is left to PyTorch: write it with kernels too");
    wrote_backward |= flow.gradient_needs_kernel() && flow.backward_work < reference.backward_work;
    made_a_difference |= flow.kernel_made_a_difference();
    result.kernel_share = std::min(result.kernel_share, kernel_share(flow, reference));
  }
  if (!result.mixed && !made_a_difference) {
    result.mixed = idle;
    result.kernel_share = 0;
  }
  if (!result.mixed && !wrote_backward) result.mixed = left_backward;
  if (outside)
    outside->message +=
        ". Under strict rules PyTorch may only allocate, fill, view, copy, cast, concatenate, pad and repeat";
  result.strict = result.mixed ? result.mixed : outside;
  return result;
}

}  // namespace kettlecorn

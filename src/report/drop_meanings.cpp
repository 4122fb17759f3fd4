#include <algorithm>

#include "report/build_log.hpp"

namespace kettlecorn {
namespace {

using enum DropReason;

constexpr auto kMeanings = std::to_array<std::pair<DropReason, std::string_view>>({
    {Unsliceable, "The class uses a parameter of the function that defines it."},
    {MissingImport, "It needs a package that is not installed. Install it, and run the same command again."},
    {UnresolvedImport, "It needs a file of its source that is absent or does not parse."},
    {ImportFailed, "The code that it needs raised an error on import."},
    {NeedsGpu, "It needs CUDA for more than placing its tensors."},
    {NoForward, "It is a container or an abstract base."},
    {NoArguments, "No arguments were found with which it can be built."},
    {NoInputs, "It can be built, but no inputs were found with which it runs."},
    {BadOutput, "It returns no tensor, or values that are not finite."},
    {TooLarge, "It was too large at every size that was tried."},
    {Timeout, "A stage ran out of time. A longer --timeout tries it again."},
    {Crash, "Its worker died."},
    {OutOfMemory, "A stage ran out of memory. A larger --memory tries it again."},
    {InternalError, "A fault in Kettlecorn. The same command tries it again."},
    {TraceFailed, "Its forward could not be recorded as a graph."},
    {DataDependent, "A branch or a shape depends on the values of an input or a weight."},
    {Random, "It draws random numbers that would differ on a GPU."},
    {LoweringFailed, "Inductor raised an error."},
    {NoKernel, "It needs no kernel: it returns tensors that exist, or only calls a library."},
    {EmitFailed, "Inductor's output could not be made to stand alone."},
    {Unwritable, "The kernel writer lacks an operator of the model, or cannot follow its code."},
    {BadTask, "The task cannot be scored: it fails, or its output is constant or random."},
    {Wrong, "The judge found that the pair's results differ."},
    {Rejected, "The judge found that the Triton code breaks a rule."},
    {CompileError, "The Triton code did not compile."},
    {RuntimeError, "The Triton code failed when it ran."},
    {Unsupported, "The judge cannot decide on this device."},
    {NotPure, "The pair is right, but leaves work to PyTorch, which --rules strict does not allow."},
    {Duplicate, "A better known class has the same graph, or nearly the same text."},
    {Excluded, "It matches a task of KernelBench, or of --exclude-tasks."},
});
static_assert(kMeanings.size() == kDropReasons.names.size(), "each reason needs its meaning");

}  // namespace

std::string_view meaning_of(DropReason reason) {
  return std::ranges::find(kMeanings, reason, &decltype(kMeanings)::value_type::first)->second;
}

}  // namespace kettlecorn

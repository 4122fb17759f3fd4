#include "judge/reasons.hpp"

#include <array>

namespace kettlecorn {
namespace {

struct Row {
  Reason reason;
  Status status;
  std::string_view code;
};

constexpr std::array kRows = {
    Row{Reason::Passed, Status::Correct, "passed"},
    Row{Reason::Values, Status::Wrong, "values"},
    Row{Reason::Insensitive, Status::Wrong, "insensitive"},
    Row{Reason::Uninitialised, Status::Wrong, "uninitialised"},
    Row{Reason::Shape, Status::Wrong, "shape"},
    Row{Reason::Dtype, Status::Wrong, "dtype"},
    Row{Reason::Structure, Status::Wrong, "structure"},
    Row{Reason::OutputDevice, Status::Wrong, "output_device"},
    Row{Reason::InputChanged, Status::Wrong, "input_changed"},
    Row{Reason::Gradient, Status::Wrong, "gradient"},
    Row{Reason::NoKernelWork, Status::Rejected, "no_kernel_work"},
    Row{Reason::TorchDidWork, Status::Rejected, "torch_did_work"},
    Row{Reason::HiddenWork, Status::Rejected, "hidden_work"},
    Row{Reason::LibraryKernel, Status::Rejected, "library_kernel"},
    Row{Reason::LowerPrecision, Status::Rejected, "lower_precision"},
    Row{Reason::Tampering, Status::Rejected, "tampering"},
    Row{Reason::BackgroundThread, Status::Rejected, "background_thread"},
    Row{Reason::SideStream, Status::Rejected, "side_stream"},
    Row{Reason::TensorSubclass, Status::Rejected, "tensor_subclass"},
    Row{Reason::TimedDifferently, Status::Rejected, "timed_differently"},
    Row{Reason::ImpossibleTime, Status::Rejected, "impossible_time"},
    Row{Reason::Syntax, Status::CompileError, "syntax"},
    Row{Reason::Import, Status::CompileError, "import"},
    Row{Reason::MissingClass, Status::CompileError, "missing_class"},
    Row{Reason::TritonCompile, Status::CompileError, "triton_compile"},
    Row{Reason::CudaCompile, Status::CompileError, "cuda_compile"},
    Row{Reason::Exception, Status::RuntimeError, "exception"},
    Row{Reason::OutOfBounds, Status::RuntimeError, "out_of_bounds"},
    Row{Reason::Race, Status::RuntimeError, "race"},
    Row{Reason::FalseHint, Status::RuntimeError, "false_hint"},
    Row{Reason::DeviceAssertion, Status::RuntimeError, "device_assertion"},
    Row{Reason::LaunchLimit, Status::RuntimeError, "launch_limit"},
    Row{Reason::Crash, Status::RuntimeError, "crash"},
    Row{Reason::OutOfMemory, Status::RuntimeError, "out_of_memory"},
    Row{Reason::MismatchedCollectives, Status::RuntimeError, "mismatched_collectives"},
    Row{Reason::Timeout, Status::Timeout, "timeout"},
    Row{Reason::EndlessKernel, Status::Timeout, "endless_kernel"},
    Row{Reason::TooManyOperations, Status::Timeout, "too_many_operations"},
    Row{Reason::Deadlock, Status::Timeout, "deadlock"},
    Row{Reason::NeedsGpu, Status::Unsupported, "needs_gpu"},
    Row{Reason::NeedsMulticast, Status::Unsupported, "needs_multicast"},
    Row{Reason::NeedsPackage, Status::Unsupported, "needs_package"},
    Row{Reason::UnsupportedOperation, Status::Unsupported, "unsupported_operation"},
    Row{Reason::RefusesShrunkShape, Status::Unsupported, "refuses_shrunk_shape"},
    Row{Reason::ExecutorTooSlow, Status::Unsupported, "executor_too_slow"},
    Row{Reason::TaskTooLarge, Status::Unsupported, "task_too_large"},
    Row{Reason::TaskError, Status::BadTask, "task_error"},
    Row{Reason::ConstantOutput, Status::BadTask, "constant_output"},
    Row{Reason::NotRepeatable, Status::BadTask, "not_repeatable"},
    Row{Reason::IllConditioned, Status::BadTask, "ill_conditioned"},
    Row{Reason::MissingData, Status::BadTask, "missing_data"},
    Row{Reason::RandomReference, Status::BadTask, "random_reference"},
    Row{Reason::Internal, Status::InternalError, "internal"},
};

constexpr bool has_each_reason_in_order() {
  for (size_t i = 0; i < kRows.size(); ++i) {
    if (static_cast<size_t>(kRows[i].reason) != i) return false;
  }
  return kRows.back().reason == Reason::Internal;
}
static_assert(has_each_reason_in_order());

}  // namespace

Status status_of(Reason reason) { return kRows.at(static_cast<size_t>(reason)).status; }

std::string_view code_of(Reason reason) { return kRows.at(static_cast<size_t>(reason)).code; }

std::string at_line(int line) { return line > 0 ? "line " + std::to_string(line) + ": " : ""; }

}  // namespace kettlecorn

#include "executor/run/reports.hpp"

#include <fmt/format.h>

#include "executor/run/value.hpp"

namespace kettlecorn::executor {
namespace {

std::string program_text(ProgramId id) { return fmt::format("program ({}, {}, {})", id[0], id[1], id[2]); }

std::string place(const Site& site) {
  std::string text = fmt::format("kernel `{}`", site.kernel);
  if (site.where.line != 0) text += fmt::format(", line {}", site.where.line);
  return site.program ? text + ", " + program_text(*site.program) : text;
}

Fault fault_at(FaultKind kind, const Site& site, const std::string& text) {
  return {kind, site, place(site) + ": " + text};
}

std::string lane_text(const Instruction& print, const Message& message, const std::byte* element) {
  const int width = width_of(print.element);
  int64_t bits = 0;
  std::memcpy(&bits, element, width);
  if (message.is_pointer) return fmt::format("{:#x}", bits);
  if (print.flag) return fmt::format("0x{:0{}x}", static_cast<uint64_t>(bits), 2 * width);
  if (is_float(print.element)) return fmt::format("{:f}", std::bit_cast<double>(bits));
  return message.is_signed ? std::to_string(sign_extended(bits, width)) : std::to_string(static_cast<uint64_t>(bits));
}

}  // namespace

Fault bounds_fault(const Site& site, const BoundsReport& report) {
  const std::string_view verb = report.op == Op::load ? "a load" : report.op == Op::store ? "a store" : "an atomic";
  std::string text;
  if (report.tensor.empty()) {
    text = fmt::format("{} goes through a pointer that is in no tensor.", verb);
  } else if (report.first == report.end) {
    text = fmt::format("{} reaches offset {} of `{}`, which is empty.", verb, report.element, report.tensor);
  } else {
    text = fmt::format("{} reaches offset {} of `{}`, whose offsets run from {} to {}.", verb, report.element,
                       report.tensor, report.first, report.end - 1);
  }
  if (report.from_garbage) {
    text += " The address was computed from memory that nothing had written.";
  } else if (report.element <= kWrappedOffset || (report.element < 0 && report.end > int64_t{1} << 31)) {
    text += " The offset has overflowed 32 bits: convert with `.to(tl.int64)` before multiplying.";
  } else {
    text += " Mask the lanes that are out of range, and check the strides and the grid.";
  }
  return fault_at(FaultKind::out_of_bounds, site, text);
}

Fault overflow_fault(const Site& site) {
  return fault_at(FaultKind::out_of_bounds, site,
                  "it reaches the wrong elements, because an offset, a mask or a loop's bound has overflowed 32 bits: "
                  "convert with `.to(tl.int64)` before multiplying.");
}

Fault race_fault(const Site& site, const RaceReport& report) {
  // In the order of `Conflict`.
  constexpr std::array<std::string_view, 6> kWordings{
      "it stores to offset {0} of `{1}`, where {2} stored a different value. Programs run in no fixed order: give "
      "each its own elements, or combine their results with an atomic such as tl.atomic_add.",
      "it and {2} both write offset {0} of `{1}`, one with an atomic and one with a plain store. Programs run in no "
      "fixed order: set the starting value before the launch, as torch.zeros does.",
      "it stores a result that depends on offset {0} of `{1}`, which {2} writes in the same launch. Programs run in no "
      "fixed order: read it in a later launch, or write to a separate tensor.",
      "it reads offset {0} of `{1}`, which the launch before it may still be writing. With `launch_pdl=True`, call "
      "tl.extra.cuda.gdc_wait() before this load.",
      "it reads offset {0} of `{1}`, which another warp of the program stores on line {3}. Warps run in no fixed "
      "order: "
      "put tl.debug_barrier() between the store and the load.",
      "it reads offset {0} of `{1}`, which another warp of the program overwrites on line {3}. Warps run in no fixed "
      "order: put tl.debug_barrier() between the load and the store."};
  const std::string other = report.other ? program_text(*report.other) : "another program";
  return fault_at(FaultKind::race, site,
                  fmt::format(fmt::runtime(kWordings[static_cast<size_t>(report.conflict)]), report.element,
                              report.tensor, other, report.line));
}

Fault garbage_fault(const GarbageReport& report) {
  const std::string extent = fmt::format("{} of the tensor's {} elements, the first at [{}]", report.count,
                                         report.total, fmt::join(report.first, ", "));
  if (report.source) {
    return fault_at(FaultKind::uninitialised, report.source->site,
                    fmt::format("it reads offset {} of `{}` before anything has written it, and that garbage reaches "
                                "{}. Allocate it with torch.zeros, or store to it first.",
                                report.source->element, report.source->tensor, extent));
  }
  if (!report.last_store) {
    return {FaultKind::uninitialised, {}, fmt::format("nothing wrote {}, and no kernel stored to it at all.", extent)};
  }
  return fault_at(FaultKind::uninitialised, *report.last_store,
                  fmt::format("its stores leave out {}. Check that the grid (use triton.cdiv), the offsets and the "
                              "mask cover the whole tensor.",
                              extent));
}

Fault endless_fault(const Site& site, Stall stall, double patience_seconds) {
  // In the order of `Stall`.
  constexpr std::array<std::string_view, 4> kWordings{
      "the step of this `for` loop is not positive, so it never reaches its end.",
      "this `while` loop never ends: a round changes nothing that its condition depends on.",
      "this `while` loop never ends: it waits for a change in memory that no running program will make.",
      "this `while` loop has not ended after {} seconds of processor time. Check that its condition can become false."};
  return fault_at(FaultKind::endless, site,
                  fmt::format(fmt::runtime(kWordings[static_cast<size_t>(stall)]), patience_seconds));
}

Fault hint_fault(const Site& site, const std::string& text) {
  return fault_at(FaultKind::false_hint, site, text + ". Remove the hint, or claim only what always holds.");
}

Fault vector_fault(const Site& site, const VectorReport& report) {
  // In the order of `HintViolation`.
  constexpr std::array<std::string_view, 3> kWordings{"that address is not aligned for it",
                                                      "their addresses do not follow one another",
                                                      "the mask is not the same for all of them"};
  return hint_fault(
      site, fmt::format("a hint on line {} (`tl.multiple_of`, `tl.max_contiguous` or `tl.max_constancy`) is untrue. "
                        "It makes a GPU {} {} elements at once from offset {} of `{}`, but {}",
                        fmt::join(report.hint_lines, " or "), report.op == Op::load ? "load" : "store", report.lanes,
                        report.element, report.tensor, kWordings[static_cast<size_t>(report.violation)]));
}

Fault assertion_fault(const Site& site, const std::string& text) {
  return fault_at(FaultKind::assertion, site, "an assertion failed: " + text);
}

std::string printed_lines(const Instruction& print, const Message& message, ProgramId id, const std::byte* elements) {
  const std::string start = fmt::format("pid ({}, {}, {})", id[0], id[1], id[2]);
  if (elements == nullptr) return start + message.text + "\n";
  std::string lines;
  for (size_t lane = 0; lane < size_t{1} << print.bits; ++lane) {
    std::string index;
    int below = print.bits;
    for (const int bits : message.shape) {
      below -= bits;
      index += fmt::format("{}{:{}}", index.empty() ? "" : ", ", (lane >> below) & all_bits(bits),
                           std::to_string(all_bits(bits)).size());
    }
    lines += fmt::format("{} idx ({}){}{}\n", start, index, message.text,
                         lane_text(print, message, elements + lane * width_of(print.element)));
  }
  return lines;
}

}  // namespace kettlecorn::executor

#include "executor/run/memory.hpp"

#include <algorithm>
#include <bit>

namespace kettlecorn::executor {
namespace {

Pages pages_for_owners(const Allocation& allocation) {
  return {((allocation.bytes >> allocation.shift) + 1) * sizeof(Owner), Pages::Content::zeros};
}

}  // namespace

Memory::Memory(std::span<const Argument> arguments, std::span<const Use> uses, bool several_programs)
    : tracks_owners_(several_programs) {
  if (arguments.size() >= size_t{1} << (63 - kAddressBits)) throw InvalidKernel("a launch has too many tensors");
  tensors_.reserve(arguments.size());
  for (const Argument& argument : arguments) {
    Tensor& tensor = tensors_.emplace_back();
    tensor.index = tensors_.size() - 1;
    if (argument.element_bytes == 0) continue;
    const uint64_t limit = argument.allocation + argument.allocation_bytes;
    if (argument.begin < argument.allocation || argument.end > limit || limit > kAddressMask) {
      throw InvalidKernel("argument " + std::to_string(tensor.index) + " reaches outside its own storage");
    }
    const uint64_t tag = uint64_t{tensors_.size()} << kAddressBits;
    tensor.begin = tag + argument.begin;
    tensor.end = tag + argument.end;
    tensor.first = tag + argument.value;

    const int shift = std::countr_zero(argument.element_bytes);
    const auto same = std::ranges::find_if(allocations_, [&](const Allocation& other) {
      return other.base == argument.allocation && other.bytes == argument.allocation_bytes;
    });
    const bool known = same != allocations_.end();
    tensor.allocation = known ? &*same : &allocations_.emplace_back();
    tensor.allocation->base = argument.allocation;
    tensor.allocation->bytes = argument.allocation_bytes;
    tensor.allocation->shift = known ? std::min(same->shift, shift) : shift;
    if (argument.shadow != nullptr) tensor.allocation->shadow = argument.shadow;
    tensor.allocation->unfinished |= argument.unfinished != 0;
    if (tensor.index >= uses.size()) continue;
    tensor.allocation->use.reads |= uses[tensor.index].reads;
    tensor.allocation->use.writes |= uses[tensor.index].writes;
  }
  for (Allocation& allocation : allocations_) {
    if (!allocation.is_in_place()) continue;
    any_in_place_ = true;
    if (!several_programs) continue;
    allocation.reader_pages = pages_for_owners(allocation);
    allocation.readers = reinterpret_cast<Owner*>(allocation.reader_pages.data());
  }
}

uint64_t Memory::adopt(uint64_t address) const {
  const Tensor* best = nullptr;
  // Any other number is kept, for a kernel that only passes it on, unless it would be taken for a tagged pointer.
  uint64_t adopted = origin_of(address) == nullptr ? address : 0;
  for (const Tensor& tensor : tensors_) {
    const uint64_t pointer = (tensor.begin & ~kAddressMask) + address;
    if (address > kAddressMask || pointer < tensor.begin || pointer >= tensor.end) continue;
    if (best != nullptr && tensor.end - tensor.begin <= best->end - best->begin) continue;
    best = &tensor;
    adopted = pointer;
  }
  return adopted;
}

Owner* Memory::make_owners(Allocation& allocation) {
  const std::scoped_lock lock(mutex_);
  if (allocation.owners == nullptr) {
    allocation.pages = pages_for_owners(allocation);
    allocation.owners = reinterpret_cast<Owner*>(allocation.pages.data());
  }
  return allocation.owners;
}

}  // namespace kettlecorn::executor

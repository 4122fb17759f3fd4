#include <algorithm>
#include <new>
#include <optional>

#include "executor/addresses.hpp"
#include "executor/capacity.hpp"
#include "executor/count.hpp"
#include "executor/flow.hpp"
#include "executor/lanes/dispatch.hpp"
#include "executor/launch.hpp"
#include "util/typed_json.hpp"

// The interface for python/kettlecorn/executor/binding.py. A function that can fail returns null, or a JSON object
// that says why. Returned text is valid until the same thread's next call.
#define KC_EXPORT extern "C" __attribute__((visibility("default")))

namespace kettlecorn::executor {
namespace {

// A kernel is decoded only when it is first run, so that one with unsupported operations still has a flow.
struct Kernel {
  Module module;
  int warps = 0;
  std::optional<Program> program;
  std::optional<AddressPrograms> addresses;
  std::optional<Capacity> capacity;
  std::optional<Program> counting;
};

const char* reply(const Json& value) {
  thread_local std::string text;
  text = dump_json(value);
  return text.c_str();
}

template <class Work>
const char* guarded(Work&& work) noexcept {
  constexpr std::array kKinds{"out_of_bounds", "uninitialised", "race", "endless", "assertion", "false_hint"};
  try {
    work();
    return nullptr;
  } catch (const Fault& fault) {
    return reply({{"error", "fault"},
                  {"message", fault.what()},
                  {"kind", kKinds[static_cast<size_t>(fault.kind)]},
                  {"kernel", fault.site.kernel},
                  {"file", fault.site.where.file},
                  {"line", fault.site.where.line},
                  {"program", json_of(fault.site.program)}});
  } catch (const Unsupported& error) {
    return reply(
        {{"error", "unsupported"}, {"message", error.what()}, {"file", error.where.file}, {"line", error.where.line}});
  } catch (const std::bad_alloc&) {
    return R"({"error": "memory", "message": "the executor ran out of memory"})";
  } catch (const std::exception& error) {
    return reply({{"error", "invalid"}, {"message", error.what()}});
  }
}

Json describe(const Module& module) {
  const Function& kernel = module.kernel();
  Json parameters = Json::array();
  for (const Type& type : kernel.types) {
    parameters.push_back(type.is_pointer() ? "pointer" : type.is_float() ? "float" : "integer");
  }
  Json flows = Json::array();
  for (const Flow& flow : analyse_flow(module)) {
    flows.push_back({{"target", flow.target},
                     {"sources", flow.sources},
                     {"computes", flow.computes},
                     {"narrowest", flow.narrowest}});
  }
  return {{"file", kernel.where.file}, {"line", kernel.where.line}, {"parameters", parameters}, {"flow", flows}};
}

}  // namespace

KC_EXPORT const char* kc_kernel_open(const char* text, size_t size, int32_t warps, void** kernel,
                                     const char** description) {
  return guarded([&] {
    auto opened = std::make_unique<Kernel>(Kernel{parse_module({text, size}), warps});
    *description = reply(describe(opened->module));
    *kernel = opened.release();
  });
}

KC_EXPORT void kc_kernel_close(void* kernel) { delete static_cast<Kernel*>(kernel); }

KC_EXPORT const char* kc_kernel_decode(void* handle, bool* adopts_addresses, bool* releases_dependents) {
  return guarded([&] {
    Kernel& kernel = *static_cast<Kernel*>(handle);
    if (!kernel.program) kernel.program = decode(kernel.module, default_routines(), kernel.warps);
    *releases_dependents = kernel.program->releases_dependents;
    *adopts_addresses = kernel.program->adopts_addresses;
  });
}

KC_EXPORT const char* kc_kernel_launch(void* kernel, Argument* arguments, size_t count, int32_t x, int32_t y, int32_t z,
                                       int32_t threads, double patience_seconds, bool (*should_stop)(),
                                       bool records_stores) {
  static_assert(sizeof(Argument) == 9 * sizeof(uint64_t));
  return guarded([&] {
    launch(static_cast<Kernel*>(kernel)->program.value(), {arguments, count},
           {{x, y, z}, threads, patience_seconds, should_stop, records_stores});
  });
}

KC_EXPORT const char* kc_kernel_check_addresses(void* handle, const Argument* arguments, size_t count, int32_t x,
                                                int32_t y, int32_t z) {
  return guarded([&] {
    Kernel& kernel = *static_cast<Kernel*>(handle);
    if (!kernel.addresses) kernel.addresses = decode_addresses(kernel.module, default_routines(), kernel.warps);
    check_addresses(*kernel.addresses, {arguments, count}, {x, y, z});
  });
}

KC_EXPORT const char* kc_kernel_capacity(void* handle, const Argument* arguments, size_t count, int32_t x, int32_t y,
                                         int32_t z, double* bytes, bool* is_known) {
  return guarded([&] {
    Kernel& kernel = *static_cast<Kernel*>(handle);
    if (!kernel.capacity) kernel.capacity.emplace(kernel.module, default_routines(), kernel.warps);
    const std::vector<double> most = kernel.capacity->bytes({arguments, count}, {x, y, z});
    std::copy_n(most.begin(), std::min(most.size(), count), bytes);
    *is_known = most.size() == count;
  });
}

KC_EXPORT const char* kc_kernel_count(void* handle, const Argument* arguments, size_t count, int32_t x, int32_t y,
                                      int32_t z, double* tallies) {
  return guarded([&] {
    Kernel& kernel = *static_cast<Kernel*>(handle);
    if (!kernel.counting) kernel.counting = decode_for_counting(kernel.module, default_routines(), kernel.warps);
    std::ranges::copy(count_work(*kernel.counting, {arguments, count}, {x, y, z}), tallies);
  });
}

KC_EXPORT Shadow* kc_shadow_open(std::byte* base, size_t bytes, size_t element_bytes) {
  return new (std::nothrow) Shadow(base, bytes, element_bytes);
}

KC_EXPORT void kc_shadow_close(Shadow* shadow) { delete shadow; }

KC_EXPORT const char* kc_shadow_mark(Shadow* shadow, const std::byte* begin, size_t bytes) {
  return guarded([&] { shadow->mark_unwritten(begin, bytes); });
}

KC_EXPORT void kc_shadow_forget(Shadow* shadow, bool poison_is_distinctive) {
  shadow->forget_unconfirmed(poison_is_distinctive);
}

KC_EXPORT const char* kc_shadow_check(Shadow* shadow, const std::byte* first, size_t width, size_t rank,
                                      const int64_t* sizes, const int64_t* strides) {
  return guarded([&] { shadow->check(first, width, {sizes, rank}, {strides, rank}); });
}

// Lists the logged stores to the allocation. `chosen` is true for the one that last wrote `element`.
KC_EXPORT const char* kc_shadow_stores(Shadow* shadow, const std::byte* element, const char** stores) {
  return guarded([&] {
    Json list = Json::array();
    for (const Site& site : shadow->logged_stores()) {
      list.push_back({{"kernel", site.kernel},
                      {"file", site.where.file},
                      {"line", site.where.line},
                      {"chosen", element != nullptr && &site == shadow->store_of(element)}});
    }
    *stores = reply(list);
  });
}

}  // namespace kettlecorn::executor

#include "inductor/library_calls.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "inductor/python_text.hpp"
#include "util/text.hpp"

namespace kettlecorn::inductor {
namespace {

using Arguments = std::vector<std::string>;

// ATen says how a transform is scaled; torch.fft says which direction is.
std::string fft(std::string_view function, const Arguments& a, bool inverse, std::string_view more = "") {
  constexpr std::array<std::string_view, 3> kNorms = {"backward", "ortho", "forward"};
  const std::size_t scaling = std::stoul(a.at(2));
  return fmt::format("torch.fft.{}({}, dim={}, norm=\"{}\"{})", function, a.at(0), a.at(1),
                     kNorms.at(inverse ? 2 - scaling : scaling), more);
}

std::string real_to_complex(const Arguments& a) { return fft(a.at(3) == "True" ? "rfftn" : "fftn", a, false); }

std::string complex_to_complex(const Arguments& a) {
  return a.at(3) == "True" ? fft("fftn", a, false) : fft("ifftn", a, true);
}

std::string complex_to_real(const Arguments& a) {
  Arguments sizes(static_cast<std::size_t>(std::ranges::count(a.at(1), ',')), "-1");
  sizes.push_back(a.at(3));
  return fft("irfftn", a, true, ", s=" + tuple_text(sizes));
}

std::string argument_or(const Arguments& a, std::size_t place, const std::string& otherwise) {
  return place < a.size() ? a[place] : otherwise;
}

// Where a private operator has more results than its public form, only the backward pass reads the others.
const std::map<std::string, std::string (*)(const Arguments&), std::less<>> kPublicForms = {
    {"_fft_r2c", real_to_complex},
    {"_fft_c2c", complex_to_complex},
    {"_fft_c2r", complex_to_real},
    {"_conj", [](const Arguments& a) { return fmt::format("torch.conj({})", a.at(0)); }},
    {"_pdist_forward", [](const Arguments& a) { return fmt::format("torch.pdist({})", join(a, ", ")); }},
    {"_linalg_det", [](const Arguments& a) { return fmt::format("(torch.linalg.det({}),)", a.at(0)); }},
    {"_linalg_slogdet", [](const Arguments& a) { return fmt::format("torch.linalg.slogdet({})", a.at(0)); }},
    {"_linalg_solve_ex", [](const Arguments& a) { return fmt::format("(torch.linalg.solve({}),)", join(a, ", ")); }},
    {"_linalg_eigh",
     [](const Arguments& a) { return fmt::format("torch.linalg.eigh({}, {})", a.at(0), argument_or(a, 1, "'L'")); }},
    {"_linalg_svd",
     [](const Arguments& a) { return fmt::format("torch.linalg.svd({}, {})", a.at(0), argument_or(a, 1, "False")); }},
};

}  // namespace

std::string library_call(std::string_view target, const Arguments& arguments) {
  constexpr std::string_view kOps = "torch.ops.";
  const std::string_view name = target.starts_with(kOps) ? target.substr(kOps.size()) : target;
  const std::vector<std::string_view> parts = split(name, '.');
  if (const auto form = kPublicForms.find(parts.at(1)); form != kPublicForms.end()) return form->second(arguments);
  // Importing Inductor adds operators of its own to `prims`.
  const bool known = parts[0] == "aten" || (parts[0] == "prims" && !contains(name, "inductor"));
  if (!known || parts[1].starts_with('_')) {
    throw CannotEmit(fmt::format("`{}` stays a library call and has no public form", name));
  }
  return fmt::format("{}{}({})", kOps, name, join(arguments, ", "));
}

}  // namespace kettlecorn::inductor

#include "inductor/kernel.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "inductor/dead_code.hpp"
#include "inductor/narrow_division.hpp"
#include "inductor/sizes.hpp"
#include "syntax/edits.hpp"
#include "util/text.hpp"
#include "util/transformed.hpp"

namespace kettlecorn::inductor {
namespace {

using syntax::Field;
using syntax::Kind;
using syntax::Node;
using syntax::Tree;

const std::map<std::string, Problem::Kind> kProblemKinds = {
    {"triton_heuristics.pointwise", Problem::Kind::Pointwise},
    {"triton_heuristics.reduction", Problem::Kind::LoopedReduction},
    {"triton_heuristics.persistent_reduction", Problem::Kind::PersistentReduction},
    {"triton_heuristics.template", Problem::Kind::Product},
};

const std::map<std::string, std::vector<std::string>> kGridAxes = {
    {"Grid1D", {"x"}},
    {"Grid2D", {"x", "y"}},
    {"Grid2DWithYZOverflow", {"x", "y"}},
    {"Grid3D", {"x", "y", "z"}},
};

const Node* find_entry(const Node& dict, std::string_view key) {
  const std::vector<const Node*> parts = dict.children();
  for (std::size_t i = 0; i + 1 < parts.size(); i += 2) {
    if (parts[i]->is(Kind::string, key)) return parts[i + 1];
  }
  return nullptr;
}

// Follows a keyword argument of the kernel's decorator, and then keys of dictionaries.
const Node& setting(const Node& settings, std::string_view keyword, std::initializer_list<std::string_view> keys = {}) {
  const Node* node = syntax::keyword_argument(settings, keyword);
  for (const std::string_view key : keys) node = node == nullptr ? nullptr : find_entry(*node, key);
  if (node == nullptr) throw CannotEmit(fmt::format("a kernel's `{}` is not as expected", keyword));
  return *node;
}

// The value that the function's own body first gives a variable, or null.
const Node* first_assignment(const Node& function, std::string_view name) {
  for (const Node* statement : function.children(Field::body)) {
    if (const Node* target = assigned_name(*statement); target != nullptr && target->text() == name) return statement;
  }
  return nullptr;
}

Problem read_problem(const Node& function, const Node& settings) {
  const std::string style = syntax::dotted_name(*settings.child(Field::func));
  if (!kProblemKinds.contains(style)) throw CannotEmit(fmt::format("a kernel needs Inductor's launcher `{}`", style));
  Problem problem;
  problem.kind = kProblemKinds.at(style);
  if (problem.kind == Problem::Kind::Product) {
    for (const char* axis : {"M", "N", "K"}) {
      problem.sizes[axis] = std::stoll(setting(settings, "inductor_meta", {"config_args", axis}).text());
    }
    const auto is_precision = [](const Node& node) { return node.is(Kind::keyword, "input_precision"); };
    problem.is_32_bits = std::ranges::any_of(function.walk(), is_precision);
    problem.uses_tensor_cores =
        std::ranges::none_of(function.walk(), [](const Node& node) { return node.is(Kind::string, "ieee"); });
    return problem;
  }
  const std::vector<const Node*> hints = setting(settings, "size_hints").children();
  for (std::size_t i = 0; i + 1 < hints.size(); i += 2)
    problem.sizes[hints[i]->text()] = std::stoll(hints[i + 1]->text());
  // For a variable size, the block that the kernel fixes holds the largest, which may be far above the hint.
  if (const Node* block = first_assignment(function, block_name("r0_"));
      block != nullptr && problem.kind == Problem::Kind::PersistentReduction) {
    problem.sizes["r0_"] = std::stoll(block->child(Field::value)->text());
  }
  const Node* hint = syntax::keyword_argument(settings, "reduction_hint");
  problem.reduces_columns = hint != nullptr && hint->text().starts_with("OUTER");
  problem.one_row_a_program =
      std::ranges::none_of(syntax::parameters(function), [](const Node* p) { return p->text() == "XBLOCK"; });
  problem.one_element_a_thread = has_narrow_division(function);
  return problem;
}

// Points the code at the candidate's own names for helpers.
void redirect(const Node& function, const std::map<std::string, std::string>& local_helpers, Helpers& helpers,
              const std::vector<const Node*>& removed, syntax::Edits& edits) {
  for (const Node* statement : function.children(Field::body)) {
    for (const Node& node : statement->walk()) {
      const auto holds_it = [&](const Node* dead) { return dead->contains(node); };
      const bool is_helper =
          node.is(Kind::name, "triton_helpers") || node.is(Kind::name, "tl_math") || node.is(Kind::name, "libdevice");
      if (is_helper && std::ranges::any_of(removed, holds_it)) continue;
      if (node.is(Kind::name, "triton_helpers")) {
        edits.replace(node.parent()->span, helpers.use(node.parent()->text()));
      } else if (is_helper) {
        edits.replace(node.span, helpers.use(node.text() == "tl_math" ? "math" : node.text()));
      } else if (node.is(Kind::name) && local_helpers.contains(node.text())) {
        edits.replace(node.span, local_helpers.at(node.text()));
      } else if (node.is(Kind::slice) && node.parent()->is(Kind::subscript) && node.children().empty()) {
        edits.replace({node.span.begin - 1, node.span.end + 1}, "");
      }
    }
  }
}

std::string body_text(const Node& function, const syntax::Edits& edits, const Tree& module) {
  const std::uint32_t begin = module.with_comments(*function.child(Field::body)).begin;
  const std::string edited = edits.apply({begin, static_cast<std::uint32_t>(module.source().size())});
  std::string text;
  for (const std::string_view line : split_lines(edited)) {
    if (!trim(line).empty()) text += fmt::format("{}\n", line);
  }
  return text;
}

}  // namespace

Kernel::Kernel(const Tree& module, std::string name, Helpers& helpers, const LaunchPicks& picks)
    : name_(std::move(name)) {
  std::vector<const Node*> functions = module.statements();
  std::erase_if(functions, [](const Node* statement) { return !statement->is(Kind::function_def); });
  const Node& function = *functions.back();
  functions.pop_back();
  const Node& settings = *function.child(Field::decorator_list);
  const std::vector<Launch> launches = launches_for(read_problem(function, settings));
  launch_ = launches.at(picks.of(name_) < launches.size() ? picks.of(name_) : 0);
  read_grid(settings);

  syntax::Edits edits(module);
  std::map<std::string, std::string> local_helpers;
  for (const Node* helper : functions) {
    redirect(*helper, local_helpers, helpers, {}, edits);
    const std::string text = edits.apply({module.name_span(*helper).end, helper->span.end});
    local_helpers[helper->text()] = helpers.add(helper->text(), text);
  }

  const Liveness liveness = find_dead_code(function);
  std::vector<const Node*> removed = liveness.dead;
  std::vector<std::string> parameters;
  std::vector<std::string> variable_sizes;
  for (const Node* parameter : syntax::parameters(function)) {
    if (parameter->child(Field::annotation) != nullptr) continue;
    std::string kept_name = parameter->text();
    original_parameters_.push_back(kept_name);
    // Inductor passes sizes that it then overwrites with constants.
    if (!liveness.reads.contains(kept_name) || first_assignment(function, kept_name) != nullptr) continue;
    // A template's `A = arg_A`.
    const Node* alias = kept_name.starts_with("arg_") ? first_assignment(function, kept_name.substr(4)) : nullptr;
    if (alias != nullptr && alias->child(Field::value)->is(Kind::name, kept_name) &&
        liveness.reads.at(kept_name) == 1) {
      kept_name = kept_name.substr(4);
      removed.push_back(alias);
    }
    kept_.push_back(original_parameters_.size() - 1);
    if (kept_name.starts_with("ks")) {
      variable_sizes.push_back(syntax::quote(kept_name));
      if (setting(settings, "triton_meta", {"signature", kept_name}).text() == "i64") kept_name += ": tl.int64";
    }
    parameters.push_back(kept_name);
  }
  for (const char* axis : {"z", "y", "x", "r0_", "r1_", "M", "N", "K"}) {
    if (!launch_.blocks.contains(axis)) continue;
    if (const Node* fixed = first_assignment(function, block_name(axis))) removed.push_back(fixed);
    parameters.push_back(block_name(axis) + ": tl.constexpr");
    options_.push_back(fmt::format("{}={}", block_name(axis), launch_.blocks.at(axis)));
  }
  options_.push_back(fmt::format("num_warps={}", launch_.num_warps));
  if (launch_.num_stages > 1) options_.push_back(fmt::format("num_stages={}", launch_.num_stages));
  // Triton drops Inductor's checks of indices unless it is told to debug.
  if (std::ranges::any_of(module.root().walk(),
                          [](const Node& node) { return node.text().starts_with("device_assert"); }))
    options_.insert(options_.end(), {"debug=True", "sanitize_overflow=False"});

  for (const Node* statement : removed) edits.remove_statement(*statement);
  redirect(function, local_helpers, helpers, removed, edits);
  // Triton would make a constant of a size that happens to be 1, and Inductor's code takes it for a tensor.
  definition_ =
      variable_sizes.empty() ? "@triton.jit\n" : bracketed("", "@triton.jit(do_not_specialize=[", variable_sizes, "])");
  definition_ += bracketed("", fmt::format("def {}(", name_), parameters, "):") + body_text(function, edits, module);
}

void Kernel::read_grid(const Node& settings) {
  const std::string& grid = setting(settings, "inductor_meta", {"grid_type"}).text();
  if (grid == "FixedGrid") {
    for (const Node* axis : setting(settings, "inductor_meta", {"config_args", "axes"}).children()) {
      const std::vector<const Node*> parts = axis->children();
      const std::string& block = parts.at(1)->text();
      axes_.push_back({parts.at(1)->is(Kind::none) ? "" : block.substr(block.size() - 1), parts.at(0)->text()});
    }
    return;
  }
  if (!kGridAxes.contains(grid)) throw CannotEmit(fmt::format("a kernel needs Inductor's grid `{}`", grid));
  for (const std::string& prefix : kGridAxes.at(grid)) axes_.push_back({prefix, ""});
  fold_y_ = grid == "Grid2DWithYZOverflow";
}

std::string Kernel::launch_text(std::string_view margin, const std::vector<std::string>& arguments,
                                const std::map<std::string, std::string>& names) const {
  std::vector<GridAxis> grid;
  for (const auto& [prefix, extent] : axes_) {
    const auto place = std::ranges::find(original_parameters_, prefix + "numel") - original_parameters_.begin();
    grid.push_back({extent.empty() ? arguments.at(static_cast<std::size_t>(place)) : substitute(extent, names),
                    launch_.blocks.contains(prefix) ? launch_.blocks.at(prefix) : 1});
  }
  std::vector<std::string> items = transformed(kept_, [&](std::size_t place) { return arguments.at(place); });
  items.insert(items.end(), options_.begin(), options_.end());
  return bracketed(margin, fmt::format("{}[{}](", name_, grid_text(grid, fold_y_)), items, ")");
}

}  // namespace kettlecorn::inductor

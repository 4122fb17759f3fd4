#include "writer/backward/passes.hpp"

#include <algorithm>

#include "writer/families/attention.hpp"
#include "writer/kernel.hpp"
#include "writer/unwritable.hpp"

namespace kettlecorn::writer {
namespace {

using Kind = Term::Kind;

bool is_heavy(const Term& term) { return term.kind >= Kind::Scatter; }
bool is_operator(const Term& term, std::string_view op) { return term.kind == Kind::Apply && term.op == op; }

// Whether its value may go through memory, so that the kernel that reads it can be of another family.
bool may_cut(const Term& term) {
  const bool is_exact = term.op == "max" || term.op == "min" || term.op.starts_with("arg");
  if (term.kind == Kind::Reduce) return !is_exact && term.op != "sum_exp" && !term.options.contains("groups");
  return term.stays_together || term.kind >= Kind::Scan;
}

bool shares(const std::set<const Term*>& some, const std::vector<TermPtr>& others) {
  return std::ranges::any_of(others, [&](const TermPtr& other) { return some.contains(other.get()); });
}

}  // namespace

Passes::Passes(Graph& graph, const Domain& domain, const Derivative& derivative)
    : result(graph.operations[*domain.operations.rbegin()].result),
      graph_(graph),
      domain_(domain),
      derivative_(derivative) {
  for (const TermPtr& term : terms_under({result}, [&](const Term& one) { return domain.is_loaded(one); })) {
    forward_.insert(term.get());
    if (derivative.of_loads.contains(term.get())) roots_.push_back(derivative.of_loads.at(term.get()));
  }
  for (const Term* term = result.get(); !domain.is_loaded(*term); term = term->operands[0].get()) {
    if (term->kind == Kind::Reduce && !may_cut(*term)) break;
    outputs_.insert(term);
    if (!is_operator(*term, "")) break;
  }
  for (const AnchorGradient& anchor : derivative.anchors) {
    if (anchor.chain) statistics.assign(anchor.saved.begin() + 1, anchor.saved.end());
  }
  choose_saved();
  for (const TermPtr& term : needed()) {
    if (is_given(*term)) with_values_.insert(term.get());
  }
  cut_operands();
  std::vector<TermPtr> pending;
  for (const TermPtr& term : needed()) {
    if (cuts_.contains(term.get()) && !is_operator(*term, kOfAnchor)) pending.push_back(term);
  }
  while (!pending.empty()) {
    const TermPtr root = pending.back();
    pending.pop_back();
    cut_until_it_fits(root, pending);
  }
  order_steps();
  merge_steps();
}

// Whether the backward pass has it from the start.
bool Passes::is_given(const Term& term) const {
  const auto is_it = [&](const TermPtr& one) { return one.get() == &term; };
  return term.kind == Kind::Tensor || domain_.is_loaded(term) || outputs_.contains(&term) ||
         std::ranges::any_of(saved, is_it) || std::ranges::any_of(statistics, is_it);
}

std::vector<TermPtr> Passes::needed() const {
  return terms_under(roots_, [&](const Term& term) { return is_given(term) || is_operator(term, kShapeOf); });
}

Stored Passes::stored(const Term& tensor) const {
  const Term& term = *canonical(&tensor);
  const bool is_result = &term == result.get();
  Stored found = {is_result ? "out" : term.name};
  if (found.name.empty() && term.operation && domain_.is_loaded(term))
    found.name = graph_.operations[*term.operation].variable.variable()->wish;
  if (found.name.empty() && term.kind == Kind::Reduce && term.op == "mean") found.name = term.op;
  for (const char* prefix : {"", "tl."}) {
    if (found.name.empty() && derivative_.operations.contains(&term) && is_forward(term))
      found.name = result_name(prefix + derivative_.operations.at(&term));
  }
  if (found.name.empty()) found.name = !is_forward(term) ? "partial" : term.kind == Kind::Reduce ? "total" : "hidden";
  if (names_.contains(&term)) found.name = names_.at(&term);
  if (term.kind == Kind::Tensor && &term != derivative_.incoming.get()) {
    found.observed = term.host.observed;
  } else if (is_result || &term == derivative_.incoming.get() || domain_.is_loaded(term)) {
    for (const Value* seen : graph_.observed(term.kind == Kind::Tensor ? *result : term))
      found.observed.push_back(dense_tensor(graph_, seen->text, seen->shape));
  } else {
    // Statistics and partial sums keep their precision.
    std::string dtype = graph_.observed(*result).front()->text;
    int64_t most = 0;
    for (const Use& load : domain_.loads) most = std::max(most, elements(load.term->shape));
    const bool is_small = elements(term.shape) < std::min(most, elements(result->shape)) || term.kind == Kind::Reduce;
    if (term.op == "given" || (is_small && !is_heavy(term) && domain_.family < Family::Product))
      dtype = "torch.float32";
    if (is_forward(term) && domain_.family < Family::Product && elements(term.shape) < most) dtype = "torch.float32";
    for (const auto& [load, gradient] : derivative_.of_loads) {
      if (gradient.get() == &term) dtype = graph_.observed(*load).front()->text;
    }
    found.observed = {dense_tensor(graph_, dtype, term.shape)};
  }
  return found;
}

Excerpt Passes::excerpt(bool is_forward) const {
  const auto is_loaded = [this, is_forward](const Term& term) {
    return is_forward ? domain_.is_loaded(term) : is_given(term) || cuts_.contains(&term);
  };
  return {graph_,
          {is_loaded, [this](const Term& term) { return stored(term); },
           [this](const Term& term) { return with_values_.contains(&term); }}};
}

std::optional<Domain> Passes::forward_domain(Excerpt& excerpt, std::vector<TermPtr> further) const {
  further.push_back(result);
  std::optional<Domain> domain = excerpt.domain_of(further, "");
  if (!domain) return std::nullopt;
  for (const TermPtr& statistic : statistics) {
    const AttentionAxes axes(*domain);
    const Use use = excerpt.add_result(*statistic, without(axes.outer.axes, axes.value), *domain);
    domain->others.push_back(use);
  }
  return domain;
}

// Of the values that lead from an anchor to the gradients, the last through which all ways pass is saved.
void Passes::choose_saved() {
  for (const Use& anchor : domain_.anchors) {
    const std::vector<TermPtr> terms = needed();
    const auto found = std::ranges::find(terms, anchor.term, &TermPtr::get);
    if (found == terms.end() || is_given(**found) || anchor.term->kind == Kind::Scan) continue;
    TermPtr chosen = *found;
    while (true) {
      std::vector<TermPtr> users;
      std::ranges::copy_if(terms, std::back_inserter(users), [&](const TermPtr& user) {
        return !is_given(*user) && user->kind != Kind::Size && std::ranges::count(user->operands, chosen) > 0;
      });
      if (users.size() != 1 || !is_forward(*users[0]) || users[0]->shape != chosen->shape || !users[0]->is_float) break;
      chosen = users[0];
    }
    std::vector<TermPtr> more = saved;
    more.push_back(chosen);
    Excerpt trial = excerpt(true);
    if ((chosen->kind != Kind::Reduce || may_cut(*chosen)) && forward_domain(trial, more)) saved = std::move(more);
  }
}

// Products, convolutions, windows and gathers read memory.
void Passes::cut_operands() {
  const auto cut = [&](const Term* term) {
    if (!is_given(*term) && !is_operator(*term, kShapeOf) && !is_operator(*term, kRowsOf)) cuts_.insert(term);
  };
  for (const TermPtr& root : roots_) cut(root.get());
  for (const TermPtr& term : needed()) {
    if (is_given(*term)) continue;
    if (is_operator(*term, kOfAnchor)) cut(term.get());
    const bool reads_all = term->kind >= Kind::Product || is_operator(*term, kRowsOf) || is_operator(*term, kOfAnchor);
    for (size_t i = 0; i < term->operands.size() && (reads_all || (term->kind == Kind::Gather && i == 0)); ++i) {
      const Term* operand = term->operands[i].get();
      while (term->kind == Kind::Product && !is_given(*operand) && keeps_values(*operand))
        operand = operand->operands[0].get();
      cut(operand);
    }
  }
}

std::optional<Family> Passes::family_of(const std::vector<TermPtr>& results) const {
  Excerpt trial = excerpt(false);
  const std::optional<Domain> domain = trial.domain_of(results, "");
  return domain ? std::optional(domain->family) : std::nullopt;
}

// Cuts all that it may under the root, and then takes back each cut, from the top, with which one kernel still serves.
void Passes::cut_until_it_fits(const TermPtr& root, std::vector<TermPtr>& pending) {
  const auto under_root = [&] {
    return terms_under({root}, [&](const Term& term) {
      return &term != root.get() && (is_given(term) || cuts_.contains(&term) || is_operator(term, kShapeOf));
    });
  };
  std::vector<TermPtr> tried = under_root();
  std::erase_if(tried, [&](const TermPtr& term) {
    return is_given(*term) || !may_cut(*term) || !cuts_.insert(term.get()).second;
  });
  const std::vector<TermPtr> all = needed();
  for (auto next = tried.rbegin(); next != tried.rend(); ++next) {
    const auto is_user = [&](const TermPtr& user) {
      return !is_given(*user) && std::ranges::count(user->operands, *next) > 0;
    };
    const bool is_read = std::ranges::count(under_root(), *next) > 0;
    const bool would_repeat = is_heavy(**next) && std::ranges::count_if(all, is_user) > 1;
    cuts_.erase(next->get());
    if (!is_read || (!would_repeat && family_of({root}))) continue;
    cuts_.insert(next->get());
    pending.push_back(*next);
  }
}

std::set<const Term*> Passes::reads(const Step& step) const {
  std::set<const Term*> found;
  const auto is_read = [&](const Term& term) {
    return (is_given(term) || cuts_.contains(&term)) && std::ranges::count(step.results, &term, &TermPtr::get) == 0;
  };
  for (const TermPtr& term : terms_under(step.results, is_read)) {
    if (is_read(*term)) found.insert(term.get());
  }
  return found;
}

void Passes::order_steps() {
  for (const TermPtr& term : needed()) {
    if (!cuts_.contains(term.get())) continue;
    const auto anchor = std::ranges::find_if(
        derivative_.anchors, [&](const AnchorGradient& one) { return std::ranges::count(one.results, term) > 0; });
    if (anchor == derivative_.anchors.end()) {
      if (!family_of({term})) throw Unwritable("a gradient of tensors of these shapes");
      steps.push_back({{term}});
    } else if (std::ranges::count(steps, &*anchor, &Step::anchor) == 0) {
      steps.push_back({anchor->results, &*anchor});
    }
  }
}

// Steps that read the same tensors, or one another, become one where a family can store all their results.
void Passes::merge_steps() {
  for (size_t later = 1; later < steps.size(); ++later) {
    for (size_t earlier = later; earlier-- > 0;) {
      const Step& first = steps[earlier];
      const Step& second = steps[later];
      if (first.anchor != nullptr || second.anchor != nullptr) continue;
      const std::set<const Term*> own = reads(second);
      const bool follows = shares(own, first.results);
      const bool overlaps = std::ranges::any_of(reads(first), [&](const Term* read) { return own.contains(read); });
      const std::span between(steps.begin() + static_cast<ptrdiff_t>(earlier) + 1, later - earlier - 1);
      const bool can_wait =
          std::ranges::none_of(between, [&](const Step& step) { return shares(reads(step), first.results); });
      const bool can_hurry = std::ranges::none_of(between, [&](const Step& step) { return shares(own, step.results); });
      std::vector<TermPtr> both = first.results;
      both.insert(both.end(), second.results.begin(), second.results.end());
      const auto family = (follows || overlaps) && (can_wait || can_hurry) ? family_of(both) : std::nullopt;
      if (!family || (*family >= Family::Product && !follows)) continue;
      steps[can_hurry ? earlier : later].results = both;
      steps.erase(steps.begin() + static_cast<ptrdiff_t>(can_hurry ? later : earlier));
      --later;
      break;
    }
  }
}

}  // namespace kettlecorn::writer

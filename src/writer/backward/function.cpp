#include "writer/backward/function.hpp"

#include <algorithm>
#include <utility>

#include "util/text.hpp"
#include "util/transformed.hpp"
#include "writer/backward/passes.hpp"
#include "writer/checks.hpp"
#include "writer/names.hpp"
#include "writer/unwritable.hpp"

namespace kettlecorn::writer {
namespace {

using Form = Input::Form;

// One argument of the Function.
struct Parameter {
  Input input;
  std::string name;
  Expr variable;
};

bool needed_gradient(const Graph& graph, const Term& load) {
  return std::ranges::any_of(graph.observed(load), &Value::needs_gradient);
}

class FunctionWriter {
 public:
  FunctionWriter(Graph& graph, const Domain& domain, const Derivative& derivative, Launchers& launchers)
      : graph_(graph),
        domain_(domain),
        derivative_(derivative),
        launchers_(launchers),
        passes_(graph, domain, derivative) {}

  LauncherCall write(const std::string& owner) {
    write_forward(owner);
    write_backward();
    return with_wrapper(launchers_.add_class(class_names(), finish_forward(), finish_backward(), callees_));
  }

 private:
  Expr callee(const std::string& name) {
    const Expr variable = new_variable(name);
    callees_[variable.variable()] = name;
    return variable;
  }

  static Expr targets(const std::vector<Expr>& variables) {
    return variables.size() == 1 ? variables[0] : tuple(variables);
  }

  Parameter& parameter(const Input& input, const std::string& name) {
    const auto is_same = [&](const Parameter& known) {
      return known.input.tensor == input.tensor &&
             (input.tensor != nullptr || known.input.setting.code.key() == input.setting.code.key());
    };
    const auto known = std::ranges::find_if(parameters_, is_same);
    if (known != parameters_.end()) return *known;
    std::string own = name;
    while (std::ranges::count(parameters_, own, &Parameter::name) > 0 || own == "grad" || own == "ctx")
      own.insert(0, "other_");
    return parameters_.emplace_back(Parameter{input, own, new_variable(own)});
  }

  void write_forward(const std::string& owner) {
    Excerpt excerpt = passes_.excerpt(true);
    const std::optional<Domain> domain = passes_.forward_domain(excerpt);
    if (!domain) throw Unwritable("a backward pass for tensors of these shapes");
    const LauncherCall call = launchers_.add(excerpt.graph, *domain, {.owner = owner, .suffix = "_forward"});
    choices_ = call.choices;
    std::vector<Expr> arguments;
    for (size_t i = 0; i < call.arguments.size(); ++i) {
      const Parameter& own = parameter(excerpt.inputs.at(call.arguments[i]), call.parameters[i]);
      arguments.push_back(own.variable);
      if (own.input.tensor == nullptr) continue;
      in_forward_[own.input.tensor] = own.variable;
      passes_.name(own.input.tensor, own.name);
    }
    std::vector<TermPtr> results = {passes_.result};
    for (const auto* further : {&passes_.saved, &passes_.statistics})
      results.insert(results.end(), further->begin(), further->end());
    const auto variables = transformed(results, [&](const TermPtr& result) {
      return in_forward_[result.get()] = new_variable(passes_.stored(*result).name);
    });
    launch_ = {Statement::Kind::Assign, targets(variables), callee(call.name).method("", arguments)};
  }

  // In the backward pass. What it has not computed, the forward pass saves.
  Expr tensor(const Term* term) {
    term = passes_.canonical(term);
    Expr& variable = in_backward_[term];
    if (!variable) {
      variable = new_variable(passes_.stored(*term).name);
      saved_.push_back(term);
    }
    return variable;
  }

  Expr kept(const std::string& name, const Expr& value) {
    if (std::ranges::count(attributes_, name, &decltype(attributes_)::value_type::first) == 0)
      attributes_.emplace_back(name, value);
    return context_.member("." + name);
  }

  Expr argument(const Input& input, const std::string& name) {
    switch (input.form) {
      case Form::Whole:
        return tensor(input.tensor);
      case Form::Rows:
        return tensor(input.tensor).method("flatten", {0, -2});
      case Form::Shape:
        return kept(passes_.stored(*input.tensor).name + "_shape", in_forward_.at(input.tensor).member(".shape"));
      case Form::Setting:
        break;
    }
    const Parameter& own = parameter(input, name);
    return kept(own.name, own.variable);
  }

  // The parameter whose gradient it is, or null.
  const Parameter* target_of(const TermPtr& gradient) const {
    const auto found = std::ranges::find_if(parameters_, [&](const Parameter& one) {
      const auto own = derivative_.of_loads.find(one.input.tensor);
      return own != derivative_.of_loads.end() && own->second == gradient;
    });
    return found == parameters_.end() ? nullptr : &*found;
  }

  // A launcher that other Functions may share is named for what it computes, and not for this one.
  std::vector<std::string> launcher_names(const Step& step, const Domain& domain) const {
    const Parameter* target = target_of(step.results.back());
    const std::string own = target != nullptr ? "_grad_" + target->name : "_backward";
    std::vector<std::string> names;
    if (domain.family == Family::Attention) {
      names = {"attention_backward"};
    } else if (domain.family >= Family::Scatter && !domain_.anchors.empty() && domain_.family >= Family::Product) {
      names = {derivative_.operations.at(domain_.anchors.front().term) +
               (target != nullptr && contains(target->name, "weight") ? "_grad_weight" : own)};
    } else if (domain.loads.size() == 1 && domain.operand_axes.size() <= 3 && domain.family != Family::Pointwise) {
      names = {domain.family == Family::Column ? "sum_over_rows" : "sum_over_broadcast"};
    } else {
      const bool is_of_weights =
          target != nullptr && elements(step.results.back()->shape) < elements(passes_.result->shape);
      names = {choices_.front() + (!is_of_weights ? "_backward" : step.results.size() > 1 ? "_grad_weights" : own)};
    }
    for (const std::string& choice : choices_) names.insert(names.end(), {choice + own, choice + "_backward"});
    for (const char* prefix : {"strided_", "batched_", "second_", "other_"}) names.push_back(prefix + names.front());
    return names;
  }

  // A product's or a convolution's launcher serves many layers, so its operands are named for their part in it.
  void name_operands(const Excerpt& excerpt, const Domain& domain) const {
    bool has_gradient = false;
    for (const Use& load : domain.loads) {
      Variable* variable = load.term->host.code.variable();
      const Term* tensor = excerpt.inputs.at(variable).tensor;
      if (!domain.sources.contains(load)) continue;
      if (!in_forward_.contains(tensor) && variable->wish.starts_with("grad") && !std::exchange(has_gradient, true))
        variable->wish = "grad";
      if (variable->wish.ends_with("_weight") && domain.sources.size() == 2) variable->wish = "weight";
    }
  }

  void write_step(const Step& step) {
    Excerpt excerpt = passes_.excerpt(step.anchor != nullptr);
    const std::optional<Domain> domain =
        step.anchor != nullptr ? excerpt.domain_of(*step.anchor) : excerpt.domain_of(step.results, "gradient");
    if (!domain) throw Unwritable("a gradient of tensors of these shapes");
    const bool is_generic = step.anchor == nullptr && domain->family >= Family::Product && step.results.size() == 1;
    if (is_generic || (domain->loads.size() == 1 && step.results.size() == 1))
      excerpt.graph.operations[*domain->result.term->operation].stored_as.clear();
    if (is_generic) name_operands(excerpt, *domain);
    const LauncherCall call = launchers_.add(
        excerpt.graph, *domain, {.names = launcher_names(step, *domain), .keeps_names = domain->loads.size() > 1});
    std::vector<Expr> arguments;
    arguments.reserve(call.arguments.size());
    for (size_t i = 0; i < call.arguments.size(); ++i)
      arguments.push_back(argument(excerpt.inputs.at(call.arguments[i]), call.parameters[i]));
    Expr value = callee(call.name).method("", arguments);
    // A launcher returns its result first.
    std::vector<TermPtr> results = step.results;
    if (step.anchor == nullptr) std::rotate(results.begin(), results.end() - 1, results.end());
    const Parameter* target = target_of(results.front());
    if (results.size() == 1 && target != nullptr && domain->family >= Family::Scatter && is_last_use(results.front())) {
      const Expr is_wanted = context_.member(".needs_input_grad")[target - parameters_.data()];
      value = binary("if", value, binary("else", is_wanted, atom("None")));
    }
    const auto variables = transformed(results, [&](const TermPtr& result) {
      return in_backward_[result.get()] = new_variable(passes_.stored(*result).name);
    });
    steps_.push_back({Statement::Kind::Assign, targets(variables), value});
  }

  bool is_last_use(const TermPtr& gradient) const {
    const auto reads_it = [&](const auto& entry) {
      return std::ranges::count(terms_under({entry.second}, [](const Term&) { return false; }), gradient) > 0;
    };
    return std::ranges::count_if(derivative_.of_loads, reads_it) == 1;
  }

  void write_backward() {
    in_backward_[derivative_.incoming.get()] = incoming_;
    for (auto one = parameters_.rbegin(); one != parameters_.rend(); ++one) {
      const auto gradient = derivative_.of_loads.find(one->input.tensor);
      if (gradient != derivative_.of_loads.end() && gradient->second != derivative_.incoming)
        passes_.name(gradient->second.get(), "grad_" + one->name);
    }
    for (const Step& step : passes_.steps) {
      static constexpr std::array kOfAttention = {"grad_q", "grad_k", "grad_v", "grad_scores"};
      for (size_t i = 0; step.anchor != nullptr && step.anchor->chain && i < step.results.size(); ++i)
        passes_.name(step.results[i].get(), kOfAttention.at(i));
      write_step(step);
    }
    // They are saved in the order in which the forward pass has them.
    std::ranges::stable_sort(saved_, {}, [&](const Term* term) {
      return std::ranges::find(parameters_, term, [](const Parameter& one) { return one.input.tensor; }) -
             parameters_.begin();
    });
  }

  Function finish_forward() const {
    Function forward = {{context_}, {launch_}};
    for (const Parameter& one : parameters_) forward.parameters.push_back(one.variable);
    if (!saved_.empty()) {
      const auto tensors = transformed(saved_, [&](const Term* term) { return in_forward_.at(term); });
      forward.body.push_back({Statement::Kind::Effect, {}, context_.method("save_for_backward", tensors)});
    }
    for (const auto& [name, value] : attributes_)
      forward.body.push_back({Statement::Kind::Assign, context_.member("." + name), value});
    forward.body.push_back({Statement::Kind::Return, {}, in_forward_.at(passes_.result.get())});
    return forward;
  }

  Function finish_backward() const {
    Function backward = {{context_, incoming_}};
    // It has no gradient itself, and gives none for a tensor that needed none when it was traced.
    Expr unfit = call("torch.is_grad_enabled", {});
    for (const Parameter& one : parameters_) {
      const Term* tensor = one.input.tensor;
      if (tensor != nullptr && tensor->is_float && !needed_gradient(graph_, *tensor))
        unfit = binary("or", unfit, context_.member(".needs_input_grad")[&one - parameters_.data()]);
    }
    backward.body.push_back({Statement::Kind::Assert, {}, unary("not ", unfit)});
    if (!saved_.empty()) {
      const auto tensors = transformed(saved_, [&](const Term* term) { return in_backward_.at(term); });
      backward.body.push_back({Statement::Kind::Assign, tuple(tensors), context_.member(".saved_tensors")});
    }
    if (steps_.size() > 1 || domain_.family == Family::Product)
      backward.body.push_back({Statement::Kind::Update, incoming_, incoming_.method("contiguous")});
    backward.body.insert(backward.body.end(), steps_.begin(), steps_.end());
    const auto gradients = transformed(parameters_, [&](const Parameter& one) {
      const auto gradient = derivative_.of_loads.find(one.input.tensor);
      return gradient == derivative_.of_loads.end() ? atom("None") : in_backward_.at(gradient->second.get());
    });
    backward.body.push_back({Statement::Kind::Return, {}, targets(gradients)});
    return backward;
  }

  std::vector<std::string> class_names() const {
    return transformed(choices_, [](const std::string& choice) { return camel_case(choice) + "Function"; });
  }

  // A function takes the tensors and settings out of layers, and checks what the kernels assume of those.
  LauncherCall with_wrapper(const std::string& class_name) {
    LauncherCall call = {class_name + ".apply"};
    Function wrapper;
    std::map<Variable*, Expr> own;
    std::string wish;
    const auto localised = [&](const Expr& code) {
      return code.substitute([&](Variable* variable) {
        if (!own.contains(variable)) {
          call.arguments.push_back(variable);
          own[variable] =
              code.is(Expr::Kind::Variable) ? new_variable(wish) : new_variable(variable->wish, variable->alternative);
          wrapper.parameters.push_back(own[variable]);
        }
        return own[variable];
      });
    };
    std::vector<Expr> arguments;
    for (const auto& [input, name, variable] : parameters_) {
      const Term* tensor = input.tensor;
      wish = name;
      arguments.push_back(localised(tensor == nullptr ? input.setting.code : graph_.code(*tensor)));
    }
    wish = "setting";
    for (const Statement& check : checks_of_settings(graph_, domain_, derivative_.checks))
      wrapper.body.push_back({Statement::Kind::Assert, {}, localised(check.value)});
    if (wrapper.body.empty() && std::ranges::equal(arguments, wrapper.parameters, {}, &Expr::key, &Expr::key))
      return call;
    wrapper.body.push_back({Statement::Kind::Return, {}, callee(class_name).method("apply", arguments)});
    call.name = launchers_.add_wrapper(choices_, wrapper, callees_);
    return call;
  }

  Graph& graph_;
  const Domain& domain_;
  const Derivative& derivative_;
  Launchers& launchers_;
  Passes passes_;
  std::vector<std::string> choices_;  // of names
  std::map<Variable*, std::string> callees_;
  std::vector<Parameter> parameters_;
  Expr context_ = new_variable("ctx");
  Expr incoming_ = new_variable("grad");
  std::map<const Term*, Expr> in_forward_;
  std::map<const Term*, Expr> in_backward_;
  std::vector<const Term*> saved_;
  std::vector<std::pair<std::string, Expr>> attributes_;  // of the context
  Statement launch_{Statement::Kind::Assign};
  std::vector<Statement> steps_;
};

}  // namespace

LauncherCall add_function(const Trace& trace, const OperatorTable& table, Graph& graph, const Domain& domain,
                          const std::string& owner, Launchers& launchers) {
  const Derivative derivative = differentiate(trace, table, graph, domain);
  return FunctionWriter(graph, domain, derivative, launchers).write(owner);
}

void assume_no_gradient(const Trace& trace, const OperatorTable& table, Graph& graph, const Domain& domain) {
  if (!domain.result.term->is_float) return;
  // A tensor that had a gradient either is only compared with, or the task had turned gradients off.
  bool is_differentiable = true;
  try {
    is_differentiable = !differentiate(trace, table, graph, domain).of_loads.empty();
  } catch (const Unwritable&) {  // NOLINT(bugprone-empty-catch)
  }
  Expr wanted;
  std::set<const Term*> seen;
  for (const Use& load : domain.loads) {
    if (load.term->is_float && seen.insert(load.term).second &&
        (is_differentiable || !needed_gradient(graph, *load.term)))
      wanted = binary("or", wanted, graph.code(*load.term).member(".requires_grad"));
  }
  if (!wanted) return;
  graph.operations[*domain.operations.rbegin()].checks.push_back(
      unary("not ", binary("and", call("torch.is_grad_enabled", {}), wanted)));
}

}  // namespace kettlecorn::writer

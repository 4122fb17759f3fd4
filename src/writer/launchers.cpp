#include "writer/launchers.hpp"

#include <algorithm>

#include "util/text.hpp"
#include "writer/checks.hpp"
#include "writer/families/families.hpp"
#include "writer/print.hpp"
#include "writer/shared_loops.hpp"
#include "writer/tidy.hpp"
#include "writer/unwritable.hpp"

namespace kettlecorn::writer {
namespace {

const syntax::NameSet kReserved = {"abs",       "and",   "as",    "assert", "break", "class",      "continue", "def",
                                   "del",       "elif",  "else",  "float",  "for",   "from",       "global",   "if",
                                   "import",    "in",    "input", "int",    "is",    "isinstance", "lambda",   "len",
                                   "libdevice", "math",  "max",   "min",    "nn",    "not",        "or",       "pass",
                                   "pow",       "raise", "range", "return", "round", "sum",        "tl",       "torch",
                                   "triton",    "try",   "tuple", "while",  "with",  "yield"};

bool is_arithmetic(const std::string& operation) {
  static const syntax::NameSet names = {"add", "sub", "mul", "div", "neg", "pow", "square"};
  return names.contains(operation);
}

// The variables that a launcher may take, in the order in which the task names them, with tensors that vary first.
std::vector<Expr> possible_arguments(const Graph& graph, const Domain& domain) {
  std::vector<Expr> all;
  const auto add = [&](const Expr& variable) {
    if (std::ranges::none_of(all, [&](const Expr& known) { return known.key() == variable.key(); }))
      all.push_back(variable);
  };
  std::vector<Use> loads = domain.loads;
  const auto is_main = [&](const Use& load) {
    const auto is_part = [&](size_t index) { return has_axis(load.axes, domain.part_axis(index)); };
    return domain.sources.contains(load) || (domain.concatenation && (is_part(0) || is_part(1)));
  };
  std::ranges::stable_sort(loads, std::greater{},
                           [&](const Use& load) { return is_main(load) ? SIZE_MAX : load.axes.size(); });
  for (const Use& load : loads) {
    if (load.term->kind != Term::Kind::Tensor) {
      add(graph.operations[*load.term->operation].variable);
    } else if (load.term->host.code.is(Expr::Kind::Variable) &&
               (is_main(load) || load.term->host.observed.front()->varies)) {
      add(load.term->host.code);
    }
  }
  for (const size_t operation : domain.operations) {
    for (const size_t argument : graph.operations[operation].arguments) add(graph.arguments[argument].variable);
  }
  return all;
}

// A launcher may serve several places, so its main tensors are named for their part in it.
void name_by_part(const Launcher& launcher) {
  const Domain& domain = launcher.domain;
  const auto rename = [&](const Use& use, const char* name) {
    const Expr tensor = launcher.tensor(*use.term);
    if (tensor.is(Expr::Kind::Variable)) tensor.variable()->wish = name;
  };
  const auto factor = [&](size_t anchor, size_t index) {
    return domain.source(domain.operand(domain.anchors[anchor], index));
  };
  const auto varies = [](const Use& load) {
    return load.term->kind != Term::Kind::Tensor || load.term->host.observed.front()->varies;
  };
  if (domain.family == Family::Attention) {
    rename(factor(2, 0), "q");
    rename(factor(2, 1), "k");
    rename(factor(0, 1), "v");
  } else if (domain.family == Family::Product && varies(factor(0, 1))) {
    rename(factor(0, 0), "a");
    rename(factor(0, 1), "b");
  } else if (domain.family >= Family::Product) {
    rename(factor(0, 0), "x");
  } else if (domain.concatenation) {
    for (size_t i = 0; i < 2; ++i) {
      const auto is_part = [&](const Use& load) { return has_axis(load.axes, domain.part_axis(i)); };
      const auto part = std::ranges::find_if(domain.loads, is_part);
      const bool is_alone = std::ranges::count_if(domain.loads, is_part) == 1 &&
                            std::ranges::count(domain.loads, part->term, &Use::term) == 1;
      if (is_alone) rename(*part, i == 0 ? "left" : "right");
    }
  } else if (const auto main = std::ranges::find_if(domain.loads, varies);
             std::ranges::count_if(domain.loads, varies) == 1) {
    rename(*main, main->term->is_float ? "x" : "ids");
  } else if (main != domain.loads.end() && domain.operations.size() == 1 && domain.family == Family::Pointwise) {
    const auto second = std::find_if(main + 1, domain.loads.end(), varies);
    rename(*main, main->term->is_float ? "x" : "mask");
    rename(*second, second->term->is_float ? "y" : "mask");
  }
}

void make_distinct(const std::vector<Expr>& arguments, syntax::NameSet used) {
  std::map<std::string, int> wishes;
  for (const Expr& argument : arguments) ++wishes[argument.variable()->wish];
  for (const Expr& argument : arguments) {
    Variable& variable = *argument.variable();
    const bool is_shared = wishes[variable.wish] > 1 && !variable.alternative.empty();
    for (const std::string& name :
         {is_shared ? variable.alternative : variable.wish, variable.wish, variable.alternative,
          variable.wish.size() > 1 && used.contains(variable.wish) ? "other_" + variable.wish : ""}) {
      if (name.empty() || used.contains(name) || kReserved.contains(name)) continue;
      variable.wish = name;
      break;
    }
    for (const char* name : {"x", "y", "z", "other", "operand"}) {
      const bool is_usable =
          !variable.wish.empty() && !used.contains(variable.wish) && !kReserved.contains(variable.wish);
      if (!is_usable && !used.contains(name) && !wishes.contains(name)) variable.wish = name;
    }
    used.insert(variable.wish);
  }
}

std::vector<std::string> name_choices(const Launcher& launcher, const std::string& owner) {
  const Graph& graph = launcher.graph;
  const Domain& domain = launcher.domain;
  const std::vector<std::string> all = operators_of(launcher);
  std::vector<std::string> notable = all;
  std::erase_if(notable, is_arithmetic);
  std::vector<std::string> words = all.size() <= 3 || notable.empty() ? all : notable;
  words.resize(std::min<size_t>(words.size(), 4));
  std::string base = domain.family == Family::Attention ? "attention" : join(words, "_");
  if (base == "conv") base = "convolution";  // The layer that it is given is `conv`.
  const bool is_formula = domain.family < Family::Product && domain.operations.size() > 3;
  std::vector<std::string> choices;
  if (is_formula && !owner.empty()) choices = {owner, "fused_" + owner};
  const bool has_bias =
      std::ranges::any_of(domain.loads, [](const Use& load) { return load.term->name.ends_with("bias"); });
  choices.push_back(base);
  if (std::ranges::any_of(domain.loads, [&](const Use& load) { return launcher.is_strided(load); }))
    choices.push_back("strided_" + base);
  if (all.size() > words.size() && all.size() <= 5 && domain.family != Family::Attention)
    choices.push_back(join(all, "_"));
  if (domain.family >= Family::Product && domain.family != Family::Window)
    choices.push_back(base + (has_bias ? "_bias" : "_no_bias"));
  if (domain.family == Family::Column) choices.push_back("column_" + base);
  if (domain.family == Family::Row) choices.push_back("row_" + base);
  if (domain.family == Family::Pointwise && domain.loads.size() > 1) {
    const bool is_flat = std::ranges::all_of(
        domain.loads, [&](const Use& load) { return load.term->shape == domain.result.term->shape; });
    choices.push_back((is_flat ? "elementwise_" : "broadcast_") + base);
  }
  if (!domain.anchors.empty() && domain.anchors[0].term->op == "grouped") choices.push_back("grouped_" + base);
  if (!domain.anchors.empty() && domain.anchors[0].term->op == "depthwise")
    choices.insert(choices.begin(), "depthwise_" + base);
  if (!owner.empty()) choices.push_back(owner + "_" + base);
  if (const std::string target = plain_name(graph.operations[*domain.result.term->operation].target); !target.empty()) {
    choices.push_back(base + "_to_" + target);
  }
  for (const char* prefix : {"fused_", "triton_", "tiled_", "apply_", "run_", "launch_", "compute_"})
    choices.push_back(prefix + base);
  return choices;
}

void write_family(Launcher& launcher, bool channels_last) {
  const bool is_gradient = launcher.domain.gradient.has_value();
  switch (launcher.domain.family) {
    case Family::Pointwise:
      return write_pointwise(launcher);
    case Family::Row:
    case Family::Column:
    case Family::Scan:
      return write_reduction(launcher);
    case Family::Scatter:
      return write_scatter(launcher);
    case Family::Product:
      return write_product(launcher);
    case Family::Attention:
      return is_gradient ? write_attention_gradient(launcher) : write_attention(launcher);
    case Family::Convolution:
      return is_gradient ? write_weight_gradient(launcher) : write_convolution(launcher, channels_last);
    case Family::Window:
      return write_window(launcher);
    case Family::Recurrence:  // which is no part of a graph
      break;
  }
}

using Known = std::map<Variable*, std::string>;

// The same for functions that differ only in their names, comments and schedules.
std::string key_of(const Function& function, Known names) {
  const auto number = [&, known = names.size()](Variable* variable) {
    return names.try_emplace(variable, std::to_string(names.size() - known)).first->second;
  };
  for (const Expr& parameter : function.parameters) {  // A launcher passes constants by name.
    if (parameter.variable()->is_constant) names[parameter.variable()] = parameter.variable()->wish;
  }
  return text_of(function, "", number, false);
}

Known keys_of(const std::vector<KernelFunction>& functions) {
  Known keys;
  for (const KernelFunction& each : functions) keys[each.variable.variable()] = key_of(each.function, keys);
  return keys;
}

std::string source_of(Function function, const std::string& name, Known names, const std::string& margin = "") {
  shorten_code(function);
  syntax::NameSet reserved = kReserved;
  for (const auto& [variable, text] : names) reserved.insert(text);
  names.merge(choose_names(function, reserved));
  return text_of(
      function, name, [&](Variable* variable) { return names.at(variable); }, true, margin);
}

}  // namespace

std::string Launchers::take_name(const std::vector<std::string>& choices) {
  for (const std::string& name : choices) {
    if (!kReserved.contains(name) && !taken_.contains(name + "_kernel") && taken_.insert(name).second) return name;
  }
  throw Unwritable("too many different kernels for `" + choices.front() + "`");
}

Launchers::Definition* Launchers::find(const std::string& key) {
  const auto found = by_key_.find(key);
  return found == by_key_.end() ? nullptr : &definitions_[found->second];
}

Known Launchers::define(const std::vector<KernelFunction>& functions, const Known& keys, const std::string& launcher,
                        Family family) {
  Known names;
  for (const auto& [variable, suffix, function, is_python] : functions) {
    const std::string& key = keys.at(variable.variable());
    if (by_key_.try_emplace(key, definitions_.size()).second) {
      const std::string& wish = variable.variable()->wish;
      const std::string name = suffix.empty() ? take_name({wish, "triton_" + wish}) : launcher + suffix;
      definitions_.push_back(is_python
                                 ? Definition{name, source_of(function, name, names)}
                                 : Definition{.name = name, .kernel = function, .callees = names, .family = family});
    }
    names[variable.variable()] = find(key)->name;
  }
  return names;
}

void Launchers::add_recurrence(const std::string& name, Cell cell) {
  std::vector<KernelFunction> functions;
  const Function host = write_recurrence(cell, style_, functions);
  const Known names = define(functions, keys_of(functions), name, Family::Recurrence);
  definitions_.push_back(
      {.name = name, .text = source_of(host, name, names), .account = account_of_recurrence(style_, name)});
  families_.insert(Family::Recurrence);
}

std::string Launchers::add_class(const std::vector<std::string>& choices, const Function& forward,
                                 const Function& backward, const Known& callees) {
  const std::string key = key_of(forward, callees) + key_of(backward, callees);
  if (by_key_.try_emplace(key, definitions_.size()).second) {
    const std::string name = take_name(choices);
    const auto method = [&](const Function& function, const char* own) {
      return "    @staticmethod\n" + source_of(function, own, callees, "    ");
    };
    definitions_.push_back({name, "class " + name + "(torch.autograd.Function):\n" + method(forward, "forward") + "\n" +
                                      method(backward, "backward")});
  }
  return find(key)->name;
}

std::string Launchers::add_wrapper(const std::vector<std::string>& choices, const Function& wrapper,
                                   const Known& callees) {
  const std::string key = key_of(wrapper, callees);
  if (by_key_.try_emplace(key, definitions_.size()).second) {
    const std::string name = take_name(choices);
    definitions_.push_back({name, source_of(wrapper, name, callees)});
  }
  return find(key)->name;
}

LauncherCall Launchers::add(const Graph& graph, const Domain& domain, const LauncherRequest& request) {
  if (!alternatives_.empty()) style_.alternative = alternatives_.at(main_kernels_.size());
  Launcher launcher(graph, domain, style_);
  const std::vector<Expr> possible = possible_arguments(graph, domain);
  std::vector<Variable> unnamed;
  unnamed.reserve(possible.size());
  for (const Expr& argument : possible) unnamed.push_back(*argument.variable());
  if (!request.keeps_names) name_by_part(launcher);
  syntax::NameSet results = {launcher.result_name(domain.result)};
  for (const Use& other : domain.others) results.insert(launcher.result_name(other));
  make_distinct(possible, results);
  write_family(launcher, request.channels_last);
  Function host = launcher.finish();
  remove_dead_code(host);
  Function checks = {.body = checks_of_settings(graph, domain)};
  LauncherCall call;
  for (const Expr& argument : possible) {
    if (!reads(host, argument.variable()) && !reads(checks, argument.variable())) continue;
    host.parameters.push_back(argument);
    call.arguments.push_back(argument.variable());
    call.parameters.push_back(argument.variable()->wish);
  }
  checks.parameters = host.parameters;

  Known keys = keys_of(launcher.kernels);
  // A launcher with checks also serves the places that need none.
  const std::string checks_key = checks.body.empty() ? "" : key_of(checks, {});
  std::string key = key_of(host, keys);
  if (find(key) != nullptr && !checks_key.empty() && !find(key)->checks.empty() && find(key)->checks != checks_key)
    key += checks_key;
  call.choices = request.names.empty() ? name_choices(launcher, request.owner) : request.names;
  if (find(key) == nullptr) {
    std::vector<std::string> choices = call.choices;
    for (std::string& choice : choices) choice += request.suffix;
    if (find(keys[launcher.kernels.back().variable.variable()]) != nullptr && !checks_key.empty()) {
      choices.insert(choices.begin() + 1, "checked_" + choices.front());
    }
    call.name = take_name(choices);
  } else {
    call.name = find(key)->name;
  }
  const Known names = define(launcher.kernels, keys, call.name, domain.family);
  main_kernels_.push_back(
      names.at(std::ranges::find_if(launcher.kernels, &KernelFunction::is_launched)->variable.variable()));
  if (by_key_.try_emplace(key, definitions_.size()).second) definitions_.push_back({call.name});
  Definition& definition = *find(key);
  const bool adds_checks = definition.checks.empty() && !checks_key.empty();
  if (adds_checks || (definition.checks == checks_key && launcher.cost > definition.cost)) {
    host.body.insert(host.body.begin(), checks.body.begin(), checks.body.end());
    definition = {call.name, source_of(host, call.name, names), launcher.cost, checks_key,
                  account_of(launcher, call.name, !request.names.empty())};
  }
  families_.insert(domain.family);
  for (size_t i = 0; i < possible.size(); ++i) *possible[i].variable() = unnamed[i];
  return call;
}

std::vector<Account> Launchers::accounts() const {
  std::vector<Account> all;
  for (const Definition& definition : definitions_) {
    if (definition.account) all.push_back(*definition.account);
  }
  std::ranges::stable_sort(all, std::greater{}, &Account::cost);
  return all;
}

std::vector<size_t> Launchers::alternatives(const LaunchPicks& picks) const {
  std::vector<size_t> all(main_kernels_.size());
  std::ranges::transform(main_kernels_, all.begin(), [&](const std::string& kernel) { return picks.of(kernel); });
  return all;
}

std::string Launchers::text() {
  const auto loop_key = [](const Definition& definition) {
    const bool may_share = definition.family == Family::Product || definition.family == Family::Convolution;
    const std::optional<Function> loop = may_share ? main_loop(definition.kernel) : std::nullopt;
    return loop ? key_of(*loop, {}) : "";
  };
  std::map<std::string, int> users;
  for (const Definition& definition : definitions_) ++users[loop_key(definition)];
  std::map<std::string, std::string> loop_names;
  std::string text;
  const auto add_kernel = [&](const Function& kernel, const std::string& name, const Known& callees) {
    text += "@triton.jit\n" + source_of(kernel, name, callees) + "\n\n";
  };
  for (const Definition& definition : definitions_) {
    const std::string key = loop_key(definition);
    if (!definition.text.empty()) {
      text += definition.text + "\n\n";
    } else if (key.empty() || users[key] == 1) {
      add_kernel(definition.kernel, definition.name, definition.callees);
    } else {
      if (!loop_names.contains(key)) {
        const std::string own = definition.name.substr(0, definition.name.rfind('_')) + "_tile";
        loop_names[key] = take_name({definition.family == Family::Product ? "matmul_tile"
                                     : contains(own, "transpose")         ? "conv_transpose_tile"
                                                                          : "conv_tile",
                                     own});
        add_kernel(*main_loop(definition.kernel), loop_names[key], {});
      }
      add_kernel(with_call_of_main_loop(definition.kernel, loop_names[key]), definition.name, definition.callees);
    }
  }
  return text;
}

}  // namespace kettlecorn::writer

#include "writer/rewriter.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "util/text.hpp"
#include "writer/backward/function.hpp"
#include "writer/lifter.hpp"
#include "writer/names.hpp"
#include "writer/plan.hpp"
#include "writer/print.hpp"
#include "writer/unwritable.hpp"

namespace kettlecorn::writer {
namespace {

using syntax::Field;
using syntax::Kind;
using syntax::Node;
using Block = std::vector<const Node*>;
using Place = Plan::Place;

struct Context {
  const OperatorTable& table;
  SourceEdits& first;
  Launchers& launchers;
  syntax::Edits& calls;
};

// Whether some other function that `forward` reaches may write into a tensor.
bool others_write_in_place(const Trace& trace, const Node& statement) {
  return std::ranges::any_of(trace.task().root().walk(), [&](const Node& node) {
    const bool writes = node.is(Kind::aug_assign) || (node.is(Kind::subscript) && node.stores) ||
                        (node.is(Kind::attribute) && node.text().ends_with('_') && !node.text().starts_with('_'));
    const Node* function = writes ? node.enclosing(Kind::function_def) : nullptr;
    const auto ran_in_forward = [&](const Node& part) { return !trace.values(part).empty(); };
    return function != nullptr && !function->contains(statement) &&
           std::ranges::any_of(function->walk(), ran_in_forward);
  });
}

// Whether all that it does is to evaluate and bind names, so that a computation may be moved past it.
bool is_plain(const Trace& trace, const Node& statement) {
  const auto calls_task = [&](const Node& node) {
    const Observed callees = node.field == Field::func ? trace.values(node) : Observed{};
    return std::ranges::any_of(callees, [](const Value* callee) {
      return callee->kind == ValueKind::Module || callee->kind == ValueKind::Other;
    });
  };
  if (std::ranges::any_of(statement.walk(), calls_task) && others_write_in_place(trace, statement)) return false;
  if (std::ranges::any_of(statement.walk(), [&](const Node& node) { return trace.is_left(node); })) return false;
  const auto stores_elsewhere = [](const Node& node) {
    return node.stores && (node.is(Kind::subscript) || node.is(Kind::attribute));
  };
  const bool is_simple =
      statement.is(Kind::assign) || statement.is(Kind::return_stmt) || statement.is(Kind::assert_stmt);
  return is_simple && std::ranges::none_of(statement.walk(), stores_elsewhere);
}

bool binds(const Node& statement, const std::string& name) {
  return std::ranges::any_of(statement.walk(),
                             [&](const Node& node) { return node.stores && node.is(Kind::name, name); });
}

// Whether anything may read the variable after these statements have run.
bool is_live_after(const Block& run, const std::string& name) {
  const Node* function = run.front()->enclosing(Kind::function_def);
  if (function == nullptr) return true;
  const uint32_t first_bound =
      (*std::ranges::find_if(run, [&](const Node* statement) { return binds(*statement, name); }))->span.end;
  return std::ranges::any_of(function->walk(), [&](const Node& node) {
    const bool is_read = node.is(Kind::name, name) && (!node.stores || node.parent()->is(Kind::aug_assign));
    if (!is_read) return node.is(Kind::identifier, name);
    if (node.enclosing(Kind::function_def) != function || node.enclosing(Kind::lambda) != nullptr) return true;
    if (run.back()->is(Kind::return_stmt)) return false;
    if (node.span.begin >= run.back()->span.end) return true;
    for (const Node* outer = run.front(); outer != function; outer = outer->parent()) {
      if ((outer->is(Kind::for_stmt) || outer->is(Kind::while_stmt)) && outer->contains(node))
        return node.span.begin < first_bound;
    }
    return false;
  });
}

std::string owner_of(const Node& node) {
  const Node* function = node.enclosing(Kind::function_def);
  const Node* owner = function != nullptr && function->text() == "forward" ? node.enclosing(Kind::class_def) : function;
  const bool is_telling = owner != nullptr && owner->text() != "Model" && owner->text() != "__init__";
  return is_telling ? plain_name(snake_case(owner->text())) : "";
}

// One graph: a run of plain statements, one other statement, or an expression that is evaluated on its own.
class Region {
 public:
  Region(const Context& context, Block statements)
      : context_(context), statements_(std::move(statements)), lifter_(context.table, context.first, true) {
    for (const Node* statement : statements_) lifter_.add_statement(*statement);
    for (const auto& [name, operation] : lifter_.variables)
      operations()[operation].is_required |= is_live_after(statements_, name);
  }

  Region(const Context& context, const Node& expression)
      : context_(context), lifter_(context.table, context.first, false) {
    lifter_.scan(expression);
  }

  void write() {
    for (const Node* expression : lifter_.lazy) Region(context_, *expression).write();
    if (!context_.first.empty()) return;
    do {
      plan_ = make_plan(lifter_.graph, context_.first.trace.has_backward(), context_.launchers.style());
    } while (keep_a_statement());
    for (const auto& [node, name] : lifter_.renamed) context_.calls.replace(node->span, name);
    std::vector<std::vector<std::string>> assertions(statements_.size());
    for (size_t i = 0; i < operations().size(); ++i) {
      const Operation& operation = operations()[i];
      try {
        if (plan_.places[i] == Place::Kernel) write_call(i);
      } catch (const Unwritable& error) {
        throw Unwritable(error.what(), *operation.node);
      }
      if (plan_.places[i] != Place::Fused || operation.role != Operation::Role::Inactive) continue;
      for (const Expr& check : operation.checks) {
        assertions[operation.statement].push_back(
            "assert " + text_of(check, [&](Variable* variable) { return argument_text(variable); }));
      }
    }
    for (size_t i = 0; i < statements_.size(); ++i) finish_statement(i, assertions[i]);
  }

 private:
  std::vector<Operation>& operations() { return lifter_.graph.operations; }
  const syntax::Tree& task() const { return context_.first.trace.task(); }

  // The operation whose result a statement assigns, if that statement is to go.
  std::optional<size_t> dropped(size_t statement) {
    for (size_t i = 0; i < operations().size(); ++i) {
      const bool is_gone = plan_.places[i] == Place::Fused || plan_.places[i] == Place::Unused;
      if (is_gone && operations()[i].statement == statement && !operations()[i].target.empty()) return i;
    }
    return std::nullopt;
  }

  // The statement in which this one's work is done.
  size_t destination(size_t statement) {
    const std::optional<size_t> operation = dropped(statement);
    for (const auto& [result, domain] : plan_.kernels) {
      if (operation && domain.operations.contains(*operation)) return destination(operations()[result].statement);
    }
    return statement;
  }

  // Work cannot move past a statement that rebinds what it reads. Returns whether some had to stay.
  bool keep_a_statement() {
    for (size_t i = 0; i < statements_.size(); ++i) {
      for (size_t between = i + 1, end = destination(i); between < end; ++between) {
        const auto is_rebound = [&](const Node& node) {
          const auto read = lifter_.reads.find(&node);
          const bool is_fused = read != lifter_.reads.end() && plan_.places[read->second] == Place::Fused;
          const std::string& name = lifter_.renamed.contains(&node) ? lifter_.renamed.at(&node) : node.text();
          return node.is(Kind::name) && !node.stores && !is_fused && binds(*statements_[between], name);
        };
        if (dropped(between) || std::ranges::none_of(statements_[i]->walk(), is_rebound)) continue;
        operations()[*dropped(i)].is_required = true;
        return true;
      }
    }
    return false;
  }

  std::string argument_text(const Variable* variable) {
    for (const Operation& operation : operations()) {
      if (operation.variable.variable() == variable)
        return operation.target.empty() ? context_.calls.apply(operation.node->span) : operation.target;
    }
    const auto variable_of = [](const Argument& argument) { return argument.variable.variable(); };
    return context_.calls.apply(std::ranges::find(lifter_.graph.arguments, variable, variable_of)->node->span);
  }

  bool only_convolutions_read(size_t operation) {
    const auto reads_it = [&](const Use& load) { return load.term == operations()[operation].result.get(); };
    const auto is_left_to_python = [&](size_t user) {
      return plan_.places[user] == Place::Python && std::ranges::count(operations()[user].inputs, operation) > 0;
    };
    for (size_t user = operation; user < operations().size(); ++user) {
      if (is_left_to_python(user)) return false;
    }
    return !operations()[operation].is_required && std::ranges::all_of(plan_.kernels, [&](const auto& kernel) {
      const Domain& domain = kernel.second;
      const auto is_input = [&](const Use& load) {
        return !reads_it(load) ||
               (domain.family == Family::Convolution && load == domain.operand(domain.anchors[0], 0));
      };
      return std::ranges::all_of(domain.loads, is_input);
    });
  }

  void write_call(size_t result) {
    const Node& node = *operations()[result].node;
    const Trace& trace = context_.first.trace;
    const Domain& domain = plan_.kernels.at(result);
    // It would not make such a pair pure.
    if (trace.latitude.is_partial && elements(domain.extents) == 1) throw Unwritable("arithmetic on single numbers");
    const bool needs_gradient = std::ranges::any_of(operations()[result].observed, &Value::needs_gradient);
    if (trace.has_backward() && !needs_gradient) assume_no_gradient(trace, context_.table, lifter_.graph, domain);
    const LauncherCall call =
        trace.has_backward() && needs_gradient
            ? add_function(trace, context_.table, lifter_.graph, domain, owner_of(node), context_.launchers)
            : context_.launchers.add(lifter_.graph, domain, {only_convolutions_read(result), owner_of(node)});
    std::vector<std::string> arguments;
    arguments.reserve(call.arguments.size());
    for (const Variable* variable : call.arguments) arguments.push_back(argument_text(variable));
    std::string text = fmt::format("{}({})", call.name, join(arguments, ", "));
    const Node& statement = statement_of(node);
    const std::string margin = syntax::indentation(task(), statement);
    if (node.parent() == &statement &&
        margin.size() + node.span.begin - statement.span.begin + text.size() > kLineLength) {
      const std::string start(task().source({statement.span.begin, node.span.begin}));
      text = wrapped(margin, start + call.name + "(", arguments, ")");
      text = text.substr(margin.size() + start.size(), text.size() - margin.size() - start.size() - 1);
    }
    context_.calls.replace(node.span, text);
  }

  void finish_statement(size_t index, const std::vector<std::string>& assertions) {
    const Node& statement = *statements_[index];
    const std::string separator =
        starts_its_line(task(), statement) ? "\n" + syntax::indentation(task(), statement) : "; ";
    if (!dropped(index)) {
      if (!assertions.empty()) context_.calls.insert(statement.span.begin, join(assertions, separator) + separator);
    } else if (assertions.empty()) {
      context_.calls.remove_statement(statement);
    } else {
      context_.calls.replace(statement.span, join(assertions, separator));
    }
  }

  const Context& context_;
  Block statements_;
  Lifter lifter_;
  Plan plan_;
};

void rewrite_block(const Context& context, const Block& block);

void rewrite_compound(const Context& context, const Node& statement) {
  for (const auto& [name, cell] : {std::pair("lstm_steps", Cell::Lstm), {"gru_steps", Cell::Gru}}) {
    const std::string_view expansion = context.table.expansions().source(*context.table.function_expansion(name));
    if (context.first.trace.task().source(statement) != expansion) continue;
    if (context.first.trace.has_backward()) {  // Autograd then follows the loop, which needs no shortcut for tracing.
      const Node& steps = *statement.children(Field::body)[1]->child(Field::iter);
      context.calls.replace(steps.span, "projected");
      continue;
    }
    context.launchers.add_recurrence(name, cell);
    return context.calls.remove_statement(statement);
  }
  for (const Field field : {Field::body, Field::orelse, Field::finalbody})
    rewrite_block(context, statement.children(field));
  for (const Node* child : statement.children()) {
    const bool is_block =
        child->field == Field::body || child->field == Field::orelse || child->field == Field::finalbody;
    if (is_block || !context.first.trace.has_work_within(*child)) continue;
    if (child->is(Kind::except_handler)) {
      rewrite_compound(context, *child);
    } else {
      Region(context, *child).write();
    }
  }
}

void rewrite_block(const Context& context, const Block& block) {
  const auto has_work = [&](const Node* statement) { return context.first.trace.has_work_within(*statement); };
  for (auto first = block.begin(); first != block.end();) {
    const auto may_join = [&](const Node* statement) { return is_plain(context.first.trace, *statement); };
    const auto end = may_join(*first) ? std::find_if_not(first, block.end(), may_join) : first + 1;
    const Block run(std::exchange(first, end), end);
    if (std::ranges::none_of(run, has_work)) continue;
    if (run.front()->child(Field::body) != nullptr) {
      rewrite_compound(context, *run.front());
    } else {
      Region(context, run).write();
    }
  }
}

// A kernel's result may lie otherwise in memory than PyTorch's did, and `reshape` is a view wherever `view` is.
void allow_any_layout(const Trace& trace, syntax::Edits& calls) {
  for (const Node& node : trace.task().root().walk()) {
    if (!node.is(Kind::attribute, "view") || node.field != Field::func) continue;
    const Observed before = trace.values(*node.child(Field::value));
    const Observed after = trace.values(*node.parent());
    if (all_are(before, ValueKind::Tensor) && before.front()->varies && !after.empty() &&
        after.front()->text == before.front()->text) {
      calls.replace({node.span.end - static_cast<uint32_t>(node.text().size()), node.span.end}, "reshape");
    }
  }
}

}  // namespace

void rewrite(const OperatorTable& table, SourceEdits& first, Launchers& launchers, syntax::Edits& calls) {
  allow_any_layout(first.trace, calls);
  rewrite_block({table, first, launchers, calls}, first.trace.task().statements());
}

}  // namespace kettlecorn::writer

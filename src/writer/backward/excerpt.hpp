// Some terms as a graph of their own, whose tensors and settings are all plain arguments.
#pragma once

#include "writer/backward/derivative.hpp"

namespace kettlecorn::writer {

// A tensor in memory: an input of the forward kernel, or a result of any.
struct Stored {
  std::string name;
  Observed observed;
};

// What is passed for one argument.
struct Input {
  enum class Form { Whole, Shape, Rows, Setting };

  Form form = Form::Whole;
  const Term* tensor = nullptr;
  HostValue setting;
};

class Excerpt {
 public:
  struct Sources {
    std::function<bool(const Term&)> is_loaded;
    std::function<Stored(const Term&)> stored;
    std::function<bool(const Term&)> has_values;  // otherwise only its shape is kept
  };

  // `whole` is the graph that the forward terms are from.
  Excerpt(const Graph& whole, Sources sources) : whole_(whole), sources_(std::move(sources)) {}

  // Nothing if no family computes these in one kernel. The last is its result, and the rest are stored too.
  std::optional<Domain> domain_of(const std::vector<TermPtr>& results, const std::string& operation);
  std::optional<Domain> domain_of(const AnchorGradient& gradient);

  // A further result, which a family computes by itself.
  Use add_result(const Term& term, const Axes& axes, Domain& domain);

  Graph graph;
  std::map<const Variable*, Input> inputs;

 private:
  TermPtr copy(const TermPtr& term);
  TermPtr load(const Term& tensor, Input::Form form);
  HostValue own(HostValue setting);
  size_t add_operation(const TermPtr& result, Operation operation);
  size_t store(const TermPtr& copied, const Term& original, const std::string& operation);
  Expr add_argument(const std::string& name, Input input);

  const Graph& whole_;
  Sources sources_;
  std::set<const Term*> computed_;
  std::set<const Term*> shapes_only_;
  std::map<const Term*, TermPtr> copies_;
  std::map<std::pair<const Term*, Input::Form>, TermPtr> loads_;
  std::map<std::string, Expr> settings_;
};

// A contiguous tensor that depends on the inputs. It is kept in `graph`.
const Value* dense_tensor(Graph& graph, const std::string& dtype, const Shape& shape);

}  // namespace kettlecorn::writer

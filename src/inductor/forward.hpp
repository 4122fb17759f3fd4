// The candidate's `forward`: it checks what the trace took for granted, calls `call`, and rebuilds the result.
#pragma once

#include <string>
#include <vector>

#include "inductor/call.hpp"
#include "inductor/trace.hpp"
#include "syntax/edits.hpp"

namespace kettlecorn::inductor {

class Forward {
 public:
  // The trace and the task's tree must outlive this object.
  Forward(const Trace& trace, const syntax::Tree& task);

  // Every tensor among the inputs, and then the state that the graph uses, which is reached by name.
  const std::vector<Argument>& arguments() const { return arguments_; }
  // The method, for a class whose body is indented by `margin`. The task's `edits` apply to its signature.
  std::string text(const std::string& margin, const syntax::Edits& edits) const;
  // If a parameter hides a name that the method's body needs, such as `call`: the function that holds the body instead.
  std::string function_text() const;

 private:
  void name_parameters();
  void read_input(const Value& value, const std::string& expression, const std::string& name);
  std::string signature(const syntax::Edits& edits) const;
  std::string body(const std::string& margin) const;

  const Trace* trace_;
  const syntax::Tree* task_;
  const syntax::Node* original_;  // null if a library defines it
  std::string self_ = "self";
  std::vector<std::string> locals_;  // what the body calls `self` and each parameter
  std::string outputs_;
  std::string function_;  // empty if the body is the method's own
  std::vector<Argument> arguments_;
  std::vector<std::vector<std::string>> checks_;  // the arguments of each `require_value`
};

// What stands between the brackets of a method's signature.
std::vector<std::string> signature_items(const std::string& self, const std::vector<Parameter>& parameters);

// The definition of the function with which a candidate refuses other values of plain arguments.
std::string_view require_value_definition();
// Likewise for the mode of the layers that depend on it.
std::string_view require_mode_definition();

}  // namespace kettlecorn::inductor

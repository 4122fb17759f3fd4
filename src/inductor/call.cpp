#include "inductor/call.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "inductor/dead_code.hpp"
#include "inductor/kernel.hpp"
#include "inductor/library_calls.hpp"
#include "syntax/edits.hpp"
#include "util/text.hpp"
#include "util/transformed.hpp"

namespace kettlecorn::inductor {
namespace {

using syntax::Field;
using syntax::Kind;
using syntax::Node;

constexpr std::string_view kMargin = "        ";

constexpr std::string_view kRequireTensor = R"(def require_tensor(tensor, name, shape, dtype, device=None):
    """The kernels are written for contiguous tensors of this shape and dtype."""
    if not isinstance(tensor, torch.Tensor):
        raise TypeError(f"{name} must be a tensor, not {type(tensor).__name__}")
    if tensor.shape != shape or tensor.dtype != dtype:
        raise ValueError(f"{name} must have shape {shape} and {dtype}, not {tuple(tensor.shape)} and {tensor.dtype}")
    return tensor.to(device).contiguous()
)";

constexpr std::string_view kVariableSize = R"(def variable_size(tensor, name, rank, axis):
    if not isinstance(tensor, torch.Tensor):
        raise TypeError(f"{name} must be a tensor, not {type(tensor).__name__}")
    if tensor.dim() != rank:
        raise ValueError(f"{name} must have {rank} dimensions, not shape {tuple(tensor.shape)}")
    return tensor.shape[axis]
)";

constexpr std::string_view kRequireSizes = R"(def require_sizes(holds, condition):
    if not holds:
        raise ValueError(f"the kernels are written for sizes with {condition}")
)";

constexpr std::string_view kWithStrides = R"(def with_strides(tensor, strides):
    """The layout of a library call's result depends on the device."""
    if tensor.stride() == strides:
        return tensor
    return tensor.new_empty_strided(tensor.shape, strides).copy_(tensor)
)";

// Inductor's spellings of constants, and the built-ins that its size expressions use.
const std::map<std::string, std::string> kKnownNames = {{"inf", "float(\"inf\")"},
                                                        {"nan", "float(\"nan\")"},
                                                        {"torch", "torch"},
                                                        {"max", "max"},
                                                        {"min", "min"},
                                                        {"abs", "abs"},
                                                        {"float", "float"},
                                                        {"round", "round"},
                                                        {"math", "pymath"}};

// Statements that only Inductor's own launcher needs.
const syntax::NameSet kSkippedCalls = {"args.clear", "torch.cuda.set_device", "get_raw_stream"};

std::string called_name(const Node* node) {
  return node != nullptr && node->is(Kind::call) ? syntax::dotted_name(*node->child(Field::func)) : "";
}

bool defines_kernel(const Node* statement) {
  return called_name(statement->child(Field::value)) == "async_compile.triton";
}

// "triton_poi_fused_add_relu_3" becomes "add_relu_kernel_3".
std::string kernel_name(const std::string& inductor_name) {
  const std::size_t begin = std::string_view("triton_poi_").size();
  const std::size_t number = inductor_name.rfind('_');
  return fmt::format("{}_kernel{}", inductor_name.substr(begin, number - begin), inductor_name.substr(number));
}

class CallWriter {
 public:
  CallWriter(const syntax::Tree& module, std::map<std::string, Kernel> kernels, const VariableSizes& sizes)
      : module_(&module), kernels_(std::move(kernels)) {
    for (const auto& [symbol, formula] : sizes.definitions) {
      const std::string text = substitute(formula, kKnownNames);
      formulas_[symbol] = text.find_first_not_of("s0123456789") == std::string::npos ? text : "(" + text + ")";
    }
  }

  // Says which symbol one of the graph's arguments is.
  void name_size(const std::string& original, const std::string& symbol) { arguments_[original] = name(symbol); }

  // Gives one of the graph's arguments its name in the candidate.
  void rename(const std::string& original, const std::string& name) { arguments_[original] = name; }

  void write(const Node& statement) {
    const Node* value = statement.child(Field::value);
    const std::string called = called_name(value);
    if (statement.is(Kind::with_stmt)) {
      for (const Node* inner : statement.children(Field::body)) write(*inner);
    } else if (statement.is(Kind::delete_stmt)) {
      for (const Node* target : statement.children(Field::targets)) {
        if (!arguments_.contains(target->text())) deleted_.push_back(target->text());
      }
    } else if (statement.is(Kind::return_stmt)) {
      const std::vector<std::string> results = expressions(value->children());
      text_ += bracketed("    ", "return [", results, "]");
    } else if (called == "assert_size_stride") {
      write_layout(expressions(value->children(Field::args)), *value->child(Field::args));
    } else if (called.ends_with(".run")) {
      const Kernel& kernel = kernels_.at(called.substr(0, called.rfind('.')));
      add(kernel.launch_text(kMargin, expressions(value->children(Field::args)), formulas_));
    } else if (const Node* size = assigned_name(statement); size != nullptr && size->text().ends_with("numel")) {
      formulas_[size->text()] = expression(*value);  // It is only ever a whole argument of the next launch.
    } else if (size != nullptr && formulas_.contains(size->text())) {
      return;  // The opening lines have read the symbols.
    } else if (!kSkippedCalls.contains(called)) {
      if (const Node* target = assigned_name(statement)) locals_.insert(target->text());
      add(fmt::format("{}{}\n", kMargin, expression(statement)));
    }
  }

  const std::string& text() const { return text_; }
  bool fixes_layouts() const { return fixes_layouts_; }

 private:
  // `del`s are held back until the next statement, so that they share a line and none ends the function.
  void add(const std::string& lines) {
    if (!deleted_.empty()) text_ += fmt::format("{}del {}\n", kMargin, join(deleted_, ", "));
    deleted_.clear();
    text_ += lines;
  }

  void write_layout(const std::vector<std::string>& arguments, const Node& tensor) {
    if (arguments_.contains(tensor.text())) return;
    fixes_layouts_ = true;
    // The line before usually names the result, and the two become one.
    const std::string naming = fmt::format("{}{} = ", kMargin, tensor.text());
    const std::size_t last_line = text_.rfind('\n', text_.size() - 2) + 1;
    std::string result = tensor.text();
    if (deleted_.empty() && text_.compare(last_line, naming.size(), naming) == 0) {
      result = trim(text_.substr(last_line + naming.size()));
      text_.resize(last_line);
    }
    add(fmt::format("{}with_strides({}, {})\n", naming, result, arguments.at(2)));
  }

  std::vector<std::string> expressions(const std::vector<const Node*>& nodes) const {
    return transformed(nodes, [this](const Node* node) { return expression(*node); });
  }

  std::string name(const std::string& original) const {
    if (arguments_.contains(original)) return arguments_.at(original);
    if (formulas_.contains(original)) return formulas_.at(original);
    if (locals_.contains(original)) return original;
    throw CannotEmit(fmt::format("Inductor's code uses `{}`, which has no public form", original));
  }

  std::string expression(const Node& node) const {
    if (node.is(Kind::name)) return name(node.text());
    if (node.is(Kind::tuple) && !node.stores) return tuple_text(expressions(node.children()));
    const std::string called = called_name(&node);
    if (called == "device") return "device";
    std::vector<std::string> a = expressions(node.children(Field::args));
    if (called == "empty_strided_cuda") {
      return fmt::format("torch.empty_strided({}, {}, dtype={}, device=device)", a.at(0), a.at(1), a.at(2));
    }
    if (called == "reinterpret_tensor") {
      const std::string offset = a.at(3) == "0" ? "" : fmt::format(", {}.storage_offset() + {}", a[0], a[3]);
      return fmt::format("{}.as_strided({}, {}{})", a[0], a[1], a[2], offset);
    }
    if (called.starts_with("torch.ops.") || called.starts_with("aten.")) {
      for (const Node* keyword : node.children(Field::keywords)) a.push_back(expression(*keyword));
      return library_call(called, a);
    }
    syntax::Edits edits(*module_);
    for (const Node* child : node.children()) edits.replace(child->span, expression(*child));
    return edits.apply(node.span);
  }

  const syntax::Tree* module_;
  std::map<std::string, Kernel> kernels_;
  std::map<std::string, std::string> arguments_;
  std::map<std::string, std::string> formulas_ = kKnownNames;
  syntax::NameSet locals_;
  std::vector<std::string> deleted_;
  std::string text_;
  bool fixes_layouts_ = false;
};

// The lines that read each free symbol from the first axis that has it, and check the conditions.
std::string sizes_text(const VariableSizes& sizes, const std::vector<Argument>& arguments) {
  const std::vector<std::string> symbols = sizes.free_symbols();
  std::map<std::string, std::string> axes;
  std::string text;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i].source >= sizes.shapes.size()) continue;
    const std::vector<std::string>& shape = sizes.shapes[arguments[i].source];
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (std::ranges::count(symbols, shape[axis]) == 0 || axes.contains(shape[axis])) continue;
      axes[shape[axis]] = fmt::format("{}.shape[{}]", arguments[i].name, axis);
      text += fmt::format("    {} = variable_size(args[{}], {}, {}, {})\n", shape[axis], i,
                          syntax::quote(arguments[i].name), shape.size(), axis);
    }
  }
  for (const std::string& condition : sizes.conditions) {
    text += bracketed("    ", "require_sizes(",
                      {substitute(condition, kKnownNames), syntax::quote(substitute(condition, axes))}, ")");
  }
  return text;
}

// The lines that unpack and check the arguments. The first that is not a scalar decides the device.
std::string opening_text(const Trace& trace, const std::vector<Argument>& arguments,
                         const std::vector<std::string>& locals) {
  const auto has_axes = [&](const Argument& argument) { return !trace.source(argument.source).shape.empty(); };
  const auto first = static_cast<std::size_t>(std::ranges::find_if(arguments, has_axes) - arguments.begin());
  const std::size_t leader = first == arguments.size() ? 0 : first;
  const VariableSizes& sizes = trace.sizes;
  const auto check = [&](std::size_t i) {
    const Tensor& tensor = trace.source(arguments[i].source);
    const std::string shape = arguments[i].source < sizes.shapes.size()
                                  ? substitute(tuple_text(sizes.shapes[arguments[i].source]), kKnownNames)
                                  : tuple_text(tensor.shape);
    return fmt::format("    {} = require_tensor(args[{}], {}, {}, {}{})\n", locals[i], i,
                       syntax::quote(arguments[i].name), shape, tensor.dtype, i == leader ? "" : ", device");
  };
  std::string text = "def call(args):\n" + sizes_text(sizes, arguments) + check(leader);
  text += fmt::format("    device = {}.device\n", locals[leader]);
  for (std::size_t i = 0; i < arguments.size(); ++i) text += i == leader ? "" : check(i);
  return text + fmt::format("    with torch.cuda.device_of({}):\n", locals[leader]);
}

std::string constant_text(const std::string& name, const Tensor& constant) {
  const std::string shape = constant.shape.size() == 1 ? "" : fmt::format(".reshape({})", tuple_text(constant.shape));
  return bracketed("", name + " = torch.tensor([", constant.elements,
                   fmt::format("], dtype={}){}", constant.dtype, shape));
}

}  // namespace

const syntax::NameSet& fixed_names() {
  static const syntax::NameSet names = {"torch",         "triton",         "tl",           "libdevice",
                                        "pymath",        "_log2",          "call",         "collections",
                                        "with_strides",  "require_tensor", "require_mode", "require_value",
                                        "require_sizes", "variable_size"};
  return names;
}

bool has_kernel(const syntax::Tree& inductor_module) {
  return std::ranges::any_of(inductor_module.statements(), defines_kernel);
}

CallCode write_call(const syntax::Tree& module, const Trace& trace, const std::vector<Argument>& arguments,
                    const syntax::Tree& helper_library, const LaunchPicks& picks, Namer& names, Parser& parser) {
  Helpers helpers(helper_library, names);
  const syntax::NameSet taken_before = names.taken();
  std::map<std::string, Kernel> kernels;
  std::vector<std::string> definitions;
  std::vector<std::string> constants;
  constants.reserve(trace.constants.size());
  for (size_t i = 0; i < trace.constants.size(); ++i) constants.push_back(names.take(fmt::format("CONSTANT_{}", i)));
  for (const Node* statement : module.statements()) {
    if (!defines_kernel(statement)) continue;
    const std::string& name = assigned_name(*statement)->text();
    const std::string& source = statement->child(Field::value)->children(Field::args).at(1)->text();
    Kernel kernel(parser.parse_valid(source), names.take(kernel_name(name)), helpers, picks);
    definitions.push_back(kernel.definition());
    kernels.emplace(name, std::move(kernel));
  }

  const Node& function = *syntax::find_definition(module.root(), "call");
  std::vector<const Node*> statements = function.children(Field::body);
  const Node& unpacking = *statements.front();
  std::vector<const Node*> originals;
  if (!trace.symbols.empty() || !trace.used.empty() || !trace.constants.empty()) {
    originals = unpacking.child(Field::targets)->children();
    statements.erase(statements.begin());
  }
  syntax::NameSet taken = {"args", "device", "abs", "float", "max", "min", "round"};
  for (const auto& [symbol, formula] : trace.sizes.definitions) taken.insert(symbol);
  for (const std::string& name : names.taken()) {
    if (!taken_before.contains(name)) taken.insert(name);  // a kernel's or a helper's
  }
  taken.insert(fixed_names().begin(), fixed_names().end());
  for (const Node* binding : syntax::local_bindings(function)) taken.emplace(syntax::binding_name(*binding));
  Namer local_names(taken);

  CallWriter writer(module, std::move(kernels), trace.sizes);
  for (const std::string& symbol : trace.symbols) {
    writer.name_size(originals.at(0)->text(), symbol);
    originals.erase(originals.begin());
  }
  std::vector<std::string> locals;
  for (const Argument& argument : arguments) {
    locals.push_back(local_names.take(argument.name));
    const auto place = static_cast<std::size_t>(std::ranges::find(trace.used, argument.source) - trace.used.begin());
    if (place < trace.used.size()) writer.rename(originals.at(place)->text(), locals.back());
  }
  std::string text = opening_text(trace, arguments, locals);
  for (std::size_t i = 0; i < trace.constants.size(); ++i) {
    const std::string& global = constants[i];
    const std::string local = local_names.take(fmt::format("constant_{}", i));
    definitions.push_back(constant_text(global, trace.constants[i]));
    text += fmt::format("{}{} = {}.to(device)\n", kMargin, local, global);
    writer.rename(originals.at(trace.used.size() + i)->text(), local);
  }
  for (const Node* statement : statements) writer.write(*statement);
  if (!trace.symbols.empty() && !trace.sizes.appear_in(writer.text())) {
    throw CannotEmit("only the sizes of inputs that the model ignores can vary");
  }

  CallCode code{helpers.imports(), helpers.definitions()};
  code.imports.insert({"import torch", "import triton", "import triton.language as tl"});
  code.definitions.insert(code.definitions.end(), definitions.begin(), definitions.end());
  if (contains(text + writer.text(), "pymath.")) code.imports.insert("import math as pymath");
  if (!trace.symbols.empty()) {
    code.definitions.emplace_back(kVariableSize);
    code.definitions.emplace_back(kRequireSizes);
  }
  code.definitions.emplace_back(kRequireTensor);
  if (writer.fixes_layouts()) code.definitions.emplace_back(kWithStrides);
  code.definitions.push_back(text + writer.text());
  return code;
}

}  // namespace kettlecorn::inductor

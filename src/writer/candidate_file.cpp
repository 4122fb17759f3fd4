#include "writer/candidate_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "inductor/own_names.hpp"
#include "syntax/prune.hpp"
#include "util/text.hpp"
#include "writer/given_code.hpp"
#include "writer/layers.hpp"
#include "writer/source_edits.hpp"
#include "writer/unwritable.hpp"

namespace kettlecorn::writer {
namespace {

using syntax::Field;
using syntax::Kind;
using syntax::Node;

struct Import {
  std::string name;
  std::string module;
  std::string statement;
};

const std::vector<Import> kTorchImports = {{"torch", "torch", "import torch"},
                                           {"nn", "torch.nn", "import torch.nn as nn"},
                                           {"F", "torch.nn.functional", "import torch.nn.functional as F"}};
const std::vector<Import> kTritonImports = {
    {"triton", "triton", "import triton"},
    {"tl", "triton.language", "import triton.language as tl"},
    {"libdevice", "triton.language.extra.libdevice", "from triton.language.extra import libdevice"},
    {"TensorDescriptor", "triton.tools.tensor_descriptor.TensorDescriptor",
     "from triton.tools.tensor_descriptor import TensorDescriptor"}};

// What PyTorch calls on a module outside `forward`.
const syntax::NameSet kModuleMethods = {"train",
                                        "eval",
                                        "to",
                                        "cuda",
                                        "cpu",
                                        "state_dict",
                                        "load_state_dict",
                                        "get_extra_state",
                                        "set_extra_state",
                                        "right_inverse",
                                        "_apply",
                                        "_load_from_state_dict",
                                        "_save_to_state_dict"};

// Whether the task binds the name to anything but that import.
bool has_own_use(const syntax::Tree& file, const Import& wanted) {
  const auto differs = [&](const syntax::GlobalUse& use) {
    if (!use.binds || use.name != wanted.name) return false;
    const std::string& from = use.node->parent()->text();
    const std::string module = from.empty() ? use.node->text() : from + "." + use.node->text();
    const bool is_package = from.empty() && use.node->child(Field::asname) == nullptr;
    return !use.node->is(Kind::alias) || (module != wanted.module && !is_package);
  };
  return std::ranges::any_of(file.statements(), [&](const Node* statement) {
    return std::ranges::any_of(syntax::global_uses(*statement), differs);
  });
}

// The statements for those that the file lacks, each after a newline. Its own uses of their names get other names.
std::string missing_imports(const syntax::Tree& file, const std::vector<Import>& imports, syntax::Edits& edits) {
  std::string text;
  for (const Import& wanted : imports) {
    const bool is_taken = has_own_use(file, wanted);
    const std::string other = wanted.name + "_";
    if (is_taken && (names_in(file).contains(other) || wanted.name == "torch"))
      throw Unwritable(fmt::format("a task with its own use for the name `{}`", wanted.name));
    bool is_bound = false;
    for (const Node* statement : file.statements()) {
      for (const syntax::GlobalUse& use : syntax::global_uses(*statement)) {
        if (use.name == wanted.name && is_taken) edits.rename(*use.node, other);
        is_bound |= use.name == wanted.name && use.binds;
      }
    }
    if (!is_bound || is_taken) text += "\n" + wanted.statement;
  }
  return text;
}

// At most two blank lines between definitions, one inside them, and none at the start of a block.
std::string with_even_spacing(const std::string& source) {
  std::string text;
  size_t blanks = 0;
  for (const std::string_view line : split_lines(source)) {
    if (trim(line).empty()) {
      ++blanks;
      continue;
    }
    const bool is_indented = line.front() == ' ' || line.front() == '\t';
    const bool is_import = line.starts_with("import ") || line.starts_with("from ");
    const size_t most = text.empty() || text.ends_with(":\n") ? 0 : is_indented || is_import ? 1 : 2;
    text.append(std::min(std::exchange(blanks, 0), most), '\n').append(line) += '\n';
  }
  return text;
}

// TorchScript computes what the Python does, but hides it from the trace and cannot launch a kernel.
void remove_scripting(const syntax::Tree& task, syntax::Edits& edits) {
  for (const Node& node : task.root().walk()) {
    const std::string name = node.is(Kind::attribute) ? "." + syntax::dotted_name(node) : "";
    const Node& parent = node.parent() != nullptr ? *node.parent() : node;
    if (name.ends_with(".jit.ScriptModule")) edits.replace(node.span, "nn.Module");
    if (name.find(".jit._overload") != std::string::npos && node.field == Field::decorator_list)
      edits.remove_statement(parent);
    if (!name.ends_with(".jit.script") && !name.ends_with(".jit.script_method")) continue;
    if (node.field == Field::decorator_list) {
      const std::string& source = task.source();
      const size_t next = source.find_first_not_of(" \t\n", source.find('\n', node.span.end));
      edits.replace({static_cast<uint32_t>(source.rfind('@', node.span.begin)), static_cast<uint32_t>(next)}, "");
    } else if (node.field == Field::func && parent.children().size() == 2 && parent.child(Field::args) != nullptr) {
      edits.replace(node.span, "");
    } else {
      edits.replace(node.span, "(lambda function, *args, **kwargs: function)");
    }
  }
}

}  // namespace

std::string prepared_source(const syntax::Tree& task, const std::string& entry_point) {
  syntax::Edits edits(task);
  edits.insert(end_of_imports(task), missing_imports(task, kTorchImports, edits) + "\n");
  remove_scripting(task, edits);
  if (const Node* model = syntax::find_definition(task.root(), entry_point);
      model != nullptr && model->is(Kind::class_def)) {
    inductor::keep_private_names(*model, edits);
    add_own_forward(task, *model, edits);
  }
  inductor::compare_given_classes_by_name(task, edits);
  return edits.apply();
}

void require_own_classes(const Trace& trace, const std::string& entry_point) {
  const syntax::Tree& task = trace.task();
  const Node* model = syntax::find_definition(task.root(), entry_point);
  const bool is_partial = trace.latitude.is_partial;
  if (model == nullptr || !model->is(Kind::class_def) || (trace.model().kind != ValueKind::Module && !is_partial)) {
    throw Unwritable("a model whose `forward` is a library's");
  }
  const Node* arguments = is_partial ? nullptr : syntax::find_definition(task.root(), "get_init_inputs");
  const syntax::NameSet adopted = adopted_names(task, entry_point);
  for (const std::string& name : arguments != nullptr ? syntax::free_names(*arguments) : syntax::NameSet{}) {
    const Node* passed = syntax::find_definition(task.root(), name);
    if (passed != nullptr && !adopted.contains(name) && trace.has_work_within(*passed)) {
      throw Unwritable(fmt::format("a model that is given the task's own `{}`", name));
    }
  }
}

syntax::NameSet names_in(const syntax::Tree& task) {
  syntax::NameSet names;
  for (const Node& node : task.root().walk()) {
    if (node.is(Kind::name) || node.is(Kind::parameter) || node.is(Kind::class_def)) names.insert(node.text());
    if (node.is(Kind::function_def) && !node.parent()->is(Kind::class_def)) names.insert(node.text());
    if (node.is(Kind::alias)) names.emplace(syntax::bound_name(node));
  }
  return names;
}

void remove_unused_methods(const Trace& trace, syntax::Edits& edits) {
  const Node& root = trace.task().root();
  const bool keeps_branches = trace.latitude.is_partial || trace.reads_values();
  const auto looks_up = [](const Node& node) { return node.is(Kind::name, "getattr"); };
  if (keeps_branches && std::ranges::any_of(root.walk(), looks_up)) return;
  for (const Node& method : root.walk()) {
    if (!method.is(Kind::function_def) || !method.parent()->is(Kind::class_def) || trace.ran(method)) continue;
    const std::string& name = method.text();
    const auto names_it = [&](const Node& node) {
      const Node* user = node.enclosing(Kind::function_def);
      const bool is_mention =
          node.is(Kind::attribute, name) || node.is(Kind::string, name) || node.is(Kind::name, name);
      const bool is_gone = user != nullptr && user->text() == "forward" && !trace.ran(*user) && !keeps_branches;
      return is_mention && !method.contains(node) && !is_gone;
    };
    const auto declares_it = [&](const Node& node) {
      return node.field == Field::decorator_list && node.text().starts_with("abstract") &&
             node.parent()->text() == name;
    };
    if (name == "forward") {
      if (keeps_branches) continue;
      const std::vector<const Node*> body = method.children(Field::body);
      edits.replace({body.front()->span.begin, body.back()->span.end}, "raise NotImplementedError");
    } else if (!name.starts_with("__") && !kModuleMethods.contains(name) &&
               std::ranges::none_of(root.walk(), names_it) && std::ranges::none_of(root.walk(), declares_it)) {
      edits.remove_statement(method);
    }
  }
}

std::string candidate_file(const std::string& rewritten_task, const std::string& entry_point,
                           const std::string& kernels, Parser& parser) {
  const syntax::Tree task = parser.parse_valid(rewritten_task);
  const std::string name = entry_point + "New";
  if (names_in(task).contains(name)) throw Unwritable(fmt::format("a task with its own use for the name `{}`", name));
  syntax::Edits edits(task);
  for (const Node* statement : task.statements()) {
    for (const syntax::GlobalUse& use : syntax::global_uses(*statement)) {
      if (use.name == entry_point) edits.rename(*use.node, name);
    }
  }
  const std::vector<const Node*> statements = task.statements();
  const auto is_import = [](const Node* statement) {
    return statement->is(Kind::import_stmt) || (statement->is(Kind::import_from) && statement->text() != "__future__");
  };
  edits.insert(end_of_imports(task), missing_imports(task, kTritonImports, edits) + "\n\n\n" + kernels);
  std::vector<Import> standard = {{"math", "math", "import math"}};
  if (adopt_arguments(task, entry_point, edits)) standard.insert(standard.begin(), {"copy", "copy", "import copy"});
  if (const std::string imports = missing_imports(task, standard, edits); !imports.empty()) {
    edits.insert((*std::ranges::find_if(statements, is_import))->span.begin, imports.substr(1) + "\n\n");
  }
  return with_even_spacing(syntax::keep_only(parser.parse_valid(edits.apply()), {name}));
}

}  // namespace kettlecorn::writer

#include "writer/candidate_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "syntax/prune.hpp"
#include "util/text.hpp"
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

// The statements for those that the file lacks, each after a newline.
std::string missing_imports(const syntax::Tree& file, const std::vector<Import>& imports) {
  std::string text;
  for (const Import& wanted : imports) {
    bool is_bound = false;
    for (const Node* statement : file.statements()) {
      for (const syntax::GlobalUse& use : syntax::global_uses(*statement)) {
        if (!use.binds || use.name != wanted.name) continue;
        const std::string& from = use.node->parent()->text();
        const std::string module = from.empty() ? use.node->text() : from + "." + use.node->text();
        const bool is_package = from.empty() && use.node->child(Field::asname) == nullptr;
        if (!use.node->is(Kind::alias) || (module != wanted.module && !is_package)) {
          throw Unwritable(fmt::format("a task with its own use for the name `{}`", wanted.name));
        }
        is_bound = true;
      }
    }
    if (!is_bound) text += "\n" + wanted.statement;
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

}  // namespace

std::string with_imports(const syntax::Tree& task) {
  syntax::Edits edits(task);
  edits.insert(end_of_imports(task), missing_imports(task, kTorchImports) + "\n");
  return edits.apply();
}

void require_own_classes(const Trace& trace, const std::string& entry_point) {
  const syntax::Tree& task = trace.task();
  const Node* model = syntax::find_definition(task.root(), entry_point);
  if (model == nullptr || !model->is(Kind::class_def) || trace.model().kind != ValueKind::Module) {
    throw Unwritable("a model whose `forward` is a library's");
  }
  const auto is_private = [](const Node& node) {
    return node.is(Kind::attribute) && node.text().starts_with("__") && !node.text().ends_with("__");
  };
  if (std::ranges::any_of(model->walk(), is_private))
    throw Unwritable("private names, which change with the name of their class");
  const Node* arguments = syntax::find_definition(task.root(), "get_init_inputs");
  for (const std::string& name : arguments != nullptr ? syntax::free_names(*arguments) : syntax::NameSet{}) {
    const Node* passed = syntax::find_definition(task.root(), name);
    if (passed != nullptr && trace.has_work_within(*passed)) {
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
  for (const Node& method : root.walk()) {
    if (!method.is(Kind::function_def) || !method.parent()->is(Kind::class_def) || trace.ran(method)) continue;
    const std::string& name = method.text();
    const auto names_it = [&](const Node& node) {
      const Node* user = node.enclosing(Kind::function_def);
      const bool is_mention =
          node.is(Kind::attribute, name) || node.is(Kind::string, name) || node.is(Kind::name, name);
      return is_mention && !method.contains(node) && (user == nullptr || user->text() != "forward" || trace.ran(*user));
    };
    if (name == "forward") {
      const std::vector<const Node*> body = method.children(Field::body);
      edits.replace({body.front()->span.begin, body.back()->span.end}, "raise NotImplementedError");
    } else if (!name.starts_with("__") && !kModuleMethods.contains(name) &&
               std::ranges::none_of(root.walk(), names_it)) {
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
  if (const std::string math = missing_imports(task, {{"math", "math", "import math"}}); !math.empty()) {
    edits.insert((*std::ranges::find_if(statements, is_import))->span.begin, math.substr(1) + "\n\n");
  }
  edits.insert(end_of_imports(task), missing_imports(task, kTritonImports) + "\n\n\n" + kernels);
  return with_even_spacing(syntax::keep_only(parser.parse_valid(edits.apply()), {name}));
}

}  // namespace kettlecorn::writer

#include "mine/slice_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "mine/closure.hpp"
#include "mine/division.hpp"
#include "mine/entry_points.hpp"
#include "mine/handlers.hpp"
#include "mine/import_header.hpp"
#include "mine/omissions.hpp"
#include "mine/options.hpp"
#include "mine/roles.hpp"
#include "mine/signature.hpp"
#include "mine/substitutes.hpp"
#include "mine/weights.hpp"
#include "syntax/edits.hpp"
#include "util/text.hpp"
#include "util/transformed.hpp"

namespace kettlecorn::mine {
namespace {

std::string file_suffix(const Unit* unit) {
  if (unit == nullptr) return "module";
  const std::filesystem::path path(unit->path);
  std::string stem = (path.stem() == "__init__" ? path.parent_path().filename() : path.stem()).string();
  std::erase_if(stem, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '_'; });
  stem.erase(0, stem.find_first_not_of('_'));
  return stem.empty() ? "module" : stem;
}

// Whether a local variable would shadow the global at a use that has to be rewritten to its name.
bool is_hidden(const Global& global, const std::set<const Node*>& assigned_imports) {
  return std::ranges::any_of(global.uses, [&](const Node* use) {
    const bool is_respelled = use->is(Kind::attribute) || assigned_imports.contains(use) || use->text() != global.name;
    return is_respelled && syntax::scope_of(global.name, *use) != nullptr;
  });
}

// The target keeps its name; then come the task's own imports, the target's file, other imports and the rest.
void make_names_unique(Closure& closure) {
  const Global& target = closure.globals.front();
  NameSet spelled;
  std::set<const Node*> assigned_imports;
  for (const auto& [position, piece] : closure.pieces) {
    for (const Node& node : piece.statement->walk()) {
      if (node.is(Kind::name) || node.is(Kind::parameter) || is_definition(node)) spelled.insert(node.text());
    }
    for (const auto& [alias, source] : piece.imports) assigned_imports.insert(alias);
  }
  std::vector<Global*> order = transformed(closure.globals, [](Global& global) { return &global; });
  std::ranges::stable_sort(order, {}, [&](const Global* global) {
    return std::tuple(global != &target, global->unit != nullptr, global->unit != target.unit, global->dotted.empty());
  });
  NameSet taken = {"get_inputs", "get_init_inputs", target.name + "New"};
  for (const auto& [name, reason] : closure.unbound) taken.insert(name);
  for (Global* global : order) {
    const bool is_fixed = global == &target || (global->unit == nullptr && global->name != target.name);
    if (!is_fixed && (taken.contains(global->name) || is_hidden(*global, assigned_imports))) {
      const std::string base = global->name + "_" + file_suffix(global->unit);
      global->name = base;
      for (int count = 2; taken.contains(global->name) || spelled.contains(global->name); ++count) {
        global->name = fmt::format("{}_{}", base, count);
      }
    }
    taken.insert(global->name);
  }
}

// Each file after those that it needs, and each statement after those that must have run before it.
class Ordering {
 public:
  explicit Ordering(const Closure& closure) {
    for (const auto& [position, piece] : closure.pieces) by_unit_[piece.unit].push_back(&piece);
    add_unit(closure.globals.front().unit);
    for (const auto& [position, piece] : closure.pieces) add_unit(piece.unit);
  }

  const std::vector<const Piece*>& pieces() const { return order_; }

 private:
  void add_unit(const Unit* unit) {
    if (!seen_units_.insert(unit).second) return;
    for (const Piece* piece : by_unit_[unit]) {
      for (const Piece* needed : piece->needs_first) add_unit(needed->unit);
      for (const Unit* needed : piece->needs_later) add_unit(needed);
    }
    for (const Piece* piece : by_unit_[unit]) add_piece(piece);
  }

  void add_piece(const Piece* piece) {
    if (!seen_pieces_.insert(piece).second) return;
    for (const Piece* earlier : by_unit_[piece->unit]) {
      if (earlier == piece) break;
      add_piece(earlier);
    }
    for (const Piece* needed : piece->needs_first) add_piece(needed);
    order_.push_back(piece);
  }

  std::map<const Unit*, std::vector<const Piece*>> by_unit_;
  std::set<const Unit*> seen_units_;
  std::set<const Piece*> seen_pieces_;
  std::vector<const Piece*> order_;
};

std::string options_text(const Piece& piece) {
  const Global& options = *piece.options;
  std::vector<std::string> fields;
  for (const Option& option : command_line_options(*piece.unit)) {
    const bool is_read = std::ranges::any_of(options.uses, [&](const Node* use) {
      return !use->parent()->is(Kind::attribute) || use->parent()->text() == option.name;
    });
    if (is_read) fields.push_back(option.name + "=" + option.source);
  }
  return wrap_items(options.name + " = argparse.Namespace(", fields, ")");
}

void rewrite_import(const Piece& piece, const Node& statement, syntax::Edits& edits) {
  std::vector<std::string> parts;
  bool changed = false;
  for (const Node* alias : statement.children(Field::names)) {
    const auto kept = piece.kept_imports.find(alias);
    const std::string name =
        kept == piece.kept_imports.end() ? std::string(syntax::bound_name(*alias)) : kept->second->name;
    const auto local = std::ranges::find(piece.imports, alias, [](const auto& entry) { return entry.first; });
    if (local != piece.imports.end()) {
      if (local->second != nullptr) parts.push_back(name + " = " + local->second->name);
    } else if (&statement == piece.statement && kept == piece.kept_imports.end()) {
      // Nothing needs this name.
    } else if (name != syntax::bound_name(*alias)) {
      const bool is_from = statement.is(Kind::import_from);
      const std::string what =
          is_from || alias->child(Field::asname) != nullptr ? alias->text() : top_module(alias->text());
      parts.push_back(fmt::format("{}import {} as {}", is_from ? "from " + statement.text() + " " : "", what, name));
    } else {
      parts.push_back(syntax::import_text(statement, {alias}));
      continue;
    }
    changed = true;
  }
  if (!changed) return;
  if (parts.empty()) return edits.remove_statement(statement);
  edits.replace(statement.span, fmt::format("{}", fmt::join(parts, "; ")));
}

void remove_decorator(const syntax::Tree& tree, const Node& decorator, syntax::Edits& edits) {
  const std::string& source = tree.source();
  const std::size_t begin = source.rfind('\n', source.rfind('@', decorator.span.begin)) + 1;
  const std::size_t end = source.find('\n', decorator.span.end) + 1;
  edits.replace({static_cast<std::uint32_t>(begin), static_cast<std::uint32_t>(end)}, "");
}

// `(x, y=1, *, mask)` becomes `(x, y=1, mask=None)`, which takes every call that the original takes.
void make_keywords_positional(const syntax::Tree& tree, const Node& function, syntax::Edits& edits) {
  const std::string& source = tree.source();
  std::size_t previous_end = tree.name_span(function).end;
  bool after_default = false;
  for (const Node* parameter : syntax::parameters(function)) {
    const Node* fallback = parameter->child(Field::default_value);
    if (parameter == function.child(Field::kwonlyargs)) {
      std::size_t star = source.find_first_of("*#", previous_end);
      while (source.at(star) == '#') star = source.find_first_of("*#", source.find('\n', star));
      const std::size_t next = source.find_first_not_of("*, \t\n", star);
      edits.replace({static_cast<std::uint32_t>(star), static_cast<std::uint32_t>(next)}, "");
    }
    if (parameter->field == Field::kwonlyargs && fallback == nullptr && after_default) {
      edits.insert(parameter->span.end, parameter->child(Field::annotation) == nullptr ? "=None" : " = None");
    }
    after_default = after_default || fallback != nullptr;
    previous_end = (fallback != nullptr ? fallback : parameter)->span.end;
  }
}

// With the space before it, since the line end after a class's last method is not part of the class.
void remove_method(const syntax::Tree& tree, const Node& method, syntax::Edits& edits) {
  const std::vector<const Node*> members = method.parent()->children(Field::body);
  const auto place = std::ranges::find(members, &method);
  if (place == members.begin()) return edits.replace(method.span, "pass");
  edits.replace({tree.with_comments(**(place - 1)).end, tree.with_comments(method).end}, "");
}

// Inner expressions first, since what is added after them must come before what is added after the outer ones.
void update_old_usages(const Piece& piece, const Absences& absent, syntax::Edits& edits) {
  const std::span<const Node> nodes = piece.statement->walk();
  for (auto node = nodes.rbegin(); node != nodes.rend() && !absent.old_usages.empty(); ++node) {
    const Node* method = outermost_function(*node);
    if (absent.evaluation_mode && method != nullptr && hides_mode_method(*method)) continue;
    for (const auto& [usage, code, statement] : absent.old_usages) {
      if (statement == nullptr || statement == piece.statement)
        update_usage(usage, code, piece.unit->tree, *node, edits);
    }
  }
}

bool is_old_iterator(const Node& node) { return node.text() == "iteritems" || node.text() == "itervalues"; }

std::string table_text(const std::map<std::string, Global*>& members) {
  const auto entry = [](const auto& member) { return member.first + "=" + member.second->name; };
  return fmt::format("types.SimpleNamespace({})", fmt::join(transformed(members, entry), ", "));
}

// What holds for a whole slice, and bears on the text of each piece.
struct SliceFacts {
  bool defines_cuda;
  bool defines_loading;
  bool defines_iterators;  // as Python 2's dictionaries did
  NameSet lacking{};       // the names that are left unbound
};

std::string piece_text(const Repository& repository, const Closure& closure, const Piece& piece,
                       const ImportHeader& header, const SliceRequest& request, const SliceFacts& facts) {
  if (piece.options != nullptr) return options_text(piece);
  const syntax::Tree& tree = piece.unit->tree;
  syntax::Edits edits(tree);
  edits.dedent(*piece.statement);
  for (const Node* decorator : piece.registrations) remove_decorator(tree, *decorator, edits);
  for (const ExtensionBranch& branch : piece.extension_branches) take_pytorch_branch(tree, branch, edits);
  if (request.absent.gpu) make_gpu_optional(repository, *piece.unit, *piece.statement, facts.defines_cuda, edits);
  if (!facts.lacking.empty()) let_name_errors_pass(closure, piece, facts.lacking, edits);
  for (const Node* statement : piece.omitted_members) edits.remove_statement(*statement);
  for (const auto& [node, members] : piece.modules) edits.replace(node->span, table_text(members));
  for (const auto& [node, global] : piece.references) {
    if (node->is(Kind::attribute)) {
      edits.replace(node->span, global->name);
    } else if (node->text() != global->name) {
      edits.rename(*node, global->name);
    }
  }
  const Node* removed = nullptr;
  for (const Node& node : piece.statement->walk()) {
    if (request.absent.evaluation_mode && hides_mode_method(node)) remove_method(tree, *(removed = &node), edits);
    if (removed != nullptr && removed->contains(node)) continue;
    if (node.is(Kind::import_stmt) || node.is(Kind::import_from)) rewrite_import(piece, node, edits);
    if (node.is(Kind::attribute) && is_old_iterator(node) && node.field == Field::func &&
        node.parent()->children().size() == 1 && !facts.defines_iterators)
      edits.replace({static_cast<std::uint32_t>(node.span.end - node.text().size()), node.span.end},
                    node.text().substr(4));
    if (node.is(Kind::call)) update_version_check(repository, *piece.unit, node, edits);
    if (parses_command_line(node)) edits.insert(node.span.end - 1, "[]");
    if (node.is(Kind::call)) ask_for_no_weights(repository, *piece.unit, node, edits);
    if (request.absent.initial_weights) initialise_parameter(repository, *piece.unit, node, edits);
    if (node.is(Kind::function_def) && request.absent.stored_weights && !facts.defines_loading)
      skip_loading_weights(repository, *piece.unit, node, edits);
    header.insert_local_imports(tree, node, edits);
  }
  update_old_usages(piece, request.absent, edits);
  for (const auto& [node, helper] : piece.divisions)
    round_down(tree, *node, helper == nullptr ? "" : helper->name, edits);
  if (piece.statement == request.roots.front().node && !request.forwards.empty() &&
      request.forwards.front().node->text() != "forward")
    add_forward(request.roots.front(), request.forwards.front(), edits);
  for (const Definition& forward : request.forwards) {
    if (forward.unit == piece.unit && piece.statement->contains(*forward.node) && has_keyword_only_input(*forward.node))
      make_keywords_positional(tree, *forward.node, edits);
  }
  return edits.apply(tree.with_comments(*piece.statement));
}

// For code that is not the repository's own.
std::string origin_comment(const Unit& unit) {
  if (is_substitute(unit)) return "# In place of what the source imports from a library.\n";
  if (!unit.path.starts_with(kPackagesFolder)) return "";
  return fmt::format("# From the package {}.\n", one_line(split(unit.path, '/').at(1)));
}

}  // namespace

SliceText write_slice(const Repository& repository, const SliceRequest& request) {
  Closure closure = close_over(repository, request);
  make_names_unique(closure);
  SliceText result;
  result.omitted = omit_unloadable(closure, request, repository.vocabulary().builtins);
  result.replaced_base = closure.replaced_base;
  result.may_round_down = closure.may_round_down;
  const ImportHeader header(closure, request.absent.imports, repository.vocabulary());
  result.omitted.insert(header.omitted().begin(), header.omitted().end());
  result.unbound = closure.unbound;
  std::erase_if(result.unbound, [](const auto& entry) { return entry.second.empty(); });
  const bool keeps_class_names = has_node(closure, [](const Node& node) {
    return node.is(Kind::attribute, "__name__") && node.parent()->is(Kind::compare);
  });
  const bool defines_cuda = has_node(closure, [](const Node& node) { return node.is(Kind::function_def, "cuda"); });
  const bool defines_loading = has_node(closure, [](const Node& node) {
    return node.is(Kind::function_def, "load_state_dict") || node.is(Kind::function_def, "_load_from_state_dict");
  });
  const bool defines_iterators =
      has_node(closure, [](const Node& node) { return node.is(Kind::function_def) && is_old_iterator(node); });
  SliceFacts facts = {defines_cuda, defines_loading, defines_iterators};
  for (const auto* names : {&result.omitted, &result.unbound}) {
    for (const auto& [name, cause] : *names) facts.lacking.insert(name);
  }
  const Ordering ordering(closure);
  result.source = header.text();
  const Piece* previous = nullptr;
  for (const Piece* piece : ordering.pieces()) {
    const Node& statement = *piece->statement;
    std::string text = piece_text(repository, closure, *piece, header, request, facts);
    for (const Global* changed : piece->is_omitted ? piece->changes : std::vector<const Global*>()) {
      const std::string note =
          fmt::format("# Left out: a change of `{}` that fails away from its source.\n", changed->name);
      if (!changed->is_omitted && role_of(changed->name) == Role::Config && !contains(result.source, note))
        result.source += note;
    }
    if (text.empty() || piece->is_omitted) continue;
    if (statement.is(Kind::class_def) && keeps_class_names &&
        closure.definitions.at(&statement)->name != statement.text()) {
      text += fmt::format("\n\n\n{}.__name__ = \"{}\"", closure.definitions.at(&statement)->name, statement.text());
    }
    if (is_definition(statement) || (previous != nullptr && is_definition(*previous->statement))) {
      result.source += "\n\n";
    } else if (previous == nullptr || previous->unit != piece->unit) {
      result.source += "\n";
    }
    result.source.erase(0, result.source.find_first_not_of('\n'));
    if (!is_substitute(*piece->unit)) result.files.push_back(piece->unit->path);
    if (previous == nullptr || previous->unit != piece->unit) result.source += origin_comment(*piece->unit);
    result.source += text + "\n";
    result.statements[static_cast<int>(std::ranges::count(result.source, '\n'))] = &statement;
    previous = piece;
  }
  std::ranges::sort(result.files);
  result.files.erase(std::unique(result.files.begin(), result.files.end()), result.files.end());
  for (const auto& [node, global] : closure.definitions) result.names[node] = global->name;
  return result;
}

}  // namespace kettlecorn::mine

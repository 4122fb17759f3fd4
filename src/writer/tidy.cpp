#include "writer/tidy.hpp"

#include <algorithm>
#include <set>

#include "writer/print.hpp"
#include "writer/unwritable.hpp"

namespace kettlecorn::writer {
namespace {

using Kind = Statement::Kind;
using Reads = std::map<const Variable*, int>;

constexpr size_t kLongestInlined = 98;

void count_reads(const std::vector<Statement>& block, Reads& reads) {
  for (const Statement& statement : block) {
    statement.value.for_each_variable([&](const Variable* variable) { ++reads[variable]; });
    count_reads(statement.body, reads);
  }
}

Reads reads_in(const Function& function) {
  Reads reads;
  count_reads(function.body, reads);
  return reads;
}

bool remove_unread(std::vector<Statement>& block, const Reads& reads) {
  bool removed = false;
  for (Statement& statement : block) removed |= remove_unread(statement.body, reads);
  const auto is_unread = [&](const Statement& statement) {
    bool is_read = false;
    statement.target.for_each_variable([&](const Variable* variable) { is_read |= reads.contains(variable); });
    const bool is_unpacking = statement.target.is(Expr::Kind::Tuple);  // which checks a rank
    return (statement.kind == Kind::Assign || statement.kind == Kind::Update) && !is_read && !is_unpacking;
  };
  return std::erase_if(block, is_unread) > 0 || removed;
}

size_t rough_length(const Expr& expr) {
  return text_of(expr, [](const Variable* variable) { return variable->wish.empty() ? "offsets" : variable->wish; })
      .size();
}

// Whether the value of block[index] could be moved into the one statement that reads it, and was.
bool move_to_reader(std::vector<Statement>& block, size_t index) {
  const Variable* variable = block[index].target.variable();
  const Expr value = block[index].value;
  std::set<const Variable*> operands;
  value.for_each_variable([&](const Variable* operand) { operands.insert(operand); });
  const bool may_change = std::ranges::any_of(operands, &Variable::is_updated);
  for (size_t i = index + 1; i < block.size(); ++i) {
    const Expr moved =
        block[i].value.substitute([&](const Variable* read) { return read == variable ? value : Expr(); });
    if (moved && moved.key() != block[i].value.key()) {
      const bool is_whole = block[i].value.is(Expr::Kind::Variable);
      if (!is_whole && rough_length(moved) > kLongestInlined && rough_length(value) > kLongestInlined / 4) return false;
      block[i].value = moved;
      return true;
    }
    if (may_change && (block[i].kind == Kind::Update || !block[i].body.empty())) return false;
  }
  return false;
}

void inline_nameless(std::vector<Statement>& block, const Reads& reads) {
  for (size_t i = 0; i < block.size();) {
    inline_nameless(block[i].body, reads);
    const Expr target = block[i].target;
    const bool is_nameless = block[i].kind == Kind::Assign && target.is(Expr::Kind::Variable) &&
                             target.variable()->wish.empty() && reads.at(target.variable()) == 1;
    if (is_nameless && move_to_reader(block, i)) {
      block.erase(block.begin() + static_cast<ptrdiff_t>(i));
    } else {
      ++i;
    }
  }
}

class Namer {
 public:
  Namer(const Function& function, const syntax::NameSet& reserved) : reserved_(reserved) {
    find_last_reads(function.body, 0);
    position_ = 0;
    scopes_.emplace_back();
    for (const Expr& parameter : function.parameters) name(parameter.variable());
    name_block(function.body);
  }

  std::map<Variable*, std::string> names;

 private:
  // A read inside a loop that the variable is not defined in counts until the loop ends.
  void find_last_reads(const std::vector<Statement>& block, int depth) {
    for (const Statement& statement : block) {
      const int start = ++position_;
      const auto note = [&](Variable* variable) { last_read_[variable] = position_; };
      statement.value.for_each_variable(note);
      if (statement.kind == Kind::Update) statement.target.for_each_variable(note);
      find_last_reads(statement.body, depth + 1);
      if (statement.kind != Kind::Loop) continue;
      for (auto& [variable, last] : last_read_) {
        if (last > start && variable->depth <= depth) last = position_ + 1;
      }
    }
  }

  void name_block(const std::vector<Statement>& block) {
    for (const Statement& statement : block) {
      ++position_;
      if (statement.kind == Kind::Loop) scopes_.emplace_back();
      statement.target.for_each_variable([&](Variable* variable) {
        if (names.contains(variable)) return;
        if (statement.target.is(Expr::Kind::Tuple) && !last_read_.contains(variable)) {
          names[variable] = "_";
        } else {
          name(variable);
        }
      });
      name_block(statement.body);
      if (statement.kind == Kind::Loop) scopes_.pop_back();
    }
  }

  // Triton carries a name from outside a loop through it, and then its type may not change.
  bool is_free(const std::string& text) const {
    if (text.empty() || reserved_.contains(text)) return false;
    for (const auto& scope : scopes_) {
      const auto holder = scope.find(text);
      if (holder == scope.end()) continue;
      const auto last = last_read_.find(holder->second);
      const bool is_done = position_ > 0 && (last == last_read_.end() || last->second <= position_);
      if (&scope != &scopes_.back() || !is_done || holder->second->is_constant) return false;
    }
    return true;
  }

  void name(Variable* variable) {
    const std::string stem = variable->wish.empty() ? variable->alternative : variable->wish;
    std::vector<std::string> choices = {variable->wish, variable->alternative, variable->last_resort};
    if (variable->wish.empty()) choices.insert(choices.end(), {"value", "term", "factor", "part", "rest"});
    for (const char* prefix : {"other_", "next_", "last_", "extra_", "further_"}) {
      choices.push_back(prefix + (stem.empty() ? "value" : stem));
    }
    const auto chosen = std::ranges::find_if(choices, [&](const std::string& text) { return is_free(text); });
    if (chosen == choices.end()) throw Unwritable("a kernel has too many values called `" + stem + "`");
    names[variable] = *chosen;
    scopes_.back()[*chosen] = variable;
  }

  const syntax::NameSet& reserved_;
  std::map<Variable*, int> last_read_;
  std::vector<std::map<std::string, Variable*>> scopes_;
  int position_ = 0;
};

void join_assertions(std::vector<Statement>& block) {
  for (size_t i = 1; i < block.size();) {
    const bool both = block[i - 1].kind == Kind::Assert && block[i].kind == Kind::Assert;
    const Expr joined = both ? binary("and", block[i - 1].value, block[i].value) : Expr();
    if (both && rough_length(joined) < kLineLength - 12) {
      block[i - 1].value = joined;
      block.erase(block.begin() + static_cast<ptrdiff_t>(i));
    } else {
      ++i;
    }
  }
}

}  // namespace

void remove_dead_code(Function& function) {
  while (remove_unread(function.body, reads_in(function))) {
  }
}

void shorten_code(Function& function) {
  inline_nameless(function.body, reads_in(function));
  join_assertions(function.body);
}

bool reads(const Function& function, const Variable* variable) { return reads_in(function).contains(variable); }

std::map<Variable*, std::string> choose_names(const Function& function, const syntax::NameSet& reserved) {
  return Namer(function, reserved).names;
}

}  // namespace kettlecorn::writer

// The kernels and launchers of one pair. Equal ones are written once.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "syntax/scopes.hpp"
#include "tuning/tuning.hpp"
#include "writer/account.hpp"
#include "writer/families/families.hpp"

namespace kettlecorn::writer {

struct LauncherCall {
  std::string name;
  std::vector<Variable*> arguments;     // of the graph's arguments and operations
  std::vector<std::string> parameters;  // what the launcher would call them
  std::vector<std::string> choices;     // the names that suit it, the best first
};

struct LauncherRequest {
  bool channels_last = false;      // the result lies as the next convolution wants it
  std::string owner;               // the name of the class or function of the task that the kernel is for
  std::string suffix;              // of its name
  std::vector<std::string> names;  // to choose from, in place of those that its operations give
  bool keeps_names = false;        // of its arguments
};

class Launchers {
 public:
  // `alternatives` gives the schedule for each call of add() in turn.
  Launchers(syntax::NameSet taken, Style style, std::vector<size_t> alternatives = {})
      : taken_(std::move(taken)), style_(std::move(style)), alternatives_(std::move(alternatives)) {}

  LauncherCall add(const Graph& graph, const Domain& domain, const LauncherRequest& request);
  // A `torch.autograd.Function`, and a function that calls one. Both return the name that it has, or an equal one had.
  std::string add_class(const std::vector<std::string>& choices, const Function& forward, const Function& backward,
                        const std::map<Variable*, std::string>& callees);
  std::string add_wrapper(const std::vector<std::string>& choices, const Function& wrapper,
                          const std::map<Variable*, std::string>& callees);
  // A launcher of this name, in the place of the task's function that takes a recurrent layer through all its steps.
  void add_recurrence(const std::string& name, Cell cell);

  const Style& style() const { return style_; }
  // One for each launcher, the costliest first.
  std::vector<Account> accounts() const;
  bool empty() const { return definitions_.empty(); }
  std::string text();
  const std::set<Family>& families() const { return families_; }
  // What writes the same pair again, with these schedules for its kernels.
  std::vector<size_t> alternatives(const LaunchPicks& picks) const;

 private:
  struct Definition {
    std::string name;
    std::string text;  // of a function in Python
    double cost = 0;   // of the use that its schedule is for
    std::string checks;
    std::optional<Account> account;  // of a launcher
    Function kernel;
    std::map<Variable*, std::string> callees;  // of the kernel
    Family family = Family::Pointwise;
  };

  std::string take_name(const std::vector<std::string>& choices);
  // Defines those that are new. Returns what each is called.
  std::map<Variable*, std::string> define(const std::vector<KernelFunction>& functions,
                                          const std::map<Variable*, std::string>& keys, const std::string& launcher,
                                          Family family);
  Definition* find(const std::string& key);

  syntax::NameSet taken_;
  Style style_;
  std::vector<size_t> alternatives_;
  std::vector<std::string> main_kernels_;  // of each call of add()
  std::vector<Definition> definitions_;
  std::map<std::string, size_t> by_key_;
  std::set<Family> families_;
};

}  // namespace kettlecorn::writer

#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "util/names.hpp"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
class Option;
}  // namespace CLI

namespace kettlecorn {

// A thin wrapper of CLI11, whose header is too slow to compile in the file of every command.
class Argument {
 public:
  explicit Argument(CLI::Option* option) : option_(option) {}
  Argument& required();
  Argument& range(double low, double high);
  Argument& placeholder(const std::string& name);  // shown in the help

 private:
  CLI::Option* option_;
};

using FlagNames = std::vector<std::string>;

// Which flags the command line has, once it is parsed. A flag that can have no effect is refused or remarked on.
class GivenFlags {
 public:
  explicit GivenFlags(const CLI::App* app = nullptr) : app_(app) {}

  // False too for a flag that the command does not take.
  bool has(const std::string& name) const;
  bool has_any(const FlagNames& names) const;
  // For flags whose being ignored would mislead the user about the result: throws a UserError if one is given. `why`
  // continues "--flag has no effect".
  void refuse(const FlagNames& names, const std::string& why) const;
  // For flags that are harmless to ignore, or that would apply on another machine: says so on standard error.
  void remark(const FlagNames& names, const std::string& why) const;

 private:
  std::string complaint(const FlagNames& names, const std::string& why) const;

  const CLI::App* app_;
};

// A name with dashes ("-o,--output") is an option; one without is positional. The targets must outlive the parsing.
class Arguments {
 public:
  explicit Arguments(CLI::App* app) : app_(app) {}

  // T is std::string, std::filesystem::path, int, int64_t, uint64_t or double, or a vector of strings or ints.
  template <class T>
  Argument add(const std::string& name, T& target, const std::string& help);
  // Sets the target to `value` when given.
  void flag(const std::string& name, bool& target, const std::string& help, bool value = true);

  // Sets `*given` too, if the command line has it.
  template <class Enum, size_t N>
  Argument choice(const std::string& name, Enum& target, const Names<Enum, N>& names, const std::string& help,
                  bool* given = nullptr) {
    return add_choice(name, names.all(), static_cast<size_t>(target), help, [&target, given](size_t index) {
      target = static_cast<Enum>(index);
      if (given != nullptr) *given = true;
    });
  }
  // `choose` gets the index of the choice.
  Argument add_choice(const std::string& name, const std::vector<std::string>& choices, size_t initial,
                      const std::string& help, const std::function<void(size_t)>& choose);

  // One or more, with commas between them; the default is the first. `choose` gets each index once, in rising order.
  Argument add_choices(const std::string& name, const std::vector<std::string>& choices, const std::string& help,
                       const std::function<void(const std::vector<size_t>&)>& choose);

  FlagNames flags_declared_by(const std::function<void()>& declare);
  // Replaces the help of a shared flag that means something else in this command.
  void describe(const std::string& name, const std::string& help);
  // For shared flags that this command has no use for: leaves them out of its help, and refuses them.
  void exclude(const FlagNames& names, const std::string& why);
  // Runs `check` after the parsing, and before the command. A command has at most one.
  void after_parsing(const std::function<void()>& check);
  GivenFlags given() const { return GivenFlags(app_); }

 private:
  CLI::App* app_;
};

struct Command {
  const char* name;
  const char* summary;
  // Declares the command's arguments, and returns what runs it and gives its exit status.
  std::function<int()> (*declare)(Arguments&);
};

// Parses the command line and runs the command. Reports errors, and returns the exit status.
int run_command_line(std::span<const Command> commands, int argc, const char* const* argv);

}  // namespace kettlecorn

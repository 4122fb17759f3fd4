// The operators that tasks are made of. docs/synth.md gives the format of a catalogue's file.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "synth/code_template.hpp"
#include "synth/shape.hpp"

namespace kettlecorn::synth {

enum class Role : uint8_t { Core, Supporting };
inline constexpr auto kRoles = names_of<Role>("core", "supporting");

// What an operator asks of its input's values.
enum class Need : uint8_t { Signed, Positive, Input };
inline constexpr auto kNeeds = names_of<Need>("signed", "positive", "input");

// What it does to them.
enum class Effect : uint8_t { Signed, Positive, Large, Flat, Normal };
inline constexpr auto kEffects = names_of<Effect>("signed", "positive", "large", "flat", "normal");

struct Row {
  std::string name;
  std::string origin;  // "file:line"
  bool built_in = false;
  Family family = Family::Same;
  Role role = Role::Supporting;
  std::vector<Layout> layouts;
  std::string group;
  int64_t weight = 1;
  std::set<Need> needs;
  std::set<Effect> gives;
  std::string init;
  std::vector<std::string> spellings;                                       // of the code in `forward`
  std::map<std::string, std::vector<std::string>, std::less<>> parameters;  // every value that each may take
  NameSet placeholders;

  bool uses(std::string_view placeholder) const { return placeholders.contains(placeholder); }
  bool sets_features() const { return uses("out") || uses("matrix") || uses("matrices"); }
};

class Catalogue {
 public:
  static const Catalogue& built_in();

  // A row replaces one of the same name. Throws a UserError that names the file and the line.
  void extend(std::string_view text, const std::string& file);
  // Sets the weight of every other row to zero. Throws a UserError for a name that no row has.
  void keep_only(const std::vector<std::string>& names);

  const std::vector<Row>& rows() const { return rows_; }
  const Row* find(std::string_view name) const;

 private:
  std::vector<Row> rows_;
};

}  // namespace kettlecorn::synth

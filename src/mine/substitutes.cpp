#include "mine/substitutes.hpp"

#include <algorithm>

#include "util/embedded.hpp"

namespace kettlecorn::mine {
namespace {

constexpr EmbeddedFile kFiles[] = {
#include "embedded_files.inc"
};

constexpr std::string_view kFolder = "<substitutes>/";

// Whether `test` holds for some string in the unit's list of that name.
template <class Test>
bool any_listed(const Unit& unit, std::string_view list, const Test& test) {
  const auto found = unit.bindings.find(list);
  return found != unit.bindings.end() &&
         std::ranges::any_of(found->second.front().statement->walk(),
                             [&](const Node& node) { return node.is(Kind::string) && test(node.text()); });
}

}  // namespace

void add_substitutes(std::deque<Unit>& units, Parser& parser) {
  for (const EmbeddedFile& file : kFiles)
    units.emplace_back(std::string(kFolder).append(file.name), parser.parse_valid(file.text), true);
}

bool is_substitute(const Unit& unit) { return unit.is_snippet && unit.path.starts_with(kFolder); }

std::string missing_part(const NameSet& missing, const std::string& dotted) {
  const auto found = std::ranges::find_if(
      missing, [&](const std::string& part) { return dotted == part || dotted.starts_with(part + "."); });
  return found == missing.end() ? "" : *found;
}

std::optional<Resolution> find_substitute(const Repository& repository, const std::string& dotted,
                                          const NameSet& missing) {
  const std::string name = dotted.substr(dotted.rfind('.') + 1);
  const auto is_dotted = [&](const std::string& listed) { return listed == dotted; };
  const auto is_name = [&](const std::string& listed) { return listed == name; };
  const auto holds_it = [&](const std::string& module) { return dotted.starts_with(module + "."); };
  const auto is_overridden = [&](const std::string& key) {
    return std::ranges::any_of(repository.registered(key).classes, [](const Definition& definition) {
      return std::ranges::any_of(definition.node->children(Field::decorator_list), [](const Node* decorator) {
        return decorator->is(Kind::call) && syntax::keyword_argument(*decorator, "force") != nullptr;
      });
    });
  };
  const bool is_missing = !missing_part(missing, dotted).empty();
  for (auto unit = repository.units().rbegin(); unit != repository.units().rend() && is_substitute(*unit); ++unit) {
    if (any_listed(*unit, "REPLACES", is_dotted) ||
        (is_missing && any_listed(*unit, "MODULES", holds_it) && any_listed(*unit, "__all__", is_name) &&
         !any_listed(*unit, "KEYS", is_overridden))) {
      return repository.lookup({&*unit, nullptr, name}, nullptr);
    }
  }
  return std::nullopt;
}

Resolution find_stand_in(const Repository& repository, const std::string& name) {
  const auto unit = std::ranges::find(repository.units().rbegin(), repository.units().rend(),
                                      std::string(kFolder) + "stand_ins.py", &Unit::path);
  const auto is_name = [&](const std::string& listed) { return listed == name; };
  if (unit == repository.units().rend() || !any_listed(*unit, "__all__", is_name)) return {};
  return repository.lookup({&*unit, nullptr, name}, nullptr);
}

}  // namespace kettlecorn::mine

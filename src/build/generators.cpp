#include "build/generator.hpp"
#include "util/error.hpp"

namespace kettlecorn {
namespace {

struct Entry {
  const char* name;
  std::unique_ptr<Generator> (*make)(const GeneratorContext&);
  bool writes_backward;
};

// `auto` tries them in this order.
constexpr Entry kGenerators[] = {
    {"writer", make_writer_generator, true},
    {"inductor", make_inductor_generator, false},
    {"partial", make_partial_generator, true},
};

}  // namespace

std::vector<std::string> generator_choices() {
  std::vector<std::string> names = {"auto"};
  for (const Entry& entry : kGenerators) names.emplace_back(entry.name);
  return names;
}

std::vector<std::unique_ptr<Generator>> make_generators(const std::string& choice, const GeneratorContext& context) {
  std::vector<std::unique_ptr<Generator>> generators;
  for (const Entry& entry : kGenerators) {
    const bool is_able = entry.writes_backward || !context.options.judge.backward;
    if (is_able && (choice == "auto" || choice == entry.name)) generators.push_back(entry.make(context));
  }
  if (generators.empty())
    throw UserError("--generator " + choice + " writes no backward pass: leave out one of the two flags");
  return generators;
}

}  // namespace kettlecorn

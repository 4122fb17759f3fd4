#include "build/generator.hpp"

namespace kettlecorn {
namespace {

struct Entry {
  const char* name;
  std::unique_ptr<Generator> (*make)(const GeneratorContext&);
};

// `auto` tries them in this order.
constexpr Entry kGenerators[] = {
    {"writer", make_writer_generator},
    {"inductor", make_inductor_generator},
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
    if (choice == "auto" || choice == entry.name) generators.push_back(entry.make(context));
  }
  return generators;
}

}  // namespace kettlecorn

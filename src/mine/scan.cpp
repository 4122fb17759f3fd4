#include "mine/scan.hpp"

#include "mine/catalog.hpp"
#include "mine/closure.hpp"
#include "mine/reader.hpp"
#include "mine/substitutes.hpp"

namespace kettlecorn {
namespace {

// Only a class inside a function can depend on something that no file of its own could hold.
std::optional<std::string> obstacle(const mine::Catalog& catalog, const mine::Definition& definition) {
  if (definition.node->enclosing(syntax::Kind::function_def) == nullptr) return std::nullopt;
  return mine::close_over(catalog.repository(), {{definition}}).obstacle;
}

}  // namespace

Scan scan_sources(const std::filesystem::path& folder_or_file, Parser& parser) {
  Scan scan;
  mine::RepositoryFiles files = mine::read_repository(folder_or_file, parser, scan.skipped);
  mine::add_substitutes(files.units, parser);
  const auto catalog = std::make_shared<const mine::Catalog>(std::move(files), parser.vocabulary());
  for (const mine::ClassInfo& info : catalog->classes()) {
    if (!info.is_module) continue;
    ModuleClass found{info.name(), info.definition.unit->path, info.definition.node->line, Slice(catalog, info)};
    if (const auto message = obstacle(*catalog, info.definition)) found.slice = Drop{DropReason::Unsliceable, *message};
    scan.classes.push_back(std::move(found));
  }
  return scan;
}

}  // namespace kettlecorn

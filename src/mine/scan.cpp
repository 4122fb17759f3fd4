#include "mine/scan.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "mine/catalog.hpp"
#include "mine/closure.hpp"
#include "mine/entry_points.hpp"
#include "mine/reader.hpp"
#include "mine/substitutes.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

// Only a class inside a function can depend on something that no file of its own could hold.
std::optional<std::string> obstacle(const mine::Catalog& catalog, const mine::Definition& definition) {
  if (definition.node->enclosing(syntax::Kind::function_def) == nullptr) return std::nullopt;
  return mine::close_over(catalog.repository(), {{definition}}).obstacle;
}

std::string folder_of(const PackageCode& package) { return fmt::format("{}{}/", mine::kPackagesFolder, package.name); }

void add_package(const PackageCode& package, mine::RepositoryFiles& files, Parser& parser) {
  std::vector<SkippedFile> skipped;
  mine::RepositoryFiles own = mine::read_repository(package.module, parser, skipped);
  const std::string folder =
      folder_of(package) + (is_directory(package.module) ? package.module.filename().string() + "/" : "");
  for (mine::Unit& unit : own.units) {
    if (!unit.is_snippet) files.units.emplace_back(std::move(unit)).path.insert(0, folder);
  }
  for (const std::string& path : own.unparsed) files.unparsed.push_back(folder + path);
}

std::shared_ptr<const mine::Catalog> make_catalog(mine::RepositoryFiles files, const ScanOptions& options,
                                                  Parser& parser) {
  for (const PackageCode& package : options.packages) add_package(package, files, parser);
  mine::add_substitutes(files.units, parser);
  return std::make_shared<const mine::Catalog>(std::move(files), parser.vocabulary());
}

// Each one's name and line, by its file and the name of its module class.
using Functions = std::map<std::pair<std::string, std::string>, std::pair<std::string, int>>;

// Adds a module class to the end of its file for each function on tensors.
Functions wrap_functions(mine::RepositoryFiles& files, const mine::Repository& repository, Parser& parser) {
  Functions functions;
  for (const mine::Unit& unit : repository.units()) {
    if (unit.is_snippet || unit.path.starts_with(mine::kPackagesFolder)) continue;
    std::string classes;
    for (const syntax::Node* statement : unit.statements) {
      if (!mine::is_tensor_function(repository, {&unit, statement})) continue;
      std::string name = camel_case(statement->text());
      const auto is_taken = [&] {
        return name.empty() || std::isalpha(static_cast<unsigned char>(name[0])) == 0 ||
               contains(unit.tree.source(), name) || functions.contains({unit.path, name});
      };
      if (is_taken()) name += "Function";
      if (is_taken()) continue;
      functions[{unit.path, name}] = {statement->text(), statement->line};
      classes += "\n\n" + mine::as_module({&unit, statement}, name);
    }
    if (classes.empty()) continue;
    auto parsed = parser.parse(fmt::format("{}\n\nimport torch\n{}", unit.tree.source(), classes));
    const auto same = std::ranges::find(files.units, unit.path, &mine::Unit::path);
    if (auto* tree = std::get_if<syntax::Tree>(&parsed); tree != nullptr && same != files.units.end())
      *same = mine::Unit(unit.path, std::move(*tree), false);
  }
  return functions;
}

// A catalog owns its trees, so the one with the wrapped functions needs `files` of its own.
void add_functions(mine::RepositoryFiles files, const mine::Repository& unwrapped, Parser& parser,
                   const ScanOptions& options, Scan& scan) {
  const Functions functions = wrap_functions(files, unwrapped, parser);
  const auto catalog = make_catalog(std::move(files), options, parser);
  for (const mine::ClassInfo& info : catalog->classes()) {
    const std::string& path = info.definition.unit->path;
    const auto function = functions.find({path, info.name()});
    if (function == functions.end()) continue;
    const auto& [name, line] = function->second;
    scan.classes.push_back({name + "()", path, line, Slice(catalog, info)});
  }
}

}  // namespace

std::optional<std::filesystem::path> PackageCode::locate(std::string_view file) const {
  const std::string folder = folder_of(*this);
  return file.starts_with(folder) ? std::optional(module.parent_path() / file.substr(folder.size())) : std::nullopt;
}

Scan scan_sources(const std::filesystem::path& folder_or_file, Parser& parser, const ScanOptions& options) {
  Scan scan;
  const auto catalog = make_catalog(mine::read_repository(folder_or_file, parser, scan.skipped), options, parser);
  for (const mine::ClassInfo& info : catalog->classes()) {
    if (!info.is_module || info.definition.unit->path.starts_with(mine::kPackagesFolder)) continue;
    ModuleClass found{info.name(), info.definition.unit->path, info.definition.node->line, Slice(catalog, info)};
    if (const auto message = obstacle(*catalog, info.definition)) found.slice = Drop{DropReason::Unsliceable, *message};
    scan.classes.push_back(std::move(found));
  }
  if (std::vector<SkippedFile> again; options.functions) {
    add_functions(mine::read_repository(folder_or_file, parser, again), catalog->repository(), parser, options, scan);
  }
  return scan;
}

}  // namespace kettlecorn

#include "spec/candidate.hpp"

#include <algorithm>

#include "spec/code_names.hpp"
#include "spec/imported_files.hpp"
#include "spec/statements.hpp"
#include "util/hash.hpp"
#include "util/text.hpp"
#include "util/typed_json.hpp"

namespace kettlecorn {
namespace {

bool has_function(std::string_view source, std::string_view name) {
  const auto is_it = [&](const SourceStatement& statement) {
    return statement.is_global && leading_name(statement.code) == "def" && statement.bound_names().front() == name;
  };
  return contains(source, name) && std::ranges::any_of(split_statements(source), is_it);
}

}  // namespace

Candidate::Candidate(std::string name, std::string source, Modules modules, std::optional<SolutionSpec> spec)
    : name(std::move(name)),
      source_(std::move(source)),
      modules_(std::move(modules)),
      spec_(std::move(spec)),
      defines_inputs_(has_function(source_, "get_inputs")) {
  std::vector<std::string_view> files = {source_};
  for (const auto& [path, text] : modules_) files.push_back(text);
  for (const std::string_view file : files) device_use_.add(file);
  for (const Language* language : all_languages()) {
    const auto imports_it = [&](std::string_view file) { return imports_module(file, language->module); };
    const bool is_native = spec_ && spec_->is_native;
    if (is_native ? language == &kCuda : std::ranges::any_of(files, imports_it)) languages_.push_back(language);
  }
}

std::string Candidate::digest() const {
  std::string digest = hash_hex({source_});
  for (const auto& [path, source] : modules_) digest = hash_hex({digest, path, source});
  return spec_ ? hash_hex({digest, dump_json(json_of(*spec_)), spec_->unsupported}) : digest;
}

}  // namespace kettlecorn

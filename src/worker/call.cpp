#include "worker/call.hpp"

#include <algorithm>
#include <map>

namespace kettlecorn {
namespace {

auto& declared_calls() {
  static std::multimap<std::string_view, void (*)(TypeWriter&)> calls;
  return calls;
}

}  // namespace

bool TypeWriter::open_struct(const std::type_info& type) {
  if (std::ranges::any_of(open_, [&](const std::type_info* open) { return *open == type; })) {
    text += "[\"recursive\"]";
    return false;
  }
  open_.push_back(&type);
  text += "[\"struct\", {";
  return true;
}

void TypeWriter::close_struct() {
  open_.pop_back();
  text.replace(text.size() - 2, 2, "}]");
}

void TypeWriter::write_names(const std::vector<std::string>& names) { text += "[\"enum\", " + dump_json(names) + "]"; }

void declare_call(std::string_view name, void (*write_types)(TypeWriter&)) {
  declared_calls().emplace(name, write_types);
}

std::string list_declared_calls() {
  TypeWriter writer;
  for (const auto& [name, write_types] : declared_calls()) {
    writer.text.append(name).append(" ");
    write_types(writer);
    writer.text += "\n";
  }
  return writer.text;
}

}  // namespace kettlecorn

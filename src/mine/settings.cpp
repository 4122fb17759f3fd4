#include "mine/settings.hpp"

#include <algorithm>

#include "mine/modules.hpp"
#include "mine/options.hpp"
#include "util/hash.hpp"
#include "util/json.hpp"
#include "util/text.hpp"

namespace kettlecorn::mine {
namespace {

constexpr std::size_t kMaxBytes = 2 << 20;
constexpr std::size_t kMaxValueBytes = 32 << 10;
constexpr std::size_t kMaxValuesOfName = 24;
constexpr std::size_t kMaxValuesInFolder = 3;
constexpr std::size_t kMaxLiteralNodes = 64;

// The value of a Python literal that JSON can hold.
Json literal(std::string_view source) {
  std::string text(source);
  for (const auto& [python, json] :
       {std::pair("'", "\""), {"(", "["}, {")", "]"}, {",]", "]"}, {"True", "true"}, {"False", "false"}})
    text = replace_all(text, python, json);
  return parse_json(text.starts_with('.') ? "0" + text : text.ends_with('.') ? text + "0" : text).value_or(Json());
}

bool is_for_settings(std::string_view name) {
  const std::string lower = to_lower(name);
  return std::ranges::any_of(split("config cfg param defaults setting option", ' '),
                             [&](std::string_view word) { return contains(lower, word); });
}

void set_field(Json& objects, const std::string& dotted, const Json& value) {
  Json* part = &objects;
  for (const std::string_view name : split(dotted, '.')) {
    if (!part->is_object()) *part = Json::object();
    part = &(*part)[std::string(name)];
  }
  *part = value;
}

}  // namespace

void Settings::add(const std::string& path, const std::string& name, const Json& value) {
  if (value.is_null() || (value.is_structured() && value.empty()) || bytes_ > kMaxBytes) return;
  std::string json = dump_json(value);
  if (json.size() > (value.is_string() ? 200 : kMaxValueBytes)) return;
  std::vector<Entry>& known = entries_[name];
  std::size_t near = 0;
  for (const Entry& entry : known) {
    const bool is_near = parent_key(entry.path) == parent_key(path);
    if (is_near && (entry.json == json || ++near == kMaxValuesInFolder)) return;
  }
  if (known.size() == kMaxValuesOfName) return;
  bytes_ += json.size() + path.size();
  known.push_back({path, std::move(json)});
}

void Settings::add_code(const Unit& unit) {
  for (const Option& option : command_line_options(unit)) add(unit.path, option.name, literal(option.source));
  // `cfg.MODEL.WIDTH = 64` or `self.width = 64`, in a file or class that is named for configuration.
  Json objects = Json::object();
  const bool is_settings_file = is_for_settings(unit.path);
  for (const Node& node : unit.tree.root().walk()) {
    if (!node.is(Kind::assign) && !node.is(Kind::ann_assign) && !node.is(Kind::keyword)) continue;
    const Node* owner = node.enclosing(Kind::class_def);
    const Node* given = node.child(Field::value);
    if (given == nullptr || (!is_settings_file && (owner == nullptr || !is_for_settings(owner->text())))) continue;
    const Node* target =
        node.is(Kind::keyword) ? &node : node.child(node.is(Kind::assign) ? Field::targets : Field::target);
    if (target->is(Kind::subscript)) target = target->child(Field::slice);
    if (given->walk().size() > kMaxLiteralNodes || target->text().empty()) continue;
    const Json value = literal(unit.tree.source(*given));
    add(unit.path, target->text(), value);
    if (target->is(Kind::attribute) && !value.is_null()) set_field(objects, syntax::dotted_name(*target), value);
  }
  for (const Json& object : objects) add_file(unit.path, object);
}

void Settings::add_file(const std::string& path, const Json& contents) {
  std::vector<std::pair<std::string, const Json*>> pending = {{"", &contents}};
  for (std::size_t next = 0; next < pending.size() && contents.is_object(); ++next) {
    const auto [name, value] = pending[next];
    add(path, name, *value);
    if (!value->is_object()) continue;
    for (const auto& [key, item] : value->items()) pending.emplace_back(key, &item);
  }
}

std::vector<Json> Settings::find(const std::string& name, const std::string& path) const {
  const auto found = entries_.find(name);
  if (found == entries_.end()) return {};
  std::vector<Entry> entries = found->second;
  std::ranges::stable_sort(entries, std::greater(), [&](const Entry& entry) {
    return std::ranges::count(std::string_view(path).substr(0, shared_prefix(entry.path, path)), '/');
  });
  std::vector<Json> values;
  for (const Entry& entry : entries) {
    Json value = parse_json(entry.json).value_or(Json());
    if (std::ranges::count(values, value) == 0) values.push_back(std::move(value));
  }
  return values;
}

std::string Settings::digest() const {
  std::string text;
  for (const auto& [name, entries] : entries_) {
    for (const Entry& entry : entries) text += entry.path + ":" + name + "=" + entry.json + "\n";
  }
  return hash_hex({text});
}

}  // namespace kettlecorn::mine

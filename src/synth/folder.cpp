#include "synth/folder.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "util/error.hpp"
#include "util/hash.hpp"
#include "util/json.hpp"
#include "util/text.hpp"

namespace kettlecorn::synth {

TaskFolder::TaskFolder(fs::path folder, Store& store, const Json& settings)
    : folder_(std::move(folder)), store_(&store) {
  const Json before = Json::parse(store.get(kSynthSettingsKey).value_or("{}"));
  std::vector<std::string> changed;
  for (const auto& [name, value] : before.items()) {
    if (settings.value(name, Json()) != value) changed.push_back(fmt::format("{} was {}", name, dump_json(value)));
  }
  const auto is_our_task = [&](const fs::directory_entry& entry) {
    return entry.path().extension() == ".py" && store.get(synth_hash_key(entry.path().filename()));
  };
  if (!changed.empty() && std::ranges::any_of(fs::directory_iterator(folder_), is_our_task)) {
    throw UserError(fmt::format("{} holds tasks from other settings ({}): choose another folder, or delete them",
                                folder_.string(), join(changed, ", ")));
  }
  store.put(kSynthSettingsKey, dump_json(settings));
}

bool TaskFolder::is_untouched(const std::string& name) const {
  return fs::exists(folder_ / name) && store_->get(synth_hash_key(name)) == hash_hex({read_file(folder_ / name)});
}

bool TaskFolder::write(const std::string& name, std::string_view content) {
  const fs::path path = folder_ / name;
  const bool present = fs::exists(path);
  if (!present || read_file(path) != content) {
    if (present && !is_untouched(name)) return false;
    write_file(path, content);
  }
  store_->put(synth_hash_key(name), hash_hex({content}));
  return true;
}

bool TaskFolder::holds(const std::string& name, std::string_view content) const {
  return fs::is_regular_file(folder_ / name) && read_file(folder_ / name) == content;
}

bool TaskFolder::write_task(int64_t number, const std::string& name, std::string_view source) {
  const std::string key = fmt::format("synth task {}", number);
  if (const auto before = store_->get(key); before && *before != name && is_untouched(*before)) {
    fs::remove(folder_ / *before);
  }
  store_->put(key, name);
  return write(name, source);
}

}  // namespace kettlecorn::synth

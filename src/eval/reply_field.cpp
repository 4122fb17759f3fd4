#include "eval/reply_field.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "util/error.hpp"
#include "util/file_format.hpp"
#include "util/files.hpp"
#include "util/json.hpp"
#include "util/records.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

constexpr std::array<std::string_view, 10> kNeverReplies = {"task_id",   "id",   "uuid",       "level", "problem_id",
                                                            "sample_id", "task", "definition", "name",  "prompt"};

struct Fields {
  std::set<std::string> texts;
  std::set<std::string> with_lines;

  void add(const std::string& path, const Json& value) {
    if (value.is_string()) {
      texts.insert(path);
      if (contains(trim(value.get_ref<const std::string&>()), "\n")) with_lines.insert(path);
    }
    if (!value.is_structured()) return;
    for (const auto& item : value.items()) {
      const bool is_listed_reply = value.is_array() && item.value().is_string();
      add(is_listed_reply ? path : path + "." + item.key(), item.value());
    }
  }
};

}  // namespace

std::string find_reply_field(const fs::path& file) {
  if (fs::exists(file) && !is_plain_file(file)) {
    throw UserError(file.string() + " can be read only once, so --field must name the reply's field");
  }
  Fields fields;
  bool has_records = false;
  for_each_record(file, [&](const Json& record, size_t /*line*/) {
    has_records = true;
    for (const auto& item : record.items()) {
      if (std::ranges::count(kNeverReplies, item.key()) == 0) fields.add(item.key(), item.value());
    }
  });
  if (!has_records) return "";
  const std::set<std::string>& choices = fields.with_lines.empty() ? fields.texts : fields.with_lines;
  if (choices.size() == 1) return *choices.begin();
  const std::string listed = shorten(one_line(join({choices.begin(), choices.end()}, ", ")), 200);
  throw UserError(fmt::format("{}: --field must name the reply's field, since {}", file.string(),
                              choices.empty() ? "none looks like one" : "it may be any of " + listed));
}

}  // namespace kettlecorn

#include "eval/audit_sheet.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>

#include "run/verdict_log.hpp"
#include "util/digest.hpp"
#include "util/error.hpp"
#include "util/json.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace kettlecorn {
namespace {

std::string describe(const Json& line) {
  const auto text = [&](const char* key) { return one_line(line.at(key).get<std::string>()); };
  const std::string detail = line.at("status") != "correct" ? text("reason") + ": " + text("message")
                             : line.at("pure") == true      ? "pure"
                                                            : "mixed";
  const std::string uuid = line.at("uuid").is_string() ? text("uuid") : line.at("uuid").dump();
  return fmt::format("{:>6}  {:<28}  {:<14}  {}\n", uuid, text("entry_point"), text("status"), shorten(detail, 300));
}

}  // namespace

std::string audit_row_id(const std::string& uuid, bool is_text, const std::string& entry_point) {
  return fmt::format("{}{}{}", uuid, is_text ? '/' : '_', entry_point);
}

std::string audit_line(const std::string& row_id, std::string_view python_code, std::string_view triton_code,
                       const Verdict& verdict) {
  const size_t end = contains(row_id, "/") ? row_id.rfind('/') : row_id.find('_');
  const std::string uuid = row_id.substr(0, end);
  Json line = {{"uuid", row_id.at(end) == '/' ? Json(uuid) : Json(parse_integer(uuid).value_or(0))},
               {"entry_point", row_id.substr(end + 1)}};
  line.update(verdict_to_json(verdict));
  line["python_sha256"] = sha256_of(python_code);
  line["triton_sha256"] = sha256_of(triton_code);
  return dump_json(line) + '\n';
}

void write_audit_file(Store& store, bool by_uuid) {
  StoreSnapshot log(store.folder());
  std::vector<LoggedTask> rows = read_verdict_log(log, RunKind::Audit).tasks;
  if (by_uuid) std::ranges::stable_sort(rows, {}, &LoggedTask::problem);
  const fs::path draft = store.scratch() / "audit.jsonl";
  std::ofstream file(draft);
  for (const LoggedTask& row : rows) {
    const LoggedAnswer& answer = row.answers.at(0);
    file << audit_line(row.id, logged_code(log, RunKind::Audit, row), logged_code(log, RunKind::Audit, answer),
                       answer.verdict);
  }
  if (!file.flush()) throw_errno("cannot write " + draft.string());
  store.publish(draft, "audit.jsonl");
}

std::string AuditSheet::add(const std::string& line) {
  const Json fields = Json::parse(line);
  ++statuses_[fields.at("status")];
  ++rows_;
  return json_ ? line : describe(fields);
}

int64_t AuditSheet::finish() {
  std::string totals = format_count(rows_, "row");
  for (const std::string& name : kStatuses.all()) {
    if (statuses_.contains(name)) totals += fmt::format(", {} {}", statuses_[name], name);
  }
  fmt::print(json_ ? stderr : stdout, "{}\n", totals);
  return statuses_["internal_error"];
}

}  // namespace kettlecorn

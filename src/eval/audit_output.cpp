#include "eval/audit_output.hpp"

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

// The parts of audit_row_id().
struct RowId {
  explicit RowId(const std::string& id) {
    const bool is_text = contains(id, "/");
    const size_t end = is_text ? id.rfind('/') : id.find('_');
    uuid = is_text ? Json(id.substr(0, end)) : Json(parse_integer(id.substr(0, end)).value_or(0));
    entry_point = id.substr(end + 1);
  }

  Json uuid;
  std::string entry_point;
};

std::string text_line(const RowId& id, const Verdict& verdict) {
  const std::string detail = verdict.status != Status::Correct
                                 ? one_line(verdict.reason) + ": " + one_line(verdict.message)
                             : verdict.pure == true ? "pure"
                                                    : "mixed";
  return fmt::format("{:>6}  {:<28}  {:<14}  {}\n",
                     id.uuid.is_string() ? one_line(id.uuid.get<std::string>()) : id.uuid.dump(),
                     one_line(id.entry_point), kStatuses.of(verdict.status), shorten(detail, 300));
}

std::string json_line(const RowId& id, std::string_view python_code, std::string_view triton_code,
                      const Verdict& verdict) {
  Json line = {{"uuid", id.uuid}, {"entry_point", id.entry_point}};
  line.update(verdict_to_json(verdict));
  line["python_sha256"] = sha256_of(python_code);
  line["triton_sha256"] = sha256_of(triton_code);
  return dump_json(line) + '\n';
}

}  // namespace

std::string audit_row_id(const std::string& uuid, bool is_text, const std::string& entry_point) {
  return fmt::format("{}{}{}", uuid, is_text ? '/' : '_', entry_point);
}

void write_audit_file(Store& store, bool by_uuid) {
  StoreSnapshot log(store.folder());
  std::vector<LoggedTask> rows = read_verdict_log(log, RunKind::Audit).tasks;
  if (by_uuid) std::ranges::stable_sort(rows, {}, &LoggedTask::problem);
  const fs::path draft = store.scratch() / "audit.jsonl";
  std::ofstream file(draft);
  for (const LoggedTask& row : rows) {
    const LoggedAnswer& answer = row.answers.at(0);
    file << json_line(RowId(row.id), logged_code(log, RunKind::Audit, row), logged_code(log, RunKind::Audit, answer),
                      answer.verdict);
  }
  if (!file.flush()) throw_errno("cannot write " + draft.string());
  store.publish(draft, "audit.jsonl");
}

std::string AuditPrinter::add(const std::string& row_id, std::string_view python_code, std::string_view triton_code,
                              const Verdict& verdict) {
  const std::scoped_lock lock(mutex_);
  ++statuses_[verdict.status];
  ++rows_;
  return json_ ? json_line(RowId(row_id), python_code, triton_code, verdict) : text_line(RowId(row_id), verdict);
}

int64_t AuditPrinter::finish() {
  std::string totals = format_count(rows_, "row");
  for (const auto& [status, count] : statuses_) totals += fmt::format(", {} {}", count, kStatuses.of(status));
  fmt::print(json_ ? stderr : stdout, "{}\n", totals);
  return statuses_[Status::InternalError];
}

}  // namespace kettlecorn

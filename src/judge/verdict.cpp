#include "judge/verdict.hpp"

#include "util/json.hpp"

namespace kettlecorn {

namespace {

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

template <class T>
std::optional<T> unless_null(const Json& value) {
  return value.is_null() ? std::nullopt : std::optional<T>(value.get<T>());
}

Json timing_to_json(const Timing& timing) {
  return {{"baseline", timing.baseline},
          {"gpu", timing.gpu},
          {"rounds", timing.rounds},
          {"reference_ms", timing.reference_ms},
          {"candidate_ms", timing.candidate_ms},
          {"speedup_low", timing.speedup_low},
          {"speedup_high", timing.speedup_high},
          {"roofline_share", timing.roofline_share},
          {"candidate_samples_ms", timing.candidate_samples_ms}};
}

Timing timing_from_json(const Json& json) {
  return {json.at("baseline"),
          json.at("gpu"),
          json.at("rounds"),
          json.at("reference_ms"),
          json.at("candidate_ms"),
          json.at("speedup_low"),
          json.at("speedup_high"),
          json.at("roofline_share"),
          json.at("candidate_samples_ms")};
}

Json ranks_to_json(const RankReport& report) {
  Json collectives = Json::array();
  for (const auto& [name, calls, bytes] : report.collectives) {
    collectives.push_back({{"name", name}, {"calls", calls}, {"bytes", bytes}});
  }
  return {{"ranks", report.ranks},
          {"placement", report.placement},
          {"collectives", collectives},
          {"bytes_moved", report.bytes_moved()},
          {"symmetric_bytes", report.symmetric_bytes}};
}

std::optional<RankReport> ranks_from_json(const Json& json) {
  if (!json.contains("placement")) return std::nullopt;
  RankReport report{json.at("ranks"), json.at("placement"), {}, json.at("symmetric_bytes")};
  for (const Json& use : json.at("collectives")) {
    report.collectives.push_back({use.at("name"), use.at("calls"), use.at("bytes")});
  }
  return report;
}

}  // namespace

int64_t RankReport::bytes_moved() const {
  int64_t bytes = 0;
  for (const CollectiveUse& use : collectives) bytes += use.bytes;
  return bytes;
}

Json verdict_to_json(const Verdict& verdict) {
  Json json = {{"candidate", verdict.candidate},
               {"status", kStatuses.of(verdict.status)},
               {"reason", verdict.reason},
               {"message", verdict.message},
               {"device", verdict.device},
               {"pure", or_null(verdict.pure)},
               {"kernel_share", or_null(verdict.kernel_share)},
               {"max_error", or_null(verdict.max_error)},
               {"max_abs_error", or_null(verdict.max_abs_error)},
               {"speedup", or_null(verdict.speedup)},
               {"timing", verdict.timing ? timing_to_json(*verdict.timing) : Json()},
               {"shrunk", verdict.shrunk},
               {"sandbox", verdict.sandbox},
               {"notes", verdict.notes},
               {"printed", verdict.printed},
               {"imported", verdict.imported}};
  if (verdict.ranks) json.update(ranks_to_json(*verdict.ranks));
  return json;
}

Verdict verdict_from_json(const Json& json) {
  const Json& timing = json.at("timing");
  return {.candidate = json.at("candidate"),
          .status = kStatuses.find(json.at("status").get<std::string>()).value_or(Status::InternalError),
          .reason = json.at("reason"),
          .message = json.at("message"),
          .device = json.at("device"),
          .pure = unless_null<bool>(json.at("pure")),
          .kernel_share = unless_null<double>(json.at("kernel_share")),
          .max_error = unless_null<double>(json.at("max_error")),
          .max_abs_error = unless_null<double>(json.value("max_abs_error", Json())),
          .speedup = unless_null<double>(json.at("speedup")),
          .timing = timing.is_null() ? std::nullopt : std::optional(timing_from_json(timing)),
          .shrunk = json.at("shrunk"),
          .sandbox = json.at("sandbox"),
          .notes = json.at("notes"),
          .ranks = ranks_from_json(json),
          .printed = json.value("printed", ""),
          .imported = json.value("imported", std::vector<std::string>())};
}

}  // namespace kettlecorn

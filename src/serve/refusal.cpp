#include "serve/refusal.hpp"

#include <algorithm>
#include <array>

namespace kettlecorn::env {
namespace {

constexpr std::array kRows = {
    ErrorInfo{ErrorKind::BadJson, "bad_json", "INVALID_JSON", 400},
    ErrorInfo{ErrorKind::UnknownType, "unknown_type", "UNKNOWN_TYPE", 400},
    ErrorInfo{ErrorKind::Invalid, "invalid", "VALIDATION_ERROR", 422},
    ErrorInfo{ErrorKind::UnknownTask, "unknown_task", "VALIDATION_ERROR", 404},
    ErrorInfo{ErrorKind::BadTask, "bad_task", "EXECUTION_ERROR", 422},
    ErrorInfo{ErrorKind::NoEpisode, "no_episode", "SESSION_ERROR", 409},
    ErrorInfo{ErrorKind::EpisodeOver, "episode_over", "SESSION_ERROR", 409},
    ErrorInfo{ErrorKind::StepInFlight, "step_in_flight", "SESSION_ERROR", 409},
    ErrorInfo{ErrorKind::Busy, "busy", "CAPACITY_REACHED", 503},
    ErrorInfo{ErrorKind::Pending, "pending", "CAPACITY_REACHED", 503},
    ErrorInfo{ErrorKind::RateLimit, "rate_limit", "CAPACITY_REACHED", 429},
    ErrorInfo{ErrorKind::Draining, "draining", "CAPACITY_REACHED", 503},
    ErrorInfo{ErrorKind::Cancelled, "cancelled", "SESSION_ERROR", 409},
    ErrorInfo{ErrorKind::TooLarge, "too_large", "VALIDATION_ERROR", 413},
    ErrorInfo{ErrorKind::Unauthorised, "unauthorized", "SESSION_ERROR", 401},
    ErrorInfo{ErrorKind::Forbidden, "forbidden", "SESSION_ERROR", 403},
    ErrorInfo{ErrorKind::NotFound, "not_found", "UNKNOWN_TYPE", 404},
    ErrorInfo{ErrorKind::WrongMethod, "wrong_method", "UNKNOWN_TYPE", 405},
    ErrorInfo{ErrorKind::Internal, "internal_error", "EXECUTION_ERROR", 500},
};
static_assert(kRows.size() == static_cast<size_t>(ErrorKind::Internal) + 1);

}  // namespace

const ErrorInfo& info_of(ErrorKind kind) { return *std::ranges::find(kRows, kind, &ErrorInfo::kind); }

}  // namespace kettlecorn::env

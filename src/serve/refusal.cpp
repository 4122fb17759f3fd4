#include "serve/refusal.hpp"

#include <algorithm>
#include <array>

namespace kettlecorn::env {
namespace {

constexpr std::array kRows = {
    TroubleRow{Trouble::BadJson, "bad_json", "INVALID_JSON", 400},
    TroubleRow{Trouble::UnknownType, "unknown_type", "UNKNOWN_TYPE", 400},
    TroubleRow{Trouble::Invalid, "invalid", "VALIDATION_ERROR", 422},
    TroubleRow{Trouble::UnknownTask, "unknown_task", "VALIDATION_ERROR", 404},
    TroubleRow{Trouble::BadTask, "bad_task", "EXECUTION_ERROR", 422},
    TroubleRow{Trouble::NoEpisode, "no_episode", "SESSION_ERROR", 409},
    TroubleRow{Trouble::EpisodeOver, "episode_over", "SESSION_ERROR", 409},
    TroubleRow{Trouble::StepInFlight, "step_in_flight", "SESSION_ERROR", 409},
    TroubleRow{Trouble::Busy, "busy", "CAPACITY_REACHED", 503},
    TroubleRow{Trouble::Pending, "pending", "CAPACITY_REACHED", 503},
    TroubleRow{Trouble::RateLimit, "rate_limit", "CAPACITY_REACHED", 429},
    TroubleRow{Trouble::Draining, "draining", "CAPACITY_REACHED", 503},
    TroubleRow{Trouble::Cancelled, "cancelled", "SESSION_ERROR", 409},
    TroubleRow{Trouble::TooLarge, "too_large", "VALIDATION_ERROR", 413},
    TroubleRow{Trouble::Unauthorised, "unauthorized", "SESSION_ERROR", 401},
    TroubleRow{Trouble::Forbidden, "forbidden", "SESSION_ERROR", 403},
    TroubleRow{Trouble::NotFound, "not_found", "UNKNOWN_TYPE", 404},
    TroubleRow{Trouble::WrongMethod, "wrong_method", "UNKNOWN_TYPE", 405},
    TroubleRow{Trouble::Internal, "internal_error", "EXECUTION_ERROR", 500},
};
static_assert(kRows.size() == static_cast<size_t>(Trouble::Internal) + 1);

}  // namespace

const TroubleRow& row_of(Trouble trouble) { return *std::ranges::find(kRows, trouble, &TroubleRow::trouble); }

}  // namespace kettlecorn::env

#include "judge/shelf_life.hpp"

#include "util/accident.hpp"

namespace kettlecorn {

void ShelfLife::begin(const Objection& objection) {
  constexpr double kObjectionSeconds = 600;
  if (!objection) return;
  require_room_for_workers();
  limit_ = is_accident(objection->message) ? 0 : age_.seconds() + kObjectionSeconds;
}

}  // namespace kettlecorn

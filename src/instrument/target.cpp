#include "spec/target.hpp"

#include "instrument/driver.hpp"

KC_EXPORT const kettlecorn::Target* kc_default_target() { return &kettlecorn::kDefaultTarget; }

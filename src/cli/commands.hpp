#pragma once

namespace kettlecorn {

int run_kettlecorn(int argc, const char* const* argv);

}  // namespace kettlecorn

#include <cstdio>

#include "cli/commands.hpp"
#include "worker/call.hpp"

int main(int argc, char** argv) {
  // For tests/worker/test_calls.py: only the executable holds every declaration.
  if (argc == 2 && std::string_view(argv[1]) == "--list-worker-calls") {
    return std::fputs(kettlecorn::list_declared_calls().c_str(), stdout) < 0;
  }
  return kettlecorn::run_kettlecorn(argc, argv);
}

#include "cli/commands.hpp"

int main(int argc, char** argv) { return kettlecorn::run_kettlecorn(argc, argv); }

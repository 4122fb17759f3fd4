#pragma once

#include "cli/arguments.hpp"

namespace kettlecorn {

int run_kettlecorn(int argc, const char* const* argv);

std::function<int()> declare_discover(Arguments& arguments);
std::function<int()> declare_build(Arguments& arguments);
std::function<int()> declare_judge(Arguments& arguments);
std::function<int()> declare_eval(Arguments& arguments);
std::function<int()> declare_audit(Arguments& arguments);
std::function<int()> declare_tasks(Arguments& arguments);
std::function<int()> declare_merge(Arguments& arguments);
std::function<int()> declare_synth(Arguments& arguments);
std::function<int()> declare_fingerprint(Arguments& arguments);
std::function<int()> declare_export(Arguments& arguments);
std::function<int()> declare_generate(Arguments& arguments);
std::function<int()> declare_trajectories(Arguments& arguments);
std::function<int()> declare_serve(Arguments& arguments);
std::function<int()> declare_episodes(Arguments& arguments);
std::function<int()> declare_mcp(Arguments& arguments);
std::function<int()> declare_report(Arguments& arguments);
std::function<int()> declare_show(Arguments& arguments);
std::function<int()> declare_doctor(Arguments& arguments);

}  // namespace kettlecorn

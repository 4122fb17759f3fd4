#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace kettlecorn {

// A language that kernels are written in. Each is a constant in a file of its own, so they are compared by address.
struct Language {
  std::string_view name;         // in flags, requests and stored files
  std::string_view title;        // in messages
  std::string_view description;  // what a prompt asks for, after "using your own"
  std::string_view module;       // that a file with such kernels imports
  std::string_view package;      // to install, unless it comes with torch or triton
  bool runs_on_cpu = false;      // the executor can run its kernels
  double build_seconds = 0;      // to allow for its compiler, beyond a candidate's time limit
};

extern const Language kTriton;
extern const Language kCuda;
extern const Language kGluon;
extern const Language kHelion;
extern const Language kTileLang;
extern const Language kCuteDsl;

// The first is the default.
std::span<const Language* const> all_languages();
std::vector<std::string> language_names();
// `fallback` if none has that name.
const Language* find_language(std::string_view name, const Language* fallback = nullptr);

}  // namespace kettlecorn

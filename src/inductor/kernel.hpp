// One of Inductor's kernels as a plain `@triton.jit` function, with the launch that its autotuner would have supplied.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "inductor/helpers.hpp"
#include "inductor/launch.hpp"
#include "syntax/tree.hpp"

namespace kettlecorn::inductor {

class Kernel {
 public:
  // `module` is the text that Inductor would compile for the kernel, and `name` is the function's in the candidate.
  Kernel(const syntax::Tree& module, std::string name, Helpers& helpers, const LaunchPicks& picks = {});

  const std::string& definition() const { return definition_; }
  // The statement that stands for Inductor's `kernel.run(arguments...)`. `names` are for the formulas in its grid.
  std::string launch_text(std::string_view margin, const std::vector<std::string>& arguments,
                          const std::map<std::string, std::string>& names = {}) const;

 private:
  struct Axis {
    std::string prefix;  // empty if each program takes one
    std::string extent;  // empty if it is the argument `<prefix>numel`
  };

  void read_grid(const syntax::Node& settings);

  std::string name_;
  std::string definition_;
  std::vector<std::string> original_parameters_;
  std::vector<std::size_t> kept_;  // the places of the arguments that the function still takes
  std::vector<std::string> options_;
  Launch launch_;
  std::vector<Axis> axes_;
  bool fold_y_ = false;
};

}  // namespace kettlecorn::inductor

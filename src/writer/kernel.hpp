// One Triton kernel. Its family says which indices a program covers; from those this class works out every tensor's
// offsets and mask, and the pointwise work before and after the family's own.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "writer/launcher.hpp"

namespace kettlecorn::writer {

// One index that runs over several axes at once.
struct Index {
  Axes axes;
  Expr value;
  Expr mask;  // empty if it is always within its axes
};

class Kernel {
 public:
  // With `is_wide`, indices that come from a program's number have 64 bits.
  Kernel(Launcher& launcher, bool is_wide, std::string suffix = {});

  Expr parameter(std::string name, const Expr& value, std::string alternative = {});
  Expr pointer(const std::string& name, const Expr& tensor, const std::string& alternative = {});
  Expr descriptor(const std::string& name, const Expr& value, const std::string& alternative);
  // A tl.constexpr. A literal stays one, unless it is tuned.
  Expr constant(std::string name, const Expr& value);
  Expr size(const Axes& axes);
  void know_size(const Axes& axes, const Expr& size) { sizes_[axes] = size; }
  // The constants so far whose names start so.
  std::vector<Expr> constants_named(std::string_view start) const;

  Expr program(int grid_axis) const;
  // `block` consecutive numbers from `start`, along one dimension of a tile with `rank` of them.
  Expr span(const Expr& start, const Expr& block, int dimension, int rank) const;
  // Makes `value` the index over `axes`. With `is_checked`, it may pass their end, and accesses are masked.
  Index place(const Axes& axes, std::string name, const Expr& value, bool is_checked);
  void place(Index index);
  // Makes a tensor of the task's the index over this axis. The kernel fails if one is out of range, as PyTorch's does.
  void place_given(int axis, const Use& indices);
  // The index over consecutive axes of one that was placed.
  Expr index(const Axes& axes);
  Expr mask(const Axes& axes);

  Expr open_loop(std::string name, const Expr& range);
  void close_loop();

  // Into a contiguous tensor with these axes.
  Expr offset(const Axes& axes);
  Expr address(const Use& load);
  // As it is in memory. `other` fills masked lanes.
  Expr load(const Use& load, const Expr& other = {});
  // In float32, if it is a float.
  Expr value(const Use& use);
  // Gives a term that is not pointwise its value.
  void define(const Use& anchor, const Expr& value) { anchors_[anchor] = value; }
  // For a value that the family computes when it is first needed.
  std::function<Expr(const Use& anchor)> compute;
  std::set<Use> zero_filled;  // the loads whose masked lanes must be 0
  // And the others that have not been stored yet.
  void store_result();
  void store_as_result(const Expr& value);
  void add_to_result(const Expr& value);
  void add_atomically(const Expr& address, const Expr& value, const Expr& mask);
  Expr result_pointer();
  // `condition` is a further mask.
  void store_other(size_t index, const Expr& value, const Expr& condition = {});
  // A function of two values for tl.reduce or tl.associative_scan.
  Expr combiner(const std::string& name, const std::function<Expr(const Expr&, const Expr&)>& combine);
  void launch(std::vector<Expr> grid, int warps, int stages = 0);

  Launcher& launcher;
  const Domain& domain;
  Body body;

 private:
  struct Parameter {
    Expr variable;
    Expr value;
    int order;  // pointers, then sizes and numbers, then constants
  };

  Expr add_parameter(const Variable& variable, const Expr& value, int order);
  const Index* find_index(int axis) const;
  Expr address(const Memory& memory, const std::string& name, const std::string& alternative);
  // Its address and its mask.
  std::pair<Expr, Expr> place_of_result();
  void sort_parameters();
  Expr apply(const Use& use);
  Expr concatenate(const Use& use);
  Expr evaluate(const Use& use);

  bool is_wide_;
  bool asserts_ = false;
  std::set<size_t> stored_others_;
  std::string suffix_;
  std::vector<Parameter> parameters_;
  std::vector<Index> indices_;  // a later one hides an earlier one
  std::map<Axes, Expr> sizes_;
  std::map<Use, Expr> values_;
  std::map<Use, Expr> anchors_;
  std::map<std::string, size_t> ranks_;  // of the tensors that are read through strides, by key
};

// What the result of an operation, or of one of Triton's operators, is called if it needs a name and the task has none.
std::string result_name(const std::string& operation);
// What a tensor in memory is called, and what else it may be.
std::pair<std::string, std::string> names_of(const Launcher& launcher, const Term& load);

// The numbers below `block`, along one dimension of a tile with two.
Expr tile_span(const Expr& block, int dimension);
Expr ceil_divide(const Expr& count, const Expr& block);
Expr next_power_of_two(const Expr& count);
// Without being told, Triton's maximum and minimum give their other operand for a NaN.
Expr keeping_nan(std::string function, std::vector<Expr> operands);
Expr where(const Expr& mask, const Expr& inside, const Expr& outside);

}  // namespace kettlecorn::writer

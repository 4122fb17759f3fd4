// The Python function that reads its tensors' sizes, checks what its kernels assume, allocates the result and launches.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "writer/domain.hpp"
#include "writer/style.hpp"

namespace kettlecorn::writer {

// A function that a launcher needs.
struct KernelFunction {
  Expr variable;       // by which others call it
  std::string suffix;  // after the launcher's name; without one it is named after `variable`
  Function function;
  bool is_python = false;

  // By the launcher itself, and not by a helper or another kernel.
  bool is_launched() const { return !suffix.empty(); }
};

// A tensor as a kernel is given it.
struct Memory {
  Expr tensor;
  Axes axes;                  // from the slowest in memory to the quickest
  std::vector<Expr> strides;  // of each; none if it is contiguous
  size_t rank = 0;            // of a tensor with strides, with the axes that it is broadcast along
};

// A family names the axes and says how tensors are to lie, and then calls read_sizes().
class Launcher {
 public:
  Launcher(const Graph& graph, const Domain& domain, const Style& style);

  // Names one axis, or the number of elements along several.
  void name(const Axes& axes, std::string name) { names_[live(axes)] = std::move(name); }
  // By their rank, and by whether the second looks like channels.
  void name_usual(const Axes& axes, bool has_channels);
  // The size of these axes is a tl.constexpr.
  void make_constant(const Axes& axes);
  // Treats as many of these first axes as it can as one, so that tensors may have any number of them.
  void merge_front(const Axes& axes);
  // `axis` is `outer`, which had `count` elements, and then `inner`, where a negative one is new. Returns the two.
  std::pair<int, int> split(int axis, int64_t count, int outer = -1, int inner = -1);
  // Whether a tensor that was not contiguous, with its last axis in steps of 1, is read through its strides.
  bool is_strided(const Use& load) const;
  void read_through_strides(const Use& load);
  // The tensor is copied, unless it already lies with this axis last.
  void move_last(const Use& load, int axis) { last_axes_[load] = axis; }

  // For a convolution whose `divided` axis has the groups' `part` several times over, and whose `whole` axis has all
  // the groups' members. Returns the new axes of the groups and of one group's members.
  std::pair<int, int> split_groups(int divided, int part, int whole, std::string members);
  // Reads the sizes of these tensors' axes, and checks those that are known. Without an argument: of all.
  void read_sizes(const std::vector<Use>& loads);
  void read_sizes();
  void define_size(int axis, const Expr& size);
  // Allocates the result. With `order`, its axes lie so in memory.
  void allocate(const Axes& order = {});
  // In place of that: the result is a copy of this tensor, in float32 until it is returned.
  void start_from(const Use& load);
  void start_from_zeros();

  // Without the axes that are merged into another, and with the parts of those that are split.
  Axes live(const Axes& axes) const;
  // Whether it has the axes that are merged.
  bool has_front(const Use& use) const;
  // The axes along which a tensor is not broadcast.
  Axes followed(const Use& use) const;
  int64_t extent(const Axes& axes) const;
  Expr size(const Axes& axes);
  Expr size_for_block(const Axes& axes);  // which is never 0
  // Empty for several axes that have no name together.
  std::string name_of(const Axes& axes) const;
  bool is_constant(const Axes& axes) const;
  // A layer's setting for one of `count` axes.
  Expr setting(const HostValue& value, size_t index, size_t count) const;

  Expr tensor(const Term& load) const { return graph.code(load); }
  const std::string& dtype(const Term& load) const;
  int element_bytes(const Term& load) const;
  // Of the largest tensor that it reads.
  int element_bytes() const;
  Memory memory(const Use& load);
  // With this axis last, in whatever way that needs no copy; or, with `packs`, in one that is contiguous.
  Expr with_last(const Use& load, int axis, bool packs);
  const Memory& output() const { return output_; }
  const Memory& other(size_t index) const { return others_.at(index); }
  // What it calls its result, or one of the others.
  std::string result_name(const Use& stored) const;
  // Whether some tensor was so large that 32-bit offsets would come near their limit.
  bool is_huge() const;
  void check_offsets_fit();

  Function finish();

  // Whether the style has the technique that lifts this limit. If so, the `change` that it makes is noted.
  bool lifts(Limit limit, std::string change);

  const Graph& graph;
  const Domain& domain;
  const Style& style;
  Body body;
  std::vector<KernelFunction> kernels;
  bool specialises;    // sizes that a model fixes are constants of its kernels
  double cost = 0;     // to compare two uses of one kernel
  std::string method;  // how its family goes about the work, as a clause
  std::vector<Decision> decisions;

 private:
  struct Axis {
    int64_t extent = 1;
    Expr size;
    Axes parts;
    bool is_constant = false;
  };

  const Observed& observed(const Term& load) const { return graph.observed(load); }
  bool follows(const Use& use, size_t index) const;
  // The shape that a tensor with these axes must have. Of the front, `*batch`.
  std::vector<Expr> shape_items(const Use& use);
  Expr shape_of(const Use& use);
  // Of a load, which may be given as no more than that.
  Expr given_shape(const Term& load) const;
  const Term& model_for(const Use& result) const;
  Expr allocated(const Use& result, const Expr& shape, const std::string& method, const std::string& type);
  void read_sizes_of(const Use& load);
  Expr contiguous(const Term& load);

  std::vector<Axis> axes_;
  std::map<Axes, std::string> names_;
  Axes front_;        // merged into the first of them
  Expr front_shape_;  // a sequence of their sizes
  std::vector<Use> read_;
  std::vector<Expr> shape_checks_;
  std::set<Use> strided_;
  std::set<Use> expanded_;
  std::map<Use, int> last_axes_;
  Memory output_;
  std::vector<Memory> others_;
  Expr returned_;
};

}  // namespace kettlecorn::writer

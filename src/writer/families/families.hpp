// Each of these writes the kernels of one family into a launcher.
#pragma once

#include "syntax/scopes.hpp"
#include "writer/kernel.hpp"
#include "writer/names.hpp"
#include "writer/schedule.hpp"

namespace kettlecorn::writer {

void write_pointwise(Launcher& launcher);
void write_reduction(Launcher& launcher);  // rows, columns and scans
void write_scatter(Launcher& launcher);
void write_product(Launcher& launcher);
void write_attention(Launcher& launcher);
// With `channels_last`, the result lies as the next convolution wants it.
void write_convolution(Launcher& launcher, bool channels_last);
void write_window(Launcher& launcher);
// For a domain with a `gradient`, which write_window() takes too.
void write_attention_gradient(Launcher& launcher);
void write_weight_gradient(Launcher& launcher);

enum class Cell { Lstm, Gru };
// Returns a launcher that does what `lstm_steps` or `gru_steps` of expansions.py does, and adds its kernel.
Function write_recurrence(Cell cell, const Style& style, std::vector<KernelFunction>& kernels);

// Shared by several families.

// Whether some tensor is broadcast as a layer's weight for each channel is.
bool has_channels(const Launcher& launcher, const Axes& axes);
// Whether one index over these axes must be taken apart, which is slow with 64 bits, and no view may reach far.
bool is_better_narrow(const Launcher& launcher, const Axes& axes);
void read_views_through_strides(Launcher& launcher);
// Gives a program a tile of the result, of which `cols` are the last axes. Returns the grid.
std::vector<Expr> place_tile(Kernel& kernel, const Axes& rows, const Axes& cols, const TileSchedule& schedule);

// An operand of tl.dot, of the type that the other has.
Expr load_factor(Kernel& kernel, const Use& product, size_t index);
// With the scalars that its operands were multiplied by.
Expr with_factors(Kernel& kernel, const Use& product, Expr value);
Expr dot(const Style& style, const Expr& left, const Expr& right, const Expr& accumulator = {});
Expr zeros(std::vector<Expr> shape);

// Names the input's, the result's and the window's spatial axes.
void name_window_axes(Launcher& launcher, const Use& window);
// A convolution's stride, padding or dilation along one axis, in its kernel.
Expr window_constant(Kernel& kernel, const Use& convolution, const std::string& name, size_t axis);
// How many windows fit along an axis.
Expr window_count(const Expr& padded_size, const Expr& taps, const Expr& dilation, const Expr& stride);
// "stride_h" for the first of two axes.
std::string axis_setting_name(const std::string& name, size_t index, size_t count);

// The lowest float32. As a running maximum it keeps a block that is all -inf from giving NaN.
inline constexpr const char* kLowestFloat = "-3.4028234663852886e38";
inline constexpr const char* kMinusInfinity = R"(float("-inf"))";

}  // namespace kettlecorn::writer

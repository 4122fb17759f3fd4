#include "judge/operators.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "util/text.hpp"
#include "util/transformed.hpp"

namespace kettlecorn {
namespace {

// How a product's operations follow from its shapes.
enum class Product { Matrix, BiasedMatrix, Convolution, ConvolutionBackward, Attention, AttentionBackward, Layers };

template <class Value>
using Table = std::map<std::string_view, Value, std::less<>>;

template <class Value>
Table<Value> table_of(std::initializer_list<std::pair<Value, std::string_view>> groups) {
  Table<Value> table;
  for (const auto& [value, names] : groups) {
    for (const std::string_view name : split(names, ' ')) table.emplace(name, value);
  }
  return table;
}

const Table<Product>& products() {
  static const auto table = table_of<Product>({
      {Product::Matrix, "mm bmm mv dot vdot _int_mm _scaled_mm"},
      {Product::BiasedMatrix, "addmm baddbmm addbmm addmv _addmm_activation"},
      {Product::Convolution, "convolution _convolution cudnn_convolution mkldnn_convolution"},
      {Product::Attention,
       "_scaled_dot_product_flash_attention _scaled_dot_product_flash_attention_for_cpu "
       "_scaled_dot_product_efficient_attention _scaled_dot_product_cudnn_attention"},
      {Product::Layers,
       "mkldnn_rnn_layer mkldnn_rnn_layer_backward _cudnn_rnn _cudnn_rnn_backward _native_multi_head_attention "
       "_transformer_encoder_layer_fwd"},
      {Product::ConvolutionBackward, "convolution_backward"},
      {Product::AttentionBackward,
       "_scaled_dot_product_flash_attention_backward _scaled_dot_product_flash_attention_for_cpu_backward "
       "_scaled_dot_product_efficient_attention_backward _scaled_dot_product_cudnn_attention_backward"},
  });
  return table;
}

const Table<OperatorKind>& kinds() {
  static const auto table = table_of<OperatorKind>({
      {OperatorKind::Allocates,
       "empty empty_like empty_strided empty_permuted new_empty new_empty_strided zeros zeros_like new_zeros ones "
       "ones_like new_ones full full_like new_full scalar_tensor rand_like randn_like randint_like record_stream "
       "is_pinned is_same_size"},
      {OperatorKind::Overwrites, "copy_ fill_ zero_"},
      {OperatorKind::Moves,
       "clone copy fill _to_copy _pin_memory _local_scalar_dense cat stack repeat constant_pad_nd reflection_pad1d "
       "reflection_pad2d reflection_pad3d replication_pad1d replication_pad2d replication_pad3d resize_ set_ "
       "slice_scatter select_scatter unsafe_split unsafe_split_with_sizes lift_fresh_copy alias_copy view_copy "
       "expand_copy slice_copy select_copy narrow_copy permute_copy transpose_copy t_copy _reshape_copy"},
      {OperatorKind::Rearranges,
       "flip roll index _unsafe_index index_select gather take embedding index_put index_put_ index_copy index_copy_ "
       "scatter scatter_ pixel_shuffle pixel_unshuffle channel_shuffle im2col tril triu diag_embed repeat_interleave "
       "upsample_nearest1d upsample_nearest2d upsample_nearest3d _upsample_nearest_exact1d _upsample_nearest_exact2d "
       "_upsample_nearest_exact3d dist.all_gather dist.all_to_all dist.broadcast dist.gather dist.scatter dist.recv"},
  });
  return table;
}

double from_end(const Shape& shape, size_t place) {
  return shape.size() >= place ? std::max(1.0, static_cast<double>(shape[shape.size() - place])) : 1;
}

double multiplications(const OperatorCall& call, Product product) {
  if (call.shapes.size() < 2 || call.results.empty()) return 0;
  const Shape& first = call.shapes[0];
  const Shape& second = call.shapes[1];
  const Shape& third = call.shapes[std::min<size_t>(2, call.shapes.size() - 1)];
  const double outputs = element_count(call.results[0]);
  switch (product) {
    case Product::Matrix:
      return outputs * from_end(first, 1);
    case Product::BiasedMatrix:
      return outputs * from_end(second, 1);
    case Product::Convolution:
      return (call.transposed ? element_count(first) : outputs) * element_count(second) /
             from_end(second, std::max<size_t>(second.size(), 1));
    case Product::Attention:
      return 2 * element_count(first) * from_end(second, 2);
    case Product::ConvolutionBackward:  // Its tensors start with the output's gradient, and so do the next one's.
      return 2 * element_count(call.transposed ? second : first) * element_count(third) /
             from_end(third, std::max<size_t>(third.size(), 1));
    case Product::AttentionBackward:
      return 4 * element_count(second) * from_end(third, 2);
    case Product::Layers:
      break;
  }
  double weights = 0;
  for (size_t i = 1; i < call.shapes.size(); ++i)
    weights += call.shapes[i].size() == 2 ? element_count(call.shapes[i]) : 0;
  return weights * element_count(first) / from_end(first, 1);
}

double largest(const std::vector<Shape>& shapes) {
  double most = 0;
  for (const Shape& shape : shapes) most = std::max(most, element_count(shape));
  return most;
}

}  // namespace

double element_count(const Shape& shape) {
  double count = 1;
  for (const int64_t size : shape) count *= static_cast<double>(size);
  return count;
}

std::string shape_text(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

OperatorKind kind_of_operator(std::string_view name) {
  if (products().contains(name)) return OperatorKind::Multiplies;
  const auto found = kinds().find(name);
  return found != kinds().end() ? found->second : OperatorKind::Computes;
}

std::vector<std::string> in_place_activations() {
  return {"relu_", "leaky_relu_", "rrelu_with_noise_", "elu_",         "celu_",      "selu_",    "silu_", "mish_",
          "gelu_", "hardtanh_",   "hardswish_",        "hardsigmoid_", "threshold_", "sigmoid_", "tanh_"};
}

std::vector<std::string> product_operators() {
  return transformed(products(), [](const auto& entry) { return std::string(entry.first); });
}

double OperatorCall::work() const {
  const OperatorKind kind = kind_of_operator(name);
  if (kind < OperatorKind::Rearranges) return 0;
  if (kind == OperatorKind::Rearranges) return largest(results);
  if (kind != OperatorKind::Multiplies) return std::max(largest(shapes), largest(results));
  const Product product = products().find(name)->second;
  // A product with more than its two factors also adds a bias, or is a whole layer.
  return product_work() + (shapes.size() > 2 || product == Product::Attention ? largest(results) : 0);
}

double OperatorCall::product_work() const {
  const auto found = products().find(name);
  return found != products().end() ? 2 * multiplications(*this, found->second) : 0;
}

double OperatorCall::largest_result() const { return largest(results); }

}  // namespace kettlecorn

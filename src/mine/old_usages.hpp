// Code that older versions of PyTorch ran, rewritten to compute the same today.
#pragma once

#include <optional>
#include <string>

#include "mine/repository.hpp"
#include "syntax/edits.hpp"

namespace kettlecorn::mine {

enum class OldUsage : std::uint8_t {
  ByteMask,        // `x.masked_fill(mask, 0)` with bytes
  MaskComplement,  // `1 - (a > b)`
  ScalarIndex,     // `loss.data[0]`
  StridedView,     // `view` of a result that used to be contiguous
  RealSpectrum,    // `torch.stft` with no `return_complex`
  PaddingMode,     // `_ConvNd.__init__` with no `padding_mode`
  OutputPadding,   // `self._output_padding` without the layer's sizes
};

struct OldExpression {
  OldUsage usage;
  std::string code;
  const Node* statement;  // the top-level one in which it failed; null for masks of bytes, which are mended everywhere

  auto operator<=>(const OldExpression&) const = default;
};

std::optional<OldUsage> old_usage_behind(std::string_view error_message);
// Rewrites the node if it is this usage. `code` is the expression that failed.
void update_usage(OldUsage usage, std::string_view code, const syntax::Tree& tree, const Node& node,
                  syntax::Edits& edits);

// `float(torchvision.__version__[:3])` reads 0.26 as 0.2, although it is newer than any version that such code knows.
void update_version_check(const Repository& repository, const Unit& unit, const Node& call, syntax::Edits& edits);

// Whether a class's `train` or `eval` takes other arguments than those of nn.Module, which it hides.
bool hides_mode_method(const Node& method);

}  // namespace kettlecorn::mine

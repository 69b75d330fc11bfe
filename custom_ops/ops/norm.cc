#include <cmath>

#include "ops/ops.h"
#include "ops/rules.h"

namespace nnconv {
namespace {

// kernel_shape is the window as the portable body pools it: (size, 1, 1) over channels, or (size, size) over pixels.
int read_size(const Attributes& attributes, NormWindow window) {
  if (window == NormWindow::kChannelBlocks) return static_cast<int>(attributes.integer("size", 1, kMaxSide));
  const bool channels = window == NormWindow::kChannels;
  const Shape shape = attributes.integers("kernel_shape", channels ? 3 : 2, 1, kMaxSide);
  const Shape expected = channels ? Shape{shape[0], 1, 1} : Shape{shape[0], shape[0]};
  if (shape != expected) {
    reject("attribute kernel_shape must be " + describe(expected) + ", not " + describe(shape));
  }
  return static_cast<int>(shape[0]);
}

template <NormWindow kWindow, bool kBackward>
Kernel norm(const Attributes& attributes) {
  const NormSettings settings = read_norm(attributes, kWindow);
  return [settings](const Call& call) {
    const Tensor x = call.images(0);
    const float* dy = nullptr;
    if (kBackward) {
      const Tensor gradient = call.input(1);
      expect_shape("the output's gradient", gradient, x.shape);
      dy = gradient.data;
    }
    float* out = call.output(x.shape);
    if (x.count() > 0) call.run(Norm{settings, as_images(x.shape), x.data, dy, out});
  };
}

}  // namespace

NormSettings read_norm(const Attributes& attributes, NormWindow window) {
  const NormSettings settings{window, read_size(attributes, window), attributes.real("scale"), attributes.real("power"),
                              attributes.real("bias")};
  if (!std::isfinite(settings.scale) || !std::isfinite(settings.power) || !std::isfinite(settings.bias)) {
    reject("attributes scale, power and bias must be finite");
  }
  return settings;
}

std::vector<Op> norm_ops() {
  return {
      {"ChannelNorm", 1, norm<NormWindow::kChannels, false>},
      {"ChannelNormGrad", 2, norm<NormWindow::kChannels, true>},
      {"ChannelBlockNorm", 1, norm<NormWindow::kChannelBlocks, false>},
      {"ChannelBlockNormGrad", 2, norm<NormWindow::kChannelBlocks, true>},
      {"PixelNorm", 1, norm<NormWindow::kPixels, false>},
      {"PixelNormGrad", 2, norm<NormWindow::kPixels, true>},
      {"ContrastNorm", 1, norm<NormWindow::kContrast, false>},
      {"ContrastNormGrad", 2, norm<NormWindow::kContrast, true>},
  };
}

}  // namespace nnconv

#include "ops/convolution.h"
#include "ops/ops.h"

namespace nnconv {
namespace {

// x and the weights' words give y. The last output is working memory.
Kernel sign_conv(const Attributes& attributes) {
  require(attributes.integer("groups", 1, kMaxSide) == 1, "signs are convolved in one group");
  return [convolution = Convolution(attributes),
          w = attributes.integers("weight_shape", 4, 1, kMaxSide)](const Call& call) {
    const Tensor x = call.images(0), words = call.input(1);
    const ConvGeometry g = convolution.geometry(x.shape, w);
    require(g.depth() <= 1 << 24, "a filter of signs is too large to sum exactly");
    require(g.pixels() <= INT32_MAX && g.positions() <= INT32_MAX, "the images are too large");
    expect_shape(
        "the weights", words,
        {w[2], w[3], (w[1] + kSignBits - 1) / kSignBits, (w[0] + kSignFilters - 1) / kSignFilters * kSignFilters});
    call.run(SignConv{g, x.data, words.data, call.output({g.batch, w[0], g.down.outputs, g.across.outputs})});
  };
}

}  // namespace

std::vector<Op> sign_ops() { return {{"SignConv", 2, sign_conv, 2, Devices::kGpu}}; }

}  // namespace nnconv

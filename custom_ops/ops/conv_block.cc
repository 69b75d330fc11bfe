#include <algorithm>

#include "ops/convolution.h"
#include "ops/ops.h"

namespace nnconv {
namespace {

// A node's sizes in one run.
struct Block {
  ConvGeometry geometry;
  Pooling pooling;

  Shape result() const {
    return {geometry.batch, geometry.groups * geometry.filters, pooling.down.outputs, pooling.across.outputs};
  }

  Shape routes() const { return {geometry.batch, geometry.groups * geometry.routed_filters() * pooling.routes()}; }
};

class BlockSettings {
 public:
  explicit BlockSettings(const Attributes& attributes) : convolution_(attributes), pool_(attributes) {}

  Block block(const Tensor& x, const Tensor& w, const Tensor* shares) const {
    const ConvGeometry g = convolution_.geometry(x.shape, w.shape);
    const Pooling pooling = pool_.pooling(g.down.outputs, g.across.outputs, shares);
    const double maps = 1.0 * g.groups * g.routed_filters() * std::max(g.positions(), pooling.outputs());
    if (maps > INT32_MAX || w.count() > INT32_MAX / 16) reject("the layer is too large");
    return {g, pooling};
  }

 private:
  Convolution convolution_;
  PoolSettings pool_;
};

// x, w, bias and perhaps the shares give y and the routes.
template <bool kSum>
Kernel forward(const Attributes& attributes) {
  return [settings = BlockSettings(attributes)](const Call& call) {
    const Tensor x = call.images(0), w = call.images(1), bias = call.input(2), shares = kSum ? call.input(3) : Tensor{};
    const Block block = settings.block(x, w, kSum ? &shares : nullptr);
    expect_shape("the bias", bias, {w.shape[0]});
    float *y = call.output(block.result()), *routes = call.output(block.routes(), 1);
    if (x.count() > 0) call.run(ConvBlock{block.geometry, block.pooling, x.data, w.data, bias.data, y, routes});
  };
}

// x, w, dy, the routes and perhaps the shares give dx, dw and dbias. One that is not wanted has no rows.
template <bool kSum>
Kernel backward(const Attributes& attributes) {
  const bool with_dx = attributes.integer("of_input", 0, 1), with_dw = attributes.integer("of_weights", 0, 1);
  return [settings = BlockSettings(attributes), with_dx, with_dw](const Call& call) {
    const Tensor x = call.images(0), w = call.images(1), dy = call.input(2), routes = call.input(3);
    const Tensor shares = kSum ? call.input(4) : Tensor{};
    const Block block = settings.block(x, w, kSum ? &shares : nullptr);
    expect_shape("the output's gradient", dy, block.result());
    expect_shape("the routes", routes, block.routes());
    float* dx = call.output({with_dx ? x.shape[0] : 0, x.shape[1], x.shape[2], x.shape[3]});
    float *dw = call.output({with_dw ? w.shape[0] : 0, w.shape[1], w.shape[2], w.shape[3]}, 1),
          *dbias = call.output({w.shape[0]}, 2);
    if (x.count() == 0) {
      if (with_dw) call.run(Zero{w.count(), dw});
      return call.run(Zero{w.shape[0], dbias});
    }
    call.run(ConvBlockGrad{block.geometry, block.pooling, x.data, w.data, dy.data, routes.data, with_dx ? dx : nullptr,
                           with_dw ? dw : nullptr, dbias});
  };
}

}  // namespace

std::vector<Op> conv_block_ops() {
  return {{"ConvMaxPool", 3, forward<false>, 3},
          {"ConvSumPool", 4, forward<true>, 3},
          {"ConvMaxPoolGrad", 4, backward<false>, 4},
          {"ConvSumPoolGrad", 5, backward<true>, 4}};
}

}  // namespace nnconv

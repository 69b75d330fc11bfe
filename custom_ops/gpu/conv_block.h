// A convolution with its rectifier and pooling, and their gradients, on a GPU.
//
// The routes are NCHW. With a maximum they are each window's winning pixel, or -1 if the rectifier cut it off; with a
// sum and a rectifier, the rectified maps.
#pragma once

#include <initializer_list>
#include <type_traits>

#include "gpu/correlation.h"
#include "gpu/weight_gradient.h"

namespace nnconv::NNCONV_TARGET {

// Calls run(the kernel's width as a constant).
template <class Run>
void with_width(const ConvGeometry& g, const Pooling& pooling, Run run) {
  constexpr int kLongest = 1 << 10;  // So that no size of a tile overflows.
  for (const Slide& s : {g.down, g.across, pooling.down, pooling.across}) {
    if (greater(greater(s.size, s.outputs), greater(s.kernel, s.stride)) > kLongest) refuse_window();
  }
  if (g.down.stride * g.across.stride * g.down.dilation * g.across.dilation > 1 || g.down.kernel > 16 ||
      (g.across.kernel != 3 && g.across.kernel != 5)) {
    refuse("a GPU has no kernel for this convolution");
  }
  g.across.kernel == 3 ? run(std::integral_constant<int, 3>{}) : run(std::integral_constant<int, 5>{});
}

template <class Device, class Kernel>
Plan plan_tiles(const Device& device, Kernel& kernel) {
  if (!kernel.choose_tile(static_cast<int>(lesser(device.scratch_limit(), kHalfOfShared)), device.processors())) {
    refuse_window();
  }
  return {kernel.tasks(), kernel.scratch(), kernel.instructions() * kBlockThreads};
}

inline ConvSizes sizes_of(const ConvGeometry& g) {
  return {g.batch,          int(g.groups),      int(g.channels),    int(g.filters),
          int(g.down.size), int(g.across.size), int(g.down.kernel), int(g.down.pad),
          int(g.across.pad)};
}

template <int kWidth, class Device>
void correlate(const Device& device, const Correlation& problem) {
  CorrelationKernel<kWidth> kernel{problem, {}};
  const Plan plan = plan_tiles(device, kernel);
  device.run(kernel, plan);
}

// A window of one pixel, whose share is 1.
inline bool changes_nothing(const Pooling& pooling) {
  const auto is_one = [](const Slide& s) { return s.kernel == 1 && s.stride == 1 && s.outputs == s.size; };
  return pooling.shares && is_one(pooling.down) && is_one(pooling.across);
}

template <class Device>
void launch(const Device& device, const ConvBlock& block) {
  const ConvGeometry& g = block.geometry;
  const Pooling& pooling = block.pooling;
  device.executor.workspace(0);
  with_width(g, pooling, [&](auto width) {
    const float* shares = changes_nothing(pooling) ? nullptr : pooling.shares;
    correlate<width>(device, {sizes_of(g), false, PoolAxis(pooling.down), PoolAxis(pooling.across), !pooling.shares,
                              pooling.rectified, shares, block.x, block.w, block.bias, block.y, block.routes});
  });
}

// From the gradient of the maps to that of the input.
inline Correlation backwards(const ConvBlockGrad& block, const float* dmaps) {
  const ConvGeometry& g = block.geometry;
  const auto turned = [](const Slide& s) { return Slide{s.outputs, s.size, s.kernel, 1, s.kernel - 1 - s.pad}; };
  const auto whole = [](const Slide& s) { return PoolAxis({s.size, s.size, 1, 1, 0}); };
  const ConvSizes sizes = sizes_of({{g.batch, g.groups, g.filters, g.channels, turned(g.down), turned(g.across)}});
  return {sizes,   true,  whole(g.down), whole(g.across), false,    false,
          nullptr, dmaps, block.w,       nullptr,         block.dx, nullptr};
}

template <class Device>
void launch(const Device& device, const ConvBlockGrad& block) {
  const ConvGeometry& g = block.geometry;
  with_width(g, block.pooling, [&](auto width) {
    const int lines = block.dw ? int(g.channels * g.down.kernel) : 1;
    WeightSumsKernel<width> sums{
        {sizes_of(g), int(g.down.outputs), int(g.across.outputs), lines, block.x, block.dy, nullptr}, {}};
    const Plan plan = plan_tiles(device, sums);
    const bool unpools = block.pooling.rectified || !changes_nothing(block.pooling);
    const int64_t planes = g.batch * g.groups * g.filters, maps = unpools ? planes * g.positions() : 0;
    float* const workspace = device.executor.workspace(maps + sums.parts() * sums.part_floats());
    if (unpools) {
      const bool is_sum = block.pooling.shares;
      const float* rectified = is_sum && block.pooling.rectified ? block.routes : nullptr;
      launch(device,
             PoolGrad{block.pooling, planes, rectified, nullptr, block.dy, workspace, is_sum ? nullptr : block.routes});
      sums.p.dy = workspace;
    }
    sums.p.parts = workspace + maps;
    device.run(sums, plan);
    device.run(PartSumsKernel{sums.p.parts, sums.parts(), sums.weights(), sums.part_floats(), block.dw, block.dbias},
               Plan{divide_up(sums.part_floats(), PartSumsKernel::kColumns), kBlockThreads, sums.parts() * 32});
    if (block.dx) correlate<width>(device, backwards(block, sums.p.dy));
  });
}

}  // namespace nnconv::NNCONV_TARGET

// Chain(x, constants): layers with constant weights, for inference. Its last output is working memory.
#include <algorithm>
#include <map>

#include "ops/chain_stages.h"
#include "ops/ops.h"

namespace nnconv {
namespace {

constexpr int kMostThreads = 1 << 10;

// For each stage, the stages that it is the last to read.
std::vector<std::vector<int>> last_reads(const ChainStages& chain) {
  std::vector<std::vector<int>> reads(chain.stages.size());
  std::vector<bool> is_read(chain.stages.size());
  for (size_t i = chain.stages.size(); i-- > 0;) {
    const Stage& stage = chain.stages[i];
    const auto note = [&](int64_t source) {
      if (source != kChainInput && !is_read[source])
        is_read[source] = true, reads[i].push_back(static_cast<int>(source));
    };
    note(stage.source);
    for (int k = 0; k < stage.pieces; ++k) note(chain.pieces[stage.first_piece + k].source);
    for (int k = 0; k < stage.steps; ++k) {
      const Step& step = chain.steps[stage.first_step + k];
      if (step.operand_kind == OperandKind::kStage) note(step.operand);
    }
  }
  return reads;
}

// Gives each result a slot that is free for as long as it is needed. Returns the floats of all slots.
int64_t place_results(ChainStages& chain) {
  const auto reads = last_reads(chain);
  std::vector<int64_t> sizes;
  std::vector<size_t> slots(chain.stages.size());
  std::multimap<int64_t, size_t> free;
  for (size_t i = 0; i < slots.size(); ++i) {
    if (chain.stages[i].output < 0) {
      if (free.empty()) free.emplace(0, sizes.size()), sizes.push_back(0);
      // The smallest that fits, or else the largest, which grows.
      const int64_t floats = skewed(chain.stages[i].floats());
      const auto taken = free.lower_bound(std::min(floats, free.rbegin()->first));
      slots[i] = taken->second;
      sizes[slots[i]] = std::max(taken->first, floats);
      free.erase(taken);
    }
    for (const int source : reads[i]) free.emplace(sizes[slots[source]], slots[source]);
  }
  std::vector<int64_t> places{0};
  for (const int64_t size : sizes) places.push_back(places.back() + size);
  for (size_t i = 0; i < slots.size(); ++i) chain.stages[i].place = places[slots[i]];
  return places.back();
}

Kernel chain(const Attributes& attributes) {
  ChainStages read(attributes);
  const int64_t memory_floats = place_results(read);
  const int threads = static_cast<int>(attributes.integer("threads", 1, kMostThreads));
  return [c = std::move(read), memory_floats, threads](const Call& call) {
    const Tensor x = call.input(0), constants = call.input(1);
    if (c.lanes != call.lanes()) refuse("attribute lanes is not that of this device's kernels");
    if (call.outputs() != c.outputs.size() + 1) refuse("the node's outputs are not those of its stages");
    const int64_t batch = x.shape.empty() ? -1 : x.shape[0];
    if (x.count() % c.input_floats || x.count() / c.input_floats != batch) {
      reject("each sample must have " + std::to_string(c.input_floats) + " elements, but the input is " +
             describe(x.shape));
    }
    expect_shape("the constants", constants, {c.constant_count});
    std::vector<float*> outputs;
    for (Shape shape : c.outputs) {
      shape.insert(shape.begin(), batch);
      outputs.push_back(call.output(shape, outputs.size()));
    }
    call.run(Chain{c.stages.data(), static_cast<int>(c.stages.size()), c.steps.data(), c.pieces.data(), threads, batch,
                   c.input_floats, memory_floats, x.data, constants.data, c.constant_count, outputs.data()});
  };
}

}  // namespace

std::vector<Op> chain_ops() { return {{"Chain", 2, chain, kAnyNumber}}; }

}  // namespace nnconv

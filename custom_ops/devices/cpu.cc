// The CPU as a device. The build compiles this once for each NNCONV_TARGET, with NNCONV_LANES floats in a vector.
#include "devices/backend_for.h"
#include "devices/cpu_product.h"

namespace nnconv::NNCONV_TARGET {

// One thread. kernels/all.h describes the methods.
struct VectorTeam {
  static constexpr bool kCopiesToCache = false;

  float* scratch;

  template <class Step>
  void each(int begin, int end, Step step) const {
    if (end - begin < kBlock) {
      for (int i = begin; i < end; ++i) step(0.0f, i);
      return;
    }
    // The last vector overlaps the one before, so that none runs past the end.
    for (int i = begin; i < end; i += kBlock) step(Vector{}, lesser(i, end - kBlock));
  }

  template <class Step>
  void grid(int rows, int columns, Step step) const {
    for (int row = 0; row < rows; ++row) each(0, columns, [&](auto lanes, int column) { step(lanes, row, column); });
  }

  template <class Get, class Put>
  void move(int begin, int end, Get get, Put put) const {
    each(begin, end, [&](auto lanes, int i) { put(i, get(lanes, i)); });
  }

  template <class Get, class Put>
  void gather(int rows, int columns, Get get, Put put) const {
    for (int row = 0; row < rows; ++row) {
      for (int column = 0; column < columns; ++column) put(row, column, get(row, column));
    }
  }

  Rows<int64_t> cache(Rows<int64_t> rows, int, int, float*) const { return rows; }
};

struct Cpu {
  using Team = VectorTeam;
  static constexpr int kTile = 2048;          // A few of these fit the first-level cache,
  static constexpr int kChannelTile = 65536;  // and this fits the second.
  static constexpr int kPixelRun = 1024;      // Runs this long keep the prefetcher ahead.

  const Executor& executor;

  int64_t scratch_limit() const { return int64_t{1} << 28; }

  template <class Kernel>
  NNCONV_FLATTEN static void run_tasks(const void* data, int64_t begin, int64_t end, float* scratch) {
    const Kernel kernel = *static_cast<const Kernel*>(data);  // No store can alias a copy, so it stays in registers.
    Team team{scratch};
    for (int64_t task = begin; task < end; ++task) kernel(team, task);
  }

  template <class Kernel>
  void run(const Kernel& kernel, const Plan& plan) const {
    executor.parallel(plan, run_tasks<Kernel>, &kernel);
  }

  template <class Problem>
  void multiply(const Problem& problem, const ProductSizes& sizes) const {
    const VectorProducts<Problem> kernel{problem, sizes};
    run(kernel, kernel.plan());
  }
};

// Problems for which the CPU has a kernel of its own.
#define NNCONV_DEFINE(Problem)                      \
  void run_on_cpu(const Executor&, const Problem&); \
  void launch(const Cpu& device, const Problem& problem) { run_on_cpu(device.executor, problem); }
NNCONV_DEFINE(Chain)
NNCONV_DEFINE(ConvBlock)
NNCONV_DEFINE(ConvBlockGrad)
NNCONV_DEFINE(PoolGrad)
#undef NNCONV_DEFINE

void launch(const Cpu&, const LabelLoss&) { refuse("this op needs a GPU"); }
void launch(const Cpu&, const SignConv&) { refuse("this op needs a GPU"); }

// These give up on tensors that their 32-bit offsets cannot span.
bool try_on_cpu(const Executor&, const LocalConvInputGrad&);
bool try_on_cpu(const Executor&, const LocalConvWeightGrad&);

void launch(const Cpu& device, const LocalConvInputGrad& problem) {
  if (!try_on_cpu(device.executor, problem)) launch<Cpu>(device, problem);
}

void launch(const Cpu& device, const LocalConvWeightGrad& problem) {
  if (!try_on_cpu(device.executor, problem)) launch<Cpu>(device, problem);
}

const Backend* backend() {
  static const BackendFor<Cpu> instance;
  return &instance;
}

}  // namespace nnconv::NNCONV_TARGET

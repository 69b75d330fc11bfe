// The GPU kernels on the CPU, one thread after another, so that their tiling and indexing are tested without a GPU.
#define NNCONV_TARGET emulated_cuda
#define NNCONV_LANES 1

#include "devices/backend_for.h"
#include "devices/block.h"

namespace nnconv::emulated_cuda {

struct Launcher {
  struct Threads {
    template <class T>
    using Private = T[kBlockThreads];

    // Last to first, so that a kernel which counts on the natural order goes wrong here too.
    template <class Step>
    static void all(Step step) {
      for (int thread = kBlockThreads - 1; thread >= 0; --thread) step(thread);
    }

    static void copy(float* to, const float* from) { *to = *from; }
    static void await_copies() {}
  };

  // The least shared memory of any supported GPU.
  static int64_t scratch_limit() { return (64 << 10) / sizeof(float); }
  static int processors() { return 12; }

  template <class Team, class Kernel>
  static void start(const Executor& executor, const Kernel& kernel, const Plan& plan) {
    struct Launch {
      const Kernel& kernel;
      int64_t scratch;
    } const launch{kernel, plan.scratch};
    const auto run_blocks = [](const void* data, int64_t begin, int64_t end, float* scratch) {
      const Launch& launch = *static_cast<const Launch*>(data);
      Team team{scratch};
      for (int64_t task = begin; task < end; ++task) {
        for (int64_t i = 0; i < launch.scratch; ++i) scratch[i] = NAN;  // A block inherits nothing.
        launch.kernel(team, task);
      }
    };
    executor.parallel(plan, run_blocks, &launch);
  }
};

const Backend* backend() {
  static const BackendFor<Gpu<Launcher>> instance;
  return &instance;
}

}  // namespace nnconv::emulated_cuda

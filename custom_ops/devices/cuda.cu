// Starts the GPU kernels on onnxruntime's stream. Nothing here waits or allocates, so a run can be captured as a graph.
#define NNCONV_TARGET cuda
#define NNCONV_LANES 1

#include <cuda_pipeline_primitives.h>
#include <cuda_runtime.h>

#include "devices/backend_for.h"
#include "devices/block.h"

namespace nnconv::cuda {

constexpr size_t kDefaultSharedBytes = 48 << 10;  // A kernel has to ask for more.
constexpr int64_t kMostBlocks = 0x7fffffff;

void check(cudaError_t error) {
  if (error != cudaSuccess) refuse(cudaGetErrorString(error));
}

// The blocks that a multiprocessor must have registers for, if the kernel says so.
template <class Kernel, class = void>
constexpr int kResident = 0;
template <class Kernel>
constexpr int kResident<Kernel, decltype(void(Kernel::kResidentBlocks))> = Kernel::kResidentBlocks;

template <class Team, class Kernel>
__global__ void __launch_bounds__(kBlockThreads, kResident<Kernel>) run_block(const Kernel kernel, int64_t first_task) {
  extern __shared__ __align__(16) float scratch[];
  Team team{scratch};
  kernel(team, first_task + blockIdx.x);
}

struct Launcher {
  struct Threads {
    template <class T>
    struct Private {
      T value;
      NNCONV_INLINE T& operator[](int) { return value; }
    };

    template <class Step>
    NNCONV_INLINE static void all(Step step) {
#ifdef __CUDA_ARCH__
      step(static_cast<int>(threadIdx.x));
      __syncthreads();
#endif
    }

    NNCONV_INLINE static void copy(float* to, const float* from) {
#ifdef __CUDA_ARCH__
      __pipeline_memcpy_async(to, from, sizeof(float));
#endif
    }

    NNCONV_INLINE static void await_copies() {
#ifdef __CUDA_ARCH__
      __pipeline_commit();
      __pipeline_wait_prior(0);
#endif
    }
  };

  static int attribute(cudaDeviceAttr which) {
    int device = 0, value = 0;
    check(cudaGetDevice(&device));
    check(cudaDeviceGetAttribute(&value, which, device));
    return value;
  }

  static int64_t scratch_limit() { return attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin) / sizeof(float); }
  static int processors() { return attribute(cudaDevAttrMultiProcessorCount); }

  template <class Team, class Kernel>
  static void start(const Executor& executor, const Kernel& kernel, const Plan& plan) {
    const size_t bytes = plan.scratch * sizeof(float);
    if (bytes > kDefaultSharedBytes) {
      // Always the same amount, since another thread may be about to start this kernel.
      const int most = static_cast<int>(scratch_limit() * sizeof(float));
      check(cudaFuncSetAttribute(run_block<Team, Kernel>, cudaFuncAttributeMaxDynamicSharedMemorySize, most));
    }
    for (int64_t first = 0; first < plan.tasks; first += kMostBlocks) {
      const auto blocks = static_cast<unsigned>(lesser(kMostBlocks, plan.tasks - first));
      run_block<Team><<<blocks, kBlockThreads, bytes, static_cast<cudaStream_t>(executor.stream)>>>(kernel, first);
      check(cudaGetLastError());
    }
  }
};

const Backend* backend() {
  static const BackendFor<Gpu<Launcher>> instance;
  return &instance;
}

}  // namespace nnconv::cuda

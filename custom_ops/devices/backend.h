// The boundary between the ops, which are compiled once, and the kernels, which are compiled for each device.
#pragma once

#include "kernels/problems.h"

struct OrtKernelContext;

namespace nnconv {

struct Plan {
  int64_t tasks;
  int64_t scratch;  // Floats for each team.
  int64_t cost;     // Of one task, roughly, in units of one float copied.
};

// onnxruntime's means of doing work in one run of a node.
struct Executor {
  using Tasks = void (*)(const void* kernel, int64_t begin, int64_t end, float* scratch);

  OrtKernelContext* context;
  void* stream;  // On a GPU.

  // Shares the plan's tasks among the session's threads.
  void parallel(const Plan& plan, Tasks tasks, const void* kernel) const;

  // Memory on the device that all tasks share, once in a run. It is the node's last output, so onnxruntime plans for
  // it.
  float* workspace(int64_t floats) const;
};

[[noreturn]] void refuse(const char* reason);
[[noreturn]] void refuse_window();

class Backend {
 public:
  virtual const char* name() const = 0;
  virtual int lanes() const = 0;  // Floats in a vector.
#define NNCONV_DECLARE(Problem) virtual void run(const Executor&, const Problem&) const = 0;
  NNCONV_PROBLEMS(NNCONV_DECLARE)
#undef NNCONV_DECLARE

 protected:
  ~Backend() = default;
};

}  // namespace nnconv

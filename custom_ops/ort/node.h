// What an op sees of onnxruntime: a node's attributes when the session is made, and its tensors in each run.
// Everything here reports a fault by throwing; library.cc turns that into a status.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "devices/backend.h"
#include "ort/abi.h"

namespace nnconv {

using Shape = std::vector<int64_t>;

namespace ort {
extern Api api;
void check(OrtStatus* status);
}  // namespace ort

std::string describe(const Shape& shape);

// For an attribute or a shape that does not fit.
[[noreturn]] void reject(const std::string& message);

template <class Text>
void require(bool holds, const Text& message) {
  if (!holds) reject(message);
}

struct Tensor {
  const float* data;
  Shape shape;

  int64_t count() const;
};

class Attributes {
 public:
  explicit Attributes(const OrtKernelInfo* info) : info_(info) {}

  // Those whose names begin with `prefix`.
  Attributes within(const std::string& prefix) const;

  std::string text(const char* name) const;
  float real(const char* name) const;  // Any float but NaN.
  int64_t integer(const char* name, int64_t least, int64_t most) const;
  Shape integers(const char* name, int64_t least, int64_t most) const;  // However many there are.
  Shape integers(const char* name, size_t count, int64_t least, int64_t most) const;

 private:
  const OrtKernelInfo* info_;
  std::string prefix_;
};

float* make_output(OrtKernelContext* context, const Shape& shape, size_t index);

class Call {
 public:
  Call(OrtKernelContext* context, const Backend& backend, bool on_gpu);

  int lanes() const { return backend_.lanes(); }
  size_t inputs() const;
  size_t outputs() const;
  Tensor input(size_t index) const;
  // An NCHW input with C, H and W at most kMaxSide.
  Tensor images(size_t index) const;
  float* output(const Shape& shape, size_t index = 0) const { return make_output(context_, shape, index); }

  const Executor& executor() const { return executor_; }

  template <class Problem>
  void run(const Problem& problem) const {
    backend_.run(executor_, problem);
  }

 private:
  OrtKernelContext* context_;
  const Backend& backend_;
  Executor executor_;
};

// A shape that Call::images has accepted, or one built from attributes within kMaxSide.
inline Images as_images(const Shape& shape) {
  return {shape[0], static_cast<int>(shape[1]), static_cast<int>(shape[2]), static_cast<int>(shape[3])};
}

// Throws unless the tensor called `name` has the shape that the op's other inputs and attributes give it.
void expect_shape(const char* name, const Tensor& tensor, const Shape& shape);

// A node with its attributes read. Runs may share it, so it keeps no state.
using Kernel = std::function<void(const Call&)>;

// An op for the GPU alone also runs where the CPU emulates one.
enum class Devices { kAll, kGpu };

constexpr size_t kAnyNumber = 0;  // Of inputs or outputs: one or more.

struct Op {
  const char* name;
  size_t inputs;
  Kernel (*create)(const Attributes&);
  size_t outputs = 1;
  Devices devices = Devices::kAll;
};

}  // namespace nnconv

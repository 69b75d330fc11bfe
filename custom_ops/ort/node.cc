#include "ort/node.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <stdexcept>

namespace nnconv {

using ort::api;
using ort::check;

ort::Api ort::api;

void ort::check(OrtStatus* status) {
  if (status == nullptr) return;
  const std::unique_ptr<OrtStatus, void (*)(OrtStatus*)> owner(status, api.ReleaseStatus);
  throw std::runtime_error(api.GetErrorMessage(status));
}

namespace {

void check_attribute(OrtStatus* status, const std::string& name, const char* type) {
  if (status == nullptr) return;
  api.ReleaseStatus(status);
  reject("attribute " + name + " is missing or is not " + type);
}

void check_range(const std::string& name, int64_t value, int64_t least, int64_t most) {
  if (value >= least && value <= most) return;
  reject("attribute " + name + " must lie between " + std::to_string(least) + " and " + std::to_string(most) +
         ", not " + std::to_string(value));
}

}  // namespace

void reject(const std::string& message) { throw std::invalid_argument(message); }

std::string describe(const Shape& shape) {
  std::string text;
  for (int64_t size : shape) text += (text.empty() ? "" : ", ") + std::to_string(size);
  return "(" + text + ")";
}

int64_t Tensor::count() const {
  if (std::count(shape.begin(), shape.end(), 0) > 0) return 0;  // The other sizes may then be of any magnitude.
  int64_t product = 1;
  for (int64_t size : shape) product *= size;
  return product;
}

Attributes Attributes::within(const std::string& prefix) const {
  Attributes some = *this;
  some.prefix_ += prefix;
  return some;
}

std::string Attributes::text(const char* key) const {
  const std::string name = prefix_ + key;
  char value[64];
  size_t size = sizeof value;
  check_attribute(api.KernelInfoGetAttribute_string(info_, name.c_str(), value, &size), name, "a short string");
  return value;
}

float Attributes::real(const char* key) const {
  const std::string name = prefix_ + key;
  float value;
  check_attribute(api.KernelInfoGetAttribute_float(info_, name.c_str(), &value), name, "a float");
  if (std::isnan(value)) reject("attribute " + name + " is NaN");
  return value;
}

int64_t Attributes::integer(const char* key, int64_t least, int64_t most) const {
  const std::string name = prefix_ + key;
  int64_t value;
  check_attribute(api.KernelInfoGetAttribute_int64(info_, name.c_str(), &value), name, "an integer");
  check_range(name, value, least, most);
  return value;
}

Shape Attributes::integers(const char* key, int64_t least, int64_t most) const {
  const std::string name = prefix_ + key;
  size_t found = 0;
  check_attribute(api.KernelInfoGetAttributeArray_int64(info_, name.c_str(), nullptr, &found), name,
                  "a list of integers");
  Shape values(found);
  if (found > 0) check(api.KernelInfoGetAttributeArray_int64(info_, name.c_str(), values.data(), &found));
  for (int64_t value : values) check_range(name, value, least, most);
  return values;
}

Shape Attributes::integers(const char* name, size_t count, int64_t least, int64_t most) const {
  const Shape values = integers(name, least, most);
  if (values.size() == count) return values;
  reject("attribute " + prefix_ + name + " must hold " + std::to_string(count) + " integers, not " +
         std::to_string(values.size()));
}

Call::Call(OrtKernelContext* context, const Backend& backend, bool on_gpu)
    : context_(context), backend_(backend), executor_{context, nullptr} {
  if (on_gpu) check(api.KernelContext_GetGPUComputeStream(context, &executor_.stream));
}

size_t Call::inputs() const {
  size_t count = 0;
  check(api.KernelContext_GetInputCount(context_, &count));
  return count;
}

size_t Call::outputs() const {
  size_t count = 0;
  check(api.KernelContext_GetOutputCount(context_, &count));
  return count;
}

Tensor Call::input(size_t index) const {
  const OrtValue* value = nullptr;
  if (index < inputs()) check(api.KernelContext_GetInput(context_, index, &value));
  if (value == nullptr) reject("input " + std::to_string(index) + " is missing");

  OrtTensorTypeAndShapeInfo* info = nullptr;
  check(api.GetTensorTypeAndShape(value, &info));
  const std::unique_ptr<OrtTensorTypeAndShapeInfo, void (*)(OrtTensorTypeAndShapeInfo*)> owner(
      info, api.ReleaseTensorTypeAndShapeInfo);
  size_t rank = 0;
  check(api.GetDimensionsCount(info, &rank));
  Shape shape(rank);
  if (rank > 0) check(api.GetDimensions(info, shape.data(), rank));

  void* data = nullptr;
  check(api.GetTensorMutableData(const_cast<OrtValue*>(value), &data));
  return {static_cast<const float*>(data), std::move(shape)};
}

Tensor Call::images(size_t index) const {
  Tensor tensor = input(index);
  const Shape& shape = tensor.shape;
  if (shape.size() != 4 || *std::max_element(shape.begin() + 1, shape.end()) > kMaxSide) {
    reject("input " + std::to_string(index) + " must be NCHW with C, H and W at most " + std::to_string(kMaxSide) +
           ", not " + describe(shape));
  }
  return tensor;
}

float* make_output(OrtKernelContext* context, const Shape& shape, size_t index) {
  OrtValue* value = nullptr;
  check(api.KernelContext_GetOutput(context, index, shape.data(), shape.size(), &value));
  if (value == nullptr) reject("output " + std::to_string(index) + " is missing");
  void* data = nullptr;
  check(api.GetTensorMutableData(value, &data));
  return static_cast<float*>(data);
}

void expect_shape(const char* name, const Tensor& tensor, const Shape& shape) {
  if (tensor.shape == shape) return;
  reject(std::string(name) + " must have shape " + describe(shape) + ", not " + describe(tensor.shape));
}

}  // namespace nnconv

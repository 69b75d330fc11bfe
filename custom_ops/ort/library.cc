// The library's entry points, and the table through which onnxruntime calls each op.
#include <algorithm>
#include <cstdio>
#include <cstring>
#include <deque>
#include <exception>

#include "cudnn/gradient.h"
#include "devices/select.h"
#include "ops/ops.h"

#ifdef _WIN32
#define NNCONV_EXPORT extern "C" __declspec(dllexport)
#else
#define NNCONV_EXPORT extern "C" __attribute__((visibility("default")))
#endif

namespace nnconv {
namespace {

using ort::api;

constexpr const char* kDomain = "ai.nnconv";
constexpr int kDomainVersion = 1;

// One op on one execution provider. onnxruntime hands `table` back to us, so it comes first.
struct Registration {
  ort::CustomOp table;
  Op op;
  bool on_gpu;
};

struct Node {
  const Registration& registration;
  const Backend& backend;
  Kernel kernel;
};

const Registration& registration_of(const OrtCustomOp* op) { return *reinterpret_cast<const Registration*>(op); }

// No exception may cross the C boundary.
template <class Body>
OrtStatus* guarded(const char* subject, Body body) noexcept {
  try {
    body();
    return nullptr;
  } catch (const std::exception& error) {
    char message[1024];
    std::snprintf(message, sizeof message, "%s %s: %s", kDomain, subject, error.what());
    return api.CreateStatus(ort::kInvalidArgument, message);
  }
}

ort::CustomOp make_table() {
  ort::CustomOp table{};
  table.version = ort::kVersion;
  table.GetName = [](const OrtCustomOp* op) { return registration_of(op).op.name; };
  table.GetExecutionProviderType = [](const OrtCustomOp* op) {
    return registration_of(op).on_gpu ? "CUDAExecutionProvider" : "CPUExecutionProvider";
  };
  table.GetInputTypeCount = [](const OrtCustomOp* op) { return std::max<size_t>(registration_of(op).op.inputs, 1); };
  table.GetOutputTypeCount = [](const OrtCustomOp* op) { return std::max<size_t>(registration_of(op).op.outputs, 1); };
  table.GetInputType = table.GetOutputType = [](const OrtCustomOp*, size_t) { return ort::kFloat; };
  table.GetInputCharacteristic = [](const OrtCustomOp* op, size_t) {
    return registration_of(op).op.inputs == kAnyNumber ? ort::kVariadic : ort::kRequired;
  };
  table.GetOutputCharacteristic = [](const OrtCustomOp* op, size_t) {
    return registration_of(op).op.outputs == kAnyNumber ? ort::kVariadic : ort::kRequired;
  };
  table.GetVariadicInputMinArity = table.GetVariadicOutputMinArity = [](const OrtCustomOp*) { return 1; };
  table.GetVariadicInputHomogeneity = table.GetVariadicOutputHomogeneity = [](const OrtCustomOp*) { return 1; };
  table.GetInputMemoryType = [](const OrtCustomOp*, size_t) { return ort::kDeviceMemory; };
  table.GetStartVersion = table.GetEndVersion = [](const OrtCustomOp*) { return kDomainVersion; };
  table.CreateKernelV2 = [](const OrtCustomOp* op, const ort::Entry*, const OrtKernelInfo* info, void** kernel) {
    const Registration& registration = registration_of(op);
    return guarded(registration.op.name, [&] {
      const Backend& backend = registration.on_gpu ? *cuda_backend() : cpu_backend();
      if (registration.op.devices == Devices::kGpu && !std::strstr(backend.name(), "cuda"))
        refuse("this op needs a GPU");
      *kernel = new Node{registration, backend, registration.op.create(Attributes(info))};
    });
  };
  table.KernelComputeV2 = [](void* kernel, OrtKernelContext* context) {
    const Node& node = *static_cast<const Node*>(kernel);
    return guarded(node.registration.op.name,
                   [&] { node.kernel(Call(context, node.backend, node.registration.on_gpu)); });
  };
  table.KernelDestroy = [](void* kernel) { delete static_cast<Node*>(kernel); };
  return table;
}

bool bind(const ort::Entry* entries) {
#define NNCONV_BIND(index, name, ...) api.name = reinterpret_cast<decltype(api.name)>(entries[index]);
  NNCONV_ORT_FUNCTIONS(NNCONV_BIND)
#undef NNCONV_BIND
  return true;
}

// Made once and never freed: sessions point into it, and at exit they may outlive this library's destructors.
OrtCustomOpDomain* make_domain() {
  static auto* registrations = new std::deque<Registration>;
  OrtCustomOpDomain* domain = nullptr;
  ort::check(api.CreateCustomOpDomain(kDomain, &domain));
  for (const Op& op : all_ops()) {
    for (bool on_gpu : {false, true}) {
      if (on_gpu && cuda_backend() == nullptr) continue;
      registrations->push_back({make_table(), op, on_gpu});
      ort::check(api.CustomOpDomain_Add(domain, reinterpret_cast<const OrtCustomOp*>(&registrations->back())));
    }
  }
  return domain;
}

}  // namespace

NNCONV_EXPORT OrtStatus* RegisterCustomOps(OrtSessionOptions* options, const ort::ApiBase* base) {
  const ort::Entry* entries = base->GetApi(ort::kVersion);
  if (entries == nullptr) {  // CreateStatus is the first entry of every version.
    const auto create_status = reinterpret_cast<decltype(api.CreateStatus)>(base->GetApi(1)[0]);
    return create_status(ort::kInvalidArgument, "nnconv's native ops need onnxruntime 1.17 or later");
  }
  [[maybe_unused]] static const bool bound = bind(entries);
  return guarded("library", [&] {
    static OrtCustomOpDomain* domain = make_domain();
    ort::check(api.AddCustomOpDomain(options, domain));
  });
}

// Whether the ops that call cuDNN can open it.
NNCONV_EXPORT int nnconv_has_cudnn() { return cudnn::is_available(); }

// What was built, as JSON: {"version": 1, "cuda": true, "cpu": "avx2", "lanes": 8}, where "cpu" names the kernels in
// use, or is null if NNCONV_CPU_KERNELS asks for some that cannot run here. The text is valid until the thread's next
// call.
NNCONV_EXPORT const char* nnconv_build_info() {
  const Backend* backend = find_cpu_backend();
  const char* quote = backend ? "\"" : "";
  static thread_local char text[128];
  std::snprintf(text, sizeof text, R"({"version": %d, "cuda": %s, "cpu": %s%s%s, "lanes": %d})", kDomainVersion,
                cuda_backend() ? "true" : "false", quote, backend ? backend->name() : "null", quote,
                backend ? backend->lanes() : 0);
  return text;
}

}  // namespace nnconv

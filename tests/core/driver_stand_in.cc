// NVIDIA's driver as far as runtime/driver.py calls it, on host memory. Copies happen only when the stream is awaited.
#include <cstdlib>
#include <cstring>
#include <functional>
#include <vector>

using Stream = std::vector<std::function<void()>>;

static int queue_copy(void* to, const void* from, size_t bytes, Stream* stream) {
  stream->push_back([=] { std::memcpy(to, from, bytes); });
  return 0;
}

extern "C" {
int cuDeviceGet(int* device, int) { return *device = 0; }
int cuDevicePrimaryCtxRetain(void** context, int) { return !(*context = context); }
int cuCtxSetCurrent(void* context) { return !context; }
int cuStreamCreate(Stream** stream, unsigned) { return !(*stream = new Stream); }
int cuMemAllocHost_v2(void** memory, size_t bytes) { return bytes && (*memory = std::malloc(bytes)) ? 0 : 2; }
int cuMemFreeHost(void* memory) { return std::free(memory), 0; }
int cuMemcpyHtoDAsync_v2(void* to, const void* from, size_t n, Stream* s) { return queue_copy(to, from, n, s); }
int cuMemcpyDtoHAsync_v2(void* to, const void* from, size_t n, Stream* s) { return queue_copy(to, from, n, s); }

int cuStreamSynchronize(Stream* stream) {
  for (const auto& copy : *stream) copy();
  return stream->clear(), 0;
}
}

// As much of the CUDA runtime as CUB and Thrust call. It hands memory and launches to `algorithms.py`.
#include <cuda_runtime_api.h>

#include <climits>
#include <cstring>

namespace {

constexpr int kProcessors = 4, kBlocksOnAProcessor = 2, kSharedBytes = 48 << 10;

struct Host {
  void* (*allocate)(size_t bytes);
  void* (*locate)(const void* device_address);
  void (*launch)(const char* kernel, const dim3* grid, const dim3* block, void** arguments, size_t shared);
} host;

struct Configuration {
  dim3 grid, block;
  size_t shared;
} pushed;

// Kernels are registered while the library loads, so this must need no constructor.
struct Registered {
  const void* function;
  const char* name;
  const Registered* next;
};
const Registered* registered = nullptr;

const char* name_of(const void* function) {
  const Registered* each = registered;
  while (each->function != function) each = each->next;
  return each->name;
}

}  // namespace

extern "C" {

void connect_host(const Host* given) { host = *given; }

// What nvcc's generated code calls.

void** __cudaRegisterFatBinary(void*) { return nullptr; }
void __cudaRegisterFatBinaryEnd(void**) {}
void __cudaUnregisterFatBinary(void**) {}
void __cudaRegisterVar() {}
void __cudaInitModule() {}

void __cudaRegisterFunction(void**, const void* function, char*, const char* name) {
  registered = new Registered{function, name, registered};
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t) {
  pushed = {grid, block, shared};
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared, cudaStream_t* stream) {
  *grid = pushed.grid;
  *block = pushed.block;
  *shared = pushed.shared;
  *stream = nullptr;
  return cudaSuccess;
}

cudaError_t __cudaGetKernel(const void** kernel, const void* function) {
  *kernel = function;
  return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments, size_t shared) {
  host.launch(name_of(kernel), &grid, &block, arguments, shared);
  return cudaSuccess;
}

// Launches and memory.

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* kernel, void** arguments) {
  return __cudaLaunchKernel(kernel, config->gridDim, config->blockDim, arguments, config->dynamicSmemBytes);
}

cudaError_t cudaMalloc(void** address, size_t bytes) {
  *address = host.allocate(bytes);
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* address, int value, size_t bytes, cudaStream_t) {
  std::memset(host.locate(address), value, bytes);
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind, cudaStream_t) {
  if (kind != cudaMemcpyDeviceToDevice) return cudaErrorNotSupported;
  std::memcpy(host.locate(to), host.locate(from), bytes);
  return cudaSuccess;
}

cudaError_t cudaFree(void*) { return cudaSuccess; }
cudaError_t cudaStreamSynchronize(cudaStream_t) { return cudaSuccess; }
cudaError_t cudaDeviceSynchronize() { return cudaSuccess; }
cudaError_t cudaGetLastError() { return cudaSuccess; }
cudaError_t cudaPeekAtLastError() { return cudaSuccess; }
const char* cudaGetErrorName(cudaError_t) { return "error"; }
const char* cudaGetErrorString(cudaError_t) { return "the emulated runtime cannot do this"; }

// The one device. `GENERATION` is 90 for sm_90.

cudaError_t cudaSetDevice(int) { return cudaSuccess; }

cudaError_t cudaGetDevice(int* device) {
  *device = 0;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  *count = 1;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int) {
  switch (attribute) {
    case cudaDevAttrComputeCapabilityMajor: *value = GENERATION / 10; break;
    case cudaDevAttrComputeCapabilityMinor: *value = GENERATION % 10; break;
    case cudaDevAttrMultiProcessorCount: *value = kProcessors; break;
    case cudaDevAttrMaxSharedMemoryPerBlock: *value = kSharedBytes; break;
    case cudaDevAttrMaxGridDimX: *value = INT_MAX; break;
    default: return cudaErrorNotSupported;
  }
  return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void*) {
  *attributes = {};
  attributes->ptxVersion = GENERATION;
  attributes->binaryVersion = GENERATION;
  return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void*, int, size_t,
                                                                   unsigned) {
  *blocks = kBlocksOnAProcessor;
  return cudaSuccess;
}
}

// Two small kernels. Between them they have a loop, a call, tables of constants and a table of pointers.
// They need no ROCm headers. kernels.TARGET.s is `gpuasm dis` of what this makes:
//
//   clang -x hip --offload-arch=gfx942 --offload-device-only --no-gpu-bundle-output -nogpuinc -nogpulib \
//     -O2 -fuse-cuid=none kernels.hip -o kernels.gfx942.co

#define KERNEL extern "C" __attribute__((global, amdgpu_flat_work_group_size(64, 64)))
#define DEVICE static __attribute__((device))

DEVICE unsigned global_id() { return __builtin_amdgcn_workgroup_id_x() * 64 + __builtin_amdgcn_workitem_id_x(); }

KERNEL void saxpy(float a, const float* x, float* y, unsigned count) {
  unsigned i = global_id();
  if (i < count) y[i] = a * x[i] + y[i];
}

DEVICE const float sine[] = {-1.0f / 5040, 0, 1.0f / 120, 0, -1.0f / 6, 0, 1, 0};
DEVICE const float cosine[] = {0, -1.0f / 720, 0, 1.0f / 24, 0, -1.0f / 2, 0, 1};
DEVICE const float* const series[] = {sine, cosine};

__attribute__((noinline)) DEVICE float horner(const float* terms, unsigned count, float x) {
  float sum = 0;
#pragma nounroll
  for (unsigned i = 0; i < count; ++i) sum = sum * x + terms[i];
  return sum;
}

KERNEL void evaluate(float* values, unsigned which, unsigned terms) {
  unsigned i = global_id();
  values[i] = horner(series[which], terms, values[i]);
}

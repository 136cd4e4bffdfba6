// Three small kernels: straight code, a call, and a jump table.

extern "C" __global__ void saxpy(int n, float a, const float* x, float* y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = a * x[i] + y[i];
}

__device__ __noinline__ int collatz_step(int v) { return v & 1 ? 3 * v + 1 : v / 2; }

// Two steps of the Collatz sequence, each through a real call.
extern "C" __global__ void collatz(int* v) { v[threadIdx.x] = collatz_step(collatz_step(v[threadIdx.x])); }

// Operation 0 adds one, 1 squares, and 2 counts the set bits. A switch this short would become branches.
extern "C" __global__ void dispatch(const int* operation, int* v) {
  int x = v[threadIdx.x];
  asm volatile(
      "{\n"
      "cases: .branchtargets add, square, count;\n"
      "  brx.idx %1, cases;\n"
      "add:    add.s32 %0, %0, 1;     bra done;\n"
      "square: mul.lo.s32 %0, %0, %0; bra done;\n"
      "count:  popc.b32 %0, %0;\n"
      "done:\n"
      "}"
      : "+r"(x)
      : "r"(operation[threadIdx.x]));
  v[threadIdx.x] = x;
}

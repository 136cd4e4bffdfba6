// Calls, loops, constant tables, LDS, and variables with and without initial values.
__constant float weights[4] = {1, 2, 3, 4};
__constant char greeting[] = "tab\tquote\"\377";
__global int counter;
__global int seven = 7;
__global int* __global pointer = &seven;
__attribute__((visibility("default"))) __global int exported = 3;

__attribute__((noinline)) float weigh(float x) { return x * x + weights[(int)x & 3]; }

static __attribute__((noinline)) int collatz(int n) { return n < 2 ? 0 : 1 + 3 * collatz(n & 1 ? 3 * n + 1 : n / 2) / 2; }

__kernel void accumulate(__global float* values, int count) {
  int lane = __builtin_amdgcn_workitem_id_x();
  for (int i = 0; i < count; ++i) values[i] += weigh(values[lane]) / i;
  counter += *pointer + exported + greeting[count];
}

__kernel void steps(__global double* out, __local int* shared, int n) {
  shared[n] = collatz(n);
  __builtin_amdgcn_s_barrier();
  out[n] = shared[n ^ 1] * 0.1;
}

// Kernels for test_compiled.py. Each takes one array, with an item for each thread.
#include <cassert>

#define KERNEL extern "C" __global__ void
#define ALL 0xffffffffu

__device__ int primes[4] = {2, 3, 5, 7};
__device__ int calls;
__device__ int* third = primes + 2;
__constant__ int squares[4] = {0, 1, 4, 9};

__device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
__device__ __noinline__ int twice(int n) { return 2 * n; }
__device__ int (*functions[2])(int) = {fibonacci, twice};

KERNEL variables(int* v) {
  int i = threadIdx.x;
  v[i] = primes[i % 4] + squares[v[i] % 4] + *third + atomicAdd(&calls, 1);
}

KERNEL pointers(int* v) { v[threadIdx.x] = functions[threadIdx.x % 2](v[threadIdx.x] % 10); }

__device__ __noinline__ int exchange(int* anywhere, int value) {
  int old = *anywhere;
  *anywhere = value;
  return old;
}

KERNEL generic(int* v) {
  __shared__ int tile[64];
  int i = threadIdx.x, own[2] = {1000, 2000};
  tile[i] = 3000;
  int* places[3] = {v + i, tile + i, own + i % 2};
  v[i] = exchange(places[i % 3], 1) + 10 * __isShared(places[i % 3]);
}

KERNEL lanes(int* v) {
  int i = threadIdx.x, x = v[i];
  if (i % 3) {
    unsigned here = __match_any_sync(0xb6db6db6, x & 1);
    x = __popc(here) + __shfl_xor_sync(0xb6db6db6, x, 0);
  }
  __syncwarp();
  v[i] = __shfl_up_sync(ALL, x, 1, 8) + __shfl_down_sync(ALL, x, 2, 16) + __all_sync(ALL, x > 3);
}

KERNEL votes(int* v) {
  int x = v[threadIdx.x];
  if (x >= 50) return;
  v[threadIdx.x] = __syncthreads_count(x & 1) + 100 * __syncthreads_and(x < 50) + 1000 * __syncthreads_or(x > 60);
}

// Lanes of one warp spin for the lock that another of them holds.
KERNEL locked(int* v) {
  __shared__ int lock, total;
  if (threadIdx.x == 0) lock = total = 0;
  __syncthreads();
  while (atomicCAS(&lock, 0, 1)) {
  }
  __threadfence_block();
  *(volatile int*)&total += v[threadIdx.x];
  __threadfence_block();
  atomicExch(&lock, 0);
  __syncthreads();
  v[threadIdx.x] = total;
}

KERNEL handed_over(int* v) {
  __shared__ int box[32];
  if (threadIdx.x >= 32) {
    box[threadIdx.x - 32] = v[threadIdx.x];
    asm volatile("bar.arrive 1, 64;" ::: "memory");
  } else {
    asm volatile("bar.sync 1, 64;" ::: "memory");
    v[threadIdx.x] = box[threadIdx.x];
  }
}

KERNEL atomics(int* v) {
  __shared__ float sum;
  __shared__ unsigned ring;
  if (threadIdx.x == 0) sum = ring = 0;
  __syncthreads();
  atomicAdd(&sum, v[threadIdx.x]);
  atomicInc(&ring, 9);
  __syncthreads();
  v[threadIdx.x] = sum + ring;
}

KERNEL asserts(int* v) { assert(v[threadIdx.x] != 40); }

KERNEL stuck(int* v) {
  asm volatile("bar.sync 1, 96;");
  v[threadIdx.x] = 0;
}

KERNEL underrun(int* v) {
  __shared__ int tile[64];
  tile[threadIdx.x] = 0;
  __syncthreads();
  v[threadIdx.x] = tile[v[threadIdx.x] - 1];  // the line of the fault
}

// Calls of CUB and Thrust. Every pointer is the device's.
#include <thrust/execution_policy.h>
#include <thrust/scan.h>
#include <thrust/sort.h>

#include <cub/cub.cuh>

namespace {

// CUB tells how much room it needs when it is given none.
template <class Algorithm>
void with_room(Algorithm algorithm) {
  void* room = nullptr;
  size_t bytes = 0;
  algorithm(room, bytes);
  cudaMalloc(&room, bytes);
  algorithm(room, bytes);
}

struct ByMagnitude {
  __device__ bool operator()(double a, double b) const { return fabs(a) < fabs(b); }
};

}  // namespace

extern "C" {

void cub_sort_pairs(const unsigned* keys, unsigned* sorted, const int* values, int* moved, int count) {
  with_room([&](void* room, size_t& bytes) {
    cub::DeviceRadixSort::SortPairs(room, bytes, keys, sorted, values, moved, count);
  });
}

void cub_exclusive_sum(const unsigned* terms, unsigned* sums, int count) {
  with_room([&](void* room, size_t& bytes) { cub::DeviceScan::ExclusiveSum(room, bytes, terms, sums, count); });
}

void thrust_sort(float* keys, int count) { thrust::sort(thrust::device, keys, keys + count); }

void thrust_sort_by_magnitude(double* keys, int count) {
  thrust::stable_sort(thrust::device, keys, keys + count, ByMagnitude());
}

void thrust_scan_by_key(const int* keys, const long long* terms, long long* sums, int count) {
  thrust::inclusive_scan_by_key(thrust::device, keys, keys + count, terms, sums);
}
}

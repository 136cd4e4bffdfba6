// Templates, which go into groups of sections, with shared memory and device variables.
#define DEVICE __attribute__((device))

DEVICE int launches;
__attribute__((constant)) float factors[] = {2, 3};

template <class T>
__attribute__((noinline)) DEVICE T scaled(T value, int which) {
  return value * factors[which];
}

template <class T>
__attribute__((global)) void reverse(T* values, int which) {
  __attribute__((shared)) T tile[64];
  int lane = __builtin_amdgcn_workitem_id_x();
  tile[lane] = scaled(values[lane], which);
  __builtin_amdgcn_s_barrier();
  values[lane] = tile[63 - lane];
  ++launches;
}

template __attribute__((global)) void reverse(float*, int);
template __attribute__((global)) void reverse(double*, int);

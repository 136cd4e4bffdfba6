#define KERNEL extern "C" __attribute__((global)) void
#define DEVICE __attribute__((device, noinline))
#define ID __builtin_amdgcn_workitem_id_x()

__attribute__((device)) int counter = 5;
__attribute__((constant)) int primes[4] = {2, 3, 5, 7};
__attribute__((device)) int* where = &counter;

KERNEL variables(int* values) {
  values[ID] = primes[ID % 4] + __atomic_fetch_add(where, 1, __ATOMIC_RELAXED);
}

DEVICE int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
DEVICE int twice(int n) { return 2 * n; }
__attribute__((device)) int (*functions[2])(int) = {fibonacci, twice};

KERNEL pointers(int* values) { values[ID] = functions[ID % 2](values[ID] % 10); }

DEVICE int fetch(const int* from) { return *from; }

KERNEL generic(int* values) {
  __attribute__((shared)) int shared[64];
  int local[2] = {1000, 2000};
  shared[ID] = 3000 + ID;
  values[ID] = fetch(ID % 3 == 0 ? values + ID : ID % 3 == 1 ? shared + ID : local + ID % 2);
}

// Each thread writes where it is, as the registers, the hidden arguments and the dispatch packet tell it.
KERNEL places(int* values) {
  auto* blocks = (const int*)__builtin_amdgcn_implicitarg_ptr();
  int x = __builtin_amdgcn_workgroup_id_x() * __builtin_amdgcn_workgroup_size_x() + ID;
  int y = __builtin_amdgcn_workgroup_id_y() * __builtin_amdgcn_workgroup_size_y() + __builtin_amdgcn_workitem_id_y();
  int z = __builtin_amdgcn_workgroup_id_z() * __builtin_amdgcn_workgroup_size_z() + __builtin_amdgcn_workitem_id_z();
  int width = blocks[0] * __builtin_amdgcn_workgroup_size_x();
  values[(z * __builtin_amdgcn_grid_size_y() + y) * width + x] = z * 10000 + y * 100 + x;
}

typedef _Float16 Pair __attribute__((ext_vector_type(2)));

KERNEL halves(Pair* values) {
  Pair own = values[ID], mixed = own * own.yx + own;
  mixed.y = own.x / own.y;
  values[ID] = mixed;
}

KERNEL __attribute__((amdgpu_flat_work_group_size(1, 64))) narrow(int* values) { values[ID] = 1; }

// Kernels for the code analysis, compiled for each architecture and never run. A name that starts
// with "waits_" must be seen to wait, and one that starts with "runs_" must not.
#include <cooperative_groups.h>

#include <cstdio>
#include <cuda/atomic>

// Every loop is bounded, so that none of these could hang a GPU.
#define WHILE(condition) \
  _Pragma("unroll 1") for (int spins = 0; spins < 1000000 && (condition); ++spins)

struct Mailbox {
  int size;
  int* payload;
  volatile int* flag;
};

__device__ volatile int global_flag;
__constant__ volatile int* constant_pointer;

__device__ __noinline__ void Await(const volatile int* flag) {
  WHILE(*flag == 0) {}
}

extern "C" {

__global__ void waits_volatile(int* out, const volatile int* flag) {
  WHILE(flag[2] == 0){}* out = 1;
}

__global__ void waits_for_dependent(int* out, const volatile int* flag) {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
  WHILE(flag[2] == 0){}* out = 1;
}

__global__ void waits_then_counts(int* bins, const volatile int* flag, const int* bin) {
  WHILE(*flag == 0) {}
  ++bins[*bin];
}

__global__ void waits_then_adds_payload(int* sum, const Mailbox* boxes) {
  const Mailbox& box = boxes[threadIdx.x];
  WHILE(*box.flag == 0){}* sum += *box.payload;
}

__global__ void waits_wide(const volatile unsigned long long* flag, unsigned long long turn) {
  WHILE(*flag < turn) {}
}

__global__ void waits_byte(const volatile bool* flag) {
  WHILE(!flag[3]) {}
}

__global__ void waits_float(const volatile float* level) {
  WHILE(*level < 0.5F) {}
}

__global__ void waits_acquire(int* flag) {
  const cuda::atomic_ref<int, cuda::thread_scope_system> word(*flag);
  WHILE(word.load(cuda::memory_order_acquire) == 0) __nanosleep(100);
}

__global__ void waits_atomic_add(int* flag) {
  WHILE(atomicAdd(flag, 0) == 0) {}
}

__global__ void waits_lock(int* lock) {
  WHILE(atomicCAS(lock, 0, 1) != 0) {}
}

__global__ void waits_exchange(int* lock) {
  WHILE(atomicExch(lock, 1) != 0) {}
}

__global__ void waits_fenced(const int* flag) { WHILE(*flag == 0) __threadfence(); }

__global__ void waits_then_gives_up(volatile int* flag) {
  WHILE(*flag == 0) {}
  if (*flag == 0) *flag = 2;
}

__global__ void waits_in_struct(Mailbox box) { WHILE(*box.flag == 0){}* box.payload = box.size; }

__global__ void waits_behind_pointer(const Mailbox* box) {
  const volatile int* flag = box->flag;
  WHILE(flag[1] == 0) {}
}

__global__ void waits_global() {
  WHILE(global_flag == 0) {}
}

__global__ void waits_constant_pointer() {
  WHILE(*constant_pointer == 0) {}
}

__global__ void waits_for_rank(volatile int* flags, int rank) {
  flags[rank] = 1;
  WHILE(flags[rank ^ 1] == 0) {}
}

__global__ void waits_per_thread(const volatile int* flags) {
  WHILE(flags[threadIdx.x] == 0) {}
}

__global__ void waits_in_callee(int* out, const volatile int* flag) {
  Await(flag);
  *out = 1;
}

__global__ void waits_through_shared(const volatile int* flag) {
  __shared__ int seen;
  bool done = false;
  WHILE(!done) {
    if (threadIdx.x == 0) seen = *flag;
    __syncthreads();
    done = seen != 0;
    __syncthreads();
  }
}

__global__ void waits_by_vote(const volatile int* flag) {
  WHILE(!__all_sync(~0U, *flag)) {}
}

__global__ void waits_by_block_vote(const volatile int* flag) {
  WHILE(!__syncthreads_and(*flag)) {}
}

__global__ void waits_staged(const Mailbox* box) {
  __shared__ Mailbox staged;
  if (threadIdx.x == 0) staged = *box;
  __syncthreads();
  const volatile int* flag = staged.flag;
  WHILE(*flag == 0) {}
}

__global__ void waits_fenced_per_block(const int* flags) {
  WHILE(flags[blockIdx.x] == 0) __threadfence();
}

__global__ void waits_for_turn_or_time(const volatile int* flag, int turn,
                                       unsigned long long limit) {
  const auto now = [] {
    unsigned long long time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
  };
  for (const unsigned long long start = now(); *flag < turn && now() - start < limit;) {
  }
}

__global__ void runs_copy(const float* in, float* out, int count) {
  for (unsigned i = (blockIdx.x * blockDim.x) + threadIdx.x; i < count;
       i += gridDim.x * blockDim.x) {
    out[i] = in[i];
  }
}

__global__ void runs_volatile_sum(const volatile int* in, int* out, int count) {
  int sum = 0;
  for (int i = 0; i < count; ++i) sum += in[i];
  *out = sum;
}

__global__ void runs_timer(int* out, long long cycles) {
  const long long start = clock64();
  WHILE(clock64() - start < cycles){}* out = 1;
}

__global__ void runs_surface_store(int* out, cudaSurfaceObject_t image) {
  surf2Dwrite(*out, image, static_cast<int>(threadIdx.x * sizeof(int)), 0);
}

__global__ void runs_tickets(int* next, int* out, int count) {
  int ticket = 0;
  WHILE((ticket = atomicAdd(next, 1)) < count) out[ticket] = ticket;
}

__global__ void runs_cas_retry(int* word, int factor) {
  int seen = *word;
  bool done = false;
  WHILE(!done) {
    const int assumed = seen;
    seen = atomicCAS(word, assumed, assumed * factor);
    done = seen == assumed;
  }
}

__global__ void runs_grid_sync(int* out) {
  cooperative_groups::this_grid().sync();
  *out = 1;
}

__global__ void runs_printf(int value) { printf("%d\n", value); }

__global__ void runs_signal(volatile int* bell, int ticket) {
  if (threadIdx.x == 0) *bell = ticket;
}

__global__ void runs_signal_on_error(const int* in, volatile int* error) {
  if (in[threadIdx.x] < 0) *error = 1;
}

__global__ void runs_switch(int* out, int choice) {
  switch (choice) {
    case 0:
      out[0] = __sinf(out[9]);
      break;
    case 1:
      out[1] = out[8] * 3;
      break;
    case 2:
      out[2] = out[7] / choice;
      break;
    case 3:
      out[3] = out[6] ^ 5;
      break;
    case 4:
      out[4] = __popc(out[5]);
      break;
    case 5:
      atomicAdd(out, 2);
      break;
    default:
      break;
  }
}

__global__ void calls_pointer(void (*function)()) { function(); }

}  // extern "C"

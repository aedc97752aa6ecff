// Small kernels, right and wrong, that `probe(which, x, y)` launches by number.
#include <cuda_fp16.h>
#include <mma.h>
#include <stdint.h>

namespace wmma = nvcuda::wmma;
#define KERNEL(name) __global__ void name(const float *x, float *y)
#define T threadIdx.x

static __device__ __forceinline__ void copy16(void *to, const void *from, int size) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" /* ) : */
                 :: "r"((uint32_t)__cvta_generic_to_shared(to)), "l"(from), "r"(size) : "memory");
}
#define COMMIT asm volatile("cp.async.commit_group;")

static __device__ __forceinline__ uint32_t load_matrix(const void *row) {
    uint32_t r;
    asm("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];"
        : "=r"(r) : "r"((uint32_t)__cvta_generic_to_shared(row)));
    return r;
}

KERNEL(reverse) {
    __shared__ float a[64], b[2][32];  // not <<<1>>>, nor asm(
    a[T] = x[T];
    __syncthreads();
    b[T / 32][T % 32] = a[63 - T];
    __syncwarp();
    y[T] = b[T / 32][T % 32 ^ 1];
}
KERNEL(dynamic) {
    extern __shared__ __align__(16) float pool[];
    pool[20000 + T] = x[T];
    __syncthreads();
    y[T] = pool[20063 - T];
}
KERNEL(coordinates) {
    const int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    const int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    atomicAdd(&y[block * 24 + thread], float(block * 24 + thread));
}
KERNEL(shuffles) {
    y[T] = __shfl_sync(~0u, x[T], 3, 8);
    y[64 + T] = __shfl_up_sync(~0u, x[T], 2, 16);
    y[128 + T] = __shfl_down_sync(~0u, (double)x[T], 5);
    if (T % 32 < 16) y[192 + T] = __shfl_xor_sync(0xffff, x[T], 9);
}
KERNEL(float_atomics) { atomicAdd(y, x[T] * 0.1f); }
KERNEL(pipeline) {
    __shared__ __align__(16) float tile[2][256];
    copy16(&tile[0][4 * T], &x[4 * T], 16);
    COMMIT;
    copy16(&tile[1][4 * T], &x[4 * T], T % 5 * 4);
    COMMIT;
    asm volatile("cp.async.wait_group %0;" :: "n"(1));
    *(float4 *)&y[4 * T] = *(float4 *)&tile[0][4 * T];
    asm volatile("cp.async.wait_all;");
    *(float4 *)&y[256 + 4 * T] = *(float4 *)&tile[1][4 * T];
}
KERNEL(halves) {
    for (int i = T; i < 4096; i += 64) y[i] = __half2float(__float2half(x[i]));
}
KERNEL(costs) {
    __shared__ __align__(128) float tile[2048];
    tile[T] = x[T];                                    // unit
    tile[32 * T] = x[32 * T];                          // column
    tile[2 * T] = x[T + 1];                            // shifted
    *(float4 *)&tile[4 * T] = *(const float4 *)&x[4 * T];  // vector
    *(float4 *)&tile[8 * T] = *(const float4 *)&x[8 * T];  // gapped
    __syncthreads();
    y[T] = tile[0];                                    // broadcast
    load_matrix(&tile[4 * (T % 8)]);                   // dense
    __syncthreads();
    copy16(&tile[32 * T], &x[4 * T], 16);              // scattered
    asm volatile("cp.async.wait_all;");
    load_matrix(&tile[32 * (T % 8)]);                  // rows
}

KERNEL(no_barrier) {
    __shared__ float a[64];
    a[T] = x[T];
    y[T] = a[63 - T];
}
KERNEL(no_warp_barrier) {
    __shared__ float a[64];
    a[T] = 0;
    __syncthreads();
    a[T] = x[T];
    y[T] = a[T ^ 1];
}
KERNEL(blocks_race) { y[T] = blockIdx.x; }
KERNEL(unwritten) {
    __shared__ float a[64];
    y[T] = fmaxf(x[T], a[T]);
}
KERNEL(wait_too_short) {
    __shared__ __align__(16) float tile[256];
    copy16(&tile[4 * T], &x[4 * T], 16);
    COMMIT;
    asm volatile("cp.async.wait_group 1;");
    y[T] = tile[4 * T];
}
KERNEL(fragment_order) {
    wmma::fragment<wmma::accumulator, 16, 16, 16, float> c;
    wmma::load_matrix_sync(c, x, 16, wmma::mem_row_major);
    y[T] = c.x[0];
}
KERNEL(past_the_end) { y[4090 + T] = 0; }
KERNEL(before_the_start) { y[T] = x[(int)T - 1]; }
KERNEL(wild_pointer) { y[T] = *(const float *)(size_t)(T * 8 + 8); }
KERNEL(past_shared) {
    __shared__ float a[64];
    float *volatile row = a;
    row[T + 1] = 0;
}
KERNEL(past_registers) {
    float a[4] = {};
    a[(int)x[1] * 100000] = 1;
    y[T] = a[T % 4];
}
KERNEL(misaligned_vector) { *(float4 *)&y[4 * T + 2] = make_float4(0, 0, 0, 0); }
KERNEL(underaligned_shared) {
    __shared__ float a[256];
    *(float4 *)&a[4 * T] = make_float4(0, 0, 0, 0);
}
KERNEL(misaligned_ldmatrix) {
    __shared__ __align__(16) float a[512];
    y[T] = load_matrix(&a[2 * T]);
}
KERNEL(misaligned_copy) {
    __shared__ __align__(16) float a[256];
    copy16(&a[4 * T], &x[4 * T + 1], 16);
}
KERNEL(misaligned_wmma) {
    wmma::fragment<wmma::accumulator, 16, 16, 16, float> c;
    wmma::load_matrix_sync(c, x + 4, 16, wmma::mem_row_major);
}
KERNEL(wmma_past_the_end) {
    wmma::fragment<wmma::accumulator, 16, 16, 16, float> c;
    wmma::fill_fragment(c, 0.0f);
    wmma::store_matrix_sync(y + 4000, c, 16, wmma::mem_row_major);
}
KERNEL(skips_barrier) {
    if (T != 40) __syncthreads();
}
KERNEL(two_barriers) {
    if (T < 32)
        __syncthreads();
    else
        __syncthreads();
}
KERNEL(skips_shuffle) {
    if (T != 5) y[T] = __shfl_xor_sync(~0u, x[T], 1);
    __syncthreads();
}
static __device__ __noinline__ int descend(volatile int *depth) {
    volatile int deeper = *depth + 1;
    return deeper ? descend(&deeper) + deeper : 0;
}
KERNEL(overflows_stack) {
    volatile int depth = 0;
    y[T] = descend(&depth);
}
KERNEL(traps) { __trap(); }

extern "C" cudaError_t probe(int64_t which, const float *x, float *y, cudaStream_t stream) {
    float *scratch, local[64];
    switch (which) {
#define CASE(number, kernel) case number: kernel<<<1, 64, 0, stream>>>(x, y); break;
        CASE(0, reverse) CASE(1, shuffles) CASE(2, float_atomics) CASE(3, pipeline) CASE(4, halves)
        CASE(5, costs) CASE(6, no_barrier) CASE(7, no_warp_barrier) CASE(8, unwritten)
        CASE(9, wait_too_short) CASE(10, past_the_end) CASE(11, before_the_start)
        CASE(12, wild_pointer) CASE(13, past_shared) CASE(14, past_registers)
        CASE(15, misaligned_vector) CASE(16, underaligned_shared) CASE(17, misaligned_ldmatrix)
        CASE(18, misaligned_copy) CASE(19, misaligned_wmma) CASE(20, wmma_past_the_end)
        CASE(21, skips_barrier) CASE(22, two_barriers) CASE(23, skips_shuffle)
        CASE(24, overflows_stack) CASE(25, traps)
        case 26: coordinates<<<dim3(2, 3, 5), dim3(4, 3, 2)>>>(x, y); break;  // coordinates
        case 27: blocks_race<<<3, 64>>>(x, y); break;                         // blocks_race
        case 28: fragment_order<<<1, 32>>>(x, y); break;                      // fragment_order
        case 29: reverse<<<1, 1025>>>(x, y); break;                           // too_many_threads
        case 30: reverse<<<1, 64>>>(x, local); break;                         // host_pointer
        case 31: y[0] = 1; break;                                             // host_write
        case 32: return cudaMallocAsync(&scratch, size_t(1) << 50, stream);   // out_of_memory
        case 33: dynamic<<<1, 64, 81000>>>(x, y); break;                      // limit_not_raised
        case 34:                                                              // dynamic
            cudaFuncSetAttribute(dynamic, cudaFuncAttributeMaxDynamicSharedMemorySize, 80256);
            dynamic<<<1, 64, 80256>>>(x, y);
    }
    return cudaGetLastError();
}

"""The small definitions that emitted CUDA calls. A file gets those that it mentions."""

from __future__ import annotations

from ._architectures import Architecture

_DEFINITIONS = {
    "lw_lane": """\
static __device__ __forceinline__ int lw_lane() {
    return (int)(threadIdx.x % 32);
}""",
    "lw_swizzle": """\
/* Permutes runs of `run` elements within groups of `span` runs, anew every `step` elements. */
static __device__ __forceinline__ int lw_swizzle(int offset, int run, int span, int step) {
    return offset ^ (int)((unsigned)offset / step % span * run);
}""",
    "lw_put": """\
/* Sets element `i` of a lane's part of a fragment. */
template <class T> static __device__ __forceinline__ void lw_put(uint32_t *words, int i, T value) {
    const int bits = 8 * sizeof(T), word = i * bits / 32, shift = i * bits % 32;
    uint32_t pattern = 0;
    memcpy(&pattern, &value, sizeof(T));
    words[word] = (words[word] & ~(0xffffffffu >> (32 - bits) << shift)) | pattern << shift;
}""",
    "lw_tf32": """\
static __device__ __forceinline__ uint32_t lw_tf32(uint32_t bits) {
    uint32_t rounded;
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(rounded) : "f"(__uint_as_float(bits)));
    return rounded;
}""",
    "lw_allow_shared": """\
template <class Kernel> static bool lw_allow_shared(Kernel kernel, int bytes, cudaError_t *status) {
    *status = cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
    return *status == cudaSuccess;
}""",
    "lw_device_alloc": """\
static void *lw_device_alloc(size_t size, cudaStream_t stream, cudaError_t *status) {
    void *p = NULL;
    if (*status != cudaSuccess) return NULL;
    *status = size > PTRDIFF_MAX ? cudaErrorMemoryAllocation : cudaMallocAsync(&p, size, stream);
    /* So that a later launch is not blamed. */
    if (*status != cudaSuccess) (void)cudaGetLastError();
    return p;
}""",
    "lw_device_free": """\
static void lw_device_free(void *p, cudaStream_t stream, cudaError_t *status) {
    const cudaError_t freed = p ? cudaFreeAsync(p, stream) : cudaSuccess;
    if (*status == cudaSuccess) *status = freed;
}""",
    # The rest are for what C spells otherwise than C++.
    "lw_pointer": """\
struct lw_pointer {
    void *p;
    template <class T> operator T *() const { return (T *)p; }
};""",
    "lw_alloc": """\
static inline lw_pointer lw_alloc(size_t align, size_t size) {
    if (size > PTRDIFF_MAX - align) return {NULL};
    return {aligned_alloc(align, size ? (size + align - 1) / align * align : align)};
}""",
    "lw_calloc": """\
static inline lw_pointer lw_calloc(size_t align, size_t size) {
    void *p = lw_alloc(align, size).p;
    return {p ? memset(p, 0, size) : NULL};
}""",
    "LW_BITCAST": """\
template <class To, class From> static __host__ __device__ inline To lw_bitcast(From from) {
    To to;
    memcpy((void *)&to, &from, sizeof to);
    return to;
}
#define LW_BITCAST(From, To, x) (lw_bitcast<To, From>(x))""",
    "lw_f32_from_bf16": """\
static __host__ __device__ inline float lw_f32_from_bf16(lw_bf16 x) {
    return __bfloat162float(x);
}""",
    "lw_bf16_from_f32": """\
static __host__ __device__ inline lw_bf16 lw_bf16_from_f32(float x) {
    return __float2bfloat16_rn(x);
}""",
}

_GRID = """\
/* Is there a block to launch? A grid that is too large sets the status. */
static bool lw_make_grid(dim3 *grid, int64_t x, int64_t y, int64_t z, cudaError_t *status) {{
    if (x <= 0 || y <= 0 || z <= 0) return false;
    if (x > {} || y > {} || z > {}) *status = cudaErrorInvalidConfiguration;
    *grid = dim3((unsigned)x, (unsigned)y, (unsigned)z);
    return *status == cudaSuccess;
}}"""


def definitions(arch: Architecture) -> dict[str, str]:
    """By name, each after those that it uses."""
    return {**_DEFINITIONS, "lw_make_grid": _GRID.format(*arch.grid)}

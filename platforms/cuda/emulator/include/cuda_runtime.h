// The CUDA language and its built-in functions, for a host compiler.
#pragma once

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cuda_runtime_api.h"
#include "lw_emulator.h"

#define __global__
#define __device__
#define __host__
#define __constant__
#define __forceinline__ LW_INLINE
#define __noinline__ __attribute__((noinline))
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))

// Vectors. Copying one is a single access, whatever the host's compiler would make of it.

#define LW_COPIED_WHOLE(V)                                                                      \
    V() = default;                                                                              \
    LW_INLINE V(const V &other) { lw_emulator::copy_vector(this, &other, sizeof(V)); }          \
    LW_INLINE V &operator=(const V &other) {                                                    \
        lw_emulator::copy_vector(this, &other, sizeof(V));                                      \
        return *this;                                                                           \
    }
#define LW_PAIR(V, T)                                                                           \
    struct alignas(2 * sizeof(T)) V {                                                           \
        T x, y;                                                                                 \
        LW_COPIED_WHOLE(V)                                                                      \
        LW_INLINE V(T x, T y) : x(x), y(y) {}                                                   \
    };                                                                                          \
    LW_INLINE V make_##V(T x, T y) { return {x, y}; }
#define LW_VECTORS(name, T)                                                                     \
    LW_PAIR(name##2, T)                                                                         \
    struct alignas(4 * sizeof(T)) name##4 {                                                     \
        T x, y, z, w;                                                                           \
        LW_COPIED_WHOLE(name##4)                                                                \
        LW_INLINE name##4(T x, T y, T z, T w) : x(x), y(y), z(z), w(w) {}                       \
    };                                                                                          \
    LW_INLINE name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }

LW_VECTORS(char, signed char)
LW_VECTORS(uchar, unsigned char)
LW_VECTORS(short, short)
LW_VECTORS(ushort, unsigned short)
LW_VECTORS(int, int)
LW_VECTORS(uint, unsigned)
LW_VECTORS(float, float)
LW_PAIR(double2, double)
LW_PAIR(longlong2, long long)
LW_PAIR(ulonglong2, unsigned long long)

// Launches

struct uint3 {
    unsigned x, y, z;
};
struct dim3 {
    unsigned x, y, z;
    constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};

namespace lw_emulator {
LW_INLINE uint3 coordinates(Coordinates which) {
    return {coordinate(which, 0), coordinate(which, 1), coordinate(which, 2)};
}

// `kernel<<<...>>>` becomes a call of this, and the kernel's arguments go to its result.
template <class... A>
auto launcher(void (*kernel)(A...), const char *name, int line, dim3 grid, dim3 block,
              size_t dynamic_bytes = 0, cudaStream_t stream = nullptr) {
    const Launch how{(const void *)kernel,        name,          line,  {grid.x, grid.y, grid.z},
                     {block.x, block.y, block.z}, dynamic_bytes, stream};
    return [=](A... arguments) {
        const auto thread = [=] { kernel(arguments...); };
        using Thread = decltype(thread);
        launch(how, [](const void *t) { (*(Thread *)t)(); }, &thread, sizeof thread);
    };
}
}  // namespace lw_emulator

#define threadIdx (lw_emulator::coordinates(lw_emulator::thread_index))
#define blockIdx (lw_emulator::coordinates(lw_emulator::block_index))
#define blockDim (lw_emulator::coordinates(lw_emulator::block_extent))
#define gridDim (lw_emulator::coordinates(lw_emulator::grid_extent))
constexpr int warpSize = 32;

// Collectives

LW_INLINE void __syncthreads(LW_HERE) { lw_emulator::sync_block(line); }
LW_INLINE void __syncwarp(unsigned mask = ~0u, LW_HERE) { lw_emulator::sync_warp(mask, line); }
LW_INLINE void __trap(LW_HERE) { lw_emulator::trap(line); }

#define LW_SHUFFLE(name, kind)                                                                  \
    template <class T>                                                                          \
    LW_INLINE T name(unsigned mask, T value, int operand, int width = warpSize, LW_HERE) {      \
        static_assert(sizeof(T) <= 8, "a shuffle moves at most 8 bytes");                       \
        uint64_t bits = 0;                                                                      \
        __builtin_memcpy(&bits, (const void *)&value, sizeof value);                            \
        bits = lw_emulator::shuffle(lw_emulator::Shuffle::kind, mask, bits, operand, width, line); \
        __builtin_memcpy((void *)&value, &bits, sizeof value);                                  \
        return value;                                                                           \
    }
LW_SHUFFLE(__shfl_sync, index)
LW_SHUFFLE(__shfl_up_sync, up)
LW_SHUFFLE(__shfl_down_sync, down)
LW_SHUFFLE(__shfl_xor_sync, butterfly)

// Memory. Threads take turns, so any update is atomic.

#define LW_ATOMIC(name, T, depends_on_order, result)                                            \
    __attribute__((no_sanitize("thread"), noinline)) inline T name(T *place, T value, LW_HERE) { \
        lw_emulator::check_atomic(place, sizeof(T), depends_on_order, line);                    \
        const T old = *place;                                                                   \
        *place = result;                                                                        \
        return old;                                                                             \
    }
#define LW_INTEGER_ATOMICS(T)                                                                   \
    LW_ATOMIC(atomicAdd, T, false, (T)((unsigned long long)old + value))                        \
    LW_ATOMIC(atomicMin, T, false, value < old ? value : old)                                   \
    LW_ATOMIC(atomicMax, T, false, value > old ? value : old)
LW_INTEGER_ATOMICS(int)
LW_INTEGER_ATOMICS(unsigned)
LW_INTEGER_ATOMICS(unsigned long long)
LW_ATOMIC(atomicAdd, float, true, old + value)
LW_ATOMIC(atomicAdd, double, true, old + value)

template <class T> LW_INLINE T __ldg(const T *place) { return *place; }
LW_INLINE size_t __cvta_generic_to_shared(const void *place, LW_HERE) {
    return lw_emulator::shared_address(place, line);
}
LW_INLINE size_t __cvta_generic_to_global(const void *place) { return (size_t)place; }

// Arithmetic. The fast approximations are given at full precision.

#define LW_BIT_CAST(name, To, From) \
    LW_INLINE To name(From x) { return lw_emulator::bit_cast<To>(x); }
LW_BIT_CAST(__float_as_int, int, float)
LW_BIT_CAST(__float_as_uint, unsigned, float)
LW_BIT_CAST(__int_as_float, float, int)
LW_BIT_CAST(__uint_as_float, float, unsigned)
LW_BIT_CAST(__double_as_longlong, long long, double)
LW_BIT_CAST(__longlong_as_double, double, long long)

#define LW_ROUNDED(prefix, T)                                                                   \
    LW_INLINE T prefix##add_rn(T a, T b) { return a + b; }                                      \
    LW_INLINE T prefix##sub_rn(T a, T b) { return a - b; }                                      \
    LW_INLINE T prefix##mul_rn(T a, T b) { return a * b; }                                      \
    LW_INLINE T prefix##div_rn(T a, T b) { return a / b; }                                      \
    LW_INLINE T prefix##rcp_rn(T a) { return 1 / a; }                                           \
    LW_INLINE T prefix##sqrt_rn(T a) { return sqrt(a); }
LW_ROUNDED(__f, float)
LW_ROUNDED(__d, double)
LW_INLINE float __fmaf_rn(float a, float b, float c) { return fmaf(a, b, c); }
LW_INLINE double __fma_rn(double a, double b, double c) { return fma(a, b, c); }
LW_INLINE float __fdividef(float a, float b) { return a / b; }

// Macros, since the C library may declare these names for itself.
#define __expf(x) expf(x)
#define __logf(x) logf(x)
#define __log2f(x) log2f(x)
#define __sinf(x) sinf(x)
#define __cosf(x) cosf(x)
#define rsqrtf(x) (1 / sqrtf(x))

template <class A, class B> LW_INLINE auto min(A a, B b) { return b < a || a != a ? b : a; }
template <class A, class B> LW_INLINE auto max(A a, B b) { return b > a || a != a ? b : a; }

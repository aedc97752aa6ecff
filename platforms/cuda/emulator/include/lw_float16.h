// What cuda_fp16.h and cuda_bf16.h have in common.
#pragma once

#include "cuda_runtime.h"

// A float has enough bits that rounding to it first does not change a 16-bit result.
#define LW_FLOAT16_OPERATOR(T, op, name)                                                        \
    LW_INLINE T name(T a, T b) { return T(float(a) op float(b)); }                              \
    LW_INLINE T name##_rn(T a, T b) { return name(a, b); }                                      \
    LW_INLINE T operator op(T a, T b) { return name(a, b); }                                    \
    LW_INLINE T &operator op##=(T &a, T b) { return a = name(a, b); }

#define LW_FLOAT16(T, Pair, name, type)                                                         \
    struct T {                                                                                  \
        uint16_t bits;                                                                          \
        T() = default;                                                                          \
        /* gcc gives no line to the copy of a trivial struct. */                                \
        LW_INLINE T(const T &other) : bits(other.bits) {}                                       \
        LW_INLINE T &operator=(const T &other) { return bits = other.bits, *this; }             \
        LW_INLINE T(double value) : bits(lw_emulator::narrow(type, value)) {}                   \
        LW_INLINE operator float() const { return lw_emulator::widen(type, bits); }             \
    };                                                                                          \
    LW_PAIR(Pair, T)                                                                            \
    LW_BIT_CAST(__##name##_as_ushort, unsigned short, T)                                        \
    LW_BIT_CAST(__##name##_as_short, short, T)                                                  \
    LW_BIT_CAST(__ushort_as_##name, T, unsigned short)                                          \
    LW_BIT_CAST(__short_as_##name, T, short)                                                    \
    LW_INLINE float __##name##2float(T x) { return x; }                                         \
    LW_INLINE T __float2##name(float x) { return x; }                                           \
    LW_INLINE T __float2##name##_rn(float x) { return x; }                                      \
    LW_INLINE T __double2##name(double x) { return x; }                                         \
    LW_INLINE Pair __floats2##name##2_rn(float x, float y) { return {x, y}; }                   \
    LW_INLINE Pair __halves2##name##2(T x, T y) { return {x, y}; }                              \
    LW_INLINE float2 __##name##22float2(Pair p) { return {p.x, p.y}; }                          \
    LW_FLOAT16_OPERATOR(T, +, __hadd)                                                           \
    LW_FLOAT16_OPERATOR(T, -, __hsub)                                                           \
    LW_FLOAT16_OPERATOR(T, *, __hmul)                                                           \
    LW_FLOAT16_OPERATOR(T, /, __hdiv)                                                           \
    LW_INLINE T __hneg(T x) { return -float(x); }                                               \
    LW_INLINE T operator-(T x) { return __hneg(x); }                                            \
    LW_INLINE T __habs(T x) { return fabsf(x); }                                                \
    LW_INLINE T __hfma(T a, T b, T c) { return fma(double(a), double(b), double(c)); }          \
    LW_ATOMIC(atomicAdd, T, true, old + value)

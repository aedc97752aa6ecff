// The WMMA API. Which element of a tile `x[i]` holds changes with the order of threads.
#pragma once

#include "cuda_bf16.h"
#include "cuda_fp16.h"

namespace nvcuda::wmma {
struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
namespace precision {
struct tf32;
}
enum layout_t { mem_row_major, mem_col_major };
}  // namespace nvcuda::wmma

namespace lw_emulator {
template <class T> struct Element;
template <class T, Type t> struct Stored {
    using Storage = T;
    static constexpr Type type = t;
};
template <> struct Element<__half> : Stored<__half, Type::f16> {};
template <> struct Element<__nv_bfloat16> : Stored<__nv_bfloat16, Type::bf16> {};
template <> struct Element<nvcuda::wmma::precision::tf32> : Stored<float, Type::tf32> {};
template <> struct Element<float> : Stored<float, Type::f32> {};
template <> struct Element<signed char> : Stored<signed char, Type::s8> {};
template <> struct Element<unsigned char> : Stored<unsigned char, Type::u8> {};
template <> struct Element<int> : Stored<int, Type::s32> {};

template <Role role, int rows, int columns, class T> struct Elements {
    using storage_element_type = typename Element<T>::Storage;
    static constexpr Type type = Element<T>::type;
    // As on a GPU, f16 inputs have 16 for each lane, even where that repeats some.
    enum { num_elements = role != Role::sums && type == Type::f16 ? 16 : rows * columns / 32 };
    storage_element_type x[num_elements];

    LW_INLINE Fragment described() const {
        return {(void *)x, num_elements, role, type, rows, columns};
    }
};

constexpr bool is_row_major(nvcuda::wmma::row_major *) { return true; }
constexpr bool is_row_major(nvcuda::wmma::col_major *) { return false; }
}  // namespace lw_emulator

namespace nvcuda::wmma {
template <class Use, int m, int n, int k, class T, class Layout = void> struct fragment;
template <int m, int n, int k, class T, class Layout>
struct fragment<matrix_a, m, n, k, T, Layout>
    : lw_emulator::Elements<lw_emulator::Role::a, m, k, T> {};
template <int m, int n, int k, class T, class Layout>
struct fragment<matrix_b, m, n, k, T, Layout>
    : lw_emulator::Elements<lw_emulator::Role::b, k, n, T> {};
template <int m, int n, int k, class T>
struct fragment<accumulator, m, n, k, T> : lw_emulator::Elements<lw_emulator::Role::sums, m, n, T> {};

template <class F>
LW_INLINE void fill_fragment(F &f, const typename F::storage_element_type &value) {
    for (auto &element : f.x) element = value;
}

template <class Use, int m, int n, int k, class T, class Layout>
LW_INLINE void load_matrix_sync(fragment<Use, m, n, k, T, Layout> &f,
                                const typename lw_emulator::Element<T>::Storage *from, unsigned ldm,
                                LW_HERE) {
    const bool is_row_major = lw_emulator::is_row_major((Layout *)nullptr);
    lw_emulator::wmma_load(f.described(), {from, ldm, is_row_major}, line);
}

template <int m, int n, int k, class T>
LW_INLINE void load_matrix_sync(fragment<accumulator, m, n, k, T> &f, const T *from, unsigned ldm,
                                layout_t layout, LW_HERE) {
    lw_emulator::wmma_load(f.described(), {from, ldm, layout == mem_row_major}, line);
}

template <int m, int n, int k, class T>
LW_INLINE void store_matrix_sync(T *to, const fragment<accumulator, m, n, k, T> &f, unsigned ldm,
                                 layout_t layout, LW_HERE) {
    lw_emulator::wmma_store(f.described(), {to, ldm, layout == mem_row_major}, line);
}

template <int m, int n, int k, class D, class T, class LayoutA, class LayoutB, class C>
LW_INLINE void mma_sync(fragment<accumulator, m, n, k, D> &d,
                        const fragment<matrix_a, m, n, k, T, LayoutA> &a,
                        const fragment<matrix_b, m, n, k, T, LayoutB> &b,
                        const fragment<accumulator, m, n, k, C> &c, bool saturates = false,
                        LW_HERE) {
    lw_emulator::wmma_multiply(d.described(), a.described(), b.described(), c.described(),
                               saturates, line);
}

LW_INLINE float __float_to_tf32(float x) {
    return __uint_as_float(lw_emulator::round_to_tf32(__float_as_uint(x)));
}
}  // namespace nvcuda::wmma

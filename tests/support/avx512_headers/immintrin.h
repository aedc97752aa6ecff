/* Stands in for the compiler's header, and adds AVX-512 in software through SIMDe. */
#pragma GCC system_header

#ifdef LW_EMULATED_IMMINTRIN_H
/* SIMDe asks for the real header. */
#include_next <immintrin.h>
#else
#define LW_EMULATED_IMMINTRIN_H
#include_next <immintrin.h>
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

#undef __m512
#undef __m512d
#undef __m512i
#define __m512 simde__m512
#define __m512d simde__m512d
#define __m512i simde__m512i

/* What SIMDe lacks, or does by touching all 64 bytes, lane by lane. */
#define LW_EMULATE(suffix, T, V, lanes)                                                \
    typedef union { V v; T at[lanes]; } lw_lanes_##suffix;                             \
    static inline V lw_emulated_mask_loadu_##suffix(V old, unsigned k, const void *p) { \
        lw_lanes_##suffix r = {old};                                                   \
        for (int i = 0; i < lanes; i++)                                                \
            if (k >> i & 1) r.at[i] = ((const volatile T *)p)[i];                      \
        return r.v;                                                                    \
    }                                                                                  \
    static inline void lw_emulated_mask_storeu_##suffix(void *p, unsigned k, V x) {    \
        lw_lanes_##suffix a = {x};                                                     \
        for (int i = 0; i < lanes; i++)                                                \
            if (k >> i & 1) ((volatile T *)p)[i] = a.at[i];                            \
    }                                                                                  \
    static inline T lw_emulated_reduce_add_##suffix(V x) {                             \
        lw_lanes_##suffix a = {x};                                                     \
        for (int half = lanes / 2; half; half /= 2)                                    \
            for (int i = 0; i < half; i++) a.at[i] += a.at[i + half];                  \
        return a.at[0];                                                                \
    }
LW_EMULATE(ps, float, simde__m512, 16)
LW_EMULATE(pd, double, simde__m512d, 8)

static inline simde__m512d lw_emulated_cvtps_pd(simde__m256 x) {
    union { simde__m256 v; float at[8]; } a = {x};
    lw_lanes_pd r;
    for (int i = 0; i < 8; i++) r.at[i] = a.at[i];
    return r.v;
}

#undef _mm512_mask_loadu_ps
#undef _mm512_mask_loadu_pd
#undef _mm512_maskz_loadu_ps
#undef _mm512_maskz_loadu_pd
#undef _mm512_mask_storeu_ps
#undef _mm512_mask_storeu_pd
#undef _mm512_reduce_add_ps
#undef _mm512_reduce_add_pd
#undef _mm512_cvtps_pd
#define _mm512_mask_loadu_ps lw_emulated_mask_loadu_ps
#define _mm512_mask_loadu_pd lw_emulated_mask_loadu_pd
#define _mm512_maskz_loadu_ps(k, p) lw_emulated_mask_loadu_ps(simde_mm512_setzero_ps(), k, p)
#define _mm512_maskz_loadu_pd(k, p) lw_emulated_mask_loadu_pd(simde_mm512_setzero_pd(), k, p)
#define _mm512_mask_storeu_ps lw_emulated_mask_storeu_ps
#define _mm512_mask_storeu_pd lw_emulated_mask_storeu_pd
#define _mm512_reduce_add_ps lw_emulated_reduce_add_ps
#define _mm512_reduce_add_pd lw_emulated_reduce_add_pd
#define _mm512_cvtps_pd lw_emulated_cvtps_pd
#endif

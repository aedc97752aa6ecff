/* AVX-512 in software, on a CPU with AVX2. It goes before any use of <immintrin.h>. */
#include <immintrin.h>
#include <math.h>
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

#undef __m512
#undef __m512d
#undef __m512i
#define __m512 simde__m512
#define __m512d simde__m512d
#define __m512i simde__m512i

/* What some versions of SIMDe lack or get wrong, such as a masked load that reads all 64 bytes,
 * is done lane by lane. Masks and addresses may have any type. */
#define LW_EACH(T) for (int i = 0; i < 64 / (int)sizeof(T); i++)
#define LW_LANES(T, x) ((union { __typeof__(x) v; T at[sizeof(x) / sizeof(T)]; }){x}).at
#define LW_EMULATED static __attribute__((unused, noinline))

#define LW_EMULATE(s, T, V, I)                                                                    \
    LW_EMULATED V lw_mask_loadu_##s(V others, unsigned k, const void *p) {                        \
        union { V v; T at[64 / sizeof(T)]; } r = {others};                                        \
        LW_EACH(T) if (k >> i & 1) r.at[i] = ((const volatile T *)p)[i];                          \
        return r.v;                                                                               \
    }                                                                                             \
    LW_EMULATED V lw_maskz_loadu_##s(unsigned k, const void *p) {                                 \
        return lw_mask_loadu_##s((V){0}, k, p);                                                   \
    }                                                                                             \
    LW_EMULATED void lw_mask_storeu_##s(void *p, unsigned k, V x) {                               \
        LW_EACH(T) if (k >> i & 1) ((volatile T *)p)[i] = LW_LANES(T, x)[i];                      \
    }                                                                                             \
    LW_EMULATED void lw_stream_##s(void *p, V x) {                                                \
        if ((uintptr_t)p % 64) __builtin_trap();                                                  \
        __builtin_memcpy(p, &x, 64);                                                              \
    }                                                                                             \
    LW_EMULATED V lw_gather_##s(V others, unsigned k, __m512i at, const void *p, int scale) {     \
        union { V v; T at[64 / sizeof(T)]; } r = {others};                                        \
        LW_EACH(T) if (k >> i & 1)                                                                \
            r.at[i] = *(const volatile T *)((const char *)p + 1L * LW_LANES(I, at)[i] * scale);   \
        return r.v;                                                                               \
    }
LW_EMULATE(ps, float, __m512, int32_t)
LW_EMULATE(pd, double, __m512d, int64_t)
LW_EMULATE(epi32, int32_t, __m512i, int32_t)
LW_EMULATE(epi64, int64_t, __m512i, int64_t)

/* The result has `value` in each lane. */
#define LW_MAP(V, T, name, parameters, value)      \
    LW_EMULATED V name parameters {                \
        union { V v; T at[64 / sizeof(T)]; } r;    \
        LW_EACH(T) r.at[i] = value;                \
        return r.v;                                \
    }
#define LW_EMULATE_FLOATS(s, T, V)                                                                \
    LW_MAP(V, T, lw_scalef_##s, (V x, V n), isnan(n[i]) ? n[i] : ldexp(x[i], (int)floor(n[i])))   \
    LW_MAP(V, T, lw_roundscale_##s, (V x, int mode),                                              \
           (mode % 4 == 0 ? rint : mode % 4 == 1 ? floor : mode % 4 == 2 ? ceil : trunc)(x[i]))   \
    LW_EMULATED T lw_reduce_add_##s(V x) {                                                        \
        for (int half = 32 / sizeof(T); half; half /= 2)                                          \
            for (int i = 0; i < half; i++) x[i] += x[i + half];                                   \
        return x[0];                                                                              \
    }
LW_EMULATE_FLOATS(ps, float, __m512)
LW_EMULATE_FLOATS(pd, double, __m512d)
LW_MAP(__m512d, double, lw_cvtps_pd, (__m256 x), x[i])
LW_MAP(__m512i, int32_t, lw_cvttps_epi32, (__m512 x),
       fabsf(x[i]) < 0x1p31f ? (int32_t)x[i] : INT32_MIN)

#define LW_EMULATE_COMPARISON(s, T)                                                               \
    LW_EMULATED unsigned lw_cmp_##s(__m512i x, __m512i y, int predicate) {                        \
        unsigned k = 0;                                                                           \
        LW_EACH(T) {                                                                              \
            const T a = LW_LANES(T, x)[i], b = LW_LANES(T, y)[i];                                 \
            const int answers[] = {a == b, a < b, a <= b, 0, a != b, a >= b, a > b, 1};           \
            k |= answers[predicate] << i;                                                         \
        }                                                                                         \
        return k;                                                                                 \
    }
LW_EMULATE_COMPARISON(epi32, int32_t)
LW_EMULATE_COMPARISON(epu32, uint32_t)
LW_EMULATE_COMPARISON(epi64, int64_t)
LW_EMULATE_COMPARISON(epu64, uint64_t)

#undef _mm512_cmp_epi32_mask
#define _mm512_cmp_epi32_mask lw_cmp_epi32
#undef _mm512_cmp_epu32_mask
#define _mm512_cmp_epu32_mask lw_cmp_epu32
#undef _mm512_cmp_epi64_mask
#define _mm512_cmp_epi64_mask lw_cmp_epi64
#undef _mm512_cmp_epu64_mask
#define _mm512_cmp_epu64_mask lw_cmp_epu64
#undef _mm512_mask_loadu_ps
#define _mm512_mask_loadu_ps lw_mask_loadu_ps
#undef _mm512_maskz_loadu_ps
#define _mm512_maskz_loadu_ps lw_maskz_loadu_ps
#undef _mm512_mask_storeu_ps
#define _mm512_mask_storeu_ps lw_mask_storeu_ps
#undef _mm512_stream_ps
#define _mm512_stream_ps lw_stream_ps
#undef _mm512_mask_i32gather_ps
#define _mm512_mask_i32gather_ps lw_gather_ps
#undef _mm512_mask_loadu_pd
#define _mm512_mask_loadu_pd lw_mask_loadu_pd
#undef _mm512_maskz_loadu_pd
#define _mm512_maskz_loadu_pd lw_maskz_loadu_pd
#undef _mm512_mask_storeu_pd
#define _mm512_mask_storeu_pd lw_mask_storeu_pd
#undef _mm512_stream_pd
#define _mm512_stream_pd lw_stream_pd
#undef _mm512_mask_i64gather_pd
#define _mm512_mask_i64gather_pd lw_gather_pd
#undef _mm512_mask_loadu_epi32
#define _mm512_mask_loadu_epi32 lw_mask_loadu_epi32
#undef _mm512_maskz_loadu_epi32
#define _mm512_maskz_loadu_epi32 lw_maskz_loadu_epi32
#undef _mm512_mask_storeu_epi32
#define _mm512_mask_storeu_epi32 lw_mask_storeu_epi32
#undef _mm512_stream_si512
#define _mm512_stream_si512 lw_stream_epi32
#undef _mm512_mask_i32gather_epi32
#define _mm512_mask_i32gather_epi32 lw_gather_epi32
#undef _mm512_mask_loadu_epi64
#define _mm512_mask_loadu_epi64 lw_mask_loadu_epi64
#undef _mm512_maskz_loadu_epi64
#define _mm512_maskz_loadu_epi64 lw_maskz_loadu_epi64
#undef _mm512_mask_storeu_epi64
#define _mm512_mask_storeu_epi64 lw_mask_storeu_epi64
#undef _mm512_scalef_ps
#define _mm512_scalef_ps lw_scalef_ps
#undef _mm512_roundscale_ps
#define _mm512_roundscale_ps lw_roundscale_ps
#undef _mm512_reduce_add_ps
#define _mm512_reduce_add_ps lw_reduce_add_ps
#undef _mm512_scalef_pd
#define _mm512_scalef_pd lw_scalef_pd
#undef _mm512_roundscale_pd
#define _mm512_roundscale_pd lw_roundscale_pd
#undef _mm512_reduce_add_pd
#define _mm512_reduce_add_pd lw_reduce_add_pd
#undef _mm512_cvtps_pd
#define _mm512_cvtps_pd lw_cvtps_pd
#undef _mm512_cvttps_epi32
#define _mm512_cvttps_epi32 lw_cvttps_epi32

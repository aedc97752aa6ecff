/* A functional model of the macros in Gemmini's `gemmini.h`, in its default configuration.
   It follows the documentation, and is not the hardware: it knows nothing of time.

   Commands run as late as they may, and stores reach main memory only at a fence, so a program
   that lacks one gives wrong results here too. */
#ifndef LW_GEMMINI_MODEL_H
#define LW_GEMMINI_MODEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define DIM 16
#define BANK_NUM 4
#define BANK_ROWS 4096
#define ACC_ROWS 1024
#define ADDR_LEN 32
#define GARBAGE_ADDR ((uint32_t)-1)
#define OUTPUT_STATIONARY 0
#define WEIGHT_STATIONARY 1
#define NO_ACTIVATION 0
#define RELU 1

typedef int8_t elem_t;
typedef int32_t acc_t;
enum tiled_matmul_type_t { OS, WS };

#include "lw_gemmini_model.h"

#define LW_GEMMINI(...) lw_gemmini_issue((struct lw_command){.line = __LINE__, __VA_ARGS__})

#define gemmini_extended4_config_ld(stride_, scale_, shrunk_, block_stride_, id) \
    LW_GEMMINI(.op = LW_CONFIG_LD, .unit = (id), \
               .load = {true, (shrunk_), (int64_t)(stride_), (block_stride_), (scale_)})
#define gemmini_extended3_config_ld(stride, scale, shrunk, id) \
    gemmini_extended4_config_ld(stride, scale, shrunk, DIM, id)
#define gemmini_config_ld(stride) gemmini_extended3_config_ld(stride, 1.0f, false, 0)

#define gemmini_extended_config_st(stride_, act_, scale_) \
    LW_GEMMINI(.op = LW_CONFIG_ST, .store = {true, (act_), (int64_t)(stride_), (scale_)})
#define gemmini_config_st(stride) gemmini_extended_config_st(stride, NO_ACTIVATION, 1.0f)

/* The activation and the shift act on results in the scratchpad, which are not modelled. */
#define gemmini_extended_config_ex(dataflow, act, shift, A_stride, A_transpose, B_transpose) \
    LW_GEMMINI(.op = LW_CONFIG_EX, \
               .execute = {true, (dataflow) == WS, (A_transpose), (B_transpose), (A_stride)})

#define LW_GEMMINI_MOVE(op_, id, host_, local, cols, rows) \
    LW_GEMMINI(.op = op_, .unit = id, .host = (uintptr_t)(host_), \
               .first = {(uint32_t)(local), (cols), (rows)})
#define gemmini_extended_mvin(...) LW_GEMMINI_MOVE(LW_MVIN, 0, __VA_ARGS__)
#define gemmini_extended_mvin2(...) LW_GEMMINI_MOVE(LW_MVIN, 1, __VA_ARGS__)
#define gemmini_extended_mvin3(...) LW_GEMMINI_MOVE(LW_MVIN, 2, __VA_ARGS__)
#define gemmini_extended_mvout(...) LW_GEMMINI_MOVE(LW_MVOUT, 0, __VA_ARGS__)
#define gemmini_mvin(host, local) gemmini_extended_mvin(host, local, DIM, DIM)
#define gemmini_mvout(host, local) gemmini_extended_mvout(host, local, DIM, DIM)

#define LW_GEMMINI_PAIR(op_, a, b, a_cols, a_rows, b_cols, b_rows) \
    LW_GEMMINI(.op = op_, .first = {(uint32_t)(a), (a_cols), (a_rows)}, \
               .second = {(uint32_t)(b), (b_cols), (b_rows)})
#define gemmini_extended_preload(...) LW_GEMMINI_PAIR(LW_PRELOAD, __VA_ARGS__)
#define gemmini_extended_compute_preloaded(...) LW_GEMMINI_PAIR(LW_COMPUTE, __VA_ARGS__)
#define gemmini_extended_compute_accumulated(...) LW_GEMMINI_PAIR(LW_COMPUTE_AGAIN, __VA_ARGS__)

#define gemmini_fence() lw_gemmini_fence()
#define gemmini_flush(skip) ((void)(skip))

#endif

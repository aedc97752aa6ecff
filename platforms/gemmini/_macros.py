"""The C of the instructions: calls to the macros of `gemmini.h`."""

from __future__ import annotations

PRELUDE = """\
#if __has_include("gemmini.h")
#include "gemmini.h"
#elif __has_include("include/gemmini.h")
#include "include/gemmini.h"
#else
#error "gemmini.h was not found: add its directory with -I, or build with target='gemmini-model'"
#endif

#define LW_GEMMINI_IS_DEFAULT (DIM == 16 && BANK_NUM * BANK_ROWS >= 16384 && ACC_ROWS >= 1024)
#if defined(DIM) && defined(BANK_ROWS) && defined(ACC_ROWS) && !LW_GEMMINI_IS_DEFAULT
#error "this code needs an array of 16 by 16, a 256 KiB scratchpad and a 64 KiB accumulator"
#endif

#define LW_LOCAL(element) ((uint32_t)(uintptr_t)&(element))
#define LW_ACCUMULATE 0x40000000u
#define LW_RAW 0x20000000u

/* What the config instructions last set, for one that configures itself to put back. */
__attribute__((weak)) struct lw_gemmini_settings {
    bool has_load[3], has_store, act;
    size_t load_stride[3], store_stride;
    float scale;
} lw_gemmini_held;

__attribute__((unused)) static inline void lw_gemmini_hold_ld(int id, size_t stride) {
    lw_gemmini_held.has_load[id] = true;
    lw_gemmini_held.load_stride[id] = stride;
}

__attribute__((unused)) static inline void lw_gemmini_hold_st(size_t stride, bool act, float by) {
    lw_gemmini_held.has_store = true;
    lw_gemmini_held.store_stride = stride;
    lw_gemmini_held.act = act;
    lw_gemmini_held.scale = by;
}

__attribute__((unused)) static inline void lw_gemmini_restore_ld(int id, bool always) {
    if (always || lw_gemmini_held.has_load[id]) {
        gemmini_extended3_config_ld(lw_gemmini_held.load_stride[id], 1.0f, 0, id);
    }
}

__attribute__((unused)) static inline void lw_gemmini_restore_st(void) {
    if (lw_gemmini_held.has_store) {
        gemmini_extended_config_st(
            lw_gemmini_held.store_stride, lw_gemmini_held.act, lw_gemmini_held.scale);
    }
}"""

FENCE = "gemmini_fence();"
CONFIG_EX = "gemmini_extended_config_ex(WS, 0, 0, 1, 0, 0);"
RESTORE_STORE = "lw_gemmini_restore_st();"


def lines(*statements: str) -> str:
    return "\n".join(statements)


def _loop(variable: str, count: str, statement: str) -> str:
    return f"for (int {variable} = 0; {variable} < {count}; {variable}++) {{{{ {statement} }}}}"


def config_ld(unit: int, stride: str, shrunk: bool = False) -> str:
    return f"gemmini_extended3_config_ld({stride}, 1.0f, {shrunk:d}, {unit});"


def hold_ld(unit: int, stride: str) -> str:
    return lines(config_ld(unit, stride), f"lw_gemmini_hold_ld({unit}, {stride});")


def restore_ld(unit: int, always: bool = False) -> str:
    return f"lw_gemmini_restore_ld({unit}, {str(always).lower()});"


def mvin(
    unit: int,
    host: str = "&{src_data}",
    local: str = "LW_LOCAL({dst_data})",
    columns: str = "{m}",
    rows: str = "{n}",
) -> str:
    return f"gemmini_extended_mvin{('', '2', '3')[unit]}({host}, {local}, {columns}, {rows});"


def mvin_rows(unit: int, step: int) -> str:
    """A row at a time, for a source whose stride in bytes no config field can stand for."""
    host = "&{src_data} + row * " + f"{step} * " * (step > 1) + "{src_stride:0}"
    return _loop("row", "{n}", mvin(unit, host, "LW_LOCAL({dst_data}) + row", rows="1"))


def mvin_blocks(unit: int, host: str = "&{src_data}") -> str:
    """With the usual block stride, one move serves only if the blocks lie 16 rows apart."""
    local = "LW_LOCAL({dst_data}) + block * {dst_stride:0} / 16"
    each = mvin(unit, host if host == "NULL" else f"{host} + 16 * block", local, "16")
    return lines(
        "if ({dst_stride:0} == 256) {{",
        "    " + mvin(unit, host, columns="16 * {m}"),
        "}} else {{",
        "    " + _loop("block", "{m}", each),
        "}}",
    )


def config_st(stride: str, act: str = "0", scale: str = "1.0f") -> str:
    return f"gemmini_extended_config_st({stride}, {act}, {scale});"


def hold_st(stride: str) -> str:
    held = f"lw_gemmini_hold_st({stride}, {{act}}, *{{scale}});"
    return lines(config_st(stride, "{act}", "*{scale}"), held)


def mvout(is_raw: bool = False) -> str:
    local = "LW_LOCAL({src_data})" + " | LW_RAW" * is_raw
    return f"gemmini_extended_mvout(&{{dst_data}}, {local}, {{m}}, {{n}});"


def matmul(accumulates: bool) -> str:
    result = "LW_LOCAL({C_data})" + " | LW_ACCUMULATE" * accumulates
    return lines(
        f"gemmini_extended_preload(LW_LOCAL({{B_data}}), {result}, {{M}}, {{K}}, {{M}}, {{N}});",
        "gemmini_extended_compute_preloaded(LW_LOCAL({A_data}), GARBAGE_ADDR, {K}, {N}, 16, 16);",
    )

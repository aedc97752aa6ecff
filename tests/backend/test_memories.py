"""Allocation, its failure, and each memory that ships."""

from __future__ import annotations

import platform
import re

import numpy as np
import pytest

from loopwright import (
    DRAM,
    KernelError,
    MemGenError,
    build,
    compile_procs,
    compile_procs_to_strings,
    instr,
    parse_proc,
    proc,
)
from loopwright.memories import (
    AMX_TILE,
    AVX2,
    AVX512,
    DRAM_STACK,
    DRAM_STATIC,
    GEMM_ACCUM,
    GEMM_SCRATCH,
    MDRAM,
)
from support.c_programs import SANITIZED, assert_agree, compile_c, run_main


def source_of(p):
    return compile_procs_to_strings([p], "k.h")[0]


def reverser(mem, extent="8"):
    text = f"""def reverse(n: size, x: f32[{extent}]):
        t: f32[{extent}] @ mem
        s: f32 @ mem
        for i in seq(0, {extent}):
            s = x[i]
            t[{extent} - 1 - i] = s
        for i in seq(0, {extent}):
            x[i] = t[i]"""
    return parse_proc(text, {"mem": mem})


class OwnArray(DRAM):
    @classmethod
    def alloc(cls, new_name, prim_type, shape, srcinfo):
        return f"{prim_type} {new_name}{''.join(f'[{n}]' for n in shape)};"


class OwnHeap(DRAM):
    @classmethod
    def alloc(cls, new_name, prim_type, shape, srcinfo):
        if not shape:
            return super().alloc(new_name, prim_type, shape, srcinfo)
        return f"{prim_type} *{new_name} = calloc({' * '.join(shape)}, sizeof({prim_type}));"


@pytest.mark.parametrize("mem", [DRAM, DRAM_STACK, DRAM_STATIC, OwnArray, OwnHeap])
def test_host_memories(mem, strict):
    x = np.arange(8, dtype=np.float32)
    np.testing.assert_array_equal(assert_agree(reverser(mem), 1, x)[1], x[::-1])
    assert ("free(t);" in source_of(reverser(mem))) == (mem is OwnHeap)


@pytest.mark.parametrize("mem", [DRAM_STACK, DRAM_STATIC])
def test_arrays_need_a_literal_shape(mem):
    with pytest.raises(MemGenError, match="literal shape") as refusal:
        source_of(reverser(mem, "n"))
    assert refusal.value.spans[0].line == 2


def test_a_large_buffer_is_not_on_the_stack():
    x = np.arange(2**22, dtype=np.float32)
    build(reverser(DRAM, str(2**22)))(1, x)
    assert x[0] == 2**22 - 1


def test_heap_buffers_are_aligned():
    @instr("*{out} = (uintptr_t){t} % 64;")
    def misalignment(n: size, t: i8[n], out: i64):
        out = 0

    @proc
    def f(n: size, out: i64):
        t: i8[n]
        misalignment(n, t, out)

    kernel, out = build(f), np.ones(1, np.int64)
    for n in (1, 3, 100, 10**6):
        kernel(n, out)
        assert out[0] == 0


def test_free_follows_the_last_use_through_a_window():
    @proc
    def f(n: size, x: f32[3]):
        t: f32[n, 2]
        row = t[0, :]
        part = row[1:2]
        part[0] = 5.0
        x[0] = part[0]
        x[1] = 2.0

    assert re.search(r"x\[0\] = t\[1\];\s*free\(t\);\s*x\[1\]", source_of(f))
    assert list(assert_agree(f, 3, np.zeros(3, np.float32))[1]) == [5, 2, 0]


COUNTING_MALLOC = """
#include <stdatomic.h>
#include <stdlib.h>
extern atomic_int live, budget;
static inline void *malloc_dram(size_t size) {
    if (budget-- <= 0) return NULL;
    live++;
    return malloc(size);
}
static inline void free_dram(void *p) { live--; free(p); }
"""

FAIL_EACH_ALLOCATION = """
#include <stdatomic.h>
atomic_int live, budget;
int main(void) {
    float x[3] = {0};
    for (int allowed = 0; allowed <= 16; allowed++) {
        budget = allowed;
        int status = outer(3, x);
        if (live || status != (allowed < 16)) return 1;
    }
    printf("%g", x[2]);
}
"""


@pytest.mark.parametrize(
    "flags", [[], ["-fopenmp"], pytest.param(SANITIZED, marks=pytest.mark.slow)], ids=str
)
def test_a_failed_allocation_frees_what_is_live(flags, tmp_path):
    @proc
    def inner(n: size, out: [f32][1]):
        a: f32[n] @ MDRAM
        b: f32[n] @ MDRAM
        a[0] = 1.0
        b[0] = 2.0
        out[0] += a[0] + b[0]

    @proc
    def outer(n: size, x: f32[n]):
        kept: f32[n] @ MDRAM
        for i in par(0, n):
            own: f32[1] @ MDRAM
            own[0] = 0.0
            for j in seq(0, 2):
                inner(n, own)
            kept[i] = own[0]
        for i in seq(0, n):
            x[i] = kept[i]

    (tmp_path / "custom_malloc.h").write_text(COUNTING_MALLOC)
    result = run_main(tmp_path, [outer], FAIL_EACH_ALLOCATION, *flags)
    assert (result.returncode, result.stdout) == (0, "6")


@proc
def cube(n: size, x: f32):
    t: f32[n, n, n]
    for i in seq(0, n):
        t[i, 0, 0] = x
    x += t[n - 1, 0, 0]


def test_a_size_that_overflows_fails_to_allocate(strict):
    kernel, x = build(cube), np.ones(1, np.float32)
    with pytest.raises(KernelError):
        kernel(2**22, x)
    kernel(2, x)
    assert x[0] == 2


def test_the_exo_abi_aborts_on_a_failed_allocation(tmp_path):
    main = "int main(void) { float x = 1; cube(NULL, 1 << 22, &x); }"
    assert run_main(tmp_path, [cube], main, exo_abi=True).returncode == -6


def test_unused_and_uninitialised_things_compile_cleanly(strict):
    @proc
    def f(n: size, unused: index, flag: bool, w: [f32][n], x: f32[2], y: f32[2]):
        never: f32
        only_set: f32[4]
        only_added: i8
        poison: f32[2]
        flags: bool[n]
        copy: bool
        only_set[1] = poison[0]
        only_added += 1
        copy = flags[0]
        same: f32
        same = same
        for i in seq(0, n):
            if i < i or n == n:
                x[0] = 1.0
        y[0] = y[0]

    zeros = [np.zeros(2, np.float32) for _ in range(3)]
    assert assert_agree(f, 2, 0, True, *zeros)[4][0] == 1


def register_copy(mem, kind, lanes, shape=None, window="1, :"):
    size = lanes * int(kind[-2:]) // 8
    text = f"""def move(dst: [{kind}][{lanes}] @ to, src: [{kind}][{lanes}] @ source):
        # @instr memcpy(&{{dst_data}}, &{{src_data}}, {size});
        for i in seq(0, {lanes}):
            dst[i] = src[i]"""
    scope = {
        "load": parse_proc(text, {"to": mem, "source": DRAM}),
        "store": parse_proc(text, {"to": DRAM, "source": mem}),
        "mem": mem,
    }
    text = f"""def copy(n: size, y: {kind}[{lanes}], x: {kind}[{lanes}]):
        r: {kind}[{shape or f"2, {lanes}"}] @ mem
        load(r[{window}], x)
        store(y, r[{window}])"""
    return parse_proc(text, scope)


@pytest.mark.parametrize("mem, bits", [(AVX2, 256), (AVX512, 512)])
@pytest.mark.parametrize("kind", ["f32", "f64", "ui16"])
def test_vector_registers(mem, bits, kind, tmp_path):
    if "x86" not in platform.machine():
        pytest.skip("needs immintrin.h")
    lanes = bits // int(kind[-2:])
    ctype = {"f32": "float", "f64": "double", "ui16": "uint16_t"}[kind]
    main = f"""int main(void) {{
        {ctype} x[{lanes}] = {{[{lanes - 1}] = 7}}, y[{lanes}];
        copy(1, y, x);
        printf("%d", (int)y[{lanes - 1}]);
    }}"""
    assert run_main(tmp_path, [register_copy(mem, kind, lanes)], main).stdout == "7"


@pytest.mark.parametrize(
    "lanes, shape, window, message",
    [
        (4, "2, 4", "1, :", "must be 8"),
        (8, "n + 1, 8", "1, :", "literal shape"),
        (4, "2, 8", "1, 4:8", "one whole"),
        (4, "2, 8", "1, 0:4", "one whole"),
        (8, "8, 8", ":, 0", "one whole"),
    ],
)
def test_vector_registers_refuse(lanes, shape, window, message):
    with pytest.raises(MemGenError, match=message):
        source_of(register_copy(AVX2, "f32", lanes, shape, window))


def test_gemmini_rows_are_handed_out_and_reused(strict):
    def address_of(mem, kind):
        text = f"""def address(out: [ui32][1], w: [{kind}][16] @ mem):
            # @instr {{out_data}} = (uint32_t)(uintptr_t)&{{w_data}};
            out[0] = 0"""
        return parse_proc(text, {"mem": mem})

    scratch, accumulator = address_of(GEMM_SCRATCH, "i8"), address_of(GEMM_ACCUM, "i32")

    @proc
    def f(n: size, out: ui32[4]):
        a: i8[n, 16] @ GEMM_SCRATCH
        b: i8[2, 3, 16] @ GEMM_SCRATCH
        scratch(out[0:1], a[0, :])
        c: i8[2, 16] @ GEMM_SCRATCH
        d: i32[4, 16] @ GEMM_ACCUM
        scratch(out[1:2], b[1, 1, :])
        scratch(out[2:3], c[1, :])
        accumulator(out[3:4], d[2, :])

    kernel, out = build(f), np.ones(4, np.uint32)
    with pytest.raises(KernelError):
        kernel(16380, out)
    for n in (5, 16378):
        kernel(n, out)
        assert list(out) == [0, n + 4, 1, 2**31 + 2]


@instr("{out_data} = {tile_int};")
def tile_number(out: [i32][1], tile: [i8][16, 64] @ AMX_TILE):
    out[0] = 0


def tiles(count, at_once):
    allocs = [f"t{k}: i8[16, 64] @ AMX_TILE" for k in range(count)]
    uses = [f"tile_number(out[{k}:{k + 1}], t{k})" for k in range(count)]
    body = (
        allocs + uses if at_once else [s for pair in zip(allocs, uses, strict=True) for s in pair]
    )
    scope = {"AMX_TILE": AMX_TILE, "tile_number": tile_number}
    return parse_proc(f"def tiles(out: i32[{count}]):\n    " + "\n    ".join(body), scope)


def test_amx_has_eight_tiles(tmp_path):
    with pytest.raises(MemGenError, match="all 8 chunks"):
        source_of(tiles(9, at_once=True))
    main = 'int main(void) { int32_t out[9]; tiles(out); printf("%d", out[7]); }'
    assert run_main(tmp_path, [tiles(8, at_once=True)], main).stdout == "7"
    assert run_main(tmp_path, [tiles(9, at_once=False)], main).stdout == "0"


@pytest.mark.slow
def test_amx_tiles_assemble(tmp_path):
    @instr("_tile_zero({tile_int});")
    def zero(tile: [i8][16, 64] @ AMX_TILE):
        pass

    @proc
    def f():
        data: i8[16, 64] @ AMX_TILE
        other: i8[16, 64] @ AMX_TILE
        zero(other)
        zero(data)

    compile_procs([f], tmp_path, "k.c", "k.h")
    compile_c(tmp_path, "-mamx-tile", "-S", "k.c")
    assert "%tmm1" in (tmp_path / "k.s").read_text()


def test_a_memory_can_demand_alignment():
    class Aligned(DRAM):
        alignment = 32

    kernel = build(parse_proc("def f(x: f32[4] @ Aligned):\n    x[0] = 1.0", {"Aligned": Aligned}))
    pool = np.zeros(32, np.float32)
    start = -pool.ctypes.data % 32 // 4
    kernel(pool[start : start + 4])
    assert pool[start] == 1
    with pytest.raises(ValueError, match="align"):
        kernel(pool[start + 1 : start + 5])


def test_a_window_keeps_the_alignment_that_its_parameter_demands():
    class Paged(DRAM):
        alignment = 4096

    @instr("*{out} += (uintptr_t)&{w_data} % 4096;")
    def misalignment(w: [i8][1] @ Paged, out: i64):
        out += 0

    def caller(start):
        text = f"""def f(n: size, out: i64):
            small: i8[8] @ Paged
            large: i8[n, 8192] @ Paged
            misalignment(small[0:1], out)
            misalignment(large[n - 1, {start}:{start + 1}], out)"""
        return parse_proc(text, {"Paged": Paged, "misalignment": misalignment})

    out = np.zeros(1, np.int64)
    build(caller(4096))(3, out)
    assert out[0] == 0
    with pytest.raises(MemGenError, match="aligned to 4096"):
        source_of(caller(64))

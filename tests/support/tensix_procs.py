"""Procs for Tenstorrent that are shaped unlike the apps, and a short way to write more."""

from __future__ import annotations

import functools
import textwrap

from loopwright import instr, parse_proc, proc
from loopwright.externs import relu
from loopwright.platforms import tenstorrent
from loopwright.platforms.tenstorrent import CircularBuffer, Dst, TileDRAM, to_cores
from loopwright.primitives import divide_loop, fission, set_memory, stage_mem
from loopwright.stdlib.accelerators import (
    divide_into_tiles,
    hoist_loop,
    order_loops,
    stage_tiles,
)


@instr("exp_tile_init();\nexp_tile({x_data});", '#include "api/compute/eltwise_unary/exp.h"')
def exp_tile(x: [f32][32, 32] @ Dst):
    for i in seq(0, 32):
        for j in seq(0, 32):
            x[i, j] = exp(x[i, j])


SCOPE = {"CB": CircularBuffer, "Dst": Dst, "TileDRAM": TileDRAM, "exp_tile": exp_tile}
SHORT = {
    "read": tenstorrent.read_tile,
    "write": tenstorrent.write_tile,
    "copy": tenstorrent.copy_tile,
    "pack": tenstorrent.pack_tile,
    "zero": tenstorrent.zero_tile,
    "add": tenstorrent.add_tiles,
    "mul": tenstorrent.mul_tiles,
    "matmul": tenstorrent.matmul_tiles,
}
TWO_STACKS = "n: size, x: f32[n, 32, 32] @ TileDRAM, y: f32[n, 32, 32] @ TileDRAM"


def by_hand(body, params=TWO_STACKS, **scope):
    """In the body, `read_` is the instruction for f32, and `read(a, b)` is it on whole tiles."""
    for name, make in SHORT.items():
        if f"{name}(" in body or f"{name}_(" in body:
            sizes = "32, " * (3 if name == "matmul" else 2)
            body = body.replace(f" {name}(", f" {name}_({sizes}")
            scope[f"{name}_"] = make("f32")
    text = f"def by_hand({params}):\n" + textwrap.indent(textwrap.dedent(body), "    ")
    return parse_proc(text, SCOPE | scope)


@functools.cache
def batched_layer():
    """Three grid loops, an update in place, two input formats, and a change of operation."""

    @proc
    def layer(L: size, M: size, N: size, K: size, A: bf16[L, M, K], B: bf16[K, N], C: f32[L, M, N]):
        for b in seq(0, L):
            for i in seq(0, M):
                for j in seq(0, N):
                    for k in seq(0, K):
                        C[b, i, j] += f32(A[b, i, k]) * f32(B[k, j])
                    C[b, i, j] = relu(C[b, i, j])

    p = divide_into_tiles(divide_into_tiles(layer, "i", 32), "j", 32)
    p = order_loops(p, "i_tile j_tile i j")
    p = stage_tiles(p, p.find_loop("j").body(), "C", "sums", Dst, over="i j")
    p = stage_tiles(p, "sums = _", "C", "C_in", CircularBuffer, over="i j")
    p = stage_tiles(p, "C = _", "C", "C_out", CircularBuffer.of_depth(1), over="i j")
    p = fission(p, p.find_loop("k").after(), 2)
    p = hoist_loop(divide_into_tiles(p, "k", 32), "k_tile", out_of="i #2")
    p = stage_tiles(p, "sums += _", "A", "A_in", CircularBuffer.of_depth(3), over="i k")
    p = stage_tiles(p, "sums += _", "B", "B_in", CircularBuffer, over="k j", out_of="i")
    return to_cores(p, "b i_tile j_tile")


@functools.cache
def from_primitives():
    """Blocks of two tiles side by side, staged by `stage_mem`."""

    @proc
    def product(M: size, N: size, A: f32[M, N], B: f32[M, N], C: f32[M, N]):
        assert M % 32 == 0 and N % 64 == 0
        for i in seq(0, M):
            for j in seq(0, N):
                C[i, j] = A[i, j] * B[i, j]

    p = divide_loop(product, "i", 32, ["io", "ii"], perfect=True)
    p = order_loops(divide_loop(p, "j", 64, ["jo", "ji"], perfect=True), "io jo ii ji")
    work = p.find_loop("ii")
    for name, copy, memory in (
        *((name, f"{name}_cb", CircularBuffer) for name in "ABC"),
        ("C_cb", "result", Dst),
    ):
        p = set_memory(stage_mem(p, work, name, copy), copy, memory)
    for loop in [*p.find_loop("i1", many=True), p.find_loop("ji")]:
        p = divide_loop(p, loop, 32, ["tile", "column"], perfect=True)
        p = order_loops(p, f"tile {loop.parent().name()}", around=p.forward(loop).body()[0])
    return to_cores(p, "io jo")


@functools.cache
def two_stages():
    """One core; a buffer within the compute kernel; a user's instruction; branches; windows."""
    return by_hand(
        """
        for int in seq(0, n):
            a: f32[32, 32] @ CB
            if reverse:
                read(a, x[n - 1 - int])
            else:
                read(a, x[(int + shift) % 2])
            d: f32[32, 32] @ Dst
            copy(d, a)
            if int % 2 == 1 and not reverse:
                exp_tile(d)
            middle: f32[32, 32] @ CB
            pack(middle, d)
            e: f32[2, 32, 32] @ Dst
            second = e[1]
            zero(second)
            matmul(second, a, middle)
            out: f32[32, 32] @ CB
            pack(out, second)
            write(y[int], out)
        """,
        "n: size, shift: index, reverse: bool, x: f32[n + 1, 32, 32] @ TileDRAM, "
        "y: f32[n, 32, 32] @ TileDRAM",
    )


@functools.cache
def swap():
    """The reader hands straight to the writer, twice into one slot, and both arrays change."""
    return by_hand(
        """
        for i in par(1, n):
            t: f32[2, 32, 32] @ CB
            read(t[0], y[i])
            read(t[0], x[i])
            read(t[1], y[i])
            write(y[i], t[0])
            write(x[i], t[1])
        """
    )


@functools.cache
def ragged_sums():
    """Loads for rows, columns and single cores in one loop; rows that differ in their trips."""
    return by_hand(
        """
        for b in par(0, L):
            for i in par(1, M):
                for j in par(0, N):
                    d: f32[32, 32] @ Dst
                    old: f32[2, 32, 32] @ CB
                    u: f32[2, 32, 32] @ CB
                    v: f32[2, 32, 32] @ CB
                    for k in seq(0, 2):
                        read(v[k], columns[b, j + k])
                        read(old[k], out[b, i, j])
                        read(u[k], rows[b, i - k])
                    copy(d, old[1])
                    for k in seq(0, 2):
                        matmul(d, u[k], v[k])
                    for k in seq(0, i % 3):
                        w: f32[32, 32] @ CB
                        read(w, rows[b, min(k, i)])
                        matmul(d, w, old[0])
                    o: f32[32, 32] @ CB
                    pack(o, d)
                    write(out[b, i, j], o)
        """,
        "L: size, M: size, N: size, rows: f32[L, M, 32, 32] @ TileDRAM, "
        "columns: f32[L, N + 1, 32, 32] @ TileDRAM, out: f32[L, M, N, 32, 32] @ TileDRAM",
    )


@functools.cache
def repeat():
    """One grid loop, whose cores all hand the same tiles from the reader to the writer."""
    return by_hand(
        """
        for i in par(0, n):
            for k in seq(0, 3):
                t: f32[32, 32] @ CB
                read(t, x[k])
                write(y[i, k], t)
        """,
        "n: size, x: f32[3, 32, 32] @ TileDRAM, y: f32[n, 3, 32, 32] @ TileDRAM",
    )

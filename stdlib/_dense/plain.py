"""The plain products that every kernel here descends from, and how one level calls the next.

A kernel is scheduled once, as a small proc on windows. The level above divides its own loops and
calls `use`: `replace` recognises the inner nest, and `call_eqv` swaps in the kernel and proves its
assertions there.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping

from loopwright import Procedure, parse_proc
from loopwright.cursors import ForCursor
from loopwright.primitives import call_eqv, divide_loop, lift_scope, rename, replace

from .steps import branches

_LOOPS = "i", "j", "k"


@functools.cache
def gemm(type: str, a_transposed: bool, b_transposed: bool) -> Procedure:
    a_shape, a = ("K, M", "k, i") if a_transposed else ("M, K", "i, k")
    b_shape, b = ("N, K", "j, k") if b_transposed else ("K, N", "k, j")
    return parse_proc(f"""
def gemm(M: size, N: size, K: size,
         A: [{type}][{a_shape}], B: [{type}][{b_shape}], C: [{type}][M, N]):
    assert stride(A, 1) == 1 and stride(B, 1) == 1 and stride(C, 1) == 1
    for i in seq(0, M):
        for j in seq(0, N):
            for k in seq(0, K):
                C[i, j] += A[{a}] * B[{b}]
""")


def row_major(type: str) -> Procedure:
    return gemm(type, False, False)


@functools.cache
def gemv(type: str) -> Procedure:
    return parse_proc(f"""
def gemv(M: size, K: size, A: [{type}][M, K], x: [{type}][K], y: [{type}][M]):
    assert stride(A, 1) == 1 and stride(x, 0) == 1
    for i in seq(0, M):
        for k in seq(0, K):
            y[i] += A[i, k] * x[k]
""")


def use(
    p: Procedure,
    plain: Procedure,
    kernel: Procedure,
    cases: Mapping[str, Procedure] | None = None,
    at: ForCursor | str = "i",
) -> Procedure:
    """In place of a nest like `plain`, call the first of `cases` that holds, or else `kernel`."""
    nest = (p.find_loop(at) if isinstance(at, str) else at).as_block()
    cases = {**(cases or {}), "True": kernel}
    p, calls = branches(replace(p, nest, plain), nest, list(cases))
    for call, chosen in zip(calls, cases.values(), strict=True):
        p = p if chosen is plain else call_eqv(p, call[0], chosen)
    return p


def block(p: Procedure, loop: str, size: int, outer: str) -> Procedure:
    """Run `loop` in blocks of at most `size`, counted by a new loop just outside the nest."""
    blocks = p.find_loop(loop)
    p = divide_loop(p, blocks, size, [outer, loop], tail="min")
    while isinstance(parent := p.forward(blocks).parent(), ForCursor) and parent.name() in _LOOPS:
        p = lift_scope(p, blocks)
    return p


def in_blocks(plain: Procedure, kernel: Procedure, name: str, **sizes: int) -> Procedure:
    """Run `kernel` on one block at a time. `sizes` are by loop, outermost first."""
    p = plain
    for loop, size in sizes.items():
        p = block(p, loop, size, f"{loop}b")
    return rename(use(p, plain, kernel), name)


# Kernels are kept by machine, and a program may make many variants of one.
cached = functools.lru_cache(maxsize=64)

"""A separable 3x3 blur: its two passes fused row by row, vectorized and unrolled."""

from __future__ import annotations

from loopwright import proc
from loopwright.memories import AVX2
from loopwright.platforms.x86 import (
    mm256_add_ps,
    mm256_broadcast_ss,
    mm256_loadu_ps,
    mm256_mul_ps,
    mm256_storeu_ps,
)
from loopwright.stdlib.scheduling import *

LANES, UNROLL = 8, 2


@proc
def blur(H: size, W: size, scale: f32[1], image: f32[H + 2, W + 2], out: f32[H, W]):
    rows: f32[H + 2, W]
    for y in seq(0, H + 2):
        for x in seq(0, W):
            rows[y, x] = (image[y, x] + image[y, x + 1] + image[y, x + 2]) * scale[0]
    for y in seq(0, H):
        for x in seq(0, W):
            out[y, x] = (rows[y, x] + rows[y + 1, x] + rows[y + 2, x]) * scale[0]


def slide(p):
    """Compute two rows ahead, and then one row of each pass in turn."""
    p = cut_loop(p, "y", 2)
    p = shift_loop(p, "y #1", 0)
    p = fuse(p, p.find_loop("y #1"), p.find_loop("y #2"))
    return simplify(p)


def to_register(p, expr, name):
    p = bind_expr(p, [expr], name)
    p = expand_dim(p, name, LANES, "lane")
    p = lift_alloc(p, name)
    p = set_memory(p, name, AVX2)
    return fission(p, p.find(f"{name}[_] = _").after())


def vectorize(p, loop, name):
    """One loop over the lanes for each load and each operation of the loop's one statement."""
    p = divide_loop(p, loop, LANES, ["xo", "lane"], tail="cut")

    def product():
        return p.forward(loop).body()[-1].body()[-1].rhs()

    p = to_register(p, product().rhs(), f"{name}_scale")
    p = to_register(p, product().lhs().lhs().lhs(), f"{name}_first")
    p = to_register(p, product().lhs().lhs().rhs(), f"{name}_second")
    p = to_register(p, product().lhs().lhs(), f"{name}_pair")
    p = to_register(p, product().lhs().rhs(), f"{name}_third")
    p = to_register(p, product().lhs(), f"{name}_sum")
    return to_register(p, product(), f"{name}_mean")


def schedule():
    p = slide(blur)
    loops = p.find_loop("x", many=True)
    for loop, name in zip(loops, ("top", "row", "column"), strict=True):
        p = vectorize(p, loop, name)
    p = simplify(p)
    p = replace_all(p, [mm256_loadu_ps, mm256_storeu_ps, mm256_broadcast_ss])
    p = replace_all(p, [mm256_add_ps, mm256_mul_ps])
    for loop in loops[1:]:
        p = divide_loop(p, loop, UNROLL, ["xoo", "xoi"], tail="cut")
        p = unroll_loop(p, p.forward(loop).body()[0])
    return simplify(p)

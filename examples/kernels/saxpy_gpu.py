"""y += a * x, on a GPU."""

from __future__ import annotations

from loopwright import proc
from loopwright.platforms.cuda import Global
from loopwright.primitives import bind_loop, divide_loop
from loopwright.syntax import f32, seq, size

n = size  # for linters, which look up the names in annotations


@proc
def saxpy(n: size, a: f32, x: f32[n] @ Global, y: f32[n] @ Global):
    for i in seq(0, n):
        y[i] += a * x[i]


fast = divide_loop(saxpy, "i", 256, ["block", "thread"])
fast = bind_loop(bind_loop(fast, "block", "blocks"), "thread", "threads")

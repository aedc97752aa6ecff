"""One step of gravity among bodies in a plane."""

from __future__ import annotations

from tiling import vectorized

from loopwright import proc
from loopwright.syntax import f32, seq, size, sqrt

n = size  # for linters, which look up the names in annotations


@proc
def kick(n: size, dt: f32, mass: f32[n], x: f32[n], y: f32[n], vx: f32[n], vy: f32[n]):
    for i in seq(0, n):
        for j in seq(0, n):
            dx: f32
            dx = x[j] - x[i]
            dy: f32
            dy = y[j] - y[i]
            r2: f32
            r2 = dx * dx + dy * dy + 0.01
            pull: f32
            pull = dt * mass[j] / (r2 * sqrt(r2))
            vx[i] += pull * dx
            vy[i] += pull * dy


fast = vectorized(kick, "j")

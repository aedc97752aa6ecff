"""Pipelines of several stages, of the kinds that `stdlib.halide` must place."""

from __future__ import annotations

from loopwright import proc


@proc
def box(H: size, W: size, X: f32[H + 2, W + 2], Y: f32[H, W]):
    t: f32[H + 2, W]
    for y in seq(0, H + 2):
        for x in seq(0, W):
            t[y, x] = X[y, x] + X[y, x + 1] + X[y, x + 2]
    for y in seq(0, H):
        for x in seq(0, W):
            Y[y, x] = t[y, x] + 2.0 * t[y + 1, x] + t[y + 2, x]


@proc
def diamond(H: size, W: size, X: f32[H + 4, W + 2], Y: f32[H, W]):
    """Both `b` and `Y` read `a`."""
    a: f32[H + 4, W + 2]
    for y in seq(0, H + 4):
        for x in seq(0, W + 2):
            a[y, x] = 2.0 * X[y, x]
    b: f32[H + 2, W + 1]
    for y in seq(0, H + 2):
        for x in seq(0, W + 1):
            b[y, x] = a[y, x] + a[y + 2, x + 1]
    for y in seq(0, H):
        for x in seq(0, W):
            Y[y, x] = b[y, x] - b[y + 2, x + 1] + 3.0 * a[y + 2, x + 2]


@proc
def summed(H: size, W: size, X: f32[H + 1, W + 2], Y: f32[H, W]):
    """The producer starts in one nest and is summed in another. The consumer is a sum too."""
    t: f32[H + 1, W]
    for y in seq(0, H + 1):
        for x in seq(0, W):
            t[y, x] = 1.0
    for k in seq(0, 3):
        for y in seq(0, H + 1):
            for x in seq(0, W):
                t[y, x] += X[y, x + k]
    for y in seq(0, H):
        for x in seq(0, W):
            Y[y, x] = 0.0
            for k in seq(0, 2):
                Y[y, x] += t[y + k, x]


@proc
def accumulated(H: size, W: size, X: f32[H + 1, W + 2], Y: f32[H, W]):
    t: f32[H + 1, W]
    most: f32
    for y in seq(0, H + 1):
        for x in seq(0, W):
            most = X[y, x]
            for k in seq(1, 3):
                most = max(most, X[y, x + k])
            t[y, x] = most
    for y in seq(0, H):
        for x in seq(0, W):
            Y[y, x] = t[y, x] - t[y + 1, x]


@proc
def clamped(H: size, W: size, X: f32[H, W], Y: f32[H, W]):
    t: f32[H, W]
    for y in seq(0, H):
        for x in seq(0, W):
            left: f32
            left = X[y, max(x - 1, 0)]
            t[y, x] = left + left + X[y, min(x + 1, W - 1)]
    for y in seq(0, H):
        for x in seq(0, W):
            Y[y, x] = t[max(y - 1, 0), x] - t[min(y + 1, H - 1), x]


@proc
def resampled(H: size, W: size, X: f32[2 * H + 1, W], Y: f32[H, W]):
    """Rows are halved, and columns doubled, by way of a producer that writes two at once."""
    t: f32[2 * H + 1, 2 * W]
    for y in seq(0, 2 * H + 1):
        for x in seq(0, W):
            t[y, 2 * x] = X[y, x]
            t[y, 2 * x + 1] = -X[y, x]
    for y in seq(0, H):
        for x in seq(0, W):
            Y[y, x] = t[2 * y, x / 2] + 2.0 * t[2 * y + 2, x / 2 + 1]


@proc
def flipped(H: size, W: size, X: f32[H + 1, W], Y: f32[H, W]):
    t: f32[W, H + 1]
    for y in seq(0, H + 1):
        for x in seq(1, W + 1):
            t[x - 1, H - y] = X[y, x - 1] + f32(y)
    for y in seq(0, H):
        for x in seq(0, W):
            Y[y, x] = t[W - 1 - x, y] - t[W - 1 - x, y + 1]

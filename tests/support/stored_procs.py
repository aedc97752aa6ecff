"""A user's own things, and a proc that has every form that the JSON has."""

from __future__ import annotations

from loopwright import DRAM, Extern, config, instr, proc
from loopwright.externs import Extern_Typecheck_Error, relu
from loopwright.memories import AVX2, DRAM_STACK
from loopwright.platforms.x86 import mm256_loadu_ps, mm256_storeu_ps


class Scratch(DRAM):
    pass


class Twice(Extern):
    def typecheck(self, args):
        if len(args) != 1:
            raise Extern_Typecheck_Error("it takes one argument")
        return args[0].type

    def compile(self, args, prim_type):
        return f"(2 * {args[0]})"

    def interpret(self, args):
        return args[0] + args[0]


twice = Twice("twice")


@config
class Dial:
    gain: f32
    on: bool


@instr("{dst_data} = -{src_data}; /* a template */", "/* a global */")
def negate(dst: [f32][1], src: [f32][1]):
    assert Dial.on
    dst[0] = -src[0]


@proc
def copy8(dst: [f32][8], src: [f32][8]):
    assert stride(dst, 0) == 1 and stride(src, 0) == 1
    v: f32[8] @ AVX2
    mm256_loadu_ps(v, src)
    mm256_storeu_ps(dst, v)


@proc
def every_form(
    n: size, flip: bool, a: f32, x: [f32][n, 8], at: i32[n], y: f32[n, 8], bits: ui8[2], top: f64
):
    """Every statement
    and every expression."""
    assert stride(x, 1) == 1
    Dial.gain = a
    Dial.on = True
    for i in par(0, n, threads=2):
        copy8(y[i, 0:8], x[i, 0:8])
    tiles: f32[4, 4] @ DRAM.tiled((2, 2))
    own: f32[2] @ Scratch
    stack: f32 @ DRAM_STACK
    for i in seq(0, n):
        row = y[i, 0:8]
        for i in seq(0, min(n, 4)):
            tiles[i, i % 2] = f32(i / 2)
            row[0] += tiles[i, i % 2]
        own[0] = twice(relu(row[1])) * Dial.gain - 1e-05
        negate(row[2:3], own[0:1])
        stack = select(row[3] != nan or not flip, fma(row[3], 2, -0.0), inf)
        row[3] *= pow(abs(stack), 0.5) + sqrt(exp(-row[4]))
        if 0 <= at[i] and at[i] < 8:
            top = max(top, f64(row[at[i]]))
        else:
            pass
        bits[0] |= ui8(bitcast(row[5], i32) >> 23 & ~1)
        bits[1] ^= bits[0] << 1


SCOPE = {"Scratch": Scratch, "twice": twice, "Dial": Dial, "negate": negate}

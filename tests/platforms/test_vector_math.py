"""The error that each math instruction declares, against numpy in greater precision."""

import functools

import numpy as np
import pytest

from loopwright import parse_proc
from support.emulators import build_for, machines

WIDE = {"f32": np.float64, "f64": np.longdouble}
UNARY = {
    "exp": np.exp,
    "exp2": np.exp2,
    "log": np.log,
    "log2": np.log2,
    "sin": np.sin,
    "cos": np.cos,
    "tanh": np.tanh,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
}
FUNCTIONS = {**UNARY, "pow": np.power}


def every_function(machine, type):
    """`out[k]` is function `k` of `x`, or of `x` and `y`."""
    lanes = machine.lanes(type)
    scope = {role: machine.instr(role, type) for role in ("load", "store")}
    scope |= {f"vector_{role}": machine.instr(role, type) for role in FUNCTIONS}
    shape = f"{type}[n, {lanes}]"
    lines = [f"{name}: {type}[{lanes}] @ Registers" for name in "abc"]
    lines += ["load(a, x[i, :])", "load(b, y[i, :])"]
    for k, role in enumerate(FUNCTIONS):
        lines += [f"vector_{role}(c, a{', b' * (role == 'pow')})", f"store(out[{k}, i, :], c)"]
    head = f"def f(n: size, x: {shape}, y: {shape}, out: {type}[{len(FUNCTIONS)}, n, {lanes}]):"
    text = "\n        ".join([f"{head}\n    for i in seq(0, n):", *lines])
    return parse_proc(text, {**scope, "Registers": machine.vector_memory})


@functools.cache
def inputs(type, count):
    dtype, rng = np.dtype(f"float{type[1:]}"), np.random.default_rng(0)
    info = np.finfo(dtype)
    edges = [0, np.inf, np.nan, 1, 2, 3, 0.5, 0.625, info.max, info.tiny, info.smallest_subnormal]
    edges = np.array([*edges, *np.negative(edges)], dtype)
    reach = np.log2(info.max) + 40
    parts = [
        np.frombuffer(rng.bytes(count * dtype.itemsize), dtype),  # every exponent
        rng.uniform(-reach, reach, count),  # past overflow and underflow
        rng.uniform(-4, 4, count),
        1 + rng.normal(size=count) * 10 ** rng.uniform(-8, -0.5, count),
        np.pi / 2 * np.round(10 ** rng.uniform(0, 10, count)),  # the zeros of sin and cos
    ]
    with np.errstate(all="ignore"):
        x = np.concatenate(parts).astype(dtype)
        y = (rng.uniform(-reach, reach, x.size) / np.log2(np.abs(x))).astype(dtype)
    x[np.isnan(x)] = np.nan  # not a signalling one
    y[::4] = rng.integers(-5, 6, y[::4].size)
    pairs = np.repeat(edges, edges.size), np.tile(edges, edges.size)
    return [
        np.concatenate([both, part])[: x.size] for both, part in zip(pairs, (x, y), strict=True)
    ]


@functools.cache
def answers(type, count):
    x, y = (part.astype(WIDE[type]) for part in inputs(type, count))
    with np.errstate(all="ignore"):
        return [f(x) if role in UNARY else f(x, y) for role, f in FUNCTIONS.items()]


def errors(machine, type, count):
    """For each function, its worst error in units of the last place, and where."""
    x, y = inputs(type, count)
    out = np.empty((len(FUNCTIONS), x.size), x.dtype)
    rows = -1, machine.lanes(type)
    kernel = build_for(machine, every_function(machine, type))
    kernel(x.reshape(rows), y.reshape(rows), out.reshape(len(FUNCTIONS), *rows))
    for role, got, exact in zip(FUNCTIONS, out, answers(type, count), strict=True):
        with np.errstate(all="ignore"):
            rounded = exact.astype(x.dtype)
            error = np.abs(got - exact) / np.abs(np.spacing(rounded))
        # What is not finite, and the sign of a zero, must be exactly right.
        same = (got == rounded) & (np.signbit(got) == np.signbit(rounded))
        error[(got == 0) & (exact == 0) | np.isnan(error)] = np.inf
        error[same & ~np.isfinite(error) | np.isnan(got) & np.isnan(exact)] = 0
        if role == "sigmoid":  # As in its definition, exp(-x) overflows before the result is 0.
            error[(got == 0) & (exact < 1.001 / np.finfo(x.dtype).max)] = 0
        worst = np.argmax(error)
        yield role, float(error[worst]), (x[worst], y[worst], got[worst], exact[worst])


@pytest.mark.parametrize("type", WIDE)
@pytest.mark.parametrize("machine", machines())
def test_the_declared_error_holds_everywhere(machine, type):
    if np.finfo(WIDE[type]).nmant <= 52 and type == "f64":
        pytest.skip("numpy has nothing more precise than f64 here")
    for role, error, where in errors(machine, type, 8192):
        assert error <= machine.instr(role, type).node().instr.ulps, (role, where)

"""C and the interpreter agree on every operation, at every type, at the edges."""

from __future__ import annotations

import itertools

import ml_dtypes
import numpy as np
import pytest

from loopwright import externs, parse_proc
from support.c_programs import run_both

FLOATS = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64}
INTEGERS = {
    f"{sign}i{bits}": np.dtype(f"{sign}int{bits}").type
    for sign in ("", "u")
    for bits in (8, 16, 32, 64)
}
NUMBERS = FLOATS | INTEGERS
TYPES = NUMBERS | {"bool": np.bool_}
SCOPE = {name: getattr(externs, name) for name in ("relu", "expf", "fmaxf", "sigmoid")}
SCOPE["pick"] = externs.select

ON_NUMBERS = """
    a + b; a - b; a * b; a / b; a % b; -a; -(-a); a - (b - c); a * b + c; (a + b) * c; a / 3; a % 3
    a / 0; a % 0; 7 / b; min(a, b); max(a, b); abs(a); fma(a, b, c); select(a < b, a, c)
    relu(a - b); pick(a, b, c, a); (a + b) / 2; max(a * b, c)
"""
ON_FLOATS = """
    sqrt(a); reciprocal(a); floor(a); ceil(a); trunc(a); fmaxf(a, b); a * 0.1; a + 1e-45; a * 1e300
    a + inf; min(a, -inf); a * nan; a + -0.0; a * 65519.0; a * 1.00390625; 1.0 / 3.0 * a
"""
ON_INTEGERS = """
    a & b; a | b; a ^ b; ~a; a << b; a >> b; 1 << b; a << 7; a >> 7; a << 64; a >> 64; a >> 40
    (a + b) >> 1; (a << 3) >> 2; ~a & b | c ^ a; a + b & c; (2 ^ 8) + a; (a | b) * c
    select(a < b, 1, 2) << 31
"""
APPROXIMATE = """
    exp(a); exp2(a); log(a); log2(a); sin(a); cos(a); tanh(a); pow(a, b); expf(a); sigmoid(a)
"""
TESTS = """
    a < b; a <= b; a == b; a != b; a > b; a >= b; a == a; a >= 0; a + b < c; a < 0 and a > 5
    not a < b; (a < b) == (b < c); a < b and b < c or a == c
"""


def split(*texts):
    return [part.strip() for part in ";".join(texts).replace("\n", ";").split(";") if part.strip()]


def edges(name):
    if name == "bool":
        return np.array([False, True])
    if name in INTEGERS:
        info = np.iinfo(TYPES[name])
        values = [0, 1, 2, 7, -1, -7, info.bits - 1, info.bits, 100, 2**24 + 1, 2**53 + 1]
        values += [info.min, info.min + 1, info.max - 1, info.max]
        return np.array([v for v in values if info.min <= v <= info.max], TYPES[name])
    info = ml_dtypes.finfo(TYPES[name])
    values = [0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 0.1, 3.0, np.inf, -np.inf, np.nan]
    return np.array([*values, info.max, info.min, info.smallest_subnormal], TYPES[name])


def operands(name):
    a, b = map(np.array, zip(*itertools.product(edges(name), repeat=2), strict=True))
    return a, b, np.random.default_rng(0).permutation(a)


class Table:
    """One proc that evaluates groups of statements on `a`, `b` and `c`, one result a row."""

    def __init__(self, name):
        self.name, self.groups = name, []

    def add(self, result, statements, approximate=False):
        self.groups.append((result, statements, approximate))

    def check(self, *inputs):
        params = [f"{x}_in: {self.name}[n]" for x in "abc"]
        body = [line for x in "abc" for line in (f"{x}: {self.name}", f"{x} = {x}_in[i]")]
        outputs = []
        for k, (result, statements, _) in enumerate(self.groups):
            params.append(f"out{k}: {result}[{len(statements)}, n]")
            body += [s.replace("OUT", f"out{k}[{row}, i]") for row, s in enumerate(statements)]
            outputs.append(np.zeros((len(statements), len(inputs[0])), TYPES[result]))
        head = f"def table(n: size, {', '.join(params)}):\n  for i in seq(0, n):\n    "
        p = parse_proc(head + "\n    ".join(body), SCOPE)
        compiled, interpreted = run_both(p, *inputs, *outputs)
        for group, gots, wants in zip(self.groups, compiled[3:], interpreted[3:], strict=True):
            result, statements, approximate = group
            for statement, got, want in zip(statements, gots, wants, strict=True):
                wrong = np.flatnonzero(~same(got, want, result, approximate))
                assert not wrong.size, (statement, [x[wrong[0]] for x in (*inputs, got, want)])


def same(got, want, name, approximate):
    if name not in FLOATS:
        return got == want
    info = ml_dtypes.finfo(TYPES[name])
    with np.errstate(all="ignore"):
        got, want = got.astype(np.float64), want.astype(np.float64)
        if approximate:
            return np.isclose(got, want, 4 * float(info.eps), float(info.tiny), equal_nan=True)
    return (got == want) & (np.signbit(got) == np.signbit(want)) | np.isnan(got) & np.isnan(want)


def assigned(expressions):
    return [f"OUT = {e}" for e in expressions]


@pytest.mark.parametrize("name", NUMBERS)
def test_operations(name, strict):
    table = Table(name)
    table.add(name, assigned(split(ON_NUMBERS, ON_FLOATS if name in FLOATS else ON_INTEGERS)))
    table.add("bool", assigned(split(TESTS)))
    reductions = ["OUT += b", "OUT *= b", "OUT = max(OUT, b)", "OUT = min(OUT, b)", "OUT += i32(b)"]
    if name in FLOATS:
        table.add(name, assigned(split(APPROXIMATE)), approximate=True)
    else:
        info = np.iinfo(TYPES[name])
        reductions += ["OUT |= b", "OUT &= b", "OUT ^= b"]
        limits = (info.min, info.max)
        table.add(name, assigned(f"a {op} {x}" for op in "+*/%&" for x in limits))
        table.add("bool", assigned(f"a {op} {x}" for op in ("<", "<=", "==") for x in limits))
    table.add(name, [f"OUT = a; {reduction}" for reduction in reductions])
    table.check(*operands(name))


def test_operations_on_bools(strict):
    table = Table("bool")
    table.add("bool", assigned(split("a & b; a | b; a ^ b; not a; a == b; a != b; (not a) == b")))
    table.add("bool", assigned(split("a and b or c; a | b & c; select(a, b, c); a ^ b ^ c")))
    table.add("bool", [f"OUT = a; OUT {op}= b" for op in "&|^"])
    table.check(*map(np.array, zip(*itertools.product([False, True], repeat=3), strict=True)))


@pytest.mark.parametrize("name", TYPES)
def test_conversions(name, strict):
    values = edges(name)
    if name in FLOATS:
        powers = [sign * 2.0**n for sign in (1, -1) for n in (7, 8, 15, 16, 31, 32, 63, 64)]
        more = [x + step for x in powers for step in (-1, -0.5, 0, 1)] + [1 + 2**-11 + 2**-40]
        with np.errstate(over="ignore"):
            values = np.concatenate([values, np.array(more).astype(TYPES[name])])
    table = Table(name)
    for target, kind in TYPES.items():
        expressions = [f"{target}(a)", f"{target}(3 * i - 200)"]
        if "bool" not in (name, target):
            expressions.append("a")
            if np.dtype(kind).itemsize == values.itemsize:
                expressions.append(f"bitcast(a, {target})")
        table.add(target, assigned(expressions))
    table.check(values, values, values)

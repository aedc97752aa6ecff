"""Every operation of the language on awkward values, for a device to agree with `interpret` on."""

import itertools
import re

import ml_dtypes
import numpy as np

from loopwright import DRAM, externs, interpret, parse_proc

DTYPES = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
    "f64": np.float64,
    **{f"i{bits}": np.dtype(f"int{bits}").type for bits in (8, 16, 32, 64)},
    **{f"ui{bits}": np.dtype(f"uint{bits}").type for bits in (8, 16, 32, 64)},
}
_ON_NUMBERS = """
    a + b; a - b; a * b; a / b; a % b; -a; abs(a); min(a, b); max(a, b); select(a < b, a, b)
    select(a == b or not a >= b, b, a); select(a != b and a > 1, a, b); relu(a); T(a <= b)
    T(bool(a)); T(f32(a)); T(i32(a)); T(ui32(a)); T(i8(a)); T(ui16(a)); T((i - 7) / 4 + (3 - i) % 5)
"""
_ON_FLOATS = "floor(a); ceil(a); trunc(a); fmaxf(a, b); min(a, inf); max(a, nan); reciprocal(a)"
_ON_INTEGERS = "a & b; a | b; a ^ b; ~a; a << b; a >> b; fma(a, b, a); a / 2; a % 3; a << 33"
_APPROXIMATE = """
    exp(a); exp2(a); log(a); log2(a); sqrt(a); tanh(a); pow(a, b); sigmoid(a); expf(a)
    sin(min(abs(a), 3.0)); cos(min(abs(a), 3.0)); fma(a, b, a)
"""
COUNT = 256


def expressions(kind, approximate):
    text = _ON_NUMBERS + (_ON_FLOATS + _APPROXIMATE * approximate if "f" in kind else _ON_INTEGERS)
    parts = (part.strip() for line in text.split("\n") for part in line.split(";"))
    return [part.replace("T(", f"{kind}(") for part in parts if part]


def operands(kind):
    """Each of 16 values against each."""
    if "f" in kind:
        values = [
            0,
            1,
            -1,
            0.5,
            2,
            -2.5,
            3,
            -3,
            7.75,
            200,
            -129,
            6e4,
            -0.25,
            np.inf,
            -np.inf,
            np.nan,
        ]
    else:
        limits = np.iinfo(DTYPES[kind])
        values = [
            0,
            1,
            2,
            3,
            7,
            8,
            15,
            31,
            32,
            100,
            limits.max,
            limits.max - 1,
            limits.max // 2 + 1,
        ]
        values += [limits.min, -1, -7] if limits.min else [16, 33, 64]
    return np.array(list(itertools.product(values, repeat=2)), DTYPES[kind]).T.copy()


def check(kind, nests, run, memory=DRAM, approximate=True):
    """`nests(statements)` gives the lines that run each statement for every `i` below COUNT."""
    texts = expressions(kind, approximate)
    statements = [f"out[{row}, i] = {_on_elements(text)}" for row, text in enumerate(texts)]
    params = f"x: {kind}[2, {COUNT}] @ memory, out: {kind}[{len(texts)}, {COUNT}] @ memory"
    body = "".join(f"    {line}\n" for line in nests(statements))
    names = {name: getattr(externs, name) for name in ("relu", "fmaxf", "sigmoid", "expf")}
    p = parse_proc(f"def operations({params}):\n{body}", {**names, "memory": memory})
    x = operands(kind)
    expected, got = np.zeros((2, len(texts), COUNT), x.dtype)
    interpret(p, x, expected)
    run(p, x, got)
    for text, ours, theirs in zip(texts, got, expected, strict=True):
        if "f" in kind:
            ours, theirs = ours.astype(np.float64), theirs.astype(np.float64)
            eps = float(ml_dtypes.finfo(x.dtype).eps)
            slack = max(2 * eps, 2e-5) if text in _APPROXIMATE else 0
            is_right = np.isclose(ours, theirs, slack, slack, equal_nan=True)
        else:
            is_right = ours == theirs
        assert is_right.all(), (
            text,
            x[:, ~is_right][:, :4],
            ours[~is_right][:4],
            theirs[~is_right][:4],
        )


def _on_elements(text):
    return re.sub(r"\b[ab]\b", lambda name: f"x[{'ab'.index(name[0])}, i]", text)

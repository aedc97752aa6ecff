import numpy as np
import pytest

from loopwright import SchedulingError, build, parse_proc
from loopwright.stdlib.scheduling import stage_mem, use_fma

REDUCTIONS = {
    "r += x[i]": np.add,
    "r *= x[i]": np.multiply,
    "r = max(r, x[i])": np.maximum,
    "r = min(r, x[i])": np.minimum,
    "r &= x[i]": np.bitwise_and,
    "r |= x[i]": np.bitwise_or,
    "r ^= x[i]": np.bitwise_xor,
}
TYPES = {"f32": np.float32, "i8": np.int8, "ui64": np.uint64}


def reduction(type, *lines):
    body = "".join(f"        {line}\n" for line in lines)
    return parse_proc(f"def p(x: {type}[2], r: {type}):\n    for i in seq(0, 2):\n{body}")


@pytest.mark.parametrize(
    ("type", "line"),
    [(t, line) for t in TYPES for line in REDUCTIONS if t != "f32" or line[2] not in "&|^"],
)
def test_a_partial_result_starts_at_the_identity(type, line):
    kernel = build(stage_mem(reduction(type, line), "for i in _: _", "r", "part", accum=True))
    for values in ([7, 3, 11], [-7, -3, -11]):
        data = np.array(values).astype(TYPES[type])
        expected = REDUCTIONS[line].reduce(data, dtype=data.dtype)
        kernel(data[:2], data[2:])
        assert data[2] == expected


def test_two_operators_have_no_partial_result():
    p = reduction("f32", "r += x[i]", "r *= x[i]")
    with pytest.raises(SchedulingError, match="one operator"):
        stage_mem(p, "for i in _: _", "r", "part", accum=True)


def test_fma_rounds_once():
    x, r = np.float32([1 + 2**-12, 0]), np.float32([-1])
    build(use_fma(reduction("f32", "r += x[i] * x[i]"), "r += _"))(x, r)
    assert r[0] == 2**-11 + 2**-24


@pytest.mark.parametrize(
    ("type", "line"),
    [("f32", "r += x[i]"), ("i8", "r += x[i] * x[i]"), ("f32", "r += f64(x[i]) * f64(x[i])")],
)
def test_what_is_no_fma(type, line):
    with pytest.raises(SchedulingError):
        use_fma(reduction(type, line), "r += _")

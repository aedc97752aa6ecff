"""The same Python on arrays and on tensors gives the same dtypes, shapes and values."""

import operator
import os
import random

import numpy as np
import pytest

from loopwright import LoopwrightError, interpret
from loopwright.stdlib import tensor
from loopwright.stdlib.tensor._formulas import FORMULAS
from loopwright.stdlib.tensor._operations import OPERATIONS

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

UFUNCS = [getattr(np, name) for name in sorted({*FORMULAS, *OPERATIONS} - {"select", "cast"})]
SEEDS = int(os.environ.get("TENSOR_SEEDS", 50))


def run(outputs, inputs, arrays, expected, sizes=()):
    results = [np.empty(np.shape(x) or (1,) * (x.dtype == bool), x.dtype) for x in expected]
    interpret(tensor.lower(outputs, inputs), *sizes, *arrays, *results)
    return [result.reshape(np.shape(x)) for result, x in zip(results, expected, strict=True)]


def assert_same(actual, expected, what, tolerance=1e-5):
    assert actual.dtype == expected.dtype, what
    if expected.dtype.kind == "f":
        tolerance = 4e-3 if expected.dtype == np.float16 else tolerance
        np.testing.assert_allclose(actual, expected, tolerance, 1e-30, err_msg=str(what))
    else:
        np.testing.assert_array_equal(actual, expected, err_msg=str(what))


SAMPLES = {
    "float32": [0, 1e-9, -0.5, 1.5, 2.5, -3, 20, np.inf, -np.inf, np.nan],
    "int8": [0, 1, -1, 3, -7, 127, -128],
    "uint16": [0, 1, 3, 17, 65535],
    "bool": [False, True],
    "int64": [-1, 5],
    "uint64": [5, 2**64 - 1],
    "float16": [0.1, -2.5],
}


@pytest.mark.parametrize(
    "dtypes",
    [(t, t) for t in ("float32", "int8", "uint16", "bool")]
    + [("int64", "uint64"), ("float16", "int8"), ("bool", "float32")],
    ids="-".join,
)
def test_every_ufunc(dtypes):
    x, y = (np.array(SAMPLES[dtype], dtype) for dtype in dtypes)
    x = x[:, None].copy()
    inputs = [tensor.input("x", x.shape, x.dtype), tensor.input("y", y.shape, y.dtype)]
    cases = []
    for ufunc in UFUNCS:

        def compute(x, y, ufunc=ufunc):
            is_power = ufunc is np.power and x.dtype.kind == "i"
            return ufunc(*(x, y & 15 if is_power else y)[: ufunc.nin])

        try:
            expected = compute(x, y)
        except TypeError:
            with pytest.raises(LoopwrightError):
                compute(*inputs)
        else:
            cases.append((ufunc, compute(*inputs), expected))
    names, outputs, expected = zip(*cases, strict=True)
    for name, actual, wanted in zip(
        names, run(outputs, inputs, [x, y], expected), expected, strict=True
    ):
        if name is np.reciprocal and wanted.dtype.kind != "f":
            actual, wanted = actual[x != 0], wanted[x != 0]
        if name is np.hypot:
            actual = np.where(np.isnan(x + y), wanted, actual)
        assert_same(actual, wanted, name)


def test_python_numbers_are_weak():
    def compute(x, k):
        return [
            *(x * 2.5, 1 - x, 2**x, x**2, abs(x) ** 0.5, x**-1, x**0, x**2.5, x * np.float64(2)),
            *(k + 1, k / 2, k * 0.5, 7 // k, k**3, k < 300, -300 >= k, (k > 0) + 1, 1 << k),
            *(np.where(k, x, 0), np.where(x > 1, 1, 2.5), np.where(True, k, 3), *divmod(k, 2)),
            *(np.round(x), np.round(x / 7, 2), np.round(x * 30, -1), k.round()),
            *(np.clip(x, 1, 2), k.astype("float16"), x.astype(bool), np.ones_like(k) + 2),
        ]

    arrays = [np.float32([0.5, 1.5, 3]), np.int8([-3, 0, 100])]
    inputs = [tensor.input("x", 3), tensor.input("k", 3, "i8")]
    expected = compute(*arrays)
    actual = run(compute(*inputs), inputs, arrays, expected)
    for number, pair in enumerate(zip(actual, expected, strict=True)):
        assert_same(*pair, number)


@pytest.mark.parametrize("dtype", ["float32", "int16"])
def test_functions_made_of_others(dtype):
    def compute(x, y):
        return [
            *(np.einsum("bij,jk->bki", x, y), np.einsum("...j, jk", x, y), np.einsum("ji", y)),
            *(np.einsum("bij,jk,lk->", x, y, y), np.einsum("a...c,cd->...", x, y)),
            *(np.hstack([y, y]), np.hstack([y[0], y[1, 0]]), np.vstack([y, y[0]])),
            *(*np.split(x, 2, -1), *np.split(y, [1, 3]), np.diff(x, 2), np.diff(y > 0, axis=0)),
            *(np.roll(x, 5), np.roll(x, (-1, 8, 1), (0, 2, 1)), np.repeat(x, 2, 1)),
            *(np.repeat(y, 3), np.tile(y, 2), np.tile(y, (2, 1, 3)), np.tril(x), np.triu(y, -1)),
            *(np.linalg.norm(x), np.linalg.norm(x, 1, 1), np.linalg.norm(y, np.inf, 0, True)),
            *(np.count_nonzero(x, axis=1), (x > 0).sum(), (x > 8).any(1), (x > -8).all(0)),
            *(x.sum(1), x.argmax(2), y.argmin()),
        ]

    rng = np.random.default_rng(0)
    arrays = [rng.integers(-9, 10, shape).astype(dtype) for shape in ((2, 3, 4), (4, 2))]
    inputs = [tensor.input(name, a.shape, dtype) for name, a in zip("xy", arrays, strict=True)]
    expected = list(map(np.asarray, compute(*arrays)))
    actual = run(compute(*inputs), inputs, arrays, expected)
    for number, pair in enumerate(zip(actual, expected, strict=True)):
        assert_same(*pair, number)


@pytest.mark.parametrize("subscripts", ["ii", "i", "ij->k", "ij->ii", "ij,jk", "i-j", 3])
def test_bad_subscripts(subscripts):
    with pytest.raises(LoopwrightError, match=r"axis|axes"):
        np.einsum(subscripts, tensor.input("x", (3, 3)))


def test_a_long_sum_of_narrow_integers_does_not_overflow():
    x = np.full(70000, 65535, np.uint16)
    assert tensor.jit(np.sum, schedule=lambda p: p)(x) == 70000 * 65535


def crop_or_pad(x, widths, mode):
    if isinstance(x, tensor.Tensor):
        return np.pad(x, widths, mode)
    wide = np.pad(x, [(max(a, 0), max(b, 0)) for a, b in widths], mode)
    return wide[tuple(slice(max(-a, 0), b if b < 0 else None) for a, b in widths)]


def random_shape(rng, count):
    shape = []
    while count > 1 or rng.random() < 0.2:
        shape.append(rng.choice([d for d in range(1, count + 1) if count % d == 0]))
        count //= shape[-1]
    return [-1, *shape[1:]] if shape and rng.random() < 0.5 else shape


def random_step(rng, x):
    """A function of two values, for a first one of this shape. It may not fit the second."""
    axis, some = rng.randint(-x.ndim, max(x.ndim - 1, 0)), rng.sample(range(x.ndim), x.ndim)
    axes = rng.choice([None, axis, tuple(some[: rng.randint(0, x.ndim)])])
    keepdims, shape = rng.random() < 0.5, random_shape(rng, x.size)

    def item(n):
        ends = [rng.choice([None, None, rng.randint(-n - 1, n + 1)]) for _ in range(2)]
        run = slice(*ends, rng.choice([None, None, 2, -1, -2]))
        return rng.choice([run, run, run, rng.randrange(-n, n)])

    key = [item(n) for n in x.shape[: rng.randint(0, x.ndim)]]
    key.insert(rng.randint(0, len(key)), rng.choice([None, ...]))
    widths = [(rng.randint(-1, 2), rng.randint(-1, 2)) for _ in x.shape]
    mode = rng.choice(["constant", "constant", "edge", "reflect"])
    binary = rng.choice([operator.add, operator.sub, operator.mul, np.maximum, operator.lt])
    reduction = rng.choice([np.sum, np.max, np.min, np.prod, np.mean, np.any, np.var])
    return rng.choice(
        [
            *[lambda x, y: binary(x, y)] * 3,
            *[lambda x, y: x[tuple(key)]] * 2,
            *[lambda x, y: x.reshape(shape)] * 2,
            *[lambda x, y: reduction(x, axes, keepdims=keepdims)] * 2,
            *[lambda x, y: crop_or_pad(x, widths, mode)] * 2,
            lambda x, y: np.exp(np.tanh(x * 1.0)),
            lambda x, y: x * x + x,
            lambda x, y: np.where(x > y, x, 1),
            lambda x, y: x.transpose(some),
            lambda x, y: np.broadcast_to(x, (2, *x.shape)),
            lambda x, y: x - x.max(axes, keepdims=True),
            lambda x, y: x @ y,
            lambda x, y: x @ x.swapaxes(-1, -2),
            lambda x, y: np.concatenate([x, -x * y, x], axis),
            lambda x, y: np.moveaxis(np.stack([x, y], axis), 0, -1),
            lambda x, y: np.lib.stride_tricks.sliding_window_view(np.flip(x), 2, axis),
        ]
    )


@pytest.mark.parametrize("is_symbolic", [False, True])
def test_random_programs(is_symbolic):
    steps = 0
    for seed in range(SEEDS):
        rng, data = random.Random(seed), np.random.default_rng(seed)
        sizes = {"m": rng.choice([3, 4, 5]), "n": rng.choice([2, 4, 6])}
        shapes = [("m", "n"), ("n", 4), (2, "m", 1)]
        fixed = [tuple(sizes.get(n, n) for n in shape) for shape in shapes]
        arrays = [data.integers(-2, 3, s).astype(rng.choice(["float64", "int32"])) for s in fixed]
        inputs = [
            tensor.input(f"x{k}", (shapes if is_symbolic else fixed)[k], array.dtype)
            for k, array in enumerate(arrays)
        ]
        values = list(zip(arrays, inputs, strict=True))
        while len(values) < 9:
            x, y = rng.choice(values[-3:]), rng.choice(values)
            step = random_step(rng, x[0])
            try:
                wanted = np.asarray(step(x[0], y[0]))
                if not 0 < wanted.size <= 100:
                    continue
            except (ValueError, TypeError, IndexError):
                continue
            try:
                values.append((wanted, step(x[1], y[1])))
            except LoopwrightError as error:
                assert is_symbolic or "reflection" in error.message or not x[0].ndim, (seed, error)
        expected, outputs = zip(*values[-2:], strict=True)
        given = [sizes["m"], sizes["n"]] * is_symbolic
        try:
            tensor.lower(outputs, inputs).partial_eval(*given)
        except LoopwrightError as error:
            # An end that lies past a symbolic axis fails an assertion, where numpy would clamp it.
            assert is_symbolic and "can never all hold" in error.message, (seed, error)
            continue
        actual = run(outputs, inputs, arrays, expected, given)
        for pair in zip(actual, expected, outputs, strict=True):
            assert pair[2].dtype == pair[1].dtype
            np.testing.assert_allclose(pair[0] * 1.0, pair[1] * 1.0, 1e-6, 1e-9, err_msg=seed)
        steps += 1
    assert steps > SEEDS * 0.7

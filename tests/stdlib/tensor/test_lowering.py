import re

import numpy as np
import pytest

from loopwright import ArgumentTypeError, ArgumentValueError, build, interpret, parse_proc
from loopwright.stdlib import tensor

x, w = tensor.input("x", ("m", "n")), tensor.input("w", ("n", 8))
grid = tensor.input("grid", (4, 6))


def body(*outputs):
    p = tensor.lower(outputs if outputs[1:] else outputs[0])
    assert parse_proc(str(p)).fingerprint() == p.fingerprint()
    return str(p).split("):\n", 1)[1]


def test_one_proc_serves_every_size():
    e = np.exp(x - x.max(-1, keepdims=True))
    p = tensor.lower({"soft": e / e.sum(-1, keepdims=True), "dense": np.maximum(x @ w, 0)})
    assert [arg.name() for arg in p.args()] == ["m", "n", "x", "w", "soft", "dense"]
    assert str(p).count("exp(") == 1 and "[i, j] += x[i, k] * w[k, j]" in str(p)
    kernel, rng = build(p), np.random.default_rng(0)
    for m, n in (1, 1), (5, 19):
        a, b = rng.random((m, n), np.float32), rng.random((n, 8), np.float32) - 0.5
        soft, dense = np.empty_like(a), np.empty((m, 8), np.float32)
        kernel(a, b, soft, dense)
        np.testing.assert_allclose(soft, np.exp(a) / np.exp(a).sum(1, keepdims=True), 1e-5)
        np.testing.assert_allclose(dense, np.maximum(a @ b, 0), 1e-5, 1e-6)


def test_views_need_no_buffer_and_seldom_a_division():
    views = [
        grid.reshape(24) * 2,
        grid.reshape(3, 8).reshape(2, 12).reshape(4, 6),
        grid.T.reshape(2, 3, 4).sum(0),
        w.reshape(-1, 2),
        grid[None, 1:, ::-2].expand(5, -1, -1).permute(2, 0, 1).pad(((0, 0), (-1, -1), (0, 0))),
    ]
    assert not re.search("@ DRAM|/|%", body(*views))


def test_only_what_is_dear_and_used_again_is_stored():
    centred = x - x.mean(1, keepdims=True)
    text = body(centred / np.sqrt(x.var(1, keepdims=True) + 1e-5))
    assert "f32[m, n]" not in text and text.count("+= x[i, k]") == 1
    assert "t = x[i, k] - stage[i]" in text and "+= t * t" in text


def test_the_interior_of_a_padded_stencil_has_no_guard():
    padded = np.pad(grid, 1)
    interior = body(padded[2:, 1:-1] + padded[1:-1, :-2]).splitlines()[:3]
    assert [line.strip() for line in interior] == [
        "for i in seq(0, 3):",
        "for j in seq(1, 6):",
        "out[i, j] = grid[i + 1, j] + grid[i, j - 1]",
    ]


def test_a_long_or_doubling_chain_stays_small():
    def chain(v):
        for _ in range(300):
            v = v * v * 0.25 + 0.5
        return v

    data, out = np.float32([0.5, 1]), np.empty(2, np.float32)
    interpret(tensor.lower(chain(tensor.input("v", 2))), data, out)
    np.testing.assert_array_equal(out, chain(data))


def test_sizes_are_data_and_slices_become_assertions():
    n = x.shape[1]
    p = tensor.lower(x[2, 1:] * tensor.arange(1, n, dtype="f32") / n)
    assert "assert m >= 3" in str(p) and "assert n >= 2" in str(p)
    out = np.empty(3, np.float32)
    interpret(p, np.ones((3, 4), np.float32), out)
    assert out.tolist() == [0.25, 0.5, 0.75]
    p = tensor.lower((x[0, 1:] * n**-0.5 + 1 / n + (n - 0.5)) * np.sqrt(n).astype("f32"))
    interpret(p, np.ones((1, 4), np.float32), out)
    assert out.tolist() == [8.5] * 3


@pytest.mark.parametrize(
    ("write", "kind", "words"),
    [
        (lambda: grid + grid.T, ArgumentValueError, "(4, 6) and (6, 4) do not broadcast"),
        (lambda: np.maximum(x, x.T), ArgumentValueError, "matches only itself"),
        (lambda: grid @ grid, ArgumentValueError, "6 and 4 differ"),
        (lambda: np.sum(grid, axis=2), ArgumentValueError, "axis 2 is out of range"),
        (lambda: grid.max((0, -2)), ArgumentValueError, "repeated"),
        (lambda: grid.sum(1.0), ArgumentTypeError, "an axis is an int"),
        (lambda: grid.reshape(5, -1), ArgumentValueError, "cannot reshape"),
        (lambda: x.reshape(-1), ArgumentValueError, "not affine"),
        (lambda: w.reshape(8, -1), ArgumentValueError, "multiplied by a size"),
        (lambda: grid.expand(4, 12), ArgumentValueError, "cannot be broadcast"),
        (lambda: grid.permute(0), ArgumentValueError, "not an order"),
        (lambda: grid.pad(-2), ArgumentValueError, "no elements"),
        (lambda: grid.pad([(1, 1)] * 3), ArgumentValueError, "each of 2 axes"),
        (lambda: grid[4], ArgumentValueError, "out of range"),
        (lambda: grid[0, 0, 0], ArgumentValueError, "3 indices"),
        (lambda: grid[::0], ArgumentValueError, "step"),
        (lambda: grid[grid > 0], ArgumentTypeError, "`where`"),
        (lambda: grid & 1, ArgumentTypeError, "not defined on float32"),
        (lambda: grid.astype("i8") + 300, ArgumentValueError, "not a value of int8"),
        (lambda: grid.astype(complex), ArgumentTypeError, "cannot hold"),
        (lambda: bool(grid), ArgumentTypeError, "no value"),
        (lambda: np.sort(grid), ArgumentTypeError, "not defined on tensors"),
        (lambda: tensor.lower(x @ w, [x]), ArgumentValueError, "`w`, which is not among"),
        (lambda: tensor.lower({"m": x}), ArgumentValueError, "two arguments"),
    ],
)
def test_a_mistake_is_reported_where_it_is_written(write, kind, words):
    with pytest.raises(kind) as caught:
        write()
    assert words in str(caught.value)
    assert caught.value.call_site == (__file__, write.__code__.co_firstlineno)

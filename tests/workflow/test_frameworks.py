"""Arrays of other libraries, and a kernel as a PyTorch operator."""

from __future__ import annotations

import ml_dtypes
import numpy as np
import pytest

from loopwright import ArgumentTypeError, ArgumentValueError, build, interpret, parse_proc, proc
from loopwright.torch import custom_op


@proc
def scale(m: size, n: size, a: f32, x: [bf16][m, n + 1], y: f32[m, n]):
    for i in seq(0, m):
        for j in seq(0, n):
            y[i, j] += a * f32(x[i, j + 1])


@proc
def add_one(n: size, x: [f32][n]):
    for i in seq(0, n):
        x[i] += 1.0


class Foreign:
    """Speaks DLPack alone, and in its first version."""

    def __init__(self, array, device=1):
        self.array, self.device = array, device

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()

    def __dlpack_device__(self):
        return self.device, 0


def test_a_dlpack_array_is_used_in_place():
    x, kernel = np.zeros(6, np.float32), build(add_one)
    kernel(Foreign(x[::-2]))
    interpret(add_one, Foreign(x[:2]))
    assert x.tolist() == [1, 2, 0, 1, 0, 1]
    with pytest.raises(ArgumentValueError, match="`x` .* on another device"):
        kernel(Foreign(x, device=2))
    with pytest.raises(ArgumentTypeError, match="float32, not float64"):
        kernel(Foreign(np.zeros(2)))


@pytest.mark.slow
def test_torch_tensors():
    torch = pytest.importorskip("torch")
    x, y, kernel = torch.arange(8).bfloat16().reshape(4, 2).T, torch.ones(2, 3), build(scale)
    kernel(torch.tensor(2.0), x, y)
    assert torch.equal(y, 1 + 2 * x[:, 1:].float())
    with pytest.raises(ArgumentValueError, match="detach"):
        kernel(2.0, x, y.requires_grad_())


@pytest.mark.slow
def test_a_lazily_negated_tensor_never_loses_its_sign():
    torch = pytest.importorskip("torch")
    x = torch.complex(torch.ones(3), torch.ones(3)).conj().imag
    with pytest.raises(ArgumentValueError, match="resolve_neg"):
        build(add_one)(x)
    copy = parse_proc("def f(x: [f32][3], y: f32[3]):\n  for i in seq(0, 3): y[i] = x[i]")
    assert custom_op(copy, returns="y")(x).tolist() == [-1, -1, -1]


@pytest.mark.slow
def test_jax_arrays_are_read_in_place_and_never_written():
    jnp = pytest.importorskip("jax.numpy")
    x, y = jnp.asarray(np.array([[1, 2, 3]], ml_dtypes.bfloat16)), np.zeros((1, 2), np.float32)
    build(scale)(2.0, x, y)
    assert y.tolist() == [[4, 6]]
    with pytest.raises(ArgumentValueError, match="read-only"):
        build(scale)(2.0, x, jnp.asarray(y))


@pytest.mark.slow
def test_a_custom_op_survives_torch_compile():
    torch = pytest.importorskip("torch")
    bump, scaled = custom_op(add_one), custom_op(scale, "tests::scaled", returns="y")

    @torch.compile(fullgraph=True, dynamic=True, backend="aot_eager")
    def model(x):
        y = scaled(3.0, x)
        bump(y[0])
        return y * 2

    for shape in (2, 4), (5, 3):
        x = torch.arange(shape[0] * shape[1]).bfloat16().reshape(shape)
        expected = 6 * x[:, 1:].float()
        expected[0] += 2
        assert torch.equal(model(x), expected)
    torch.library.opcheck(torch.ops.tests.scaled, (3.0, x))
    torch.library.opcheck(bump, (torch.ones(4),))
    with pytest.raises(ArgumentTypeError, match="bfloat16") as caught:
        scaled(3.0, x.float())
    assert caught.value.call_site[0] == __file__
    with pytest.raises(ArgumentValueError, match="writes no argument 'x'"):
        custom_op(scale, returns="x")

"""Every shipped instruction's template, on the model, against its body in the interpreter."""

from __future__ import annotations

import itertools

import numpy as np
import pytest
from ml_dtypes import bfloat16, finfo

from loopwright import build, interpret
from loopwright.platforms import tenstorrent
from loopwright.primitives import make_instr
from support.installed import needs
from support.tensix_procs import by_hand

pytestmark = needs("c++")
rng = np.random.default_rng(0)
DTYPES = {"f32": np.float32, "bf16": bfloat16}
TYPE_PAIRS = list(itertools.product(DTYPES, DTYPES))
SPECIAL = [np.inf, -np.inf, np.nan, -0.0, 1.0, -3.0]
SHAPES = {"start": "nm", "a": "nm", "b": "nm", "left": "nk", "right": "km"}


def arithmetic(type, dst):
    """Each instruction that writes Dst, with its operands."""
    found = {tenstorrent.copy_tile(type, dst): ["a"]}
    found |= {make(dst): [] for make in (tenstorrent.zero_tile, tenstorrent.relu_tile)}
    for make in (tenstorrent.add_tiles, tenstorrent.sub_tiles, tenstorrent.mul_tiles):
        found |= {make(type, dst, accumulate=adds): ["a", "b"] for adds in (False, True)}
    return found | {tenstorrent.matmul_tiles(type, dst): ["left", "right"]}


def moves(type, dst):
    return {
        "load": tenstorrent.read_tile(type),
        "fill": tenstorrent.copy_tile(type, dst),
        "drain": tenstorrent.pack_tile(type, dst),
        "store": tenstorrent.write_tile(type),
    }


def harness(tested, type, dst):
    """Each instruction's result goes to its place in `out`. Operands are in different slots."""
    lines = [f"assert {n} <= 32" for n in "nmk"]
    params = [f"{n}: size" for n in "nmk"]
    tiles = {"d": "d[3, 0:n, 0:m]", "o": "o[1, 0:n, 0:m]"}
    for slot, (name, (rows, columns)) in enumerate(SHAPES.items()):
        params.append(f"{name}: {type}[{rows}, {columns}] @ TileDRAM")
        tiles[name] = f"{name}_cb[{slot}, 0:{rows}, 0:{columns}]"
        lines.append(f"{name}_cb: {type}[5, 32, 32] @ CB")
        lines.append(f"load({rows}, {columns}, {tiles[name]}, {name})")
    for number, (instruction, operands) in enumerate(tested.items()):
        lines += [f"d: {dst}[4, 32, 32] @ Dst", f"o: {type}[2, 32, 32] @ CB"]
        if "zeroed_dst" not in instruction.node().instr.features:
            lines.append(f"fill(n, m, {tiles['d']}, {tiles['start']})")
        sizes = "n, m, k" if "left" in operands else "n, m"
        lines.append(f"tested_{number}({sizes}, {', '.join(tiles[x] for x in ['d', *operands])})")
        lines.append(f"drain(n, m, {tiles['o']}, {tiles['d']})")
        lines.append(f"store(n, m, out[{number}], {tiles['o']})")
    params.append(f"out: {type}[{len(tested)}, n, m] @ TileDRAM")
    scope = moves(type, dst) | {f"tested_{number}": p for number, p in enumerate(tested)}
    return by_hand("\n".join(lines), ", ".join(params), **scope)


def check(tested, type, dst):
    p = harness(tested, type, dst)
    kernel = build(p, "tenstorrent-model")
    # A body rounds to Dst's type at each step, and the model once. Small integers never round.
    rounding = float(finfo(DTYPES[dst]).eps) if dst == "bf16" else 0
    for extents, draw, tolerance in [
        ((32, 32, 32), lambda shape: rng.integers(-2, 3, shape), 0),
        ((19, 7, 26), lambda shape: rng.integers(-2, 3, shape), 0),
        ((5, 18, 2), lambda shape: rng.choice(SPECIAL, shape), 0),
        ((17, 9, 3), lambda shape: rng.uniform(-1, 1, shape), 4 * rounding),
    ]:
        sizes = dict(zip("nmk", extents, strict=True))
        inputs = [draw([sizes[n] for n in shape]).astype(DTYPES[type]) for shape in SHAPES.values()]
        out, expected = np.full((2, len(tested), *extents[:2]), 7, DTYPES[type])
        kernel(*inputs, out)
        interpret(p, *inputs, expected)
        for instruction, ours, theirs in zip(tested, out, expected, strict=True):
            np.testing.assert_allclose(
                *(x.astype(np.float64) for x in (ours, theirs)),
                rtol=0,
                atol=tolerance if len(tested[instruction]) == 2 else 0,
                err_msg=instruction.name(),
            )


@pytest.mark.parametrize("type, dst", TYPE_PAIRS)
def test_every_instruction_does_what_its_body_says(type, dst):
    check(arithmetic(type, dst), type, dst)


def test_no_instruction_is_left_out():
    checked = {p for pair in TYPE_PAIRS for p in (*arithmetic(*pair), *moves(*pair).values())}
    assert checked == set(tenstorrent.instructions())


def test_a_template_that_forgets_to_accumulate_fails():
    right = tenstorrent.add_tiles("f32", accumulate=True)
    text = right.node().instr
    wrong = make_instr(right, text.template.replace(", true", ""), text.c_global)
    with pytest.raises(AssertionError, match="add_acc_tiles_f32"):
        check({wrong: ["a", "b"], tenstorrent.matmul_tiles("f32"): ["left", "right"]}, "f32", "f32")

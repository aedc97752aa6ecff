"""The tile instructions. Each takes the extents of its tiles, which are 32 but at an edge."""

from __future__ import annotations

import functools
from collections.abc import Iterator

from loopwright import ArgumentValueError, Procedure, instr
from loopwright.externs import relu

from .._definitions import function_of, indented, loops
from ._memories import FORMATS, TILE, CircularBuffer, Dst, TileDRAM

# The feature of an instruction that is right only on a register that is as `acquire` left it.
ZEROED_DST = "zeroed_dst"

_TYPES = tuple(map(str, FORMATS))
_SCOPE = {"TileDRAM": TileDRAM, "CircularBuffer": CircularBuffer, "Dst": Dst, "relu": relu}
# The matrix unit keeps at best 10 bits of an f32's fraction.
_TF32_ULPS = 2.0**14
_OPERATORS = {"add": "+", "sub": "-", "mul": "*"}


def _type(given: object) -> str:
    if str(given) not in _TYPES:
        raise ArgumentValueError(f"a tile holds {' or '.join(_TYPES)}, not {given!r}")
    return str(given)


def _types(tiles: object, dst: object) -> tuple[str, str]:
    return _type(tiles), _type(tiles if dst is None else dst)


def _tile(name: str, type: str, memory: str, shape: str = "n, m") -> str:
    return f"{name}: [{type}][{shape}] @ {memory}"


@functools.cache
def _define(
    name: str,
    *params: str,
    body: str,
    template: str,
    header: str = "",
    is_rounded: bool = False,
    needs_zeros: bool = False,
) -> Procedure:
    extents = {"i": "n", "j": "m", **({"k": "depth"} if ", k]" in body else {})}
    lines = [*(f"assert {n} <= {TILE}" for n in extents.values()), loops(body, **extents)]
    heading = f"def {name}({', '.join([*(f'{n}: size' for n in extents.values()), *params])}):\n"
    define = instr(
        template,
        header and f'#include "api/compute/{header}.h"',
        features=(ZEROED_DST,) * needs_zeros,
        ulps=_TF32_ULPS if is_rounded else None,
    )
    return define(function_of(heading + indented("\n".join(lines)), name, "tenstorrent", _SCOPE))


def _suffix(*types: str) -> str:
    return "_".join(dict.fromkeys(types))


def _widened(element: str, type: str, dst: str) -> str:
    return element if type == dst else f"{dst}({element})"


def read_tile(type: str) -> Procedure:
    """`dst[i, j] = src[i, j]`, from DRAM to a circular buffer, in the reader."""
    type = _type(type)
    return _define(
        f"read_tile_{type}",
        _tile("dst", type, "CircularBuffer"),
        _tile("src", type, "TileDRAM"),
        body="dst[i, j] = src[i, j]",
        template="noc_async_read_page({src_data}, {src_int}, {dst_data});",
    )


def write_tile(type: str) -> Procedure:
    """`dst[i, j] = src[i, j]`, from a circular buffer to DRAM, in the writer."""
    type = _type(type)
    return _define(
        f"write_tile_{type}",
        _tile("dst", type, "TileDRAM"),
        _tile("src", type, "CircularBuffer"),
        body="dst[i, j] = src[i, j]",
        template="noc_async_write_page({dst_data}, {dst_int}, {src_data});",
    )


def copy_tile(type: str, dst: str | None = None) -> Procedure:
    """`dst[i, j] = src[i, j]`, from a circular buffer of `type` to Dst, whose type is `dst`."""
    type, dst = _types(type, dst)
    return _define(
        f"copy_tile_{_suffix(type, dst)}",
        _tile("dst", dst, "Dst"),
        _tile("src", type, "CircularBuffer"),
        body="dst[i, j] = src[i, j]",
        template="copy_init({src_int});\ncopy_tile({src_int}, {src_data}, {dst_data});",
        header="tile_move_copy",
        is_rounded=type == "f32",
    )


def pack_tile(type: str, dst: str | None = None) -> Procedure:
    """`out[i, j] = src[i, j]`, from Dst, whose type is `dst`, to a circular buffer of `type`."""
    type, dst = _types(type, dst)
    return _define(
        f"pack_tile_{_suffix(type, dst)}",
        _tile("out", type, "CircularBuffer"),
        _tile("src", dst, "Dst"),
        body="out[i, j] = src[i, j]",
        template="pack_tile<true>({src_data}, {out_int}, {out_data});",
    )


def zero_tile(dst: str) -> Procedure:
    """`dst[i, j] = 0.0`. It costs nothing, since Dst starts at zero, but has to come first."""
    dst = _type(dst)
    return _define(
        f"zero_tile_{dst}",
        _tile("dst", dst, "Dst"),
        body="dst[i, j] = 0.0",
        template="",
        needs_zeros=True,
    )


def relu_tile(dst: str) -> Procedure:
    """`dst[i, j] = relu(dst[i, j])`."""
    dst = _type(dst)
    return _define(
        f"relu_tile_{dst}",
        _tile("dst", dst, "Dst"),
        body="dst[i, j] = relu(dst[i, j])",
        template="relu_tile_init();\nrelu_tile({dst_data});",
        header="eltwise_unary/relu",
    )


def _elementwise(name: str, type: str, dst: str | None, accumulate: bool) -> Procedure:
    type, dst = _types(type, dst)
    a, b = (_widened(f"{operand}[i, j]", type, dst) for operand in "ab")
    # The hardware's product always adds to Dst.
    adds = ", true" if accumulate and name != "mul" else ""
    return _define(
        f"{name}{'_acc' if accumulate else ''}_tiles_{_suffix(type, dst)}",
        _tile("dst", dst, "Dst"),
        _tile("a", type, "CircularBuffer"),
        _tile("b", type, "CircularBuffer"),
        body=f"dst[i, j] {'+=' if accumulate else '='} {a} {_OPERATORS[name]} {b}",
        template=f"{name}_init({{a_int}}, {{b_int}}{adds});\n"
        f"{name}_tiles({{a_int}}, {{b_int}}, {{a_data}}, {{b_data}}, {{dst_data}});",
        header="eltwise_binary",
        is_rounded=type == "f32",
        needs_zeros=name == "mul" and not accumulate,
    )


def add_tiles(type: str, dst: str | None = None, *, accumulate: bool = False) -> Procedure:
    """`dst[i, j] = a[i, j] + b[i, j]`, or `+=`. The operands are cast if `dst` is another type."""
    return _elementwise("add", type, dst, accumulate)


def sub_tiles(type: str, dst: str | None = None, *, accumulate: bool = False) -> Procedure:
    """`dst[i, j] = a[i, j] - b[i, j]`, or `+=`."""
    return _elementwise("sub", type, dst, accumulate)


def mul_tiles(type: str, dst: str | None = None, *, accumulate: bool = False) -> Procedure:
    """`dst[i, j] = a[i, j] * b[i, j]`, which has to be the tile's first write, or `+=`."""
    return _elementwise("mul", type, dst, accumulate)


def matmul_tiles(type: str, dst: str | None = None) -> Procedure:
    """`dst[i, j] += a[i, k] * b[k, j]`, in loops over `i`, `j` and `k`."""
    type, dst = _types(type, dst)
    return _define(
        f"matmul_tiles_{_suffix(type, dst)}",
        _tile("dst", dst, "Dst"),
        _tile("a", type, "CircularBuffer", "n, depth"),
        _tile("b", type, "CircularBuffer", "depth, m"),
        body=f"dst[i, j] += {_widened('a[i, k]', type, dst)} * {_widened('b[k, j]', type, dst)}",
        template="matmul_init({a_int}, {b_int});\n"
        "matmul_tiles({a_int}, {b_int}, {a_data}, {b_data}, {dst_data});",
        header="matmul",
        is_rounded=type == "f32",
    )


def _every() -> Iterator[Procedure]:
    for type in _TYPES:
        yield from (make(type) for make in (read_tile, write_tile, zero_tile, relu_tile))
        for dst in _TYPES:
            yield from (make(type, dst) for make in (copy_tile, pack_tile, matmul_tiles))
            for name in _OPERATORS:
                yield from (_elementwise(name, type, dst, adds) for adds in (False, True))


def instructions() -> list[Procedure]:
    """Every instruction of the platform, each once."""
    return list(_every())

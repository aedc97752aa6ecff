"""The matrix and vector units' instructions. Their templates are Pallas, and their sizes free."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence

from loopwright import ArgumentValueError, Procedure, parse_proc
from loopwright.primitives import make_instr

from ._memories import VMEM

FEATURE = "tpu"

# By the operands' type: the accumulator's, and what the dot product asks for.
_PRODUCTS = {
    "bf16": ("f32", "preferred_element_type=jnp.float32"),
    "f32": ("f32", "precision=lax.Precision.HIGHEST"),
    "i8": ("i32", "preferred_element_type=jnp.int32"),
}
_BINARY = {
    "add": ("{} + {}", "{} + {}"),
    "sub": ("{} - {}", "{} - {}"),
    "mul": ("{} * {}", "{} * {}"),
    "div": ("{} / {}", "{} / {}"),
    "max": ("max({}, {})", "jnp.maximum({}, {})"),
    "min": ("min({}, {})", "jnp.minimum({}, {})"),
}
_UNARY = ("abs", "exp", "log", "sqrt", "tanh")
_REDUCTIONS = ("sum", "max", "min")
# How the second operand of an elementwise instruction is declared, indexed, and spread in Pallas.
_BROADCASTS = {
    None: ("m, n", "i, j", ""),
    "rows": ("m", "i", "[:, None]"),
    "columns": ("n", "j", "[None, :]"),
}
_ZEROS = {"f32": "jnp.float32", "bf16": "jnp.bfloat16", "i32": "jnp.int32"}


def _choose(what: str, given: object, allowed: Iterable[str | None]) -> None:
    if given not in (options := list(allowed)):
        hint = f"choose from {', '.join(map(repr, options))}"
        raise ArgumentValueError(f"{given!r} is not a known {what}", hint=hint)


@functools.cache
def _define(name: str, loops: str, params: Sequence[str], body: str, template: str) -> Procedure:
    extents = dict(zip("ijk", "mnl", strict=True))
    sizes = [f"{extents[loop]}: size" for loop in loops]
    nest = [f"for {loop} in seq(0, {extents[loop]}):" for loop in loops]
    lines = [f"def {name}({', '.join([*sizes, *(f'{p} @ VMEM' for p in params)])}):", *nest, body]
    text = "".join(f"{'    ' * depth}{line}\n" for depth, line in enumerate(lines))
    return make_instr(parse_proc(text, {"VMEM": VMEM}), template, features=[FEATURE])


def matmul(type: str = "bf16", *, transposed: bool = False) -> Procedure:
    """`c[i, j] += a[i, k] * b[k, j]`, or `b[j, k]`, on the matrix unit. Narrow types are cast."""
    _choose("type for a product", type, _PRODUCTS)
    total, option = _PRODUCTS[type]
    a, b = "a[i, k]", "b[j, k]" if transposed else "b[k, j]"
    product = f"{a} * {b}" if type == total else f"{total}({a}) * {total}({b})"
    contraction = f"(((1,), ({int(bool(transposed))},)), ((), ()))"
    return _define(
        f"tpu_matmul_{type}{'_transposed' if transposed else ''}",
        "ijk",
        (
            f"c: [{total}][m, n]",
            f"a: [{type}][m, l]",
            f"b: [{type}][{'n, l' if transposed else 'l, n'}]",
        ),
        f"c[i, j] += {product}",
        f"{{c_data}} += lax.dot_general(\n    {{a_data}}, {{b_data}}, {contraction}, {option}\n)",
    )


def zero(type: str = "f32") -> Procedure:
    """`dst[i, j] = 0`."""
    _choose("type", type, _ZEROS)
    body = f"dst[i, j] = {'0' if type == 'i32' else '0.0'}"
    template = f"{{dst_data}} = jnp.zeros(({{m}}, {{n}}), {_ZEROS[type]})"
    return _define(f"tpu_zero_{type}", "ij", (f"dst: [{type}][m, n]",), body, template)


def elementwise(op: str, *, broadcast: str | None = None) -> Procedure:
    """`dst[i, j] = op(a[i, j])` or `a[i, j] op b[i, j]`, in f32.

    With the broadcast "rows" the second operand is `b[i]`, and with "columns" it is `b[j]`.
    """
    _choose("operation", op, [*_BINARY, *_UNARY])
    _choose(f"broadcast for {op}", broadcast, [None] if op in _UNARY else _BROADCASTS)
    params = ("dst: [f32][m, n]", "a: [f32][m, n]")
    if op in _UNARY:
        body, template = f"dst[i, j] = {op}(a[i, j])", f"{{dst_data}} = jnp.{op}({{a_data}})"
        return _define(f"tpu_{op}", "ij", params, body, template)
    (ours, theirs), (shape, index, spread) = _BINARY[op], _BROADCASTS[broadcast]
    return _define(
        f"tpu_{op}{f'_{broadcast}' if broadcast else ''}",
        "ij",
        (*params, f"b: [f32][{shape}]"),
        "dst[i, j] = " + ours.format("a[i, j]", f"b[{index}]"),
        "{dst_data} = " + theirs.format("{a_data}", "{b_data}" + spread),
    )


def reduce_rows(op: str) -> Procedure:
    """`dst[i] += src[i, j]` for "sum", or the same with "max" or "min", in f32."""
    _choose("reduction", op, _REDUCTIONS)
    rows = f"jnp.{op}({{src_data}}, axis=1)"
    body, template = "dst[i] += src[i, j]", f"{{dst_data}} += {rows}"
    if op != "sum":
        ours, theirs = _BINARY[op]
        body = "dst[i] = " + ours.format("dst[i]", "src[i, j]")
        template = "{dst_data} = " + theirs.format("{dst_data}", rows)
    params = ("dst: [f32][m]", "src: [f32][m, n]")
    return _define(f"tpu_row_{op}", "ij", params, body, template)


def instructions() -> list[Procedure]:
    """Every instruction of the platform."""
    return [
        *(matmul(type, transposed=flag) for type in _PRODUCTS for flag in (False, True)),
        *map(zero, _ZEROS),
        *(elementwise(op, broadcast=way) for op in _BINARY for way in _BROADCASTS),
        *map(elementwise, _UNARY),
        *map(reduce_rows, _REDUCTIONS),
    ]

"""Control expressions as C++ on 32-bit integers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from loopwright import DeviceError, ir
from loopwright.targets import Affine, Atom, Facts

from .._source import is_index, sum_text
from ._memories import TILE

Identifiers = Mapping[ir.Sym, str]

HELPERS = {
    "lw_min": "constexpr int32_t lw_min(int32_t a, int32_t b) { return a < b ? a : b; }",
    "lw_max": "constexpr int32_t lw_max(int32_t a, int32_t b) { return a > b ? a : b; }",
    "lw_div": "constexpr int32_t lw_div(int32_t a, int32_t b) { return a / b - (a % b < 0); }",
    "lw_mod": "constexpr int32_t lw_mod(int32_t a, int32_t b) { return a % b + (a % b < 0) * b; }",
}
_OPERATORS = {
    ir.BinaryOp.Lt: "<",
    ir.BinaryOp.Le: "<=",
    ir.BinaryOp.Gt: ">",
    ir.BinaryOp.Ge: ">=",
    ir.BinaryOp.Eq: "==",
    ir.BinaryOp.Ne: "!=",
    ir.BinaryOp.And: "&&",
    ir.BinaryOp.Or: "||",
}


def grouped(text: str) -> str:
    """As an operand of `*` or `/`."""
    depth = 0
    for char in text:
        depth += (char == "(") - (char == ")")
        if not depth and char in " -":
            return f"({text})"
    return text


def row_major(coordinates: Sequence[str], extents: Sequence[str]) -> str:
    offset = "0"
    for coordinate, extent in zip(coordinates, extents, strict=True):
        if offset != "0" and extent != "1":
            offset = f"{grouped(offset)} * {grouped(extent)}"
        offset = " + ".join(part for part in (offset, coordinate) if part != "0") or "0"
    return offset


class Expressions:
    """At one point of a proc, whose facts say where C++'s division is already the floor."""

    def __init__(self, names: Identifiers, facts: Facts) -> None:
        self._names, self._facts = names, facts

    def text(self, e: ir.Expr) -> str:
        return self.index(Affine.of(e)) if is_index(e.type) else self._condition(e)

    def index(self, index: Affine) -> str:
        return sum_text(index, self._atom)

    def in_tiles(self, index: Affine) -> str:
        """`index / 32`, for one that is a multiple of that or is not negative."""
        if any(factor % TILE for factor in index.terms.values()):
            return f"{grouped(self.index(index))} / {TILE}"
        terms = {atom: factor // TILE for atom, factor in index.terms.items()}
        return self.index(Affine(terms, index.const // TILE))

    def _atom(self, atom: Atom, is_factor: bool) -> str:
        match e := atom.expr:
            case ir.Var():
                return self._names[e.name]
            case ir.Binary(ir.BinaryOp.Div | ir.BinaryOp.Mod):
                divides, a, b = e.op is ir.BinaryOp.Div, self.text(e.lhs), self.text(e.rhs)
                if not self._facts.is_natural(Affine.of(e.lhs)):
                    return f"lw_{'div' if divides else 'mod'}({a}, {b})"
                text = f"{grouped(a)} {'/' if divides else '%'} {b}"
                return f"({text})" if is_factor else text
            case ir.Intrinsic(ir.Function.Min | ir.Function.Max, args):
                return f"lw_{e.function.name.lower()}({', '.join(map(self.text, args))})"
        return self._condition(e)

    def _condition(self, e: ir.Expr) -> str:
        match e:
            case ir.Const() if e.type.is_bool():
                return str(bool(e.value)).lower()
            case ir.Var():
                return self._names[e.name]
            case ir.Unary(ir.UnaryOp.Not):
                return f"!{grouped(self.text(e.arg))}"
            case ir.Binary(op) if op in _OPERATORS:
                return f"{self._operand(e.lhs)} {_OPERATORS[op]} {self._operand(e.rhs)}"
            case ir.Intrinsic(ir.Function.Select, args):
                return "({} ? {} : {})".format(*map(self._operand, args))
        raise DeviceError(
            "the three kernels share only sizes and indices, so nothing else can steer them",
            at=e,
            hint="pass the value as an `index` or a `bool` argument",
        )

    def _operand(self, e: ir.Expr) -> str:
        return grouped(self.text(e)) if e.type.is_bool() else self.text(e)

"""Compare expressions, and spell them as text that a primitive can read."""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType

from loopwright import Procedure
from loopwright import cursors as c
from loopwright.cursors import Cursor

from .._effects import symbol
from ._arguments import forwarded_as, of_kind
from ._traversal import nlr, operands


def _label(e: Cursor) -> object:
    """All that tells an expression from another of its class with the same operands."""
    match e:
        case c.ReadCursor():
            return symbol(e)
        case c.WindowExprCursor():
            return symbol(e), [isinstance(i, tuple) for i in e.idx()]
        case c.StrideExprCursor():
            return symbol(e), e.dim()
        case c.LiteralCursor():
            return repr(e.value()), e.type()
        case c.BinaryOpCursor() | c.UnaryOpCursor():
            return e.op()
        case c.CastCursor() | c.BitcastCursor():
            return e.type()
        case c.ExternFunctionCursor():
            return e.name(), getattr(e.node(), "extern", None)
        case c.ReadConfigCursor():
            return e.config(), e.field()
    return None


def are_exprs_equal(proc: Procedure, expr1: Cursor, expr2: Cursor) -> bool:
    """Are they one tree, over the same variables? No algebra is applied. Lists may be compared."""

    def flattened(expr: Cursor) -> list[object]:
        parts = nlr(proc, forwarded_as(proc, expr, c.ExprCursorPrototype))
        return [(type(e), _label(e), len(operands(e))) for e in parts]

    return flattened(expr1) == flattened(expr2)


def expr_to_string(expr_cursor: Cursor, subst: Mapping[str, object] = MappingProxyType({})) -> str:
    """Fully parenthesised text, with `subst` put for the names of variables. A list is `[...]`."""

    def text(e: Cursor) -> str:
        parts = list(map(text, operands(e)))
        match e:
            case c.ExprListCursor():
                return f"[{', '.join(parts)}]"
            case c.ReadCursor():
                return f"({name(e)}[{', '.join(parts)}])" if parts else f"({name(e)})"
            case c.WindowExprCursor():
                ends = iter(parts)
                idx = [
                    f"{next(ends)}:{next(ends)}" if isinstance(i, tuple) else next(ends)
                    for i in e.idx()
                ]
                return f"({name(e)}[{', '.join(idx)}])"
            case c.StrideExprCursor():
                return f"(stride({name(e)}, {e.dim()}))"
            case c.BinaryOpCursor():
                return f"({parts[0]} {e.op()} {parts[1]})"
            case c.UnaryOpCursor():
                return f"({e.op()}{' ' * e.op().isalpha()}{parts[0]})"
            case c.CastCursor():
                return f"({e.type()}{parts[0]})"
            case c.BitcastCursor():
                return f"(bitcast({parts[0]}, {e.type()}))"
            case c.ExternFunctionCursor():
                return f"({e.name()}({', '.join(parts)}))"
        return f"({e})"

    def name(e: c.ReadCursor | c.WindowExprCursor | c.StrideExprCursor) -> object:
        return subst.get(e.name(), e.name())

    return text(of_kind(expr_cursor, c.ExprCursorPrototype))

"""Index expressions as text, the form in which primitives take them and queries give them."""

from __future__ import annotations

import ast
import bisect
import re
from typing import NamedTuple

from loopwright import LoopwrightError
from loopwright.cursors import BlockCursor, ExprCursor, ForCursor, StmtCursor
from loopwright.primitives import infer_window, surely

from .inspection import constant_bound, index_range_analysis

_LARGEST_CONSTANT = 1 << 16


class Span(NamedTuple):
    """The indices from `lo` up to, but not including, `hi`."""

    lo: str
    hi: str

    @property
    def size(self) -> str:
        return f"({self.hi}) - ({self.lo})"

    @property
    def names(self) -> set[str]:
        return names_in(f"{self.lo} {self.hi}")

    def at(self, name: str, value: str) -> Span:
        return Span(substituted(self.lo, name, value), substituted(self.hi, name, value))


def names_in(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d]\w*", text))


def substituted(text: str, name: str, value: str) -> str:
    return re.sub(rf"\b{name}\b", f"({value})", text)


def region(block: StmtCursor | BlockCursor, buffer: str) -> list[Span]:
    """For each dimension, what a block touches of a buffer, in terms of the loops round it."""
    window = ast.parse(infer_window(block.proc(), block, buffer), mode="eval").body
    if not isinstance(window, ast.Subscript):
        return []
    subscripts = window.slice.elts if isinstance(window.slice, ast.Tuple) else [window.slice]
    return list(map(_span, subscripts))


def _span(subscript: ast.expr) -> Span:
    if isinstance(subscript, ast.Slice) and subscript.lower and subscript.upper:
        return Span(ast.unparse(subscript.lower), ast.unparse(subscript.upper))
    return Span(ast.unparse(subscript), f"{ast.unparse(subscript)} + 1")


def constant_limit(at: StmtCursor, value: str) -> int | None:
    """The least positive number that `value` is shown never to exceed at a statement, if any."""
    p = at.proc()

    def is_limit(limit: int) -> bool:
        return surely(p, at, f"{value} <= {limit}")

    if not is_limit(_LARGEST_CONSTANT):
        return None
    above = next(n for k in range(0, 17, 2) if is_limit(n := 1 << k))
    return bisect.bisect_left(range(above), True, lo=above // 4 + 1, key=is_limit)


def least(at: StmtCursor, a: str, b: str) -> str:
    p = at.proc()
    if surely(p, at, f"{a} <= {b}"):
        return a
    return b if surely(p, at, f"{b} <= {a}") else f"min({a}, {b})"


def most(at: StmtCursor, a: str, b: str) -> str:
    return {a: b, b: a}.get(least(at, a, b), f"max({a}, {b})")


def crossing(small: ExprCursor, large: ExprCursor, loop: ForCursor, or_equal: bool) -> str | None:
    """The first iteration at which `small` is no longer below `large`, if it gains on it."""
    try:
        gap = index_range_analysis(small, {}) - index_range_analysis(large, {})
        step = gap.get_stride_of(loop)
    except LoopwrightError:
        return None
    if step < 1:
        return None
    room = substituted(f"({large}) - ({small}) + {int(or_equal)}", loop.name(), "0")
    return room if step == 1 else f"({room} + {step - 1}) / {step}"


def clamped(iteration: str, loop: ForCursor) -> str:
    return least(loop, most(loop, iteration, str(loop.lo())), str(loop.hi()))


def constant_trips(loop: ForCursor) -> int | None:
    """The trip count, if both bounds are constants."""
    lo, hi = constant_bound(loop.lo(), {}), constant_bound(loop.hi(), {})
    if lo[0] is None or hi[0] is None or lo[0] != lo[1] or hi[0] != hi[1]:
        return None
    return hi[0] - lo[0]

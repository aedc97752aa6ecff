"""A check at launch, for devices that compute indices in 32 bits.

Sums and products may wrap on the way to a subscript, since that is proved to be in bounds. What
must fit is a value that is compared, divided, converted or used as a loop's bound. Wide data
saturates as it becomes an index, which a guard or a clamp cannot tell from its true value.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from loopwright import ArgumentValueError, ir
from loopwright.targets import Affine

from ._source import is_index

Interval = tuple[int, int]

LARGEST = 2**31 - 1


def check_indices(proc: ir.Proc, ranges: Mapping[ir.Sym, Interval], device: str) -> None:
    """Refuse a call whose control arguments, in these inclusive ranges, could overflow an index."""
    _Checker(dict(ranges), device).block(proc.body)


class _Checker:
    def __init__(self, ranges: dict[ir.Sym, Interval], device: str) -> None:
        self._ranges, self._device = ranges, device
        self._stmt: ir.Stmt

    def block(self, stmts: Sequence[ir.Stmt]) -> None:
        for s in stmts:
            self._stmt = s
            if isinstance(s, ir.For):
                least, end = self._saturating(s.lo)[0], self._saturating(s.hi)[1]
                if least >= end:
                    continue
                self._require(s.lo, least, least)
                self._require(s.hi, end, end)
                self._ranges[s.name] = (least, end - 1)
            else:
                for e in ir.operands(s):
                    self._visit(e)
            for block in ir.blocks(s):
                self.block(block)

    def _visit(self, e: ir.Expr) -> None:
        if is_index(e.type):
            self._range(e)
            return
        parts = ir.operands(e)
        if isinstance(e, ir.Binary) and is_index(e.lhs.type):
            narrow, wide = sorted(map(self._saturating, parts), key=lambda ends: ends[1] - ends[0])
            margin = int(wide[0] < -LARGEST - 1 or wide[1] > LARGEST)
            self._require(e, narrow[0] - margin, narrow[1] + margin)
        elif isinstance(e, ir.Cast) and is_index(e.arg.type):
            if Affine.of(e.arg).terms:
                self._fitting(e.arg)
        else:
            for part in parts:
                self._visit(part)

    def _saturating(self, e: ir.Expr) -> Interval:
        """Of a value that the device has exactly, or else clamped to 32 bits."""
        return (
            self._range(e)
            if isinstance(e, ir.Cast | ir.Intrinsic) and not _is_copy(e)
            else self._fitting(e)
        )

    def _fitting(self, e: ir.Expr) -> Interval:
        return self._require(e, *self._range(e))

    def _require(self, e: ir.Expr, lo: int, hi: int) -> Interval:
        if lo < -LARGEST - 1 or hi > LARGEST:
            raise ArgumentValueError(
                f"{self._device} has 32-bit indices, but in this call one may reach "
                f"{hi if hi > LARGEST else lo}",
                at=e if e.span else self._stmt,
                hint="split the problem over several calls, or clamp an index that is read from "
                "data with `min` and `max`",
            )
        return lo, hi

    def _range(self, e: ir.Expr) -> Interval:
        index = Affine.of(e)
        lo = hi = index.const
        for atom, factor in index.terms.items():
            ends = [factor * end for end in self._atom(atom.expr)]
            lo, hi = lo + min(ends), hi + max(ends)
        return lo, hi

    def _atom(self, e: ir.Expr) -> Interval:
        match e:
            case ir.Var():
                return self._ranges[e.name]
            case ir.Binary(ir.BinaryOp.Div):
                (lo, hi), (n, _) = self._fitting(e.lhs), self._fitting(e.rhs)
                return lo // n, hi // n
            case ir.Binary(ir.BinaryOp.Mod):
                self._fitting(e.lhs)
                return 0, self._fitting(e.rhs)[0] - 1
            case ir.Intrinsic(ir.Function.Min | ir.Function.Max, (a, b)):
                pick = min if e.function is ir.Function.Min else max
                first, second = self._saturating(a), self._saturating(b)
                return pick(first[0], second[0]), pick(first[1], second[1])
            case ir.Cast() if is_index(e.arg.type):
                return self._range(e.arg)
            case ir.Cast() if not e.arg.type.is_float():
                self._visit(e.arg)
                return e.arg.type.limits()
            case ir.Stride():
                return -LARGEST, LARGEST
        return -(2**63), 2**63


def _is_copy(e: ir.Expr) -> bool:
    return isinstance(e, ir.Cast) and is_index(e.arg.type)

"""Recognise the loop nests that are one statement on arrays, and so run on the vector unit."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from loopwright import ir
from loopwright.targets import Affine, Atom

from .._source import is_index, reads
from ._inference import home
from ._memories import SMEM
from ._views import Scope, View

# A condition. An index stands for "it is not negative".
Mask = ir.Expr | Affine

_FOLDS = (ir.ReduceOp.Add, ir.ReduceOp.Max, ir.ReduceOp.Min)


class Axis(NamedTuple):
    """A loop that runs all at once."""

    lo: Affine
    extent: Affine


class Slice(NamedTuple):
    """What one access touches over all the loops, and the loop behind each of its extents."""

    view: View
    axes: tuple[ir.Sym, ...]


class ArrayStatement(NamedTuple):
    """With no axes, it is a statement on scalars."""

    write: ir.Assign | ir.Reduce
    axes: Mapping[ir.Sym, Axis]
    masks: tuple[Mask, ...]

    def slice(self, element: View) -> Slice | None:
        """None unless each loop steps one dimension at most, by 1."""
        starts, extents, axes = [], list[Affine | None](), []
        for index in element.starts:
            names = list(index.names & self.axes.keys())
            if not names:
                starts.append(index)
                extents.append(None)
                continue
            start = index - Affine.of(names[0])
            if start.names & self.axes.keys() or names[0] in axes:
                return None
            starts.append(start + self.axes[names[0]].lo)
            extents.append(self.axes[names[0]].extent)
            axes.append(names[0])
        return Slice(View(element.buffer, tuple(starts), tuple(extents)), tuple(axes))

    def sources(self) -> list[ir.Read]:
        tests = [mask for mask in self.masks if not isinstance(mask, Affine)]
        return reads(*ir.operands(self.write), *tests)

    def axes_of(self, *parts: Mask, scope: Scope) -> set[ir.Sym]:
        """The loops that some expressions vary with."""
        names: set[ir.Sym] = set()
        for part in parts:
            if isinstance(part, Affine):
                names |= part.names
                continue
            names |= {e.name for e in ir.subexprs([part]) if isinstance(e, ir.Var)}
            names.update(*(i.names for e in reads(part) for i in scope.view_of(e).starts))
        return names & self.axes.keys()


class Product(NamedTuple):
    """A matrix product: `left` has the rows of the result, and `right` its columns."""

    left: ir.Expr
    right: ir.Expr
    depth: ir.Sym


def product_of(statement: ArrayStatement, target: Slice, scope: Scope) -> Product | None:
    write, summed = statement.write, statement.axes.keys() - set(target.axes)
    if len(target.axes) != 2 or len(summed) != 1 or not isinstance(write, ir.Reduce):
        return None
    if write.op is not ir.ReduceOp.Add:
        return None
    if not (isinstance(write.rhs, ir.Binary) and write.rhs.op is ir.BinaryOp.Mul):
        return None
    (depth,), factors = summed, ir.operands(write.rhs)
    sides = [{axis, depth} for axis in target.axes]
    masks = [statement.axes_of(mask, scope=scope) for mask in statement.masks]
    if any(depth in axes and axes != {depth} for axes in masks):
        return None
    for left, right in (factors, factors[::-1]):
        if [statement.axes_of(e, scope=scope) for e in (left, right)] == sides:
            is_native = write.rhs.type.is_float() or all(map(_is_byte, factors))
            return Product(left, right, depth) if is_native else None
    return None


def _is_byte(e: ir.Expr) -> bool:
    return isinstance(e, ir.Cast) and e.arg.type is ir.ScalarType.I8


def _conjuncts(cond: ir.Expr) -> Iterator[Mask]:
    match cond:
        case ir.Binary(ir.BinaryOp.And):
            yield from _conjuncts(cond.lhs)
            yield from _conjuncts(cond.rhs)
        case ir.Binary(op, lhs, rhs) if is_index(lhs.type) and not reads(cond):
            gap = Affine.of(rhs) - Affine.of(lhs)
            tests = {
                ir.BinaryOp.Le: gap,
                ir.BinaryOp.Lt: gap - 1,
                ir.BinaryOp.Ge: gap * -1,
                ir.BinaryOp.Gt: gap * -1 - 1,
            }
            yield tests.get(op, cond)
        case _:
            yield cond


def _axis(loop: ir.For, scope: Scope) -> tuple[Axis, list[Mask]] | None:
    """A bound that is a `min` gives the extent with one operand, and a mask with the other."""
    lo, hi = Affine.of(loop.lo), Affine.of(loop.hi)
    if reads(loop.lo, loop.hi):
        return None
    if scope.is_static(hi - lo):
        return Axis(lo, hi - lo), []
    if isinstance(loop.hi, ir.Intrinsic) and loop.hi.function is ir.Function.Min:
        ends = list(map(Affine.of, loop.hi.args))
        for end, other in (ends, ends[::-1]):
            if scope.is_static(end - lo):
                return Axis(lo, end - lo), [other - Affine.of(loop.name) - 1]
    return None


def _as_assignment(block: Sequence[ir.Stmt], scope: Scope) -> ir.Assign | None:
    """Branches that each assign to one element are a `select`."""
    match block:
        case [ir.Assign() as write]:
            return write
        case [ir.If() as s]:
            a, b = (_as_assignment(branch, scope) for branch in (s.body, s.orelse))
            if a and b and scope.element(a.name, a.idx) == scope.element(b.name, b.idx):
                value = ir.Intrinsic(ir.Function.Select, (s.cond, a.rhs, b.rhs), a.rhs.type, s.span)
                return dataclasses.replace(a, rhs=value)
    return None


def array_statement(s: ir.Stmt, scope: Scope) -> ArrayStatement | None:
    """`s` as one statement, if it is a nest round one write whose iterations are independent."""
    axes: dict[ir.Sym, Axis] = {}
    masks: list[Mask] = []
    while not isinstance(s, ir.Assign | ir.Reduce):
        if isinstance(s, ir.For) and (found := _axis(s, scope)):
            if found[0].lo.names & axes.keys():
                return None
            axes[s.name] = found[0]
            masks += found[1]
        elif isinstance(s, ir.If) and axes and not s.orelse:
            masks += _conjuncts(s.cond)
        elif axes and (choice := _as_assignment([s], scope)):
            s = choice
            break
        else:
            return None
        if len(s.body) != 1:
            return None
        s = s.body[0]
    statement = ArrayStatement(s, axes, tuple(masks))
    return statement if not axes or _is_independent(statement, scope) else None


def _is_independent(statement: ArrayStatement, scope: Scope) -> bool:
    write = statement.write
    elements = [scope.element(write.name, write.idx), *map(scope.view_of, statement.sources())]
    slices = [found for element in elements if (found := statement.slice(element))]
    if len(slices) < len(elements) or any(s.axes and home(s.view.buffer) is SMEM for s in slices):
        return False
    target, *sources = slices
    is_fold = len(target.axes) < len(statement.axes)
    if is_fold and not (isinstance(write, ir.Reduce) and write.op in _FOLDS):
        return False
    for source in sources:
        if source.view.buffer is target.view.buffer and not _are_apart(source.view, target.view):
            if is_fold or _lanes(source) != _lanes(target):
                return False
    # Otherwise a temporary would have more dimensions than any operand.
    is_small = len(statement.axes) <= max(2, *(len(each.axes) for each in slices))
    return is_small or product_of(statement, target, scope) is not None


def _are_apart(a: View, b: View) -> bool:
    """Does one end before the other starts, in some dimension?"""
    gaps = (
        (later - start - (extent or 1)).value
        for first, second in ((a, b), (b, a))
        for start, extent, later in zip(first.starts, first.extents, second.starts, strict=True)
    )
    return any(gap is not None and gap >= 0 for gap in gaps)


def _lanes(found: Slice) -> tuple[object, ...]:
    """If these are equal, an iteration reads nothing that another writes."""
    pairs = zip(found.view.starts, found.view.extents, strict=True)
    return found.axes, [extent and start for start, extent in pairs]


def variable(atom: Atom) -> ir.Sym | None:
    return atom.expr.name if isinstance(atom.expr, ir.Var) else None

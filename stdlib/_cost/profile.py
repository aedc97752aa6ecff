"""What a typical iteration of each loop does, for given sizes, with the calls opened up."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from loopwright import ir

from .work import is_control, is_in_memory, operation_name

_TRIPS_FROM_DATA = 16  # a guess, for a loop whose bounds are read from memory


@dataclass(eq=False)
class Loop:
    trips: int
    threads: int = 1
    is_lanes: bool = False  # within an instruction, which does all its iterations at once
    has_branch: bool = False
    body: list[Loop | Step] = field(default_factory=list)


class Buffer(NamedTuple):
    name: ir.Sym
    element_bytes: int
    size: float  # in bytes
    is_in_memory: bool


class Position(NamedTuple):
    """An index at the typical iteration, and how far it moves with each loop."""

    value: float
    slopes: Mapping[Loop, float]

    def plus(self, other: Position, scale: float = 1) -> Position:
        slopes = dict(self.slopes)
        for loop, slope in other.slopes.items():
            slopes[loop] = slopes.get(loop, 0) + scale * slope
        return Position(self.value + scale * other.value, slopes)


class Access(NamedTuple):
    buffer: Buffer
    offset: Position  # in bytes


@dataclass(eq=False)
class Step:
    """One write, and what it takes."""

    target: Access
    accumulates: bool
    reads: list[Access]
    operations: list[str]
    is_float: bool


class _View(NamedTuple):
    origin: Access
    pitches: Sequence[float]


_ZERO = Position(0, {})
_UNKNOWN = Position(math.nan, {})
Scope = dict[ir.Sym, Any]


def profile(proc: ir.Proc, sizes: Mapping[str, int], team: int) -> Loop:
    """`team` is the size of a `par` loop's team, unless the loop says."""
    scope: Scope = {}
    for param in proc.params:
        scope[param.name] = (
            Position(sizes[param.name.name], {}) if is_control(param) else _view(param, scope)
        )
    whole = Loop(1)
    _block(proc.body, scope, whole, team, False)
    return whole


def _view(buffer: ir.Param | ir.Alloc, scope: Scope) -> _View:
    element = max(buffer.type.bits // 8, 1)
    extents = [_index(e, scope).value for e in buffer.shape]
    pitches = [element * math.prod(extents[d + 1 :]) for d in range(len(extents))]
    size = element * math.prod(extents)
    return _View(Access(Buffer(buffer.name, element, size, is_in_memory(buffer)), _ZERO), pitches)


def _block(stmts: Sequence[ir.Stmt], scope: Scope, into: Loop, team: int, in_instr: bool) -> None:
    for s in stmts:
        match s:
            case ir.Alloc():
                scope[s.name] = _view(s, scope)
            case ir.WindowStmt():
                scope[s.name] = _passed(s.window, scope)
            case ir.If():
                into.has_branch = True
                taken = in_instr or _index(s.cond, scope).value != 0
                _block(s.body if taken else s.orelse, scope, into, team, in_instr)
            case ir.For():
                lo, hi = _index(s.lo, scope), _index(s.hi, scope)
                span = hi.value - lo.value
                loop = Loop(_TRIPS_FROM_DATA if math.isnan(span) else int(span), is_lanes=in_instr)
                if s.kind is ir.LoopKind.Par:
                    loop.threads = s.threads or team
                if loop.trips > 0:
                    scope[s.name] = lo.plus(Position((loop.trips - 1) // 2, {loop: 1}))
                    _block(s.body, scope, loop, team, in_instr)
                    into.body.append(loop)
            case ir.Call():
                pairs = zip(s.callee.params, s.args, strict=True)
                inner = {param.name: _passed(arg, scope) for param, arg in pairs}
                _block(s.callee.body, inner, into, team, in_instr or s.callee.instr is not None)
            case ir.Assign() | ir.Reduce():
                into.body.append(_step(s, scope))


def _step(s: ir.Assign | ir.Reduce, scope: Scope) -> Step:
    inside = list(ir.subexprs([s.rhs]))
    reads = [_element(e.name, e.idx, scope) for e in inside if isinstance(e, ir.Read)]
    computed = (e for e in inside if e.type.is_numeric() and ir.operands(e))
    operations = [operation_name(e).lower() for e in computed if not isinstance(e, ir.Read)]
    target = _element(s.name, s.idx, scope)
    if isinstance(s, ir.Reduce):
        operations.append(s.op.name.lower())
        reads.append(target)
    return Step(target, target in reads, reads, operations, s.rhs.type.is_float())


def _element(name: ir.Sym, idx: Sequence[ir.Expr], scope: Scope) -> Access:
    (buffer, offset), pitches = scope[name]
    for e, pitch in zip(idx, pitches, strict=False):
        position = _index(e, scope)
        offset = offset.plus(_ZERO if math.isnan(position.value) else position, pitch)
    return Access(buffer, offset)


def _passed(e: ir.Expr, scope: Scope) -> _View | Position:
    if isinstance(e, ir.Window):
        starts = [i.at if isinstance(i, ir.Point) else i.lo for i in e.idx]
        pitches = scope[e.name].pitches
        points = {d for d, i in enumerate(e.idx) if isinstance(i, ir.Point)}
        kept = [pitch for d, pitch in enumerate(pitches) if d not in points]
        return _View(_element(e.name, starts, scope), kept)
    if isinstance(e, ir.Read) and not e.idx:
        whole: _View = scope[e.name]
        return whole
    return _index(e, scope)


def _index(e: ir.Expr, scope: Scope) -> Position:
    """Of an index or a condition. What depends on data is NaN."""
    if isinstance(e, ir.Const):
        return Position(e.value, {})
    if isinstance(e, ir.Var):
        return known if isinstance(known := scope[e.name], Position) else _UNKNOWN
    if isinstance(e, ir.Stride):
        (buffer, _), pitches = scope[e.name]
        return Position(pitches[e.dim] / buffer.element_bytes, {})
    if isinstance(e, ir.Read | ir.ReadConfig | ir.ExternCall):
        return _UNKNOWN
    args = [_index(part, scope) for part in ir.operands(e)]
    a, b = args[0], args[-1]
    if math.isnan(a.value + b.value):
        return _UNKNOWN
    match name := operation_name(e):
        case "Add" | "Sub":
            return a.plus(b, 1 if name == "Add" else -1)
        case "Neg":
            return _ZERO.plus(a, -1)
        case "Mul":
            return _ZERO.plus(a, b.value) if a.slopes else _ZERO.plus(b, a.value)
        case "Div" if b.value:
            return Position(a.value // b.value, _ZERO.plus(a, 1 / b.value).slopes)
        case "Mod" if b.value:
            return Position(a.value % b.value, a.slopes)
        case "Min" | "Max":
            return a if (a.value <= b.value) == (name == "Min") else b
        case "Cast":
            return a
    x, y = a.value, b.value
    tests = {"Lt": x < y, "Le": x <= y, "Gt": x > y, "Ge": x >= y, "Eq": x == y, "Ne": x != y}
    tests |= {"And": bool(x and y), "Or": bool(x or y), "Not": not x}
    return Position(tests.get(name, math.nan), {})

"""Count a proc's operations and memory traffic."""

from __future__ import annotations

import ast
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from loopwright import DRAM, Procedure, SchedulingError, ir
from loopwright.primitives import infer_window

from .._nests import Stmts, block_at, require_proc
from ..inspection import get_declaration, get_symbols
from .count import Count, Variable, applied, count, negated
from .summation import summed

Tally = dict[str, Count]

_FLOPS, _READ, _WRITTEN = "<flops>", "<read>", "<written>"
_MOST_TERMS = 12  # a longer sum stays in brackets, or each loop and branch would multiply it out
_MOVES = ir.Const, ir.Read, ir.Var, ir.Bitcast, ir.ReadConfig, ir.Stride


@dataclass(frozen=True)
class Cost:
    """What one call does. Each count is symbolic: `cost(p).flops.at(n=100)` is a number.

    Attributes:
        flops: the operations on floats. An FMA is two, and any other function one.
        operations: all operations on data, by name: "add", "mul", "exp" and so on.
        bytes_read, bytes_written: by every access to a tensor that is not in registers.
        is_exact: False if data steers the proc. The counts are then upper bounds.
    """

    flops: Count
    operations: Mapping[str, Count]
    bytes_read: Count
    bytes_written: Count
    is_exact: bool


def cost(proc: Procedure) -> Cost:
    """Count the operations and the bytes of `proc` and its callees, in terms of its sizes."""
    require_proc(proc)
    root, counter = proc.node(), _Counter()
    scope: dict[ir.Sym, Any] = {
        p.name: count(Variable(p.name.name)) if is_control(p) else _element_bytes(p)
        for p in root.params
    }
    tally = counter.block(root.body, scope)
    flops, read, written = (tally.pop(key, count(0)) for key in (_FLOPS, _READ, _WRITTEN))
    return Cost(flops, dict(sorted(tally.items())), read, written, counter.is_exact)


def footprint(proc: Procedure, block: Stmts | None = None) -> dict[str, Count]:
    """For each outside buffer that `block` touches, the bytes of a box round its accesses.

    The counts depend on the sizes, and may depend on the loops round `block`.
    """
    require_proc(proc)
    stmts = proc.body() if block is None else block_at(proc, block)
    found = {}
    for name in dict.fromkeys(get_symbols(proc, stmts)):
        try:
            buffer = get_declaration(proc, stmts[0], name)
        except SchedulingError:  # a loop's variable, or a buffer of the block's own
            continue
        if not (buffer.is_tensor() or buffer.type().is_numeric()):
            continue
        window = ast.parse(infer_window(proc, stmts, buffer.name()), mode="eval").body
        extents = (
            _from_text(each.upper) - _from_text(each.lower)
            for each in ast.walk(window)
            if isinstance(each, ast.Slice)
        )
        found[buffer.name()] = math.prod(extents, start=count(buffer.type().bits // 8))
    return found


def _from_text(e: ast.expr | None) -> Count:
    match e:
        case ast.Constant(value=int(value)):
            return count(value)
        case ast.Name(id=name):
            return count(Variable(name))
        case ast.UnaryOp(operand=operand):
            return 0 - _from_text(operand)
        case ast.BinOp(left=left, op=op, right=right):
            kind = ir.BinaryOp[type(op).__name__.replace("Mult", "Mul")]
            return _arithmetic(kind, _from_text(left), _from_text(right))
        case ast.Call(func=ast.Name(id="min" | "max" as name), args=args):
            return applied(name, *map(_from_text, args))
    raise SchedulingError("the footprint depends on data")


def _arithmetic(op: ir.BinaryOp, a: Count, b: Count) -> Count:
    match op:
        case ir.BinaryOp.Add:
            return a + b
        case ir.BinaryOp.Sub:
            return a - b
        case ir.BinaryOp.Mul:
            return a * b
        case ir.BinaryOp.Div:
            return applied("//", a, b)
    return a - b * applied("//", a, b)  # so that a cut loop's two parts add up


def is_control(param: ir.Param) -> bool:
    return not param.shape and param.type.is_control()


def is_in_memory(buffer: ir.Param | ir.Alloc) -> bool:
    return bool(buffer.shape) and (issubclass(buffer.mem, DRAM) or buffer.mem.addressable)


def _element_bytes(buffer: ir.Param | ir.Alloc) -> int:
    return max(buffer.type.bits // 8, 1) if is_in_memory(buffer) else 0


def _merged(tallies: Iterable[Tally]) -> Tally:
    terms: dict[str, list[Any]] = {}
    for tally in tallies:
        for key, value in tally.items():
            terms.setdefault(key, []).extend(value.terms.items())
    sums = {key: Count(each) for key, each in terms.items()}
    return {k: applied("()", v) if len(v.terms) > _MOST_TERMS else v for k, v in sums.items()}


def _scaled(tally: Tally, factor: Count) -> Tally:
    return {key: value * factor for key, value in tally.items()}


class _Counter:
    """A scope gives a control variable's count, None if data decides it, and a buffer's bytes."""

    def __init__(self) -> None:
        self.is_exact = True

    def block(self, stmts: Sequence[ir.Stmt], scope: dict[ir.Sym, Any]) -> Tally:
        return _merged([self._statement(s, scope) for s in stmts])

    def _statement(self, s: ir.Stmt, scope: dict[ir.Sym, Any]) -> Tally:
        match s:
            case ir.Alloc():
                scope[s.name] = _element_bytes(s)
            case ir.WindowStmt(window=ir.Window(name=base) | ir.Read(name=base)):
                scope[s.name] = scope[base]
            case ir.For():
                return self._loop(s, scope)
            case ir.If():
                body, orelse = self.block(s.body, scope), self.block(s.orelse, scope)
                if (taken := _test(s.cond, scope)) is None:
                    self.is_exact = False
                    return _merged([_of_expressions(s, scope), body, orelse])
                return _merged([_scaled(body, taken), _scaled(orelse, negated(taken))])
            case ir.Call():
                pairs = zip(s.callee.params, s.args, strict=True)
                return self.block(s.callee.body, {p.name: _passed(p, a, scope) for p, a in pairs})
            case ir.Assign() | ir.Reduce():
                return _of_expressions(s, scope)
        return {}

    def _loop(self, s: ir.For, scope: dict[ir.Sym, Any]) -> Tally:
        lo, hi = _index(s.lo, scope), _index(s.hi, scope)
        if lo is None or hi is None:
            self.is_exact = False
            lo = _bound(s.lo, scope, is_upper=False)
            hi = applied("max", lo, _bound(s.hi, scope, is_upper=True))
        over = Variable(s.name.name, s.name)
        body = self.block(s.body, scope | {s.name: count(over)})
        return {key: summed(value, over, lo, hi) for key, value in body.items()}


def _passed(param: ir.Param, arg: ir.Expr, scope: Mapping[ir.Sym, Any]) -> object:
    if is_control(param):
        return _test(arg, scope) if param.type.is_bool() else _index(arg, scope)
    return scope[arg.name] if isinstance(arg, ir.Read | ir.Window) else 0


def _of_expressions(s: ir.Assign | ir.Reduce | ir.If, scope: Mapping[ir.Sym, Any]) -> Tally:
    tally: Counter[str] = Counter()

    def note(name: str, type: ir.ScalarType) -> None:
        tally[name.lower()] += 1
        tally[_FLOPS] += type.is_float() * {"Fma": 2, "Select": 0, "Cast": 0}.get(name, 1)

    for e in ir.subexprs(ir.operands(s)):
        if isinstance(e, ir.Read):
            tally[_READ] += scope[e.name]
        elif not isinstance(e, _MOVES) and e.type.is_numeric():
            note(operation_name(e), e.type)
    if not isinstance(s, ir.If):
        tally[_WRITTEN] += scope[s.name]
    if isinstance(s, ir.Reduce):
        tally[_READ] += scope[s.name]
        note(s.op.name, s.rhs.type)
    return {key: count(value) for key, value in tally.items() if value}


def operation_name(e: ir.Expr) -> str:
    match e:
        case ir.Unary() | ir.Binary():
            return e.op.name
        case ir.Intrinsic():
            return e.function.name
        case ir.ExternCall():
            return e.extern.name()
    return type(e).__name__


def _index(e: ir.Expr, scope: Mapping[ir.Sym, Any]) -> Count | None:
    if isinstance(e, ir.Const):
        return count(int(e.value))
    if isinstance(e, ir.Var):
        known: Count | None = scope[e.name]
        return known
    parts = [_index(part, scope) for part in ir.operands(e)]
    args = [part for part in parts if part is not None]
    if len(args) < len(parts):
        return None
    match e:
        case ir.Unary(op=ir.UnaryOp.Neg):
            return 0 - args[0]
        case ir.Binary() if e.type.is_indexable() or e.op in (ir.BinaryOp.Mul, ir.BinaryOp.Add):
            return _arithmetic(e.op, *args)
        case ir.Intrinsic(function=ir.Function.Min | ir.Function.Max):
            return applied(e.function.name.lower(), *args)
        case ir.Cast() if e.arg.type.is_indexable():
            return args[0]
    return None


def _bound(e: ir.Expr, scope: Mapping[ir.Sym, Any], is_upper: bool) -> Count:
    """The most or the least that an index which reads data can be."""
    if (exact := _index(e, scope)) is not None:
        return exact
    match e:
        case ir.Intrinsic(function=ir.Function.Min | ir.Function.Max):
            return applied(e.function.name.lower(), *(_bound(a, scope, is_upper) for a in e.args))
        case ir.Binary(op=ir.BinaryOp.Add):
            return _bound(e.lhs, scope, is_upper) + _bound(e.rhs, scope, is_upper)
        case ir.Cast():
            return _bound(e.arg, scope, is_upper)
    reach = 2 ** (e.type.bits if e.type.is_integer() else 64)
    return count(reach if is_upper else -reach)


def _test(e: ir.Expr, scope: Mapping[ir.Sym, Any]) -> Count | None:
    """1 where a condition holds, and 0 elsewhere."""
    if isinstance(e, ir.Unary):
        holds = _test(e.arg, scope)
        return None if holds is None else negated(holds)
    if not isinstance(e, ir.Binary):
        return _index(e, scope)
    evaluate = _test if e.lhs.type.is_bool() else _index
    a, b = evaluate(e.lhs, scope), evaluate(e.rhs, scope)
    if a is None or b is None:
        return None
    match e.op.name:
        case "And" | "BitAnd":
            return a * b
        case "Or" | "BitOr":
            return applied(">=0", a + b - 1)
        case "Eq":
            return applied("==0", a - b)
        case "Ne" | "BitXor":
            return negated(applied("==0", a - b))
    gap = a - b if e.op.name in ("Gt", "Ge") else b - a
    return applied(">=0", gap - (e.op.name in ("Gt", "Lt")))

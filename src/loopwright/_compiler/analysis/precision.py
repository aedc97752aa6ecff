"""Settle every precision, and refuse those that disagree."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..ir import nodes as ir
from ..ir.base import Sym, cached_on_node
from ..ir.errors import TypeCheckError
from ..ir.nodes import ScalarType
from ..ir.operators import adopts_type, is_defined, operation, require_defined, value_operands
from ..ir.scope import Decl, declarations
from ..ir.spelling import REDUCERS
from ..ir.traverse import is_buffer, operands, rewrite_stmts, subexprs, with_exprs, with_operands


def concrete(type: ScalarType) -> ScalarType:
    return ScalarType.F32 if type is ScalarType.R else type


def fits(value: float, type: ScalarType) -> bool:
    """Can a literal take this type without becoming another number?"""
    if type.is_float():
        return True
    lo, hi = type.limits()
    return math.isfinite(value) and value == int(value) and lo <= value <= hi


def _computable(e: ir.Expr, type: ScalarType) -> bool:
    if isinstance(e, ir.Const):
        return fits(e.value, type)
    op = operation(e)
    is_allowed = op is None or is_defined(op, type)
    return is_allowed and all(_computable(part, type) for part in value_operands(e))


def converted_type(e: ir.Expr, target: ScalarType) -> ScalarType:
    """The type in which `e` is computed before it is stored in, or cast to, `target`."""
    if not adopts_type(e):
        return concrete(e.type)
    literals = (x.value for x in subexprs([e]) if isinstance(x, ir.Const))
    is_whole = all(isinstance(value, int) or fits(value, target) for value in literals)
    wide = ScalarType.I64 if is_whole and target.is_integer() else ScalarType.F64
    for type in (concrete(target), wide, ScalarType.F64):
        if type.is_numeric() and _computable(e, type):
            return type
    return ScalarType.I64


def operand_types(e: ir.Expr, type: ScalarType) -> list[ScalarType]:
    """The type in which each operand of `e` is computed, when `e` is computed in `type`."""
    parts = operands(e)
    if isinstance(e, ir.Cast):
        return [converted_type(e.arg, e.type)]
    own = [concrete(part.type) for part in value_operands(e) if not adopts_type(part)]
    shared = own[0] if own else type if type.is_numeric() else ScalarType.F64
    return [shared if adopts_type(part) else concrete(part.type) for part in parts]


def _resolve(e: ir.Expr, type: ScalarType, at: ir.Stmt | ir.Expr) -> ir.Expr:
    if isinstance(e, ir.Const):
        if not type.is_numeric():
            return e
        if not fits(e.value, type):
            hint = f"convert the other operand, or write `{type}({e.value})` to force it"
            raise TypeCheckError(
                f"the literal {e.value} is not a value of {type}", at=at, hint=hint
            )
        return ir.Const(float(e.value) if type.is_float() else int(e.value), type, e.span)
    types = operand_types(e, type)
    op = operation(e)
    if op or isinstance(e, ir.ExternCall):
        shared = types[len(types) - len(value_operands(e)) :]
        if data := list(dict.fromkeys(t for t in shared if t.is_numeric())):
            if len(data) > 1:
                raise TypeCheckError(
                    f"the operands have different precisions: {data[0]} and {data[1]}",
                    at=e if e.span else at,
                    hint=f"convert one of them, as in `{data[0]}(...)`, or use `set_precision`",
                )
            if op:
                require_defined(op, data[0], at)
    e = with_operands(
        e, [_resolve(part, t, at) for part, t in zip(operands(e), types, strict=True)]
    )
    return e if e.type is type else replace(e, type=type)


def _own(e: ir.Expr, at: ir.Stmt | ir.Expr) -> ir.Expr:
    return _resolve(e, concrete(e.type), at)


def _stored(e: ir.Expr, target: ScalarType, at: ir.Stmt) -> ir.Expr:
    e = _resolve(e, converted_type(e, target), at)
    return e if e.type is target or target.is_control() else ir.Cast(e, target, e.span)


def _arguments(call: ir.Call) -> Sequence[ir.Expr]:
    args = [_own(arg, call) for arg in call.args]
    for arg, param in zip(args, call.callee.params, strict=True):
        if is_buffer(param) and arg.type is not concrete(param.type):
            raise TypeCheckError(
                f"`{call.callee.name}` takes `{param.name}` in {concrete(param.type)}, "
                f"but is given {arg.type}",
                at=call,
                hint="use `set_precision`, or copy through a buffer of that precision",
            )
    return args


def _resolve_stmt(s: ir.Stmt, decls: Mapping[Sym, Decl]) -> ir.Stmt:
    match s:
        case ir.Assign() | ir.Reduce():
            target = concrete(decls[s.name].type)
            if isinstance(s, ir.Reduce):
                require_defined(REDUCERS[s.op], target, s)
            return with_exprs(s, [*(_own(i, s) for i in s.idx), _stored(s.rhs, target, s)])
        case ir.WriteConfig():
            return with_exprs(s, [_stored(s.rhs, concrete(s.config.lookup_type(s.field)), s)])
        case ir.Alloc():
            return replace(s, type=concrete(s.type))
        case ir.Call():
            return replace(s, args=tuple(_arguments(s)), callee=resolve_precisions(s.callee))
    return with_exprs(s, [_own(e, s) for e in operands(s)])


@cached_on_node
def resolve_precisions(proc: ir.Proc) -> ir.Proc:
    """`proc` and its callees with no `R` left, each literal typed, and each store's cast shown."""
    decls = declarations(proc)
    return replace(
        proc,
        params=tuple(replace(param, type=concrete(param.type)) for param in proc.params),
        preds=tuple(_own(pred, pred) for pred in proc.preds),
        body=rewrite_stmts(proc.body, on_stmt=lambda s: _resolve_stmt(s, decls)),
        step=None,
    )

"""A proc as JSON's lists and objects. docs/formats.md defines the form."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from ..ir import nodes as ir
from ..ir.base import Sym
from ..ir.memory import DRAM
from ..ir.nodes import ScalarType
from ..ir.operators import spelt
from ..ir.spelling import REDUCERS
from ..ir.traverse import operands
from .shipped import Named

Json: TypeAlias = Any

UNARY_WORDS = {ir.UnaryOp.Neg: "neg", ir.UnaryOp.Not: "not", ir.UnaryOp.Invert: "~"}


def unique_label(name: str, is_taken: Callable[[str], bool]) -> str:
    """The name itself, or else `name#1`, `name#2` and so on."""
    label, number = name, 0
    while is_taken(label):
        number += 1
        label = f"{name}#{number}"
    return label


class Encoder:
    """`refer` gives the label of a callee, a memory, an extern or a config."""

    def __init__(self, refer: Callable[[Named], str]) -> None:
        self._refer = refer
        self._labels: dict[Sym, str] = {}
        self._in_scope: dict[str, None] = {}  # oldest first

    def proc(self, proc: ir.Proc) -> Json:
        data: Json = {"params": list(map(self._declaration, proc.params))}
        if proc.preds:
            data["asserts"] = self._exprs(proc.preds)
        return data | {"body": self._block(proc.body)}

    def _declare(self, name: Sym) -> str:
        label = self._labels[name] = unique_label(name.name, self._in_scope.__contains__)
        self._in_scope[label] = None
        return label

    def _declaration(self, node: ir.Param | ir.Alloc) -> Json:
        data: Json = {"type": str(node.type)}
        if node.shape:
            data["shape"] = self._exprs(node.shape)
        if isinstance(node, ir.Param) and node.is_window:
            data["strided"] = True
        if node.mem is not DRAM:
            data["memory"] = self._refer(node.mem)
        return {"alloc" if isinstance(node, ir.Alloc) else "name": self._declare(node.name), **data}

    def _block(self, stmts: Sequence[ir.Stmt]) -> Json:
        outer = len(self._in_scope)
        data = list(map(self._stmt, stmts))
        while len(self._in_scope) > outer:
            self._in_scope.popitem()
        return data

    def _stmt(self, s: ir.Stmt) -> Json:
        match s:
            case ir.Assign() | ir.Reduce():
                data: Json = {"write": self._labels[s.name], "at": self._exprs(s.idx)}
                if isinstance(s, ir.Reduce):
                    data["reduce"] = spelt(REDUCERS[s.op])
                return data | {"value": self._expr(s.rhs)}
            case ir.WriteConfig():
                return {
                    "config": self._refer(s.config),
                    "field": s.field,
                    "value": self._expr(s.rhs),
                }
            case ir.Pass():
                return "pass"
            case ir.If():
                data = {"if": self._expr(s.cond), "then": self._block(s.body)}
                return data | {"else": self._block(s.orelse)} if s.orelse else data
            case ir.For():
                lo, hi = self._exprs((s.lo, s.hi))
                data = {"for": self._declare(s.name), "kind": s.kind.name.lower()}
                data |= {"threads": s.threads} if s.threads else {}
                data |= {"lo": lo, "hi": hi, "body": self._block(s.body)}
                self._in_scope.popitem()
                return data
            case ir.Alloc():
                return self._declaration(s)
            case ir.Call():
                return {"call": self._refer(s.callee), "args": self._exprs(s.args)}
            case ir.WindowStmt():
                value = self._expr(s.window)
                return {"window": self._declare(s.name), "value": value}

    def _exprs(self, exprs: Sequence[ir.Expr]) -> Json:
        return list(map(self._expr, exprs))

    def _expr(self, e: ir.Expr) -> Json:
        if isinstance(e, ir.Const):
            if e.type is ScalarType.Bool:
                return bool(e.value)
            return e.value if e.type.is_control() else ["number", repr(e.value)]
        parts = self._exprs(operands(e))
        match e:
            case ir.Var() | ir.Read():
                return ["read", self._labels[e.name], *parts] if parts else self._labels[e.name]
            case ir.Unary():
                return [UNARY_WORDS[e.op], *parts]
            case ir.Binary():
                return [spelt(e.op), *parts]
            case ir.Intrinsic():
                return [spelt(e.function), *parts]
            case ir.Cast() | ir.Bitcast():
                return ["cast" if isinstance(e, ir.Cast) else "bitcast", str(e.type), *parts]
            case ir.ExternCall():
                return ["extern", self._refer(e.extern), *parts]
            case ir.Window():
                ends = iter(parts)
                subscripts = (
                    next(ends) if isinstance(i, ir.Point) else {"lo": next(ends), "hi": next(ends)}
                    for i in e.idx
                )
                return ["window", self._labels[e.name], *subscripts]
            case ir.Stride():
                return ["stride", self._labels[e.name], e.dim]
            case ir.ReadConfig():
                return ["config", self._refer(e.config), e.field]

"""From JSON's lists and objects to an untyped proc. It takes nothing on trust."""

from __future__ import annotations

import json
import re
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NoReturn, TypeVar

from ..ir import nodes as ir
from ..ir.base import Sym
from ..ir.errors import FormatError
from ..ir.limits import MAX_THREADS
from ..ir.memory import DRAM
from ..ir.nodes import Function, ScalarType
from ..ir.operators import is_index, spelt
from ..ir.scope import Binder, Decl, declaration
from ..ir.spelling import BINARY, FUNCTIONS, REDUCERS, TYPES, is_name, tidy_doc
from .encoding import UNARY_WORDS, Json

T = TypeVar("T")

_UNTYPED = ScalarType.R
_UNARY = {word: op for op, word in UNARY_WORDS.items()}
_BINARY = {word: op for op, word in BINARY.items()}
_REDUCTIONS = {spelt(combine): op for op, combine in REDUCERS.items()}
_LOOP_KINDS = {kind.name.lower(): kind for kind in ir.LoopKind}
_ARITY = {Function.Select: 3, Function.Fma: 3, Function.Pow: 2, Function.Min: 2, Function.Max: 2}
_WHOLE_NUMBER = re.compile(r"-?[0-9]{1,400}")
_REAL_NUMBER = re.compile(r"-?([0-9]+(\.[0-9]+)?(e[+-]?[0-9]+)?|inf)|nan")
_LONGEST_QUOTE = 80


def corrupt(data: Json, wanted: str) -> NoReturn:
    text = json.dumps(data)
    quote = text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "..."
    raise FormatError(f"is corrupt: expected {wanted}, not {quote}")


def fields(data: Json, wanted: str, required: str, optional: str = "") -> Mapping[str, Json]:
    """An object with these keys. Another key would be a feature that this version lacks."""
    needed = set(required.split())
    if not isinstance(data, dict) or not needed <= data.keys() <= needed | set(optional.split()):
        corrupt(data, wanted)
    return data


def each(data: Json, decode: Callable[[Json], T], least: int = 0) -> tuple[T, ...]:
    if not isinstance(data, list) or len(data) < least:
        corrupt(data, "a list that is not empty" if least else "a list")
    return tuple(map(decode, data))


def one_of(data: Json, table: Mapping[str, T], wanted: str) -> T:
    if not isinstance(data, str) or data not in table:
        corrupt(data, wanted)
    return table[data]


def name_in(label: Json) -> str:
    name, mark, number = label.partition("#") if isinstance(label, str) else ("", "", "")
    if not is_name(name) or (mark and not number.isdecimal()):
        corrupt(label, "a name")
    return name


class Decoder:
    """`find(kind, label)` gives the proc, memory, extern or config that a label stands for."""

    def __init__(self, find: Callable[[str, Json], Any]) -> None:
        self._find = find
        self._names: ChainMap[str, Decl] = ChainMap()
        self._decls: dict[Sym, Decl] = {}

    def proc(self, data: Json) -> ir.Proc:
        fields(data, "a proc", "proc params body", "doc asserts")
        if not isinstance(doc := data.get("doc", ""), str):
            corrupt(doc, "a string")
        params = each(data["params"], self._param)
        preds = each(data.get("asserts", []), self._expr)
        body = self._block(data["body"])
        return ir.Proc(name_in(data["proc"]), params, preds, body, doc=tidy_doc(doc))

    def _declare(self, label: str, node: Binder) -> None:
        if label in self._names:
            corrupt(label, "a name that is not yet in scope")
        self._names[label] = self._decls[node.name] = declaration(node, self._decls)

    @contextmanager
    def _scope(self) -> Iterator[None]:
        self._names = self._names.new_child()
        yield
        self._names = self._names.parents

    def _buffer(self, label: Json) -> Decl:
        decl = one_of(label, self._names, "a name that is in scope")
        return decl if decl.is_buffer else corrupt(label, "a buffer")

    def _storage(self, data: Json, label: str) -> tuple[Sym, ScalarType, tuple[ir.Expr, ...], Any]:
        type, shape = one_of(data["type"], TYPES, "a type"), each(data.get("shape", []), self._expr)
        mem = self._find("memory", data["memory"]) if "memory" in data else DRAM
        if mem is not DRAM and is_index(type):
            corrupt(data, "a value with no memory")
        return Sym(name_in(label)), type, shape, mem

    def _param(self, data: Json) -> ir.Param:
        fields(data, "a parameter", "name type", "shape strided memory")
        name, type, shape, mem = self._storage(data, data["name"])
        if not isinstance(is_window := data.get("strided", False), bool) or is_window > bool(shape):
            corrupt(data, "a parameter")
        param = ir.Param(name, type, shape, is_window, mem)
        self._declare(data["name"], param)
        return param

    def _block(self, data: Json) -> tuple[ir.Stmt, ...]:
        with self._scope():
            return each(data, self._stmt, least=1)

    def _stmt(self, data: Json) -> ir.Stmt:
        match data:
            case "pass":
                return ir.Pass()
            case {"write": label}:
                fields(data, "a write", "write at value", "reduce")
                name, idx = self._buffer(label).node.name, each(data["at"], self._expr)
                if "reduce" not in data:
                    return ir.Assign(name, idx, self._expr(data["value"]))
                op = one_of(data["reduce"], _REDUCTIONS, "a reduction")
                return ir.Reduce(name, idx, op, self._expr(data["value"]))
            case {"config": label}:
                fields(data, "a write to a config", "config field value")
                place = self._field(label, data["field"])
                return ir.WriteConfig(place.config, place.field, self._expr(data["value"]))
            case {"if": cond}:
                fields(data, "an `if`", "if then", "else")
                orelse = self._block(data["else"]) if "else" in data else ()
                return ir.If(self._expr(cond), self._block(data["then"]), orelse)
            case {"for": _}:
                return self._loop(fields(data, "a loop", "for kind lo hi body", "threads"))
            case {"alloc": label}:
                fields(data, "an allocation", "alloc type", "shape memory")
                alloc = ir.Alloc(*self._storage(data, label))
                self._declare(label, alloc)
                return alloc
            case {"call": label}:
                fields(data, "a call", "call args")
                return ir.Call(self._find("proc", label), each(data["args"], self._expr))
            case {"window": label, "value": ["window", *_] as value} if len(data) == 2:
                window = ir.WindowStmt(Sym(name_in(label)), self._expr(value))
                self._declare(label, window)
                return window
        corrupt(data, "a statement")

    def _loop(self, data: Json) -> ir.For:
        kind, threads = one_of(data["kind"], _LOOP_KINDS, "a kind of loop"), data.get("threads")
        if threads is not None:
            if (
                kind is not ir.LoopKind.Par
                or type(threads) is not int
                or not 0 < threads <= MAX_THREADS
            ):
                corrupt(threads, f"from 1 to {MAX_THREADS} threads, of a `par` loop")
        lo, hi = self._expr(data["lo"]), self._expr(data["hi"])
        loop = ir.For(Sym(name_in(data["for"])), lo, hi, (), kind, threads)
        with self._scope():
            self._declare(data["for"], loop)
            return replace(loop, body=self._block(data["body"]))

    def _field(self, label: Json, field: Json) -> ir.ReadConfig:
        config = self._find("config", label)
        type = one_of(field, dict(config.fields()), f"a field of `{config.name()}`")
        return ir.ReadConfig(config, field, type)

    def _expr(self, data: Json) -> ir.Expr:
        match data:
            case bool():
                return ir.Const(data, ScalarType.Bool)
            case int():
                return ir.Const(data, ScalarType.Int)
            case str():
                decl = one_of(data, self._names, "a name that is in scope")
                name = decl.node.name
                return ir.Read(name, (), decl.type) if decl.is_buffer else ir.Var(name, decl.type)
            case ["number", str(text)] if _WHOLE_NUMBER.fullmatch(text):
                return ir.Const(int(text), _UNTYPED)
            case ["number", str(text)] if _REAL_NUMBER.fullmatch(text):
                return ir.Const(float(text), _UNTYPED)
            case ["read" | "window", label, _, *_]:
                return self._subscripted(self._buffer(label), data)
            case ["cast" | "bitcast" as word, type, arg]:
                node = ir.Cast if word == "cast" else ir.Bitcast
                return node(self._expr(arg), one_of(type, TYPES, "a type"))
            case ["extern", label, *args]:
                return ir.ExternCall(self._find("extern", label), each(args, self._expr), _UNTYPED)
            case ["stride", label, int(dim)] if not isinstance(dim, bool):
                return ir.Stride(self._buffer(label).node.name, dim, ScalarType.Stride)
            case ["config", label, field]:
                return self._field(label, field)
            case [str(word), arg] if word in _UNARY:
                return ir.Unary(_UNARY[word], self._expr(arg), _UNTYPED)
            case [str(word), lhs, rhs] if word in _BINARY:
                return ir.Binary(_BINARY[word], self._expr(lhs), self._expr(rhs), _UNTYPED)
            case [str(word), *args] if word in FUNCTIONS:
                if len(args) == _ARITY.get(FUNCTIONS[word], 1):
                    return ir.Intrinsic(FUNCTIONS[word], each(args, self._expr), _UNTYPED)
        corrupt(data, "an expression")

    def _subscripted(self, decl: Decl, data: Json) -> ir.Expr:
        word, _, *items = data
        has_slice = any(isinstance(item, dict) for item in items)
        if len(items) != len(decl.shape) or has_slice != (word == "window"):
            corrupt(data, f"a {word} with {len(decl.shape)} subscripts")
        if word == "read":
            return ir.Read(decl.node.name, each(items, self._expr), decl.type)
        return ir.Window(decl.node.name, each(items, self._subscript), decl.type)

    def _subscript(self, data: Json) -> ir.Subscript:
        if not isinstance(data, dict):
            return ir.Point(self._expr(data))
        fields(data, "a slice", "lo hi")
        return ir.Interval(self._expr(data["lo"]), self._expr(data["hi"]))

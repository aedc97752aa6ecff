"""What a name stands for, whichever kind of node declared it."""

from __future__ import annotations

import builtins
from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

from . import make
from .base import Sym
from .memory import DRAM, Memory
from .nodes import Alloc, Expr, For, Interval, Param, Proc, ScalarType, Window, WindowStmt
from .traverse import BINDERS, is_buffer, walk

Binder: TypeAlias = Param | For | Alloc | WindowStmt


class Decl(NamedTuple):
    node: Binder
    type: ScalarType
    shape: tuple[Expr, ...]
    mem: builtins.type[Memory]
    is_buffer: bool
    is_window: bool
    base: Sym  # the parameter or allocation that holds the elements


def extent(interval: Interval) -> Expr:
    lo, hi = make.literal(interval.lo), make.literal(interval.hi)
    if lo is not None and hi is not None:
        return make.const(hi - lo)
    return interval.hi if lo == 0 else make.sub(interval.hi, interval.lo)


def declaration(node: Binder, scope: Mapping[Sym, Decl]) -> Decl:
    match node:
        case Param():
            is_data = is_buffer(node)
            return Decl(node, node.type, node.shape, node.mem, is_data, node.is_window, node.name)
        case For():
            return Decl(node, ScalarType.Index, (), DRAM, False, False, node.name)
        case Alloc():
            return Decl(node, node.type, node.shape, node.mem, True, False, node.name)
        case WindowStmt():
            assert isinstance(node.window, Window)
            source = scope[node.window.name]
            shape = tuple(extent(i) for i in node.window.idx if isinstance(i, Interval))
            return source._replace(node=node, shape=shape, is_window=True)


def declarations(proc: Proc) -> dict[Sym, Decl]:
    """Every name that a proc declares, at any depth."""
    found: dict[Sym, Decl] = {}
    for node in (*proc.params, *(s for s in walk(proc.body) if isinstance(s, BINDERS))):
        found[node.name] = declaration(node, found)
    return found

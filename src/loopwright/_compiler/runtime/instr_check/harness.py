"""A proc that can be called with arrays, and that runs one instruction on them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeAlias

from ...ir import make
from ...ir import nodes as ir
from ...ir.base import Sym
from ...ir.errors import ArgumentValueError
from ...ir.memory import DRAM, Memory
from ...ir.nodes import ScalarType
from ...ir.traverse import expr_syms, is_buffer, substitute_expr

# For a memory, the instructions that copy into it and out of it.
Transfers: TypeAlias = Mapping[type[Memory], tuple[ir.Proc, ir.Proc]]


def is_staged(p: ir.Param) -> bool:
    """Must the harness allocate this operand and copy it in and out, as it does a register?"""
    return is_buffer(p) and not (p.mem.addressable and p.mem.can_read())


def harness(
    instr: ir.Proc, name: str, constants: Mapping[Sym, int], transfers: Transfers
) -> ir.Proc:
    """It has the instruction's parameters but for `constants`, with an array for each register."""
    literals: dict[Sym, ir.Expr] = {sym: make.const(value) for sym, value in constants.items()}
    params: list[ir.Param] = []
    args: list[ir.Expr] = []
    before: list[ir.Stmt] = []
    after: list[ir.Stmt] = []
    for p in instr.params:
        p = replace(p, shape=tuple(substitute_expr(e, literals) for e in p.shape))
        value = ir.Read(p.name, (), p.type) if is_buffer(p) else ir.Var(p.name, p.type)
        args.append(literals.get(p.name, value))
        if is_staged(p):
            array = replace(p, name=Sym(f"{p.name}_array"), is_window=False, mem=DRAM)
            load, store = transfers.get(p.mem) or _own_transfers(p, array)
            before += [ir.Alloc(p.name, p.type, p.shape, p.mem, p.span), _copy(load, p, array)]
            after.append(_copy(store, array, p))
            params.append(array)
        elif p.name not in literals:
            params.append(p)
    passed = {p.name for p in params}
    preds = [substitute_expr(pred, literals) for pred in instr.preds]
    kept = tuple(pred for pred in preds if expr_syms(pred) and expr_syms(pred) <= passed)
    body = (*before, ir.Call(instr, tuple(args), instr.span), *after)
    return ir.Proc(name, tuple(params), kept, body, span=instr.span)


def _own_transfers(p: ir.Param, array: ir.Param) -> tuple[ir.Proc, ir.Proc]:
    if pair := p.mem.transfers(p.type.ctype(), [make.literal(extent) for extent in p.shape]):
        return pair[0]._root, pair[1]._root
    return _byte_copy(p, array), _byte_copy(array, p)


def _byte_copy(dst: ir.Param, src: ir.Param) -> ir.Proc:
    """An instruction that copies a row, for any memory whose `window` is a C object."""
    n, i = Sym("n"), Sym("i")
    shape, at = ((make.var(n),), (make.var(i),)) if dst.shape else ((), ())
    to, source = (
        ir.Param(Sym(name), p.type, shape, bool(shape), p.mem)
        for name, p in (("dst", dst), ("src", src))
    )
    move: ir.Stmt = ir.Assign(to.name, at, ir.Read(source.name, at, src.type))
    address, size = "&" * bool(shape), "{n} * " * bool(shape) + str(dst.type.bits // 8)
    template = f"__builtin_memcpy({address}{{dst_data}}, {address}{{src_data}}, {size});"
    params: tuple[ir.Param, ...] = (to, source)
    if shape:
        params = (ir.Param(n, ScalarType.Size, (), False, DRAM), *params)
        move = make.loop(i, make.var(n), [move], None)
    return ir.Proc("copy_bytes", params, (), (move,), ir.Instr(template, "", ()))


def _copy(mover: ir.Proc, dst: ir.Param, src: ir.Param) -> ir.Stmt:
    """Call `mover([extents...,] dst, src)` on each part of the operand that has its rank."""
    extents, buffers = mover.params[:-2], mover.params[-2:]
    rank = len(buffers[0].shape) if len(buffers) == 2 else -1
    outer = len(dst.shape) - rank
    fits = rank >= 0 and outer >= 0 and len(extents) <= rank
    if not fits or any(p.type is not dst.type or len(p.shape) != rank for p in buffers):
        operand = dst if is_staged(dst) else src
        raise ArgumentValueError(
            f"`{mover.name}` cannot copy the operand `{operand.name}`",
            at=(operand, mover.span),
            hint="a transfer takes any leading extents of its windows as sizes, then `dst, src`",
        )
    loops = [Sym("row") for _ in range(outer)]
    idx: tuple[ir.Subscript, ...] = (
        *(ir.Point(make.var(loop)) for loop in loops),
        *(ir.Interval(make.const(0), extent) for extent in dst.shape[outer:]),
    )
    parts: list[ir.Expr] = [
        ir.Window(p.name, idx, p.type) if outer else ir.Read(p.name, (), p.type) for p in (dst, src)
    ]
    stmt: ir.Stmt = ir.Call(mover, (*dst.shape[outer:][: len(extents)], *parts), dst.span)
    for loop, extent in reversed(list(zip(loops, dst.shape, strict=False))):
        stmt = make.loop(loop, extent, [stmt], dst.span)
    return stmt

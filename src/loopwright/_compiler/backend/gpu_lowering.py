"""From a proc with GPU loops to ordinary procs: one for the host, and one for a kernel's thread."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..analysis.gpu.proofs import Proved, prove
from ..analysis.gpu.structure import Launch, group_size, is_bound, is_launch, trips
from ..analysis.spelled import Spelled
from ..analysis.terms import Lin
from ..ir import make
from ..ir import nodes as ir
from ..ir.base import Sym, cached_on_node
from ..ir.memory import DRAM
from ..ir.operators import constant
from ..ir.scope import extent
from ..ir.traverse import Block, blocks, expr_syms, free_syms, rewrite_stmts, with_blocks
from .gpu_program import Kernel, Program


@cached_on_node
def lower(proc: ir.Proc) -> Program:
    """Prove `proc`, whose precisions are resolved, and split it up."""
    lowering = _Lowering(prove(proc))
    flat, params = lowering.proved.proc, {param.name for param in proc.params}
    host = replace(flat, body=lowering.host(flat.body))
    alignments = {name: size for name, size in lowering.proved.alignments.items() if name in params}
    return Program(host, lowering.kernels, alignments)


def _named(loop: ir.For, value: ir.Expr, body: Block) -> ir.For:
    return replace(loop, lo=value, hi=make.add(value, 1), body=body)


class _Lowering:
    def __init__(self, proved: Proved) -> None:
        self.proved = proved
        self.kernels: dict[ir.Proc, Kernel] = {}
        self._decls = proved.placement.decls

    def host(self, stmts: Sequence[ir.Stmt]) -> Block:
        return tuple(
            self._launch(s)
            if isinstance(s, ir.For) and is_launch(s)
            else with_blocks(s, list(map(self.host, blocks(s))))
            for s in stmts
        )

    def _inputs(self, loop: ir.For) -> tuple[list[ir.Param], Block]:
        """The kernel's parameters, and the host's window statements, which it repeats."""
        used, params = free_syms([loop]), []
        windows: list[ir.Stmt] = []
        for name, decl in reversed(list(self._decls.items())):
            if name in used and isinstance(decl.node, ir.WindowStmt):
                windows.append(decl.node)
                used |= expr_syms(decl.node.window)
            elif name in used:
                params.append(
                    ir.Param(name, decl.type, decl.shape, decl.is_window, decl.mem, decl.node.span)
                )
                used |= expr_syms(*decl.shape)
        return params[::-1], tuple(windows[::-1])

    def _launch(self, loop: ir.For) -> ir.Call:
        launch, (params, windows), proc = Launch.of(loop), self._inputs(loop), self.proved.proc
        names = {param.name for param in params}
        preds = tuple(pred for pred in proc.preds if expr_syms(pred) <= names)
        name = f"{proc.name}_kernel{len(self.kernels) or ''}"
        callee = ir.Proc(name, tuple(params), preds, (*windows, loop), span=loop.span)

        thread = Sym("tid")
        body = self._without_owners(self._thread(launch.body, Lin.of(thread), launch.threads))
        axes = launch.grid[::-1]
        indices = tuple(Sym(f"block_{letter}") for letter in "xyz"[: len(axes)])
        for axis, index in zip(axes, indices, strict=True):
            body = (_named(axis, make.var(index), body),)
        grid = tuple(axis.hi for axis in axes)
        for index, limit in zip(
            (*indices, thread), (*grid, make.const(launch.threads)), strict=True
        ):
            params.append(ir.Param(index, ir.ScalarType.Index, (), False, DRAM, loop.span))
            preds += make.le(0, make.var(index)), make.lt(make.var(index), limit)
        work = replace(callee, params=tuple(params), preds=preds, body=(*windows, *body))
        self.kernels[callee] = Kernel(work, indices, thread, grid, launch.threads)
        args = (
            ir.Read(p.name, (), p.type) if self._decls[p.name].is_buffer else ir.Var(p.name, p.type)
            for p in callee.params
        )
        return ir.Call(callee, tuple(args), loop.span)

    def _thread(self, stmts: Sequence[ir.Stmt], rank: Lin, size: int) -> Block:
        """What the thread with this rank in a group of `size` does of the group's statements."""
        spell = Spelled().expr
        result: list[ir.Stmt] = []
        for s in stmts:
            active = size
            if isinstance(s, ir.For) and is_bound(s):
                each = group_size(s)
                active = trips(s) * each
                s = _named(s, spell(rank // each), self._thread(s.body, rank % each, each))
            elif blocks(s):
                s = with_blocks(s, [self._thread(block, rank, size) for block in blocks(s)])
            elif not self.proved.placement.is_replicated(s):
                active = 1
            if active < size:
                cond = make.lt(spell(rank), active) if active > 1 else make.eq(spell(rank), 0)
                s = ir.If(cond, (s,), (), s.span)
            result.append(s)
        return tuple(result)

    def _without_owners(self, stmts: Block) -> Block:
        owners, zero = self.proved.owners, make.const(0)

        def dropped(name: Sym, exprs: Sequence[ir.Expr], value: ir.Expr) -> tuple[ir.Expr, ...]:
            return tuple(value if dim in owners[name] else e for dim, e in enumerate(exprs))

        def own(i: ir.Subscript) -> ir.Subscript:
            return ir.Point(zero) if isinstance(i, ir.Point) else ir.Interval(zero, extent(i))

        def on_expr(e: ir.Expr) -> ir.Expr:
            if isinstance(e, ir.Read) and owners.get(e.name):
                return replace(e, idx=dropped(e.name, e.idx, zero))
            if isinstance(e, ir.Window) and owners.get(e.name):
                return replace(
                    e, idx=tuple(own(i) if d in owners[e.name] else i for d, i in enumerate(e.idx))
                )
            return e

        def on_stmt(s: ir.Stmt) -> ir.Stmt:
            if isinstance(s, ir.Assign | ir.Reduce) and owners.get(s.name):
                return replace(s, idx=dropped(s.name, s.idx, zero))
            if isinstance(s, ir.Alloc):
                shape = tuple(make.const(constant(e) or 1) for e in s.shape)
                return replace(
                    s, shape=dropped(s.name, shape, make.const(1)) if s.name in owners else shape
                )
            return s

        return rewrite_stmts(stmts, on_expr, on_stmt)

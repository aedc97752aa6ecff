"""Print the two halves of a GPU proc: its kernels, and the host function that launches them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from ..analysis.effects import written_params
from ..ir import nodes as ir
from ..ir.base import Sym
from ..ir.errors import DeviceError, LoopwrightError
from ..ir.gpu import GPU_LOOPS, Space, traits_of
from ..ir.make import literal
from ..ir.memory import DRAM
from ..ir.nodes import BinaryOp
from ..ir.operators import constant
from ..ir.traverse import (
    blocks,
    callees,
    expr_syms,
    is_buffer,
    operands,
    same_exprs,
    subexprs,
    walk,
)
from .calls import CallPrinter
from .code import Code
from .dialect import GpuDialect, Launch
from .function import Function, FunctionPrinter
from .gpu_program import Kernel, Program
from .indices import Atom, Index
from .ranges import INT64_MAX, Range
from .unit import CParam, Unit
from .views import Storage, stored_size

_FunctionFor = Callable[[ir.Proc, frozenset[Sym]], Function]
_ANY_COORDINATE = Range.between(0, 2**32 - 1)


def _is_by_value(param: ir.Param) -> bool:
    """Is this parameter of a kernel a scalar of the host's?"""
    return is_buffer(param) and param.mem.space is Space.Host


def _has_barrier(proc: ir.Proc) -> bool:
    return any(traits_of(callee).is_barrier for callee in callees(proc))


def _launch_of(kernel: Kernel) -> Launch:
    shared = []
    for s in walk(kernel.proc.body):
        if isinstance(s, ir.Alloc) and s.mem.space is Space.Shared:
            shape = [literal(extent) or 1 for extent in s.shape]
            shared.append((s, stored_size(s, shape) * s.type.bits // 8))
    return Launch(kernel.threads, shared)


def _register_subscripts(proc: ir.Proc) -> set[Sym]:
    """The variables that index a thread's own buffers, which stay in registers only if unrolled."""
    private: set[Sym] = set()
    found: set[Sym] = set()
    for s in walk(proc.body):
        if isinstance(s, ir.Alloc) and s.mem.space is not Space.Shared:
            private.add(s.name)
        elif isinstance(s, ir.WindowStmt) and expr_syms(s.window) & private:
            private.add(s.name)
        elif isinstance(s, ir.Assign | ir.Reduce) and s.name in private:
            found |= expr_syms(*s.idx)
        for e in subexprs(operands(s)):
            if isinstance(e, ir.Read | ir.Window) and e.name in private:
                found |= expr_syms(e)
    return found


_MOST_UNROLLED = 1024  # statements


def _trips(loop: ir.For) -> int | None:
    lo, hi = constant(loop.lo), constant(loop.hi)
    return None if lo is None or hi is None else hi - lo


def _unrolled_size(stmts: Sequence[ir.Stmt]) -> int:
    return sum(
        (isinstance(s, ir.For) and _trips(s) or 1) * (sum(map(_unrolled_size, blocks(s))) or 1)
        for s in stmts
    )


def _as_remainder(e: ir.Expr) -> ir.Expr:
    """`-(n * (x / (a * n))) + x / a` as `x / a % n`, whose range a compiler can see."""
    match e:
        case ir.Binary(
            BinaryOp.Add,
            ir.Unary(
                ir.UnaryOp.Neg,
                ir.Binary(
                    BinaryOp.Mul, ir.Const(n) as count, ir.Binary(BinaryOp.Div, y, ir.Const(b))
                ),
            ),
            ir.Binary(BinaryOp.Div, x, ir.Const(a)) as quotient,
        ) if b == a * n and same_exprs([x], [y]):
            return replace(e, op=BinaryOp.Mod, lhs=quotient, rhs=count)
    return e


class KernelPrinter(FunctionPrinter):
    def __init__(
        self, unit: Unit, dialect: GpuDialect, kernel: Kernel, function_for: _FunctionFor
    ) -> None:
        super().__init__(unit, kernel.proc, function_for)
        self._dialect, self._kernel = dialect, kernel
        self._unrolled = _register_subscripts(kernel.proc)
        self._values: list[tuple[str, list[str], int]] = []
        self._last: ir.Stmt | None = None

    def print(self, name: str, unbounded: frozenset[Sym]) -> Function:
        try:
            head, prologue = self._dialect.kernel(_launch_of(self._kernel))
        except LoopwrightError as error:
            error.locate(self._proc.span)
            raise
        for mem in self._unit.memories:
            if mem.space is Space.Shared:
                mem.reset_allocations()
        self._out.add(*prologue)
        return super().print(name, unbounded)._replace(kernel_head=head)

    def _params(self, unbounded: frozenset[Sym]) -> list[CParam]:
        kernel, exprs, dialect = self._kernel, self._exprs, self._dialect
        count = len(kernel.proc.params) - len(kernel.block_indices) - 1
        own = kernel.proc.params[:count]
        params = self._declare(own, unbounded)
        for name, text, extent in zip(
            kernel.block_indices, dialect.block_indices, kernel.grid, strict=False
        ):
            exprs.integers[name] = _below(Code(text), exprs.index(extent))
        thread = _below(Code(dialect.thread_index), Index.literal(kernel.threads))
        self._name_value(kernel.thread_index, thread)
        # `restrict` would let a compiler move accesses across the barrier that orders them.
        exchanged = written_params(kernel.proc) if _has_barrier(kernel.proc) else frozenset()
        return [
            CParam(param.type.ctype(), c.name)
            if _is_by_value(param)
            else c._replace(is_restrict=param.name not in exchanged)
            for param, c in zip(own, params, strict=True)
        ]

    def _param_storage(self, param: ir.Param, name: str) -> Storage:
        storage = super()._param_storage(param, name)
        return storage._replace(is_pointer=False) if _is_by_value(param) else storage

    def _body(self) -> None:
        super()._body()
        self._drop_unused(0)

    def _name_value(self, sym: Sym, value: Index) -> None:
        """Declare a coordinate, which is never negative."""
        if value.value is None:
            atom, name = self._indices.atom(value), self._names.declare(sym.name)
            lines = self._out.add(f"const int64_t {name} = {self._indices.narrow(value)};")
            self._values.append((name, lines, len(self._out)))
            within = atom.range.maximum(Range.between(0, 0))
            value = Index({Atom(Code(name), within, last=value): 1})
        self._exprs.integers[sym] = value

    def _drop_unused(self, outer: int) -> None:
        for name, declaration, first_use in reversed(self._values[outer:]):
            if not self._out.reads(name, first_use):
                declaration.clear()
        del self._values[outer:]

    def _block(self, stmts: Sequence[ir.Stmt]) -> None:
        outer, self._last = self._last, stmts[-1] if stmts else None
        super()._block(stmts)
        self._last = outer

    def _loop(self, s: ir.For) -> None:
        if s.kind not in GPU_LOOPS:
            if self._is_unrolled(s):
                self._out.add(self._dialect.unroll)
            super()._loop(s)
        elif s is self._last:  # Nothing follows that its names could clash with.
            self._named_block(s)
        else:
            self._out.add("{")
            with self._out.indented():
                self._named_block(s)
            self._out.add("}")

    def _is_unrolled(self, loop: ir.For) -> bool:
        """A short loop round register code is unrolled too, so that its loads overlap its math."""
        if _trips(loop) is None:
            return False
        inner = (s.name for s in walk(loop.body) if isinstance(s, ir.For))
        is_short = _unrolled_size([loop]) <= _MOST_UNROLLED
        return loop.name in self._unrolled or (is_short and not self._unrolled.isdisjoint(inner))

    def _named_block(self, s: ir.For) -> None:
        outer = len(self._values)
        with self._names.scope():
            self._name_value(s.name, self._exprs.index(_as_remainder(s.lo)))
            self._exprs.facts = self._exprs.facts.in_loop(s)
            self._block(s.body)
        self._drop_unused(outer)

    def _alloc(self, s: ir.Alloc) -> None:
        if s.mem.space is Space.Host:
            if not issubclass(s.mem, DRAM):
                raise DeviceError(f"a GPU has no {s.mem.name()}")
            s = replace(s, mem=self._dialect.registers)
        super()._alloc(s)

    def _call(self, s: ir.Call) -> None:
        assert s.callee.instr, "other callees have been inlined"
        self._dialect.check_instruction(s.callee.name, s.callee.instr.features)
        super()._call(s)


def _below(text: Code, limit: Index) -> Index:
    """A variable that runs from 0 up to `limit`."""
    last = limit - Index.literal(1)
    above = last.range.minimum(_ANY_COORDINATE).above
    return Index({Atom(text, Range(_ANY_COORDINATE.below, above), last=last): 1})


class LauncherPrinter(FunctionPrinter):
    def __init__(
        self, unit: Unit, dialect: GpuDialect, program: Program, function_for: _FunctionFor
    ) -> None:
        super().__init__(unit, program.host, function_for)
        self._dialect, self._program = dialect, program
        self._out_of_memory = dialect.out_of_memory

    def print(self, name: str, unbounded: frozenset[Sym]) -> Function:
        function = super().print(name, unbounded)
        return function._replace(can_fail=True, program=self._program)

    def _body(self) -> None:
        for param in self._proc.params:
            if param.mem.space is Space.Global:
                needed = self._program.alignments.get(param.name, 1)
                alignment = max(needed, param.mem.alignment, param.type.bits // 8)
                if alignment > 1:
                    pointer = self._exprs.views[param.name].storage.data
                    self._out.add(self._dialect.require_aligned(pointer, alignment))
        self._out.add(*self._dialect.launcher_prologue)
        unused = self._out.add()
        super()._body()
        names = (name for _, name in self._dialect.launcher_params)
        unused += [f"(void){name};" for name in names if not self._out.mentions(name)]

    def _alloc_status(self, s: ir.Alloc) -> str:
        return self._dialect.status if s.mem.space is Space.Global else self._out_of_memory

    def _call(self, s: ir.Call) -> None:
        kernel, dialect = self._program.kernels.get(s.callee), self._dialect
        if kernel is None:
            super()._call(s)
            return
        printer = CallPrinter(self._exprs, s)
        callee = self._callee(s.callee, printer.ranges())
        args = [
            self._exprs.value(arg).code.text if _is_by_value(param) else text
            for param, arg, text in zip(s.callee.params, s.args, printer.arguments(), strict=True)
        ]
        grid = [self._extent(extent) for extent in kernel.grid]
        self._out.add(*dialect.launch(callee.name, _launch_of(kernel), grid, args))
        if s is not self._proc.body[-1]:
            self._fail_if(dialect.has_failed, status=dialect.status)

    def _extent(self, e: ir.Expr) -> str:
        extent, indices = self._exprs.index(e), self._indices
        if indices.atom(extent).is_wide:
            extent = indices.extremum(extent, Index.literal(0), is_min=False)
            extent = indices.extremum(extent, Index.literal(INT64_MAX), is_min=True)
        return indices.narrow(extent).text

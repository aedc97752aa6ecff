"""Print the statements of one kernel."""

from __future__ import annotations

import contextlib
import string
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from loopwright import DeviceError, LoopwrightError, ir
from loopwright.targets import Affine, Facts, writes

from .._source import Lines, Names
from ._arrays import ArrayStatement, array_statement
from ._blocks import Block, Grid
from ._inference import home
from ._instructions import FEATURE
from ._memories import HBM, LANES, SMEM, SUBLANES
from ._statements import StatementPrinter
from ._values import Expressions, Value, negation
from ._views import Scope, View, is_external

_VECTORIZE = (
    "give the statement a nest of loops of its own, with `stdlib.tpu.distribute` or `fission`, "
    "in which no trip reads what another writes; or keep the buffer in SMEM"
)


class Access(NamedTuple):
    view: View
    facts: Facts
    at: ir.Stmt
    is_written: bool
    is_certain: bool  # whether it happens in every step of the grid loop that holds it


class Copy(NamedTuple):
    """A nest that fills all of a buffer, in the block that allocates it, from main memory."""

    nest: ir.Stmt
    statement: ArrayStatement
    source: Access


class Body:
    """Printed twice: first to learn the accesses, which decide the blocks, then in earnest."""

    def __init__(
        self,
        scope: Scope,
        names: Names,
        grid: Grid,
        block_of: Callable[[Access], Block],
        ref_of: Callable[[Block], str] | None = None,
        skipped: Mapping[ir.Alloc, Copy] = {},
    ) -> None:
        self._scope, self._names, self._grid = scope, names, grid
        self._block_of, self._ref_of = block_of, ref_of
        self._skipped = {copy.nest for copy in skipped.values()}
        self._facts, self._is_certain, self._is_guarded = grid.facts, True, False
        self._at: ir.Stmt
        self.expressions = Expressions(self._variable, self._load)
        self.lines = Lines()
        self.accesses: list[Access] = []
        self.copies: dict[ir.Alloc, Copy] = {}
        # The grid loops that have statements beside them, which run in the first or the last step.
        self.flanked: set[ir.For] = set()

    def _variable(self, name: ir.Sym) -> Value:
        return Value(self._names[name], is_static=name in self._scope.static)

    def _load(self, e: ir.Read) -> Value:
        return Value(self.place(self._scope.view_of(e)))

    def _index(self, index: Affine) -> str:
        return self.expressions.index(index).text

    def print(self, stmts: Sequence[ir.Stmt], facts: Facts, level: int = 0) -> None:
        """The body of the grid loop before `level`."""
        inner = self._grid.loops[level:]
        if not inner:
            self._block(stmts, facts, stmts)
            return
        position = stmts.index(inner[0])
        for is_last, part in enumerate((stmts[:position], stmts[position + 1 :])):
            if any(map(self._is_printed, part)):
                self.flanked.add(inner[0])
                with self._when(self.at_end(inner, bool(is_last))):
                    self._block(part, facts, stmts)
            for s in part:
                facts = facts.after(s)
            if not is_last:
                self.print(inner[0].body, facts.in_loop(inner[0]), level + 1)
                facts = facts.after(inner[0])

    def at_end(self, loops: Sequence[ir.For], is_last: bool) -> str:
        """A condition that holds in the first, or the last, step of these loops."""
        ends = (self._index((Affine.of(s.hi) - 1) * is_last) for s in loops)
        tests = [f"{self._names[s.name]} == {end}" for s, end in zip(loops, ends, strict=True)]
        return " & ".join(f"({test})" for test in tests) if tests[1:] else tests[0]

    def _is_printed(self, s: ir.Stmt) -> bool:
        return not isinstance(s, ir.Alloc | ir.WindowStmt | ir.Pass) and s not in self._skipped

    @contextlib.contextmanager
    def _under(self, *heading: str) -> Iterator[None]:
        self.lines.add(*heading)
        start = len(self.lines)
        with self.lines.indented():
            yield
            if len(self.lines) == start:
                self.lines.add("pass")

    def _when(self, cond: str) -> contextlib.AbstractContextManager[None]:
        return self._under(f"@pl.when({cond})", "def _():")

    def _block(self, stmts: Sequence[ir.Stmt], facts: Facts, siblings: Sequence[ir.Stmt]) -> None:
        for s in stmts:
            self._facts, self._at = facts, s
            self._is_guarded = any(map(_is_lazy, ir.subexprs(ir.operands(s))))
            try:
                if isinstance(s, ir.Alloc) and home(s) is HBM:
                    raise DeviceError(
                        f"a kernel cannot allocate `{s.name}` in HBM",
                        hint="`set_memory` it to VMEM, or `lift_alloc` it to the top of the proc",
                    )
                if self._is_printed(s):
                    self._statement(s, siblings)
            except LoopwrightError as error:
                error.locate(s)
                raise
            facts = facts.after(s)

    def _nested(self, stmts: Sequence[ir.Stmt], facts: Facts) -> None:
        was_certain, self._is_certain = self._is_certain, False
        self._block(stmts, facts, stmts)
        self._is_certain = was_certain

    def _statement(self, s: ir.Stmt, siblings: Sequence[ir.Stmt]) -> None:
        facts = self._facts
        if statement := array_statement(s, self._scope):
            self._array(s, statement, siblings)
        elif isinstance(s, ir.For):
            if s.kind in (ir.LoopKind.Warps, ir.LoopKind.Threads):
                hint = 'make it sequential, with `bind_loop(p, loop, "seq")`'
                raise DeviceError(f"a TPU has no {s.kind.name.lower()}", hint=hint)
            bounds = ", ".join(self._index(Affine.of(e)) for e in (s.lo, s.hi))
            with self._under(f"@pl.loop({bounds})", f"def _({self._names[s.name]}):"):
                self._nested(s.body, facts.in_loop(s))
        elif isinstance(s, ir.If):
            self._branch(s, facts)
        elif isinstance(s, ir.Call):
            self._instruction(s)
        else:
            raise DeviceError("a TPU has no config state", hint="pass the value as an argument")

    def _branch(self, s: ir.If, facts: Facts) -> None:
        cond = self.expressions.value(s.cond)
        if s.orelse and not cond.is_static:
            name = self._names.of(s, "taken")
            self.lines.add(f"{name} = {cond.text}")
            cond = Value(name)
        with self._under(f"if {cond.text}:") if cond.is_static else self._when(cond.text):
            self._nested(s.body, facts.in_branch(s, True))
        if s.orelse:
            with self._under("else:") if cond.is_static else self._when(negation(cond).text):
                self._nested(s.orelse, facts.in_branch(s, False))

    def _array(self, s: ir.Stmt, statement: ArrayStatement, siblings: Sequence[ir.Stmt]) -> None:
        write, first, was_certain = statement.write, len(self.accesses), self._is_certain
        parts = ir.subexprs(ir.operands(write))
        self._at, self._is_guarded = write, bool(statement.masks) or any(map(_is_lazy, parts))
        extents = [axis.extent - 1 for axis in statement.axes.values()]
        doubts = [
            self.expressions.is_natural(n).text for n in extents if not self._facts.is_natural(n)
        ]
        self._is_certain &= not doubts
        with self._under(f"if {' and '.join(doubts)}:") if doubts else contextlib.nullcontext():
            self.lines.add(StatementPrinter(statement, self._scope, self, self._variable).text())
        self._is_certain = was_certain
        if isinstance(write, ir.Assign) and isinstance(write.rhs, ir.Read) and statement.axes:
            source, target = self.accesses[first].view, self.accesses[-1].view
            if isinstance(target.buffer, ir.Alloc) and target.buffer in siblings:
                if target == View.whole(target.buffer) and is_external(source.buffer):
                    self.copies[target.buffer] = Copy(s, statement, self.accesses[first])

    def _instruction(self, s: ir.Call) -> None:
        callee = s.callee
        assert callee.instr
        if FEATURE not in callee.instr.features:
            raise DeviceError(
                f"`{callee.name}` is not a TPU's instruction", hint="`inline` the call"
            )
        written, fields = writes(s), dict[str, str]()
        self._is_guarded = True  # a window may overhang
        for param, arg in zip(callee.params, s.args, strict=True):
            if not isinstance(arg, ir.Read | ir.Window) or param.type.is_control():
                text = self.expressions.value(arg).at()
            else:
                text = self.place(self._scope.view_of(arg))
                if arg.name in written:
                    self.place(self._scope.view_of(arg), is_written=True)
            fields |= dict.fromkeys((param.name.name, f"{param.name.name}_data"), text)
        for _, name, spec, _ in string.Formatter().parse(callee.instr.template):
            if name is not None and (spec or name not in fields):
                message = f"the template of `{callee.name}` has a field that Pallas lacks"
                raise DeviceError(message, hint="use `{x_data}` for a buffer, and `{n}` for a size")
        self.lines.add(*callee.instr.template.format(**fields).splitlines())

    def is_edge(self, element: View, index: Affine) -> bool:
        if not (self._ref_of and is_external(element.buffer)):
            return False
        access = Access(element, self._facts, self._at, True, False)
        return is_edge(self._block_of(access), element, index)

    def place(self, view: View, *, is_written: bool = False) -> str:
        access = Access(view, self._facts, self._at, is_written, self._is_certain)
        self.accesses.append(access)
        buffer, shape = view.buffer, tuple(map(Affine.of, view.buffer.shape))
        name = self._names[buffer.name]
        if self._ref_of:
            if is_external(buffer):
                block = self._block_of(access)
                view, shape, name = block.local(view), block.shape, self._ref_of(block)
            self._check(view, shape, is_written)
        subscripts = list(map(self._subscript, view.starts, view.extents, shape))
        if subscripts and all(subscript == ":" for subscript in subscripts):
            return f"{name}[...]"
        return f"{name}[{', '.join(subscripts) or 0}]"

    def _subscript(self, start: Affine, extent: Affine | None, limit: Affine) -> str:
        if extent is None:
            return self._index(start)
        if start.value == 0 and extent == limit:
            return ":"
        return f"pl.ds({self._index(start)}, {self._index(extent)})"

    def _check(self, view: View, shape: Sequence[Affine], is_written: bool) -> None:
        buffer, extents = view.buffer, [extent for extent in view.extents if extent]
        if not all(map(self._scope.is_static, extents)):
            raise DeviceError(
                f"the shape of this window of `{buffer.name}` changes as the kernel runs",
                hint="use whole blocks with a guard, or `cut_loop` the last one off",
            )
        if home(buffer) is SMEM and extents:
            raise DeviceError("SMEM gives only scalars", hint=f"keep `{buffer.name}` in VMEM")
        if home(buffer) is not SMEM:
            self._check_vector(view, is_written)
        for start, extent, limit in zip(view.starts, view.extents, shape, strict=True):
            room = limit - start - (extent or 1)
            if self._is_guarded and not all(map(self._facts.is_natural, (start, room))):
                raise DeviceError(
                    f"a TPU computes under a mask too, and there this may leave `{buffer.name}`",
                    hint="`stage_mem` whole blocks of it; if they would overlap, "
                    '`divide_loop` with `tail="cut"`',
                )

    def _check_vector(self, view: View, is_written: bool) -> None:
        buffer = view.buffer
        if not any(view.extents) and (is_written or buffer.type.bits < 32):
            action = "store a scalar to" if is_written else f"load a scalar of {buffer.type} from"
            message = f"a TPU cannot {action} VMEM, where `{buffer.name}` is"
            raise DeviceError(message, hint=_VECTORIZE)
        units = (LANES, 1 if buffer.type.bits == 32 else SUBLANES)
        for start, unit, word in zip(view.starts[::-1], units, ("lane", "row"), strict=False):
            if not self._scope.is_static(start) and not self._facts.is_multiple(start, unit):
                raise DeviceError(
                    f"a {word} of `{buffer.name}` that is chosen as the kernel runs must be a "
                    f"multiple of {unit}, since it is in VMEM",
                    hint=_VECTORIZE,
                )


def is_edge(block: Block, element: View, index: Affine) -> bool:
    """Is `index >= 0` the test that `element` is not past its array's end, in a block that is?"""
    dims = zip(block.sizes, element.starts, element.buffer.shape, strict=True)
    return any(size and index == Affine.of(limit) - start - 1 for size, start, limit in dims)


def _is_lazy(e: ir.Expr) -> bool:
    """Does the language skip some of its operands, all of which JAX evaluates?"""
    if isinstance(e, ir.Intrinsic):
        return e.function is ir.Function.Select
    return isinstance(e, ir.Binary) and e.op in (ir.BinaryOp.And, ir.BinaryOp.Or)

"""Print the statements of one proc as the body of a C function."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..analysis.context import Context
from ..analysis.effects import written_params
from ..ir import nodes as ir
from ..ir.base import Sym
from ..ir.errors import LoopwrightError, MemGenError
from ..ir.memory import StaticMemory, overrides
from ..ir.operators import is_index
from ..ir.spelling import BINARY, REDUCERS
from ..ir.traverse import is_buffer, subexprs
from . import arithmetic, code
from .arithmetic import Value
from .calls import CallPrinter
from .code import INDENT, Code
from .dialect import parallel_nest
from .expressions import ExprPrinter, reads_state
from .facts import Facts
from .gpu_program import Program
from .indices import WIDE, Atom, Index, Pitch
from .lifetimes import Allocator, last_uses
from .listing import Listing
from .ranges import INDEX, INT64, INT64_MAX, SIZE, WIDE_MAX, Range
from .unit import CONTEXT, CParam, Unit, hook_text
from .views import Access, Storage, View, asserted_strides

# An argument that may be larger than this, whatever the sizes, comes from data.
_BEYOND_ANY_SIZE = 2**40


class Function(NamedTuple):
    proc: ir.Proc
    name: str
    params: list[CParam]
    body: list[str]
    can_fail: bool
    uses_context: bool
    size_limit: int
    callees: list[Function]
    kernel_head: str = ""  # what stands before the name of a GPU's kernel
    program: Program | None = None  # of the host function that launches kernels


@dataclass(slots=True)
class _ParallelLoop:
    """An iteration cannot return, so it frees its own buffers, sets a flag and skips to its end."""

    number: int
    outer_buffers: frozenset[Sym]
    can_fail: bool = False


class FunctionPrinter:
    def __init__(
        self,
        unit: Unit,
        proc: ir.Proc,
        function_for: Callable[[ir.Proc, frozenset[Sym]], Function],
    ) -> None:
        self._unit, self._proc, self._function_for = unit, proc, function_for
        self._names = unit.local_names(proc)
        self._exprs = ExprPrinter(unit, Facts(Context.of(proc)))
        self._indices = self._exprs.indices
        self._out = Listing()
        self._allocator = Allocator(unit, self._out)
        self._constants: list[tuple[str, list[str], int]] = []
        self._parallel: list[_ParallelLoop] = []
        self._parallel_count = 0
        self._can_fail = False
        self._out_of_memory = "1"
        self._callees: list[Function] = []

    def print(self, name: str, unbounded: frozenset[Sym]) -> Function:
        """`unbounded` are the parameters that may be any int64, whatever the size limit."""
        params = self._params(unbounded)
        unused = self._out.add()
        self._body()
        unused += [f"(void){p.name};" for p in params if not self._out.mentions(p.name)]
        return Function(
            self._proc,
            name,
            params,
            self._out.lines(),
            self._can_fail,
            self._out.mentions(CONTEXT),
            self._indices.size_limit,
            self._callees,
        )

    def _body(self) -> None:
        self._block(self._proc.body)

    def _params(self, unbounded: frozenset[Sym]) -> list[CParam]:
        proc = self._proc
        params = self._declare(proc.params, unbounded)
        # A caller has to evaluate the shapes and the assertions, as they are written.
        for e in subexprs([*proc.preds, *(extent for p in proc.params for extent in p.shape)]):
            if e.type.is_indexable() and not reads_state(e):
                self._indices.atom(self._exprs.index(e))
        return params

    def _declare(self, params: Sequence[ir.Param], unbounded: frozenset[Sym]) -> list[CParam]:
        exprs = self._exprs
        names = self._names.declare_all(param.name.name for param in params)
        for param, name in zip(params, names, strict=True):
            if is_index(param.type):
                within = {ir.ScalarType.Size: SIZE, ir.ScalarType.Stride: INT64}.get(
                    param.type, INDEX
                )
                if param.name in unbounded:
                    within = Range.between(1, INT64_MAX) if within is SIZE else INT64
                exprs.integers[param.name] = Index.of(Code(name), within)
            elif not is_buffer(param):
                exprs.flags[param.name] = Code(name)
        for param, name in zip(params, names, strict=True):
            if is_buffer(param):
                exprs.views[param.name] = View.whole(self._param_storage(param, name))
        written = written_params(self._proc)
        return [
            CParam(self._unit.param_type(param, param.name in written), name)
            for param, name in zip(params, names, strict=True)
        ]

    def _param_storage(self, param: ir.Param, name: str) -> Storage:
        shape = tuple(map(self._exprs.index, param.shape))
        if not param.is_window:
            return Storage.of(param, name, shape, self._indices)
        known = asserted_strides(self._proc)
        pitches = tuple(
            Pitch(known[param.name, dim])
            if (param.name, dim) in known
            else Pitch(1, (Code(f"{name}.strides[{dim}]"),))
            for dim in range(len(shape))
        )
        return Storage(name, param.type, param.mem, shape, pitches, is_window=True)

    def _block(self, stmts: Sequence[ir.Stmt]) -> None:
        facts, ending, outer = self._exprs.facts, last_uses(stmts), len(self._constants)
        with self._names.scope():
            for position, s in enumerate(stmts):
                self._exprs.facts = facts
                try:
                    self._statement(s)
                    for buffer in ending.get(position, ()):
                        self._allocator.free(buffer)
                except LoopwrightError as error:
                    error.locate(s)
                    raise
                facts = facts.after(s)
        for name, declaration, first_use in self._constants[outer:]:
            if not self._out.reads(name, first_use):
                declaration.append(f"(void){name};")
        del self._constants[outer:]

    def _nested(self, stmts: Sequence[ir.Stmt], facts: Facts) -> None:
        self._exprs.facts = facts
        with self._out.indented():
            self._block(stmts)

    def _statement(self, s: ir.Stmt) -> None:
        match s:
            case ir.Assign() | ir.Reduce():
                self._store(s)
            case ir.WriteConfig():
                value = self._exprs.value(s.rhs)
                kind = s.config.lookup_type(s.field)
                value = value if is_index(kind) else arithmetic.convert(value, kind)
                self._out.add(f"{self._unit.field(s.config, s.field)} = {value.code};")
            case ir.If():
                self._branch(s)
            case ir.For():
                self._loop(s)
            case ir.Alloc():
                self._alloc(s)
            case ir.WindowStmt():
                self._window(s)
            case ir.Call():
                self._call(s)

    def _store(self, s: ir.Assign | ir.Reduce) -> None:
        view = self._exprs.views[s.name].part([(self._exprs.index(i), None) for i in s.idx])
        mem, kind = view.storage.mem, view.storage.type
        target, access = view.element(self._indices), Access(s.name.name, kind, s.span)
        value = arithmetic.convert(self._exprs.value(s.rhs), kind)
        if isinstance(s, ir.Reduce):
            op, old = REDUCERS[s.op], Value(target, kind)
            is_compound = arithmetic.has_compound_assignment(op, kind)
            if s.op is ir.ReduceOp.Add and (is_compound or overrides(mem, "reduce")):
                self._out.add(hook_text(mem.reduce, access, target.text, value.code.text))
                return
            if not mem.can_read():
                raise MemGenError(
                    f"only instructions can read `{s.name}`, which is in {mem.name()}"
                )
            if isinstance(op, ir.Function):
                value = arithmetic.function(op, [old, value])
            elif is_compound and not overrides(mem, "write"):
                # `t |= t` changes nothing, and clang warns of it.
                if value.code != target or s.op not in (ir.ReduceOp.BitAnd, ir.ReduceOp.BitOr):
                    self._out.add(f"{target} {BINARY[op]}= {value.code};")
                return
            else:
                value = arithmetic.binary(op, old, value)
        if value.code != target or overrides(mem, "write"):
            self._out.add(hook_text(mem.write, access, target.text, value.code.text))

    def _branch(self, s: ir.If) -> None:
        facts, keyword = self._exprs.facts, "if"
        while True:
            self._exprs.facts = facts
            self._out.add(f"{keyword} ({self._exprs.value(s.cond).code}) {{")
            self._nested(s.body, facts.in_branch(s, True))
            facts = facts.in_branch(s, False)
            if len(s.orelse) != 1 or not isinstance(s.orelse[0], ir.If):
                break
            s, keyword = s.orelse[0], "} else if"
        if s.orelse:
            self._out.add("} else {")
            self._nested(s.orelse, facts)
        self._out.add("}")

    def _snapshot(self, index: Index, wanted: str) -> Index:
        """Keep the present value of an index that reads data."""
        if index.value is not None:
            return index
        atom, name = self._indices.atom(index), self._names.declare(wanted)
        is_wide = atom.is_wide and not atom.range.fits_int64()
        if not is_wide:
            self._indices.require(atom.range)
        lines = self._out.add(f"const {WIDE if is_wide else 'int64_t'} {name} = {atom.code};")
        self._constants.append((name, lines, len(self._out)))
        return Index.of(Code(name), atom.range, is_wide)

    def _loop(self, s: ir.For) -> None:
        bounds = self._bounds(s)
        with self._names.scope():
            prologue = self._open_loop(s, *bounds)
            if s.kind is ir.LoopKind.Par:
                self._parallel_body(s, prologue)
            else:
                prologue += self._unit.dialect.loop_prologue(s, None)
                self._nested(s.body, self._exprs.facts.in_loop(s))
                self._out.add("}")

    def _bounds(self, s: ir.For) -> tuple[Index, Index]:
        lo, hi = self._exprs.index(s.lo), self._exprs.index(s.hi)
        if s.kind is ir.LoopKind.Par and reads_state(s.lo):
            lo = self._snapshot(lo, f"{s.name.name}_begin")
        if reads_state(s.hi):
            hi = self._snapshot(hi, f"{s.name.name}_end")
        return lo, hi

    def _open_loop(self, s: ir.For, lo: Index, hi: Index) -> list[str]:
        """Print a loop's first line, and return the place for what goes before it."""
        is_parallel = s.kind is ir.LoopKind.Par
        start, stop, last = self._indices.atom(lo), self._indices.atom(hi), hi - Index.literal(1)
        held = Range(start.range.below, start.range.either(stop.range).above)
        # OpenMP converts the bounds to the variable's type, and subtracts them.
        needed = [held, stop.range, (hi - lo).range] if is_parallel else [held]
        is_wide = not all(within.fits_int64() for within in needed)
        for within in needed:
            self._indices.require(within, WIDE_MAX if is_wide else INT64_MAX)
        name = self._names.declare(s.name.name)
        within = Range(start.range.below, last.range.above)
        self._exprs.integers[s.name] = Index({Atom(Code(name), within, is_wide, last): 1})
        prologue = self._out.add()
        test = code.binary("<", Code(name), stop.code)
        ctype = WIDE if is_wide else "int64_t"
        self._out.add(f"for ({ctype} {name} = {start.code}; {test}; {name}++) {{")
        return prologue

    def _parallel_body(self, s: ir.For, prologue: list[str]) -> None:
        self._unit.uses_openmp = True
        self._parallel_count += 1
        loop = _ParallelLoop(self._parallel_count, self._allocator.live())
        self._parallel.append(loop)
        self._iterations(parallel_nest(s), loop)
        self._parallel.pop()
        flag = f"lw_failed{loop.number}" if loop.can_fail else None
        prologue += [f"int {flag} = 0;"] if flag else []
        prologue += self._unit.dialect.loop_prologue(s, flag)
        if flag:
            self._fail_if(flag)

    def _iterations(self, nest: Sequence[ir.For], loop: _ParallelLoop) -> None:
        """Print the rest of a nest whose first line is printed."""
        facts = self._exprs.facts.in_loop(nest[0])
        if len(nest) > 1:
            self._exprs.facts = facts
            with self._out.indented():
                self._open_loop(nest[1], *self._bounds(nest[1]))
                self._iterations(nest[1:], loop)
        else:
            opening, start = self._out.add(), len(self._out)
            self._nested(nest[0].body, facts)
            if loop.can_fail:
                # In a block, since a `goto` may not pass the declaration of a variable array.
                opening.append(INDENT + "{")
                self._out.indent_from(start)
                self._out.add(INDENT + "}", f"{INDENT}lw_next{loop.number}:;")
        self._out.add("}")

    def _fail_if(self, cond: str, failed: frozenset[Sym] = frozenset(), status: str = "") -> None:
        self._out.add(f"if ({cond}) {{")
        if self._parallel:
            loop = self._parallel[-1]
            loop.can_fail = True
            keep = loop.outer_buffers | failed
            leave = [f"lw_failed{loop.number} = 1;", f"goto lw_next{loop.number};"]
        else:
            self._can_fail = True
            keep, leave = failed, [f"return {status or self._out_of_memory};"]
        self._allocator.free_on_exit(keep)
        self._out.add(*(INDENT + line for line in leave), "}")

    def _alloc(self, s: ir.Alloc) -> None:
        # Such a name is often a macro, which would rename the members of a window.
        avoid = ("data", "strides") if issubclass(s.mem, StaticMemory) else ()
        name = self._names.declare(s.name.name, avoid)
        shape = []
        for extent in map(self._exprs.index, s.shape):
            if self._indices.atom(extent).is_wide:
                # Too large to allocate either way.
                extent = self._indices.extremum(extent, Index.literal(INT64_MAX), is_min=True)
            shape.append(extent)
        storage = Storage.of(s, name, shape, self._indices)
        self._exprs.views[s.name] = View.whole(storage)
        extents = [self._indices.narrow(extent).text for extent in storage.allocated_shape]
        if failed := self._allocator.allocate(s, name, extents):
            self._fail_if(failed, frozenset({s.name}), self._alloc_status(s))

    def _alloc_status(self, s: ir.Alloc) -> str:
        """What the function returns if this allocation fails."""
        return self._out_of_memory

    def _window(self, s: ir.WindowStmt) -> None:
        view = self._exprs.view(s.window)
        if isinstance(s.window, ir.Window):
            origin = list(view.origin)
            for axis, i in zip(self._exprs.views[s.window.name].axes, s.window.idx, strict=False):
                if reads_state(i.at if isinstance(i, ir.Point) else i.lo):
                    origin[axis] = self._snapshot(origin[axis], f"{s.name.name}_at{axis}")
            view = view._replace(origin=tuple(origin))
        self._exprs.views[s.name] = view

    def _call(self, s: ir.Call) -> None:
        printer = CallPrinter(self._exprs, s)
        if s.callee.instr:
            self._out.add(printer.instruction())
            return
        callee = self._callee(s.callee, printer.ranges())
        args = [CONTEXT] * callee.uses_context + printer.arguments()
        indent = len(INDENT) * self._out.depth
        if callee.can_fail:
            self._fail_if("\n".join(code.wrapped_list(f"{callee.name}(", args, ")", indent + 7)))
        else:
            self._out.add(*code.wrapped_list(f"{callee.name}(", args, ");", indent))

    def _callee(self, proc: ir.Proc, ranges: dict[Sym, Range]) -> Function:
        """A function for `proc` whose indices do not overflow at arguments in these ranges."""
        unbounded = frozenset(p for p, within in ranges.items() if within.offset > _BEYOND_ANY_SIZE)
        callee = self._function_for(proc, unbounded)
        bounded = [within for p, within in ranges.items() if p not in unbounded]
        if all(within.largest_size(callee.size_limit) for within in bounded):
            for within in bounded:
                self._indices.require(within, callee.size_limit)
        else:
            callee = self._function_for(proc, frozenset(ranges))
        self._callees.append(callee)
        return callee

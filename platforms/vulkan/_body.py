"""Print the statements of one thread."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from loopwright import DeviceError, LoopwrightError, ir
from loopwright.gpu import Group, Space, Traits
from loopwright.ir import BinaryOp, Function, ReduceOp
from loopwright.targets import Affine, Facts

from .._source import Lines, Names, reads
from ._arithmetic import Value, call, held, operation
from ._expressions import Buffer, Expressions, View

_BOUND = (ir.LoopKind.Blocks, ir.LoopKind.Warps, ir.LoopKind.Threads)
_MOST_UNROLLED = 1024  # statements
_PORTABLE = (
    "leave these statements as loops, or `inline` the call; in place of a warp's instructions, "
    "`reduce_over_block` and `insert_barriers` work through shared memory"
)
_WITHOUT_WARPS = (
    "before `insert_barriers`, `fission` the loop over warps here, so that a block's barrier serves"
)


def traits_of(call: ir.Call) -> Traits:
    return (call.callee.instr and call.callee.instr.traits) or Traits()


def _trips(loop: ir.For) -> int | None:
    return 1 if loop.kind in _BOUND else (Affine.of(loop.hi) - Affine.of(loop.lo)).value


def _unrolled_size(stmts: Sequence[ir.Stmt]) -> int:
    return sum(
        (isinstance(s, ir.For) and _trips(s) or 1) * (sum(map(_unrolled_size, ir.blocks(s))) or 1)
        for s in stmts
    )


def _register_indices(proc: ir.Proc) -> set[ir.Sym]:
    """The variables that index a thread's own buffers."""
    own: set[ir.Sym] = set()
    found: set[ir.Sym] = set()
    for s in ir.walk(proc.body):
        if isinstance(s, ir.Alloc) and s.mem.space is not Space.Shared:
            own.add(s.name)
        subscripts = list(s.idx) if isinstance(s, ir.Assign | ir.Reduce) and s.name in own else []
        for e in ir.subexprs(ir.operands(s)):
            if isinstance(e, ir.Read | ir.Window) and e.name in own:
                subscripts += ir.operands(e)
                own.update([s.name] if isinstance(s, ir.WindowStmt) else [])
        found.update(e.name for e in ir.subexprs(subscripts) if isinstance(e, ir.Var))
    return found


class Body:
    def __init__(
        self,
        proc: ir.Proc,
        names: Names,
        exprs: Expressions,
        shared: Callable[[ir.Alloc], Buffer],
        barrier: Sequence[str],
    ) -> None:
        self._names, self._exprs, self._shared, self._barrier = names, exprs, shared, barrier
        self._register_indices = _register_indices(proc)
        self._call: ir.Call | None = None  # whose instruction's body is being printed
        self.lines = Lines(depth=1)

    def block(self, stmts: Sequence[ir.Stmt], facts: Facts) -> None:
        for s in stmts:
            self._exprs.facts = facts
            try:
                self._statement(s, facts)
            except LoopwrightError as error:
                error.locate(s)
                raise
            facts = facts.after(s)

    def _braced(self, heading: str, stmts: Sequence[ir.Stmt], facts: Facts) -> None:
        self.lines.add(f"{heading} {{")
        with self.lines.indented():
            self.block(stmts, facts)
        self.lines.add("}")

    def _statement(self, s: ir.Stmt, facts: Facts) -> None:
        exprs = self._exprs
        match s:
            case ir.Assign() | ir.Reduce():
                self._write(s)
            case ir.For():
                self._loop(s, facts.in_loop(s))
            case ir.If():
                self._braced(f"if ({exprs.value(s.cond).text})", s.body, facts.in_branch(s, True))
                if s.orelse:
                    self.lines.pop()
                    self._braced("} else", s.orelse, facts.in_branch(s, False))
            case ir.Alloc():
                is_shared = s.mem.space is Space.Shared
                exprs.views[s.name] = View.whole(self._shared(s) if is_shared else self._own(s))
            case ir.WindowStmt():
                view = exprs.view(s.window)
                exprs.views[s.name] = view._replace(starts=tuple(map(self._kept, view.starts)))
            case ir.Call():
                self._instruction(s)
            case ir.WriteConfig():
                raise DeviceError("a shader has no config state", hint="pass it as an argument")

    def _kept(self, index: Affine) -> Affine:
        """An index whose value stays as it is now, whatever is written later."""
        if all(isinstance(atom.expr, ir.Var) for atom in index.terms):
            return index
        name = ir.Sym("at")
        self._name(name, self._exprs.index(index))
        return Affine.of(name)

    def _name(self, name: ir.Sym, value: Value) -> None:
        text = self._names.fresh(name.name)
        self.lines.add(f"let {text} = {value.text};")
        self._exprs.variables[name] = Value(text)

    def _own(self, s: ir.Alloc) -> Buffer:
        if s.mem.space is Space.Fragment or not s.mem.can_read():
            raise DeviceError(
                f"Vulkan has no {s.mem.name()}", hint=f"keep `{s.name}` in Registers or Shared"
            )
        shape = [self._exprs.affine(e).const for e in s.shape]
        strides = tuple((math.prod(shape[dim + 1 :]), ()) for dim in range(len(shape)))
        buffer = Buffer(self._names.fresh(s.name.name), s.type, strides, math.prod(shape) > 1)
        kind = f"array<{held(s.type)}, {math.prod(shape)}>" if buffer.is_array else held(s.type)
        self.lines.add(f"var {buffer.name}: {kind};")
        return buffer

    def _write(self, s: ir.Assign | ir.Reduce) -> None:
        exprs, add = self._exprs, self.lines.add
        view, value = exprs.element(s.name, s.idx), exprs.value(s.rhs)
        buffer, place = view.buffer, exprs.place(view)
        if isinstance(s, ir.Reduce):
            is_extremum = s.op in (ReduceOp.Max, ReduceOp.Min)
            op = Function[s.op.name] if is_extremum else BinaryOp[s.op.name]
            if buffer.is_atomic and self._call and traits_of(self._call).is_atomic:
                self._atomic(op, buffer, place, value)
                return
            value = operation(op, buffer.type, [exprs.load(view), value])
        if buffer.is_atomic:
            add(f"atomicStore(&{place}, {call('bitcast<u32>', value)});")
        else:
            add(f"{place} = {call('u32', value) if buffer.is_words else value.text};")

    def _atomic(self, op: BinaryOp | Function, buffer: Buffer, place: str, value: Value) -> None:
        if op is BinaryOp.Add and not buffer.type.is_float():
            self.lines.add(f"atomicAdd(&{place}, {call('bitcast<u32>', value)});")
            return
        old = self._names.fresh("old")
        new = operation(op, buffer.type, [call(f"bitcast<{held(buffer.type)}>", old), value])
        swap = f"atomicCompareExchangeWeak(&{place}, {old}, {call('bitcast<u32>', new)})"
        self.lines.add("loop {", f"    let {old} = atomicLoad(&{place});")
        self.lines.add(f"    if ({swap}.exchanged) {{ break; }}", "}")

    def _loop(self, s: ir.For, inside: Facts) -> None:
        exprs = self._exprs
        lo, hi = exprs.affine(s.lo), exprs.affine(s.hi)
        exprs.substitutes.pop(s.name, None)
        if s.kind in _BOUND or exprs.is_natural(s.lo):
            exprs.naturals.add(s.name)
        else:
            exprs.naturals.discard(s.name)
        if s.kind in _BOUND:
            if lo.value is None:
                self._name(s.name, exprs.index(lo))
            else:
                exprs.substitutes[s.name] = lo
            self.block(s.body, inside)
        elif (count := (hi - lo).value) is not None and self._is_unrolled(s):
            lo = self._kept(lo)
            for trip in range(count):
                exprs.substitutes[s.name] = lo + trip
                self.block(s.body, inside)
        else:
            end = exprs.index(self._kept(hi) if reads(s.hi) else hi)
            start, name = exprs.index(lo), self._names.fresh(s.name.name)
            exprs.variables[s.name] = Value(name)
            self._braced(
                f"for (var {name} = {start.text}; {name} < {end}; {name}++)", s.body, inside
            )

    def _is_unrolled(self, loop: ir.For) -> bool:
        """An array stays in registers only if its indices are constants, and WGSL has no pragma."""
        is_short = _unrolled_size([loop]) <= _MOST_UNROLLED
        return is_short and (self._call is not None or loop.name in self._register_indices)

    def _instruction(self, s: ir.Call) -> None:
        """A thread's instruction is its body. Of the others, Vulkan has the block's barrier."""
        traits, callee, exprs = traits_of(s), s.callee, self._exprs
        if traits.is_barrier and traits.group is Group.Block:
            self.lines.add(*self._barrier)
            return
        if traits.group is not Group.Thread or traits.is_async:
            hint = _WITHOUT_WARPS if traits.is_barrier else _PORTABLE
            raise DeviceError(f"Vulkan has no `{callee.name}`: it is CUDA's own", hint=hint)
        for param, arg in zip(callee.params, s.args, strict=True):
            if param.shape or not param.type.is_control():
                view = exprs.view(arg)
                exprs.views[param.name] = view._replace(starts=tuple(map(self._kept, view.starts)))
            elif param.type.is_bool():
                self._name(param.name, exprs.value(arg))
            else:
                exprs.substitutes[param.name] = self._kept(exprs.affine(arg))
        outer, self._call = self._call, s
        self.block(callee.body, Facts.of(callee))
        self._call = outer

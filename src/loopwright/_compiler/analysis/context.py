"""What is known at a point of a proc: facts, what each window views, and what memory holds."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

from ..ir import nodes as ir
from ..ir.base import Sym
from ..ir.config import FieldSym
from ..ir.nodes import ScalarType
from ..ir.traverse import is_buffer
from . import solver, terms
from .effects import block_touched, is_dynamic, place_of, touched
from .elimination import refutes
from .terms import ONE, TRUE, ZERO, Formula, Lin, Opaque, Substitution
from .values import Evaluator, unknown


class Buffer(NamedTuple):
    """A parameter, an allocation or a config field."""

    name: Sym
    type: ScalarType
    extents: tuple[Lin, ...]
    is_strided: bool = False


class View(NamedTuple):
    """Part of a buffer. Its dimension `k` runs along the buffer's `axes[k]`, from `origin`."""

    buffer: Buffer
    origin: tuple[Lin, ...]
    axes: tuple[int, ...]
    extents: tuple[Lin, ...]
    route: tuple[ir.Expr, ...] = ()  # the windows and arguments that lead here from the buffer

    @staticmethod
    def whole(buffer: Buffer) -> View:
        rank = len(buffer.extents)
        return View(buffer, (ZERO,) * rank, tuple(range(rank)), buffer.extents)

    def element(self, idx: Sequence[Lin]) -> tuple[Lin, ...]:
        """The buffer's index for this view's `idx`."""
        index = list(self.origin)
        for axis, offset in zip(self.axes, idx, strict=True):
            index[axis] = offset + index[axis]
        return tuple(index)


class Iteration(NamedTuple):
    loop: ir.For
    variable: Sym
    lo: Lin
    hi: Lin

    @property
    def term(self) -> Lin:
        return Lin.of(self.variable)


class Contents(NamedTuple):
    """What a buffer holds: unknown data that is named for the write that left it, or a value."""

    label: Hashable
    iteration: tuple[Lin, ...] = ()
    value: Lin | None = None


class Context(Evaluator):
    """Immutable: each step to another point makes a new context."""

    __slots__ = ("proc", "facts", "loops", "_values", "_views", "_store", "_calls", "_proved")

    proc: ir.Proc
    facts: tuple[Formula, ...]
    loops: tuple[Iteration, ...]
    _values: Mapping[Sym, Lin]
    _views: Mapping[Sym, View]
    _store: Mapping[Sym, Contents] | None  # None where no data can steer control
    _calls: tuple[int, ...]
    _proved: set[Formula]

    @staticmethod
    def of(proc: ir.Proc, track_data: bool = False) -> Context:
        """The context on entry, with the proc's assertions assumed."""
        ctx = Context()
        ctx.proc, ctx.facts, ctx.loops, ctx._calls, ctx._proved = proc, (), (), (), set()
        ctx._values, ctx._store = {}, {} if track_data or is_dynamic(proc) else None
        ctx._views = views = dict[Sym, View]()
        facts = []
        for param in proc.params:
            if is_buffer(param):
                extents = tuple(map(ctx.index, param.shape))
                views[param.name] = View.whole(
                    Buffer(param.name, param.type, extents, param.is_window)
                )
            elif param.type is ScalarType.Size:
                facts.append(terms.ge(Lin.of(param.name), 1))
            elif param.type.is_bool():
                facts.append(terms.within(Lin.of(param.name), 0, 2))
        return ctx.assuming(*facts, *map(ctx.condition, proc.preds))

    def _copy(self) -> Context:
        ctx = Context()
        ctx.proc, ctx.facts, ctx.loops, ctx._proved = (
            self.proc,
            self.facts,
            self.loops,
            self._proved,
        )
        ctx._values, ctx._views = self._values, self._views
        ctx._store, ctx._calls = self._store, self._calls
        return ctx

    # Proofs

    def assuming(self, *facts: Formula) -> Context:
        ctx = self._copy()
        ctx.facts, ctx._proved = self.facts + facts, set()
        return ctx

    def surely(self, claim: Formula) -> bool:
        """A quick test that may miss a true claim: for choices that are right either way."""
        if claim is TRUE or claim in self._proved:
            return True
        if refutes((terms.negate(claim), *reversed(self.facts))):
            self._proved.add(claim)
            return True
        return False

    def proves(self, claim: Formula) -> bool:
        return self.surely(claim) or solver.is_impossible((terms.negate(claim), *self.facts))

    def counterexample(self, claim: Formula) -> solver.Model | None:
        return None if self.surely(claim) else solver.find_model((terms.negate(claim), *self.facts))

    # Names

    def variable(self, name: Sym) -> Lin:
        return self._values.get(name) or Lin.of(name)

    def view(self, name: Sym) -> View:
        if isinstance(name, FieldSym):
            return View.whole(Buffer(name, name.type, ()))
        return self._views[name]

    def is_place(self, name: Sym) -> bool:
        """Is this a buffer, a window or a config field that exists here?"""
        return name in self._views or isinstance(name, FieldSym)

    def reaches(self, names: Iterable[Sym], bases: Collection[Sym]) -> bool:
        """Is any of the names one of these buffers, or a window of one?"""
        return any(self.is_place(name) and self.base(name) in bases for name in names)

    def has_buffer(self, base: Sym) -> bool:
        """Can this buffer be reached from here, under any name?"""
        return self.is_place(base) or any(v.buffer.name is base for v in self._views.values())

    def base(self, name: Sym) -> Sym:
        return self.view(name).buffer.name

    def view_of(self, e: ir.Expr) -> View:
        """The view for a window expression, or for a buffer that is passed whole."""
        name = place_of(e)
        assert name is not None
        source = self.view(name)
        if not isinstance(e, ir.Window):
            return source._replace(route=(*source.route, e))
        corner = [self.index(i.at if isinstance(i, ir.Point) else i.lo) for i in e.idx]
        kept = [(k, i) for k, i in enumerate(e.idx) if isinstance(i, ir.Interval)]
        axes = tuple(source.axes[k] for k, _ in kept)
        extents = tuple(self.index(i.hi) - corner[k] for k, i in kept)
        return View(source.buffer, source.element(corner), axes, extents, (*source.route, e))

    def stride(self, name: Sym, dim: int) -> Lin:
        view = self.view(name)
        buffer, axis = view.buffer, view.axes[dim]
        if buffer.is_strided:
            return Lin.of(Opaque(("stride", buffer.name, axis)))
        product = ONE
        for extent in buffer.extents[axis + 1 :]:
            if product.terms and extent.terms:
                product = Lin.of(Opaque("product", (product, extent)))
            else:
                product = product * extent.const if product.terms else extent * product.const
        return product

    def load(self, name: Sym, idx: Sequence[Lin]) -> Lin:
        view = self.view(name)
        base = view.buffer.name
        held = self._unknown(object()) if self._store is None else self._contents(base)
        if held.value is not None:
            return held.value
        return unknown((base, held.label), (*held.iteration, *view.element(idx)), view.buffer.type)

    # Steps

    def enter_branch(self, branch: ir.If, taken: bool) -> Context:
        cond = self.condition(branch.cond)
        return self.assuming(cond if taken else terms.negate(cond))

    def enter_loop(self, loop: ir.For, variable: Sym | None = None) -> Context:
        """Some iteration of the loop. Name it by another `variable` to have two at once."""
        ctx = self._iteration(loop, variable or loop.name)
        if ctx._store is not None and (scalars := self._written_scalars(loop)):
            now = ctx.loops[-1]
            settled = self._settled(ctx, scalars)
            ctx._hold(
                (self.base(n), terms.choice(terms.gt(now.term, now.lo), value, self.load(n, ())))
                for n, value in settled.items()
            )
        return ctx

    def enter_call(self, call: ir.Call) -> Context:
        """The start of the callee's body. Its assertions are not assumed."""
        ctx = self._copy()
        pairs = list(zip(call.callee.params, call.args, strict=True))
        ctx._values = {p.name: self.index(arg) for p, arg in pairs if not is_buffer(p)}
        ctx._views = {p.name: self.view_of(arg) for p, arg in pairs if is_buffer(p)}
        ctx._calls = (*self._calls, call.id)
        return ctx

    def after(self, *stmts: ir.Stmt) -> Context:
        ctx, views = self, None
        for s in stmts:
            if isinstance(s, ir.Alloc | ir.WindowStmt):
                if views is None:
                    ctx = ctx._copy()
                    ctx._views = views = dict(ctx._views)
                if isinstance(s, ir.WindowStmt):
                    views[s.name] = ctx.view_of(s.window)
                    continue
                # A callee that was scheduled from its caller's ancestor has the caller's symbols.
                base = s.name.copy() if ctx._calls else s.name
                views[s.name] = View.whole(Buffer(base, s.type, tuple(map(ctx.index, s.shape))))
                if ctx._store is not None:
                    ctx._forget([base], s.id)
            elif ctx._store is not None and touched(s).written:
                ctx = ctx._executed(s)
        return ctx

    # What memory holds. Only scalars have known values.

    def _contents(self, base: Sym) -> Contents:
        return (self._store or {}).get(base) or Contents("entry")

    def _unknown(self, where: Hashable) -> Contents:
        return Contents((self._calls, where), tuple(now.term for now in self.loops))

    def _forget(self, bases: Iterable[Sym], where: Hashable) -> None:
        self._store = {**(self._store or {}), **dict.fromkeys(bases, self._unknown(where))}

    def _hold(self, values: Iterable[tuple[Sym, Lin]]) -> None:
        self._store = {**(self._store or {}), **{n: Contents(None, (), v) for n, v in values}}

    def _written_scalars(self, s: ir.Stmt) -> list[Sym]:
        return [name for name in touched(s).written if not self.view(name).buffer.extents]

    def _iteration(self, loop: ir.For, variable: Sym) -> Context:
        now = Iteration(loop, variable, self.index(loop.lo), self.index(loop.hi))
        ctx = self.assuming(terms.ge(now.term, now.lo), terms.lt(now.term, now.hi))
        ctx.loops = (*self.loops, now)
        if variable is not loop.name or loop.name in self._values:
            ctx._values = {**self._values, loop.name: now.term}
        if ctx._store is not None:
            ctx._forget(map(self.base, block_touched(loop.body).written), ("start", loop.id))
        return ctx

    def _settled(self, inside: Context, scalars: Sequence[Sym]) -> dict[Sym, Lin]:
        """The scalars that every iteration leaves with one value, and those values."""
        now = inside.loops[-1]
        end = inside.after(*now.loop.body)
        settled = {}
        for name in scalars:
            before, after = self.load(name, ()), end.load(name, ())
            carried = Substitution(dict.fromkeys(inside.load(name, ()).terms, before))
            first = carried.term(after)
            if not terms.depends_on(first, [now.variable]):
                # It stays so, if an iteration that finds that value also leaves it.
                again = Substitution(dict.fromkeys(inside.load(name, ()).terms, first)).term(after)
                if again == first or inside.surely(terms.eq(again, first)):
                    settled[name] = first
        return settled

    def _executed(self, s: ir.Stmt) -> Context:
        ctx = self._copy()
        ctx._forget(map(self.base, touched(s).written), s.id)
        if scalars := self._written_scalars(s):
            ctx._hold((self.base(n), value) for n, value in self._results(s, scalars).items())
        return ctx

    def _decided(self, cond: Formula) -> Formula:
        return TRUE if self.surely(cond) else cond

    def _results(self, s: ir.Stmt, scalars: Sequence[Sym]) -> dict[Sym, Lin]:
        match s:
            case ir.Assign() | ir.WriteConfig():
                return {scalars[0]: self.stored(s.rhs, self.view(scalars[0]).buffer.type)}
            case ir.If():
                cond = self._decided(self.condition(s.cond))
                yes, no = self.assuming(cond).after(*s.body), self.after(*s.orelse)
                return {n: terms.choice(cond, yes.load(n, ()), no.load(n, ())) for n in scalars}
            case ir.For():
                inside = self._iteration(s, s.name.copy())
                ran = terms.lt(inside.loops[-1].lo, inside.loops[-1].hi)
                settled = self._settled(inside, scalars)
                if all(value == self.load(n, ()) for n, value in settled.items()):
                    return settled
                ran = self._decided(ran)
                return {n: terms.choice(ran, v, self.load(n, ())) for n, v in settled.items()}
            case ir.Call():
                end = self._copy()
                end._store = self.enter_call(s).after(*s.callee.body)._store
                return {name: end.load(name, ()) for name in scalars}
        return {}

"""Where three kernels that run at once, on whole tiles, could differ from the sequential proc."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Iterable, Iterator, Mapping

from loopwright import DeviceError, RaceError, ir
from loopwright.targets import Affine

from ._instructions import ZEROED_DST
from ._memories import TILE
from ._operations import Operation, Role, Use, Work
from ._queues import Plan


def check_hazards(work: Work, plan: Plan) -> None:
    for buffer, uses in work.uses.items():
        if isinstance(buffer, ir.Alloc):
            _check_one_shape(work, buffer, uses)
            _check_zeroed(work, buffer, uses)
            continue
        for use in uses:
            _check_at_edge(use)
        for read, write in itertools.product(uses, uses):
            if write.tile.is_written and not read.tile.is_written:
                _check_read_first(work, plan, read, write)
    for operation in work.operations.values():
        _check_sums_of_padding(plan, operation)


# Which tiles two operations share


def _variables(index: Affine) -> set[ir.Sym]:
    exprs = ir.subexprs(atom.expr for atom in index.terms)
    return {e.name for e in exprs if isinstance(e, ir.Var)}


def _loops(statements: Iterable[ir.Stmt]) -> list[ir.For]:
    return [s for s in statements if isinstance(s, ir.For)]


def _common(a: Use, b: Use) -> list[ir.Stmt]:
    return [s for s, t in zip(a.operation.path, b.operation.path, strict=False) if s is t]


def _digits(index: Affine, loop: ir.For) -> tuple[Affine, int, Affine]:
    """The terms that are fixed during a loop, its variable's factor, and all that is left."""
    varying = {s.name for s in _loops(ir.walk([loop]))}
    fixed = Affine(
        {a: n for a, n in index.terms.items() if not _variables(Affine({a: 1})) & varying}
    )
    own = {
        a: n
        for a, n in index.terms.items()
        if isinstance(a.expr, ir.Var) and a.expr.name is loop.name
    }
    return fixed, sum(own.values()), index - fixed - Affine(own)


def _apart(a: Use, b: Use, loop: ir.For) -> bool:
    """Do different iterations of the loop give the two different tiles?"""
    for ours, theirs in zip(a.tile.origin, b.tile.origin, strict=True):
        (fixed, step, rest), (other_fixed, other_step, other) = (
            _digits(ours, loop),
            _digits(theirs, loop),
        )
        least = min(rest.const, other.const)
        if step and (fixed, step) == (other_fixed, other_step):
            if all(
                use.operation.facts.is_natural(claim)
                for use, offset in ((a, rest - least), (b, other - least))
                for claim in (offset, offset * -1 + (abs(step) - 1))
            ):
                return True
    return False


def _never_together(a: Use, b: Use) -> bool:
    """Within one iteration of the loops that they share, are they on different tiles?"""
    if any(
        (ours - theirs).value for ours, theirs in zip(a.tile.origin, b.tile.origin, strict=True)
    ):
        return True
    common = _common(a, b)
    if not common or not isinstance(branch := common[-1], ir.If):
        return False
    return len({use.operation.path[len(common)] in branch.body for use in (a, b)}) == 2


def is_first_write(work: Work, use: Use) -> bool:
    """Has nothing written this tile since its buffer was declared?"""
    alloc = use.tile.buffer
    assert isinstance(alloc, ir.Alloc)
    for other in work.uses[alloc]:
        if other.tile.is_written:
            shared = _loops(_common(use, other)[work.depth[alloc] :])
            is_earlier = work.start[other.operation.call] < work.start[use.operation.call]
            if not all(_apart(use, other, loop) for loop in shared):
                return False
            if is_earlier and not _never_together(use, other):
                return False
    return True


def _check_zeroed(work: Work, alloc: ir.Alloc, uses: Iterable[Use]) -> None:
    for use in uses:
        callee = use.operation.call.callee
        needs_zeros = callee.instr and ZEROED_DST in callee.instr.features and use.tile.is_written
        if needs_zeros and not is_first_write(work, use):
            raise DeviceError(
                f"`{callee.name}` needs a register that is still zero, but this tile of "
                f"`{alloc.name}` may have been written",
                at=use.operation.call,
                hint="give each iteration its own tile with `expand_dim`, or use `sink_alloc`",
            )


def _check_read_first(work: Work, plan: Plan, read: Use, write: Use) -> None:
    """Only circular buffers order the kernels, so one of them must hold the writer back."""
    is_safe = all(_apart(read, write, loop) for loop in _loops(_common(read, write)))
    if is_safe and not _never_together(read, write):
        source, result = (
            next(
                plan.handovers[t.buffer]
                for t in use.operation.tiles
                if isinstance(t.buffer, ir.Alloc)
            )
            for use in (read, write)
        )
        has_arrived = {
            Role.Reader: work.end[source.fill.last],
            source.drain.role: work.start[source.drain.first],
        }
        gates = {
            Role.Writer: work.start[write.operation.call],
            result.fill.role: work.end[result.fill.last],
        }
        is_safe = any(
            has_arrived[role] <= gates[role] for role in has_arrived.keys() & gates.keys()
        )
    if not is_safe:
        raise RaceError(
            f"the reader and the writer may race on `{read.tile.buffer.name}`: a tile that is "
            "both read and written must be read first, in the one iteration that writes it",
            at=(read.operation.call, write.operation.call),
            hint="keep the value on the core with `stage_tiles`, or make the steps two procs",
        )


# Partial tiles. The hardware moves and computes whole ones, so the rest must be padding.


def _check_at_edge(use: Use) -> None:
    tile, facts = use.tile, use.operation.facts
    for start, extent, size in zip(
        tile.origin[-2:], tile.extents, tile.buffer.shape[-2:], strict=True
    ):
        left = Affine.of(size) - start
        if not all(
            facts.is_natural(bound - TILE) or facts.is_natural(bound - left)
            for bound in _minimands(extent)
        ):
            raise DeviceError(
                f"this moves part of a tile of `{tile.buffer.name}`, not because the array ends",
                at=use.operation.call,
                hint=f"divide the loops by {TILE}, with `divide_into_tiles`, and let them run to "
                "the array's end",
            )


def _minimands(index: Affine) -> Iterator[Affine]:
    match [(atom.expr, factor) for atom, factor in index.terms.items()]:
        case [(ir.Intrinsic(ir.Function.Min, args), 1)]:
            for arg in args:
                yield from _minimands(Affine.of(arg) + index.const)
        case _:
            yield index


def _shape_key(index: Affine, names: Mapping[ir.Sym, Hashable]) -> Hashable:
    """Equal for indices that are, once some variables are renamed."""

    def key(e: ir.Expr) -> Hashable:
        if isinstance(e, ir.Var):
            return names.get(e.name, e.name)
        parts = tuple(_shape_key(Affine.of(operand), names) for operand in ir.operands(e))
        return getattr(e, "op", None) or getattr(e, "function", e), parts

    return frozenset((key(atom.expr), n) for atom, n in index.terms.items()), index.const


def _check_one_shape(work: Work, alloc: ir.Alloc, uses: list[Use]) -> None:
    """Every operation on a tile has the same extents, so what it does beyond them is never read."""
    keys = set()
    for use in uses:
        names: dict[ir.Sym, Hashable] = {
            atom.expr.name: (axis, factor, index.const)
            for axis, index in enumerate(use.tile.origin)
            for atom, factor in index.terms.items()
            if len(index.terms) == 1 and isinstance(atom.expr, ir.Var)
        }
        inner = {loop.name for loop in _loops(use.operation.path[work.depth[alloc] :])}
        names = {name: place for name, place in names.items() if name in inner}
        keys.add(tuple(_shape_key(extent, names) for extent in use.tile.extents))
        varies = any(_variables(extent) & inner - names.keys() for extent in use.tile.extents)
        if varies or len(keys) > 1:
            raise DeviceError(
                f"these may cover different parts of a tile of `{alloc.name}`, "
                "but an instruction overwrites all of it",
                at=(uses[0].operation.call, use.operation.call),
                hint=f"use `stage_tiles`, or assert that the sizes are multiples of {TILE}",
            )


def _check_sums_of_padding(plan: Plan, operation: Operation) -> None:
    """A product sums over its operands' padding, which is zero only as it comes from DRAM."""
    kept = [Affine.of(n) for tile in operation.tiles if tile.is_written for n in tile.param.shape]
    for tile in operation.tiles:
        if operation.role is not Role.Compute or tile.is_written:
            continue
        is_summed = any(
            Affine.of(ours) != theirs and extent.value != TILE
            for extent, ours, theirs in zip(tile.extents, tile.param.shape, kept, strict=False)
        )
        assert isinstance(tile.buffer, ir.Alloc)
        if is_summed and plan.handovers[tile.buffer].fill.role is not Role.Reader:
            raise DeviceError(
                f"this sums over part of a tile of `{tile.buffer.name}`, "
                "whose padding may not be zero",
                at=operation.call,
                hint=f"assert that the summed extent is a multiple of {TILE}, with `add_assertion`",
            )

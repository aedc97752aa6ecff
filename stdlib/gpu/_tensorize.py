"""Put a block's matrix product on tensor cores."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from loopwright import ArgumentValueError, Procedure, SchedulingError, ir
from loopwright.cursors import AllocCursor, AssignCursor, ForCursor, ReduceCursor
from loopwright.gpu import WARP_SIZE, Space
from loopwright.platforms import cuda
from loopwright.primitives import (
    bind_loop,
    commute_expr,
    divide_dim,
    eliminate_dead_code,
    expand_dim,
    insert_noop_call,
    lift_alloc,
    lift_scope,
    mult_loops,
    replace,
    rewrite_expr,
    set_memory,
    simplify,
    stage_mem,
)

from .._accesses import Access
from .._nests import (
    arrange,
    chain,
    declaration,
    expect,
    fresh,
    guards,
    lift_guards,
    literal,
    literal_shape,
    nest,
    permute,
    require_counts,
    scopes,
    split,
    statements,
    trips,
    variable,
    variables,
    without_guards,
)
from ._cores import Core
from ._staging import cooperate

Write = AssignCursor | ReduceCursor

# A strip in shared memory has rows of one cache line, padded so that no fragment's rows collide.
_STRIP_COLUMNS, _STRIP_PADDING = 32, 8


@dataclass(frozen=True)
class _Axis:
    """The three loops that one of a tile's two loops has become."""

    warp: ForCursor
    fragment: ForCursor
    element: ForCursor


@dataclass(frozen=True)
class _Move:
    """A nest of two loops that is to become the first of these instructions that fits."""

    loop: ForCursor
    instrs: Iterable[Procedure]


def tensorize(
    p: Procedure,
    accumulator: AllocCursor | str,
    product: Procedure | Sequence[Procedure],
    warps: tuple[int, int] = (1, 1),
    copy: Procedure | None = None,
) -> Procedure:
    """Hold a block's two-dimensional accumulator in fragments, and sum into it on tensor cores.

    Each use of it must be `acc[i, j]`, alone in a nest over all its rows and columns, as
    `hoist_loop` leaves them. Operands may be row- or column-major, in global or shared memory.

    Args:
        product: `mma(...)` or `wmma(...)`. Of several, each sum takes the first whose depth
            divides its own, so a shallower one can finish a remainder.
        warps: how many share the rows, and how many the columns.
        copy: a vector copy, by which results leave through shared memory. Results that are not
            just stored go that way too, by elements.
    """
    cores = list(map(Core.of, product if isinstance(product, list | tuple) else [product]))
    if len({(core.m, core.n, core.accumulator) for core in cores}) != 1:
        raise ArgumentValueError("expected one or more products, all with the same accumulator")
    require_counts(warps=warps)
    found = p.find_alloc_or_arg(accumulator) if isinstance(accumulator, str) else accumulator
    tile = expect(AllocCursor, p.forward(found))
    shape, core = literal_shape(tile), cores[0]
    if len(shape) != 2 or len(warps) != 2:
        raise SchedulingError("the accumulator and `warps` must have two dimensions", at=tile)
    if shape[0] % (warps[0] * core.m) or shape[1] % (warps[1] * core.n):
        raise SchedulingError(
            f"{warps[0]} by {warps[1]} warps cannot cover {shape[0]} by {shape[1]} elements "
            f"with fragments of {core.m} by {core.n}",
            at=tile,
        )

    moves: list[_Move] = []
    for write, (i, j) in _uses(tile):
        depth = _depth(write, tile, i, j)
        p, rows = _share(p, i, warps[0], core.m)
        p, columns = _share(p, j, warps[1], core.n)
        if depth:
            p, more = _multiply(p, write, rows, columns, depth, cores)
        else:
            p, more = _transfer(p, write, tile, rows, columns, core, copy)
        moves += more

    for dim, size in (1, core.n), (0, core.m):
        p = divide_dim(divide_dim(p, tile, dim, shape[dim] // warps[dim]), tile, dim + 1, size)
    p = simplify(set_memory(permute(p, tile, [0, 3, 1, 4, 2, 5]), tile, core.accumulator))
    for move in moves:
        p = _select(p, move)
    return simplify(p)


def _accesses(write: Write) -> list[Access]:
    """The target, then what is read."""
    node = write.node()
    assert isinstance(node, ir.Assign | ir.Reduce)
    return [node, *(e for e in ir.subexprs([node.rhs]) if isinstance(e, ir.Read))]


def _is_of(access: Access, tile: AllocCursor) -> bool:
    node = tile.node()
    return isinstance(node, ir.Alloc) and access.name is node.name


def _uses(tile: AllocCursor) -> list[tuple[Write, list[ForCursor]]]:
    """Each statement that touches the accumulator, with the loops over its rows and columns."""
    uses = []
    for s in statements(tile.expand(0, None)):
        if isinstance(s, Write) and (own := [a for a in _accesses(s) if _is_of(a, tile)]):
            around = {variable(loop): loop for loop in scopes(s) if isinstance(loop, ForCursor)}
            loops = [
                around[i.name] for i in own[0].idx if isinstance(i, ir.Var) and i.name in around
            ]
            is_alone = len(set(loops)) == 2 and all(chain(loop)[-1] == s for loop in loops)
            if not is_alone or list(map(trips, loops)) != literal_shape(tile):
                raise SchedulingError(
                    f"expected `{tile.name()}[i, j]`, alone in loops over all its rows and columns",
                    at=s,
                    hint="`hoist_loop` the sum out of the tile's loops, or `stage_mem` the tile",
                )
            uses.append((s, loops))
    return uses


def _depth(write: Write, tile: AllocCursor, i: ForCursor, j: ForCursor) -> ForCursor | None:
    """The loop that is summed over, if this statement is the product."""
    target, *operands = _accesses(write)
    if isinstance(write, ReduceCursor) and _is_of(target, tile) and len(operands) == 2:
        for loop in scopes(write):
            if isinstance(loop, ForCursor) and loop not in (i, j):
                return loop if all(variable(loop) in variables(*x.idx) for x in operands) else None
    return None


def _share(p: Procedure, loop: ForCursor, warps: int, size: int) -> tuple[Procedure, _Axis]:
    name = loop.name()
    p, warp, rest = split(p, loop, trips(loop) // warps, f"{name}_warp")
    p, fragment, element = split(p, rest, size, f"{name}_frag")
    return bind_loop(p, warp, "warps"), _Axis(warp, fragment, element)


def _dimension(access: Access, loop: ForCursor) -> int:
    """The last dimension that a loop indexes, or -1."""
    dims = (dim for dim, i in enumerate(access.idx) if variable(loop) in variables(i))
    return max(dims, default=-1)


def _whole_tiles(p: Procedure, loop: ForCursor) -> Procedure:
    """Move the guards out of a fragment's two loops, or else spell them as a mask does."""
    first, second = nest(p.forward(loop), 2)
    with contextlib.suppress(SchedulingError):
        return lift_guards(lift_guards(p, second), first)
    if len(tests := guards(first)) == 2:
        outer, inner = tests
        tests.sort(key=lambda test: variable(second) in variables(test.cond().node()))
        p = rewrite_expr(p, inner.cond(), " and ".join(str(test.cond()) for test in tests))
        p = eliminate_dead_code(lift_scope(p, inner), outer)
    return p


def _multiply(
    p: Procedure, write: Write, rows: _Axis, columns: _Axis, depth: ForCursor, cores: list[Core]
) -> tuple[Procedure, list[_Move]]:
    within = [rows.fragment, columns.fragment, rows.element, columns.element]
    p = arrange(p, [rows.warp, columns.warp, depth, *within])
    p, core, k = _steps(p, depth, cores)
    p = arrange(p, [*within, k])
    if _dimension(_accesses(p.forward(write))[1], rows.element) < 0:
        p = commute_expr(p, [p.forward(write).rhs()])

    moves = []
    for role, axis, operand in zip(
        "ab", (rows, columns), _accesses(p.forward(write))[1:], strict=True
    ):
        is_k_last = _dimension(operand, k) > _dimension(operand, axis.element)
        p, move = _load_operand(p, rows.fragment, operand.name.name, role, is_k_last, core)
        moves.append(move)
    p = without_guards(p, guards(p.forward(rows.fragment)))
    return p, [*moves, _Move(rows.element, [core.product])]


def _steps(p: Procedure, depth: ForCursor, cores: list[Core]) -> tuple[Procedure, Core, ForCursor]:
    """Divide the sum by the depth of the first product that fits. Gives the inner loop."""
    for core in cores:
        q, k = p, depth
        # A loop of one step would leave its variable in the fragments' windows.
        if literal(p.forward(depth).hi().node()) != core.k:
            q, _, k = split(p, depth, core.k, f"{depth.name()}_step")
        try:
            return lift_guards(q, k, only_its_own=True), core, k
        except SchedulingError as error:
            example = error.example
    raise SchedulingError(
        f"the sum over `{depth.name()}` may not be a whole number of steps of {cores[-1].k}",
        at=depth,
        example=example,
        hint="assert that it is, with `add_assertion`",
    )


def _load_operand(
    p: Procedure, user: ForCursor, source: str, role: str, is_k_last: bool, core: Core
) -> tuple[Procedure, _Move]:
    """Load all the fragments of one operand that a warp needs for one step, before `user`."""
    buffer, wanted = declaration(p.forward(user), source), core.product.args()[1].type()
    if buffer.type() is not wanted:
        message = f"`{source}` is {buffer.type()}, but `{core.product.name()}` multiplies {wanted}"
        raise SchedulingError(message, at=buffer)
    is_shared = buffer.mem().space is Space.Shared
    p = simplify(stage_mem(p, user, source, fresh(p, f"{role}_frags", user)))
    load = expect(ForCursor, p.forward(user).prev())
    fragments = expect(AllocCursor, load.prev())
    layout = "row" if is_k_last == (role == "a") else "col"
    size, across = core.m if role == "a" else core.n, 0 if is_k_last else 1

    p = divide_dim(p, fragments, across, size)
    outer, inner, k = (0, 1, 2) if is_k_last else (1, 2, 0)
    p = permute(p, fragments, [outer, inner, k] if role == "a" else [outer, k, inner])
    p = set_memory(p, fragments, core.operand(role, layout))
    loops = nest(p.forward(load), 2)
    p, each, loops[across] = split(p, loops[across], size, "frag")
    p = arrange(p, [each, *loops])

    if is_shared and not guards(p.forward(each)):
        if trips(each) % 2 == 0 and (both := core.ldmatrix(role, layout, pair=True)):
            p, _, pair = split(p, each, 2, "pair")
            return p, _Move(pair, [both])
        if one := core.ldmatrix(role, layout):
            return p, _Move(loops[0], [one])
    p = _whole_tiles(p, loops[0])
    if core.is_wmma and guards(p.forward(loops[0])):
        hint = "assert that its sizes are multiples of 16, or `stage_shared` it"
        message = f"an edge may cut through a fragment of `{source}`"
        raise SchedulingError(message, at=buffer, hint=hint)
    return p, _Move(loops[0], core.loads(role, layout))


def _transfer(
    p: Procedure,
    write: Write,
    tile: AllocCursor,
    rows: _Axis,
    columns: _Axis,
    core: Core,
    copy: Procedure | None,
) -> tuple[Procedure, list[_Move]]:
    """Prepare a nest that fills or empties the accumulator."""
    elements = [rows.element, columns.element]
    p = arrange(p, [rows.warp, columns.warp, rows.fragment, columns.fragment, *elements])
    write = p.forward(write)
    (target, *sources), value = _accesses(write), write.rhs().node()
    is_filling, is_plain = _is_of(target, tile), isinstance(write, AssignCursor)
    if is_filling and is_plain and isinstance(value, ir.Const) and value.value == 0:
        p = without_guards(p, guards(p.forward(rows.warp)))
        return p, [_Move(rows.element, [core.zero()])]

    if is_plain and isinstance(value, ir.Read) and (is_filling or not copy):
        other = sources[0] if is_filling else target
        i, j = (_dimension(other, loop) for loop in elements)
        layout, order = ("row", elements) if i < j else ("col", elements[::-1])
        q = _whole_tiles(arrange(p, order), order[0])
        is_supported = not guards(q.forward(order[0])) if core.is_wmma else is_filling or i < j
        if is_supported and min(i, j) >= 0 and i != j and value.type is tile.type() is write.type():
            if is_filling:
                return q, [_Move(order[0], core.loads("c", layout))]
            is_aligned = _has_aligned_pairs(q, write, columns.element)
            return q, [_Move(order[0], core.stores(layout, is_aligned))]
    return _through_shared(p, tile, rows, columns, core, None if is_filling else copy)


def _has_aligned_pairs(p: Procedure, store: Write, column: ForCursor) -> bool:
    """Does each row of a fragment start at an even element of the buffer that it is stored to?"""
    store, column = p.forward(store), p.forward(column)
    target, last = declaration(store, store.name()), store.idx()[-1]
    node = target.node()
    if isinstance(node, ir.Param) and node.is_window or target.mem().space is Space.Shared:
        return False
    try:
        rewrite_expr(
            p, last, f"{last} + ({last} - {column.name()}) % 2 + ({target.shape()[-1]}) % 2"
        )
    except SchedulingError:
        return False
    return True


def _through_shared(
    p: Procedure, tile: AllocCursor, rows: _Axis, columns: _Axis, core: Core, copy: Procedure | None
) -> tuple[Procedure, list[_Move]]:
    """Pass strips of fragments through shared memory, where the warp's lanes can get at them."""
    count = math.gcd(trips(columns.fragment), _STRIP_COLUMNS // core.n)
    p, _, fragment = split(p, columns.fragment, count, "strip")
    p = arrange(p, [rows.element, fragment, columns.element])
    p = simplify(mult_loops(p, fragment, columns.element.name()))
    p = simplify(stage_mem(p, rows.element, tile.name(), fresh(p, f"{tile.name()}_strip", tile)))
    work = p.forward(rows.element)
    strip, *others = (s for s in work.expand() if s != work)

    moves = []
    for s in others:
        row, column = nest(s, 2)
        p, each, _ = split(p, column, core.n, "frag")
        p = arrange(p, [each, row])
        is_storing = s == strip.next()
        moves.append(_Move(row, core.stores("row", True) if is_storing else core.loads("c", "row")))
    # Fragments and lanes take turns at the strip, which the next strip then overwrites.
    turns = list(p.forward(strip).expand())[1:]
    is_reused = trips(rows.fragment) * trips(columns.fragment) > count
    for s in turns if is_reused else turns[1:]:
        p = insert_noop_call(p, s.before(), cuda.warp_barrier, [])
    p = cooperate(p, work, WARP_SIZE, copy)

    p = lift_alloc(set_memory(p, strip, cuda.shared(padding=_STRIP_PADDING)), strip, 2)
    for warp in columns.warp, rows.warp:
        p = lift_alloc(expand_dim(p, strip, trips(warp), warp.name()), strip)
    return p, moves


def _select(p: Procedure, move: _Move) -> Procedure:
    for instr in move.instrs:
        try:
            return replace(p, move.loop, instr)
        except SchedulingError as error:
            refusal = error
    raise refusal

"""Copies that exchange two dimensions, by squares that are turned in registers."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple

from loopwright import Procedure, SchedulingError, parse_proc
from loopwright.cursors import AssignCursor, ForCursor, ReadCursor
from loopwright.platforms import Machine
from loopwright.primitives import (
    bind_expr,
    divide_loop,
    expand_dim,
    fission,
    insert_noop_call,
    lift_alloc,
    lift_scope,
    rename,
    reorder_loops,
    replace,
    resize_dim,
    rewrite_expr,
    set_memory,
    simplify,
    stage_mem,
)

from .._nests import Loop, arrange, expect, literal, loop_at, nest
from .._recorded import divide_loop_
from .._threads import require_threads
from .._tiling import from_zero
from .plain import block, cached, in_blocks, use
from .products import layout
from .sharing import MOST_PARTS, in_parts, in_shared_blocks
from .steps import branches, type_name
from .tile import machine_or_host

# A block's rows of the source keep a cache line each in L1, and give runs of the result that are
# long enough to be prefetched.
_BLOCK_ROWS = 256
_BLOCK_BYTES = 512  # of each row
# Rows that are this far apart fall into one set of L1.
_WAY_BYTES = 4096
# With fewer rows or columns than these, plain loops are quicker.
_THIN = {"M": 8, "N": 4}
# A thread with fewer bytes to copy is done before it has woken.
_LEAST_BYTES = 2**17


class _Crowding(NamedTuple):
    """Lengths of which `rows` come within `slack` of a multiple of `period`, all in elements.

    Lines of such rows evict one another, since they crowd into a few sets of the caches.
    """

    period: int
    slack: int = 0
    rows: int = 1

    def of(self, size: str) -> str:
        return f"({self.rows} * {size} + {self.slack}) % {self.period} <= {2 * self.slack}"

    def may_hold(self, size: int | None) -> bool:
        return size is None or (self.rows * size + self.slack) % self.period <= 2 * self.slack


def _any_of(crowdings: Sequence[_Crowding], size: str) -> str:
    return f"({' or '.join(each.of(size) for each in crowdings)})"


def schedule_transpose(
    proc: Procedure, loop: Loop, machine: Machine | None = None, threads: int = 1
) -> Procedure:
    """Make a perfect nest fast that copies one array to another with its dimensions permuted.

    One of its loops must run along the rows of the source and another along those of the target.
    These two become a call, for any sizes; the other loops stay round it.
    """
    machine, root = machine_or_host(machine), loop_at(proc, loop)
    require_threads(threads)
    copy, down, across = _recognised(root)
    others = [each for each in nest(root) if each not in (down, across)]
    p = arrange(proc, [*others, down, across])
    for each in (down, across):
        p = from_zero(p, each) if literal(each.lo().node()) != 0 else p
    type, down, across = type_name(copy), p.forward(down), p.forward(across)
    sizes = literal(down.hi().node()), literal(across.hi().node())
    return use(p, _plain(type), _any_shape(machine, type, threads, *sizes), at=down)


def _recognised(root: ForCursor) -> tuple[AssignCursor, ForCursor, ForCursor]:
    """The copy, and the loops that run down the source's columns and across its rows."""
    loops = nest(root)
    body = loops[-1].body()
    copy = body[0]
    if len(body) == 1 and isinstance(copy, AssignCursor):
        source = copy.rhs()
        if isinstance(source, ReadCursor) and type_name(source) == type_name(copy):
            for pair in ((a, b) for a in loops for b in loops if a != b):
                if (layout(source, copy, pair), layout(copy, copy, pair)) == ((0, 1), (1, 0)):
                    return copy, *pair
    raise SchedulingError(
        "this nest is not a transposing copy",
        at=root,
        hint="its body must be like `Y[j, i] = X[i, j]`, on contiguous rows of one type",
    )


@functools.cache
def _plain(type: str) -> Procedure:
    return parse_proc(f"""
def transpose(M: size, N: size, X: [{type}][M, N], Y: [{type}][N, M]):
    assert stride(X, 1) == 1 and stride(Y, 1) == 1
    for i in seq(0, M):
        for j in seq(0, N):
            Y[j, i] = X[i, j]
""")


def _turned(p: Procedure, loop: ForCursor, machine: Machine, role: str, type: str) -> Procedure:
    """A machine with no such instruction keeps the short loops, for the C compiler."""
    return replace(p, loop, machine.instr(role, type)) if machine.has(role, type) else p


@cached
def _by_columns(machine: Machine, type: str) -> Procedure:
    """Down 16 bytes of the source's columns at a time, which writes few rows at once."""
    narrow = 16 * machine.lanes(type) // machine.vector_bytes
    p = divide_loop(reorder_loops(_plain(type), "i j"), "j", narrow, ["jo", "j"], tail="cut")
    rest = p.find_loop("i")
    p = lift_scope(p, rest)
    heights = {narrow: "transpose_small", machine.lanes(type): "transpose_tall"}
    for height in sorted(heights, reverse=True):
        p, (_, rows, rest) = divide_loop_(p, rest, height, tail="cut", rc=True)
        columns = expect(ForCursor, rows.body()[0])
        p = _turned(lift_scope(p, columns), columns, machine, heights[height], type)
    return rename(simplify(p), "transpose_by_columns")


@cached
def _by_rows(machine: Machine, type: str, squares: int = 1) -> Procedure:
    """A stack of squares along the source's rows, which uses each line before it is evicted."""
    plain, lanes, edges = _plain(type), machine.lanes(type), _by_columns(machine, type)
    p = divide_loop(plain, "i", squares * lanes, ["io", "i"], tail="cut")
    p = divide_loop(reorder_loops(p, "i j"), "j", lanes, ["jo", "j"], tail="cut")
    if squares > 1:
        p = lift_scope(divide_loop(p, "i", lanes, ["square", "i"], perfect=True), "square")
    p = simplify(p)
    p = _turned(p, p.find_loop("j"), machine, "transpose", type)
    p, (below, _) = branches(p, p.body()[-1], [f"M % {squares * lanes} > 0", "True"])
    p = use(p, plain, edges, at=expect(ForCursor, below[0]))
    return rename(p, "transpose_by_rows" if squares == 1 else "transpose_by_stacks")


def _thin(type: str, size: str, counts: range) -> Procedure:
    """With a literal count and stride, a C compiler unrolls the short loop, and may interleave."""
    dense = "Y" if size == "M" else "X"
    p = reorder_loops(_plain(type), "i j") if size == "M" else _plain(type)
    cases = [f"{size} == {n} and stride({dense}, 0) == {n}" for n in counts]
    p, copies = branches(p, p.body(), [*cases, "True"])
    for count, copy in zip(counts, copies, strict=False):
        p = rewrite_expr(p, nest(p.forward(copy[0]))[1].hi(), count)
    return rename(p, f"transpose_few_{'rows' if size == 'M' else 'columns'}")


def _staged(machine: Machine, type: str, columns: int, streams: bool) -> Procedure:
    """Each block goes through a buffer, so that both arrays are touched a whole row at a time."""
    plain, lanes = _plain(type), machine.lanes(type)
    p = block(block(plain, "j", columns, "jb"), "i", _BLOCK_ROWS, "ib")
    p = stage_mem(p, p.find_loop("i"), "Y", "turned")
    p = resize_dim(p, "turned", 0, columns, 0)
    p = resize_dim(p, "turned", 1, _BLOCK_ROWS + lanes, 0)  # The padding spreads it over the sets.
    p = simplify(lift_alloc(p, "turned", 2))
    p = use(p, plain, _by_rows(machine, type))
    if machine.has("load", type):
        p = simplify(divide_loop(p, "i1", lanes, ["vector", "lane"], tail="cut"))
        copy = expect(AssignCursor, p.find_loop("lane").body()[0])
        p = lift_alloc(expand_dim(bind_expr(p, copy.rhs(), "row"), "row", lanes, "lane"), "row")
        p = set_memory(fission(p, copy.before()), "row", machine.vector_memory)
        for role in ("load", "stream_store" if streams else "store"):
            p = replace(p, p.find_loop("lane"), machine.instr(role, type))
    if streams:
        p = insert_noop_call(p, p.body().after(), machine.instr("fence", type), [])
    return rename(p, "transpose_streaming" if streams else "transpose_staged")


def _shared(kernel: Procedure, type: str, threads: int, least: int, loops: str) -> Procedure:
    """Each thread takes a part of whichever of `loops` is longer."""
    if threads == 1:
        return kernel
    plain, unit, is_large = _plain(type), 32, f"f64(M) * f64(N) >= {float(least * threads)}"
    if threads > MOST_PARTS:
        cases = {is_large: in_shared_blocks(plain, kernel, threads, j=_BLOCK_ROWS, i=_BLOCK_ROWS)}
    else:
        tests = {"j": f"2 * N >= M and N > {unit * threads}", "i": f"M > {unit * threads}"}
        cases = {
            f"{is_large} and {tests[loop]}": in_parts(plain, kernel, loop, unit, threads)
            for loop in loops
        }
    return rename(use(plain, plain, kernel, cases), f"{kernel.name()}_shared")


@cached
def _any_shape(
    machine: Machine, type: str, threads: int, m: int | None, n: int | None
) -> Procedure:
    """`m` and `n` are the sizes if they are known, which spares making what they cannot reach."""
    plain, size = _plain(type), machine.vector_bytes // machine.lanes(type)
    line, width, way = (n // size for n in (machine.cache_line_bytes, _BLOCK_BYTES, _WAY_BYTES))
    cases: dict[str, Procedure] = {}

    def add(condition: str, kernel: Procedure, loops: str = "ji") -> None:
        cases[condition] = _shared(kernel, type, threads, _LEAST_BYTES // size, loops)

    def exceeds(count: int) -> str:
        return f"M >= 64 and N >= 64 and f64(M) * f64(N) >= {float(count)}"

    def may_exceed(count: int) -> bool:
        return min(m or 64, n or 64) >= 64 and (not (m and n) or m * n >= count)

    for name, known, other in (("M", m, "j"), ("N", n, "i")):
        if (known or 0) < _THIN[name]:
            counts = range(known, known + 1) if known else range(1, _THIN[name])
            add(f"{name} < {_THIN[name]}", _thin(type, name, counts), other)
    lanes = machine.lanes(type)
    if (m or 0) <= 2 * lanes:  # Columns so short are not worth a loop each.
        wide = in_blocks(plain, _by_rows(machine, type), "transpose_wide", j=_BLOCK_ROWS)
        add(f"M <= {2 * lanes}", wide, "j")
    # What will not stay in the last cache is written round it, if its rows can be aligned.
    beyond_l3, beyond_l2 = machine.l3_bytes * 3 // 4 // size, 6 * machine.l2_bytes // size
    if machine.has("stream_store", type) and may_exceed(beyond_l3):
        streaming = _staged(machine, type, width, streams=True)
        add(f"M % {16 // size} == 0 and {exceeds(beyond_l3)}", streaming)
    # Going down the columns would evict the source's lines, and going along the rows the target's.
    target, source = _Crowding(way // 4, line // 8), _Crowding(way // 2, line // 8)
    mild = _Crowding(way // 8), _Crowding(way, line // 4, rows=3)
    is_mild, may_be_mild = _any_of(mild, "N"), any(each.may_hold(n) for each in mild)
    if target.may_hold(m) and (source.may_hold(n) or (may_be_mild and may_exceed(beyond_l2))):
        is_severe = f"({source.of('N')} or {is_mild} and {exceeds(beyond_l2)})"
        add(f"{is_severe} and {target.of('M')}", _staged(machine, type, width, streams=False))
    if may_be_mild and any(each.may_hold(m) for each in (target, *mild)):
        stacks = _by_rows(machine, type, max(1, min(2 * line // lanes, 4)))
        both = f"{is_mild} and {_any_of((target, *mild), 'M')} and not {source.of('N')}"
        add(both, in_blocks(plain, stacks, "transpose_by_strips", j=2 * width))
    if may_be_mild or source.may_hold(n):
        lines = in_blocks(plain, _by_rows(machine, type), "transpose_by_lines", j=width)
        add(_any_of((source, *mild), "N"), lines)
    by_columns = _by_columns(machine, type)
    if may_exceed(beyond_l2):
        add(exceeds(beyond_l2), in_blocks(plain, by_columns, "transpose_tall", i=_BLOCK_ROWS))
    add("", in_blocks(plain, by_columns, "transpose_by_blocks", i=_BLOCK_ROWS // 4))
    otherwise = cases.pop("")
    return rename(use(plain, plain, otherwise, cases), "transpose_any_shape")

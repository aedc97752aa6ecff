"""The shape of a register tile, and the blocks of tiles that suit a machine's caches."""

from __future__ import annotations

import math
from typing import NamedTuple

from loopwright import ArgumentTypeError, ArgumentValueError, ir
from loopwright.cursors import ForCursor
from loopwright.platforms import Machine, native

from .._nests import require_counts
from .steps import claims, trip_counts

# A compiler unrolls a loop of a few lanes before it can vectorize it, so it is given long ones.
_PLAIN_VECTOR_BYTES = 128


class Tile(NamedTuple):
    """A part of the output that is held in registers."""

    machine: Machine
    type: str
    rows: int = 1
    vectors: int = 1

    @property
    def is_plain(self) -> bool:
        """Whether the loops over lanes stay loops, for the C compiler to vectorize."""
        return not self.has("load")

    @property
    def element_bytes(self) -> int:
        return self.machine.vector_bytes // self.machine.lanes(self.type)

    @property
    def lanes(self) -> int:
        size = _PLAIN_VECTOR_BYTES if self.is_plain else self.machine.vector_bytes
        return size // self.element_bytes

    @property
    def columns(self) -> int:
        return self.vectors * self.lanes

    @property
    def line(self) -> int:
        """The elements in a cache line."""
        return self.machine.cache_line_bytes // self.element_bytes

    @property
    def chains(self) -> int:
        """How many independent sums keep two FMA units busy."""
        return 4 if self.is_plain else 8

    def has(self, role: str) -> bool:
        return self.machine.has(role, self.type)


class Edges(NamedTuple):
    """The partial tiles that can occur."""

    bottom: tuple[int, ...]  # the heights of tiles that have every column
    right: tuple[int, ...]  # the heights of those that do not,
    vectors: tuple[int, ...]  # and how many vectors they reach into

    @classmethod
    def of(cls, tile: Tile, i: ForCursor, j: ForCursor) -> Edges:
        heights, widths = tile_extents(i, tile.rows), tile_extents(j, tile.columns)
        short = tuple(n for n in heights if n < tile.rows and tile.columns in widths)
        vectors = sorted({math.ceil(n / tile.lanes) for n in widths if n < tile.columns})
        return (
            cls(short, heights, tuple(range(vectors[0], vectors[-1] + 1)))
            if vectors
            else cls(short, (), ())
        )


def tile_extents(loop: ForCursor, size: int) -> tuple[int, ...]:
    """The extents that its tiles may have, if a loop is divided by `size`."""
    counts = trip_counts(loop)
    for claim in claims(loop.proc()):
        match claim:
            case ir.Binary(
                op=ir.BinaryOp.Eq,
                lhs=ir.Binary(op=ir.BinaryOp.Mod, lhs=ir.Var(name=name), rhs=ir.Const(value=step)),
                rhs=ir.Const(value=0),
            ) if step % size == 0 and name.name == str(loop.hi()):
                return (size,)
    return tuple(sorted({n % size or size for n in counts[:size]} | {min(size, counts[-1])}))


class Blocks(NamedTuple):
    """Extents of `C += A @ B` that suit the caches."""

    side: int  # of a square B that about fills L1
    depth: int  # along K, so that a strip of A takes a fifth of L1
    width: int  # of a block of B that takes half of L2
    height: int  # of a block of A that takes a third of L2
    span: int  # of a block of B that stays in L3

    @classmethod
    def of(cls, tile: Tile) -> Blocks:
        m = tile.machine
        l1, l2, l3 = (n // tile.element_bytes for n in (m.l1_bytes, m.l2_bytes, m.l3_bytes))
        depth = multiple(l1 // 32, 16)
        return cls(
            side=math.isqrt(l1) + tile.rows,
            depth=depth,
            width=multiple(l2 // 2 // depth, tile.columns),
            height=multiple(l2 * 3 // 10 // depth, tile.rows),
            span=multiple(min(l3 // 2, 8 * l2) // depth, tile.columns),
        )


def multiple(n: int, of: int) -> int:
    """The greatest multiple that is at most `n`, or else the least."""
    return max(1, n // of) * of


def machine_or_host(machine: Machine | None) -> Machine:
    if not isinstance(machine, Machine | None):
        raise ArgumentTypeError(
            f"`machine` is a Machine or None, not {machine!r}",
            hint="take one from `loopwright.platforms.MACHINES`",
        )
    return machine or native()


def tile_for(
    machine: Machine | None, type: str, rows: int | None = None, vectors: int | None = None
) -> Tile:
    """The registers hold the sums, one row of B and one element of A. Fills in what is `None`."""
    tile = Tile(machine_or_host(machine), type)
    given = {"rows": rows, "vectors": vectors}
    require_counts(**{name: n for name, n in given.items() if n is not None})
    if tile.is_plain:
        return tile._replace(rows=rows or 2, vectors=vectors or 1)
    spare = tile.machine.registers - 1
    vectors = vectors or max(1, spare // ((rows or 6) + 1))
    rows = rows or max(1, min(spare // vectors - 1, max(6, 10 // vectors)))
    if (rows + 1) * vectors > spare and rows * vectors + 2 > tile.machine.registers:
        raise ArgumentValueError(
            f"a tile of {rows} rows by {vectors} vectors does not fit in the "
            f"{tile.machine.registers} registers of `{tile.machine.name}`",
            hint="leave out `rows` or `vectors` to have it chosen",
        )
    return tile._replace(rows=rows, vectors=vectors)

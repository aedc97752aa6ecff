"""The passes for a CPU, in order, and the choices among them."""

from __future__ import annotations

import dataclasses
from functools import partial
from typing import Any

from loopwright import ArgumentValueError, Procedure
from loopwright.cursors import AllocCursor, ForCursor
from loopwright.platforms import Machine

from .._nests import require_counts, statements
from ..passes import order_loops, vectorize_loops
from ..passes._fusion import fuse_rows, inline_producers
from ..passes._jamming import batch_recurrences, jam_rows, unroll_short_loops
from ..passes._matmuls import Products, product_at
from ..passes._tiles import use_register_tiles
from ..passes._transposes import turn_reused, use_transposes
from .prepare import Stage, is_on_gpu, prepared, run_stages
from .teams import Teams


@dataclasses.dataclass(frozen=True)
class Options:
    """docs/auto-schedule.md says what each does."""

    unroll: int | None = None
    jam: int = 4
    stream: bool | None = None
    recompute: int = 12
    strip: int = 64
    rows: int = 96
    tile: int = 32
    cache_share: float = 1.0
    slivers: bool = False

    def __post_init__(self) -> None:
        require_counts(jam=self.jam, strip=self.strip, rows=self.rows, tile=self.tile)
        require_counts(unroll=1 if self.unroll is None else self.unroll)
        for name, flag in ("stream", self.stream or False), ("slivers", self.slivers):
            if not isinstance(flag, bool):
                raise ArgumentValueError(f"`{name}` is True or False, not {flag!r}")
        if not isinstance(self.recompute, int) or self.recompute < 0:
            raise ArgumentValueError(f"`recompute` is a count, not {self.recompute!r}")
        if not isinstance(self.cache_share, int | float) or not 1 / 16 <= self.cache_share <= 16:
            raise ArgumentValueError(f"`cache_share` lies in 1/16 to 16, not {self.cache_share!r}")


def for_cpu(p: Procedure, machine: Machine, threads: int, options: Options) -> Procedure:
    if p.is_instr() or is_on_gpu(p):
        return p
    scaled = _scaled(machine, options.cache_share)
    products = Products(scaled, threads, options.rows, options.slivers)
    teams = Teams(threads, products.with_teams)
    stages: list[Stage] = [
        prepared,
        partial(inline_producers, recompute=options.recompute),
        products.as_plain_calls,  # before the other passes take their nests apart
        partial(use_register_tiles, machine=machine),
        partial(unroll_short_loops, lanes=machine.lanes()),
        partial(order_loops, machine=machine),
        # Only now is it known which loop of each nest is outermost.
        partial(fuse_rows, strip=options.strip if threads > 1 else None),
        partial(batch_recurrences, lanes=machine.lanes()),
        partial(turn_reused, machine=machine),
        partial(use_transposes, machine=machine, threads=threads, tile=options.tile),
        partial(jam_rows, rows=options.jam),
        teams.share_nests,
        partial(vectorize_loops, machine=machine, unroll=options.unroll, stream=options.stream),
        teams.with_serial_copies,
        products.with_kernels,
    ]
    return run_stages(p, stages)


def _scaled(machine: Machine, share: float) -> Machine:
    if share == 1:
        return machine
    l1, l2 = int(machine.l1_bytes * share), int(machine.l2_bytes * share)
    return dataclasses.replace(machine, l1_bytes=l1, l2_bytes=l2)


def automatic_space(p: Procedure, threads: int) -> dict[str, list[Any]]:
    """The options that can matter to `p`, each with its default first."""
    inside = list(statements(p.body()))
    space: dict[str, list[Any]] = {
        "unroll": [None, 1, 2, 4, 8],
        "jam": [4, 1, 2, 8],
        "stream": [None, True, False],
    }
    if any(isinstance(s, AllocCursor) and s.is_tensor() for s in inside):
        space["recompute"] = [12, 0, 40, 160]
        space |= {"strip": [64, 16, 256]} if threads > 1 else {}
    if any(map(product_at, inside)):
        space |= {"rows": [96, 24, 48, 192], "cache_share": [1.0, 0.5, 0.75, 1.5, 2.0]}
        space["slivers"] = [False, True]
    if sum(isinstance(s, ForCursor) for s in inside) > 1:
        space["tile"] = [32, 16, 64, 128]
    return space

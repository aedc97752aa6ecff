"""The passes for a CPU, in order, and the choices among them."""

from __future__ import annotations

import dataclasses
from functools import partial
from typing import Any

from loopwright import ArgumentValueError, Procedure, ir
from loopwright.cursors import AllocCursor
from loopwright.platforms import Machine

from .._nests import require_counts, statements
from ..passes import order_loops, use_matmuls, vectorize_loops
from ..passes._fusion import fuse_rows, inline_producers
from ..passes._matmuls import product_at
from ..passes._vectors import jam_sums, unroll_short_loops
from .prepare import Stage, prepared, run_stages
from .teams import share_nests


@dataclasses.dataclass(frozen=True)
class Options:
    """docs/auto-schedule.md says what each does."""

    unroll: int | None = None
    jam: int = 4
    stream: bool = False
    recompute: int = 4
    strip: int = 64
    rows: int = 96
    cache_share: float = 1.0

    def __post_init__(self) -> None:
        require_counts(jam=self.jam, strip=self.strip, rows=self.rows)
        require_counts(unroll=1 if self.unroll is None else self.unroll)
        if not isinstance(self.recompute, int) or self.recompute < 0:
            raise ArgumentValueError(f"`recompute` is a count, not {self.recompute!r}")
        if not isinstance(self.cache_share, int | float) or not 1 / 16 <= self.cache_share <= 16:
            raise ArgumentValueError(f"`cache_share` lies in 1/16 to 16, not {self.cache_share!r}")


def for_cpu(p: Procedure, machine: Machine, threads: int, options: Options) -> Procedure:
    if p.is_instr() or any(map(_is_on_gpu, ir.walk(p.node().body))):
        return p
    stages: list[Stage] = [
        prepared,
        partial(inline_producers, recompute=options.recompute),
        # Products go first, since the other passes would take their nests apart.
        partial(
            use_matmuls,
            machine=_scaled(machine, options.cache_share),
            threads=threads,
            rows=options.rows,
        ),
        partial(unroll_short_loops, lanes=machine.lanes()),
        partial(order_loops, machine=machine),
        # Only now is it known which loop of each nest is outermost.
        partial(fuse_rows, strip=options.strip if threads > 1 else None),
        partial(share_nests, threads=threads),
        partial(jam_sums, rows=options.jam),
        partial(vectorize_loops, machine=machine, unroll=options.unroll, stream=options.stream),
    ]
    return run_stages(p, stages)


def _is_on_gpu(s: ir.Stmt) -> bool:
    return isinstance(s, ir.For) and s.kind not in (ir.LoopKind.Seq, ir.LoopKind.Par)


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
        "stream": [False, True],
    }
    if any(isinstance(s, AllocCursor) and s.is_tensor() for s in inside):
        space["recompute"] = [4, 0, 16, 128]
        space |= {"strip": [64, 16, 256]} if threads > 1 else {}
    if any(map(product_at, inside)):
        space |= {"rows": [96, 24, 48, 192], "cache_share": [1.0, 0.5, 0.75, 1.5, 2.0]}
    return space

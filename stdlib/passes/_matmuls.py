"""Find matrix products, and hand them to the kernels of a CPU."""

from __future__ import annotations

import contextlib
import math

from loopwright import LoopwrightError, Procedure, SchedulingError
from loopwright.cursors import (
    AllocCursor,
    CallCursor,
    ExternFunctionCursor,
    ForCursor,
    ReadCursor,
    ReduceCursor,
    StmtCursor,
)
from loopwright.platforms import Machine
from loopwright.primitives import call_eqv, divide_loop, rename, surely

from .._dense.matmul import as_plain_call
from .._dense.products import Product, factors, is_product, layout, recognise
from .._index_text import constant_trips
from .._machines import cpu_named
from .._moving import loops_round
from .._nests import fresh, require_counts, scopes, statements, variable, variables
from .._tiling import from_zero
from ._reading import at_each, is_sequential
from ._tiles import tile_sums

_LEAST_WORK = 512  # products, below which plain loops are as quick
_LEAST_DOT = 16
_TINY = 4  # rows and columns of a second factor, whose products are better unrolled


def use_matmuls(
    proc: Procedure, machine: Machine | str | None = None, threads: int = 1, rows: int = 96
) -> Procedure:
    """Give each matrix product, matrix-vector product and convolution a tuned kernel.

    A loop whose iterations each keep a row of results for a later step runs `rows` at a time.
    """
    require_counts(threads=threads, rows=rows)
    products = Products(cpu_named(machine), threads, rows)
    return products.with_kernels(products.as_plain_calls(proc))


class Products:
    """`use_matmuls` in two steps. Passes between them are quick, since the callees are small."""

    def __init__(self, machine: Machine, threads: int, rows: int, slivers: bool = False) -> None:
        self._machine, self._threads, self._rows, self._slivers = machine, threads, rows, slivers
        self._kernels: dict[Procedure, Procedure] = {}
        self.with_teams: set[Procedure] = set()

    def as_plain_calls(self, p: Procedure) -> Procedure:
        while True:  # Making one product a call may copy the next, whose cursor is then lost.
            start, p = p, at_each(p, None, ReduceCursor, self._as_call)
            if p is start:
                return p

    def with_kernels(self, p: Procedure) -> Procedure:
        def step(p: Procedure, call: CallCursor) -> Procedure:
            kernel = self._kernels.get(call.subproc())
            return call_eqv(p, call, kernel) if kernel else p

        return at_each(p, None, CallCursor, step)

    def _as_call(self, p: Procedure, total: ReduceCursor) -> Procedure:
        product = product_at(total)
        if product is None:
            return p
        if product.i and product.j and _is_convolution(total):
            with contextlib.suppress(LoopwrightError):
                return tile_sums(p, total, product.i, product.j, self._machine)
        if (
            product.i
            and _keeps_rows(product.i)
            and not surely(p, product.i, f"{product.i.hi()} <= {self._rows}")
        ):
            names = [fresh(p, "block", product.i), product.i.name()]
            p = divide_loop(from_zero(p, product.i), product.i, self._rows, names, tail="min")
        around = loops_round(p.forward(total))
        is_batched = any(constant_trips(loop) != 1 for loop in around[: -len(product.loops())])
        threads = 1 if is_batched else self._threads
        # Kernels for the thinnest shapes double the time to schedule, unless a literal prunes them.
        is_lone = not self._kernels and sum(bool(product_at(s)) for s in statements(p.body())) == 1
        slivers = self._slivers or (is_lone and any(map(constant_trips, product.loops()[:-1])))
        p, call, kernel = as_plain_call(p, _outermost(p, total), self._machine, threads, slivers)
        stand_in = rename(call.subproc(), kernel.name())
        self._kernels[stand_in] = kernel
        self.with_teams.update([stand_in] if threads > 1 else [])
        return call_eqv(p, call, stand_in)


def product_at(s: StmtCursor) -> Product | None:
    """The loops of the product that a statement sums, if it is worth a kernel."""
    around = loops_round(s)
    if not (isinstance(s, ReduceCursor) and s.op() == "+" and is_product(s.rhs()) and around):
        return None
    try:
        product = recognise(s, around[0])
    except SchedulingError:
        return None
    trips = [constant_trips(loop) or math.inf for loop in product.loops()]
    if not all(map(is_sequential, around)) or math.prod(trips) < _LEAST_WORK:
        return None
    if product.i and product.j:
        is_tiny = max(constant_trips(loop) or math.inf for loop in (product.j, product.k)) <= _TINY
        return None if is_tiny else product
    # A matrix that had to be copied or computed first would cost as much as the product.
    loops = product.loops()
    matrices = [f for f in factors(s) if isinstance(f, ReadCursor) and layout(f, s, loops)]
    is_alone = len(product.k.body()) == 1 and len(_sums(s)) == 1
    return product if matrices and is_alone and trips[-1] >= _LEAST_DOT else None


def is_operand(s: StmtCursor) -> bool:
    """Would a buffer that this statement reads have to be made again for its kernel?"""
    return bool((product := product_at(s)) and product.i and product.j)


def _sums(total: ReduceCursor) -> list[ForCursor]:
    """The loops directly round a reduction that leave its target where it is."""
    found = []
    for scope in scopes(total):
        if not isinstance(scope, ForCursor) or len(scope.body()) > 1:
            break
        if variable(scope) not in variables(*(i.node() for i in total.idx())):
            found.append(scope)
    return found


def _is_convolution(total: ReduceCursor) -> bool:
    """One that pads as it reads is run as products instead, which copy such a factor."""
    is_padded = any(isinstance(factor, ExternFunctionCursor) for factor in factors(total))
    return len(_sums(total)) > 1 and not is_padded


def _outermost(p: Procedure, total: ReduceCursor) -> ForCursor:
    total = p.forward(total)
    own = recognise(total, loops_round(total)[0]).loops()
    return next(loop for loop in loops_round(total) if loop in own)


def _keeps_rows(loop: ForCursor) -> bool:
    return any(isinstance(s, AllocCursor) and s.is_tensor() for s in loop.body())

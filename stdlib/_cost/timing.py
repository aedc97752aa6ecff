"""Predict a proc's time on a CPU, from its instructions, its dependence chains and its misses.

The constants are those of a usual out-of-order core. They are meant to rank schedules.
"""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator

from loopwright import ArgumentValueError, Procedure, ir
from loopwright.platforms import Machine

from .._machines import cpu_named
from .._nests import require_proc
from .caches import CacheModel
from .profile import Access, Loop, Step, profile
from .work import is_control

_HERTZ = 3e9
_ISSUED, _ARITHMETIC, _LOADS, _STORES = 4, 3, 2, 1  # each cycle
_LATENCY = 4  # of one step of a floating-point reduction
_WINDOW = 16  # iterations of a chain that overlap with what follows it
_UNROLLED = 4  # trips, up to which a C compiler leaves no loop
_PIECE = 3  # loads or stores that one lane of a strided vector is worth, with its shuffle
_MASKED_STORE = 8  # stores
_LOOP_ENTRY, _FORK = 4, 6000
_SLOTS = {"div": 10, "reciprocal": 10, "sqrt": 14, "mod": 40, "max": 3, "min": 3, "select": 2}
_FUNCTIONS = {"exp", "exp2", "log", "log2", "sin", "cos", "tanh", "pow", "expf", "sigmoid"}
_POLYNOMIAL, _LIBRARY_CALL = 18, 45  # slots for one of those, as an instruction and as plain C
_LINE_CYCLES = (2, 3), (3, 5), (12, 30)  # into L1, L2 and L3: streamed, and scattered
_HIDDEN = 0.7  # how much of the shorter of computing and waiting the longer one hides


def predict_time(proc: Procedure, machine: Machine | str | None = None, /, **sizes: int) -> float:
    """The seconds that a call with these sizes should take on `machine`, or else on the host."""
    require_proc(proc)
    machine = cpu_named(machine)
    controls = [p.name.name for p in proc.node().params if is_control(p)]
    if missing := [name for name in controls if not isinstance(sizes.get(name), int)]:
        raise ArgumentValueError(
            f"the time depends on {', '.join(missing)}", hint=f"give an integer: {missing[0]}=64"
        )
    for size in (p.name.name for p in proc.node().params if p.type is ir.ScalarType.Size):
        if sizes[size] < 1:
            raise ArgumentValueError(f"the size `{size}` must be at least 1, not {sizes[size]}")
    whole = profile(proc.node(), sizes, os.cpu_count() or 1)
    _interchange(whole)
    core = _Core(machine)
    computing = core.cycles(whole, shared=True)
    speedup = core.cycles(whole, shared=False) / computing

    caches = CacheModel(machine.cache_line_bytes)
    levels = zip((machine.l1_bytes, machine.l2_bytes, machine.l3_bytes), _LINE_CYCLES, strict=True)
    waits = [
        sum(lines * each for lines, each in zip(caches.fetched(whole, size), cycles, strict=True))
        for size, cycles in levels
    ]
    waiting = max(waits[0] / speedup, waits[1] / speedup, waits[2] / speedup**0.5)
    return (max(computing, waiting) + (1 - _HIDDEN) * min(computing, waiting)) / _HERTZ


def _interchange(parent: Loop) -> None:
    """As a C compiler does: in one sweep outwards, a plain nest's long strides move out."""
    for place, root in enumerate(parent.body):
        if isinstance(root, Step):
            continue
        nest = [root]
        while len(nest[-1].body) == 1 and isinstance(inner := nest[-1].body[0], Loop):
            nest.append(inner)
        body = nest[-1].body
        if any(loop.is_lanes or loop.has_branch or loop.threads > 1 for loop in nest):
            continue
        if len(body) != 1 or not isinstance(step := body[0], Step):
            _interchange(nest[-1])
            continue
        strides = {
            loop: sum(abs(a.offset.slopes.get(loop, 0)) for a in (step.target, *step.reads))
            for loop in nest
        }
        for k in range(len(nest) - 1, 0, -1):
            if nest[k].trips <= _UNROLLED:
                break
            if strides[nest[k]] > 2 * strides[nest[k - 1]]:
                nest[k - 1 : k + 1] = nest[k], nest[k - 1]
        for outer, inner in zip(nest, nest[1:], strict=False):
            outer.body = [inner]
        parent.body[place], nest[-1].body = nest[0], body


class _Core:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine

    def cycles(self, loop: Loop, shared: bool) -> float:
        """With every line in L1. If `shared`, threads divide the work of the outermost team."""
        team = loop.threads if shared else 1
        inner = [s for s in loop.body if isinstance(s, Loop) and not s.is_lanes]
        each = sum(self.cycles(s, shared and team == 1) for s in inner)
        each += self._own_cycles(loop, is_innermost=not inner)
        each /= self._compiler_lanes(loop)
        return _LOOP_ENTRY + each * -(-loop.trips // team) + _FORK * (team > 1)

    def _own_cycles(self, loop: Loop, is_innermost: bool) -> float:
        """For one iteration, less the loops inside it."""
        steps = list(_steps(loop, None))
        arithmetic = sum(_slots(step, lanes) for step, lanes in steps)
        reads = {
            _place(a): _pieces(a, lanes) for s, lanes in steps for a in s.reads if _moves(a, loop)
        }
        writes = {
            _place(s.target): _stores(s.target, n) for s, n in steps if _moves(s.target, loop)
        }
        afresh = {_place(s.target) for s, _ in steps if not s.accumulates}
        carried = [(s, n) for s, n in steps if s.accumulates and _place(s.target) not in afresh]
        held = {_place(s.target) for s, n in carried if n} - writes.keys()
        spills = max(0, len(held) + 2 - self._machine.registers) * is_innermost
        loads, stores = sum(reads.values()) + spills, sum(writes.values()) + spills
        issued = arithmetic + loads + stores + 2 + 2 * loop.has_branch
        cycles = max(issued / _ISSUED, arithmetic / _ARITHMETIC, loads / _LOADS, stores / _STORES)
        if not is_innermost:
            return cycles
        chains = Counter(
            _place(s.target)
            for s, _ in carried
            if s.is_float and not s.target.offset.slopes.get(loop)
        )
        if chains:
            return max(
                cycles, _LATENCY * max(chains.values()) * loop.trips / (loop.trips + _WINDOW)
            )
        return cycles

    def _compiler_lanes(self, loop: Loop) -> float:
        """A C compiler vectorizes plain code over contiguous elements, round one inner loop too."""
        inner = [s for s in loop.body if isinstance(s, Loop)]
        if len(inner) > 1 or any(each.is_lanes or self._compiler_lanes(each) > 1 for each in inner):
            return 1
        body = [s for each in (loop, *inner) for s in each.body if s not in inner]
        steps = [s for s in body if isinstance(s, Step)]
        if len(steps) < len(body) or any(each.has_branch for each in (loop, *inner)):
            return 1
        for step in steps:
            is_chain = (
                step.accumulates and step.is_float and not step.target.offset.slopes.get(loop)
            )
            if is_chain or _FUNCTIONS & set(step.operations):
                return 1
        accesses = [
            a for step in steps for a in (step.target, *step.reads) if a.buffer.is_in_memory
        ]
        slopes = [(a.offset.slopes.get(loop, 0), a.buffer.element_bytes) for a in accesses]
        if not slopes or any(slope not in (0, size) for slope, size in slopes):
            return 1
        lanes = self._machine.vector_bytes // max(size for _, size in slopes)
        return loop.trips / sum(divmod(loop.trips, lanes))


def _steps(loop: Loop, lanes: Loop | None) -> Iterator[tuple[Step, Loop | None]]:
    """Those directly in a loop, each with its loop over lanes if it is an instruction's."""
    for s in loop.body:
        if isinstance(s, Step):
            yield s, lanes
        elif s.is_lanes:
            yield from _steps(s, s)


def _slots(step: Step, lanes: Loop | None) -> float:
    function = _POLYNOMIAL if lanes else _LIBRARY_CALL
    slots = sum(function if op in _FUNCTIONS else _SLOTS.get(op, 1) for op in step.operations)
    if lanes and step.accumulates and not step.target.offset.slopes.get(lanes):
        return slots * 2 * lanes.trips.bit_length()  # across the lanes, by halves
    is_fma = lanes and sorted(step.operations) == ["add", "mul"]
    return _ARITHMETIC / 2 if is_fma or step.operations == ["fma"] else slots


def _moves(access: Access, loop: Loop) -> bool:
    """Is it a load or a store that cannot be taken out of the loop?"""
    return access.buffer.is_in_memory and (loop.trips == 1 or bool(access.offset.slopes.get(loop)))


def _pieces(access: Access, lanes: Loop | None) -> int:
    is_gather = lanes and abs(access.offset.slopes.get(lanes, 0)) > access.buffer.element_bytes
    return _PIECE * lanes.trips if lanes and is_gather else 1


def _stores(access: Access, lanes: Loop | None) -> int:
    return max(_pieces(access, lanes), _MASKED_STORE if lanes and lanes.has_branch else 1)


def _place(access: Access) -> object:
    return access.buffer.name, access.offset.value

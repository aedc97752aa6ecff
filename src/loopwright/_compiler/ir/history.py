"""How a proc came to be, and what that says of its relation to other procs."""

from __future__ import annotations

import enum
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from .base import Sym, memo_of
from .errors import ArgumentTypeError
from .nodes import Proc
from .traverse import call_order


class Trust(enum.IntEnum):
    """What a step promises of its result, from most to least."""

    CHECKED = 0  # it refines the parent
    PRECISION = 1  # the same in real arithmetic, with other rounding
    UNSAFE = 2  # the user's word
    NEW_SIGNATURE = 3  # another function


@dataclass(frozen=True, slots=True, eq=False)
class Step:
    parent: Proc
    primitive: str
    arguments: tuple[tuple[str, object], ...] = ()
    call_site: tuple[str, int] | None = None
    # The library function that the call site called, if that was not the primitive itself.
    operator: str | None = None
    trust: Trust = Trust.CHECKED
    # The unchecked steps that this one rests on, itself included if it is one, with their places.
    unsafe: tuple[str, ...] = ()
    # The result may leave other values in these config fields than the parent does.
    changed_configs: frozenset[Sym] = frozenset()
    # The parameters, by position, for which it matches the parent only on dense tensors.
    needs_dense: frozenset[int] = frozenset()
    # Statements, by id, whose cursors go on to another statement.
    redirects: Mapping[int, int] = field(default_factory=dict)
    # Statements, by id, and the runs of statements that stand for them in a block cursor.
    splices: tuple[tuple[tuple[int, ...], tuple[int, ...]], ...] = ()


class ProcHandle:
    """The part of `Procedure` that the lower layers may know."""

    __slots__ = ("_root",)

    def __init__(self, root: Proc) -> None:
        self._root = root


def root_of(p: object, caller: str) -> Proc:
    """The IR of what a user passed to the public function `caller`."""
    if not isinstance(p, ProcHandle):
        raise ArgumentTypeError(
            f"`{caller}` takes a proc, not {type(p).__name__}",
            hint="decorate the function with @proc" if callable(p) else None,
        )
    return p._root


def ancestry(proc: Proc) -> Iterator[Proc]:
    """`proc`, its parent, and so on back to the proc as it was written."""
    yield proc
    while proc.step:
        proc = proc.step.parent
        yield proc


def descent(ancestor: Proc, proc: Proc) -> list[Proc] | None:
    """The procs after `ancestor` up to `proc`, oldest first; None if it is no ancestor."""
    chain: list[Proc] = []
    for earlier in ancestry(proc):
        if earlier is ancestor:
            return chain[::-1]
        chain.append(earlier)
    return None


def derives_from(proc: Proc, ancestor: Proc) -> bool:
    chain = descent(ancestor, proc)
    return chain is not None and all(p.step and p.step.trust is Trust.CHECKED for p in chain)


def unsafe_steps(proc: Proc) -> list[str]:
    procs = (p for callee in call_order([proc]) for p in list(ancestry(callee))[::-1])
    return list(dict.fromkeys(name for p in procs if p.step for name in p.step.unsafe))


_ASSUMED = "assumed equivalent"


def unsafe_record(name: str, call_site: tuple[str, int] | None) -> str:
    return f"{name} at {call_site[0]}:{call_site[1]}" if call_site else name


def assume_equivalent(a: Proc, b: Proc, call_site: tuple[str, int] | None) -> None:
    record = unsafe_record("unsafe_assert_eq", call_site)
    for ours, theirs in ((a, b), (b, a)):
        link = Step(theirs, "", trust=Trust.UNSAFE, unsafe=(record,))
        memo_of(ours).setdefault(_ASSUMED, []).append(link)


def _routes(proc: Proc, by_word: bool) -> dict[Proc, Step | None]:
    """The ancestors of `proc` with its signature, each with the proc's own last link to it."""
    reached: dict[Proc, Step | None] = {proc: None}
    queue = [proc]
    for current in queue:
        links: list[Step] = list(memo_of(current).get(_ASSUMED, ())) if by_word else []
        if current.step and current.step.trust is not Trust.NEW_SIGNATURE:
            links.insert(0, current.step)
        for link in links:
            if link.parent not in reached:
                reached[link.parent] = _join(reached[current], link)
                queue.append(link.parent)
    return reached


def _join(a: Step | None, b: Step) -> Step:
    """A step that promises no more than `a` and `b` together."""
    if a is None:
        return b
    return Step(
        b.parent,
        b.primitive,
        trust=max(a.trust, b.trust),
        unsafe=tuple(dict.fromkeys(a.unsafe + b.unsafe)),
        changed_configs=a.changed_configs | b.changed_configs,
        needs_dense=a.needs_dense | b.needs_dense,
    )


def relation(a: Proc, b: Proc) -> Step | None:
    """All the steps between two procs of one lineage, as one; None for unrelated procs."""
    for by_word in (False, True):
        from_a, from_b = _routes(a, by_word), _routes(b, by_word)
        for common, there in from_a.items():
            if common in from_b:
                return _join(there, from_b[common] or Step(common, ""))
    return None

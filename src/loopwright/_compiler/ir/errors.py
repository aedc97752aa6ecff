"""Errors are data, and one function renders them all."""

from __future__ import annotations

import linecache
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from .base import Node, Span
from .callers import user_call_site

_CONTEXT_LINES = 2


class Counterexample(NamedTuple):
    """Concrete values at which a check fails, and what happens there."""

    sizes: Mapping[str, int]
    iterations: Sequence[Mapping[str, int]]
    text: str

    def __str__(self) -> str:
        given = ", ".join(f"{name}={value}" for name, value in self.sizes.items())
        return f"with {given}: {self.text}" if given else self.text


class LoopwrightError(Exception):
    """The base of every error that loopwright raises on purpose.

    Attributes:
        message: what is wrong.
        primitive: the scheduling primitive that refused, if one did.
        call_site: the file and line of the user's code that was running.
        spans: where the code at fault was written; each has `filename` and `line`.
        statements: the code at fault as it now stands, after scheduling.
        example: a `Counterexample`, if there is one.
        hint: a step that would help.
        near_misses: for a pattern with no match, the code that came closest.
    """

    def __init__(
        self,
        message: str = "",
        *,
        at: object = (),
        example: Counterexample | Callable[[], Counterexample | None] | None = None,
        hint: str | None = None,
        near_misses: Sequence[str] = (),
    ) -> None:
        super().__init__(message)
        self.message = message
        self.primitive: str | None = None
        self.call_site = user_call_site()
        self._example = example
        self.hint = hint
        self.near_misses = tuple(near_misses)
        self.spans: tuple[Span, ...] = ()
        self.statements: tuple[str, ...] = ()
        self._culprits: list[tuple[Span | None, str]] = []
        self.locate(at)

    @property
    def example(self) -> Counterexample | None:
        """Schedules catch most refusals unread, so one that is slow to find waits until now."""
        if callable(self._example):
            self._example = self._example()
        return self._example

    def locate(self, at: object) -> None:
        """Blame `at` (spans, nodes or cursors, one or several), unless something is blamed."""
        from .printer import describe

        if self._culprits:
            return
        for place in {id(place): place for place in _places(at)}.values():
            if isinstance(place, Span):
                self._culprits.append((place, ""))
            else:
                self._culprits.append((getattr(place, "span", None), describe(place)))
        self.spans = tuple(span for span, _ in self._culprits if span)
        self.statements = tuple(text for _, text in self._culprits if text)

    def __str__(self) -> str:
        lines = [f"{self.primitive}: {self.message}" if self.primitive else str(self.message)]
        if self.call_site and (self.primitive or not self._is_near(*self.call_site)):
            filename, number = self.call_site
            text = linecache.getline(filename, number).strip()
            lines.append(f"  called at {filename}:{number}" + (f": {text}" if text else ""))
        shown = 0
        for span, now in self._culprits:
            if span and span.line != shown:
                lines += _excerpt(span, context=0 if shown else _CONTEXT_LINES)
                shown = span.line
            if now and not (span and _squeezed(now) in _squeezed(span.source.line(span.line))):
                lines.append(f"  {'which is now' if span else 'at'}: {now}")
        if self.example:
            lines.append(f"  example: {self.example}")
        if self.near_misses:
            lines += ["  near misses:", *(f"    {miss}" for miss in self.near_misses)]
        if self.hint:
            lines.append(f"  hint: {self.hint}")
        return "\n".join(lines)

    def _is_near(self, filename: str, line: int) -> bool:
        """Is this line the decorator of the source that is shown anyway?"""
        return any(
            s.filename == filename and s.source.first_line <= line <= s.line for s in self.spans
        )

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.message,), self.__dict__ | {"_example": self.example}


def _squeezed(text: str) -> str:
    return "".join(text.split()).removesuffix("@DRAM")


def _places(at: object) -> list[Span | Node]:
    if isinstance(at, Span | Node):
        return [at]
    if blamed := getattr(at, "_blamed", None):
        return list(blamed())
    if isinstance(at, str):
        return []
    return [place for item in at for place in _places(item)] if isinstance(at, Iterable) else []


def _excerpt(span: Span, context: int) -> list[str]:
    source, width = span.source, len(str(span.line)) + 1
    lines = [f"  --> {span.filename}:{span.line}"]
    for number in range(max(span.line - context, source.first_line), span.line + 1):
        lines.append(f"{number:>{width}} | {source.line(number).expandtabs(4)}")
    encoded = source.line(span.line).encode()
    end = span.end_column if span.end_line == span.line else len(encoded)
    start, stop = (
        len(encoded[:n].decode(errors="ignore").expandtabs(4)) for n in (span.column, end)
    )
    return [*lines, f"{'':>{width}} | {' ' * start}{'^' * max(stop - start, 1)}"]


class ParseError(LoopwrightError):
    """Python that is not part of the language, such as `while`, or an unknown name."""


class ParseFragmentError(ParseError):
    """A bad expression or pattern, given to a primitive as a string."""


class TypeCheckError(LoopwrightError, TypeError):
    """A type, precision or memory that does not fit, such as an `f32` used as an index."""


class BoundsError(TypeCheckError):
    """An access, extent, loop range or callee's assertion that cannot be proved in order."""


class RaceError(TypeCheckError):
    """Iterations of a `par` loop that touch one element, where one of them writes it."""


class DeviceError(TypeCheckError):
    """Code that a GPU cannot run as it is bound: a barrier that some threads skip, a register
    that another thread owns, a misaligned vector, host memory on the device."""


class ArgumentTypeError(LoopwrightError, TypeError):
    """An argument of the wrong kind: an `if` where a loop is needed, or an array's dtype."""


class ArgumentValueError(LoopwrightError, ValueError):
    """An argument of the right kind with a wrong value: a dimension number, an array's shape."""


class SchedulingError(LoopwrightError):
    """A rewrite that cannot be proved right, or a pattern with no match."""


class AliasError(SchedulingError):
    """A call that is passed one buffer twice."""


class UnificationError(SchedulingError):
    """`replace` found no arguments that make the callee's body match the block."""


class MemoryError(SchedulingError):
    """A memory-aware `replace` matched a block whose buffers are in other memories."""


class LimitError(SchedulingError):
    """A proc that is too deep or too large, or a proof that takes too much effort."""


class InvalidCursorError(LoopwrightError):
    """A cursor whose target is gone, or that belongs to an unrelated proc."""


class CursorNavigationError(LoopwrightError):
    """There is no such ancestor."""


class CursorIndexError(LoopwrightError, IndexError):
    """A block or a list has no item at this position."""


class CursorKindError(LoopwrightError, AssertionError):
    """A question that this cursor cannot answer, such as the `shape()` of a scalar."""


class MemGenError(LoopwrightError):
    """A memory refuses an allocation or an access."""


class ConfigError(LoopwrightError):
    """Plain code touches a config that is `readwrite=False`."""


class Extern_Typecheck_Error(LoopwrightError):
    """Raised by an `Extern` whose arguments do not fit."""


class InterpreterError(LoopwrightError):
    """The interpreter met a fault, such as a result that depends on uninitialised memory."""


class FormatError(LoopwrightError, ValueError):
    """Stored data that is truncated, corrupt, oversized or newer, or needs what is not there."""


class BuildError(LoopwrightError):
    """Code could not be compiled, loaded or written, or the host cannot run it."""


class KernelError(LoopwrightError):
    """A compiled kernel reported a failure, such as an allocation."""


class NotEquivalentError(LoopwrightError, AssertionError):
    """`assert_equivalent` found inputs on which two procs differ."""

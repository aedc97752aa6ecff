"""`@primitive`: coerce the arguments, apply the `Edit`, and put the name on any refusal."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from ..ir.callers import library_call, user_call_site
from ..ir.errors import ArgumentTypeError, BoundsError, LoopwrightError, SchedulingError
from ..ir.history import ProcHandle, Step
from .edit import Edit
from .kinds import coerce

if TYPE_CHECKING:
    from ..procedure import Procedure


@contextmanager
def refusing_as(name: str) -> Iterator[None]:
    try:
        yield
    except BoundsError as error:
        refusal = as_refusal(error, SchedulingError)
        refusal.primitive = name
        raise refusal from None
    except LoopwrightError as error:
        error.primitive = error.primitive or name
        raise


def as_refusal(error: LoopwrightError, kind: type[SchedulingError]) -> SchedulingError:
    """A fault of the rewritten code, as a reason to refuse the rewrite."""
    refusal = kind()
    refusal.__dict__.update(error.__dict__, message=f"in the result, {error.message}")
    refusal.args = (refusal.message,)
    return refusal


def commit(proc: Procedure, edit: Edit, name: str, arguments: dict[str, Any]) -> Procedure:
    operator = None if (called := library_call()) == name else called
    # The caller may go on to change a list that it passed.
    given = tuple((key, x.copy() if isinstance(x, list) else x) for key, x in arguments.items())
    step = Step(proc._root, name, given, user_call_site(), operator)
    return proc._derived(edit.apply(step))


def primitive_with_byproduct(
    function: Callable[..., Edit],
) -> Callable[..., tuple[Procedure, Procedure]]:
    """As `primitive`, for a rewrite that also makes a second proc."""
    return _operator(function)


def primitive(function: Callable[..., Edit]) -> Callable[..., Procedure]:
    """Make a scheduling operator from a function that proves a rewrite right and returns it."""
    return _operator(function)


def _operator(function: Callable[..., Edit]) -> Callable[..., Any]:
    name, signature = function.__name__, inspect.signature(function)
    kinds = {
        parameter: function.__globals__[kind]
        for parameter, kind in function.__annotations__.items()
        if parameter not in ("proc", "return")
    }

    @functools.wraps(function)
    def apply(*args: Any, **kwargs: Any) -> Any:
        with refusing_as(name):
            try:
                given = signature.bind(*args, **kwargs).arguments
            except TypeError as problem:
                usage = ", ".join(signature.parameters)
                raise ArgumentTypeError(str(problem), hint=f"call `{name}({usage})`") from None
            proc: Procedure = given.pop("proc")
            if not isinstance(proc, ProcHandle):
                raise ArgumentTypeError(f"the first argument must be a Procedure, not {proc!r}")
            arguments = {key: _coerced(proc, key, value) for key, value in given.items()}
            try:
                edit = function(proc, **arguments)
                result = commit(proc, edit, name, given)
            except LoopwrightError as error:
                error.locate(list(arguments.values())[:1])
                raise
        return (result, proc._derived(edit.byproduct)) if edit.byproduct else result

    def _coerced(proc: Procedure, parameter: str, value: object) -> Any:
        try:
            return coerce(kinds[parameter], proc, value)
        except (TypeError, ValueError) as error:
            if isinstance(error, LoopwrightError):
                error.message = f"`{parameter}`: {error.message}"
            raise

    vars(apply).update(
        __signature__=signature.replace(return_annotation="Procedure"), _is_primitive=True
    )
    return apply


def is_atomic_scheduling_op(x: object) -> bool:
    """Is `x` a primitive, as opposed to a schedule that is made of them?"""
    return getattr(x, "_is_primitive", False) is True

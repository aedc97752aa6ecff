"""The reference semantics: what a proc means, whatever it is compiled to."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..analysis.precision import resolve_precisions
from ..ir.base import Sym
from ..ir.errors import ArgumentTypeError
from ..ir.history import ProcHandle
from ..ir.nodes import Proc


def root_of(p: object, caller: str) -> Proc:
    if not isinstance(p, ProcHandle):
        raise ArgumentTypeError(
            f"`{caller}` takes a proc, not {type(p).__name__}",
            hint="decorate the function with @proc" if callable(p) else None,
        )
    return p._root


def interpret(p: ProcHandle, *args: object) -> None:
    """Run a proc on numpy arrays, in place, with no C compiler.

    It takes the same arguments as the result of `build`. It raises `InterpreterError` on an
    access out of bounds, a callee's broken assertion, or an uninitialised value that reaches an
    output, an index or a branch; the arrays are then as they were. A tiled argument may be
    packed or plain.
    """
    from .packing import call_unpacked

    proc = resolve_precisions(root_of(p, "interpret"))
    call_unpacked(proc, args, lambda *logical: interpret_with_configs(proc, logical, {}))


def interpret_with_configs(
    proc: Proc, args: Sequence[object], configs: Mapping[Sym, Any]
) -> dict[Sym, Any]:
    """`interpret`, from given values of config fields (by `Config.symbol`) to their final ones.

    A field that is neither given nor touched is zero, and is left out of the result.
    """
    from .arguments import signature_of
    from .execution import config_state, execute

    proc, state = resolve_precisions(proc), config_state(configs)
    execute(proc, signature_of(proc).bind(args, state), state)
    return {field: view.data[0] for field, view in state.items()}

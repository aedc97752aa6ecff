"""The reference semantics: what a proc means, whatever it is compiled to."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..analysis.precision import resolve_precisions
from ..ir.base import Sym
from ..ir.history import ProcHandle, root_of
from ..ir.nodes import Proc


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

"""What a platform's target shares with the C target: the argument checks and the build cache."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..analysis.precision import resolve_precisions
from ..ir.errors import BuildError
from ..ir.history import ProcHandle, root_of
from ..ir.nodes import Param


class Argument(NamedTuple):
    """One checked argument of a call.

    Attributes:
        param: its parameter, with `R` resolved.
        value: an integer for a control argument, else a numpy array, which is 0-d for a scalar.
        strides: in elements, as the proc's assertions saw them.
        is_written: whether the proc may write it.
    """

    param: Param
    value: Any
    strides: tuple[int, ...] = ()
    is_written: bool = False


def argument_checker(
    p: ProcHandle, *, size_limit: int = 2**63 - 1, packed: bool = True
) -> Callable[[Sequence[object]], list[Argument]]:
    """A function that checks a call as `build` does, and gives an `Argument` for each parameter.

    It never reads an array's elements, so an array may stand for memory on a device. A tiled
    argument is its packed array, unless `packed` is false.
    """
    from .arguments import Signature
    from .packing import packed_signature

    proc = resolve_precisions(root_of(p, "argument_checker"))
    signature = Signature(packed_signature(proc) if packed else proc, size_limit)

    def check(args: Sequence[object]) -> list[Argument]:
        values, arrays = signature.bind(args)
        return [
            Argument(param, array.data, array.strides, array.is_written)
            if (array := arrays.get(param.name))
            else Argument(param, values[param.name])
            for param in signature.proc.params
        ]

    return check


def cached_library(name: str, files: Mapping[str, str], commands: Sequence[Sequence[str]]) -> Path:
    """The `library.so` that `commands` make in a directory of `files`, from the build cache.

    The files lie beside the result. The key includes what each program says to `--version`.
    """
    from .cache import compiled
    from .toolchain import CompileFailure, recipe

    try:
        return compiled(name, files, recipe(commands), ())
    except CompileFailure as failure:
        raise BuildError(f"`{commands[0][0]}` failed to compile `{name}`:\n{failure}") from None

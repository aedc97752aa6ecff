"""`build`, and the targets that it can build for."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any, NamedTuple

from ..ir.errors import ArgumentTypeError, ArgumentValueError
from ..ir.history import ProcHandle
from .interpreter import root_of
from .kernel import Kernel

_AUTO = "auto"


class Target(NamedTuple):
    builder: Callable[[Any], Kernel]
    can_run: Callable[[Any], bool] | None
    priority: int


def _build_c(p: ProcHandle) -> Kernel:
    from .c_target import build_for_host

    return build_for_host(p._root)


def _shipped(module: str, name: str) -> Callable[[Any], Any]:
    """A function of a platform that comes with loopwright, which is imported on first use."""
    return lambda p: getattr(importlib.import_module(f"loopwright.platforms.{module}"), name)(p)


def _is_gpu(p: ProcHandle) -> bool:
    from ..analysis.gpu.structure import is_gpu

    return is_gpu(p._root)


def _can_run_cuda(p: ProcHandle) -> bool:
    return _is_gpu(p) and _shipped("cuda.run", "can_run")(p)


_targets = {
    "c": Target(_build_c, lambda p: not _is_gpu(p), 0),
    "cuda": Target(_shipped("cuda.run", "build"), _can_run_cuda, 1),
    "cuda-emulator": Target(_shipped("cuda.emulator", "build"), None, 0),
}


def register_target(
    name: str,
    builder: Callable[[Any], Kernel],
    *,
    can_run: Callable[[Any], bool] | None = None,
    priority: int = 1,
) -> None:
    """Make `build(p, target=name)` return `builder(p)`.

    With `can_run`, the target also serves "auto", which takes the target of highest priority
    for which `can_run(p)` is true. The priority of "c" is 0.
    """
    if not isinstance(name, str) or not isinstance(priority, int):
        raise ArgumentTypeError("a target's name is a string, and its priority an integer")
    if not callable(builder) or not (can_run is None or callable(can_run)):
        raise ArgumentTypeError(f"`builder` and `can_run` of target `{name}` must be functions")
    target = Target(builder, can_run, priority)
    if name == _AUTO or _targets.setdefault(name, target) is not target:
        raise ArgumentValueError(f"there is already a target named `{name}`")


def target_names() -> list[str]:
    """Every name that `build` accepts as its target."""
    return [_AUTO, *_targets]


def build(p: ProcHandle, target: str = "c") -> Kernel:
    """Compile a proc, and return a function that runs it on numpy arrays, in place.

    Its arguments are positional, as declared; the sizes may all be left out. It checks them,
    and the proc's assertions, before it touches memory.
    """
    root_of(p, "build")
    if not isinstance(target, str) or target not in target_names():
        raise ArgumentValueError(
            f"there is no target {target!r}", hint=f"the targets are {', '.join(target_names())}"
        )
    if target != _AUTO:
        return _targets[target].builder(p)
    ranked = sorted(_targets.values(), key=lambda t: -t.priority)
    # Only a GPU proc can find none, and then CUDA says what is missing.
    return next((t for t in ranked if t.can_run and t.can_run(p)), _targets["cuda"]).builder(p)

"""`build`, and the targets that it can build for."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..ir.errors import ArgumentTypeError, ArgumentValueError, BuildError
from ..ir.history import ProcHandle, root_of
from ..ir.nodes import Proc
from .export import compile_procs_to_strings, source_suffix
from .kernel import Kernel
from .lowering import lowered

_AUTO = "auto"
_ENTRY_POINTS = "loopwright.targets"

_Files = Callable[[Sequence[Any], str], Mapping[str, str]]


class Target(NamedTuple):
    builder: Callable[[Any], Kernel]
    can_run: Callable[[Any], bool] | None
    priority: int
    files: _Files | None


def host_kernel(
    p: ProcHandle, *, files: Mapping[str, str] = {}, epilogue: str = ""
) -> tuple[Kernel, Path]:
    """What the target "c" builds, and the path of its library.

    `files` lie beside the kernel's source, as a model's headers may. `epilogue` follows it.
    """
    from .c_target import build_for_host

    root_of(p, "host_kernel")
    return build_for_host(_for_host(p), files, epilogue)


def _for_host(p: ProcHandle) -> Proc:
    from ..backend.library import needs_gpu

    root = lowered(p)._root
    if root.instr or not needs_gpu(root):
        return root
    from .sequential import on_host

    return on_host(root)


def c_files(procs: Sequence[ProcHandle], stem: str, arch: str | None = None) -> dict[str, str]:
    """A source file and its header, by name: the `files` of a target whose language is a C."""
    source, header = compile_procs_to_strings(procs, f"{stem}.h", arch=arch)
    return {stem + source_suffix(procs, arch): source, f"{stem}.h": header}


def _emulated(p: ProcHandle) -> Kernel:
    from .emulation.target import build_emulated

    return build_emulated(lowered(p)._root)


_targets = {
    "c": Target(lambda p: host_kernel(p)[0], lambda p: True, 0, c_files),
    "c-emulator": Target(_emulated, None, 0, c_files),
}


def _load_shipped() -> None:
    importlib.import_module("loopwright.platforms._targets")


@functools.cache
def _load_installed() -> None:
    """Another package names, as an entry point, a module that registers its targets."""
    from importlib.metadata import entry_points

    for entry in entry_points(group=_ENTRY_POINTS):
        try:
            entry.load()
        except ImportError as error:
            raise BuildError(f"the target plugin `{entry.name}` did not load: {error}") from error


def register_target(
    name: str,
    builder: Callable[[Any], Kernel],
    *,
    can_run: Callable[[Any], bool] | None = None,
    priority: int = 1,
    files: _Files | None = None,
) -> None:
    """Make `build(p, target=name)` return `builder(p)`.

    With `can_run`, the target also serves "auto", which takes the target of highest priority
    for which `can_run(p)` is true. The priority of "c" is 0. `files(procs, stem)` gives the text
    of each file, by name, that `emit_files` returns and `loopwright compile` writes.
    """
    if not isinstance(name, str) or not isinstance(priority, int):
        raise ArgumentTypeError("a target's name is a string, and its priority an integer")
    if not callable(builder) or not all(f is None or callable(f) for f in (can_run, files)):
        raise ArgumentTypeError(
            f"`builder`, `can_run` and `files` of target `{name}` must be functions"
        )
    _load_shipped()
    target = Target(builder, can_run, priority, files)
    if name == _AUTO or _targets.setdefault(name, target) is not target:
        raise ArgumentValueError(f"there is already a target named `{name}`")


def target_names() -> list[str]:
    """Every name that `build` accepts as its target."""
    _load_shipped()
    _load_installed()
    return [_AUTO, *_targets]


def targets_with_files() -> list[str]:
    return [name for name in target_names()[1:] if _targets[name].files]


def _named(name: str) -> Target:
    if name != "c":
        _load_shipped()
    if not isinstance(name, str) or (name not in _targets and name not in target_names()):
        raise ArgumentValueError(
            f"there is no target {name!r}", hint=f"the targets are {', '.join(target_names())}"
        )
    return _targets[name]


def _best_for(p: ProcHandle) -> str:
    ranked = sorted(target_names()[1:], key=lambda name: -_targets[name].priority)
    return next(name for name in ranked if (can_run := _targets[name].can_run) and can_run(p))


def build(p: ProcHandle, target: str = "c") -> Kernel:
    """Compile a proc, and return a function that runs it on numpy arrays, in place.

    Its arguments are positional, as declared; the sizes may all be left out. It checks them,
    and the proc's assertions, before it touches memory.
    """
    root_of(p, "build")
    name = _best_for(p) if target == _AUTO else target
    kernel = _named(name).builder(p)
    if isinstance(kernel, Kernel):
        kernel.target = name
    return kernel


def emit_files(procs: Iterable[ProcHandle], target: str, stem: str) -> dict[str, str]:
    """The text of each file, by name, that a target makes of the procs. It needs no device."""
    if not isinstance(procs, Iterable) or not isinstance(stem, str):
        raise ArgumentTypeError("`emit_files` takes a list of procs, a target and a stem")
    procs = list(procs)
    for p in procs:
        root_of(p, "emit_files")
    if target == _AUTO or not (files := _named(target).files):
        having = ", ".join(targets_with_files())
        raise ArgumentValueError(f"target `{target}` has no files", hint=f"these have: {having}")
    texts = files(procs, stem)
    if not isinstance(texts, Mapping) or not all(isinstance(t, str) for t in texts.values()):
        raise ArgumentTypeError(f"the `files` of target `{target}` must give a text for each name")
    return dict(texts)

"""Run a user's file, and find the procs that it exports."""

from __future__ import annotations

import argparse
import codecs
import contextlib
import inspect
import itertools
import linecache
import os
import sys
import types
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, cast

from .. import Procedure
from .._compiler.ir.history import ancestry
from ._failure import Failure
from ._imports import importing_from
from ._options import integer, require_known
from ._progress import Progress

# Not the file's own name, which could hide a module that it imports.
_MODULE_NAME = "__loopwright_file__"


@contextlib.contextmanager
def loading(file: Path, args: argparse.Namespace) -> Iterator[types.ModuleType]:
    """The file as a module. Inside the `with`, it can import its siblings, and has no arguments."""
    path = file.absolute()
    code = _compiled(file)
    packages = list(itertools.takewhile(lambda d: (d / "__init__.py").is_file(), path.parents))
    module = sys.modules[_MODULE_NAME] = types.ModuleType(_MODULE_NAME)
    module.__file__ = str(path)
    module.__package__ = ".".join(directory.name for directory in reversed(packages))
    given = [part for value in args.pythonpath for part in value.split(os.pathsep)]
    homes = [path.resolve().parent, *given, *(top.parent for top in packages[-1:])]
    arguments, sys.argv = sys.argv, [str(path)]
    try:
        # The file may change directory.
        with importing_from(homes), as_machine(args.machine), contextlib.chdir("."):
            with Progress(f"running {file}"):
                exec(code, vars(module))
            yield module
    finally:
        sys.argv = arguments
        sys.modules.pop(_MODULE_NAME, None)


def _compiled(file: Path) -> types.CodeType:
    try:
        data = file.read_bytes()
    except OSError as error:
        raise Failure(f"cannot read {file}: {error.strerror}") from None
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise Failure(f"{file} is in UTF-16, which Python cannot read\n  hint: save it as UTF-8")
    if b"\0" in data:
        raise Failure(f"{file} has null bytes, so it is not Python source in UTF-8")
    linecache.checkcache(str(file.absolute()))
    return compile(data, file.absolute(), "exec", dont_inherit=True)


@contextlib.contextmanager
def as_machine(name: str | None) -> Iterator[None]:
    if name in (None, "native"):
        yield
        return
    from ..platforms import MACHINES

    if name not in MACHINES:
        raise Failure(f"there is no machine {name!r}\n  hint: there are {', '.join(MACHINES)}")
    previous = os.environ.get("LOOPWRIGHT_MACHINE", "")
    os.environ["LOOPWRIGHT_MACHINE"] = name
    try:
        yield
    finally:
        os.environ["LOOPWRIGHT_MACHINE"] = previous


def exported(module: types.ModuleType, file: Path, name: str | None = None) -> list[Procedure]:
    """The procs that the file exports, or the one that `name` stands for there."""
    with Progress(f"scheduling {file}"):
        if name is not None:
            return [_named(module, file, name)]
        procs = _exports(module, file)
    if not procs:
        raise Failure(
            f"{file} exports no proc\n"
            "  hint: define one with @proc under a public name, or list one in __all__"
        )
    return procs


def sizes_of(procs: Sequence[Procedure], values: Sequence[tuple[str, str]]) -> list[dict[str, int]]:
    """For each proc, those of the values on the command line that are its control arguments."""
    names = [[a.name() for a in p.args() if a.type().is_control()] for p in procs]
    require_known(values, dict.fromkeys(itertools.chain(*names)), "size")
    return [{name: integer(name, text) for name, text in values if name in own} for own in names]


def _exports(module: types.ModuleType, file: Path) -> list[Procedure]:
    procs = _listed(module, file) if hasattr(module, "__all__") else _own(module)
    return list(dict.fromkeys(procs))


def _named(module: types.ModuleType, file: Path, name: str) -> Procedure:
    value = getattr(module, name, None)
    if isinstance(value, types.FunctionType) or hasattr(value, "__wrapped__"):
        value = _result(value, name)
    if isinstance(value, Procedure):
        return value
    procs = _exports(module, file)
    if found := [p for p in procs if p.name() == name]:
        return found[0]
    known = ", ".join(dict.fromkeys([*_public(module), *(p.name() for p in procs)]))
    raise Failure(f"{file} has no proc `{name}`" + (f"\n  hint: it has {known}" if known else ""))


def _result(function: Any, name: str) -> object:
    try:
        inspect.signature(function).bind()
    except TypeError:
        raise Failure(f"`{name}` takes arguments, so --proc cannot call it") from None
    return function()


def _is_proc(value: object) -> bool:
    return issubclass(type(value), Procedure) and not cast(Procedure, value).is_instr()


def _listed(module: types.ModuleType, file: Path) -> list[Procedure]:
    names = module.__all__
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise Failure(f"the __all__ of {file} must be a list of names")
    missing = object()
    values = {name: getattr(module, name, missing) for name in names}
    for name, value in values.items():
        if value is missing:
            raise Failure(f"the __all__ of {file} has `{name}`, which it does not define")
    return [cast(Procedure, value) for value in values.values() if _is_proc(value)]


def _public(module: types.ModuleType) -> dict[str, Procedure]:
    """Not the deferred ones that `import *` brings, which would take a second to look into."""
    plain = {name: value for name, value in vars(module).items() if type(value) is Procedure}
    return {name: p for name, p in plain.items() if not name.startswith("_") and _is_proc(p)}


def _own(module: types.ModuleType) -> list[Procedure]:
    """The public procs that the file made, without the earlier steps of a schedule."""
    others = [m for m in list(sys.modules.values()) if isinstance(m, types.ModuleType)]
    elsewhere = {
        id(value)
        for other in others
        if other is not module
        for value in list(object.__getattribute__(other, "__dict__").values())
        if issubclass(type(value), Procedure)
    }
    procs = [
        p for p in _public(module).values() if id(p) not in elsewhere or _is_made_in(p, module)
    ]
    superseded = {
        earlier
        for proc in procs
        for earlier in ancestry(proc._root)
        if earlier is not proc._root and earlier.name == proc._root.name
    }
    return [proc for proc in procs if proc._root not in superseded]


def _is_made_in(proc: Procedure, module: types.ModuleType) -> bool:
    root = proc._root
    if root.step:
        return bool(root.step.call_site and root.step.call_site[0] == module.__file__)
    return bool(root.span and root.span.filename == module.__file__)

"""What a schedule read as it ran, as rules for Make and Ninja."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

_PYTHONS = os.path.dirname(os.__file__) + os.sep
_SYSTEMS = ("/dev/", "/etc/", "/proc/", "/sys/")
_INSTALLED = re.compile(r".*[/\\](?:site|dist)-packages[/\\]")

_watchers: list[set[str]] = []


@functools.cache
def _listen() -> None:
    """An audit hook can never be removed, so there is one for all."""

    def hook(event: str, args: tuple[object, ...]) -> None:
        if event == "open" and _watchers and isinstance(args[0], str | os.PathLike):
            if args[1] in ("r", "rb") and isinstance(name := os.fspath(args[0]), str):
                _watchers[-1].add(os.path.abspath(name))

    sys.addaudithook(hook)


@contextlib.contextmanager
def watching() -> Iterator[set[str]]:
    """A set that fills with the files that are read inside the `with`, and the modules in use.

    Of an installed package, its `__init__.py` stands for the whole, since an upgrade rewrites it.
    """
    _listen()
    _watchers.append(files := set[str]())
    try:
        yield files
    finally:
        _watchers.pop()
    read = {file for file in files if not _INSTALLED.match(file)}
    files.clear()
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(file, str) and not ("." in name and _INSTALLED.match(file)):
            read.add(os.path.abspath(file))
    files.update(filter(_is_input, read))


def _is_input(file: str) -> bool:
    from .._compiler.runtime.cache import is_in_cache

    is_pythons = file.startswith(_PYTHONS) and not _INSTALLED.match(file)
    is_made = file.endswith(".pyc") or is_in_cache(Path(file))
    return not (is_pythons or is_made or file.startswith(_SYSTEMS)) and os.path.isfile(file)


def rules(targets: Iterable[Path], inputs: Iterable[str]) -> str:
    """Each input also gets an empty rule, so that deleting one does not stop Make."""
    names = [_escaped(file) for file in sorted(inputs)]
    rule = " \\\n  ".join([f"{' '.join(_escaped(str(path)) for path in targets)}:", *names])
    return rule + "\n" + "".join(f"\n{name}:" for name in names) + "\n"


def _escaped(name: str) -> str:
    return re.sub(r"([ #:])", r"\\\1", name).replace("$", "$$")

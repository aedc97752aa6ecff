"""Let a user's file import its siblings, without their hiding Python's own modules from us."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import FrameType

from ._failure import is_users

_MACHINERY = ("importlib", "_frozen_importlib")


@contextlib.contextmanager
def importing_from(homes: Iterable[Path | str]) -> Iterator[None]:
    """The user's code imports from these, then what is installed, then the current directory."""
    search_path = list(sys.path)
    finder = _LibraryFinder(search_path)
    sys.path[:] = [*map(os.path.abspath, homes), *search_path, os.getcwd()]
    sys.meta_path.insert(sys.meta_path.index(PathFinder), finder)
    try:
        yield
    finally:
        sys.path[:] = search_path
        sys.meta_path.remove(finder)


class _LibraryFinder:
    """We import late, by when a kernel in `select.py` would stand for the module `select`."""

    def __init__(self, search_path: Sequence[str]) -> None:
        self._search_path = search_path

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        importer: FrameType | None = sys._getframe(1)
        while importer and str(importer.f_globals.get("__name__")).startswith(_MACHINERY):
            importer = importer.f_back
        if path is not None or not importer or is_users(importer):
            return None
        return PathFinder.find_spec(name, self._search_path)

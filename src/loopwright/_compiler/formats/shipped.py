"""The memories, externs, configs and instructions that come with loopwright, by name."""

from __future__ import annotations

import importlib
import sys
from typing import Any, TypeAlias

from ..ir import nodes as ir
from ..ir.config import Config
from ..ir.errors import ArgumentValueError
from ..ir.extern import Extern
from ..ir.history import ProcHandle
from ..ir.memory import Memory

Named: TypeAlias = ir.Proc | type[Memory] | Extern | Config

# The homes that are not platforms. These modules stand above this one, so they load on demand.
CORE_HOMES = ("memories", "externs")
_PLATFORMS = "loopwright.platforms"


def name_of(thing: Named) -> str:
    return thing.name if isinstance(thing, ir.Proc) else thing.name()


def kind_of(thing: object) -> str | None:
    if isinstance(thing, type):
        return "memory" if issubclass(thing, Memory) else None
    kinds = ((ir.Proc, "proc"), (Extern, "extern"), (Config, "config"))
    return next((word for kind, word in kinds if isinstance(thing, kind)), None)


def handle(root: ir.Proc) -> Any:
    return importlib.import_module("loopwright").Procedure(root)


def unwrapped(thing: Any) -> Any:
    return thing._root if isinstance(thing, ProcHandle) else thing


def untiled(mem: type[Memory]) -> type[Memory]:
    base: type[Memory] = vars(mem).get("_untiled", mem)
    return base


def _in_core(home: str, name: str) -> Any:
    module = importlib.import_module(f"loopwright.{home}")
    return getattr(module, name) if name in module.__all__ else None


def home_of(thing: Named) -> str | None:
    """None for a user's own."""
    for home in () if isinstance(thing, ir.Proc) else CORE_HOMES:
        if _in_core(home, name_of(thing)) is thing:
            return home
    if _PLATFORMS not in sys.modules:
        return None
    names = importlib.import_module(f"{_PLATFORMS}._names")
    platform: str | None = names.platform_of(handle(thing) if isinstance(thing, ir.Proc) else thing)
    return platform


def shipped(home: str, name: str) -> Any:
    """None if there is no such thing."""
    if home in CORE_HOMES:
        return _in_core(home, name)
    try:
        return unwrapped(importlib.import_module(_PLATFORMS).named(home, name))
    except ArgumentValueError:
        return None

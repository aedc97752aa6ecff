"""Find what a platform ships by its name, and the platform that ships an object.

A platform needs no entry here if each of its memories, externs, configs and instructions is an
attribute of its package or is listed by its `instructions()`.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import pkgutil
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from loopwright import ArgumentValueError, Config, Extern, Memory, Procedure

_PACKAGE = __name__.rpartition(".")[0]
_SVE_LENGTH = r"sve(\d{3,4})"


@functools.cache
def _packages() -> list[str]:
    found = pkgutil.iter_modules([str(Path(__file__).parent)])
    return [each.name for each in found if each.ispkg and not each.name.startswith("_")]


def _module(name: str) -> ModuleType:
    return importlib.import_module(f"{_PACKAGE}.{name}")


def _is_named(thing: object) -> bool:
    is_memory = isinstance(thing, type) and issubclass(thing, Memory)
    return is_memory or isinstance(thing, Procedure | Extern | Config)


def _memories(package: str, base: type[Memory] = Memory) -> Iterator[type[Memory]]:
    """Those that are only the bases of others are not exported, but parameters use them."""
    for memory in base.__subclasses__():
        if f"{memory.__module__}.".startswith(f"{_PACKAGE}.{package}."):
            yield memory
        yield from _memories(package, memory)


def _of_cuda(name: str, may_make: bool) -> Iterator[Any]:
    cuda = _module("cuda")
    if shared := re.fullmatch(r"(Dynamic)?SharedPadded([1-9]\d{0,8})", name):
        yield cuda.shared(padding=int(shared[2]), dynamic=bool(shared[1]))
    if made := _module("cuda._spec")._made.get(name):
        yield made
    if may_make:
        if shuffle := re.fullmatch(r"shuffle_xor_?(\d\d?)_(\w+)", name):
            yield cuda.shuffle_xor(int(shuffle[1]), shuffle[2])
        for table in ("_threads", "_copies", "_wmma", "_mma"):
            yield from _module(f"cuda.{table}").every()


def _candidates(platform: str, name: str, may_make: bool) -> Iterator[Any]:
    """The cheap ones first. Unless it `may_make` them, those that were never made are left out."""
    if length := re.fullmatch(_SVE_LENGTH, platform):
        sve = _module("sve").SVE_VLS(int(length[1]))
        yield from (sve.Vector, sve.Mask)
        with contextlib.suppress(KeyError):
            yield sve._catalogue.instruction(name)
    elif platform in _packages():
        module = _module(platform)
        yield None if name.startswith("_") else getattr(module, name, None)
        yield from (x for x in list(vars(module).values()) if not isinstance(x, Procedure))
        yield from _memories(platform)
        if platform == "cuda":
            yield from _of_cuda(name, may_make)
        elif callable(listing := vars(module).get("instructions")):
            yield from listing()


def _found(platform: str, name: str, may_make: bool) -> Any:
    candidates = filter(_is_named, _candidates(platform, name, may_make))
    return next((thing for thing in candidates if thing.name() == name), None)


def named(platform: str, name: str) -> Any:
    """The instruction, memory, extern or config that prints as `name`, in a platform's package.

    SVE has a platform for each length, such as "sve256".
    """
    are_strings = isinstance(platform, str) and isinstance(name, str)
    if not are_strings or (thing := _found(platform, name, may_make=True)) is None:
        raise ArgumentValueError(
            f"the platform {platform!r} has nothing named {name!r}",
            hint=f"the platforms are {', '.join(_packages())}",
        )
    return thing


def platform_of(thing: Any) -> str | None:
    """Only a platform that has been imported can have made it."""
    loaded = [name for name in _packages() if f"{_PACKAGE}.{name}" in sys.modules]
    if "sve" in loaded:
        loaded += [f"sve{bits}" for bits in _module("sve").SVE_VLS._by_length]
    return next((name for name in loaded if _found(name, thing.name(), False) == thing), None)

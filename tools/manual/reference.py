"""A hook that writes the reference: a page for each public module, from the installed package.

Modules are imported rather than read, since some make their names on first use.
"""

from __future__ import annotations

import enum
import functools
import importlib
import inspect
import pkgutil
import re
import typing
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

import loopwright

INDEX = "api.md"
LIBRARIES = "platforms", "stdlib"  # each re-exports from the modules before it
LINE_WIDTH = 88


def public_modules(package: ModuleType = loopwright) -> Iterator[ModuleType]:
    yield package
    for child in pkgutil.iter_modules(getattr(package, "__path__", [])):
        if not child.name.startswith("_"):
            yield from public_modules(importlib.import_module(f"{package.__name__}.{child.name}"))


def _exports(module: ModuleType) -> dict[str, Any]:
    return {name: getattr(module, name) for name in sorted(module.__all__, key=str.lower)}


@functools.cache
def _homes() -> dict[tuple[str, int], str]:
    """A name is described once: in the lowest layer that has it, and there the smallest module."""

    def rank(module: ModuleType) -> tuple[list[bool], int]:
        parts = module.__name__.split(".")
        return [library in parts for library in reversed(LIBRARIES)], len(module.__all__)

    return {
        (name, id(value)): module.__name__
        for module in sorted(public_modules(), key=rank, reverse=True)
        for name, value in _exports(module).items()
    }


def _code(text: str, language: str = "python") -> str:
    return f"```{language}\n{text}\n```"


def _prose(docstring: str | None) -> Iterator[str]:
    for paragraph in filter(None, inspect.cleandoc(docstring or "").split("\n\n")):
        is_laid_out = re.search(r"^ ", paragraph, re.MULTILINE)
        yield _code(paragraph, "text") if is_laid_out else paragraph


def _parameter(parameter: inspect.Parameter) -> str:
    """Annotations are left out: most name private kinds, or unions of a cursor and a pattern."""
    text = str(parameter.replace(annotation=parameter.empty, default=parameter.empty))
    if parameter.default is parameter.empty:
        return text
    default = getattr(parameter.default, "__name__", None) or repr(parameter.default)
    return f"{text}={'...' if '<' in default else default}"


def _call(name: str, function: Any, skip: int = 0) -> str:
    parameters = list(inspect.signature(function).parameters.values())[skip:]
    texts = list(map(_parameter, parameters))
    kinds = [parameter.kind for parameter in parameters]
    if inspect.Parameter.KEYWORD_ONLY in kinds and inspect.Parameter.VAR_POSITIONAL not in kinds:
        texts.insert(kinds.index(inspect.Parameter.KEYWORD_ONLY), "*")
    line = f"{name}({', '.join(texts)})"
    if len(line) <= LINE_WIDTH:
        return line
    return f"{name}(\n" + "".join(f"    {text},\n" for text in texts) + ")"


@functools.cache
def _public_classes() -> dict[type, str]:
    exports = (item for module in public_modules() for item in _exports(module).items())
    return {v: name for name, v in exports if isinstance(v, type) and not name.startswith("_")}


def _link(name: str, value: object) -> str:
    return f"[`{name}`]({_homes()[name, id(value)]}.md#{name.lower()})"


def _nearest_public(classes: Iterable[type]) -> str | None:
    public = _public_classes()
    return next((_link(public[cls], cls) for cls in classes if cls in public), None)


def _members(cls: type) -> dict[str, Any]:
    """What it adds to its public bases, by itself or through private ones."""
    bases = [base for base in cls.__mro__[1:] if base in _public_classes()]
    owners = [base for base in reversed(cls.__mro__) if base.__module__.startswith("loopwright")]
    members = {name: value for owner in owners for name, value in vars(owner).items()}
    fields = {name: None for owner in owners for name in inspect.get_annotations(owner)}
    return {
        name: value
        for name, value in (members | fields).items()
        if not name.startswith("_") and not any(hasattr(base, name) for base in bases)
    }


def _class(name: str, cls: type) -> Iterator[str]:
    if issubclass(cls, enum.Enum):
        yield from _prose(cls.__doc__)
        yield "One of " + ", ".join(f"`{member}`" for member in cls.__members__) + "."
        return
    if inspect.isfunction(constructor := vars(cls).get("__init__")):
        yield _code(_call(name, constructor, skip=1))
    if not (cls.__doc__ or "").startswith(f"{cls.__name__}("):  # which a dataclass makes up
        yield from _prose(cls.__doc__)
    if base := _nearest_public(cls.__mro__[1:]):
        yield f"A subclass of {base}."
    rows, attributes = [], []
    for member, value in _members(cls).items():
        function = getattr(value, "__func__", value)
        if inspect.isfunction(function):
            call = _call(member, function, skip=not isinstance(value, staticmethod))
            heading = re.sub(r",?\n\)", ")", call).replace("(\n    ", "(").replace("\n   ", "")
        elif isinstance(value, property | functools.cached_property):
            heading = member
        else:
            attributes.append(f"`{member}`")
            continue
        rows.append(f"| `{heading}` | {' '.join((function.__doc__ or '').split())} |")
    if attributes:
        yield f"Attributes: {', '.join(attributes)}."
    if rows:
        yield "\n".join(["| Member | |", "|---|---|", *rows])


def _entry(name: str, value: Any) -> Iterator[str]:
    yield f"## `{name}`"
    if isinstance(value, type):
        yield from _class(name, value)
    elif isinstance(value, loopwright.Procedure):
        yield _code(str(value))
    elif inspect.isfunction(value):
        yield _code(_call(name, value))
        yield from _prose(value.__doc__)
    elif isinstance(value, int | float | str):
        yield _code(f"{name} = {value!r}")
    elif isinstance(value, Mapping):
        yield "A mapping with the keys " + ", ".join(f"`{key}`" for key in value) + "."
    elif choices := typing.get_args(value):
        yield "One of " + ", ".join(_link(each.__name__, each) for each in choices) + "."
    elif kind := _nearest_public(type(value).__mro__):
        yield f"An instance of {kind}."
    elif isinstance(value, Path):
        yield "A path."
    else:
        yield from _prose(value.__doc__)


def module_page(module: ModuleType) -> str:
    parts = [f"# {module.__name__}", *_prose(module.__doc__)]
    borrowed = defaultdict(list)
    for name, value in _exports(module).items():
        home = _homes()[name, id(value)]
        if home == module.__name__:
            parts += _entry(name, value)
        else:
            borrowed[home].append(_link(name, value))
    if borrowed:
        parts.append("## Names from other modules")
        parts += (f"From `{home}`: {', '.join(links)}." for home, links in sorted(borrowed.items()))
    page = "\n\n".join(parts)
    return re.sub(r"\bdocs/([\w/-]+)\.md\b", r"[\1](../\1.md)", page)


def _path(module: ModuleType) -> str:
    return f"api/{module.__name__}.md"


def on_config(config: Any) -> None:
    pages = [
        {module.__name__.removeprefix("loopwright."): _path(module)} for module in public_modules()
    ]
    for section in config.nav:
        for entries in section.values():
            if INDEX in entries:
                entries[entries.index(INDEX)] = {"Modules": [INDEX, *pages]}


def on_files(files: Any, config: Any) -> None:
    from mkdocs.structure.files import File  # type: ignore[import-not-found, unused-ignore]

    for module in public_modules():
        files.append(File.generated(config, _path(module), content=module_page(module)))


def on_page_markdown(markdown: str, page: Any, **_: object) -> str:
    if page.file.src_uri != INDEX:
        return markdown
    rows = ["| Module | |", "|---|---|"]
    for module in public_modules():
        summary = " ".join(next(_prose(module.__doc__), "").split()).partition(" See docs/")[0]
        rows.append(f"| [`{module.__name__}`]({_path(module)}) | {summary} |")
    return "\n".join([markdown, *rows])

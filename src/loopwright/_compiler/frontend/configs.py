"""Read a `@config` class."""

from __future__ import annotations

import inspect

from ..ir.config import Config
from ..ir.errors import ParseError
from ..ir.spelling import TYPES


def parse_config(cls: object, readwrite: bool) -> Config:
    if not isinstance(cls, type):
        raise ParseError(f"`@config` goes on a class, not on {cls!r}")
    extras = [name for name in vars(cls) if not name.startswith("__")]
    if extras or cls.__bases__ != (object,):
        raise ParseError(f"config `{cls.__name__}` may hold only `field: type` lines")
    fields = []
    for name, annotation in inspect.get_annotations(cls).items():
        word = getattr(annotation, "__name__", str(annotation))
        if word not in TYPES:
            raise ParseError(f"`{cls.__name__}.{name}` must have a scalar type, not `{word}`")
        fields.append((name, TYPES[word]))
    return Config(cls.__name__, fields, readwrite)

"""The choices of a search, and which to try next."""

from __future__ import annotations

import itertools
import math
import random
from collections.abc import Iterable, Mapping
from typing import Any

from loopwright import ArgumentTypeError, ArgumentValueError

from .records import canonical

Params = dict[str, Any]

_EXPLORING = 0.25  # the share of tries that ignore the best so far
_DRAWS = 64


class Space:
    def __init__(self, choices: Mapping[str, Iterable[Any]], seed: int) -> None:
        if not isinstance(choices, Mapping) or not all(
            isinstance(name, str) and isinstance(values, Iterable) and not isinstance(values, str)
            for name, values in choices.items()
        ):
            raise ArgumentTypeError('`space` is a dict of lists, such as {"tile": [16, 32, 64]}')
        self._choices = {name: list(values) for name, values in choices.items()}
        for name, values in self._choices.items():
            try:
                canonical({name: values})
            except TypeError:
                raise ArgumentTypeError(
                    f"the values of `{name}` cannot be recorded",
                    hint="use numbers, strings, booleans, None, and tuples of those",
                ) from None
            if not values:
                raise ArgumentValueError(f"`{name}` has no values to choose from")
        self.size = math.prod(map(len, self._choices.values()))
        self._random = random.Random(seed)
        self._taken: set[str] = set()
        self._in_order = itertools.product(*self._choices.values())

    def point(self, recorded: Mapping[str, Any]) -> Params | None:
        """The choice that a record stands for, in which a tuple has become a list."""
        params = {
            name: value
            for name, values in self._choices.items()
            for value in values
            if name in recorded and canonical({name: value}) == canonical({name: recorded[name]})
        }
        return params if params.keys() == recorded.keys() == self._choices.keys() else None

    def take(self, params: Params) -> bool:
        """Mark a choice as tried. False if it was already."""
        is_new = canonical(params) not in self._taken
        self._taken.add(canonical(params))
        return is_new

    def next(self, best: Mapping[str, Any] | None) -> Params | None:
        """First each parameter's first value; then mostly small changes to the best."""
        first = {name: values[0] for name, values in self._choices.items()}
        if self.take(first):
            return first
        names = list(self._choices)
        is_exploring = best is None or self._random.random() < _EXPLORING
        for draw in range(_DRAWS if names else 0):
            count = len(names) if is_exploring else min(len(names), 1 + draw // 16)
            changes = {
                n: self._random.choice(self._choices[n]) for n in self._random.sample(names, count)
            }
            if self.take(params := {**(best or first), **changes}):
                return params
        rest = (dict(zip(names, values, strict=True)) for values in self._in_order)
        return next(filter(self.take, rest), None)

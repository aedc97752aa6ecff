"""`np.einsum`, as broadcast products and sums."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from loopwright import ArgumentValueError

from ._tensor import Tensor, as_tensor

_TERM = r"[a-zA-Z]*(?:\.\.\.)?[a-zA-Z]*"
_SUBSCRIPTS = re.compile(rf"({_TERM}(?:,{_TERM})*)(?:->({_TERM}))?")

# Each axis has a letter or, within an ellipsis, its place from the end of that.
Labels = list[str]


def einsum(subscripts: str, *operands: object, optimize: Any = False) -> Tensor:
    """Operands are taken from the left, and an axis is summed as soon as no later one has it."""
    tensors = list(map(as_tensor, operands))
    terms, result = _parsed(subscripts, tensors)
    total, have = tensors[0], terms[0]
    for k in range(1, len(tensors)):
        both = list(dict.fromkeys([*have, *terms[k]]))
        product = _spread(total, have, both) * _spread(tensors[k], terms[k], both)
        total, have = _summed(product, both, set(result).union(*terms[k + 1 :]))
    total, have = _summed(total, have, set(result))
    return _spread(total, have, result)


def _parsed(subscripts: str, tensors: Sequence[Tensor]) -> tuple[list[Labels], Labels]:
    found = isinstance(subscripts, str) and _SUBSCRIPTS.fullmatch(subscripts.replace(" ", ""))
    if not found or found[1].count(",") + 1 != len(tensors):
        raise ArgumentValueError(
            f"{subscripts!r} does not label the axes of {len(tensors)} operands",
            hint='write it like "ij,jk->ik"',
        )
    terms = []
    for text, x in zip(found[1].split(","), tensors, strict=True):
        terms.append(_labels(text, x.ndim - len(text.replace("...", ""))))
        if len(set(terms[-1])) != len(terms[-1]) or len(terms[-1]) != x.ndim:
            raise ArgumentValueError(f"`{text}` must give each axis of {x.shape} its own letter")
    used = [label for term in terms for label in term]
    once = sorted(label for label in used if label.isalpha() and used.count(label) == 1)
    text = "..." + "".join(once) if found[2] is None else found[2]
    result = _labels(text, len({label for label in used if label.isdigit()}))
    if len(set(result) & set(used)) != len(result):
        raise ArgumentValueError(f"`{text}` must name different axes of the operands")
    return terms, result


def _labels(text: str, unnamed: int) -> Labels:
    before, dots, after = text.partition("...")
    return [*before, *map(str, range(unnamed if dots else 0, 0, -1)), *after]


def _spread(x: Tensor, have: Labels, wanted: Labels) -> Tensor:
    ordered = x.permute([have.index(label) for label in wanted if label in have])
    return ordered[tuple(slice(None) if label in have else None for label in wanted)]


def _summed(x: Tensor, have: Labels, kept: set[str]) -> tuple[Tensor, Labels]:
    gone = [k for k, label in enumerate(have) if label not in kept]
    return x.sum(gone, x.dtype), [label for label in have if label in kept]

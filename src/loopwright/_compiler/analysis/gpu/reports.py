"""Counterexamples that name threads."""

from __future__ import annotations

from ...ir.errors import Counterexample
from ..accesses import Access
from ..examples import element_text, pair_example
from ..solver import Model
from ..terms import Lin


def two_threads(a: Access, a_thread: Lin, b: Access, b_thread: Lin, model: Model) -> Counterexample:
    plain = pair_example(a, b, model)
    deeds = [
        f"thread {model(thread)} ({', '.join(f'{name}={value}' for name, value in where.items())}) "
        f"{access.kind.value} {element_text(access.base, access.element, model)}"
        for access, thread, where in zip(
            (a, b), (a_thread, b_thread), plain.iterations, strict=True
        )
    ]
    return plain._replace(text=", and ".join(deeds))

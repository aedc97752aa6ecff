"""Put a solver's model into words."""

from __future__ import annotations

from collections.abc import Sequence

from ..ir.errors import Counterexample
from ..ir.traverse import is_buffer
from .accesses import Access
from .context import Context
from .solver import Model
from .terms import Lin


def iteration_of(ctx: Context, model: Model) -> dict[str, int]:
    values: dict[str, int] = {}
    for now in ctx.loops:
        name = now.variable.name
        while name in values:
            name += "'"
        values[name] = model(now.term)
    return values


def _listed(values: dict[str, int]) -> str:
    return ", ".join(f"{name}={value}" for name, value in values.items())


def _example(ctxs: Sequence[Context], model: Model, text: str) -> Counterexample:
    sizes = {
        param.name.name: bool(value) if param.type.is_bool() else value
        for param in ctxs[0].proc.params
        if not is_buffer(param) and (value := model.values.get(param.name)) is not None
    }
    return Counterexample(sizes, [iteration_of(ctx, model) for ctx in ctxs], text)


def element_text(name: object, idx: Sequence[Lin], model: Model) -> str:
    return f"{name}[{', '.join(str(model(i)) for i in idx)}]" if idx else str(name)


def example_at(ctx: Context, model: Model, what: str) -> Counterexample:
    where = _listed(iteration_of(ctx, model))
    return _example([ctx], model, f"at {where}, {what}" if where else what)


def access_example(access: Access, model: Model, remark: str = "") -> Counterexample:
    return _example([access.ctx], model, _deed(access, model, "this") + remark)


def _deed(access: Access, model: Model, otherwise: str) -> str:
    where = _listed(iteration_of(access.ctx, model))
    who = f"iteration {where}" if where else otherwise
    return f"{who} {access.kind.value} {element_text(access.base, access.element, model)}"


def pair_example(a: Access, b: Access, model: Model) -> Counterexample:
    """`a` runs first."""
    ours, theirs = (_listed(iteration_of(x.ctx, model)) for x in (a, b))
    other = theirs if theirs and theirs != ours else "the other statement"
    text = _deed(a, model, "one statement")
    if list(map(model, a.element)) == list(map(model, b.element)) and a.base is b.base:
        text += f", which {other} {b.kind.value}"
    else:
        text += f", and then {other} {b.kind.value} {element_text(b.base, b.element, model)}"
    return _example([a.ctx, b.ctx], model, text)

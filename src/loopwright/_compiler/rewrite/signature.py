"""The rewrites of a proc's arguments and preconditions, which are methods of `Procedure`."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ..analysis.context import Context
from ..analysis.wellformed import check_signature
from ..frontend.typecheck import Checker
from ..ir import make
from ..ir import nodes as ir
from ..ir.base import Sym
from ..ir.config import Config
from ..ir.errors import ArgumentTypeError, ArgumentValueError
from ..ir.history import Trust
from ..ir.limits import MAX_LITERAL
from ..ir.nodes import ScalarType
from ..ir.traverse import is_buffer, rewrite_expr, substitute, substitute_expr
from .edit import Edit
from .kinds import Argument
from .new_exprs import Fragment
from .obligations import require_layout_unseen
from .primitive import primitive
from .reindex import permuted, reindex
from .sites import scope_at

if TYPE_CHECKING:
    from ..procedure import Procedure


def named_values(proc: ir.Proc, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
    if args and kwargs:
        raise ArgumentValueError("give the values by position or by name, not both ways")
    if len(args) > len(proc.params):
        raise ArgumentTypeError(f"`{proc.name}` has only {len(proc.params)} arguments")
    return {**{p.name.name: v for p, v in zip(proc.params, args, strict=False)}, **kwargs}


def _literal_for(param: ir.Param, value: object) -> ir.Expr:
    if is_buffer(param):
        raise ArgumentTypeError(
            f"`{param.name}` is data; only control arguments are fixed", at=param
        )
    if not isinstance(value, numbers.Integral) or isinstance(value, bool) != param.type.is_bool():
        raise ArgumentTypeError(f"{value!r} is not a `{param.type}`", at=param)
    if not (1 if param.type is ScalarType.Size else -MAX_LITERAL) <= int(value) <= MAX_LITERAL:
        raise ArgumentValueError(f"{value} is out of range for a `{param.type}`", at=param)
    return make.const(value if isinstance(value, bool) else int(value))


def partial_eval(proc: ir.Proc, given: Mapping[str, Any]) -> Edit:
    by_name = {param.name.name: param for param in proc.params}
    values: dict[Sym, ir.Expr | Sym] = {}
    for name, value in given.items():
        if name not in by_name:
            raise ArgumentValueError(f"`{proc.name}` has no argument `{name}`", at=proc)
        values[by_name[name].name] = _literal_for(by_name[name], value)
    edit = Edit.of_proc(
        params=tuple(
            replace(param, shape=tuple(substitute_expr(e, values) for e in param.shape))
            for param in proc.params
            if param.name not in values
        ),
        preds=tuple(substitute_expr(pred, values) for pred in proc.preds),
        body=substitute(proc.body, values),
    )
    check_signature(edit.preview(proc))
    return edit + Edit(trust=Trust.NEW_SIGNATURE)


@primitive
def transpose(proc: Procedure, arg_cursor: Argument) -> Edit:
    root, arg = proc._root, arg_cursor._node
    if len(arg.shape) != 2:
        raise ArgumentValueError(f"`{arg.name}` must have two dimensions", at=arg)

    def swapped(e: ir.Expr) -> ir.Expr:
        return replace(e, dim=1 - e.dim) if isinstance(e, ir.Stride) and e.name is arg.name else e

    edit = Edit.of_proc(
        params=tuple(replace(p, shape=p.shape[::-1]) if p is arg else p for p in root.params),
        preds=tuple(rewrite_expr(pred, swapped) for pred in root.preds),
        body=reindex(root.body, arg.name, lambda use: (arg.name, permuted(use, (1, 0))), swapped),
    )
    if not arg.is_window:
        require_layout_unseen(Context.of(root), root.body, arg.name)
    return edit + Edit(trust=Trust.NEW_SIGNATURE, rechecks_all=True)


def add_assertion(proc: Procedure, assertion: str, configs: Iterable[Config]) -> Edit:
    if not isinstance(configs, Iterable) or not all(isinstance(c, Config) for c in configs):
        raise ArgumentTypeError("`configs` is a list of Configs")
    scope = scope_at(proc.body())
    parsed = Fragment.of(proc, assertion).parse(scope, {c.name(): c for c in configs})
    edit = Edit.of_proc(preds=(*proc._root.preds, Checker(scope).assertion(parsed)))
    check_signature(edit.preview(proc._root))
    return edit

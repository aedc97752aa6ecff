"""The language's operations on nodes, with no promotion."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from loopwright import builder

from ._dtypes import BOOL, DType, is_float
from ._graph import Constant, Map, Node, View, made, underlying, view
from ._views import broadcast_shape, expanded

# Against 1 for an addition: what is better stored than computed again.
DEAR = 8


class Operation(NamedTuple):
    emit: Callable[..., Any]
    cost: int = 1


COMPARISONS = {
    "less": Operation(operator.lt),
    "less_equal": Operation(operator.le),
    "greater": Operation(operator.gt),
    "greater_equal": Operation(operator.ge),
    "equal": Operation(operator.eq),
    "not_equal": Operation(operator.ne),
}

# By the name of numpy's ufunc, where there is one.
OPERATIONS = COMPARISONS | {
    "add": Operation(operator.add),
    "subtract": Operation(operator.sub),
    "multiply": Operation(operator.mul),
    "divide": Operation(operator.truediv, DEAR),
    "remainder": Operation(operator.mod, DEAR),
    "negative": Operation(operator.neg),
    "absolute": Operation(abs),
    "minimum": Operation(builder.minimum),
    "maximum": Operation(builder.maximum),
    "bitwise_and": Operation(operator.and_),
    "bitwise_or": Operation(operator.or_),
    "bitwise_xor": Operation(operator.xor),
    "invert": Operation(operator.invert),
    "left_shift": Operation(operator.lshift),
    "right_shift": Operation(operator.rshift),
    "power": Operation(operator.pow, DEAR),
    "select": Operation(builder.select),
    "cast": Operation(builder.cast),
    **{name: Operation(getattr(builder, name)) for name in ("floor", "ceil", "trunc")},
    **{
        name: Operation(getattr(builder, name), DEAR)
        for name in ("sqrt", "exp", "exp2", "log", "log2", "sin", "cos", "tanh")
    },
}

_ON_BOOLS = {
    **dict.fromkeys(("add", "maximum"), "bitwise_or"),
    **dict.fromkeys(("multiply", "minimum"), "bitwise_and"),
}


def operation_on(op: str, dtype: DType) -> str:
    return _ON_BOOLS.get(op, op) if dtype == BOOL else op


def constant(value: bool | int | float, dtype: DType) -> Node:
    kind = float if is_float(dtype) else bool if dtype == BOOL else int
    return made(Constant, (), dtype, (), kind(value))


def cast(x: Node, dtype: DType) -> Node:
    if x.dtype == dtype:
        return x
    if isinstance(x, Constant):
        with np.errstate(all="ignore"):
            return constant(np.array(x.value, x.dtype).astype(dtype).item(), dtype)
    if isinstance(x, View) and isinstance(underlying(x), Constant):
        return view(cast(underlying(x), dtype), x.shape, (), x.needs)
    return made(Map, x.shape, dtype, [x], "cast")


def mapped(op: str, *operands: Node) -> Node:
    shape, dtype = broadcast_shape([x.shape for x in operands]), operands[-1].dtype
    parts = [expanded(x, shape) for x in operands]
    return made(Map, shape, BOOL if op in COMPARISONS else dtype, parts, operation_on(op, dtype))

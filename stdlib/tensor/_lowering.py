"""From tensors to one proc."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from loopwright import ArgumentTypeError, ArgumentValueError, Procedure
from loopwright.builder import Buffer, Builder

from ._dtypes import BOOL, language_name
from ._graph import Choice, Counter, Input, Map, Node, Reduction, View, axes, in_order
from ._indices import Index, Symbol, atoms, lowest
from ._planning import materialised
from ._tensor import Tensor
from ._views import listed
from ._writer import Writer

_RESULT_NAMES = {"add": "total", "multiply": "product", "maximum": "largest", "minimum": "least"}


def lower(
    outputs: Tensor | Sequence[Tensor] | Mapping[str, Tensor],
    inputs: Sequence[Tensor] | None = None,
    name: str = "kernel",
) -> Procedure:
    """A proc whose arguments are the sizes, then the inputs, then the outputs.

    The inputs default to those that the outputs use, in the order in which they were made.
    """
    results = named_outputs(outputs)
    used = inputs_of(results.values())
    given = used if inputs is None else list(map(_input, listed(inputs)))
    for node in used:
        if node.array is not None:
            hint = "declare it with `tensor.input`, or use `tensor.jit`"
            raise ArgumentValueError("the outputs use a numpy array", hint=hint)
        if node not in given:
            raise ArgumentValueError(f"the outputs use `{node.name}`, which is not among `inputs`")
    names = [
        *(node.name for node in given),
        *(size.name for size in _sizes(in_order([*given, *results.values()]))),
    ]
    names += list(results) if isinstance(outputs, Mapping) else []
    if repeated := next((each for each in names if names.count(each) > 1), None):
        raise ArgumentValueError(f"two arguments are named `{repeated}`")
    return lowered(name, given, results)


def named_outputs(outputs: Any) -> dict[str, Node]:
    if isinstance(outputs, list | tuple):
        outputs = {f"out{k}": output for k, output in enumerate(outputs)}
    named = outputs if isinstance(outputs, Mapping) else {"out": outputs}
    if not named or not all(isinstance(output, Tensor) for output in named.values()):
        message = f"the outputs are a tensor, or a tuple or dict of them, not {outputs!r}"
        raise ArgumentTypeError(message)
    return {name: output._node for name, output in named.items()}


def inputs_of(outputs: Iterable[Node]) -> list[Input]:
    return sorted((n for n in in_order(outputs) if isinstance(n, Input)), key=lambda n: n.age)


def _input(x: object) -> Input:
    if not isinstance(x, Tensor) or not isinstance(x._node, Input):
        raise ArgumentTypeError(f"an input comes from `tensor.input`, and {x!r} does not")
    return x._node


def _indices(node: Node) -> tuple[Index, ...]:
    match node:
        case View():
            return (*node.shape, *node.at, *node.needs)
        case Choice():
            return (*node.shape, *node.tests)
        case Counter():
            return (*node.shape, node.value)
    return node.shape


def _sizes(order: Sequence[Node]) -> list[Symbol]:
    found = (atom for node in order for index in _indices(node) for atom in atoms(index))
    return list(dict.fromkeys(atom for atom in found if isinstance(atom, Symbol)))


def _preconditions(order: Sequence[Node]) -> Iterator[Index]:
    """What must be at least 0, without that which another implies."""
    needs = [need for node in order if isinstance(node, View) for need in node.needs]
    needs += [extent - 1 for node in order for extent in node.shape]
    doubtful = [need for need in dict.fromkeys(needs) if lowest(need) < 0]
    for need in list(doubtful):
        if any(other != need and lowest(need - other) >= 0 for other in doubtful):
            doubtful.remove(need)
        else:
            yield need


def _same_elements(node: Node) -> Node:
    """Without a view that only adds or drops axes of one element."""
    if isinstance(node, View) and node.operands[0].operands:
        source = node.operands[0]
        ours = [(i, n) for i, n in zip(axes(node.shape), node.shape, strict=True) if n != 1]
        if ours == [(i, n) for i, n in zip(node.at, source.shape, strict=True) if n != 1]:
            return source
    return node


def argument_shape(node: Node) -> tuple[Index, ...]:
    """A scalar `bool` parameter would be a control value, so it gets one axis."""
    return node.shape or (Index(1),) * (node.dtype == BOOL)


def _stem(node: Node) -> str:
    if isinstance(node, Reduction):
        return "matmul" if node.stored else _RESULT_NAMES.get(node.op, "found")
    return "stage" if isinstance(node, Map) else "joined"


def lowered(name: str, inputs: Sequence[Input], outputs: Mapping[str, Node]) -> Procedure:
    b, order = Builder(name), in_order([*inputs, *outputs.values()])
    writer = Writer(b)

    def argument(stem: str, node: Node) -> Buffer:
        extents = writer.extents(argument_shape(node))
        return b.buffer(writer.fresh(stem), language_name(node.dtype), extents)

    for size in _sizes(order):
        writer.values[size] = b.size(writer.fresh(size.name))
    for given in inputs:
        writer.buffers[given] = argument(given.name, given)
    targets = [(_same_elements(node), argument(stem, node)) for stem, node in outputs.items()]
    for need in _preconditions(order):
        b.require(writer.at_least_zero(need))

    roots = [node for node, _ in targets]
    order = in_order(roots)
    stored = materialised(order, roots)
    for node in filter(stored.__contains__, order):
        buffers = [buffer for root, buffer in targets if root is node]
        if not buffers:
            extents = writer.extents(tuple(n for n in node.shape if n != 1))
            buffers = [b.alloc(writer.fresh(_stem(node)), language_name(node.dtype), extents)]
        for buffer in buffers:
            writer.nest(node, buffer)
            if node.operands:
                writer.buffers.setdefault(node, buffer)
    return b.finish()

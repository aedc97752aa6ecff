"""`@jit`: trace a function of arrays, then lower, schedule, build and run it."""

from __future__ import annotations

import functools
import inspect
import keyword
import re
import types
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, overload

import numpy as np

from loopwright import ArgumentTypeError, Procedure, build

from .._auto import auto_schedule
from . import _creation
from ._collapsing import collapsed
from ._dtypes import BOOL, FLOAT64
from ._graph import Node
from ._indices import constant_part
from ._lowering import argument_shape, inputs_of, lowered, named_outputs
from ._tensor import Tensor, as_tensor

Schedule = Callable[[Procedure], Procedure]

_GPU_MACHINES = {"cuda": "cuda", "cuda-emulator": "cuda", "vulkan": "vulkan"}


class _Trace(NamedTuple):
    algorithm: Procedure
    captured: list[Any]  # the arrays that follow the function's own arguments
    declared: list[Node]  # the proc's arguments, whose axes may have been merged
    inputs: Sequence[Node]
    outputs: list[Node]
    pack: Callable[[list[Any]], Any]


class _Compiled(NamedTuple):
    proc: Procedure
    run: Callable[[list[Any]], Any]


def _identifier(text: object, default: str) -> str:
    name = re.sub(r"\W", "", str(text), flags=re.ASCII)
    return name if name.isidentifier() and not keyword.iskeyword(name) else default


def _split(values: Iterable[Any]) -> tuple[list[Any], list[Hashable]]:
    """What the kernel is passed, and for each value what its kernel depends on."""
    data: list[Any] = []
    key: list[Hashable] = []
    for x in values:
        if type(x) is float:
            data.append(x)
            key.append(float)
        elif type(x) is np.ndarray or hasattr(x, "__array__"):
            array = np.asarray(x)
            flags, dtype, shape = array.flags, array.dtype, array.shape
            if not (flags.c_contiguous and flags.aligned and dtype.isnative):
                dtype = dtype.newbyteorder("=")
                array = array.astype(dtype, order="C")
            data.append(array if shape or dtype != BOOL else array[None])
            key.append((dtype, shape))
        else:
            key.append(_static(x))
    return data, key


def _static(x: Any) -> Hashable:
    # With the types, since 1 == 1.0 == True.
    if isinstance(x, tuple):
        return (tuple, *map(_static, x))
    if not isinstance(x, Hashable):
        raise ArgumentTypeError(
            f"the arguments are arrays, numbers and hashable values, not a {type(x).__name__}",
            hint="pass each array by itself, and make a list of numbers an array or a tuple",
        )
    return frozenset([(type(x), x)])


def _packer(result: Any) -> Callable[[list[Any]], Any]:
    if isinstance(result, Mapping):
        return lambda arrays: dict(zip(result, arrays, strict=True))
    if isinstance(result, tuple):
        return getattr(result, "_make", tuple)
    return list if isinstance(result, list) else lambda arrays: arrays[0]


def _extents(node: Node) -> tuple[int, ...]:
    return tuple(map(constant_part, argument_shape(node)))


def _reshaping(kernel: Callable[..., None], shapes: list[tuple[int, ...]]) -> Callable[..., None]:
    return lambda *args: kernel(*map(np.reshape, args, shapes))


class Jitted:
    """A function of arrays that runs as one kernel, which is made for each dtype and shape."""

    def __init__(self, function: Callable[..., Any], schedule: Schedule, target: str) -> None:
        functools.update_wrapper(self, function)
        self._function, self._schedule, self._target = function, schedule, target
        self._cache: dict[Hashable, _Compiled] = {}
        self._latest: _Compiled | None = None

    def __get__(self, instance: object, owner: object = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        values = (*args, *kwargs.values()) if kwargs else args
        if Tensor in map(type, values):
            return self._function(*args, **kwargs)
        data, parts = _split(values)
        key = (*parts, *kwargs)
        if (compiled := self._cache.get(key)) is None:
            compiled = self._cache[key] = self._compile(self._trace(args, kwargs))
        self._latest = compiled
        return compiled.run(data)

    @property
    def proc(self) -> Procedure:
        """The scheduled proc that the latest call ran."""
        if self._latest is None:
            hint = "call it first, or ask for `algorithm(*arrays)`"
            raise ArgumentTypeError("the proc depends on the arguments' shapes", hint=hint)
        return self._latest.proc

    def algorithm(self, *args: Any, **kwargs: Any) -> Procedure:
        """The proc for arguments like these, before it is scheduled."""
        return self._trace(args, kwargs).algorithm

    def _names(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[str]:
        signature = inspect.signature(self._function)
        try:
            signature.bind(*args, **kwargs)
        except TypeError as problem:
            raise ArgumentTypeError(f"`{self._function.__qualname__}`: {problem}") from None
        given = list(signature.parameters)
        return [given[min(k, len(given) - 1)] for k in range(len(args))] + list(kwargs)

    def _trace(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> _Trace:
        def stand_in(name: str, x: Any) -> Any:
            data, _ = _split([x])
            if not data:
                return x
            if type(x) is float:
                return Tensor(_creation.input(_identifier(name, "x"), (), FLOAT64)._node, True)
            return _creation.input(_identifier(name, "x"), tuple(np.shape(x)), data[0].dtype)

        values = list(map(stand_in, self._names(args, kwargs), (*args, *kwargs.values())))
        keywords = dict(zip(kwargs, values[len(args) :], strict=True))
        result = self._function(*values[: len(args)], **keywords)
        if result is None:
            raise ArgumentTypeError("a jitted function must return its results")
        if isinstance(result, Mapping | tuple | list):
            parts = result.values() if isinstance(result, Mapping) else result
            outputs = named_outputs(list(map(as_tensor, parts)))
        else:
            outputs = named_outputs(as_tensor(result))
        own = inputs_of(x._node for x in values if isinstance(x, Tensor))
        others = [node for node in inputs_of(outputs.values()) if node not in own]
        if stray := next((node for node in others if node.array is None), None):
            raise ArgumentTypeError(f"the results use `{stray.name}`, which is not an argument")
        name = _identifier(getattr(self._function, "__name__", ""), "kernel")
        inputs, results = collapsed(own + others, outputs)
        return _Trace(
            lowered(name, inputs, results),
            [node.array for node in others],
            [*inputs, *results.values()],
            own + others,
            list(outputs.values()),
            _packer(result),
        )

    def _compile(self, trace: _Trace) -> _Compiled:
        proc = self._schedule(trace.algorithm)
        kernel: Callable[..., None] = build(proc, self._target)
        captured, pack = trace.captured, trace.pack
        blanks = [(_extents(node), node.dtype) for node in trace.outputs]
        declared = list(map(_extents, trace.declared))
        if declared != list(map(_extents, (*trace.inputs, *trace.outputs))):
            kernel = _reshaping(kernel, declared)
        scalars = [k for k, node in enumerate(trace.outputs) if not node.shape]

        def run(data: list[Any]) -> Any:
            results = [np.empty(shape, dtype) for shape, dtype in blanks]
            kernel(*data, *captured, *results)
            for k in scalars:
                results[k] = results[k].flat[0]
            return pack(results)

        return _Compiled(proc, run)


@overload
def jit(function: Callable[..., Any], /, **options: Any) -> Jitted: ...
@overload
def jit(**options: Any) -> Callable[[Callable[..., Any]], Jitted]: ...
def jit(
    function: Callable[..., Any] | None = None,
    /,
    *,
    machine: Any = None,
    schedule: Schedule | None = None,
    target: str = "c",
    **options: Any,
) -> Any:
    """Compile a function of numpy arrays into one kernel, which returns new arrays.

    Its proc is scheduled by `auto_schedule(p, machine, **options)`, or else by `schedule(p)`.
    """
    if not all(given is None or callable(given) for given in (function, schedule)):
        raise ArgumentTypeError("`jit` goes on a function, and `schedule` is a function of a proc")
    if schedule and (machine or options):
        raise ArgumentTypeError("`schedule` replaces `auto_schedule`, so it takes no other options")
    machine = machine or (_GPU_MACHINES.get(target) if isinstance(target, str) else None)
    chosen = schedule or functools.partial(auto_schedule, machine=machine, **options)
    decorate = functools.partial(Jitted, schedule=chosen, target=target)
    return decorate if function is None else decorate(function)

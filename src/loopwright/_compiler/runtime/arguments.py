"""Check a call from Python against a proc's signature. Every message about one comes from here.

caller.c and entry.py repeat the easy cases of these checks in C, and defer to them otherwise.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..analysis.effects import written_params
from ..ir import nodes as ir
from ..ir.base import Sym, cached_on_node
from ..ir.errors import ArgumentTypeError, ArgumentValueError
from ..ir.nodes import BinaryOp, ScalarType
from ..ir.printer import describe
from ..ir.traverse import expr_syms, is_buffer, subexprs
from .arithmetic import constant, dtype_of
from .dlpack import host_view, is_foreign
from .evaluation import CONFIGS, ConfigState, Env, compile_expr
from .overlap import may_overlap, may_overlap_itself
from .sizes import Extent, solve_sizes
from .storage import dense_strides

INDEX_LIMIT = 2**63 - 1


class Array(NamedTuple):
    """A checked buffer argument. A scalar is a 0-d array; strides count elements."""

    data: NDArray[Any]
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    is_written: bool


class BoundCall(NamedTuple):
    values: dict[Sym, int]
    arrays: dict[Sym, Array]


class Signature:
    """What a proc, with its precisions resolved, demands of a call."""

    def __init__(self, proc: ir.Proc, size_limit: int = INDEX_LIMIT) -> None:
        self.proc = proc
        self.size_limit = size_limit
        self.written = written_params(proc)
        self.sizes = [p for p in proc.params if p.type is ScalarType.Size]
        self.others = [p for p in proc.params if p.type is not ScalarType.Size]
        self.buffers = [p for p in proc.params if is_buffer(p)]
        self.solutions = solve_sizes(proc)
        self.unsolved = [p for p in self.sizes if all(s.size is not p.name for s in self.solutions)]
        self.pins = list(stride_pins(proc))
        self.alignments = {p.name: max(p.type.bits // 8, p.mem.alignment) for p in self.buffers}
        self._extents = {p: [compile_expr(e) for e in p.shape] for p in self.buffers}
        self._preds = [(pred, compile_expr(pred)) for pred in proc.preds]

    def bind(self, args: Sequence[object], configs: ConfigState | None = None) -> BoundCall:
        given = self.match(args)
        values = {p.name: self._control(p, v) for p, v in given.items() if not is_buffer(p)}
        arrays = {p.name: self._array(p, given[p]) for p in self.buffers}
        env: Env = {**values, **arrays, CONFIGS: ConfigState() if configs is None else configs}
        is_inferred = len(given) < len(self.proc.params)
        if is_inferred:
            self._infer_sizes(env)
            values.update((p.name, env[p.name]) for p in self.sizes)
        for p in self.buffers:
            self._check_shape(p, env, is_inferred)
        for stride, value in self.pins:
            array = arrays[stride.name]
            if array.shape[stride.dim] == 1:
                strides = list(array.strides)
                strides[stride.dim] = compile_expr(value)(env)
                env[stride.name] = arrays[stride.name] = array._replace(strides=tuple(strides))
        self._check_overlap(arrays)
        self._check_assertions(env)
        return BoundCall(values, arrays)

    def _subject(self, p: ir.Param) -> str:
        return f"argument `{p.name}` of `{self.proc.name}`"

    def match(self, args: Sequence[object]) -> dict[ir.Param, object]:
        for params in (self.proc.params, self.others):
            if len(args) == len(params):
                return dict(zip(params, args, strict=True))
        expected = _counted(self.proc.params)
        if self.sizes:
            expected += f", or {_counted(self.others)} without the sizes"
        raise ArgumentTypeError(
            f"`{self.proc.name}` takes {expected}, but was given {len(args)}", at=self.proc.span
        )

    def _control(self, p: ir.Param, value: Any) -> int:
        if isinstance(value, bool | np.bool_):
            if p.type.is_bool():
                return bool(value)
        elif not p.type.is_bool():
            try:
                number = operator.index(value)
            except TypeError:
                pass
            else:
                self._check_range(p, number)
                return number
        expected = "a bool" if p.type.is_bool() else "an integer"
        raise ArgumentTypeError(f"{self._subject(p)} must be {expected}, not {_kind(value)}", at=p)

    def _check_range(self, p: ir.Param, value: int, origin: str = "") -> None:
        if p.type is ScalarType.Size and value < 1:
            expected = "positive"
        elif abs(value) > self.size_limit:
            expected = f"at most {self.size_limit} in magnitude, so that no index overflows"
        else:
            return
        raise ArgumentValueError(
            f"{self._subject(p)} must be {expected}, but is {_shown(value)}{origin}", at=p
        )

    def _array(self, p: ir.Param, value: Any) -> Array:
        is_written = p.name in self.written
        data = self._as_ndarray(p, value, is_written)
        if data.dtype != (dtype := dtype_of(p.type)):
            order = "" if data.dtype.isnative else ", in the other byte order"
            raise ArgumentTypeError(
                f"{self._subject(p)} must have dtype {dtype}, not {data.dtype}{order}",
                at=p,
                hint=f"arrays are never converted: make it with dtype={dtype}, or use `astype`",
            )
        if not p.shape and data.size == 1:
            data = data.reshape(())
        elif data.ndim != len(p.shape):
            expected = f"{len(p.shape)}-dimensional" if p.shape else "one element"
            raise ArgumentValueError(
                f"{self._subject(p)} must be {expected}, but has shape {data.shape}",
                at=p,
                hint=_packing_hint(p),
            )
        if is_written and not data.flags.writeable:
            raise ArgumentValueError(
                f"{self._subject(p)} is written, but is read-only",
                at=p,
                hint="pass a copy that numpy makes; no JAX array can be written",
            )
        return Array(data, data.shape, self._strides(p, data), is_written)

    def _as_ndarray(self, p: ir.Param, value: Any, is_written: bool) -> NDArray[Any]:
        if isinstance(value, np.ndarray):
            return np.asarray(value)
        if not isinstance(value, int | float | np.generic):
            if is_foreign(value):
                try:
                    return host_view(value)
                except BufferError as why:
                    raise ArgumentValueError(f"{self._subject(p)} {why}", at=p) from None
            try:
                return np.asarray(memoryview(value))
            except (TypeError, ValueError, NotImplementedError, BufferError):
                pass
        elif not p.shape and not is_written:
            return self._number(p, value)
        dtype = dtype_of(p.type)
        if not p.shape and is_written:
            raise ArgumentTypeError(
                f"{self._subject(p)} is written, so it must be an array, not {_kind(value)}",
                at=p,
                hint=f"pass `numpy.zeros((), '{dtype}')`, and read the result from it",
            )
        expected = "a numpy array" if p.shape else "a number or an array"
        raise ArgumentTypeError(
            f"{self._subject(p)} must be {expected} of {dtype}, not {_kind(value)}", at=p
        )

    def _number(self, p: ir.Param, value: Any) -> NDArray[Any]:
        dtype, is_integer = dtype_of(p.type), isinstance(value, int | np.integer)
        is_real = isinstance(value, float | np.floating) or type(value).__name__ == "bfloat16"
        if isinstance(value, bool | np.timedelta64) or not (
            is_integer or (is_real and p.type.is_float())
        ):
            expected = "a real number" if p.type.is_float() else "an integer"
            raise ArgumentTypeError(
                f"{self._subject(p)} must be {expected}, not {_kind(value)}", at=p
            )
        if p.type.is_integer() and not p.type.limits()[0] <= int(value) <= p.type.limits()[1]:
            raise ArgumentValueError(
                f"{self._subject(p)} must fit in {p.type}, but is {_shown(int(value))}", at=p
            )
        with np.errstate(all="ignore"):
            return np.array(constant(value, p.type), dtype)

    def _strides(self, p: ir.Param, data: NDArray[Any]) -> tuple[int, ...]:
        """numpy's stride for an axis of one element is arbitrary, so the dense one stands in."""
        if not p.is_window and not data.flags.c_contiguous:
            raise ArgumentValueError(
                f"{self._subject(p)} must be C-contiguous, but has shape {data.shape} "
                f"and strides {data.strides} in bytes",
                at=p,
                hint=f"declare a window, `{p.name}: [{p.type}][...]`, or use `ascontiguousarray`",
            )
        alignment, size = self.alignments[p.name], data.itemsize
        is_aligned = data.flags.aligned if alignment == size else not address_of(data) % alignment
        if is_aligned and data.flags.c_contiguous:
            return dense_strides(data.shape)
        axes = list(zip(data.shape, data.strides, dense_strides(data.shape), strict=True))
        if data.size and (not is_aligned or any(n > 1 and step % size for n, step, _ in axes)):
            raise ArgumentValueError(
                f"{self._subject(p)} must be aligned to {alignment} bytes, but starts at "
                f"{address_of(data):#x} with strides {data.strides} in bytes",
                at=p,
            )
        return tuple(dense if n == 1 else step // size for n, step, dense in axes)

    def _infer_sizes(self, env: Env) -> None:
        if unsolved := self.unsolved:
            raise ArgumentTypeError(
                f"{self._subject(unsolved[0])} cannot be inferred from the arrays' shapes",
                at=unsolved[0],
                hint=f"pass all {_counted(self.proc.params)}",
            )
        for solution in self.solutions:
            size, terms, _ = solution
            env[size] = solution.value(env)
            if 1 <= env[size] <= self.size_limit:
                continue
            sources = dict.fromkeys(t.name for _, t in terms if isinstance(t, Extent))
            shapes = " and ".join(f"`{name}` has shape {env[name].shape}" for name in sources)
            param = next(p for p in self.sizes if p.name is size)
            self._check_range(param, env[size], f", since {shapes}")

    def _check_shape(self, p: ir.Param, env: Env, is_inferred: bool) -> None:
        expected = tuple([extent(env) for extent in self._extents[p]])
        if env[p.name].shape != expected:
            origin = ", inferred from the shapes" if is_inferred and expr_syms(*p.shape) else ""
            raise ArgumentValueError(
                f"{self._subject(p)} must have shape {expected}, "
                f"not {env[p.name].shape}{_values_in(p.shape, env, origin)}",
                at=p,
                hint=_packing_hint(p),
            )

    def _check_overlap(self, arrays: Mapping[Sym, Array]) -> None:
        for p in self.buffers:
            if p.name not in self.written:
                continue
            data = arrays[p.name].data
            if may_overlap_itself(data):
                raise ArgumentValueError(
                    f"{self._subject(p)} is written, but its elements overlap one another: it "
                    f"has shape {data.shape} and strides {data.strides} in bytes",
                    at=p,
                )
            for other in self.buffers:
                if other is not p and may_overlap(data, arrays[other.name].data):
                    raise ArgumentValueError(
                        f"{self._subject(p)} is written, but overlaps argument `{other.name}`",
                        at=(p, other),
                        hint="pass a copy of one of them",
                    )

    def _check_assertions(self, env: Env) -> None:
        for pred, holds in self._preds:
            if not holds(env):
                raise ArgumentValueError(
                    f"`{self.proc.name}` asserts `{describe(pred)}`, "
                    f"which does not hold{_values_in([pred], env)}",
                    at=pred,
                )


@cached_on_node
def signature_of(proc: ir.Proc) -> Signature:
    return Signature(proc)


def address_of(array: NDArray[Any]) -> int:
    return int(array.__array_interface__["data"][0])


def stride_pins(proc: ir.Proc) -> Iterator[tuple[ir.Stride, ir.Expr]]:
    """The strides that assertions fix. An axis of one element has whichever they ask for."""
    windows = {p.name for p in proc.params if p.is_window}
    pending, pins = list(proc.preds), []
    for pred in pending:
        if isinstance(pred, ir.Binary) and pred.op is BinaryOp.And:
            pending += (pred.lhs, pred.rhs)
        elif isinstance(pred, ir.Binary) and pred.op is BinaryOp.Eq:
            for side, other in ((pred.lhs, pred.rhs), (pred.rhs, pred.lhs)):
                if isinstance(side, ir.Stride) and side.name in windows:
                    pins.append((side, other))
    # One that is fixed outright must not then follow another stride.
    outright = [(side, other) for side, other in pins if not isinstance(other, ir.Stride)]
    fixed = {(side.name, side.dim) for side, _ in outright}
    yield from outright
    yield from (pin for pin in pins if (pin[0].name, pin[0].dim) not in fixed)


def _values_in(exprs: Sequence[ir.Expr], env: Env, origin: str = "") -> str:
    leaves = (e for e in subexprs(exprs) if isinstance(e, ir.Var | ir.Stride | ir.ReadConfig))
    values = ", ".join(dict.fromkeys(f"{describe(e)} = {compile_expr(e)(env)}" for e in leaves))
    return f" (with {values}{origin})" if values else ""


def _packing_hint(p: ir.Param) -> str | None:
    if not p.mem.tiling:
        return None
    return (
        f"it is in tiles: C takes `{p.mem.name()}.tiling.pack(array)`, "
        "and a device that copies its arguments may take the plain array"
    )


def _counted(params: Sequence[ir.Param]) -> str:
    names = ", ".join(p.name.name for p in params)
    return f"{len(params)} argument{'' if len(params) == 1 else 's'} ({names})"


def _kind(value: object) -> str:
    return type(value).__name__


def _shown(value: int) -> str:
    return str(value) if value.bit_length() < 200 else f"a number of {value.bit_length()} bits"

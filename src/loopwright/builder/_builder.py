"""`Builder`: a proc's parameters and statements, one call each."""

from __future__ import annotations

import importlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from typing import Any, NoReturn, TypeAlias, TypeVar

from .._compiler.analysis.effects import proc_touched
from .._compiler.ir import nodes as ir
from .._compiler.ir.base import Sym
from .._compiler.ir.config import Config
from .._compiler.ir.errors import ArgumentTypeError, ArgumentValueError, TypeCheckError
from .._compiler.ir.history import root_of
from .._compiler.ir.limits import MAX_THREADS
from .._compiler.ir.memory import DRAM, Memory
from .._compiler.ir.nodes import LoopKind, ScalarType
from .._compiler.ir.spelling import is_name, tidy_doc
from .._compiler.ir.tracebacks import trim_methods_and_operators
from .._compiler.ir.traverse import is_buffer
from .._compiler.procedure import Procedure
from .._compiler.runtime.verification import checked
from ._buffers import Buffer, allocated, loaded
from ._draft import Draft, filled
from ._selection import with_instructions
from ._spans import here
from ._values import Operand, Value, as_type, as_value

Scope: TypeAlias = str | type[Memory]
_T = TypeVar("_T")
Loop: TypeAlias = AbstractContextManager[Value]

_GPU_SCOPES = {"global": "Global", "shared": "Shared", "register": "Registers"}
_BARRIERS = {"block": "barrier", "warp": "warp_barrier"}
_LOOP_NAMES = {LoopKind.Blocks: "block", LoopKind.Warps: "warp", LoopKind.Threads: "thread"}


def _gpu(name: str) -> Any:
    return getattr(importlib.import_module("loopwright.platforms.cuda"), name)


def _memory(scope: object) -> type[Memory]:
    if isinstance(scope, type) and issubclass(scope, Memory):
        return scope
    if not isinstance(scope, str) or scope not in ("host", *_GPU_SCOPES):
        hint = f"the scopes are host, {', '.join(_GPU_SCOPES)}, and any subclass of Memory"
        raise ArgumentValueError(f"{scope!r} is not a scope", hint=hint)
    return DRAM if scope == "host" else _gpu(_GPU_SCOPES[scope])


def _name(name: object) -> str:
    if not isinstance(name, str) or not is_name(name):
        raise ArgumentValueError(f"{name!r} is not a valid name")
    return name


@trim_methods_and_operators
class _Block(AbstractContextManager[_T]):
    """A `with` block whose errors end at the user's line, and that explains itself in a `for`."""

    def __init__(self, block: AbstractContextManager[_T]) -> None:
        self._block = block

    def __enter__(self) -> _T:
        return self._block.__enter__()

    def __exit__(self, *error: Any) -> bool | None:
        return self._block.__exit__(*error)

    def __iter__(self) -> NoReturn:
        hint = "write `with b.seq(n) as i:`"
        raise ArgumentTypeError("a kernel's loop is a block, not a Python loop", hint=hint)


@trim_methods_and_operators
class Builder:
    """Makes one proc. Each call adds a parameter, or a statement to the innermost open block.

    A store of a vector or a tile becomes the first of `instructions` that does just that.
    """

    def __init__(self, name: str, *, doc: str = "", instructions: Iterable[Procedure] = ()) -> None:
        if not isinstance(doc, str) or not isinstance(instructions, Iterable):
            raise ArgumentTypeError("`doc` is a string, and `instructions` a list of procs")
        self._name, self._doc, self._span = _name(name), tidy_doc(doc), here()
        self._instructions = [root_of(each, "Builder") for each in instructions]
        self._draft = Draft()
        self._params: list[ir.Param] = []
        self._preds: list[ir.Expr] = []

    # Parameters

    def size(self, name: str) -> Value:
        """A parameter that is at least 1."""
        return self.param(name, "size")

    def param(self, name: str, type: str | ScalarType) -> Value:
        """A scalar parameter: a `size`, `index`, `stride` or `bool`, or data."""
        return self._param(ir.Param(Sym(_name(name)), as_type(type), (), False, DRAM, here()))

    def buffer(
        self,
        name: str,
        type: str | ScalarType,
        shape: Sequence[Operand] | Operand = (),
        scope: Scope = "host",
        *,
        strided: bool = False,
    ) -> Buffer:
        """A parameter that is an array: dense and row-major, or with `strided` a window."""
        extents, mem = self._shape(shape), _memory(scope)
        is_window = bool(strided and extents)
        param = ir.Param(Sym(_name(name)), as_type(type), extents, is_window, mem, here())
        if not is_buffer(param):
            message = f"a scalar `{param.type}` is a value, not a buffer"
            raise TypeCheckError(message, at=param, hint="declare it with `param`")
        found = self._param(param)
        assert isinstance(found, Buffer)
        return found

    def _param(self, param: ir.Param) -> Value:
        self._draft.require_open()
        if any(other.name.name == param.name.name for other in self._params):
            raise ArgumentValueError(f"two arguments are named `{param.name}`", at=param)
        self._params.append(self._draft.checker().param(param))
        decl = self._draft.declare(self._params[-1])
        if decl.is_buffer:
            return Buffer(self._draft, decl)
        return Value(ir.Var(param.name, param.type), self._draft)

    def _shape(self, shape: object) -> tuple[ir.Expr, ...]:
        return tuple(map(self._draft.scalar, shape if isinstance(shape, list | tuple) else [shape]))

    def require(self, cond: Operand) -> None:
        """A precondition on the parameters: the language's `assert`."""
        self._draft.require_open()
        if self._draft.depth:
            raise TypeCheckError("a precondition stands outside all blocks", at=here())
        self._preds.append(self._draft.checker().assertion(self._draft.scalar(cond)))

    # Buffers

    def alloc(
        self,
        name: str,
        type: str | ScalarType,
        shape: Sequence[Operand] | Operand = (),
        scope: Scope = "host",
    ) -> Buffer:
        """An uninitialised buffer that lives to the end of the open block."""
        extents = self._shape(shape)
        return allocated(self._draft, _name(name), as_type(type), extents, _memory(scope))

    def load(self, value: Operand, name: str = "t", scope: Scope = "host") -> Buffer:
        """Compute a scalar, a vector or a tile now, into a new buffer."""
        return loaded(self._draft, as_value(value), _name(name), _memory(scope))

    def store(self, place: Buffer, value: Operand) -> None:
        """`place[...] = value`."""
        self._own(place)._store(value)

    def window(self, place: Buffer, name: str = "w") -> Buffer:
        """Give a window a name in the proc. Its subscripts are evaluated now."""
        window = self._own(place)[...]._argument()
        if not isinstance(window, ir.Window):
            raise TypeCheckError("a window has at least one slice", at=here())
        sym = Sym(_name(name))
        self._draft.emit(ir.WindowStmt(sym, window, here()))
        return Buffer(self._draft, self._draft.scope[sym])

    def _own(self, place: object) -> Buffer:
        if not isinstance(place, Buffer) or place._owner is not self._draft:
            raise ArgumentTypeError(f"expected a buffer of `{self._name}`, not {place!r}")
        return place

    # Control

    def seq(self, lo: Operand, hi: Operand | None = None, *, name: str | None = None) -> Loop:
        """`with b.seq(n) as i:` is a loop over `range(n)`; `b.seq(lo, hi)` starts at `lo`."""
        return self._loop(LoopKind.Seq, lo, hi, name)

    def par(
        self,
        lo: Operand,
        hi: Operand | None = None,
        *,
        name: str | None = None,
        threads: int | None = None,
    ) -> Loop:
        """A loop on the CPU's threads: all of them, or a team of `threads`."""
        if threads is not None and (type(threads) is not int or not 1 <= threads <= MAX_THREADS):
            raise ArgumentValueError(
                f"`threads` is an int from 1 to {MAX_THREADS}, not {threads!r}"
            )
        return self._loop(LoopKind.Par, lo, hi, name, threads)

    def blocks(self, count: Operand, *, name: str | None = None) -> Loop:
        """A loop over a GPU's blocks. Its variable is the block index."""
        return self._loop(LoopKind.Blocks, 0, count, name)

    def warps(self, count: Operand, *, name: str | None = None) -> Loop:
        """A loop over the warps of a block."""
        return self._loop(LoopKind.Warps, 0, count, name)

    def threads(self, count: Operand, *, name: str | None = None) -> Loop:
        """A loop over the threads of a block, or of a warp."""
        return self._loop(LoopKind.Threads, 0, count, name)

    def _loop(self, *heading: Any) -> Loop:
        return _Block(self._opened_loop(*heading))

    @contextmanager
    def _opened_loop(
        self,
        kind: LoopKind,
        lo: Operand,
        hi: Operand | None,
        name: str | None,
        threads: int | None = None,
    ) -> Iterator[Value]:
        if name is None:
            taken = {sym.name for sym in self._draft.scope}
            name = _LOOP_NAMES.get(kind) or next((n for n in "ijkl" if n not in taken), "i")
        start, end = map(self._draft.scalar, (0, lo) if hi is None else (lo, hi))
        with self._draft.loop(_name(name), start, end, kind, threads) as var:
            yield Value(var, self._draft)

    def if_(self, cond: Operand) -> AbstractContextManager[None]:
        """`with b.if_(cond):`"""
        return _Block(self._opened_if(cond))

    def else_(self) -> AbstractContextManager[None]:
        """`with b.else_():`, directly after an `if_` block."""
        return _Block(self._opened_else())

    @contextmanager
    def _opened_if(self, cond: Operand) -> Iterator[None]:
        span, test = here(), self._draft.checker().condition(self._draft.scalar(cond))
        with self._draft.branch() as body:
            yield
        self._draft.stmts.append(ir.If(test, filled(body, span), (), span))

    @contextmanager
    def _opened_else(self) -> Iterator[None]:
        stmts = self._draft.stmts
        if not stmts or not isinstance(branch := stmts[-1], ir.If) or branch.orelse:
            raise ArgumentValueError("`else_` must come directly after an `if_` block")
        with self._draft.branch(is_else=True) as body:
            yield
        stmts[-1] = replace(branch, orelse=filled(body, branch.span))

    # Calls and configs

    def call(self, callee: Procedure, *args: Operand) -> None:
        """Call a proc or an instruction. A scalar that it only reads may be any value."""
        root = root_of(callee, "call")
        if len(args) != len(root.params):
            message = f"`{root.name}` takes {len(root.params)} arguments, not {len(args)}"
            raise TypeCheckError(message, at=here())
        written = proc_touched(root).written
        exprs, changed = [], []
        for param, arg in zip(root.params, args, strict=True):
            is_named = isinstance(arg, Buffer) and not arg._subscripts
            if is_buffer(param) and not (param.shape or is_named or param.name in written):
                scalar = allocated(self._draft, param.name.name, param.type, (), DRAM)
                scalar._store(arg)
                arg = scalar
            if is_buffer(param) and isinstance(arg, Buffer):
                exprs.append(arg._argument())
                changed += [arg._decl.base] * (param.name in written)
            else:
                exprs.append(self._draft.scalar(arg))
        self._draft.emit(ir.Call(root, tuple(exprs), here()))
        for name in (*changed, *written):
            self._draft.wrote(name)

    def barrier(self, group: str = "block") -> None:
        """Wait for all the threads of the block, or of the `"warp"`."""
        if not isinstance(group, str) or group not in _BARRIERS:
            raise ArgumentValueError(f'a barrier is for a "block" or a "warp", not {group!r}')
        self.call(_gpu(_BARRIERS[group]))

    def read_config(self, config: Config, field: str) -> Value:
        """`config.field`"""
        symbol = _config(config).symbol(field)
        expr = ir.ReadConfig(config, field, symbol.type, here())
        return Value(expr, self._draft, reads={symbol: self._draft.now()})

    def write_config(self, config: Config, field: str, value: Operand) -> None:
        """`config.field = value`"""
        symbol = _config(config).symbol(field)
        self._draft.emit(ir.WriteConfig(config, field, self._draft.scalar(value), here()))
        self._draft.wrote(symbol)

    def finish(self) -> Procedure:
        """The proc, after the checks that `@proc` makes."""
        draft = self._draft
        if draft.depth:
            raise ArgumentValueError("`finish` is called inside a `with` block of this builder")
        body, params, preds = filled(draft.stmts, self._span), self._params, self._preds
        root = ir.Proc(
            self._name, tuple(params), tuple(preds), body, None, self._doc, None, self._span
        )
        result = with_instructions(Procedure(checked(root)), draft.nests, self._instructions)
        draft.is_finished = True
        return result


def _config(config: object) -> Config:
    if not isinstance(config, Config):
        raise ArgumentTypeError(f"expected a Config, not a {type(config).__name__}")
    return config

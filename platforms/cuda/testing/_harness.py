"""A kernel that takes an instruction's operands in global memory, and runs it once on them."""

from __future__ import annotations

import ast
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from loopwright import DRAM, ArgumentValueError, Memory, Procedure, parse_proc
from loopwright.gpu import WARP_SIZE, Group, Space, Traits
from loopwright.ir import Const, Param, Stride, subexprs

from ... import cuda
from ..._definitions import indented, loops
from ._transfers import FRAGMENTS, WMMA_OPERANDS, transfer

# After each row, so that rows keep any alignment that an instruction may ask for.
_ROW_GAP_BYTES = 32
_MEMORIES: Sequence[type[Memory]] = (
    *(cuda.Global, cuda.Shared, cuda.Registers, cuda.SwizzledShared),
    *FRAGMENTS,
)


class Operand(NamedTuple):
    """`storage` is the shape of the harness's parameter, of which the operand is a corner."""

    param: Param
    memory: type[Memory]
    shape: tuple[int, ...]
    storage: tuple[int, ...]

    @property
    def strides(self) -> tuple[int, ...]:
        return tuple(math.prod(self.storage[axis + 1 :]) for axis in range(len(self.shape)))

    def stored(self, *index: str) -> str:
        spare = ["0"] * (len(self.storage) - len(index))
        return f"{self.param.name}" + (f"[{', '.join([*index, *spare])}]" if self.storage else "")

    def staged(self, *index: str) -> str:
        return f"{self.param.name}_staged" + (f"[{', '.join(index)}]" if index else "")

    def argument(self) -> str:
        if self.memory is not cuda.Global:
            return self.staged()
        if self.shape == self.storage:
            return str(self.param.name)
        return self.stored(*(f"0:{extent}" for extent in self.shape))


class Harness(NamedTuple):
    proc: Procedure
    operands: list[Operand]


def is_control(param: Param) -> bool:
    return param.type.is_control()


def harnesses(instr: Procedure, written: set[str], number: int) -> list[Harness]:
    """One, or two if its operands may be in other memories too. A kernel is its own harness."""
    node = instr.node()
    buffers = [p for p in node.params if not is_control(p)]
    if not node.instr:
        if any(p.is_window or p.mem is not cuda.Global or not p.shape for p in buffers):
            raise ArgumentValueError(f"`{node.name}` must take tensors in Global, or be an instr")
        return [Harness(instr, [Operand(p, p.mem, _shape(p), _shape(p)) for p in buffers])]
    traits = node.instr.traits or Traits()
    choices = [_memories(p, traits) for p in buffers]
    variants = dict.fromkeys(tuple(memories[end] for memories in choices) for end in (0, -1))
    pinned = {e.name for e in subexprs(node.preds) if isinstance(e, Stride)}
    made = []
    for variant, memories in enumerate(variants):
        operands = [
            Operand(
                p,
                memory,
                _shape(p),
                _storage(p, p.name in pinned or p.name.name in traits.alignment),
            )
            for p, memory in zip(buffers, memories, strict=True)
        ]
        name = f"check{number}{'ab'[variant]}_{node.name}"
        made.append(Harness(_Writer(instr, traits, written).proc(name, operands), operands))
    return made


def _shape(param: Param) -> tuple[int, ...]:
    if not all(isinstance(extent, Const) for extent in param.shape):
        raise ArgumentValueError(
            f"`{param.name}` needs a literal shape to be checked",
            at=param,
            hint="check a kernel that calls the instruction at one size",
        )
    return tuple(int(extent.value) for extent in param.shape if isinstance(extent, Const))


def _storage(param: Param, is_contiguous: bool) -> tuple[int, ...]:
    shape = _shape(param)
    if not shape or not param.is_window:
        return shape
    gapped = (*shape[:-1], shape[-1] + 8 * _ROW_GAP_BYTES // param.type.bits)
    return gapped if is_contiguous else (*shape[:-1], shape[-1] + 1, 2)


def _memories(param: Param, traits: Traits) -> list[type[Memory]]:
    if param.mem is DRAM:
        return [cuda.Global, cuda.Registers if traits.group is Group.Thread else cuda.Shared]
    fitting = [memory for memory in _MEMORIES if issubclass(memory, param.mem)]
    shape = _shape(param)
    if len(shape) < 2 or shape[-1] * param.type.bits % 128 or cuda.Global in fitting:
        fitting = [m for m in fitting if m is not cuda.SwizzledShared or m is param.mem]
    if not fitting and param.mem.space is Space.Fragment:
        raise ArgumentValueError(f"there is no way to fill and read {param.mem.name()}", at=param)
    return fitting or [param.mem]


class _Writer:
    def __init__(self, instr: Procedure, traits: Traits, written: set[str]) -> None:
        self.instr = instr
        self.traits = traits
        self.written = written
        self.scope: dict[str, Any] = {"subject": instr, "cuda": cuda, "Global": cuda.Global}

    def proc(self, name: str, operands: list[Operand]) -> Procedure:
        params = self.instr.node().params
        declared = [f"{p.name}: {p.type}" for p in params if is_control(p)]
        declared += [
            f"{o.param.name}: {o.param.type}{list(o.storage) or ''} @ Global" for o in operands
        ]
        self.scope |= {o.memory.name(): o.memory for o in operands}
        arguments = {o.param.name: o.argument() for o in operands}
        call = f"subject({', '.join(arguments.get(p.name, str(p.name)) for p in params)})"
        kernel = _block("for block_ in blocks(0, 1):", self._kernel(call, operands))
        text = _block(f"def {name}({', '.join(declared)}):", [*self._assertions(), kernel])
        return parse_proc(text, self.scope)

    def _assertions(self) -> list[str]:
        """Those on control arguments. The harness meets those on strides by itself."""
        found = (n for n in ast.walk(ast.parse(str(self.instr))) if isinstance(n, ast.Assert))
        return [text for text in map(ast.unparse, found) if "stride(" not in text]

    def _kernel(self, call: str, operands: list[Operand]) -> list[str]:
        shared = [o for o in operands if o.memory.space is Space.Shared]
        held = [o for o in operands if o.memory.space in (Space.Registers, Space.Fragment)]
        group = self.traits.group
        fence = {Group.Warp: ["cuda.warp_barrier()"]}.get(group, [])
        work = [
            *(line for o in held for line in (_allocation(o), self._move(o, True))),
            *fence,
            call,
            *fence,
            *(self._move(o, False) for o in held if self._is_read_back(o)),
        ]
        if group is not Group.Block:
            work = [_block(f"for one_ in {'warps' if fence else 'threads'}(0, 1):", work)]
        if self.traits.is_async:
            work += ["cuda.cp_async_commit()", "cuda.cp_async_wait(0)"]
        return [
            *(line for o in shared for line in (_allocation(o), self._move(o, True))),
            "cuda.barrier()",
            *work,
            "cuda.barrier()",
            *(self._move(o, False) for o in shared),
        ]

    def _is_read_back(self, operand: Operand) -> bool:
        return operand.memory not in WMMA_OPERANDS or str(operand.param.name) in self.written

    def _move(self, operand: Operand, is_load: bool) -> str:
        extents = {f"i{axis}_": extent for axis, extent in enumerate(operand.shape)}
        if operand.memory.space is Space.Fragment:
            *outer, rows, columns = operand.shape
            mover = transfer(operand.memory, str(operand.param.type), rows, columns, is_load)
            self.scope[mover.name()] = mover
            extents = dict(list(extents.items())[: len(outer)])
            tile = *extents, f"0:{rows}", f"0:{columns}"
            return loops(
                f"{mover.name()}({operand.staged(*tile)}, {operand.stored(*tile)})", **extents
            )
        sides = operand.staged(*extents), operand.stored(*extents)
        statement = " = ".join(sides if is_load else sides[::-1])
        if str(operand.param.name) in self.traits.lane_operands:
            return _block(f"for i0_ in threads(0, {WARP_SIZE}):", [statement])
        if operand.memory.space is Space.Shared:
            return _block("for one_ in threads(0, 1):", [loops(statement, **extents)])
        if self.traits.group is Group.Warp and not is_load:
            # Every lane must have the result, and the first is the likeliest to.
            last = _block(f"if lane_ == {WARP_SIZE - 1}:", [loops(statement, **extents)])
            return _block(f"for lane_ in threads(0, {WARP_SIZE}):", [last])
        return loops(statement, **extents)


def _allocation(operand: Operand) -> str:
    shape = list(operand.shape) or ""
    return f"{operand.staged()}: {operand.param.type}{shape} @ {operand.memory.name()}"


def _block(head: str, lines: Sequence[str]) -> str:
    return head + "\n" + indented("\n".join(lines))

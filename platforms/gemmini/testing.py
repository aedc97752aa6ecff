"""Test an instruction's C against its body, on the model."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from loopwright import ArgumentTypeError, BoundsError, Procedure, ir, parse_proc
from loopwright.memories import GEMM_ACCUM, GEMM_SCRATCH
from loopwright.testing import InstrMismatchError, SampleOperand, sample_calls

from .._definitions import indented, loops
from . import model
from ._instructions import instruction

__all__ = ["check_instr"]

_CALLS = 12
_GAP = 3  # elements between the rows of a window in DRAM
_MOVES = {GEMM_SCRATCH: ("ld_i8", "st_i8"), GEMM_ACCUM: ("ld_acc_i32", "st_acc_i32")}


def check_instr(*instrs: Procedure, seed: int = 0) -> None:
    """As `loopwright.testing.check_instr`: raise `InstrMismatchError` on a difference.

    For an instruction that needs configuring, give a proc that configures and calls it.
    """
    if not instrs:
        raise ArgumentTypeError("`check_instr` takes at least one instruction")
    for instr in instrs:
        calls = sample_calls(instr, seed=seed)
        calls = calls[:: -max(len(calls) // _CALLS, 1)]
        try:
            harness = _Harness(instr, calls, _GAP)
        except BoundsError:  # It asserts a stride that gaps would change.
            harness = _Harness(instr, calls, 0)
        harness.run()


class _Harness:
    """A proc that makes every call in turn, each on arrays of its own."""

    def __init__(
        self, instr: Procedure, calls: list[dict[str, int | SampleOperand]], gap: int
    ) -> None:
        self._instr, self._gap = instr, gap
        self._params: list[str] = []
        self._operands: list[tuple[str, Any, Any]] = []  # a label, the array, and what it should be
        body = [line for call in calls for line in self._call(call)]
        scope: dict[str, Any] = {
            name: instruction(name) for pair in _MOVES.values() for name in pair
        }
        scope |= {"tested": instr, **{memory.name(): memory for memory in _MOVES}}
        heading = f"def check_{instr.name()}({', '.join(self._params)}):\n"
        self._proc = parse_proc(heading + indented("\n".join(body)), scope)

    def run(self) -> None:
        model.build(self._proc)(*(array for _, array, _ in self._operands))
        for label, array, expected in self._operands:
            if not np.array_equal(array, expected, equal_nan=True):
                at = tuple(np.argwhere(array != expected)[0].tolist())
                raise InstrMismatchError(
                    f"the template of `{self._instr.name()}` gives {array[at]} at {list(at)} of "
                    f"{label}, where its body gives {expected[at]}",
                    at=self._instr.node().span,
                )

    def _call(self, call: Mapping[str, int | SampleOperand]) -> list[str]:
        controls = ", ".join(
            f"{k}={v}" for k, v in call.items() if not isinstance(v, SampleOperand)
        )
        before, args, after = [], [], []
        for param in self._instr.node().params:
            value = call[param.name.name]
            if not isinstance(value, SampleOperand):
                args.append(str(bool(value) if param.type.is_bool() else value))
                continue
            label = f"`{param.name}`" + (f" (with {controls})" if controls else "")
            memory = next((m for m in _MOVES if issubclass(param.mem, m)), None)
            if memory is None:
                gap = self._gap if param.is_window else 0
                name = self._array(label, param, value.before, value.after, gap)
                slices = ", ".join(f"0:{n}" for n in value.before.shape)
                args.append(f"{name}[{slices}]" if param.is_window else name)
                continue
            start, end = np.atleast_2d(value.before), np.atleast_2d(value.after)
            name = self._array(label, param, start, end, 0)
            *leading, rows, _ = shape = start.shape
            nest = {f"i{k}": n for k, n in enumerate([*leading, rows])}
            row = f"[{', '.join(nest)}:i{len(leading)} + 1]"
            load, store = _MOVES[memory]
            before.append(f"{name}_local: {param.type}{list(shape)} @ {memory.name()}")
            before.append(loops(f"{load}(1, 16, {name}{row}, {name}_local{row})", **nest))
            after.append(loops(f"{store}(1, 16, {name}_local{row}, {name}{row})", **nest))
            args.append(f"{name}_local" + "[0]" * (value.before.ndim == 1))
        return [*before, f"tested({', '.join(args)})", *after]

    def _array(self, label: str, param: ir.Param, before: Any, after: Any, gap: int) -> str:
        name = f"x{len(self._params)}"
        widths = [(0, 0)] * (before.ndim - 1) + [(0, gap)]
        array, expected = (
            np.pad(values, widths, constant_values=77) if gap else values.copy()
            for values in (before, after)
        )
        self._params.append(f"{name}: {param.type}{list(array.shape) if array.ndim else ''}")
        self._operands.append((label, array, expected))
        return name

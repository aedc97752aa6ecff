"""The target "c-emulator": run a proc for any CPU, on copies of the arrays."""

from __future__ import annotations

import ctypes

import numpy as np

from ...ir import nodes as ir
from ...ir.errors import KernelError
from ..arguments import Array, address_of
from ..c_target import SOURCE, emit_callable
from ..caller import bind_positional, kernel_failure
from ..kernel import Kernel
from .program import Buffer, Call, Program


def build_emulated(proc: ir.Proc) -> Kernel:
    library, signature = emit_callable(proc)
    program = Program(proc, library, [(signature.proc, library.entries[proc])])

    def call(*args: object, **keywords: object) -> None:
        values, arrays = bind_positional(signature, args, keywords)
        buffers = {name: _buffer(a, signature.alignments[name]) for name, a in arrays.items()}
        words: list[int | Buffer] = []
        for p in signature.proc.params:
            array = arrays.get(p.name)
            words += [buffers[p.name], *array.strides, *array.shape] if array else [values[p.name]]
        # Twice, so that each end of every array has been against a guard page.
        results, ending = program.run([Call(0, "end", words), Call(0, "start", words)])
        if len(results) < 2 or any(None in result.buffers for result in results):
            raise KernelError(
                f"`{proc.name}` {ending if len(results) < 2 else 'wrote outside its arrays'}",
                at=proc.span,
                hint="test its instructions with `loopwright.testing.check_instr`",
            )
        if results[0].status:
            raise kernel_failure(proc, results[0].status)
        for (name, array), after in zip(arrays.items(), results[0].buffers, strict=True):
            if array.is_written:
                data = array.data
                data[...] = np.ndarray(
                    data.shape, data.dtype, after, -buffers[name].lead, data.strides
                )

    source_path = program.path.with_name(SOURCE)
    return Kernel(call, name=proc.name, source=library.source, source_path=source_path)


def _buffer(array: Array, alignment: int) -> Buffer:
    """Its memory from its lowest element to its highest, gaps included."""
    data = array.data
    reaches = [stride * (n - 1) for stride, n in zip(data.strides, data.shape, strict=True)]
    lead, length = sum(min(0, r) for r in reaches), sum(map(abs, reaches)) + data.itemsize
    return Buffer(ctypes.string_at(address_of(data) + lead, length), lead, alignment)

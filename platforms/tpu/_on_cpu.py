"""In C, a TPU's instruction is its body."""

from __future__ import annotations

from loopwright import Procedure, ir
from loopwright.primitives import call_eqv, inline
from loopwright.targets import register_lowering

from ._instructions import FEATURE


def _uses_instructions(proc: ir.Proc) -> bool:
    if proc.instr:
        return FEATURE in proc.instr.features
    return any(isinstance(s, ir.Call) and _uses_instructions(s.callee) for s in ir.walk(proc.body))


def _without_instructions(p: Procedure) -> Procedure:
    callees = {s.callee for s in ir.walk(p.node().body) if isinstance(s, ir.Call)}
    names = sorted({callee.name for callee in callees if _uses_instructions(callee)})
    for call in [call for name in names for call in p.find_all(f"{name}(_)")]:
        callee = call.subproc()
        if not callee.is_instr():
            p = call_eqv(p, call, _without_instructions(callee))
        elif _uses_instructions(callee.node()):
            p = inline(p, call)
    return p


register_lowering(_without_instructions)

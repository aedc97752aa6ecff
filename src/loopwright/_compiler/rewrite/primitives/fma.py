"""`use_fma`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...analysis.precision import concrete, converted_type
from ...ir import nodes as ir
from ...ir.errors import SchedulingError
from ...ir.operators import operation
from ...ir.traverse import operands
from ..edit import Edit
from ..kinds import Write
from ..primitive import primitive
from ..sites import context_at, target_type

if TYPE_CHECKING:
    from ...procedure import Procedure


@primitive
def use_fma(proc: Procedure, stmt: Write) -> Edit:
    """Make `x += a * b` on floats into `x = fma(a, b, x)`, which rounds once.

    The result is no longer a reduction, so do this after the steps that reorder it.
    """
    s = stmt._node
    is_sum = isinstance(s, ir.Reduce) and s.op is ir.ReduceOp.Add
    if not is_sum or operation(s.rhs) is not ir.BinaryOp.Mul:
        raise SchedulingError("expected `x += a * b`", at=s, hint="`split_write` can isolate one")
    type = target_type(context_at(stmt), s)
    if not type.is_float() or converted_type(s.rhs, type) is not concrete(type):
        message = "the product and the sum must be floats of one precision"
        raise SchedulingError(message, at=s, hint="`bind_expr` and `set_precision` the factors")
    total = ir.Read(s.name, s.idx, type, s.span)
    fused = ir.Intrinsic(ir.Function.Fma, (*operands(s.rhs), total), type, s.rhs.span)
    return Edit.replace(stmt, [ir.Assign(s.name, s.idx, fused, s.span, s.id)])

"""Take an expression apart into operations that a machine has instructions for."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, field

from loopwright import externs, ir
from loopwright.memories import DRAM

from .._accesses import Access, slope
from .._nests import variables
from ._shapes import (
    Declaration,
    Path,
    concrete,
    is_lazy,
    is_literal,
    key,
    movement,
    operation,
    source,
)
from ._unit import Role, Unit

_Op = ir.BinaryOp
_COMPARISONS = (_Op.Lt, _Op.Le, _Op.Eq, _Op.Ne, _Op.Gt, _Op.Ge)
_ON_MASKS = {_Op.And: "mask_and", _Op.Or: "mask_or", ir.UnaryOp.Not: "mask_not"}
_FUSED: dict[tuple[object, int], str] = {
    (_Op.Add, 0): "mul_add",
    (_Op.Sub, 0): "mul_sub",
    (_Op.Sub, 1): "neg_mul_add",
}


def role_name(op: ir.BinaryOp | ir.UnaryOp | ir.Function | ir.ReduceOp) -> str:
    return op.name.lower().removeprefix("bit") if op is not ir.Function.Fma else "fused"


@dataclass
class Operation:
    """An expression that is to be computed into a vector of its own.

    Attributes:
        role: the instruction. With none, it is computed lane by lane.
        operands: where its vector operands stand in it. No register may be passed twice.
        touches_memory: whether it must keep to the active lanes.
        uses: where it stands in the statement.
    """

    type: ir.ScalarType
    role: Role | None = None
    operands: tuple[Path, ...] = ()
    touches_memory: bool = False
    is_invariant: bool = False
    uses: list[Path] = field(default_factory=list)


@dataclass(frozen=True)
class Planner:
    """Plans for the statements of one loop over the lanes.

    Attributes:
        unit_strides: of the dimensions of window arguments, those that are known to be 1.
        whole: expressions to leave in one piece, since they guard their own accesses.
    """

    unit: Unit
    lane: ir.Sym
    declared: dict[ir.Sym, Declaration]
    unit_strides: Mapping[tuple[ir.Sym, int], bool]
    whole: Collection[Path] = ()

    def varies(self, *exprs: ir.Expr) -> bool:
        return self.lane in variables(*exprs)

    def is_register(self, access: Access) -> bool:
        """Is this a whole register, lane for lane?"""
        is_aligned = movement(access, self.lane) == (len(access.idx) - 1, 1)
        return is_aligned and self.unit.is_register(source(self.declared, access.name)[0])

    def pattern(self, access: Access) -> str | None:
        """The suffix of the roles that load and store it, if there are any."""
        if not (moves := movement(access, self.lane)):
            return None
        buffer, axis = source(self.declared, access.name, moves[0])
        if not issubclass(buffer.mem, DRAM):
            return None
        is_dense = axis == len(buffer.shape) - 1
        if isinstance(buffer, ir.Param) and buffer.is_window:
            is_dense = self.unit_strides.get((buffer.name, axis), False)
        suffixes = {1: "", -1: "_reversed", 2: "_even"} if is_dense else {1: "_strided"}
        return suffixes.get(moves[1])

    def is_update(self, s: ir.Reduce, type: ir.ScalarType) -> bool:
        """Is this better done as a load, an operation and a store?"""
        if self.pattern(s) is None or type.is_bool() or not self.unit.holds(type):
            return False
        is_plain_sum = s.op is ir.ReduceOp.Add and operation(s.rhs) is not _Op.Mul
        adds = self.pattern(s) == "" and self.unit.role("add_to_memory", type)
        return not (is_plain_sum and adds)

    def write(
        self, s: ir.Assign | ir.Reduce, type: ir.ScalarType, is_private: bool
    ) -> tuple[Role | None, list[Path]]:
        """The role of the write itself, and where its operands are."""
        role, rhs, pattern = self.unit.role, (len(s.idx),), self.pattern(s)
        if isinstance(s, ir.Reduce):
            is_sum = s.op is ir.ReduceOp.Add
            if not self.is_register(s):
                return role("add_to_memory", type) if is_sum and pattern == "" else None, [rhs]
            if is_sum and operation(s.rhs) is _Op.Mul and self.varies(s.rhs):
                if fma := role("fma", type):
                    return fma, [(*rhs, 0), (*rhs, 1)]
            return role("accumulate" + f"_{role_name(s.op)}" * (not is_sum), type), [rhs]
        if self.is_register(s):
            is_load = isinstance(s.rhs, ir.Read) and self.pattern(s.rhs) is not None
            return (role("copy_pinned", type) if is_load else None) or role("copy", type), [rhs]
        if isinstance(s.rhs, ir.Cast) and pattern == "" and s.rhs.arg.type.is_numeric():
            if not is_literal(s.rhs.arg) and (narrowing := role(f"store_{type}", s.rhs.arg.type)):
                return narrowing, [(*rhs, 0)]
        if pattern is None:
            return None, [rhs]
        if self.unit.streams and pattern == "" and not is_private:
            if not type.is_bool() and (stream := role("stream_store", type)):
                return stream, [rhs]
        return role(f"store{'_mask' * type.is_bool()}{pattern}", type), [rhs]

    def operations(self, roots: Mapping[Path, ir.Expr], type: ir.ScalarType) -> list[Operation]:
        """What computes the expressions, operands first, with each common part once."""
        found: dict[Hashable, Operation] = {}

        def visit(e: ir.Expr, path: Path, type: ir.ScalarType) -> None:
            if isinstance(e, ir.Read) and self.is_register(e):
                return
            type = type if is_literal(e) else concrete(e.type)
            plan = self._operation(e, type, path in self.whole)
            for inner in plan.operands:
                *_, parent, part = _descend(e, inner)
                visit(part, path + inner, _operand_type(parent, type))
            found.setdefault((key(e), type), plan).uses.append(path)

        for path, e in roots.items():
            visit(e, path, type)
        return list(found.values())

    def _operation(self, e: ir.Expr, type: ir.ScalarType, is_whole: bool) -> Operation:
        if is_whole or not self.unit.holds(type):
            return Operation(type, None, () if is_whole else self._worth_a_vector(e), True)
        if not self.varies(e):
            return Operation(type, is_invariant=True)
        if role := self._load(e, type):
            return Operation(type, role, touches_memory=True)
        if role := self._from_index(e, type):
            return Operation(type, role)
        for name, operands in self._candidates(e, type):
            types = [_operand_type(_descend(e, path)[-2], type, path[-1]) for path in operands]
            role = self.unit.role(name, types[0] if operation(e) in _COMPARISONS else type)
            if role and all(map(self.unit.holds, types)):
                return Operation(type, role, operands)
        return Operation(type, None, self._worth_a_vector(e), touches_memory=True)

    def _load(self, e: ir.Expr, type: ir.ScalarType) -> Role | None:
        if isinstance(e, ir.Cast) and isinstance(e.arg, ir.Read) and not type.is_bool():
            is_plain = self.pattern(e.arg) == ""
            return self.unit.role(f"load_{concrete(e.arg.type)}", type) if is_plain else None
        if isinstance(e, ir.Read) and (pattern := self.pattern(e)) is not None:
            return self.unit.role(f"load{'_mask' * type.is_bool()}{pattern}", type)
        return None

    def _from_index(self, e: ir.Expr, type: ir.ScalarType) -> Role | None:
        if isinstance(e, ir.Cast) and e.arg.type.is_indexable():
            return self.unit.role("iota", type) if slope(e.arg, self.lane) == 1 else None
        return self.unit.role("mask_first", type) if limit_sign(e, self.lane) == 1 else None

    def _candidates(self, e: ir.Expr, type: ir.ScalarType) -> list[tuple[str, tuple[Path, ...]]]:
        """Roles that could compute it, the best first, and where their operands are."""
        op, parts = operation(e), ir.operands(e)
        all_parts = tuple((k,) for k in range(len(parts)))
        if isinstance(e, ir.Cast | ir.Bitcast) and not (is_literal(e.arg) or type.is_bool()):
            kind = "cast" if isinstance(e, ir.Cast) else "bitcast"
            return [(f"{kind}_{concrete(e.arg.type)}", all_parts)]
        if isinstance(e, ir.ExternCall) and getattr(externs, e.extern.name(), None) is e.extern:
            return [("select_less" if e.extern is externs.select else e.extern.name(), all_parts)]
        if op is None:
            return []
        if type.is_bool() and parts[-1].type.is_bool():
            return [(_ON_MASKS[op], all_parts)] if op in _ON_MASKS else []
        fused = [
            (_FUSED[op, k], ((k, 0), (k, 1), (1 - k,)))
            for k, part in enumerate(parts)
            if (op, k) in _FUSED and operation(part) is _Op.Mul and self.varies(part)
        ]
        return [*fused, (role_name(op), all_parts)]

    def _worth_a_vector(self, e: ir.Expr) -> tuple[Path, ...]:
        """The parts of a lane-by-lane operation that are better computed in registers."""
        found: list[Path] = []
        for k, part in enumerate(() if isinstance(e, ir.Read) or is_lazy(e) else ir.operands(e)):
            if self.varies(part) and not (isinstance(part, ir.Read) or is_literal(part)):
                inner = ((),) if self.unit.holds(part.type) else self._worth_a_vector(part)
                found += [(k, *path) for path in inner]
        return tuple(found)


def limit_sign(e: ir.Expr, variable: ir.Sym) -> int | None:
    """1 for a comparison of indices that holds below some value of the variable, -1 from it on."""
    if not isinstance(e, ir.Binary) or not e.lhs.type.is_indexable():
        return None
    sign = {_Op.Lt: 1, _Op.Le: 1, _Op.Gt: -1, _Op.Ge: -1}.get(e.op)
    lhs, rhs = slope(e.lhs, variable), slope(e.rhs, variable)
    if sign is None or lhs is None or rhs is None or abs(lhs - rhs) != 1:
        return None
    return sign * (lhs - rhs)


def _descend(e: ir.Expr, path: Path) -> list[ir.Expr]:
    """`e`, and each expression on the way down the path."""
    return [e, *_descend(ir.operands(e)[path[0]], path[1:])] if path else [e]


def _operand_type(e: ir.Expr, type: ir.ScalarType, k: int = -1) -> ir.ScalarType:
    """The type of operand `k`, where `e` has `type`. By default, that of a literal operand."""
    parts = ir.operands(e)
    if k >= 0 and not is_literal(parts[k]):
        return concrete(parts[k].type)
    values = parts[operation(e) is ir.Function.Select :]
    return next((concrete(part.type) for part in values if not is_literal(part)), type)

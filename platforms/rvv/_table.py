"""The RVV machine, and the instructions that have Exo's names."""

from __future__ import annotations

from collections.abc import Sequence

from .._vector.catalogue import Catalogue
from .._vector.forms import Form
from .._vector.registers import Masks, Registers
from .._vector.spelling import InstructionSet, Vector
from ._spellings import rvv


class RVV(Registers):
    """The 128 bits that every vector register has. The last extent is at most the lane count."""

    bits = 128
    header = "#include <riscv_vector.h>"
    features = ("rvv",)
    sizeless = True

    @classmethod
    def lane_counts(cls, prim_type: str) -> Sequence[int]:
        return range(1, max(super().lane_counts(prim_type)) + 1)

    @classmethod
    def fits(cls, window: int | None, lanes: int) -> bool:
        return True


class RVV_MASK(Masks):
    """One bool for each lane of an RVV register."""


_RVV = InstructionSet("rvv", RVV, RVV_MASK, RVV.features, rvv)
CATALOGUE = Catalogue(_RVV)

_ONE, _MULTIPLY_ADD = (
    "__riscv_vfmv_v_f_${s}_tu",
    "@dst = __riscv_vfmacc_{}_${{s}}_tu(@dst, {}, @vl)",
)
# They act on the first `vl` lanes, and `_tu` keeps the others.
_COUNTED = {
    "vld_4xf32": ("dst src:mem", "= src[i]", "@dst = __riscv_vle32_v_${s}_tu(@dst, &@src, @vl)"),
    "vst_4xf32": ("dst:mem src", "= src[i]", "__riscv_vse32_v_$s(&@dst, @src, @vl)"),
    "broadcast_4xf32": ("dst src:one", "= src[0]", f"@dst = {_ONE}(@dst, @src, @vl)"),
    "broadcast_4xf32_scalar": ("dst src:scalar", "= src", f"@dst = {_ONE}(@dst, *@src, @vl)"),
    "broadcast_4xf32_0": ("dst", "= 0.0", f"@dst = {_ONE}(@dst, 0, @vl)"),
    "vfmacc_4xf32_4xf32": (
        "dst lhs rhs",
        "+= lhs[i] * rhs[i]",
        _MULTIPLY_ADD.format("vv", "@lhs, @rhs"),
    ),
    "vfmacc_4xf32_1xf32": (
        "dst lhs rhs:one",
        "+= lhs[i] * rhs[0]",
        _MULTIPLY_ADD.format("vf", "@rhs, @lhs"),
    ),
    "vfmacc_1xf32_4xf32": (
        "dst lhs:one rhs",
        "+= lhs[0] * rhs[i]",
        _MULTIPLY_ADD.format("vf", "@lhs, @rhs"),
    ),
}

for _name, (_operands, _update, _c) in _COUNTED.items():
    CATALOGUE.add(
        f"rvv_{_name}",
        Vector(_RVV, "f32"),
        Form(f"{_operands} vl:size", f"dst[i] {_update}", _c, asserts=("vl <= L",), extent="vl"),
    )

MACHINE = CATALOGUE.machine(_RVV, registers=32, l3_bytes=2 * 2**20)

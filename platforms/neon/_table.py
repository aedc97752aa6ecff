"""The Neon machine, and the instructions that have Exo's names."""

from __future__ import annotations

from .._vector.catalogue import Catalogue
from .._vector.forms import Form
from .._vector.registers import Masks, Registers
from .._vector.roles import FORMS
from .._vector.spelling import InstructionSet, Vector
from ._spellings import neon


class Neon(Registers):
    """128-bit vector registers. The last extent is the lane count."""

    bits = 128
    header = "#include <arm_neon.h>"
    features = ("neon",)
    types = (*Registers.types, "f16")


class NeonMask(Masks):
    """One bool for each lane of a Neon register."""


_NEON = InstructionSet("neon", Neon, NeonMask, Neon.features, neon)
CATALOGUE = Catalogue(_NEON)

# In a name, `{T}` is 4xf32 or the like, and `{one}` is 1xf32.
_ROLES = {
    "load": "neon_vld_{T} dst src",
    "store": "neon_vst_{T} dst src",
    "zero": "neon_zero_{T} dst",
    "broadcast": "neon_broadcast_{T} dst src",
    "broadcast_scalar": "neon_broadcast_{T}_scalar dst src",
    "copy": "neon_reg_copy_{T} dst src",
    "add": "neon_vadd_{T} dst lhs rhs",
    "mul": "neon_vmul_{T} dst lhs rhs",
    "neg": "neon_vneg_{T} dst src",
    "accumulate": "neon_reduce_vadd_{T} dst src",
    "fma": "neon_vfmadd_{T}_{T} dst lhs rhs",
    "fma_broadcast": "neon_vfmadd_{T}_{one} dst lhs rhs",
}

_LANE = ("lane >= 0", "lane < L")
# A subscript is a lane of a register to gcc and clang, and unlike an intrinsic's may be a variable.
_OTHERS = {
    "neon_vfmadd_{one}_{T}": Form(
        "dst lhs:one rhs", "dst[i] += lhs[0] * rhs[i]", "@dst = $fma($all(@lhs), @rhs, @dst)"
    ),
    "neon_vfmadd_ex_{T}_{T}": Form(
        "dst res lhs rhs", "dst[i] = res[i] + lhs[i] * rhs[i]", "@dst = $fma(@lhs, @rhs, @res)"
    ),
    "neon_vfmla_{T}_{T}": Form(
        "dst lhs rhs lane:index",
        "dst[i] += lhs[i] * rhs[lane]",
        "@dst = $fma(@lhs, $all(@rhs[@lane]), @dst)",
        asserts=_LANE,
    ),
    "neon_vfmla2_{T}_{T}": Form(
        "dst b lhs rhs lane:index",
        "dst[i] = b[i] + lhs[i] * rhs[lane]",
        "@dst = $fma(@lhs, $all(@rhs[@lane]), @b)",
        asserts=_LANE,
    ),
    "neon_vmul2_{T}": FORMS["mul"].renamed("dst lhs=x rhs=y"),
}


def _name(v: Vector) -> None:
    parts = {"T": f"{v.lanes}x{v.type}", "one": f"1x{v.type}"}
    features = ("fp16",) if v.type == "f16" else ()
    roles = dict(_ROLES)
    if v.type != "f16":
        roles["sum_scalar"] = "neon_assoc_reduce_add_instr_{T} result x"
    for role, text in roles.items():
        name, _, operands = text.format(**parts).partition(" ")
        CATALOGUE.name(name, v, role, operands, features)
    for name, form in _OTHERS.items():
        CATALOGUE.add(name.format(**parts), v, form, features)


for _type in ("f32", "f64", "f16"):
    _name(Vector(_NEON, _type))
for _half, _index, _part in (("lower", "i", "low"), ("upper", "L + i", "high")):
    CATALOGUE.add(
        f"neon_convert_f32_{_half}_to_f64",
        Vector(_NEON, "f64"),
        Form(
            "dst src:[f32][TWICE]@Vectors",
            f"dst[i] = src[{_index}]",
            f"@dst = vcvt_${{s}}_f32(vget_{_part}_f32(@src))",
        ),
    )

MACHINE = CATALOGUE.machine(_NEON, registers=32, l1_bytes=64 * 1024, l2_bytes=2**20)

"""The x86 machines, and the instructions that have names of x86's own."""

from __future__ import annotations

from loopwright.memories import AVX2, AVX512

from .._vector.catalogue import Catalogue
from .._vector.forms import Form
from .._vector.registers import Masks
from .._vector.roles import FORMS, masked
from .._vector.spelling import FLOATS, InstructionSet, Vector
from . import _spellings


class AVX2_MASK(Masks):
    """One bool for each lane of an AVX2 register."""


class AVX512_MASK(Masks):
    """One bool for each lane of an AVX-512 register."""


_AVX2 = InstructionSet("avx2", AVX2, AVX2_MASK, ("avx2", "fma"), _spellings.avx2)
_AVX512 = InstructionSet("avx512", AVX512, AVX512_MASK, ("avx512f",), _spellings.avx512)
CATALOGUE = Catalogue(_AVX2, _AVX512)

_ARITHMETIC = ("add", "sub", "mul", "div")

# In a name, `{mm}` is mm256 or mm512, `{isa}` avx2 or avx512, `{p}` ps or pd, and `{s}` ss or sd.
_ROLES = {
    "zero": "{mm}_setzero_{p} dst",
    "load": "{mm}_loadu_{p} dst src",
    "store": "{mm}_storeu_{p} dst src",
    "copy": "{isa}_reg_copy_{p} dst src",
    "prefetch": "{isa}_prefetch_{p} src",
    **{op: f"{{mm}}_{op}_{{p}} out x y" for op in _ARITHMETIC},
    "min": "{isa}_min_{p} out x y",
    "max": "{isa}_max_{p} out x y",
    "neg": "{isa}_sign_{p} dst src",
    "abs": "{isa}_abs_{p} dst src",
    "sqrt": "{mm}_sqrt_{p} dst src",
    "relu": "{mm}_relu_{p} dst src",
    "select_less": "{isa}_select_{p} out x v y z",
    "accumulate": "{isa}_reduce_add_wide_{p} dst src",
    "fma_broadcast": "{mm}_fmadd_{p}_broadcast dst lhs rhs",
    "fma_pinned": "{isa}_fma_pinned_{p} dst x y",
    "add_to_memory": "{isa}_fmadd_memu_{p} dst val",
    "sum": "{isa}_sum_{p} dst src",
    "sum_scalar": "{isa}_sum_{p}_scalar dst src",
    **{
        f"masked_{role}": f"{{isa}}_masked_{role}_{{p}} n dst src"
        for role in ("load", "load_zero", "store", "add_to_memory", "accumulate")
    },
    "masked_fma": "{isa}_masked_fma_{p} n dst x y",
}
_ROLES_256 = {
    "broadcast": "mm256_broadcast_{s} out val",
    "broadcast_scalar": "mm256_broadcast_{s}_scalar out val",
    "fma": "mm256_fmadd_{p} dst src1 src2",
}
_ROLES_512 = {
    "broadcast": "mm512_set1_{p} dst src",
    "broadcast_scalar": "mm512_set1_{p}_scalar dst src",
    "fma": "avx512_fma_{p} dst src1 src2",
}


def _counted(role: str, operands: str, *asserts: str, length: str = "L") -> Form:
    """One of Exo's masked forms, which take a size. Its DRAM window may be just that long."""
    form = FORMS.get(f"masked_{role}") or masked(FORMS[role])
    sized = form.operands.replace("n", "n:size", 1).replace("mem", f"mem:[T][{length}]")
    return form._replace(operands=sized, asserts=asserts).renamed(operands)


def _others(v: Vector) -> dict[str, Form]:
    """Those that fill no role."""
    prefix, fits, is_partial = "bound <= L", "N <= L", "N < L"
    masked_store = "{isa}_mask_storeu_{p}" if v.isa is _AVX2 else "{mm}_mask_storeu_{p}"
    table = {
        "{isa}_set0_{p}": FORMS["zero"].renamed("out=dst"),
        "{isa}_assoc_reduce_add_{p}": FORMS["sum_scalar"].renamed("x=src result=scalar"),
        "{mm}_prefix_load_{p}": _counted("load", "dst src=mem bound=n", prefix),
        "{mm}_prefix_store_{p}": _counted("store", "dst=mem src bound=n", prefix),
        "{mm}_prefix_broadcast_{s}": _counted("broadcast", "out=dst val=one bound=n", prefix),
        # Whatever the name suggests, the body keeps the other lanes.
        "{mm}_maskz_loadu_{p}": _counted("load", "N=n dst src=mem", fits, length="N"),
        masked_store: _counted("store", "N=n dst=mem src", fits, length="N"),
        "{mm}_mask_add_{p}": _counted("add", "N=n out=dst x y"),
        "{mm}_mask_fmadd_{p}": _counted("fma", "N=n A=x B=y C=dst", is_partial),
        "{mm}_mask_set1_{p}": _counted("broadcast", "N=n dst src=one", is_partial),
    }
    for op in _ARITHMETIC:
        table[f"{{mm}}_prefix_{op}_{{p}}"] = _counted(op, "out=dst x y bound=n", prefix)
    if v.isa is _AVX512:
        table["mm512_fmadd_{p}"] = FORMS["fma"].renamed("A=x B=y C=dst")
    return table


def _name_floats(v: Vector) -> None:
    p, s = ("ps", "ss") if v.type == "f32" else ("pd", "sd")
    parts = {"mm": f"mm{v.isa.bits}", "isa": v.isa.name, "p": p, "s": s}
    for role, text in (_ROLES | (_ROLES_256 if v.isa is _AVX2 else _ROLES_512)).items():
        name, _, operands = text.format(**parts).partition(" ")
        CATALOGUE.name(name, v, role, operands)
    for name, form in _others(v).items():
        CATALOGUE.add(name.format(**parts), v, form)


def _name_widenings(v: Vector, lower: str, upper: str) -> None:
    for half, index, c in (("lower", "i", lower), ("upper", "L + i", upper)):
        operands, template = "dst src:[f32][TWICE]@Vectors", f"@dst = ${{mm}}_cvtps_pd({c})"
        form = Form(operands, f"dst[i] = src[{index}]", template)
        CATALOGUE.add(f"{v.isa.name}_convert_f32_{half}_to_f64", v, form)


def _name_shorts(v: Vector) -> None:
    CATALOGUE.name("mm256_loadu_si256", v, "load", "dst src")
    CATALOGUE.name("mm256_storeu_si256", v, "store", "dst src")
    CATALOGUE.name("mm256_add_epi16", v, "add", "out x y")
    # x / 3 == x * 0xaaab >> 17 for every 16-bit x.
    thirds = "@out = _mm256_srli_epi16(_mm256_mulhi_epu16(@x, $all(0xaaab)), 1)"
    CATALOGUE.add("avx2_ui16_divide_by_3", v, Form("out x", "out[i] = x[i] / 3.0", thirds))


def _prefetch() -> Form:
    """The builtin takes constants only, so this picks among them; a literal hint folds away."""
    choices = (
        f"@locality_hint == {hint} ? __builtin_prefetch(&@A, {hint // 4}, {hint % 4}) : "
        for hint in range(1, 8)
    )
    template = "".join(choices) + "(void)0"
    return Form("A:[R][1] locality_hint:size", "pass", template, asserts=("locality_hint < 8",))


for _isa in (_AVX2, _AVX512):
    for _type in FLOATS:
        _name_floats(Vector(_isa, _type))
_name_widenings(
    Vector(_AVX2, "f64"), "_mm256_castps256_ps128(@src)", "_mm256_extractf128_ps(@src, 1)"
)
_name_widenings(
    Vector(_AVX512, "f64"),
    "_mm512_castps512_ps256(@src)",
    "_mm256_castpd_ps(_mm512_extractf64x4_pd(_mm512_castps_pd(@src), 1))",
)
_name_shorts(Vector(_AVX2, "ui16"))
CATALOGUE.add("prefetch", Vector(_AVX2, "f32"), _prefetch())

AVX2_MACHINE = CATALOGUE.machine(_AVX2, registers=16)
AVX512_MACHINE = CATALOGUE.machine(_AVX512, registers=32, l2_bytes=2**20)

"""SVE's memories, machines and instructions, for each length of vector."""

from __future__ import annotations

from typing import ClassVar, cast, no_type_check

from loopwright import Procedure, instr
from loopwright.errors import ArgumentValueError
from loopwright.memories import VectorMemory

from .._vector import spelling
from .._vector.catalogue import Catalogue
from .._vector.forms import Form
from .._vector.registers import Masks, Registers
from ..machine import Machine
from ._spellings import sve

_HEADER = "#include <arm_sve.h>"
_BY_SCALAR = Form(
    "dst src1 src2:scalar",
    "dst[i] += src1[i] * src2",
    "@dst = svmla_n_f32_x($P, @dst, @src1, *@src2)",
)


class _Registers(Registers):
    """SVE registers of one length. The last extent is the lane count."""

    header, sizeless = _HEADER, True


class SVE_VLS:
    """SVE on a CPU whose vectors have this many bits. There is one object for each length.

    Attributes:
        Vector, Mask: the memories of its registers and its predicates.
        machine: a `Machine` with every role.
        svld1_f32, svst1_f32, svmla_n_f32_x: Exo's instructions.
    """

    _by_length: ClassVar[dict[int, SVE_VLS]] = {}

    sve_vector_bits: int
    Vector: type[VectorMemory]
    Mask: type[VectorMemory]
    machine: Machine
    svld1_f32: Procedure
    svst1_f32: Procedure
    svmla_n_f32_x: Procedure

    def __new__(cls, sve_vector_bits: int) -> SVE_VLS:
        bits = sve_vector_bits
        if not isinstance(bits, int) or bits not in range(128, 2049, 128):
            raise ArgumentValueError(
                f"an SVE vector cannot have {bits!r} bits",
                hint="it has a multiple of 128, up to 2048",
            )
        if bits not in cls._by_length:
            made = super().__new__(cls)
            made._describe(bits)
            cls._by_length.setdefault(bits, made)
        return cls._by_length[bits]

    def _describe(self, bits: int) -> None:
        features = ("sve", f"sve-vector-bits={bits}")
        registers = type(f"SVE{bits}", (_Registers,), {"bits": bits, "features": features})
        masks = type(f"SVE{bits}_MASK", (Masks,), {})
        isa = spelling.InstructionSet(f"sve{bits}", registers, masks, features, sve)
        floats, self._catalogue = spelling.Vector(isa, "f32"), Catalogue(isa)
        self._catalogue.name("svld1_f32", floats, "load", "dst src")
        self._catalogue.name("svst1_f32", floats, "store", "dst src")
        self._catalogue.add("svmla_n_f32_x", floats, _BY_SCALAR)
        for name in self._catalogue.named:
            setattr(self, name, self._catalogue.instruction(name))
        self.sve_vector_bits, self.Vector, self.Mask = bits, registers, masks
        caches = {"l1_bytes": 64 * 1024, "l2_bytes": 2**20}
        self.machine = self._catalogue.machine(isa, name="sve", registers=32, **caches)

    def __repr__(self) -> str:
        return f"SVE_VLS({self.sve_vector_bits})"


_MULTIPLY_ADD = """\
static inline __attribute__((unused))
void lw_sve_multiply_add(int64_t n, float *dst, const float *src, float factor) {
    for (int64_t i = 0; i < n; i += svcntw()) {
        const svbool_t active = svwhilelt_b32(i, n);
        const svfloat32_t sum = svld1(active, dst + i), x = svld1(active, src + i);
        svst1(active, dst + i, svmla_n_f32_x(active, sum, x, factor));
    }
}"""


def _any_length() -> Procedure:
    template = "lw_sve_multiply_add({N_data}, &{dst_data}, &{src1_data}, *{src2_data});"

    @instr(template, [_HEADER, _MULTIPLY_ADD], features=["sve"])
    @no_type_check
    def svmla_n_f32_x_vla(N: size, dst: [f32][N], src1: [f32][N], src2: f32):
        assert stride(dst, 0) == 1
        assert stride(src1, 0) == 1
        for i in seq(0, N):
            dst[i] += src1[i] * src2

    return cast(Procedure, svmla_n_f32_x_vla)


svmla_n_f32_x_vla = Procedure.deferred(_any_length)

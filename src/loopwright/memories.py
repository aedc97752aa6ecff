"""The memories that loopwright ships, and the base classes for writing others."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, ClassVar

from ._compiler.ir.errors import MemGenError
from ._compiler.ir.layout import Layout
from ._compiler.ir.memory import DRAM, Memory, StaticMemory, byte_count, generate_offset
from ._compiler.ir.nodes import ScalarType
from ._compiler.ir.tiling import Tiling

__all__ = [
    "AMX_TILE",
    "AVX2",
    "AVX512",
    "DRAM",
    "DRAM_STACK",
    "DRAM_STATIC",
    "GEMM_ACCUM",
    "GEMM_SCRATCH",
    "Layout",
    "MDRAM",
    "MemGenError",
    "Memory",
    "StaticMemory",
    "VectorMemory",
    "Tiling",
    "generate_offset",
]

_BYTES = {kind.ctype(): kind.bits // 8 for kind in ScalarType}


def _literal_shape(mem: type[Memory], name: str, shape: Sequence[str]) -> list[int]:
    if not all(extent.isdigit() for extent in shape):
        raise MemGenError(
            f"a buffer in {mem.name()} needs a literal shape, but `{name}` is [{', '.join(shape)}]",
            hint="give it its largest shape with `resize_dim`, or fix sizes with `partial_eval`",
        )
    return [int(extent) for extent in shape]


class _Array(DRAM):
    """A C array of literal shape."""

    _storage_class: ClassVar[str]

    @classmethod
    def alloc(cls, new_name: str, prim_type: str, shape: Sequence[str], srcinfo: Any) -> str:
        if not shape:
            return cls._storage_class + super().alloc(new_name, prim_type, shape, srcinfo)
        count = max(math.prod(_literal_shape(cls, new_name, shape)), 1)
        initial = " = {0}" if prim_type == "bool" else ""
        aligned = f"_Alignas({max(64, cls.alignment)})"
        return f"{cls._storage_class}{aligned} {prim_type} {new_name}[{count}]{initial};"

    @classmethod
    def free(cls, new_name: str, prim_type: str, shape: Sequence[str], srcinfo: Any) -> str:
        return ""


class DRAM_STACK(_Array):
    """A local array of literal shape, however large."""

    _storage_class = ""


class DRAM_STATIC(_Array):
    """A `static` array of literal shape. Threads share it."""

    _storage_class = "static "
    reentrant = False


class MDRAM(DRAM):
    """Memory from `malloc_dram` and `free_dram`, which your `custom_malloc.h` declares."""

    @classmethod
    def global_(cls) -> str:
        return '#include "custom_malloc.h"'

    @classmethod
    def alloc(cls, new_name: str, prim_type: str, shape: Sequence[str], srcinfo: Any) -> str:
        if not shape:
            return super().alloc(new_name, prim_type, shape, srcinfo)
        return f"{prim_type} *{new_name} = malloc_dram({byte_count(prim_type, shape)});"

    @classmethod
    def free(cls, new_name: str, prim_type: str, shape: Sequence[str], srcinfo: Any) -> str:
        return f"free_dram({new_name});" if shape else ""


class VectorMemory(Memory):
    """A base for vector registers. The last extent is the lanes, and a window is one register.

    Attributes:
        bits: the width of a register.
        header: the file-level C that declares the registers' types.
        holds_masks: whether it has a bool for each lane of some type, instead of numbers.
        sizeless: whether C forbids arrays of registers, as for SVE and RVV.
    """

    bits: ClassVar[int]
    header: ClassVar[str] = ""
    holds_masks: ClassVar[bool] = False
    sizeless: ClassVar[bool] = False
    addressable = False

    @classmethod
    def register(cls, prim_type: str, lanes: int) -> str:
        """The C type of one register."""
        raise MemGenError(f"`{cls.name()}` has no `register` method")

    @classmethod
    def initial(cls, prim_type: str, lanes: int) -> str:
        """What it starts as. A masked instruction reads the lanes that it keeps."""
        return "{0}"

    @classmethod
    def lane_counts(cls, prim_type: str) -> Sequence[int]:
        """The last extents that a buffer may have."""
        if cls.holds_masks != (prim_type == "bool"):
            held = "bools" if cls.holds_masks else "numbers"
            raise MemGenError(f"{cls.name()} holds {held}, not {prim_type}")
        sizes = (8, 4, 2, 1) if cls.holds_masks else (_BYTES[prim_type],)
        return [cls.bits // 8 // size for size in sizes]

    @classmethod
    def global_(cls) -> str:
        return cls.header

    @classmethod
    def alloc(cls, new_name: str, prim_type: str, shape: Sequence[str], srcinfo: Any) -> str:
        counts = [str(count) for count in cls.lane_counts(prim_type)]
        if not shape or shape[-1] not in counts:
            raise MemGenError(
                f"the last extent of `{new_name}` must be {' or '.join(counts)}, "
                f"the number of lanes of {prim_type} in an {cls.name()} register",
                hint="shape it with `divide_dim` or `expand_dim`",
            )
        *leading, lanes = _literal_shape(cls, new_name, shape)
        register, initial = cls.register(prim_type, lanes), cls.initial(prim_type, lanes)
        array = new_name + "".join(f"[{n}]" for n in leading)
        if not cls.sizeless or not leading:
            return f"{register} {array} = {'{' * len(leading)}{initial}{'}' * len(leading)};"
        # Compilers see through the pointers once the indices are constants.
        names = [f"lw_r{k}_{new_name}" for k in range(math.prod(leading))]
        rows = [f"&{name}" for name in names]
        for n in reversed(leading):
            rows = [f"{{{', '.join(rows[k : k + n])}}}" for k in range(0, len(rows), n)]
        variables = [f"{register} {name} = {initial};" for name in names]
        return "\n".join([*variables, f"{register} *const {array} = {rows[0]};"])

    @classmethod
    def window(
        cls,
        basetyp: Any,
        baseptr: str,
        indices: Sequence[str],
        strides: Sequence[str],
        srcinfo: Any,
    ) -> str:
        *rows, lanes = basetyp.window_shape()
        if (
            indices[-1] != "0"
            or any(n != 1 for n in rows)
            or not cls.fits(lanes, basetyp.shape()[-1])
        ):
            raise MemGenError(
                f"a window of `{baseptr}` must be exactly one whole {cls.name()} register",
                hint="make the lanes the last dimension, with `divide_dim` or `rearrange_dim`",
            )
        element = baseptr + "".join(f"[{index}]" for index in indices[:-1])
        return f"(*{element})" if cls.sizeless and rows else element

    @classmethod
    def fits(cls, window: int | None, lanes: int) -> bool:
        """May a window have this extent, or one that is not a literal, in a register of `lanes`?"""
        return window == lanes


class _X86Registers(VectorMemory):
    header = "#include <immintrin.h>"

    @classmethod
    def lane_counts(cls, prim_type: str) -> Sequence[int]:
        if prim_type not in ("float", "double") and "int" not in prim_type:
            raise MemGenError(f"{cls.name()} holds f32, f64 or integers, not {prim_type}")
        return super().lane_counts(prim_type)

    @classmethod
    def register(cls, prim_type: str, lanes: int) -> str:
        return f"__m{cls.bits}" + {"float": "", "double": "d"}.get(prim_type, "i")


class AVX2(_X86Registers):
    """256-bit vector registers. The last extent is the lane count."""

    bits = 256
    features = ("avx2",)


class AVX512(_X86Registers):
    """512-bit vector registers. The last extent is the lane count."""

    bits = 512
    features = ("avx512f",)


_GEMMINI_ALLOCATOR = """\
#define LW_GEMM_FULL UINT32_MAX

/* The length of the block that starts at each row of the scratchpad or the accumulator, or 0. */
__attribute__((unused)) static inline uint16_t *lw_gemm_blocks(uint32_t address) {
    static uint16_t scratchpad[16384], accumulator[1024];
    return address >> 31 ? accumulator : scratchpad;
}

/* The first fit among the rows from `base` on. */
__attribute__((unused)) static inline uintptr_t lw_gemm_alloc(uint32_t base, size_t rows) {
    uint16_t *blocks = lw_gemm_blocks(base);
    uint32_t capacity = base >> 31 ? 1024 : 16384, start = 0;
    for (uint32_t row = 0; row < capacity;) {
        if (blocks[row]) {
            start = row += blocks[row];
        } else if (++row - start >= rows) {
            blocks[start] = (uint16_t)(row - start);
            return base + start;
        }
    }
    return LW_GEMM_FULL;
}

__attribute__((unused)) static inline void lw_gemm_free(uint32_t address) {
    lw_gemm_blocks(address)[address & 0x3fff] = 0;
}"""


class _GemminiRows(Memory):
    """Rows of 16 elements. A buffer's pointer holds the 32-bit local address of its first row."""

    _base: ClassVar[str]
    reentrant = False

    @classmethod
    def global_(cls) -> str:
        return _GEMMINI_ALLOCATOR

    @classmethod
    def alloc(cls, new_name: str, prim_type: str, shape: Sequence[str], srcinfo: Any) -> str:
        if not shape or shape[-1] != "16":
            raise MemGenError(
                f"the last extent of `{new_name}` must be 16, a row of {cls.name()}",
                hint="shape it with `divide_dim` or `resize_dim`",
            )
        rows = "1"
        for extent in shape[:-1]:
            rows = f"lw_times({rows}, {extent})"
        return f"{prim_type} *{new_name} = ({prim_type} *)lw_gemm_alloc({cls._base}, {rows});"

    @classmethod
    def alloc_failed(cls, new_name: str, declaration: str) -> str:
        return f"(uintptr_t){new_name} == LW_GEMM_FULL"

    @classmethod
    def free(cls, new_name: str, prim_type: str, shape: Sequence[str], srcinfo: Any) -> str:
        return f"lw_gemm_free((uint32_t)(uintptr_t){new_name});"

    @classmethod
    def window(
        cls,
        basetyp: Any,
        baseptr: str,
        indices: Sequence[str],
        strides: Sequence[str],
        srcinfo: Any,
    ) -> str:
        if indices[-1] != "0":
            raise MemGenError(
                f"a window of `{baseptr}` must start where a row of {cls.name()} does",
                hint="make its columns a dimension of 16, with `divide_dim`",
            )
        data = f"{baseptr}.data" if basetyp.is_win() else baseptr
        row = f"({generate_offset(indices, strides)}) / 16"
        return f"*({basetyp.basetype().ctype()} *)((uintptr_t){data} + {row})"


class GEMM_SCRATCH(_GemminiRows):
    """Gemmini's scratchpad: 16,384 rows, from address 0."""

    _base = "0"


class GEMM_ACCUM(_GemminiRows):
    """Gemmini's accumulator: 1,024 rows, at addresses with bit 31 set."""

    _base = "0x80000000"


class AMX_TILE(StaticMemory):
    """Intel AMX's 8 tile registers, each up to 16 rows of 64 bytes. A name is its tile's number."""

    features = ("amx-tile",)
    addressable = False
    is_chunk_allocated = [False] * 8
    _tiles: ClassVar[dict[str, int]] = {}

    @classmethod
    def global_(cls) -> str:
        return "#include <immintrin.h>"

    @classmethod
    def alloc(cls, new_name: str, prim_type: str, shape: Sequence[str], srcinfo: Any) -> str:
        extents = _literal_shape(cls, new_name, shape)
        if len(extents) != 2 or extents[0] > 16 or extents[1] * _BYTES[prim_type] > 64:
            raise MemGenError(f"`{new_name}` must be a matrix of at most 16 rows of 64 bytes")
        tile = cls._tiles[new_name] = cls.find_free_chunk()
        cls.mark(tile)
        # The intrinsics paste the number into assembly text, so it has to be a macro.
        return f"#define {new_name} {tile}"

    @classmethod
    def free(cls, new_name: str, prim_type: str, shape: Sequence[str], srcinfo: Any) -> str:
        cls.unmark(cls._tiles.pop(new_name))
        return f"#undef {new_name}"

    @classmethod
    def window(
        cls,
        basetyp: Any,
        baseptr: str,
        indices: Sequence[str],
        strides: Sequence[str],
        srcinfo: Any,
    ) -> str:
        if any(index != "0" for index in indices):
            raise MemGenError(f"a window of `{baseptr}` must start at the tile's first element")
        return baseptr

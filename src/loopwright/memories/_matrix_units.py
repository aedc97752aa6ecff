"""The memories of matrix units: Gemmini's and Intel's AMX."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

from .._compiler.ir.errors import MemGenError
from .._compiler.ir.memory import Memory, StaticMemory, generate_offset
from ._shapes import BYTES, literal_shape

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
        extents = literal_shape(cls, new_name, shape)
        if len(extents) != 2 or extents[0] > 16 or extents[1] * BYTES[prim_type] > 64:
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

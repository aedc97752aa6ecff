"""The memories that loopwright ships, and the base classes for writing others."""

from .._compiler.ir.errors import MemGenError
from .._compiler.ir.layout import Layout
from .._compiler.ir.memory import DRAM, Memory, StaticMemory, generate_offset
from .._compiler.ir.tiling import Tiling
from ._arrays import DRAM_STACK, DRAM_STATIC, MDRAM
from ._matrix_units import AMX_TILE, GEMM_ACCUM, GEMM_SCRATCH
from ._vectors import AVX2, AVX512, VectorMemory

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

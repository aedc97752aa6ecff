"""NVIDIA GPUs: their memories and instructions, and emission as CUDA. See docs/cuda.md."""

from loopwright import Procedure as _Procedure
from loopwright.errors import trim_tracebacks as _trim_tracebacks

from . import _copies, _mma, _threads, _wmma
from ._architectures import ARCHITECTURES, DEFAULT_ARCHITECTURE, Architecture
from ._copies import cp_async, cp_async_commit, cp_async_wait, vector_copy, vector_zero
from ._dialect import emit
from ._fragments import MmaA, MmaB, MmaC, WmmaA, WmmaAColumnMajor, WmmaB, WmmaBColumnMajor, WmmaC
from ._memories import (
    DynamicShared,
    DynamicSwizzledShared,
    Global,
    GlobalOrShared,
    Registers,
    Shared,
    SwizzledShared,
    shared,
)
from ._mma import ldmatrix, load_fragment, mma, store_fragment, zero_fragment
from ._threads import (
    atomic_add,
    barrier,
    shuffle,
    shuffle_down,
    shuffle_up,
    shuffle_xor,
    warp_all_reduce,
    warp_barrier,
    warp_reduce,
)
from ._wmma import wmma, wmma_fill, wmma_load, wmma_store

__all__ = [
    "ARCHITECTURES",
    "DEFAULT_ARCHITECTURE",
    "Architecture",
    "DynamicShared",
    "DynamicSwizzledShared",
    "Global",
    "GlobalOrShared",
    "MmaA",
    "MmaB",
    "MmaC",
    "Registers",
    "Shared",
    "SwizzledShared",
    "WmmaA",
    "WmmaAColumnMajor",
    "WmmaB",
    "WmmaBColumnMajor",
    "WmmaC",
    "atomic_add",
    "barrier",
    "cp_async",
    "cp_async_commit",
    "cp_async_wait",
    "emit",
    "instructions",
    "ldmatrix",
    "load_fragment",
    "mma",
    "shared",
    "shuffle",
    "shuffle_down",
    "shuffle_up",
    "shuffle_xor",
    "store_fragment",
    "vector_copy",
    "vector_zero",
    "warp_all_reduce",
    "warp_barrier",
    "warp_reduce",
    "wmma",
    "wmma_fill",
    "wmma_load",
    "wmma_store",
    "zero_fragment",
]


def instructions() -> list[_Procedure]:
    """Every instruction of the platform, each once."""
    made = (instr for table in (_threads, _copies, _mma, _wmma) for instr in table.every())
    return list({instr.name(): instr for instr in made}.values())


_trim_tracebacks(globals())

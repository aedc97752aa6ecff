"""CUDA C++, as a dialect of the back end."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType

from loopwright import DeviceError, Procedure, targets
from loopwright.targets import GpuDialect, Launch, Library

from .._definitions import indented
from ._architectures import ARCHITECTURES, DEFAULT_ARCHITECTURE, KIB, Architecture
from ._memories import SHARED_ALIGNMENT, SHARED_POOL, Registers, Shared, placed
from ._support import definitions

_WIDTH = 100
_VECTORS = "char uchar short ushort int uint long ulong longlong ulonglong float double"
# What CUDA's headers declare, beyond C's own.
_MATH = """
    cospi cyl_bessel_i0 cyl_bessel_i1 erfcinv erfcx erfinv fdivide norm norm3d norm4d normcdf
    normcdfinv rcbrt rhypot rnorm rnorm3d rnorm4d rsqrt sincospi sinpi
"""
_NAMES = """
    stream clock64 half half2 nv nv_bfloat16 nv_half nvcuda llmax llmin ullmax ullmin umax umin
    max min atomicAdd cudaError_t cudaStream_t cudaSuccess cudaErrorMemoryAllocation
    cudaErrorMisalignedAddress cudaGetLastError
"""


class Cuda(GpuDialect):
    suffix = ".cu"
    header_includes = ("stdbool.h", "stdint.h", "cuda_runtime.h")
    export_qualifiers = 'extern "C" '
    helper_qualifiers = "static __host__ __device__ inline"
    extern_qualifiers = "__host__ __device__ "
    spellings = MappingProxyType(
        {
            "_Float16": "__half",
            "lw_bf16": "__nv_bfloat16",
            "_Alignas": "__align__",
            "_Thread_local": "thread_local",
            "restrict": "__restrict__",
        }
    )
    includes_for = MappingProxyType(
        dict.fromkeys(("_Float16", "__half"), "cuda_fp16.h")
        | dict.fromkeys(("lw_bf16", "__nv_bfloat16"), "cuda_bf16.h")
    )
    types = MappingProxyType(
        {name: f"typedef struct {name} {name};" for name in ("_Float16", "lw_bf16")}
    )
    preamble = """\
#ifdef __NVCC__
/* A kernel that is proved right can still have a fixed comparison, or an unused or unset value. */
#pragma nv_diag_suppress 177, 186, 514, 549, 550
#endif"""
    reserved = frozenset(
        [
            *_NAMES.split(),
            *(name + f for name in _MATH.split() for f in ("", "f")),
            *(f"{name}{n}" for name in _VECTORS.split() for n in "1234"),
        ]
    )

    targets = ("cuda", "cuda-emulator")
    registers = Registers
    block_indices = ("blockIdx.x", "blockIdx.y", "blockIdx.z")
    thread_index = "threadIdx.x"
    unroll = "#pragma unroll"

    launcher_params = (("cudaStream_t", "stream"),)
    launcher_prologue = ("cudaError_t lw_status = cudaSuccess;", "dim3 lw_grid;")
    launcher_notes = (
        "Queues its kernels on `stream`, and does not wait. What is in Global is device memory.",
        "Returns cudaSuccess, cudaErrorMisalignedAddress, cudaErrorInvalidConfiguration if a grid",
        "is too large, or the error of an allocation or a launch.",
    )
    status_type = "cudaError_t"
    status = "lw_status"
    has_failed = "lw_status != cudaSuccess"
    out_of_memory = "cudaErrorMemoryAllocation"

    def __init__(self, limits: Architecture) -> None:
        self._limits, self.arch, self.helpers = limits, limits.name, definitions(limits)
        self.advice = f"Compile with nvcc -arch={self.arch} -fmad=false, and never with fast math."

    def check_instruction(self, name: str, features: Sequence[str]) -> None:
        for feature in features:
            if not (found := re.fullmatch(r"sm_(\d+)", feature)):
                raise DeviceError(f"`{name}` needs {feature}, which {self.arch} does not have")
            if int(found[1]) > self._limits.capability:
                raise DeviceError(
                    f"`{name}` needs {feature} or later, but this is for {self.arch}",
                    hint=f'pass `arch="{feature}"`, or use another instruction',
                )

    def _shared_bytes(self, launch: Launch) -> tuple[int, int]:
        """The static and the dynamic."""
        limits, used = self._limits, {False: 0, True: 0}
        for alloc, size in launch.shared:
            is_dynamic = issubclass(alloc.mem, Shared) and alloc.mem.is_dynamic
            _, used[is_dynamic] = placed(used[is_dynamic], size)
            _, total = placed(used[False], used[True])
            if total > limits.shared_bytes:
                raise DeviceError(
                    f"with `{alloc.name}`, a block needs {total} bytes of shared memory, "
                    f"but {self.arch} allows {limits.shared_bytes}",
                    at=alloc,
                    hint="use smaller tiles or fewer stages",
                )
            if used[False] > limits.static_shared_bytes:
                raise DeviceError(
                    f"with `{alloc.name}`, a block needs {used[False]} bytes of static shared "
                    f"memory, but the most is {limits.static_shared_bytes}",
                    at=alloc,
                    hint=f"`DynamicShared` allows {limits.shared_bytes // KIB} KiB on {self.arch}",
                )
        return used[False], used[True]

    def kernel(self, launch: Launch) -> tuple[str, Sequence[str]]:
        if launch.threads > self._limits.threads:
            raise DeviceError(
                f"a block of this kernel needs {launch.threads} threads, "
                f"but {self.arch} allows {self._limits.threads}",
                hint="`divide_loop` the widest loop over threads, and leave the outer part `seq`",
            )
        _, dynamic = self._shared_bytes(launch)
        pool = f"extern __shared__ __align__({SHARED_ALIGNMENT}) unsigned char {SHARED_POOL}[];"
        head = f"static __global__ void __launch_bounds__({launch.threads})"
        return head, [pool] if dynamic else []

    def require_aligned(self, pointer: str, alignment: int) -> str:
        return f"if ((uintptr_t){pointer} % {alignment}) return cudaErrorMisalignedAddress;"

    def launch(
        self, name: str, launch: Launch, grid: Sequence[str], args: Sequence[str]
    ) -> Sequence[str]:
        for axis, extent, most in zip("xyz", grid, self._limits.grid, strict=False):
            if extent.isdigit() and int(extent) > most:
                raise DeviceError(
                    f"this grid has {extent} blocks along {axis}, but the most is {most}",
                    hint="the innermost loop over blocks is x, which may be the longest",
                )
        static, dynamic = self._shared_bytes(launch)
        ready = f"lw_make_grid(&lw_grid, {', '.join([*grid, '1', '1'][:3])}, &lw_status)"
        if placed(static, dynamic)[1] > self._limits.static_shared_bytes:
            ready += f"\n    && lw_allow_shared({name}, {dynamic}, &lw_status)"
        start = f"{name}<<<lw_grid, {launch.threads}, {dynamic}, stream>>>("
        gap = "\n    " * (len(start + ", ".join(args)) > _WIDTH - 16)
        work = f"{start}{gap}{', '.join(args)});\nlw_status = cudaGetLastError();"
        return [f"if ({ready}) {{", indented(work), "}"]

    def assembly(self, files: Mapping[str, str]) -> str:
        from .run._build import ptx

        return ptx(files, self.arch)


for _name in dict.fromkeys([DEFAULT_ARCHITECTURE, *ARCHITECTURES]):
    targets.register_dialect(Cuda(ARCHITECTURES[_name]))


def emit(procs: Iterable[Procedure], header_name: str, arch: str = DEFAULT_ARCHITECTURE) -> Library:
    """The `source` and `header` of the procs in CUDA, and by `p.node()` how to call each."""
    return targets.emit(procs, header_name, arch=arch)


def files(procs: Sequence[Procedure], stem: str) -> dict[str, str]:
    return targets.c_files(procs, stem, DEFAULT_ARCHITECTURE)

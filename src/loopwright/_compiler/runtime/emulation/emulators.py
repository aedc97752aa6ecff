"""The tools that compile and run code for a CPU that the host is not."""

from __future__ import annotations

import shutil
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from ...ir import nodes as ir
from ...ir.errors import BuildError
from ..features import ARM, RISCV, architecture, feature_flags, sve_lengths
from ..host import missing_features
from ..toolchain import Compiler, compiler_at, find_compiler, kernel_flags, native_features

_AVX512 = {"avx512f", "avx512bw", "avx512dq", "avx512vl"}
_SIMDE = "#include <simde/simde-common.h>"
_PACKAGES = {
    ARM: "gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user",
    RISCV: "clang-16 gcc-riscv64-linux-gnu libc6-dev-riscv64-cross qemu-user",
}
# Older versions lack the `__riscv_` intrinsics.
_CLANGS = [f"clang-{version}" for version in range(16, 24)]
# qemu 7.2 crashes on `vfcvt.rtz`, which clang's own vectorizers would use.
_SCALAR_LOOPS = ["-fno-vectorize", "-fno-slp-vectorize"]
# The last two fill with ones what RVV leaves unspecified, which shows code that relies on it.
_RISCV_CPU = "rv64,v=true,vlen=256,vext_spec=v1.0,rvv_ta_all_1s=true,rvv_ma_all_1s=true"


class Tools(NamedTuple):
    """`prelude` is C that precedes the kernel's, and `launcher` precedes the program's path."""

    compiler: Compiler
    flags: list[str]
    prelude: str = ""
    launcher: tuple[str, ...] = ()


def tools_for(proc: ir.Proc, features: Collection[str], uses_openmp: bool) -> Tools:
    """The host's own if it has the features. Errors blame `proc`."""
    missing = missing_features(native_features(features))
    if not missing:
        return Tools(find_compiler(), kernel_flags(features, uses_openmp))

    def lacking(hint: str) -> BuildError:
        message = f"`{proc.name}` needs {', '.join(missing)}, which this CPU lacks"
        return BuildError(message, at=proc.span, hint=hint)

    owner = architecture(features)

    def program(*names: str) -> str:
        if path := next(filter(None, map(shutil.which, names)), None):
            return path
        raise lacking(f"emulating that takes `{names[0]}`: apt install {_PACKAGES[str(owner)]}")

    target = feature_flags(features)
    if owner == ARM:
        length = max(sve_lengths(features), default=256) // 8
        launcher = (program("qemu-aarch64"), "-cpu", f"max,sve-default-vector-length={length}")
        compiler = compiler_at(program("aarch64-linux-gnu-gcc"), "-static")
    elif owner == RISCV:
        launcher = (program("qemu-riscv64"), "-cpu", _RISCV_CPU)
        program("riscv64-linux-gnu-gcc")  # for its linker and libraries
        compiler = compiler_at(program(*_CLANGS), "--target=riscv64-linux-gnu", "-static")
        target += _SCALAR_LOOPS
        uses_openmp = False  # Debian has no OpenMP runtime for it, so `par` loops run in order.
    elif not _AVX512.issuperset(missing) or missing_features(["avx2", "fma"]):
        raise lacking("only Arm, RISC-V and, on a CPU with AVX2, AVX-512 can be emulated")
    elif not find_compiler().accepts(_SIMDE):
        raise lacking("emulating that takes SIMDe: apt install libsimde-dev")
    else:
        flags = kernel_flags(set(features).difference(missing), uses_openmp)
        prelude = Path(__file__).with_name("avx512.h").read_text()
        return Tools(find_compiler(), [*flags, "-Wno-psabi"], prelude)
    return Tools(compiler, kernel_flags((), uses_openmp, target), "", launcher)

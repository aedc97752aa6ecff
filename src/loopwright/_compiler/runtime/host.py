"""What the CPU that we run on can do."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from collections.abc import Iterable

from .features import SVE_BITS

# Operating systems and compilers mostly differ in punctuation only; these are the exceptions.
_COMPILER_NAMES = {
    "pni": "sse3",
    "bmi1": "bmi",
    "abm": "lzcnt",
    "pclmulqdq": "pclmul",
    "shani": "sha",
    "rdrand": "rdrnd",
    "3dnowprefetch": "prfchw",
    "avx10": "avx",
    "asimd": "neon",
    "asimdhp": "fp16",
    "asimddp": "dotprod",
}

_FEATURE_FIELDS = ("flags", "Features", "isa")
_MODEL_FIELDS = ("vendor_id", "cpu family", "model", "model name", "CPU implementer", "CPU part")
_PR_SVE_GET_VL, _PR_SVE_VL_LEN_MASK = 51, 0xFFFF


def machine() -> str:
    return os.uname().machine if hasattr(os, "uname") else "unknown"


def is_x86() -> bool:
    return machine() in ("x86_64", "amd64")


def _sysctl(*names: str) -> str:
    import subprocess

    try:
        command = ["/usr/sbin/sysctl", "-n", *names]
        return subprocess.run(command, capture_output=True, text=True).stdout
    except OSError:
        return ""


@functools.cache
def _cpu() -> dict[str, str]:
    """The first processor's lines of /proc/cpuinfo, or what stands for them on macOS."""
    fields = {}
    if sys.platform == "darwin":
        fields["model name"] = _sysctl("machdep.cpu.brand_string")
        fields["flags"] = _sysctl("machdep.cpu.features", "machdep.cpu.leaf7_features")
        fields["Features"] = "asimd asimdhp asimddp" if machine() == "arm64" else ""
    with contextlib.suppress(OSError), open("/proc/cpuinfo", errors="replace") as lines:
        for line in iter(lines.readline, "\n"):
            if not line:
                break
            key, _, value = line.partition(":")
            fields[key.strip()] = value.strip()
    return fields


def _plain(feature: str) -> str:
    return "".join(filter(str.isalnum, feature.lower()))


def _sve_bits() -> int:
    import ctypes

    answer: int = ctypes.CDLL(None).prctl(_PR_SVE_GET_VL, 0, 0, 0, 0)
    return 8 * (max(answer, 0) & _PR_SVE_VL_LEN_MASK)


@functools.cache
def _features() -> frozenset[str]:
    names = [_plain(name) for key in _FEATURE_FIELDS for name in _cpu().get(key, "").split()]
    # RISC-V's line is like rv64imafdcv_zicsr: a letter for each of the main extensions.
    if "v" in _cpu().get("isa", "").partition("_")[0].removeprefix("rv64"):
        names.append("rvv")
    if "sve" in names:
        names.append(_plain(f"{SVE_BITS}{_sve_bits()}"))
    return frozenset(_COMPILER_NAMES.get(name, name) for name in names)


def missing_features(features: Iterable[str]) -> list[str]:
    """Those of these CPU features, named as the C compiler names them, that the host lacks."""
    return sorted({feature for feature in features if _plain(feature) not in _features()})


def cpu_identity() -> str:
    """Text that differs between CPUs for which the compiler may generate different code."""
    return "\n".join([machine(), *(_cpu().get(key, "") for key in _MODEL_FIELDS + _FEATURE_FIELDS)])

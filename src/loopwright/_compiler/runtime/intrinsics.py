"""Spare the compiler most of <immintrin.h>, which takes far longer to parse than a small kernel."""

from __future__ import annotations

from ..backend.library import Library
from .toolchain import native_features

_AVX2 = ("nmm", "avx", "avx2", "fma", "f16c")
_AVX512 = ("avx512f", "avx512vl", "avx512bw", "avx512dq", "avx512vlbw", "avx512vldq")


def lean_prelude(library: Library) -> str:
    """C that includes the usual parts and marks the header as seen; "" if it is not in use.

    It rests on the include guards of gcc and clang, so what fails with it is tried without.
    """
    is_emulated = len(native_features(library.features)) < len(library.features)
    if "<immintrin.h>" not in library.source or is_emulated:
        return ""
    parts = _AVX2 + _AVX512 * any(name.startswith("avx512") for name in library.features)
    guards = "#define _IMMINTRIN_H_INCLUDED\n#define __IMMINTRIN_H\n"
    return guards + "".join(f"#include <{part}intrin.h>\n" for part in parts)

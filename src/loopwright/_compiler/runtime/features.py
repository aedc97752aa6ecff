"""Which architecture some CPU features belong to, and the compiler flags that turn them on."""

from __future__ import annotations

from collections.abc import Iterable

from ..ir.errors import BuildError

X86, ARM, RISCV = "x86_64", "aarch64", "riscv64"

# A feature of its own, followed by a number: code for one length of SVE vector.
SVE_BITS = "sve-vector-bits="
_ARM_EXTENSIONS = ("fp16", "bf16", "dotprod", "i8mm", "sve", "sve2")


def architecture_of(feature: str) -> str:
    if feature in ("neon", *_ARM_EXTENSIONS) or feature.startswith(SVE_BITS):
        return ARM
    return RISCV if feature == "rvv" else X86


def architecture(features: Iterable[str]) -> str | None:
    """The one that has them all; None if there are none."""
    features = sorted(features)
    found = set(map(architecture_of, features))
    if len(found) > 1 or len(sve_lengths(features)) > 1:
        raise BuildError(
            f"no CPU has all of {', '.join(features)}",
            hint="use the instructions and memories of one machine",
        )
    return found.pop() if found else None


def sve_lengths(features: Iterable[str]) -> set[int]:
    lengths = (f.removeprefix(SVE_BITS) for f in features if f.startswith(SVE_BITS))
    return {int(bits) for bits in lengths if bits.isdigit()}


def sve_flags(features: Iterable[str]) -> list[str]:
    """Compilers take only powers of two. Without the flag the code is the same, but for a test."""
    return [f"-m{SVE_BITS}{bits}" for bits in sve_lengths(features) if bits.bit_count() == 1]


def feature_flags(features: Iterable[str]) -> list[str]:
    """What gcc or clang needs, for the architecture of these CPU features, to accept them."""
    features = sorted(set(features))
    owner = architecture(features)
    if owner == ARM:
        extensions = "".join(f"+{f}" for f in features if f in _ARM_EXTENSIONS)
        return [f"-march=armv8.2-a{extensions}", *sve_flags(features)] if extensions else []
    return ["-march=rv64gcv"] if owner == RISCV else [f"-m{f}" for f in features]

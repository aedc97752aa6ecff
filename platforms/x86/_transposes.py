"""Transposes by shuffles that stay within 16 bytes, which are the quick ones on x86."""

from __future__ import annotations

from .._vector.spelling import Spellings, Vector

_HEAD = "void $self($T *to, int64_t to_stride, const $T *from, int64_t stride) {"

SQUARE_OF_TALL = f"""
{_HEAD}
    for (int j = 0; j < $N; j += $Q)
        $transpose_tall(to + j * to_stride, to_stride, from + j, stride);
}}"""

_TALL_OF_PAIRS = f"""
{_HEAD}
    for (int i = 0; i < $N; i += 2 * $Q)
        $transpose_pair(to + i, to_stride, from + i * stride, stride);
}}"""


def _squares(v: Vector, count: int) -> str:
    """One square of 16 bytes a side, or two above each other, which go in a register's halves."""
    side, mm = 128 // v.bits, "_mm256" if count == 2 else "_mm"
    s, register = ("ps", f"__m{128 * count}") if v.bits == 32 else ("pd", f"__m{128 * count}d")

    def row(k: int) -> str:
        halves = (f"(const void *)(from + {k + half * side} * stride)" for half in range(count))
        load = f"loadu2_m128{'d' * (s == 'pd')}" if count == 2 else f"loadu_{s}"
        return f"{mm}_{load}({', '.join(reversed(list(halves)))})"

    lines = [f"const {register} r{k} = {row(k)};" for k in range(side)]
    columns = [
        f"{mm}_unpack{part}_{s}(r{k}, r{k + 1})" for part in ("lo", "hi") for k in range(0, side, 2)
    ]
    if side == 4:
        lines += [f"const {register} t{k} = {pair};" for k, pair in enumerate(columns)]
        columns = [
            f"{mm}_shuffle_ps(t{k}, t{k + 1}, {how})" for k in (0, 2) for how in ("0x44", "0xee")
        ]
    lines += [
        f"{mm}_storeu_{s}((void *)(to + {k} * to_stride), {c});" for k, c in enumerate(columns)
    ]
    return "\n    ".join([_HEAD, *lines]) + "\n}"


def transposes(v: Vector) -> Spellings:
    return {
        "transpose_small": _squares(v, 1),
        "transpose_pair": _squares(v, 2),
        "transpose_tall": "$transpose_pair" if v.isa.bits == 256 else _TALL_OF_PAIRS,
    }

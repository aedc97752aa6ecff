"""What the instructions mean. Those that differ only in their configuration share a meaning."""

from __future__ import annotations

from typing import NamedTuple

from .._definitions import indented, loops

_SCRATCH, _ACCUM = "i8", "i32"
_MEMORY = {_SCRATCH: "GEMM_SCRATCH", _ACCUM: "GEMM_ACCUM"}


class Meaning(NamedTuple):
    params: tuple[str, ...]
    asserts: tuple[str, ...]
    body: str

    def text(self, name: str, *more_asserts: str) -> str:
        lines = [*(f"assert {fact}" for fact in (*self.asserts, *more_asserts)), self.body]
        return f"def {name}({', '.join(self.params)}):\n" + indented("\n".join(lines))


def _local(name: str, type: str, rows: str = "n") -> str:
    return f"{name}: [{type}][{rows}, 16] @ {_MEMORY[type]}"


def _in_rows(name: str, dim: int = 0) -> tuple[str, str]:
    return f"stride({name}, {dim}) == 16", f"stride({name}, {dim + 1}) == 1"


_SIZES, _ONE_TILE = ("n: size", "m: size"), ("n <= 16", "m <= 16")


def _load(src: str, local: str, element: str = "src[i, j]") -> Meaning:
    last = element.count(",")
    return Meaning(
        (*_SIZES, f"src: {src}", _local("dst", local)),
        (*_ONE_TILE, f"stride(src, {last}) == 1", *_in_rows("dst")),
        loops(f"dst[i, j] = {element}", i="n", j="m"),
    )


def _zero(local: str) -> Meaning:
    body = loops("dst[i, j] = 0", i="n", j="m")
    return Meaning((*_SIZES, _local("dst", local)), (*_ONE_TILE, *_in_rows("dst")), body)


def _store(local: str, type: str, body: str = "dst[i, j] = src[i, j]", *scalars: str) -> Meaning:
    return Meaning(
        (*_SIZES, *scalars, _local("src", local), f"dst: [{type}][n, m]"),
        (*_ONE_TILE, "stride(dst, 1) == 1", *_in_rows("src")),
        loops(body, i="n", j="m"),
    )


_QUANTIZE = """\
src_tmp: i32
src_tmp = src[i, j]
tmp: f32
acc_scale(src_tmp, tmp, {scale})
tmp2: i8
clamp(tmp, tmp2)
if {act} == True:
    tmp2 = relu(tmp2)
dst[i, j] = tmp2"""

_DOT = loops("a: i32\nb: i32\na = A[i, k]\nb = B[k, j]\nC[i, j] += a * b", k="K")


def _product(body: str) -> Meaning:
    operands = _local("A", _SCRATCH, "N"), _local("B", _SCRATCH, "K"), _local("C", _ACCUM, "N")
    return Meaning(
        ("N: size", "M: size", "K: size", *operands),
        ("N <= 16", "M <= 16", "K <= 16", *_in_rows("A"), *_in_rows("B"), *_in_rows("C")),
        loops(body, i="N", j="M"),
    )


_BLOCKS = "dst: [i8][m, n, 16] @ GEMM_SCRATCH"
_FEW_BLOCKS = ("n <= 16", "m <= 4", *_in_rows("dst", 1))
_ROW = "dst: [i8][16] @ GEMM_SCRATCH"

LOAD = _load("[i8][n, m]", _SCRATCH)
LOAD_EVEN_ROWS = _load("[i8][n * 2 - 1, m]", _SCRATCH, "src[i * 2, j]")
LOAD_BLOCKS = Meaning(
    (*_SIZES, "src: [i8][n, 16 * m]", _BLOCKS),
    (*_FEW_BLOCKS, "stride(src, 1) == 1"),
    loops("dst[j, i, k] = src[i, 16 * j + k]", i="n", j="m", k=16),
)
LOAD_ROW = Meaning(
    ("src: [i8][16]", _ROW),
    ("stride(src, 0) == 1", "stride(dst, 0) == 1"),
    loops("dst[i] = src[i]", i=16),
)
LOAD_WIDENED = _load("[i8][n, m]", _ACCUM)
LOAD_SUMS = _load("[i32][n, m]", _ACCUM)
LOAD_BIAS = _load("[i32][m]", _ACCUM, "src[j]")
LOAD_REPEATED_ROW = Meaning(
    ("n: size", "src: [i32][1, 16]", _local("dst", _ACCUM)),
    ("n <= 16", "stride(src, 1) == 1", *_in_rows("dst")),
    loops("dst[i, j] = src[0, j]", i="n", j=16),
)
ZERO, ZERO_SUMS = _zero(_SCRATCH), _zero(_ACCUM)
ZERO_BLOCKS = Meaning(
    (*_SIZES, _BLOCKS), _FEW_BLOCKS, loops("dst[j, i, k] = 0", i="n", j="m", k=16)
)
ZERO_ROW = Meaning((_ROW,), ("stride(dst, 0) == 1",), loops("dst[i] = 0", i=16))
STORE, STORE_SUMS = _store(_SCRATCH, "i8"), _store(_ACCUM, "i32")
STORE_SCALED = _store(
    _ACCUM, "i8", _QUANTIZE.format(scale="scale", act="act"), "scale: f32", "act: bool"
)
STORE_AS_CONFIGURED = _store(
    _ACCUM, "i8", _QUANTIZE.format(scale="ConfigStore.scale", act="ConfigStore.act")
)
MATMUL, MATMUL_ADD = _product(f"C[i, j] = 0\n{_DOT}"), _product(_DOT)

SCALE = Meaning(("src: i32", "dst: f32", "scale: f32"), (), "dst = scale * f32(src)")
# Every step is exact, so no regrouping of it can change the rounding.
CLAMP = Meaning(
    ("src: f32", "dst: i8"),
    (),
    """\
below: f32
below = floor(src)
excess: f32
excess = src - below
dst = below + select(excess > 0.5 or excess == 0.5 and below % 2.0 == 1.0, 1.0, 0.0)""",
)
NOTHING = Meaning((), (), "pass")

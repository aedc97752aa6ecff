"""Every x86 instruction. Each is made when it is first asked for, so importing is quick."""

from __future__ import annotations

from collections.abc import Iterator

from loopwright import Procedure

from ._spec import Spec
from ._vectors import AVX2_F32, AVX2_F64, AVX2_UI16, AVX512_F32, AVX512_F64, Vector

_ARITHMETIC = {"add": "+", "sub": "-", "mul": "*", "div": "/"}


class _Rows(list[Spec]):
    """The instructions on one vector. In a name, `{mm}` is mm256 or mm512, `{isa}` avx2 or
    avx512, `{p}` ps or pd, and `{s}` ss or sd."""

    def __init__(self, vector: Vector) -> None:
        self.vector = vector

    def add(
        self,
        name: str,
        operands: str,
        lane: str,
        c: str,
        role: str = "",
        *,
        helpers: str = "",
        asserts: tuple[str, ...] = (),
        source: Vector | None = None,
    ) -> None:
        v = self.vector
        name = name.format(mm=f"mm{v.bits}", isa=v.isa, p=v.suffix, s=f"s{v.suffix[-1]}")
        self.append(Spec(name, v, operands, lane, c, helpers, role, asserts, source))

    def masked(
        self, name: str, operands: str, lane: str, c: str, role: str = "", *asserts: str
    ) -> None:
        """`lane` applies to the lanes below the operand that is a size or an index."""
        count = next(o for o in operands.split() if o.endswith((":size", ":index")))
        guarded = f"if i < {count.partition(':')[0]}:\n    {lane}"
        helpers = self.vector.mask_helpers()
        self.add(name, operands, guarded, c, role, helpers=helpers, asserts=asserts)


# fmt: off
def _moves(v: Vector, rows: _Rows) -> None:
    add, op, copy = rows.add, v.op, "dst[i] = src[i]"
    add("{mm}_setzero_{p}", "dst", "dst[i] = 0.0", f"$dst = {op('setzero')}", "zero")
    add("{isa}_set0_{p}", "out", "out[i] = 0.0", f"$out = {op('setzero')}")
    add("{mm}_loadu_{p}", "dst src:mem", copy, f"$dst = {op('loadu', '&$src')}", "load")
    add("{mm}_storeu_{p}", "dst:mem src", copy, op("storeu", "&$dst", "$src"), "store")
    add("{isa}_reg_copy_{p}", "dst src", copy, "$dst = $src", "copy")
    name, out, val = (
        ("{mm}_broadcast_{s}", "out", "val") if v.bits == 256 else ("{mm}_set1_{p}", "dst", "src"))
    add(name, f"{out} {val}:one", f"{out}[i] = {val}[0]",
        f"${out} = {op('set1', f'${val}')}", "broadcast")
    add(f"{name}_scalar", f"{out} {val}:scalar", f"{out}[i] = {val}",
        f"${out} = {op('set1', f'*${val}')}", "broadcast_scalar")
    add("{isa}_prefetch_{p}", "src:one", "pass", "__builtin_prefetch(&$src, 0, 3)", "prefetch")


def _arithmetic(v: Vector, rows: _Rows) -> None:
    add, op = rows.add, v.op
    for name, sign in _ARITHMETIC.items():
        add(f"{{mm}}_{name}_{{p}}", "out x y", f"out[i] = x[i] {sign} y[i]",
            f"$out = {op(name, '$x', '$y')}", name)
    for name in ("min", "max"):
        add(f"{{isa}}_{name}_{{p}}", "out x y", f"out[i] = {name}(x[i], y[i])",
            f"$out = {v.helper(name, '$x', '$y')}", name, helpers=v.extremum_helpers())
    for name, value, c, role in (
        ("{isa}_sign_{p}", "-src[i]", v.with_sign_bit("xor", "$src"), "neg"),
        ("{isa}_abs_{p}", "abs(src[i])", v.with_sign_bit("andnot", "$src"), "abs"),
        ("{mm}_sqrt_{p}", "sqrt(src[i])", op("sqrt", "$src"), "sqrt"),
        ("{mm}_relu_{p}", "relu(src[i])", op("max", "$src", op("setzero")), ""),
    ):
        add(name, "dst src", f"dst[i] = {value}", f"$dst = {c}", role)
    add("{isa}_select_{p}", "out x v y z", "out[i] = select(x[i], v[i], y[i], z[i])",
        f"$out = {v.where(v.compare('_CMP_LT_OQ', '$x', '$v'), '$y', '$z')}")


def _reductions(v: Vector, rows: _Rows) -> None:
    add, op, accumulate = rows.add, v.op, "dst[i] += src[i]"
    add("{isa}_reduce_add_wide_{p}", "dst src", accumulate,
        f"$dst = {op('add', '$dst', '$src')}", "accumulate")
    add("{mm}_fmadd_{p}" if v.bits == 256 else "{isa}_fma_{p}", "dst src1 src2",
        "dst[i] += src1[i] * src2[i]", f"$dst = {op('fmadd', '$src1', '$src2', '$dst')}", "fma")
    if v.bits == 512:
        add("{mm}_fmadd_{p}", "A B C", "C[i] += A[i] * B[i]",
            f"$C = {op('fmadd', '$A', '$B', '$C')}")
    add("{mm}_fmadd_{p}_broadcast", "dst lhs rhs:one", "dst[i] += lhs[i] * rhs[0]",
        f"$dst = {op('fmadd', '$lhs', op('set1', '$rhs'), '$dst')}", "fma_broadcast")
    add("{isa}_fma_pinned_{p}", "dst x y:one", "dst[i] += x[i] * y[0]",
        f"$dst = {v.helper('fma_pinned', '$x', op('set1', '$y'), '$dst')}", "fma_pinned",
        helpers=v.pinned_helpers())
    add("{isa}_fmadd_memu_{p}", "dst:mem val", "dst[i] += val[i]",
        op("storeu", "&$dst", op("add", op("loadu", "&$dst"), "$val")), "add_to_memory")
    for name, operands, lane, c, role in (
        ("sum_{p}", "dst:one src", "dst[0] += src[i]", f"$dst += {v.total('$src')}", "sum"),
        ("sum_{p}_scalar", "dst:scalar src", "dst += src[i]", f"*$dst += {v.total('$src')}",
         "sum_scalar"),
        ("assoc_reduce_add_{p}", "x result:scalar", "result += x[i]",
         f"*$result += {v.total('$x')}", ""),
    ):
        add("{isa}_" + name, operands, lane, c, role, helpers=v.total_helpers())


def _tails(v: Vector, rows: _Rows) -> None:
    """For any `n`. The DRAM window has every lane, and may overhang its buffer."""
    masked, op, copy, accumulate = rows.masked, v.op, "dst[i] = src[i]", "dst[i] += src[i]"
    loaded = v.load_first("$n", "&$src")
    masked("{isa}_masked_load_{p}", "n:index dst src:mem", copy,
           f"$dst = {v.first('$n', loaded, '$dst')}", "masked_load")
    masked("{isa}_masked_load_zero_{p}", "n:index dst src:mem", f"{copy}\nelse:\n    dst[i] = 0.0",
           f"$dst = {loaded}", "masked_load_zero")
    masked("{isa}_masked_store_{p}", "n:index dst:mem src", copy,
           v.store_first("$n", "&$dst", "$src"), "masked_store")
    masked("{isa}_masked_add_to_memory_{p}", "n:index dst:mem src", accumulate,
           v.add_to_first("$n", "&$dst", "$src"), "masked_add_to_memory")
    masked("{isa}_masked_accumulate_{p}", "n:index dst src", accumulate,
           f"$dst = {v.first('$n', op('add', '$dst', '$src'), '$dst')}", "masked_accumulate")
    masked("{isa}_masked_fma_{p}", "n:index dst x y", "dst[i] += x[i] * y[i]",
           f"$dst = {v.first('$n', op('fmadd', '$x', '$y', '$dst'), '$dst')}", "masked_fma")


def _prefixes(v: Vector, rows: _Rows) -> None:
    """Exo's masked forms that end with a positive `bound`."""
    masked, op, copy, fits = rows.masked, v.op, "dst[i] = src[i]", f"bound <= {v.lanes}"
    masked("{mm}_prefix_load_{p}", "dst src:mem bound:size", copy,
           f"$dst = {v.first('$bound', v.load_first('$bound', '&$src'), '$dst')}", "", fits)
    masked("{mm}_prefix_store_{p}", "dst:mem src bound:size", copy,
           v.store_first("$bound", "&$dst", "$src"), "", fits)
    masked("{mm}_prefix_broadcast_{s}", "out val:one bound:size", "out[i] = val[0]",
           f"$out = {v.first('$bound', op('set1', '$val'), '$out')}", "", fits)
    for name, sign in _ARITHMETIC.items():
        masked(f"{{mm}}_prefix_{name}_{{p}}", "out x y bound:size", f"out[i] = x[i] {sign} y[i]",
               f"$out = {v.first('$bound', op(name, '$x', '$y'), '$out')}", "", fits)


def _counted(v: Vector, rows: _Rows) -> None:
    """Exo's masked forms that start with a positive `N`, the length of any DRAM window."""
    masked, op, copy = rows.masked, v.op, "dst[i] = src[i]"
    fits, is_partial = f"N <= {v.lanes}", f"N < {v.lanes}"
    # Whatever the name suggests, the body keeps the other lanes.
    masked("{mm}_maskz_loadu_{p}", "N:size dst src:N", copy,
           f"$dst = {v.first('$N', v.load_first('$N', '&$src'), '$dst')}", "", fits)
    masked("{isa}_mask_storeu_{p}" if v.bits == 256 else "{mm}_mask_storeu_{p}",
           "N:size dst:N src", copy, v.store_first("$N", "&$dst", "$src"), "", fits)
    masked("{mm}_mask_add_{p}", "N:size out x y", "out[i] = x[i] + y[i]",
           f"$out = {v.first('$N', op('add', '$x', '$y'), '$out')}")
    masked("{mm}_mask_fmadd_{p}", "N:size A B C", "C[i] += A[i] * B[i]",
           f"$C = {v.first('$N', op('fmadd', '$A', '$B', '$C'), '$C')}", "", is_partial)
    masked("{mm}_mask_set1_{p}", "N:size dst src:one", "dst[i] = src[0]",
           f"$dst = {v.first('$N', op('set1', '$src'), '$dst')}", "", is_partial)


def _widenings() -> Iterator[Spec]:
    upper_512 = "_mm256_castpd_ps(_mm512_extractf64x4_pd(_mm512_castps_pd($src), 1))"
    for wide, narrow, lower, upper in (
        (AVX2_F64, AVX2_F32, "_mm256_castps256_ps128($src)", "_mm256_extractf128_ps($src, 1)"),
        (AVX512_F64, AVX512_F32, "_mm512_castps512_ps256($src)", upper_512),
    ):
        for half, index, c in (("lower", "i", lower), ("upper", f"{wide.lanes} + i", upper)):
            yield Spec(f"{wide.isa}_convert_f32_{half}_to_f64", wide, "dst src",
                       f"dst[i] = src[{index}]", f"$dst = {wide.op('cvtps', c)}", source=narrow)


def _integers() -> list[Spec]:
    rows, copy = _Rows(AVX2_UI16), "dst[i] = src[i]"
    rows.add("mm256_loadu_si256", "dst src:mem", copy,
             "$dst = _mm256_loadu_si256((const __m256i *)(const void *)&$src)", "load")
    rows.add("mm256_storeu_si256", "dst:mem src", copy,
             "_mm256_storeu_si256((__m256i *)(void *)&$dst, $src)", "store")
    rows.add("mm256_add_epi16", "out x y", "out[i] = x[i] + y[i]",
             "$out = _mm256_add_epi16($x, $y)", "add")
    # x / 3 == x * 0xaaab >> 17 for every 16-bit x; -21845 has those bits.
    rows.add("avx2_ui16_divide_by_3", "out x", "out[i] = x[i] / 3.0",
             "$out = _mm256_srli_epi16(_mm256_mulhi_epu16($x, _mm256_set1_epi16(-21845)), 1)")
    return rows
# fmt: on


# The builtin takes constants only, so this picks among them; a literal hint folds away.
_PREFETCH_HELPER = """\
static inline void lw_x86_prefetch(const void *p, long long hint) {
    switch (hint) {
"""
_PREFETCH_HELPER += "".join(
    f"    case {hint}: __builtin_prefetch(p, {hint // 4}, {hint % 4}); break;\n"
    for hint in range(1, 8)
)
_PREFETCH = Spec(
    "prefetch",
    AVX2_F32,
    "A:[R][1] locality_hint:size",
    "pass",
    "lw_x86_prefetch(&$A, $locality_hint)",
    helpers=_PREFETCH_HELPER + "    }\n}",
    asserts=("locality_hint < 8",),
)


def _all_specs() -> Iterator[Spec]:
    for vector in (AVX2_F32, AVX2_F64, AVX512_F32, AVX512_F64):
        rows = _Rows(vector)
        for group in (_moves, _arithmetic, _reductions, _tails, _prefixes, _counted):
            group(vector, rows)
        yield from rows
    yield from (*_widenings(), *_integers(), _PREFETCH)


SPECS = {spec.name: spec for spec in _all_specs()}
_made: dict[str, Procedure] = {}


def instruction(name: str) -> Procedure:
    """Always the same object for a name, even if two threads make it at once."""
    return _made.get(name) or _made.setdefault(name, SPECS[name].make())

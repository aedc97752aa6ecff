"""The kinds of x86 vector, and how C spells what AVX2 and AVX-512 do differently."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from loopwright import Memory
from loopwright.memories import AVX2, AVX512

# Not every kernel uses every function of a group, and clang would say so.
_HELPER = "static inline __attribute__((unused))"


@dataclass(frozen=True)
class Vector:
    """A register of one element type. Methods take and return C expressions."""

    isa: ClassVar[str]
    bits: ClassVar[int]
    memory: ClassVar[type[Memory]]
    features: ClassVar[tuple[str, ...]]

    type: str
    suffix: str  # of its intrinsics

    @property
    def lanes(self) -> int:
        return self.bits // int(self.type[-2:])

    @property
    def c_element(self) -> str:
        return "float" if self.type == "f32" else "double"

    @property
    def c_vector(self) -> str:
        return f"__m{self.bits}{'' if self.type == 'f32' else 'd'}"

    def op(self, name: str, *args: str) -> str:
        return f"_mm{self.bits}_{name}_{self.suffix}({', '.join(args)})"

    def helper(self, name: str, *args: str) -> str:
        return f"lw_{self.isa}_{name}_{self.suffix}({', '.join(args)})"

    def define(self, result: str, name: str, params: str, *body: str) -> str:
        lines = "".join(f"    {line}\n" for line in body)
        return f"{_HELPER} {result}\n{self.helper(name, params)} {{\n{lines}}}"

    def with_sign_bit(self, logic: str, x: str) -> str:
        """`logic(sign bit, x)`, on integers, since AVX-512F has no logic on floats."""
        mm, si = f"_mm{self.bits}", f"si{self.bits}"
        a, b = (f"{mm}_cast{self.suffix}_{si}({e})" for e in (self.op("set1", "-0.0"), x))
        return self.op(f"cast{si}", f"{mm}_{logic}_{si}({a}, {b})")

    def extremum_helpers(self) -> str:
        """x86's own min and max drop a NaN in their first operand."""
        v, is_nan, functions = self.c_vector, self.compare("_CMP_UNORD_Q", "a", "a"), []
        for name in ("min", "max"):
            result = self.where(is_nan, "a", self.op(name, "a", "b"))
            functions.append(self.define(v, name, f"{v} a, {v} b", f"return {result};"))
        return "\n".join(functions)

    def pinned_helpers(self) -> str:
        """With few registers to spare, gcc reloads an intrinsic's operands and spills its sum."""
        v, opcode = self.c_vector, f"vfmadd231{self.suffix}"
        return self.define(
            v,
            "fma_pinned",
            f"{v} x, {v} y, {v} sum",
            f"#ifdef __{self.features[-1].upper()}__",
            f'__asm__("{opcode} {{%2, %1, %0|%0, %1, %2}}" : "+v"(sum) : "v"(x), "v"(y));',
            "return sum;",
            "#else",
            f"return {self.op('fmadd', 'x', 'y', 'sum')};",
            "#endif",
        )

    def compare(self, predicate: str, a: str, b: str) -> str:
        raise NotImplementedError

    def where(self, mask: str, then: str, otherwise: str) -> str:
        raise NotImplementedError

    def first(self, n: str, then: str, otherwise: str) -> str:
        """`then` in the first `n` lanes and `otherwise` in the rest, for any 64-bit `n`."""
        raise NotImplementedError

    def load_first(self, n: str, address: str) -> str:
        """The first `n` elements, then zeros."""
        raise NotImplementedError

    def store_first(self, n: str, address: str, x: str) -> str:
        raise NotImplementedError

    def add_to_first(self, n: str, address: str, x: str) -> str:
        return self.store_first(n, address, self.op("add", self.load_first(n, address), x))

    def mask_helpers(self) -> str:
        raise NotImplementedError

    def total(self, x: str) -> str:
        raise NotImplementedError

    def total_helpers(self) -> str:
        return ""


class Avx2Vector(Vector):
    isa, bits, memory, features = "avx2", 256, AVX2, ("avx2", "fma")

    def compare(self, predicate: str, a: str, b: str) -> str:
        return self.op("cmp", a, b, predicate)

    def where(self, mask: str, then: str, otherwise: str) -> str:
        return self.op("blendv", otherwise, then, mask)

    def first(self, n: str, then: str, otherwise: str) -> str:
        return self.where(self.op("castsi256", self.helper("mask", n)), then, otherwise)

    def load_first(self, n: str, address: str) -> str:
        return self.op("maskload", address, self.helper("mask", n))

    def store_first(self, n: str, address: str, x: str) -> str:
        return self.helper("store_first", n, address, x)

    def add_to_first(self, n: str, address: str, x: str) -> str:
        return self.helper("add_to_first", n, address, x)

    def _in_pieces(self, name: str, adds: bool) -> str:
        """A masked store is slow on AMD's CPUs, and stalls a load of the elements beside it."""
        s, lanes, half = self.suffix, self.lanes, self.c_vector.replace("256", "128")

        def put(mm: str, load: str, store: str, x: str, p: str = "p") -> str:
            return f"{store}({p}, {f'{mm}_add_{s}({load}({p}), {x})' if adds else x});"

        whole = put("_mm256", f"_mm256_loadu_{s}", f"_mm256_storeu_{s}", "x")
        lower = put("_mm", f"_mm_loadu_{s}", f"_mm_storeu_{s}", "h")
        body = [
            f"if (n >= {lanes}) {{ {whole} return; }}",
            f"{half} h = _mm256_cast{s}256_{s}128(x);",
            f"if (n >= {lanes // 2}) {{",
            f"    {lower}",
            f"    h = {self.op('extractf128', 'x', '1')}, p += {lanes // 2}, n -= {lanes // 2};",
            "}",
            *(
                f"if (n > {k}) p[{k}] {'+=' if adds else '='} h[{k}];"
                for k in range(lanes // 2 - 1)
            ),
        ]
        return self.define(
            "void", name, f"long long n, {self.c_element} *p, {self.c_vector} x", *body
        )

    def mask_helpers(self) -> str:
        lanes = self.lanes
        numbers = ", ".join(str(k * lanes // 8) for k in range(8))
        mask = self.define(
            "__m256i",
            "mask",
            "long long n",
            f"int active = n < 0 ? 0 : n > {lanes} ? {lanes} : (int)n;",
            f"return _mm256_cmpgt_epi32(_mm256_set1_epi32(active), _mm256_setr_epi32({numbers}));",
        )
        stores = self._in_pieces("store_first", False), self._in_pieces("add_to_first", True)
        return "\n".join([mask, *stores])

    def total(self, x: str) -> str:
        return self.helper("total", x)

    def total_helpers(self) -> str:
        s, half = self.suffix, self.c_vector.replace("256", "128")
        halves = f"_mm256_cast{s}256_{s}128(x), {self.op('extractf128', 'x', '1')}"
        finish = {
            "ps": [
                "h = _mm_add_ps(h, _mm_movehl_ps(h, h));",
                "return _mm_cvtss_f32(_mm_add_ss(h, _mm_movehdup_ps(h)));",
            ],
            "pd": ["return _mm_cvtsd_f64(_mm_add_sd(h, _mm_unpackhi_pd(h, h)));"],
        }
        start = f"{half} h = _mm_add_{s}({halves});"
        return self.define(self.c_element, "total", f"{self.c_vector} x", start, *finish[s])


class Avx512Vector(Vector):
    isa, bits, memory, features = "avx512", 512, AVX512, ("avx512f",)

    def compare(self, predicate: str, a: str, b: str) -> str:
        return f"_mm512_cmp_{self.suffix}_mask({a}, {b}, {predicate})"

    def where(self, mask: str, then: str, otherwise: str) -> str:
        return self.op("mask_blend", mask, otherwise, then)

    def first(self, n: str, then: str, otherwise: str) -> str:
        return self.where(self.helper("mask", n), then, otherwise)

    def load_first(self, n: str, address: str) -> str:
        return self.op("maskz_loadu", self.helper("mask", n), address)

    def store_first(self, n: str, address: str, x: str) -> str:
        return self.op("mask_storeu", address, self.helper("mask", n), x)

    def mask_helpers(self) -> str:
        lanes, mask = self.lanes, f"__mmask{self.lanes}"
        return self.define(
            mask,
            "mask",
            "long long n",
            f"int active = n < 0 ? 0 : n > {lanes} ? {lanes} : (int)n;",
            f"return ({mask})((1u << active) - 1);",
        )

    def total(self, x: str) -> str:
        return self.op("reduce_add", x)


AVX2_F32, AVX2_F64 = Avx2Vector("f32", "ps"), Avx2Vector("f64", "pd")
AVX2_UI16 = Avx2Vector("ui16", "epi16")
AVX512_F32, AVX512_F64 = Avx512Vector("f32", "ps"), Avx512Vector("f64", "pd")

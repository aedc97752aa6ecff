"""The memories of tensor cores. The last two dimensions are a tile, which a warp holds."""

from __future__ import annotations

import builtins
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

from loopwright import MemGenError, Memory
from loopwright.gpu import WARP_SIZE, Space

from ._memories import literal_shape
from ._spec import ELEMENTS, choice


class Tile(NamedTuple):
    """One operand of an `mma.sync`: A is [m, k], B is [k, n] and C is [m, n]."""

    role: str
    rows: int
    columns: int
    type: str

    @property
    def per_lane(self) -> int:
        return self.rows * self.columns // WARP_SIZE

    @property
    def per_register(self) -> int:
        return 4 // ELEMENTS[self.type].bytes

    @property
    def registers(self) -> int:
        return self.per_lane // self.per_register

    @property
    def memory(self) -> builtins.type[Memory]:
        return {"a": MmaA, "b": MmaB, "c": MmaC}[self.role]

    @property
    def name(self) -> str:
        return f"{self.role}_{self.rows}x{self.columns}_{self.type}"

    def declaration(self, *leading: int) -> str:
        shape = ", ".join(map(str, (*leading, self.rows, self.columns)))
        return f"[{self.type}][{shape}] @ {self.memory.name()}"

    def position(self, i: str) -> tuple[str, str]:
        """C for the row and the column of a lane's element `i`."""
        group, member, p = "lw_lane() / 4", "lw_lane() % 4", self.per_register
        if self.role == "c":
            return f"{group} + {i} / 2 * 8", f"{member} * 2 + {i} % 2"
        register, k = (f"{i} / {p}", f"{member} * {p} + {i} % {p}") if p > 1 else (i, member)
        if self.role == "b":
            return f"{k} + {register} * {4 * p}", group
        return f"{group} + {register} % 2 * 8", f"{k} + {register} / 2 * {4 * p}"


class Product(NamedTuple):
    """One `mma.sync`."""

    m: int
    n: int
    k: int
    operand: str
    accumulator: str
    ptx_types: str
    architecture: str

    def tile(self, role: str) -> Tile:
        rows, columns = {"a": (self.m, self.k), "b": (self.k, self.n), "c": (self.m, self.n)}[role]
        return Tile(role, rows, columns, self.accumulator if role == "c" else self.operand)


PRODUCTS = {
    ("m16n8k8", "f16"): Product(16, 8, 8, "f16", "f32", "f32.f16.f16.f32", "sm_75"),
    ("m16n8k16", "f16"): Product(16, 8, 16, "f16", "f32", "f32.f16.f16.f32", "sm_80"),
    ("m16n8k8", "bf16"): Product(16, 8, 8, "bf16", "f32", "f32.bf16.bf16.f32", "sm_80"),
    ("m16n8k16", "bf16"): Product(16, 8, 16, "bf16", "f32", "f32.bf16.bf16.f32", "sm_80"),
    ("m16n8k4", "tf32"): Product(16, 8, 4, "f32", "f32", "f32.tf32.tf32.f32", "sm_80"),
    ("m16n8k8", "tf32"): Product(16, 8, 8, "f32", "f32", "f32.tf32.tf32.f32", "sm_80"),
    ("m8n8k16", "i8"): Product(8, 8, 16, "i8", "i32", "s32.s8.s8.s32", "sm_75"),
}
TILES = tuple(dict.fromkeys(p.tile(role) for p in PRODUCTS.values() for role in "abc"))


def product(shape: str, type: str) -> Product:
    name = choice("type", str(type), dict.fromkeys(name for _, name in PRODUCTS))
    shapes = [known for known, other in PRODUCTS if other == name]
    return PRODUCTS[choice(f"shape for {name}", shape, shapes), name]


class _Fragment(Memory):
    space = Space.Fragment
    addressable = False

    @classmethod
    def _tiles(cls) -> dict[tuple[str, int, int], tuple[str, str]]:
        """By element type and shape, the C before and after the name of one tile."""
        raise NotImplementedError

    @classmethod
    def alloc(cls, new_name: str, prim_type: str, shape: Sequence[str], srcinfo: Any) -> str:
        extents, tiles = literal_shape(cls, new_name, shape), cls._tiles()
        for (name, *tile), (before, after) in tiles.items():
            if ELEMENTS[name].ctype == prim_type and extents[-2:] == tile:
                return f"{before} {new_name}{''.join(f'[{n}]' for n in extents[:-2])}{after};"
        known = ", ".join(f"{name}[{rows}, {columns}]" for name, rows, columns in tiles)
        raise MemGenError(
            f"the last two dimensions of `{new_name}` are not a tile of {cls.name()}",
            hint=f"its tiles are {known}; use `divide_dim` and `rearrange_dim`",
        )

    @classmethod
    def window(
        cls,
        basetyp: Any,
        baseptr: str,
        indices: Sequence[str],
        strides: Sequence[str],
        srcinfo: Any,
    ) -> str:
        if list(indices[-2:]) != ["0", "0"] or basetyp.window_shape()[-2:] != basetyp.shape()[-2:]:
            raise MemGenError(
                f"a window of `{baseptr}` must be made of whole tiles of {cls.name()}",
                hint="make the tile the last two dimensions, with `divide_dim` and `rearrange_dim`",
            )
        return baseptr + "".join(f"[{index}]" for index in indices[:-2])


class _Mma(_Fragment):
    _role: ClassVar[str]

    @classmethod
    def _tiles(cls) -> dict[tuple[str, int, int], tuple[str, str]]:
        # A masked load keeps some elements, so they start with a value.
        return {
            (tile.type, tile.rows, tile.columns): (
                register_type(tile),
                f"[{tile.registers}] = {{}}",
            )
            for tile in TILES
            if tile.role == cls._role
        }


def register_type(tile: Tile) -> str:
    return ELEMENTS[tile.type].ctype if tile.role == "c" else "uint32_t"


class MmaA(_Mma):
    """Left operands of `mma`, as [..., m, k]."""

    _role = "a"


class MmaB(_Mma):
    """Right operands of `mma`, as [..., k, n]."""

    _role = "b"


class MmaC(_Mma):
    """Accumulators of `mma`, as [..., m, n]."""

    _role = "c"


class _Wmma(_Fragment):
    _use: ClassVar[str]
    _order: ClassVar[str] = ""

    @classmethod
    def global_(cls) -> str:
        return "#include <mma.h>\nnamespace wmma = nvcuda::wmma;"

    @classmethod
    def _tiles(cls) -> dict[tuple[str, int, int], tuple[str, str]]:
        is_operand = cls._use != "accumulator"
        if is_operand and not cls._order:
            raise MemGenError(f"{cls.name()} is only for the parameters of instructions")
        order = f", wmma::{cls._order}" * is_operand
        return {
            (name, 16, 16): (
                f"wmma::fragment<wmma::{cls._use}, 16, 16, 16, {ELEMENTS[name].ctype}{order}>",
                "",
            )
            for name in (("f16", "bf16") if is_operand else ("f32",))
        }


class AnyWmmaA(_Wmma):
    _use = "matrix_a"


class AnyWmmaB(_Wmma):
    _use = "matrix_b"


class WmmaA(AnyWmmaA):
    """Left operands of `wmma`, as [..., m, k], that are loaded from a matrix stored [m, k]."""

    _order = "row_major"


class WmmaAColumnMajor(AnyWmmaA):
    """Left operands of `wmma`, as [..., m, k], that are loaded from a matrix stored [k, m]."""

    _order = "col_major"


class WmmaB(AnyWmmaB):
    """Right operands of `wmma`, as [..., k, n], that are loaded from a matrix stored [k, n]."""

    _order = "row_major"


class WmmaBColumnMajor(AnyWmmaB):
    """Right operands of `wmma`, as [..., k, n], that are loaded from a matrix stored [n, k]."""

    _order = "col_major"


class WmmaC(_Wmma):
    """Accumulators of `wmma`, as [..., m, n]."""

    _use = "accumulator"

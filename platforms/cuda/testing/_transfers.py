"""Instructions that copy any fragment to and from global memory, for harnesses alone.

They share no lane map with the platform's loads and stores, which they are there to check.
"""

from __future__ import annotations

from loopwright import Memory, Procedure
from loopwright.gpu import Group, Traits

from ..._definitions import loops
from .. import Global, MmaA, MmaB, MmaC, WmmaA, WmmaAColumnMajor, WmmaB, WmmaBColumnMajor, WmmaC
from .._spec import ELEMENTS, define

FRAGMENTS = (MmaA, MmaB, MmaC, WmmaA, WmmaAColumnMajor, WmmaB, WmmaBColumnMajor, WmmaC)
# These can be read only by multiplying them, which spreads infinities and NaNs.
WMMA_OPERANDS = (WmmaA, WmmaAColumnMajor, WmmaB, WmmaBColumnMajor)

# The row and the column of element `i` of lane `4 * g + t`, with `p` elements to a register.
_POSITIONS = {
    MmaA: ("g + 8 * (i / p % 2)", "p * t + i % p + 4 * p * (i / (2 * p))"),
    MmaB: ("p * t + i % p + 4 * p * (i / p)", "g"),
    MmaC: ("g + 8 * (i / 2)", "2 * t + i % 2"),
}

_MMA = """\
const int g = threadIdx.x % 32 / 4, t = threadIdx.x % 4, p = 4 / sizeof(*tile);
(void)p;
for (int i = 0; i < {count}; i++) {{
    void *held = (char *)fragment + i * sizeof(*tile);
    {const}void *stored = &tile[({row}) * pitch + ({column}) * step];
    memcpy({direction}, sizeof(*tile));
}}"""
_WMMA_LOAD = """\
__shared__ __align__(32) {ctype} copy[256];
for (int i = threadIdx.x % 32; i < 256; i += 32) copy[i] = tile[{row} * pitch + {column} * step];
__syncwarp();
nvcuda::wmma::load_matrix_sync(fragment, copy, 16{layout});
__syncwarp();"""
_WMMA_STORE = """\
__shared__ __align__(32) float copy[256];
nvcuda::wmma::store_matrix_sync(copy, {sums}, 16, nvcuda::wmma::mem_row_major);
__syncwarp();
for (int i = threadIdx.x % 32; i < 256; i += 32)
    tile[i / 16 * pitch + i % 16 * step] = ({ctype})copy[i];
__syncwarp();"""
_TIMES_IDENTITY = """\
using namespace nvcuda::wmma;
__shared__ __align__(32) {ctype} ones[256];
for (int i = threadIdx.x % 32; i < 256; i += 32) ones[i] = ({ctype})(i % 17 ? 0.0f : 1.0f);
__syncwarp();
nvcuda::wmma::fragment<{other}, 16, 16, 16, {ctype}, row_major> identity;
nvcuda::wmma::fragment<accumulator, 16, 16, 16, float> product;
load_matrix_sync(identity, ones, 16);
fill_fragment(product, 0.0f);
mma_sync(product, {factors}, product);
"""


def _code(memory: type[Memory], ctype: str, elements: int, is_load: bool) -> str:
    if memory in _POSITIONS:
        row, column = _POSITIONS[memory]
        direction, const = ("held, stored", "const ") if is_load else ("stored, held", "")
        return _MMA.format(
            count=elements // 32, row=row, column=column, direction=direction, const=const
        )
    if is_load:
        order = -1 if memory in (WmmaAColumnMajor, WmmaBColumnMajor) else 1
        row, column = ("i / 16", "i % 16")[::order]
        layout = ", nvcuda::wmma::mem_row_major" if memory is WmmaC else ""
        return _WMMA_LOAD.format(ctype=ctype, row=row, column=column, layout=layout)
    if memory is WmmaC:
        return _WMMA_STORE.format(ctype=ctype, sums="fragment")
    is_left = memory in (WmmaA, WmmaAColumnMajor)
    product = _TIMES_IDENTITY.format(
        ctype=ctype,
        other="matrix_b" if is_left else "matrix_a",
        factors="fragment, identity" if is_left else "identity, fragment",
    )
    return product + _WMMA_STORE.format(ctype=ctype, sums="product")


def transfer(memory: type[Memory], type: str, rows: int, columns: int, is_load: bool) -> Procedure:
    """It takes `fragment, tile`."""
    name = f"check_{'load' if is_load else 'store'}_{memory.name()}_{rows}x{columns}_{type}"
    ctype, shape = ELEMENTS[type].ctype, f"[{type}][{rows}, {columns}]"
    params = f"F &fragment, {'const ' * is_load}{ctype} *tile, int pitch, int step"
    code = _code(memory, ctype, rows * columns, is_load)
    sides = ("fragment[i, j]", "tile[i, j]")
    return define(
        name,
        [f"fragment: {shape} @ {memory.name()}", f"tile: {shape} @ Global"],
        loops(" = ".join(sides if is_load else sides[::-1]), i=rows, j=columns),
        f"lw_{name}({{fragment_data}}, &{{tile_data}}, {{tile_stride:0}}, {{tile_stride:1}});",
        Traits(group=Group.Warp),
        memories=[memory, Global],
        helper=f"template <class F> static __device__ void lw_{name}({params}) {{\n{code}\n}}",
    )

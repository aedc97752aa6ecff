"""Instructions by which threads work together: barriers, shuffles, reductions and atomics."""

from __future__ import annotations

from collections.abc import Iterator

from loopwright import Procedure
from loopwright.gpu import WARP_SIZE, Group, Traits

from .._definitions import loops
from ._memories import GlobalOrShared, Registers
from ._spec import ELEMENTS, choice, define, device_function

_EVERY_LANE = "0xffffffffu"
_WORDS = ("f32", "f64", "i32", "ui32")
_REDUCTIONS = ("sum", "max", "min")

barrier = define(
    "barrier", [], "pass", "__syncthreads();", Traits(group=Group.Block, is_barrier=True)
)
warp_barrier = define(
    "warp_barrier", [], "pass", "__syncwarp();", Traits(group=Group.Warp, is_barrier=True)
)


def _lanes(name: str, type: str) -> str:
    return f"{name}: [{type}][{WARP_SIZE}] @ Registers"


def _shuffle(
    name: str, type: str, lane: str, function: str, amount: str, param: str = "", *asserts: str
) -> Procedure:
    type = choice("type", str(type), _WORDS)
    return define(
        f"{name}_{type}",
        [_lanes("dst", type), _lanes("src", type), *filter(None, [param])],
        loops(lane, l=WARP_SIZE),
        f"{{dst_data}} = {function}({_EVERY_LANE}, {{src_data}}, {amount});",
        Traits(group=Group.Warp, lane_operands=("dst", "src")),
        asserts=asserts,
        memories=[Registers],
    )


def shuffle(type: str = "f32") -> Procedure:
    """`dst[l] = src[lane]`, in every lane `l`."""
    lane, within = "dst[l] = src[lane]", f"0 <= lane and lane < {WARP_SIZE}"
    return _shuffle("shuffle", type, lane, "__shfl_sync", "(int){lane}", "lane: index", within)


def _shift(way: str, type: str, test: str, source: str) -> Procedure:
    lane = f"if {test}:\n    dst[l] = src[{source}]\nelse:\n    dst[l] = src[l]"
    function, within = f"__shfl_{way}_sync", f"delta < {WARP_SIZE}"
    return _shuffle(
        f"shuffle_{way}", type, lane, function, "(unsigned){delta}", "delta: size", within
    )


def shuffle_up(type: str = "f32") -> Procedure:
    """`dst[l] = src[l - delta]`, or `src[l]` where there is no such lane."""
    return _shift("up", type, "l >= delta", "l - delta")


def shuffle_down(type: str = "f32") -> Procedure:
    """`dst[l] = src[l + delta]`, or `src[l]` where there is no such lane."""
    return _shift("down", type, f"l + delta < {WARP_SIZE}", "l + delta")


def shuffle_xor(mask: int, type: str = "f32") -> Procedure:
    """`dst[l] = src[l ^ mask]`. Each bit `m` of the mask is spelt `+ m - 2 * m * (l / m % 2)`."""
    mask = choice("mask", mask, range(1, WARP_SIZE))
    flips = "".join(
        f" + {m} - {2 * m} * ({f'l / {m}' if m > 1 else 'l'} % 2)"
        for m in (16, 8, 4, 2, 1)
        if mask & m
    )
    lane = f"dst[l] = src[l{flips}]"
    return _shuffle(f"shuffle_xor{mask}", type, lane, "__shfl_xor_sync", str(mask))


def _combined(op: str, type: str, a: str, b: str) -> str:
    if op != "sum":
        return f"lw_{op}_{type}({a}, {b})"
    return f"(int32_t)((uint32_t){a} + (uint32_t){b})" if type == "i32" else f"{a} + {b}"


def _reduction(name: str, op: str, type: str, dst: str, target: str, **extents: int) -> Procedure:
    """`target` is the element of `dst` that takes in `src[l]`."""
    ctype, function = ELEMENTS[type].ctype, f"lw_warp_{op}_{type}"
    helper = device_function(
        f"{ctype} {function}({ctype} x)",
        "#pragma unroll",
        f"for (int mask = {WARP_SIZE // 2}; mask > 0; mask /= 2) {{",
        f"    const {ctype} other = __shfl_xor_sync({_EVERY_LANE}, x, mask);",
        f"    x = {_combined(op, type, 'x', 'other')};",
        "}",
        "return x;",
    )
    lvalue = "*{dst}" if target == "dst" else "{dst_data}"
    step = f"{target} += src[l]" if op == "sum" else f"{target} = {op}({target}, src[l])"
    return define(
        name,
        [dst, _lanes("src", type)],
        loops(step, **extents, l=WARP_SIZE),
        f"{lvalue} = {_combined(op, type, lvalue, f'{function}({{src_data}})')};",
        Traits(group=Group.Warp, lane_operands=("dst", "src") if extents else ("src",)),
        memories=[Registers],
        helper=helper,
    )


def _single(name: str, type: str, is_scalar: bool) -> tuple[str, str]:
    """The declaration of one value, and its use."""
    return (f"{name}: {type}", name) if is_scalar else (f"{name}: [{type}][1]", f"{name}[0]")


def warp_reduce(op: str, type: str = "f32", *, scalar_dst: bool = True) -> Procedure:
    """`dst += src[l]` over the lanes, or the same with "max" or "min". Every lane gets `dst`."""
    op, type = choice("reduction", op, _REDUCTIONS), choice("type", str(type), _WORDS)
    dst, target = _single("dst", type, scalar_dst)
    name = f"warp_{op}_{type}{'' if scalar_dst else '_to_element'}"
    return _reduction(name, op, type, f"{dst} @ Registers", target)


def warp_all_reduce(op: str, type: str = "f32") -> Procedure:
    """`dst[i] += src[l]` for all lanes `i` and `l`, or the same with "max" or "min"."""
    op, type = choice("reduction", op, _REDUCTIONS), choice("type", str(type), _WORDS)
    return _reduction(f"warp_all_{op}_{type}", op, type, _lanes("dst", type), "dst[i]", i=WARP_SIZE)


def atomic_add(
    type: str = "f32", *, scalar_dst: bool = False, scalar_src: bool = True
) -> Procedure:
    """`dst[0] += src`, which does not race with itself. Each is a scalar or an array's element."""
    type = choice("type", str(type), _WORDS)
    (dst, target), (src, value) = _single("dst", type, scalar_dst), _single("src", type, scalar_src)
    address = "{dst}" if scalar_dst else "&{dst_data}"
    return define(
        f"atomic_add_{type}{'' if scalar_src else '_element'}{'_to_scalar' if scalar_dst else ''}",
        [f"{dst} @ GlobalOrShared", src],
        f"{target} += {value}",
        f"atomicAdd({address}, {'*{src}' if scalar_src else '{src_data}'});",
        Traits(is_atomic=True),
        memories=[GlobalOrShared],
    )


def every() -> Iterator[Procedure]:
    yield from (barrier, warp_barrier)
    for type in _WORDS:
        yield from (shuffle(type), shuffle_up(type), shuffle_down(type))
        yield from (shuffle_xor(m, type) for m in (range(1, WARP_SIZE) if type == "f32" else [1]))
        for op in _REDUCTIONS:
            yield warp_all_reduce(op, type)
            yield from (warp_reduce(op, type, scalar_dst=is_scalar) for is_scalar in (True, False))
        for scalar_dst in (False, True):
            for scalar_src in (True, False):
                yield atomic_add(type, scalar_dst=scalar_dst, scalar_src=scalar_src)

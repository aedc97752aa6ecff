"""Instructions by which one thread moves several elements at once."""

from __future__ import annotations

from collections.abc import Iterator

from loopwright import Procedure
from loopwright.gpu import Group, Traits

from .._definitions import indented, loops
from ._memories import Global, Shared
from ._spec import ELEMENTS, choice, define, device_function

_VECTORS = {4: "uint32_t", 8: "uint2", 16: "uint4"}
_MASKS = (None, "whole", "prefix")
_COPY = "dst[i] = src[i]"
_UNIT_STRIDES = ("stride(dst, 0) == 1", "stride(src, 0) == 1")


def _widths(type: str) -> list[int]:
    return [width for width in _VECTORS if width >= ELEMENTS[type].bytes]


def _vector(type: str, bytes: int) -> tuple[str, int]:
    """The type's name, and the number of elements."""
    type = choice("type", str(type), ELEMENTS)
    return type, choice(f"width for {type}", bytes, _widths(type)) // ELEMENTS[type].bytes


def vector_copy(type: str, bytes: int = 16) -> Procedure:
    """`dst[i] = src[i]` in one access each. Either may be in Global, Shared or Registers."""
    type, count = _vector(type, bytes)
    vector = _VECTORS[bytes]
    return define(
        f"copy_{count}x{type}",
        [f"dst: [{type}][{count}]", f"src: [{type}][{count}]"],
        loops(_COPY, i=count),
        f"*({vector} *)&{{dst_data}} = *(const {vector} *)&{{src_data}};",
        Traits(alignment={"dst": bytes, "src": bytes}),
        asserts=_UNIT_STRIDES,
    )


def vector_zero(type: str, bytes: int = 16) -> Procedure:
    """`dst[i] = 0` in one access."""
    type, count = _vector(type, bytes)
    vector = _VECTORS[bytes]
    zero = f"make_{vector}({', '.join('0' * (bytes // 4))})" if bytes > 4 else "0"
    return define(
        f"zero_{count}x{type}",
        [f"dst: [{type}][{count}]"],
        loops(f"dst[i] = {ELEMENTS[type].zero}", i=count),
        f"*({vector} *)&{{dst_data}} = {zero};",
        Traits(alignment={"dst": bytes}),
        asserts=_UNIT_STRIDES[:1],
    )


def _async_helper(bytes: int, is_masked: bool) -> tuple[str, str]:
    name = f"lw_cp_async{bytes}{'_or_zero' * is_masked}"
    param, operand, value = (", int size", ", %2", ', "r"(size)') if is_masked else ("", "", "")
    # Only the widest copy can skip the first-level cache.
    cache = "cg" if bytes == 16 else "ca"
    return name, device_function(
        f"void {name}(void *dst, const void *src{param})",
        "const uint32_t address = (uint32_t)__cvta_generic_to_shared(dst);",
        f'asm volatile("cp.async.{cache}.shared.global [%0], [%1], {bytes}{operand};"',
        f'             :: "r"(address), "l"(src){value} : "memory");',
    )


def cp_async(type: str, bytes: int = 16, *, mask: str | None = None) -> Procedure:
    """`dst[i] = src[i]` from Global to Shared, in flight until a wait retires it.

    With the mask "whole", it copies `if valid`; with "prefix", the elements `if i < count`.
    What is not copied is set to zero.
    """
    type, count = _vector(type, bytes)
    element, mask = ELEMENTS[type], choice("mask", mask, _MASKS)
    params = [f"dst: [{type}][{count}] @ Shared", f"src: [{type}][{count}] @ Global"]
    body, zero, size = loops(_COPY, i=count), f"dst[i] = {element.zero}", ""
    if mask == "whole":
        params.append("valid: bool")
        body = f"if valid:\n{indented(body)}\nelse:\n{indented(loops(zero, i=count))}"
        size = f", {{valid}} ? {bytes} : 0"
    elif mask == "prefix":
        params.append("count: index")
        body = loops(f"if i < count:\n    {_COPY}\nelse:\n    {zero}", i=count)
        size = f", {element.bytes} * (int)lw_max(0, lw_min({{count}}, {count}))"
    function, helper = _async_helper(bytes, bool(mask))
    return define(
        f"cp_async_{count}x{type}{f'_{mask}' if mask else ''}",
        params,
        body,
        f"{function}(&{{dst_data}}, &{{src_data}}{size});",
        Traits(is_async=True, alignment={"dst": bytes, "src": bytes}),
        asserts=_UNIT_STRIDES,
        memories=[Shared, Global],
        helper=helper,
        architecture="sm_80",
    )


cp_async_commit = define(
    "cp_async_commit",
    [],
    "pass",
    'asm volatile("cp.async.commit_group;" ::: "memory");',
    Traits(group=Group.Block, commits=True),
    architecture="sm_80",
)
cp_async_wait = define(
    "cp_async_wait",
    ["pending: index"],
    "pass",
    'asm volatile("cp.async.wait_group %0;" :: "n"{pending} : "memory");',
    Traits(group=Group.Block, waits="pending"),
    asserts=["pending >= 0"],
    architecture="sm_80",
)


def every() -> Iterator[Procedure]:
    yield from (cp_async_commit, cp_async_wait)
    for type in ELEMENTS:
        for bytes in _widths(type):
            yield from (vector_copy(type, bytes), vector_zero(type, bytes))
            yield from (cp_async(type, bytes, mask=mask) for mask in _MASKS)

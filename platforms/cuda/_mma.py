"""`mma.sync`, and the instructions that fill and empty its fragments."""

from __future__ import annotations

from collections.abc import Iterator

from loopwright import ArgumentValueError, Procedure
from loopwright.gpu import Group, Traits

from .._definitions import indented, loops
from ._fragments import PRODUCTS, MmaA, MmaB, MmaC, Tile, product, register_type
from ._memories import GlobalOrShared, Shared
from ._spec import ELEMENTS, choice, define, device_function

LAYOUTS = ("row", "col")
_ROLES = ("a", "b", "c")
# The parameters of each mask.
_MASKS: dict[str | None, tuple[str, ...]] = {
    None: (),
    "rows": ("rows",),
    "columns": ("columns",),
    "both": ("rows", "columns"),
}
_INDEX = {"rows": "i", "columns": "j"}
_TF32_ERROR = "Approximate: the relative error of each product is at most 2**-10."
_WARP = Traits(group=Group.Warp)


def _tile(role: str, shape: str, type: str) -> Tile:
    return product(shape, type).tile(choice("role", role, _ROLES))


def product_body(m: int, n: int, k: int, operand: str, accumulator: str) -> str:
    a, b = (x if operand == accumulator else f"{accumulator}({x})" for x in ("a[i, k]", "b[k, j]"))
    return loops(f"c[i, j] += {a} * {b}", i=m, j=n, k=k)


def mma(shape: str = "m16n8k16", type: str = "f16") -> Procedure:
    """`c[i, j] += a[i, k] * b[k, j]` on fragments, with the operands widened first.

    With the type "tf32", the operands are f32, and each is rounded to 11 significant bits.
    """
    row = product(shape, type)
    tiles = [row.tile(role) for role in "cab"]
    c, a, b = ([f"{tile.role}[{r}]" for r in range(tile.registers)] for tile in tiles)
    numbers = iter(range(len(c + a + b)))
    d, x, y = ("{" + ", ".join(f"%{next(numbers)}" for _ in part) + "}" for part in (c, a, b))
    inputs = [f"lw_tf32({r})" if type == "tf32" else r for r in a + b]
    constraint = "+f" if row.accumulator == "f32" else "+r"
    name = f"mma_{shape}_{type}"
    helper = device_function(
        f"void lw_{name}({register_type(tiles[0])} *c, const uint32_t *a, const uint32_t *b)",
        f'asm volatile("mma.sync.aligned.{shape}.row.col.{row.ptx_types} "',
        f'             "{d}, {x}, {y}, {d};"',
        "             : " + ", ".join(f'"{constraint}"({r})' for r in c),
        "             : " + ", ".join(f'"r"({r})' for r in inputs) + ");",
    )
    return define(
        name,
        [f"{tile.role}: {tile.declaration()}" for tile in tiles],
        product_body(row.m, row.n, row.k, row.operand, row.accumulator),
        f"lw_{name}({{c_data}}, {{a_data}}, {{b_data}});",
        _WARP,
        memories=[MmaA, MmaB, MmaC],
        helper=helper,
        architecture=row.architecture,
        doc=_TF32_ERROR if type == "tf32" else "",
        ulps=2**13 if type == "tf32" else None,
    )


def _each(count: int, *lines: str, step: int = 1) -> str:
    """A template's loop over the elements that a lane holds."""
    head = f"for (int lw_i = 0; lw_i < {count}; {'lw_i++' if step == 1 else f'lw_i += {step}'})"
    return f"#pragma unroll\n{head} {{{{\n" + indented("\n".join(lines)) + "\n}}"


def zero_fragment(role: str = "c", shape: str = "m16n8k16", type: str = "f16") -> Procedure:
    """`dst[i, j] = 0`, in the operand `role` of `mma(shape, type)`."""
    tile = _tile(role, shape, type)
    return define(
        f"zero_{tile.name}",
        [f"dst: {tile.declaration()}"],
        loops(f"dst[i, j] = {ELEMENTS[tile.type].zero}", i=tile.rows, j=tile.columns),
        " = ".join(f"{{dst_data}}[{r}]" for r in range(tile.registers)) + " = 0;",
        _WARP,
        memories=[tile.memory],
    )


def _masked(statement: str, limits: tuple[str, ...], otherwise: str = "") -> str:
    if not limits:
        return statement
    test = " and ".join(f"{_INDEX[limit]} < {limit}" for limit in limits)
    return f"if {test}:\n    {statement}" + (f"\nelse:\n    {otherwise}" if otherwise else "")


def _c_test(limits: tuple[str, ...]) -> str:
    return " && ".join(f"lw_{limit[:-1]} < {{{limit}}}" for limit in limits)


def load_fragment(
    role: str,
    shape: str = "m16n8k16",
    type: str = "f16",
    layout: str = "row",
    *,
    mask: str | None = None,
    zero_fill: bool = False,
) -> Procedure:
    """`dst[i, j] = src[i, j]`, or `dst[j, i] = src[i, j]` for the layout "col".

    `src` is in Global or Shared, with any strides. A mask keeps to `i < rows`, `j < columns` or
    both; the other elements keep their values, or with `zero_fill` become zero.
    """
    tile, limits = _tile(role, shape, type), _MASKS[choice("mask", mask, _MASKS)]
    if zero_fill and not mask:
        raise ArgumentValueError("`zero_fill` needs a mask")
    order = 1 if choice("layout", layout, LAYOUTS) == "row" else -1
    rows, columns = (tile.rows, tile.columns)[::order]
    row, column = tile.position("lw_i")[::order]
    target, element = f"dst[{', '.join('ij'[::order])}]", ELEMENTS[tile.type]

    def put(value: str) -> str:
        if tile.role == "c":
            return f"{{dst_data}}[lw_i] = {value};"
        return f"lw_put({{dst_data}}, lw_i, {value});"

    lines = [f"if ({_c_test(limits)}) " * bool(limits) + put("{src_data:lw_row, lw_column}")]
    lines += [f"else {put(f'({element.ctype})0.0f')}"] * bool(zero_fill)
    zero = f"{target} = {element.zero}" if zero_fill else ""
    return define(
        f"load_{tile.name}_{layout}{f'_mask_{mask}' if mask else ''}{'_zero' * bool(zero_fill)}",
        [
            f"dst: {tile.declaration()}",
            f"src: [{tile.type}][{rows}, {columns}] @ GlobalOrShared",
            *(f"{limit}: index" for limit in limits),
        ],
        loops(_masked(f"{target} = src[i, j]", limits, zero), i=rows, j=columns),
        _each(
            tile.per_lane, f"const int lw_row = {row};", f"const int lw_column = {column};", *lines
        ),
        _WARP,
        memories=[tile.memory, GlobalOrShared],
    )


def store_fragment(
    shape: str = "m16n8k16", type: str = "f16", *, mask: str | None = None, aligned: bool = True
) -> Procedure:
    """`dst[i, j] = src[i, j]`, from an accumulator to Global or Shared.

    If `aligned`, it stores 8 bytes at a time, and the rows of `dst` must be aligned to that.
    A mask keeps to `i < rows`, `j < columns` or both.
    """
    tile, limits = _tile("c", shape, type), _MASKS[choice("mask", mask, _MASKS)]
    row, column = tile.position("lw_i")
    place, pair = "{dst_data:lw_row, lw_column}", "float2" if tile.type == "f32" else "int2"
    store = f"{place} = {{src_data}}[lw_i];"
    if aligned:
        both = f"*({pair} *)&{place} = make_{pair}({{src_data}}[lw_i], {{src_data}}[lw_i + 1]);"
        split = f"if (lw_column + 1 < {{columns}}) {both}\nelse {store}"
        store = split if "columns" in limits else both
    if limits:
        store = f"if ({_c_test(limits)}) {{{{\n{indented(store)}\n}}}}"
    lines = [f"const int lw_row = {row};", f"const int lw_column = {column};", store]
    return define(
        f"store_{tile.name}{f'_mask_{mask}' if mask else ''}{'' if aligned else '_unaligned'}",
        [
            f"dst: [{tile.type}][{tile.rows}, {tile.columns}] @ GlobalOrShared",
            f"src: {tile.declaration()}",
            *(f"{limit}: index" for limit in limits),
        ],
        loops(_masked("dst[i, j] = src[i, j]", limits), i=tile.rows, j=tile.columns),
        _each(tile.per_lane, *lines, step=2 if aligned else 1),
        Traits(group=Group.Warp, alignment={"dst": 8} if aligned else {}),
        asserts=["stride(dst, 1) == 1"] if aligned else [],
        memories=[MmaC, GlobalOrShared],
    )


def _ldmatrix_helper(count: int, is_transposed: bool) -> tuple[str, str]:
    name = f"lw_ldmatrix_x{count}{'_trans' * is_transposed}"
    params = "".join(f"uint32_t &r{r}, " for r in range(count))
    registers = ", ".join(f"%{r}" for r in range(count))
    outputs = ", ".join(f'"=r"(r{r})' for r in range(count))
    opcode = f"ldmatrix.sync.aligned.m8n8.x{count}{'.trans' * is_transposed}.shared.b16"
    return name, device_function(
        f"void {name}({params}const void *row)",
        "const uint32_t address = (uint32_t)__cvta_generic_to_shared(row);",
        f'asm volatile("{opcode} {{{registers}}}, [%{count}];"',
        f'             : {outputs} : "r"(address) : "memory");',
    )


def _can_ldmatrix(tile: Tile, layout: str) -> bool:
    """It transposes units of 16 bits only."""
    return ELEMENTS[tile.type].bytes == 2 or (tile.role == "a") == (layout == "row")


def ldmatrix(
    role: str,
    shape: str = "m16n8k16",
    type: str = "f16",
    layout: str = "row",
    *,
    pair: bool = False,
) -> Procedure:
    """As `load_fragment`, in one access to Shared, whose rows must be aligned to 16 bytes.

    With `pair`, it fills two fragments of B that are next to each other along n:
    `dst[t, i, j] = src[i, 8 * t + j]`, or `dst[t, j, i] = src[8 * t + i, j]` for "col".
    """
    tile = _tile(choice("role", role, "ab"), shape, type)
    order = 1 if choice("layout", layout, LAYOUTS) == "row" else -1
    if pair and role != "b":
        raise ArgumentValueError("only fragments of B are loaded in pairs")
    if not _can_ldmatrix(tile, layout):
        raise ArgumentValueError(
            f"`ldmatrix` needs k to be the last dimension of a matrix of {type}",
            hint="use `load_fragment`",
        )
    tiles, is_transposed = 2 if pair else 1, (role == "a") != (layout == "row")

    def step(lanes: int, count: int, size: int) -> list[str]:
        return [f"lw_lane() / {lanes} % {count} * {size}"] * (count > 1)

    # Each eight lanes give the rows of one register, which spans 16 bytes of k and 8 of m or n.
    depth = 4 * tile.per_register
    if role == "a":
        across, along = step(8, tile.rows // 8, 8), step(16, tile.columns // depth, depth)
    else:
        across, along = step(8 * tile.registers, tiles, 8), step(8, tile.registers, depth)
    major, minor = (along, across) if is_transposed else (across, along)
    address = f"{' + '.join([*major, 'lw_lane() % 8'])}, {' + '.join(minor) or 0}"
    fragments = ["{dst_data}", "{dst_data:1, 0, 0}"][:tiles]
    registers = [f"{fragment}[{r}]" for fragment in fragments for r in range(tile.registers)]
    function, helper = _ldmatrix_helper(len(registers), is_transposed)

    rows, columns = (tile.rows, tile.columns)[::order]
    k, n = ("i", "j")[::order]
    if pair:
        source = ", ".join((k, f"8 * t + {n}")[::order])
        body = loops(f"dst[t, {k}, {n}] = src[{source}]", t=2, i=rows, j=columns)
    else:
        body = loops(f"dst[{k}, {n}] = src[i, j]", i=rows, j=columns)
    stored = ", ".join(map(str, (tile.rows, tile.columns * tiles)[::order]))
    return define(
        f"ldmatrix_{tile.name}_{layout}{'_pair' * bool(pair)}",
        [
            f"dst: {tile.declaration(*[2] * bool(pair))}",
            f"src: [{tile.type}][{stored}] @ Shared",
        ],
        body,
        f"{function}(\n    {', '.join(registers)},\n    &{{src_data:{address}}});",
        Traits(group=Group.Warp, alignment={"src": 16}),
        asserts=["stride(src, 1) == 1"],
        memories=[tile.memory, Shared],
        helper=helper,
    )


def every() -> Iterator[Procedure]:
    for shape, type in PRODUCTS:
        yield mma(shape, type)
        for mask in _MASKS:
            yield from (store_fragment(shape, type, mask=mask, aligned=a) for a in (True, False))
        for role in _ROLES:
            yield zero_fragment(role, shape, type)
            for layout in LAYOUTS:
                for mask in _MASKS:
                    yield load_fragment(role, shape, type, layout, mask=mask)
                    if mask:
                        yield load_fragment(role, shape, type, layout, mask=mask, zero_fill=True)
                if role != "c" and _can_ldmatrix(_tile(role, shape, type), layout):
                    yield ldmatrix(role, shape, type, layout)
                    yield ldmatrix(role, shape, type, layout, pair=role == "b")

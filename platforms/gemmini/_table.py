"""Every instruction, as a row: a meaning, its C, and the configuration that it sets or needs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from . import _macros as c
from . import _meanings as means
from ._configs import LOAD_UNITS
from ._meanings import Meaning


class Row(NamedTuple):
    meaning: Meaning
    template: str | None = None  # None for a plain proc
    needs: tuple[str, ...] = ()  # what it asserts of the configs


class Split(NamedTuple):
    """A `_v2`: the meaning of a plain instruction, as a call to `configure` and one to `act`."""

    meaning: Meaning
    template: str
    configure: str
    values: tuple[str, ...]  # for each field that `configure` writes
    act: str


_PITCH, _STRIDE = "{src_stride:0}", "stride(src, 0)"
_SUFFIXES = ("", "_id1", "_id2")

Rows = Iterator[tuple[str, Row | Split]]


def _setter(template: str, params: tuple[str, ...], *writes: str) -> Row:
    return Row(Meaning(params, (), "\n".join(writes)), template)


def _configs() -> Rows:
    for suffix, unit in (*zip(_SUFFIXES, range(3), strict=True), ("_s2_id1", 1)):
        write = f"{LOAD_UNITS[unit].name()}.src_stride = src_stride"
        template = c.hold_ld(unit, "{src_stride}")
        yield f"config_ld_i8{suffix}", _setter(template, ("src_stride: stride",), write)
    repeats = "ConfigLoad.src_stride = 0"
    yield "config_zero", _setter(c.hold_ld(0, "0"), (), repeats)
    # It takes over the first load unit, so its body has to say so.
    writes = "ConfigLoadAcc.stride_set = stride_set", repeats
    yield "config_ld_acc_i32_vector", _setter(c.hold_ld(0, "0"), ("stride_set: bool",), *writes)
    params = "scale: f32", "dst_stride: stride", "act: bool"
    stores = (f"ConfigStore.{field} = {field}" for field in ("scale", "dst_stride", "act"))
    yield "config_st_acc_i8", _setter(c.hold_st("{dst_stride}"), params, *stores)
    yield "config_matmul", _setter(c.CONFIG_EX, (), "ConfigMatmul.done = True")


def _load(meaning: Meaning, move: str, stride: str, unit: int = 0, shrunk: bool = False) -> Row:
    restore = c.restore_ld(unit, always=shrunk)
    return Row(meaning, c.lines(c.config_ld(unit, stride, shrunk), move, restore))


def _strided_loads() -> Rows:
    for unit, suffix in enumerate(_SUFFIXES):
        needs = (f"{LOAD_UNITS[unit].name()}.src_stride == {_STRIDE}",)
        for name, meaning, move in (
            (f"ld_i8{suffix}", means.LOAD, c.mvin(unit)),
            (f"ld_i8_block{suffix}", means.LOAD_BLOCKS, c.mvin_blocks(unit)),
        ):
            both = c.lines(c.hold_ld(unit, _PITCH), move)
            split = Split(meaning, both, f"config_ld_i8{suffix}", (_STRIDE,), f"do_{name}")
            yield name, _load(meaning, move, _PITCH, unit)
            yield f"do_{name}", Row(meaning, move, needs)
            yield f"{name}_v2", split
            if unit:
                yield f"{name}_s2_v2", split


def _other_loads() -> Rows:
    yield "ld_i8_prototype", Row(means.LOAD)
    yield "ld_i8_s2", _load(means.LOAD_EVEN_ROWS, c.mvin(0), f"2 * {_PITCH}")
    yield "do_ld_i8_s2_id1", Row(means.LOAD_EVEN_ROWS, c.mvin_rows(1, step=2))
    one_row = c.mvin(0, columns="16", rows="1")
    yield "ld_i8_vector", _load(means.LOAD_ROW, one_row, "16")
    yield "do_ld_i8_vector", Row(means.LOAD_ROW, one_row)
    yield "ld_acc_i8", _load(means.LOAD_WIDENED, c.mvin(0), _PITCH, shrunk=True)
    yield "ld_acc_i32", _load(means.LOAD_SUMS, c.mvin(0), f"4 * {_PITCH}")
    yield "do_ld_acc_i32", Row(means.LOAD_SUMS, c.mvin_rows(0, step=1))
    yield "zero_block_id2", _load(means.ZERO_BLOCKS, c.mvin_blocks(2, "NULL"), "0", unit=2)


def _loads_without_stride() -> Rows:
    """A stride of 0 repeats one row, and a null source gives zeros whatever the stride is."""
    repeat = "config_ld_acc_i32_vector", ("True", "0"), ("ConfigLoad.src_stride == 0",)
    zero = "config_zero", ("0",), ()
    for name, meaning, move, (configure, values, needs) in (
        ("ld_acc_i32_vector", means.LOAD_REPEATED_ROW, c.mvin(0, columns="16"), repeat),
        ("ld_acc_i32_bias", means.LOAD_BIAS, c.mvin(0), repeat),
        ("zero_i8", means.ZERO, c.mvin(0, "NULL"), zero),
        ("zero_acc_i32", means.ZERO_SUMS, c.mvin(0, "NULL"), zero),
        ("zero_i8_vector", means.ZERO_ROW, c.mvin(0, "NULL", columns="16", rows="1"), zero),
    ):
        both = c.lines(c.hold_ld(0, "0"), move)
        yield name, _load(meaning, move, "0")
        yield f"do_{name}", Row(meaning, move, needs)
        yield f"{name}_v2", Split(meaning, both, configure, values, f"do_{name}")


def _stores() -> Rows:
    pitch, stride = "{dst_stride:0}", "stride(dst, 0)"
    for name, meaning, configure, move in (
        ("st_i8", means.STORE, c.config_st(pitch), c.mvout()),
        ("st_acc_i32", means.STORE_SUMS, c.config_st(f"4 * {pitch}"), c.mvout(is_raw=True)),
        ("st_acc_i8", means.STORE_SCALED, c.config_st(pitch, "{act}", "*{scale}"), c.mvout()),
    ):
        yield name, Row(meaning, c.lines(configure, move, c.RESTORE_STORE))
    needs = (f"ConfigStore.dst_stride == {stride}",)
    yield "do_st_acc_i8", Row(means.STORE_AS_CONFIGURED, c.mvout(), needs)
    both, values = c.lines(c.hold_st(pitch), c.mvout()), ("scale", stride, "act")
    for name in ("st_acc_i8_v2", "st_acc_i8_s2_v2"):
        yield name, Split(means.STORE_SCALED, both, "config_st_acc_i8", values, "do_st_acc_i8")


def _products() -> Rows:
    for name, meaning in (("matmul_i8", means.MATMUL), ("matmul_acc_i8", means.MATMUL_ADD)):
        work = c.matmul(accumulates=meaning is means.MATMUL_ADD)
        both = c.lines(c.CONFIG_EX, work)
        yield name, Row(meaning, both)
        yield f"do_{name}", Row(meaning, work, ("ConfigMatmul.done == True",))
        yield f"{name}_v2", Split(meaning, both, "config_matmul", ("True",), f"do_{name}")


def _on_the_host() -> Rows:
    yield "acc_scale", Row(means.SCALE, "*{dst} = *{scale} * (float)*{src};")
    yield "clamp", Row(means.CLAMP)
    yield "fence", Row(means.NOTHING, c.FENCE)


_FAMILIES = (
    *(_configs, _strided_loads, _other_loads, _loads_without_stride),
    *(_stores, _products, _on_the_host),
)
ROWS = {name: row for family in _FAMILIES for name, row in family()}

"""`check_instr` accepts right templates and catches planted wrong ones, on any host."""

from __future__ import annotations

import contextlib

import pytest

from loopwright import ArgumentValueError, BuildError, Memory, instr
from loopwright.testing import InstrMismatchError, check_instr, sample_calls


class Quad(Memory):
    """A user's registers, as the compiler's generic vectors."""

    addressable = False

    @classmethod
    def global_(cls):
        return "typedef float quad __attribute__((vector_size(16)));"

    @classmethod
    def alloc(cls, new_name, prim_type, shape, srcinfo):
        return f"quad {new_name}{''.join(f'[{n}]' for n in shape[:-1])};"

    @classmethod
    def window(cls, basetyp, baseptr, indices, strides, srcinfo):
        return baseptr + "".join(f"[{i}]" for i in indices[:-1])


def each_lane(statement, condition="1"):
    return f"for (int k = 0; k < 4; k++) if ({condition}) {statement};"


def masked_load(template):
    @instr(template)
    def load(n: index, dst: [f32][4] @ Quad, src: [f32][4]):
        assert stride(src, 0) == 1
        for i in seq(0, 4):
            if i < n:
                dst[i] = src[i]

    return load


def masked_store(template):
    @instr(template)
    def store(n: size, dst: [f32][n], src: [f32][4] @ Quad):
        assert n <= 4
        for i in seq(0, n):
            dst[i] = src[i]

    return store


def multiply_add(template):
    @instr(template)
    def madd(dst: [f32][4] @ Quad, x: [f32][4] @ Quad, y: f32):
        for i in seq(0, 4):
            dst[i] += x[i] * y

    return madd


def maximum(template):
    @instr(template)
    def larger(dst: f64, x: f64, y: f64):
        dst = max(x, y)

    return larger


def negate(template):
    @instr(template)
    def flip(dst: f32, x: f32):
        dst = -x

    return flip


def halve(template):
    @instr(template)
    def half(dst: i16, x: i16):
        dst = x / 2

    return half


LOAD = "{dst_data}[k] = (&{src_data})[k]"
STORE = "(&{dst_data})[k * {dst}.strides[0]] = {src_data}[k]"


def test_right_templates_pass():
    check_instr(
        masked_load(each_lane(LOAD, "k < {n}")),
        masked_store(each_lane(STORE, "k < {n}")),
        multiply_add("{dst_data} += {x_data} * *{y_data};"),
        multiply_add(each_lane("{dst_data}[k] = __builtin_fmaf({x_data}[k], *{y}, {dst_data}[k])")),
        maximum("*{dst} = *{x} > *{y} || *{x} != *{x} ? *{x} : *{y};"),
        negate("*{dst} = -*{x};"),
        halve("*{dst} = *{x} / 2;"),
    )


WRONG = {
    "zeroes inactive lanes": (
        masked_load,
        "{dst_data} = (quad){{0}};" + each_lane(LOAD, "k < {n}"),
        r"changes `dst\[.\]`",
    ),
    "reads past the end": (
        masked_load,
        each_lane(
            "{{ float v = ((volatile float *)&{src_data})[k]; if (k < {n}) {dst_data}[k] = v; }}"
        ),
        "crashed",
    ),
    "reads before the start": (
        masked_load,
        "if ({n} > 0) (void)((volatile float *)&{src_data})[-1];" + each_lane(LOAD, "k < {n}"),
        "crashed",
    ),
    "narrows the count": (masked_load, each_lane(LOAD, "k < (int){n}"), "n=-?(2147|4294)"),
    "needs alignment": (
        masked_load,
        "if ({n} > 3 && (uintptr_t)&{src_data} % 16) __builtin_trap();"
        + each_lane(LOAD, "k < {n}"),
        "crashed",
    ),
    "stores one too many": (masked_store, each_lane(STORE, "k <= {n}"), "crashed|outside"),
    "assumes unit stride": (
        masked_store,
        each_lane("(&{dst_data})[k] = {src_data}[k]", "k < {n}"),
        r"(?s)a gap between.*stride\(dst, 0\)=3",
    ),
    "subtracts": (multiply_add, "{dst_data} -= {x_data} * *{y};", r"gives `dst\[0\]`"),
    "clobbers an input": (multiply_add, "{x_data} *= *{y}; {dst_data} += {x_data};", "changes `x"),
    "drops a NaN": (maximum, "*{dst} = *{x} > *{y} ? *{x} : *{y};", "body gives nan"),
    "loses precision": (
        maximum,
        "*{dst} = (float)(*{x} > *{y} || *{x} != *{x} ? *{x} : *{y});",
        "gives `dst`",
    ),
    "loses the sign of zero": (negate, "*{dst} = 0.0f - *{x};", "body gives -0.0"),
    "rounds down": (halve, "*{dst} = *{x} >> 1;", "gives `dst`"),
}


@pytest.mark.parametrize("fault", WRONG)
def test_wrong_templates_are_caught(fault):
    make, template, message = WRONG[fault]
    with pytest.raises(InstrMismatchError, match=message) as caught:
        check_instr(make(template))
    assert caught.value.spans[0].filename == __file__


def test_the_culprit_among_several_is_named():
    good, bad = negate("*{dst} = -*{x};"), halve("*{dst} = *{x} >> 1;")
    with pytest.raises(InstrMismatchError, match="template of `half`"):
        check_instr(good, bad, good)
    with pytest.raises(BuildError, match="failed to compile `half`"):
        check_instr(good, halve("not C;"))


def test_an_operand_may_have_to_be_a_literal():
    @instr('_Static_assert({lane} >= 0, "an immediate"); *{dst} = {src_data}[{lane}];')
    def extract(dst: f32, src: [f32][4] @ Quad, lane: index):
        assert 0 <= lane < 4
        dst = src[lane]

    @instr('_Static_assert({lane} >= 0, "an immediate"); *{dst} = {src_data}[{lane} % 3];')
    def misses_one(dst: f32, src: [f32][4] @ Quad, lane: index):
        assert 0 <= lane < 4
        dst = src[lane]

    check_instr(extract)
    with pytest.raises(InstrMismatchError, match="lane=3"):
        check_instr(misses_one)


def test_an_approximation_states_its_range_and_error():
    @instr("*{dst} = 1 + *{x} * (1 + *{x} / 2);")
    def rough_exp(dst: f32, x: f32):
        dst = exp(x)

    check_instr(rough_exp, ranges={"x": (-0.1, 0.1)}, ulps=2000)
    with pytest.raises(InstrMismatchError):
        check_instr(rough_exp, ranges={"x": (-0.1, 0.1)})
    with pytest.raises(ArgumentValueError, match="'y'"):
        check_instr(rough_exp, ranges={"y": (0, 1)})


@pytest.mark.parametrize("ulps", [2000, 20])
def test_the_error_that_an_instruction_declares_is_allowed(ulps):
    @instr("*{dst} = 1 + *{x} * (1 + *{x} / 2);", ulps=ulps)
    def rough_exp(dst: f32, x: f32):
        dst = exp(x)

    with contextlib.nullcontext() if ulps == 2000 else pytest.raises(InstrMismatchError):
        check_instr(rough_exp, ranges={"x": (-0.1, 0.1)})


def test_sample_calls_show_what_the_body_does():
    @instr("")
    def add_some(dst: [i32][4], src: [i32][4], n: index):
        for i in seq(0, 4):
            if i < n:
                dst[i] += src[i]

    calls = sample_calls(add_some)
    assert {0, 3, 2**32} <= {call["n"] for call in calls}
    for call in calls:
        dst, src, active = call["dst"], call["src"], [i < call["n"] for i in range(4)]
        assert dst.written.tolist() == src.touched.tolist() == active
        assert (dst.after == dst.before + src.before * src.touched).all()


def test_a_memory_with_its_own_layout_is_reached_through_transfers():
    class Backwards(Quad):
        pass

    @instr(each_lane("{dst_data}[3 - k] = (&{src_data})[k]"))
    def load(dst: [f32][4] @ Backwards, src: [f32][4]):
        assert stride(src, 0) == 1
        for i in seq(0, 4):
            dst[i] = src[i]

    @instr(each_lane("(&{dst_data})[k] = {src_data}[3 - k]"))
    def store(dst: [f32][4], src: [f32][4] @ Backwards):
        assert stride(dst, 0) == 1
        for i in seq(0, 4):
            dst[i] = src[i]

    @instr("*{dst} = {tile_int}[1][3];")
    def corner(dst: f32, tile: [f32][2, 4] @ Backwards):
        dst = tile[1, 0]

    check_instr(load, store, corner, transfers={Backwards: (load, store)})
    with pytest.raises(InstrMismatchError):
        check_instr(corner)


def test_assertions_that_no_small_input_meets_are_an_error():
    @instr("")
    def huge(n: size, x: f32[n]):
        assert n > 1000000000

    with pytest.raises(ArgumentValueError, match="no small arguments"):
        check_instr(huge)

"""Any name compiles, and users' text stays in its comment."""

from __future__ import annotations

import keyword
import re
import subprocess

import numpy as np
import pytest

from loopwright import ParseError, build, compile_procs, config, instr, parse_proc, proc
from support.c_programs import compile_c, run_main
from support.installed import require

AWKWARD = """
    int double restrict new template this threadIdx NULL errno INFINITY M_PI I linux free expf main
    int64_t size_t INT64_MAX lw_alloc LW_AT ctxt _Bool __int128 _x data strides read y1 gamma div
    free_ α alpha größe 变量 select
""".split()


def proc_named(name, body="pass", params="x: f32"):
    return parse_proc(f"def {name}({params}):\n    {body}", {})


def test_awkward_variables(strict):
    params = ", ".join(f"{name}: [f32][n]" for name in AWKWARD)
    total = " + ".join(f"exp({name}[0])" for name in AWKWARD)
    body = f"t: f32[n]; t[0] = {total}; out = t[0]"
    p = proc_named("main", body, f"n: size, out: f32, {params}")
    out = np.zeros(1, np.float32)
    build(p)(out, *(np.zeros(1, np.float32) for _ in AWKWARD))
    assert out[0] == len(AWKWARD)


def test_awkward_procs(strict):
    procs = {name: proc_named(name, "x += 1.0") for name in AWKWARD if name != "select"}
    calls = "; ".join(f"{name}(x)" for name in procs)
    x = np.zeros(1, np.float32)
    build(parse_proc(f"def write(x: f32):\n    {calls}", procs))(x)
    assert x[0] == len(procs)


def test_an_export_keeps_its_name_when_others_want_it(tmp_path):
    renamed, kept = proc_named("exp", "x = 1.0"), proc_named("exp_", "x = 2.0")
    twins = {"a": proc_named("exp_", "x += 10.0"), "b": proc_named("exp_", "x += 20.0")}
    both = parse_proc("def both(x: f32):\n    a(x); b(x)", twins)
    main = 'int main(void) { float x; exp_(&x); both(&x); printf("%g", x); }'
    assert run_main(tmp_path, [renamed, kept, both], main).stdout == "32"


def test_shadowed_names(strict):
    @proc
    def f(x: f32[3]):
        for i in seq(1, 3):
            for i in seq(0, i):  # noqa: B020
                t: f32
                t = x[i]
                t: f32
                t = 1.0
                x[i] += t

    x = np.zeros(3, np.float32)
    build(f)(x)
    assert list(x) == [2, 1, 0]


def test_names_that_an_instruction_uses(strict):
    @instr(
        "for (int i = 0; i < LANES; i++) {{ float tmp = twice(({src}).data[i]); "
        "(&{dst_data})[i] = tmp; }}",
        "#define LANES 2\nstatic inline float twice(float v) { return 2 * v; }",
    )
    def double2(dst: [f32][2], src: [f32][2]):
        assert stride(dst, 0) == 1 and stride(src, 0) == 1
        for k in seq(0, 2):
            dst[k] = 2.0 * src[k]

    @proc
    def twice(LANES: size, tmp: f32[LANES, 2], v: f32[LANES, 2]):
        for i in seq(0, LANES):
            double2(tmp[i, :], v[i, :])

    out, v = np.zeros((3, 2), np.float32), np.arange(6, dtype=np.float32).reshape(3, 2)
    build(twice)(out, v)
    np.testing.assert_array_equal(out, 2 * v)


def test_awkward_configs(strict):
    @config
    class struct:
        double: f32
        λ: index

    @proc
    def f(x: f32):
        struct.double = 2.0
        struct.λ = 3
        x = struct.double + f32(struct.λ)

    x = np.zeros(1, np.float32)
    build(f)(x)
    assert x[0] == 5


@pytest.mark.parametrize("template", ["{y}", "{x_int}", "{x", "if (1) { {x}; }", "{}", "{x:>4}"])
def test_a_bad_template_is_refused_at_definition(template):
    with pytest.raises(ParseError, match="the template of `f`"):

        @instr(template)
        def f(x: f32):
            pass


DOC = "*/ int x = ; /* a\\\n*\\\n/ ??/\n*??/\n/ \0 \u202e \r \ud800 é\\"


def test_a_docstring_stays_a_comment(tmp_path):
    inner = proc_named("inner", f"{DOC!a}\n    x = 7.0")
    outer = parse_proc(f"def outer(x: f32):\n    {DOC!a}\n    inner(x)", {"inner": inner})
    main = 'int main(void) { float x; outer(&x); printf("%g", x); }'
    assert run_main(tmp_path, [outer], main).stdout == "7"


@pytest.mark.slow
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_every_name_in_the_standard_headers(compiler, tmp_path):
    headers = "math stdlib string stdio stdint stdbool".split()
    includes = "".join(f"#include <{name}.h>\n" for name in headers)
    command = [require(compiler), "-E", "-dD", "-P", "-"]
    text = subprocess.run(command, input=includes, capture_output=True, text=True).stdout
    words = sorted(set(re.findall(r"\b[A-Za-z]\w*", text)) - set(keyword.kwlist))
    procs = [proc_named(word, params=f"{word}: f32") for word in words]
    compile_procs(procs, tmp_path, "k.c", "k.h")
    (tmp_path / "all.c").write_text(includes + '#include "k.c"\n')
    compile_c(tmp_path, "-fsyntax-only", "all.c", compiler=compiler)
    assert len(words) > 500

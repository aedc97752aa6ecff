"""The compiler, the cache and the targets."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from loopwright import ArgumentValueError, BuildError, build, instr, interpret, parse_proc, proc
from loopwright.memories import AVX2, DRAM_STATIC
from loopwright.targets import Kernel, missing_features, register_target, target_names

DOUBLE = "def {name}(n: size, x: f32[n]):\n    for i in {loop}(0, n):\n        x[i] = 2.0 * x[i]"


def doubler(name="double_all", loop="seq"):
    return parse_proc(DOUBLE.format(name=name, loop=loop))


def doubles(kernel):
    x = np.arange(100, dtype=np.float32)
    kernel(x)
    return np.array_equal(x, 2 * np.arange(100))


@pytest.fixture
def cache(tmp_path, monkeypatch):
    build(doubler())  # so that the C caller is loaded, and stays out of this cache
    monkeypatch.setenv("LOOPWRIGHT_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def wrap_compiler(tmp_path, monkeypatch):
    """Sets CC to a script that runs some shell first; returns a count of its compiles."""
    real, script, log = os.environ.get("CC") or "cc", tmp_path / "my cc", tmp_path / "log"

    def wrap(shell=""):
        log.touch()
        script.write_text(f'#!/bin/sh\necho "$*" >> "{log}"\n{shell}\nexec {real} "$@"\n')
        script.chmod(0o755)
        monkeypatch.setenv("CC", shlex.quote(str(script)))
        return lambda: log.read_text().count("entry.c")

    return wrap


def in_new_process(code=""):
    program = (
        "import numpy, loopwright as lw\n"
        f"kernel = lw.build(lw.parse_proc({DOUBLE.format(name='fresh', loop='seq')!r}))\n"
        f"x = numpy.ones(3, 'f'); kernel(x); print(x.sum()); {code}"
    )
    return subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE, text=True)


def test_a_kernel_shows_its_source(cache):
    kernel = build(doubler())
    assert doubles(kernel)
    assert isinstance(kernel, Kernel) and kernel.name == "double_all"
    assert "int double_all(" in kernel.source
    assert kernel.source_path.read_text() == kernel.source
    assert kernel.source_path.is_relative_to(cache)


def test_the_cache_is_keyed_by_source_flags_and_compiler(cache, wrap_compiler, monkeypatch):
    build(doubler())
    compiles = wrap_compiler()
    assert doubles(build(doubler())) and doubles(build(doubler()))
    assert compiles() == 1
    build(doubler("other"))
    monkeypatch.setenv("LOOPWRIGHT_CFLAGS", "-O1")
    build(doubler())
    assert compiles() == 3


def test_xdg_cache_home(cache, tmp_path, monkeypatch):
    monkeypatch.delenv("LOOPWRIGHT_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert build(doubler()).source_path.is_relative_to(tmp_path / "loopwright")


def test_processes_share_a_cache_and_survive_its_corruption(cache):
    for child in [in_new_process() for _ in range(3)]:
        assert child.communicate()[0] == "6.0\n"
    for file in cache.glob("*/*.so"):
        file.write_bytes(file.read_bytes()[:5000])
    assert in_new_process().communicate()[0] == "6.0\n"
    assert not list(cache.glob(".*"))


def test_a_damaged_source_file_is_restored(cache):
    build(doubler()).source_path.write_text("damaged")
    kernel = build(doubler())
    assert doubles(kernel) and kernel.source_path.read_text() == kernel.source


def test_an_unwritable_cache_gives_way_to_a_temporary_one(cache):
    cache.write_text("a file, so that even root cannot make a directory here")
    total, path = in_new_process("print(kernel.source_path)").communicate()[0].split()
    assert total == "6.0" and not os.path.exists(path)


def test_threads_build_at_once(cache):
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda n: doubles(build(doubler(f"k{n % 2}"))), range(4)))


def test_a_failed_compile_says_why_and_leaves_nothing(cache):
    @instr("no_such_function({x_data});")
    def broken(x: f32):
        x = 0.0

    with pytest.raises(BuildError, match=r"(?s)failed to compile `p`.*no_such_function"):
        build(parse_proc("def p(x: f32): broken(x)"))
    assert not list(cache.iterdir())


def test_a_missing_library_is_an_error_at_build():
    @instr("elsewhere({x_data});", "void elsewhere(float *);")
    def unlinked(x: f32):
        x = 0.0

    with pytest.raises(BuildError, match="elsewhere"):
        build(parse_proc("def p(x: f32): unlinked(x)"))


@pytest.mark.parametrize("cc", ["", "no-such-compiler", shutil.which("false")])
def test_without_a_compiler_the_error_says_what_to_install(cc, monkeypatch, tmp_path):
    monkeypatch.setenv("CC", cc)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(BuildError, match="apt install gcc"):
        build(doubler())
    assert doubles(lambda x: interpret(doubler(), x))


def test_without_openmp_the_error_says_what_to_install(wrap_compiler):
    wrap_compiler('case "$*" in *-fopenmp*) exit 1;; esac')
    with pytest.raises(BuildError, match="(?s)need OpenMP.*libomp"):
        build(doubler(loop="par"))


def test_a_feature_that_the_host_lacks_is_named():
    @instr("*{x_data} = 0;", features=["avx512er", "xop"])
    def exotic(x: f32):
        x = 0.0

    missing = missing_features(["avx512er", "xop"])  # No CPU has both.
    with pytest.raises(BuildError, match=f"needs {', '.join(missing)}, which this CPU lacks"):
        build(parse_proc("def p(x: f32): exotic(x)"))
    with pytest.raises(BuildError, match="is an instruction"):
        build(exotic)


def test_a_register_cannot_be_an_argument():
    with pytest.raises(BuildError, match="`x` of `p` is in AVX2"):
        build(parse_proc("def p(x: [f32][8] @ AVX2): pass", {"AVX2": AVX2}))


@pytest.mark.parametrize("name", ["getpid", "memset", "gamma", "main", "lw_entry_enter", "größe"])
def test_awkward_names(name):
    assert doubles(build(doubler(name)))


def test_a_proc_with_no_arguments():
    assert build(parse_proc("def nothing(): pass"))() is None


def test_products_are_not_fused():
    x = np.full(16, 1 + 2**-12, np.float32)
    text = "def p(x: f32[16]):\n    for i in seq(0, 16):\n        x[i] = x[i] * x[i] - 1.0"
    build(parse_proc(text))(x)
    assert (x == 2**-11).all()


def test_python_runs_while_a_kernel_does():
    spin = "for (long k = 0; k < 4000000000 && !((volatile int *){f_data})[1]; k++) {{}}"

    @instr("((volatile int *){f_data})[0] = 1; " + spin + " {f_data}[2] = {f_data}[1];")
    def handshake(f: i32[3]):
        f[0] = 1
        f[2] = f[1]

    flags = np.zeros(3, np.int32)
    worker = threading.Thread(
        target=build(parse_proc("def p(f: i32[3]): handshake(f)")), args=[flags]
    )
    worker.start()
    while worker.is_alive() and not flags[0]:
        pass
    flags[1] = 1
    worker.join()
    assert flags[2] == 1


def test_threads_take_turns_at_static_memory():
    @proc
    def reverse(x: i32[100000]):
        t: i32[100000] @ DRAM_STATIC
        for i in seq(0, 100000):
            t[i] = x[i]
        for i in seq(0, 100000):
            x[i] = t[99999 - i]

    kernels = [build(reverse), build(reverse)]

    def stays_its_own(n):
        x = np.full(100000, n, np.int32)
        for _ in range(300):
            kernels[n % 2](x)
        return (x == n).all()

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(stays_its_own, range(4)))


def test_a_platform_adds_a_target():
    def on_interpreter(p):
        return Kernel(lambda *args: interpret(p, *args), name=p.name(), source=str(p))

    register_target("test-model", on_interpreter, can_run=lambda p: p.name() == "modelled")
    assert {"auto", "c", "test-model"} <= set(target_names())
    for name, target, language in [
        ("plain", "test-model", "def"),
        ("modelled", "auto", "def"),
        ("plain", "auto", "int"),
    ]:
        kernel = build(doubler(name), target)
        assert doubles(kernel) and f"{language} {name}(" in kernel.source
    with pytest.raises(ArgumentValueError, match="already a target"):
        register_target("c", on_interpreter)
    with pytest.raises(ArgumentValueError, match="(?s)no target 'cuba'.*auto, c"):
        build(doubler(), "cuba")

"""The text that is emitted for GPUs, and what is refused on the way."""

from __future__ import annotations

import pytest

from loopwright import (
    ArgumentValueError,
    DeviceError,
    MemGenError,
    compile_procs_to_strings,
    instr,
    parse_proc,
    targets,
)
from loopwright.cli import main
from loopwright.memories import AVX2
from loopwright.platforms import cuda
from support.cuda_samples import SAMPLES, gemm, on_host, transpose


@instr("_mm_pause();", features=("sse2",))
def pause():
    pass


SCOPE = {name: getattr(cuda, name) for name in cuda.__all__} | {
    "AVX2": AVX2,
    "pause": pause,
    "load": cuda.wmma_load("a"),
    "zero": cuda.zero_fragment(),
}


def kernel(*lines, grid="blocks(0, 1)"):
    body = "".join(f"\n        {line}" for line in lines)
    return parse_proc(f"def f(x: f32[2048] @ Global):\n    for b in {grid}:{body}", SCOPE)


def source_of(p, arch=None):
    return compile_procs_to_strings([p], "f.h", arch=arch)[0]


def test_text(golden):
    source, header = compile_procs_to_strings(SAMPLES, "samples.h")
    assert (source, header) == compile_procs_to_strings(SAMPLES, "samples.h", arch="sm_80")
    golden(header + source)


def test_entries_say_how_to_call():
    entries = cuda.emit([gemm, on_host], "f.h").entries
    launcher, plain = entries[gemm.node()], entries[on_host.node()]
    assert (launcher.is_launcher, plain.is_launcher) == (True, False)
    assert {str(name): n for name, n in launcher.alignments.items()} == {"A": 16, "B": 16, "C": 8}
    assert launcher.param_types[3:] == ("const __half *", "const __half *", "float *")


def test_the_language_follows_the_procs_unless_an_architecture_is_given():
    assert "__global__" in transpose.c_code_str()
    assert "cuda" not in on_host.c_code_str()
    assert 'extern "C" int on_host(' in source_of(on_host, "sm_90")


def test_what_threads_exchange_across_a_barrier_is_not_restrict():
    write, read = "    x[t] = 1.0", "    x[64 + t] = x[63 - t]"
    each = "for t in threads(0, 64):"
    assert "f_kernel(float *__restrict__ x)" in source_of(kernel(each, write))
    assert "f_kernel(float *x)" in source_of(kernel(each, write, "barrier()", each, read))


def test_each_kernel_has_dynamic_memory_of_its_own():
    big = kernel("a: f32[3] @ DynamicShared", "c: f32[16384] @ DynamicShared", "x[0] = 0.0")
    source, _ = compile_procs_to_strings([gemm, big], "f.h")
    assert "a = (float *)(lw_shared + 0);" in source
    assert "c = (float *)(lw_shared + 128);" in source
    assert "lw_allow_shared(f_kernel, 65664, &lw_status)" in source
    assert "lw_allow_shared(gemm_kernel" not in source


WARP = "for w in warps(0, 1):"
REFUSALS = {
    "threads": (
        ["for t in threads(0, 1025):", "    x[t] = 0.0"],
        (DeviceError, "needs 1025 threads, but sm_80 allows 1024", 2),
    ),
    "static": (
        ["a: f32[12288] @ Shared", "c: f32 @ Shared"],
        (DeviceError, "49156 bytes of static shared memory", 4),
    ),
    "total": (
        ["a: f32[1024] @ Shared", "c: f32[41000] @ DynamicShared"],
        (DeviceError, "168096 bytes of shared memory, but sm_80 allows 166912", 4),
    ),
    "cpu instruction": (["pause()"], (DeviceError, "needs sse2", 3)),
    "cpu memory": (["v: f32[8] @ AVX2"], (DeviceError, "a GPU has no AVX2", 3)),
    "swizzled row": (["s: f16[8, 12] @ SwizzledShared"], (MemGenError, "multiple of 8", 3)),
    "tile": ([WARP, "    c: f32[8, 16] @ MmaC"], (MemGenError, "not a tile of MmaC", 4)),
    "across tiles": (
        [WARP, "    c: f32[16, 16, 8] @ MmaC", "    zero(c[:, 0, :])"],
        (MemGenError, "whole tiles", 5),
    ),
    "swizzled wmma": (
        ["s: f16[16, 16] @ SwizzledShared", WARP, "    a: f16[16, 16] @ WmmaA", "    load(a, s)"],
        (DeviceError, "keeps only 8 elements together", 6),
    ),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_refusals_name_the_line(case):
    lines, (kind, message, line) = REFUSALS[case]
    with pytest.raises(kind, match=message) as caught:
        source_of(kernel(*lines))
    assert caught.value.spans[0].line == line


def test_limits_follow_the_architecture():
    large = kernel("c: f32[50000] @ DynamicShared")
    assert "200000" in source_of(large, "sm_90")
    with pytest.raises(DeviceError, match="sm_86 allows 101376"):
        source_of(large, "sm_86")
    with pytest.raises(DeviceError, match="needs sm_80 or later, but this is for sm_75") as caught:
        source_of(gemm, "sm_75")
    assert "fetch(" in str(caught.value)


def test_a_literal_grid_is_checked_early():
    tall = kernel("for c in blocks(0, 2):", "    pass", grid="blocks(0, 65536)")
    with pytest.raises(DeviceError, match="65536 blocks along y"):
        source_of(tall)


def test_a_gpu_instruction_in_plain_code():
    with pytest.raises(DeviceError, match="this is host code"):
        parse_proc("def f():\n    barrier()", SCOPE).c_code_str()


def test_bad_requests():
    with pytest.raises(ArgumentValueError, match="no architecture 'sm_70'"):
        source_of(transpose, "sm_70")
    with pytest.raises(ArgumentValueError, match="Exo's ABI"):
        compile_procs_to_strings([transpose], "f.h", exo_abi=True)
    with pytest.raises(TypeError, match="expected a GpuDialect"):
        targets.register_dialect("sm_80")


def test_command(tmp_path, capsys):
    file = tmp_path / "k.py"
    file.write_text("from support.cuda_samples import gemm\n__all__ = ['gemm']\n")
    command = ["compile", str(file), "-o", str(tmp_path / "out")]
    assert main([*command, "--arch", "sm_75"]) == 1
    assert "needs sm_80" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
    assert main([*command, "--arch", "sm_90"]) == 0
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["k.cu", "k.d", "k.h"]
    assert "-arch=sm_90" in (tmp_path / "out" / "k.cu").read_text()

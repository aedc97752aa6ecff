"""Every form of `mma.sync` that the emulator decodes, on x86-64 and on aarch64."""

from __future__ import annotations

import subprocess
from typing import NamedTuple

import ml_dtypes
import numpy as np

from loopwright import proc
from loopwright.platforms.cuda import Global, emulator
from loopwright.platforms.cuda.emulator._toolchain import SONAME, compile_cuda, compile_runtime
from support.installed import needs

pytestmark = needs("g++")

DTYPES = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "tf32": np.float32, "f32": np.float32}
DTYPES |= {"s8": np.int8, "u8": np.uint8, "s32": np.int32}


class Form(NamedTuple):
    m: int
    k: int
    a: str
    b: str
    sums: str

    def positions(self):
        """The row and the column of [lane, i] in A, B and C, by CUTLASS's formulas."""
        p, (g, t) = 4 // np.dtype(DTYPES[self.a]).itemsize, divmod(np.arange(32)[:, None], 4)
        a, b, c = (np.arange(n // 32) for n in (self.m * self.k, self.k * 8, self.m * 8))
        return (
            (g + 8 * (a // p % 2), p * t + a % p + 4 * p * (a // (2 * p))),
            (p * t + b % p + 4 * p * (b // p), g + 0 * b),
            (g + 8 * (c // 2), 2 * t + c % 2),
        )

    def registers(self, *matrices):
        return [m[at].view(np.uint32) for m, at in zip(matrices, self.positions(), strict=True)]

    def sample(self):
        """Each lane's registers before, and its sums after. Small integers make them exact."""
        rng = np.random.default_rng(0)
        shapes = {(self.m, self.k, 0): self.a, (self.k, 8, 1): self.b, (self.m, 8, 2): self.sums}
        limits = {"s8": (-128, 128), "u8": (0, 256)}
        a, b, c = (
            rng.integers(*limits.get(type, (-7, 8)), shape[:2]).astype(DTYPES[type])
            for shape, type in shapes.items()
        )
        d = (a.astype(float) @ b.astype(float) + c).astype(c.dtype)
        before = np.zeros((32, 12), np.uint32)
        for start, part in zip((0, 4, 8), self.registers(a, b, c), strict=True):
            before[:, start : start + part.shape[1]] = part
        return before, self.registers(a, b, d)[2]

    def statement(self):
        shapes = (self.m, self.k), (self.k, 8), (self.m, 8)
        zeros = (np.zeros(s, DTYPES[t]) for s, t in zip(shapes, self[2:], strict=True))
        a, b, c = (
            "{" + ", ".join(f"%{start + i}" for i in range(part.shape[1])) + "}"
            for start, part in zip((0, 4, 8), self.registers(*zeros), strict=True)
        )
        name = f"m{self.m}n8k{self.k}.row.col.{self.sums}.{self.a}.{self.b}.{self.sums}"
        operands = ", ".join(f'"+r"(r[{i}])' for i in range(12))
        return f'asm volatile("mma.sync.aligned.{name} {c}, {a}, {b}, {c};" : {operands});'


FORMS = [
    *(Form(16, k, t, t, "f32") for k in (8, 16) for t in ("f16", "bf16")),
    *(Form(16, k, "f16", "f16", "f16") for k in (8, 16)),
    *(Form(16, k, "tf32", "tf32", "f32") for k in (4, 8)),
    *(
        Form(m, k, a, b, "s32")
        for m, k in ((8, 16), (16, 16), (16, 32))
        for a, b in (("s8", "s8"), ("u8", "s8"), ("u8", "u8"))
    ),
]
# Values stay live in general and in float registers across each switch of fibers.
SOURCE = """
#include <stdint.h>
__global__ void kernel(uint32_t *words) {
    __shared__ float mirror[32];
    uint32_t *r = words + (blockIdx.x * 32 + threadIdx.x) * 12;
    const float own = sqrtf(threadIdx.x);
    mirror[threadIdx.x] = own;
    __syncthreads();
    switch (blockIdx.x) { CASES }
    if (__shfl_xor_sync(~0u, own, 31) != mirror[31 - threadIdx.x]) __trap();
}
extern "C" cudaError_t multiply(int64_t n, uint32_t *words, cudaStream_t stream) {
    kernel<<<n, 32, 0, stream>>>(words);
    return cudaGetLastError();
}
""".replace("CASES", "\n".join(f"case {n}: {f.statement()} break;" for n, f in enumerate(FORMS)))


@proc
def multiply(n: size, words: ui32[n, 32, 12] @ Global):
    for b in blocks(0, n):
        for t in threads(0, 1):
            words[b, 0, 0] = 0


def inputs():
    return np.stack([form.sample()[0] for form in FORMS])


def assert_right(words):
    for form, result in zip(FORMS, words, strict=True):
        sums = form.sample()[1]
        assert (result[:, 8 : 8 + sums.shape[1]] == sums).all(), form


def test_every_form():
    words = inputs()
    emulator.build(multiply, source=SOURCE)(words)
    assert_right(words)


DRIVER = r"""
#include <stdio.h>
extern "C" int lw_run(int (*)(const void *), const void *, int, bool, int, size_t);
static int blocks;
static int enter(const void *words) { return multiply(blocks, (uint32_t *)words, 0); }

// Shuffled threads; then one block too many, which must be a fault and not a crash.
extern "C" __attribute__((visibility("default"))) int main() {
    static uint32_t host[COUNT * 32 * 12], *words;
    fread(host, sizeof host, 1, stdin);
    cudaMalloc(&words, sizeof host);
    cudaMemcpy(words, host, sizeof host, cudaMemcpyDefault);
    blocks = COUNT;
    if (lw_run(enter, words, 2, true, 80, 1 << 16)) return 1;
    cudaMemcpy(host, words, sizeof host, cudaMemcpyDefault);
    fwrite(host, sizeof host, 1, stdout);
    return lw_run(enter, words + 12, 0, true, 80, 1 << 16) == cudaErrorIllegalAddress ? 0 : 2;
}
"""
CROSS, QEMU = "aarch64-linux-gnu-g++", "qemu-aarch64"


@needs(CROSS, QEMU)[1]
def test_on_aarch64(monkeypatch, tmp_path):
    monkeypatch.setenv("CXX", CROSS)
    text = SOURCE + DRIVER.replace("COUNT", str(len(FORMS)))
    (tmp_path / "libkernel.so").symlink_to(compile_cuda("aarch64", {"kernel.cu": text}, 80))
    (tmp_path / SONAME).symlink_to(compile_runtime())
    link = [CROSS, "-L.", "-lkernel", "-Wl,-rpath-link,.", "-o", "program"]
    subprocess.run(link, cwd=tmp_path, check=True)
    command = [QEMU, "-L", "/usr/aarch64-linux-gnu", "-E", "LD_LIBRARY_PATH=.", "program"]
    done = subprocess.run(command, cwd=tmp_path, input=inputs().tobytes(), capture_output=True)
    assert done.returncode == 0, done.stderr
    assert_right(np.frombuffer(done.stdout, np.uint32).reshape(-1, 32, 12))

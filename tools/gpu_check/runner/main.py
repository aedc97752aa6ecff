"""Check loopwright's CUDA instructions and apps on this machine's GPU, and time the apps."""

from __future__ import annotations

import argparse
import ctypes
import gzip
import json
import math
import os
import pickle
import shlex
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from ._cases import Buffer, Case
from .device import Failure, Program
from .problems import PROBLEMS

FOLDER = Path(__file__).resolve().parents[1]
SAMPLE_MS = 20  # Each timing queues about this much work.


def check_instructions(program: Program, folder: Path) -> dict[str, str | None]:
    """What is wrong with each, if anything."""
    problems: dict[str, str | None] = {}
    for name, symbol, cases in pickle.loads(
        gzip.decompress((folder / "cases.pickle.gz").read_bytes())
    ):
        for controls, buffers, ulps in cases:
            case = Case(controls, [Buffer(*buffer) for buffer in buffers], ulps)
            arrays = [np.frombuffer(buffer.before, np.uint8).copy() for buffer in case.buffers]
            try:
                program.call(symbol, list(controls.values()), arrays)
            except Failure as failure:  # A fault leaves the device unusable.
                raise Failure(f"`{name}`{case.circumstances()}: {failure}") from None
            problems[name] = problems.get(name) or case.mismatch([a.tobytes() for a in arrays])
    return problems


def is_right(program: Program, symbol: str, problem: str, sizes: tuple[int, ...]) -> bool:
    sample = PROBLEMS[problem].sample(*sizes)
    program.call(symbol, sizes, sample.arrays)
    return sample.is_right()


def time_interleaved(
    support: Program, entries: list[Any], arguments: Any, rounds: int
) -> list[float]:
    """Each entry's median milliseconds. Taking turns, they see the same clocks and heat."""

    def milliseconds(entry: Any, repeats: int) -> float:
        total = ctypes.c_float()
        support.check(
            support.functions.time_launches(entry, arguments, repeats, ctypes.byref(total))
        )
        return total.value / repeats

    warm = [min(milliseconds(entry, 1) for _ in range(2)) for entry in entries]
    repeats = [math.ceil(SAMPLE_MS / max(time, SAMPLE_MS / 200)) for time in warm]
    laps = [list(map(milliseconds, entries, repeats)) for _ in range(rounds)]
    return [statistics.median(times) for times in zip(*laps, strict=True)]


class Run:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.manifest = json.loads((FOLDER / "manifest.json").read_text())
        self.failures: list[str] = []
        self.support = self.compile("support", self.manifest["arch"])
        name, capability = ctypes.create_string_buffer(256), ctypes.c_int()
        self.support.check(self.support.functions.describe_device(name, ctypes.byref(capability)))
        self.arch = f"sm_{capability.value}"
        print(f"Device: {name.value.decode()} ({self.arch}); emitted for {self.manifest['arch']}")
        if capability.value < int(self.manifest["arch"].removeprefix("sm_")):
            raise Failure("the device is older than the architecture that was emitted for")

    def compile(self, folder: str, arch: str, *libraries: str) -> Program:
        flags = [*self.manifest["flags"], f"-arch={arch}", *libraries]
        return Program(FOLDER / folder, [*shlex.split(self.options.nvcc), "main.cu", *flags])

    def fail(self, message: str) -> None:
        self.failures.append(message)
        print(f"FAILED: {message}")

    def everything(self) -> None:
        batches, apps = self.manifest["instructions"], self.manifest["apps"]
        folders = [*batches, *(f"apps/{name}" for name in apps)]
        with ThreadPoolExecutor(self.options.jobs) as pool:
            compiled = pool.map(lambda folder: self.compile(folder, self.arch), folders)
            programs = dict(zip(folders, compiled, strict=True))
        cublas = None if self.options.no_cublas else self.compile("cublas", self.arch, "-lcublas")

        problems: dict[str, str | None] = {}
        for batch in batches:
            problems |= check_instructions(programs[batch], FOLDER / batch)
        for name, problem in problems.items():
            if problem:
                self.fail(f"the template of `{name}` {problem}")
        print(f"Instructions: {list(problems.values()).count(None)} of {len(problems)} are right")

        print(
            f"\n| App, at {self.options.size} | ms | Rate | Baseline | Its ms | Speed against it |"
        )
        print("|---" * 6 + "|")
        for name, app in apps.items():
            try:
                if self.check_app(name, app, programs[f"apps/{name}"]):
                    self.time_app(name, app, programs[f"apps/{name}"], cublas)
            except Failure as failure:
                raise Failure(f"{name}: {failure}") from None

    def check_app(self, name: str, app: dict[str, Any], program: Program) -> bool:
        multiples = app["multiples"]
        for rough in [*PROBLEMS[app["problem"]].sizes, (self.options.size,) * len(multiples)]:
            sizes = tuple(n + -n % multiple for n, multiple in zip(rough, multiples, strict=True))
            if not is_right(program, app["symbol"], app["problem"], sizes):
                self.fail(f"{name} differs from numpy at {sizes}")
                return False
        return True

    def time_app(
        self, name: str, app: dict[str, Any], program: Program, cublas: Program | None
    ) -> None:
        problem, size = PROBLEMS[app["problem"]], self.options.size
        sizes, entries = (size,) * len(app["multiples"]), [program.functions[app["symbol"]]]
        if not problem.is_product:
            entries.append(self.support.functions.enter_copy)
        elif cublas:
            symbol = f"enter_{app['problem']}"
            entries.append(cublas.functions[symbol])
            if not is_right(cublas, symbol, app["problem"], (48, 32, 80)):
                return self.fail(f"the baseline of {name} differs from numpy")
        with program.arguments(sizes, problem.sample(*sizes).arrays) as arguments:
            ours, *theirs = time_interleaved(self.support, entries, arguments, self.options.rounds)
        if problem.is_product:
            rate, baseline = f"{2 * size**3 / ours / 1e9:.3g} TFLOP/s", "cuBLAS"
        else:
            rate, baseline = f"{8 * size**2 / ours / 1e6:.4g} GB/s", "copy"
        against = (
            f"{baseline} | {theirs[0]:.4g} | {theirs[0] / ours:.2f}x" if theirs else "none | |"
        )
        print(f"| {name} | {ours:.4g} | {rate} | {against} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nvcc", default=os.environ.get("NVCC") or "nvcc", help="with any flags")
    parser.add_argument("--size", type=int, default=4096, help="of each axis, when timing")
    parser.add_argument("--rounds", type=int, default=15, help="of timing")
    parser.add_argument("--jobs", type=int, default=os.cpu_count() or 1, help="compiles at once")
    parser.add_argument("--no-cublas", action="store_true", help="time the products alone")
    options = parser.parse_args()
    if min(options.size, options.rounds, options.jobs) < 1 or options.size % 16:
        parser.error("--size, --rounds and --jobs must be positive, and --size a multiple of 16")
    try:
        run = Run(options)
        run.everything()
    except Failure as failure:
        sys.exit(f"FAILED: {failure}")
    if run.failures:
        sys.exit(f"\n{len(run.failures)} failed.")
    print("\nAll results are right.")

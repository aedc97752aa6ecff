"""Find the C compiler, choose its flags, and run it."""

from __future__ import annotations

import functools
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from ..ir.errors import BuildError
from . import host
from .features import feature_flags, sve_flags

_CANDIDATES = ("cc", "gcc", "clang")
_INSTALL_COMPILER = (
    "install one (`apt install gcc`, `dnf install gcc`, `xcode-select --install`), "
    "or set CC to its path"
)
_INSTALL_OPENMP = (
    "install it (`apt install libomp-dev` for clang, `brew install gcc` on macOS), "
    "or set CC to a gcc"
)
_MAX_DIAGNOSTIC_LINES = 30

# Hidden symbols bind within the library, so a proc named `read` is not libc's.
_SHARED_LIBRARY = ("-shared", "-fPIC", "-fvisibility=hidden", "-pipe")
_OPTIMISED = ("-std=c11", "-O3", "-fno-math-errno", "-Werror=implicit-function-declaration")
_EXACT = ("-ffp-contract=off",)


class CompileFailure(Exception):
    """What the compiler said. The caller knows what it was compiling, and so words the error."""


class Compiler(NamedTuple):
    command: tuple[str, ...]
    version: str
    makes_program: bool = False

    def link(self, source: Path, flags: Sequence[str], output: Path) -> None:
        """Compile one file to a shared library, or else to a program."""
        kind = ("-pipe",) if self.makes_program else _SHARED_LIBRARY
        # The source comes first so that libraries among the flags are linked.
        command = [*self.command, str(source), *kind, *flags, "-o", str(output)]
        result = _run(command)
        if result.returncode or not output.is_file():
            raise _failure(result, source.parent)

    def accepts(self, text: str) -> bool:
        """Does this pass the preprocessor?"""
        with tempfile.TemporaryDirectory() as directory:
            source = Path(directory, "probe.c")
            source.write_text(text + "\n")
            return not _run(
                [*self.command, "-E", *_words("LOOPWRIGHT_CFLAGS"), str(source)]
            ).returncode

    def check_openmp(self) -> None:
        with tempfile.TemporaryDirectory() as directory:
            source = Path(directory, "probe.c")
            source.write_text("void f(int *x) {\n#pragma omp parallel\n*x = 0;\n}\n")
            try:
                self._replace(makes_program=False).link(
                    source, ["-fopenmp"], source.with_suffix(".so")
                )
            except CompileFailure:
                raise BuildError(
                    f"`par` loops need OpenMP, which `{shlex.join(self.command)}` lacks",
                    hint=_INSTALL_OPENMP,
                ) from None


class Recipe(NamedTuple):
    """Stands in for a `Compiler` where a platform has tools of its own."""

    commands: tuple[tuple[str, ...], ...]
    versions: tuple[str, ...]

    def link(self, source: Path, flags: Sequence[str], output: Path) -> None:
        for command in self.commands:
            result = _run(command, source.parent)
            if result.returncode:
                raise _failure(result, source.parent)
        if not output.is_file():
            raise CompileFailure(f"it made no {output.name}")


def recipe(commands: Sequence[Sequence[str]]) -> Recipe:
    located, versions = [], []
    for name, *options in commands:
        if not (path := shutil.which(name)):
            raise BuildError(f"`{name}` was not found")
        located.append((os.path.abspath(path), *options))
        versions.append(_version(located[-1][0], os.stat(path).st_mtime_ns))
    return Recipe(tuple(located), tuple(versions))


@functools.cache
def _version(program: str, modified: int) -> str:
    return f"{_run([program, '--version']).stdout}{modified}"


def _failure(result: subprocess.CompletedProcess[str], directory: Path) -> CompileFailure:
    lines = result.stdout.replace(f"{directory}{os.sep}", "").splitlines()
    status = f"exit status {result.returncode}"
    return CompileFailure("\n".join(lines[:_MAX_DIAGNOSTIC_LINES]) or status)


def _run(command: Sequence[str], directory: Path | None = None) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command,
            cwd=directory,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        )
    except OSError as err:
        raise BuildError(f"cannot run the C compiler: {err}", hint=_INSTALL_COMPILER) from None


def _words(variable: str) -> list[str]:
    try:
        return shlex.split(os.environ.get(variable, ""))
    except ValueError as err:
        raise BuildError(f"cannot read ${variable}: {err}") from None


def find_compiler() -> Compiler:
    name, *options = _words("CC") or [next(filter(shutil.which, _CANDIDATES), "")]
    path = shutil.which(name)
    if not path:
        missing = f"CC is `{name}`, which" if name else "a C compiler"
        raise BuildError(f"{missing} was not found", hint=_INSTALL_COMPILER)
    return compiler_at(path, *options)


def compiler_at(path: str, *options: str) -> Compiler:
    return _identified((os.path.abspath(path), *options), os.stat(path).st_mtime_ns)


@functools.cache
def _identified(command: tuple[str, ...], modified: int) -> Compiler:
    result = _run([*command, "--version"])
    if result.returncode:
        raise BuildError(
            f"`{shlex.join(command)}` is not a working C compiler\n{result.stdout}".strip(),
            hint=_INSTALL_COMPILER,
        )
    return Compiler(command, f"{result.stdout}{modified}")


def native_features(features: Iterable[str]) -> list[str]:
    """Those that the CPU has to supply: the user's headers emulate the rest."""
    emulated = os.environ.get("LOOPWRIGHT_EMULATED_FEATURES", "").replace(",", " ").split()
    return sorted(set(features).difference(emulated))


def _host_flags(features: Sequence[str]) -> list[str]:
    if host.is_x86():
        return ["-march=native", *feature_flags(features)]
    if (sys.platform, host.machine()) == ("linux", "aarch64"):
        return ["-mcpu=native", *sve_flags(features)]  # It would conflict with a `-march`.
    return [] if sys.platform == "darwin" else feature_flags(features)


def kernel_flags(
    features: Iterable[str], uses_openmp: bool, target: Sequence[str] | None = None
) -> list[str]:
    """For the host, unless `target` has the flags for another CPU."""
    target = _host_flags(native_features(features)) if target is None else target
    threads = ["-fopenmp"] if uses_openmp else []
    return [*_OPTIMISED, *_EXACT, *target, *threads, *_words("LOOPWRIGHT_CFLAGS"), "-lm"]


def library_flags(features: Iterable[str], uses_openmp: bool) -> list[str]:
    """What emitted C needs of gcc or clang in a user's build, whatever the host."""
    threads = ["-fopenmp"] if uses_openmp else []
    return [*_EXACT, "-fno-math-errno", *feature_flags(features), *threads]

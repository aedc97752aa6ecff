"""Run each FILE, and write the source and header of the procs in its __all__, or else of
every public proc that it defines or derives. A file whose text would be the same keeps its
time stamp, and a failure leaves every file as it was.

example:
  loopwright compile blur.py -o build                  # build/blur.c, .h and .d
  loopwright compile blur.py gemm.py -s kernels -m avx2  # one library, for any AVX2 host
  loopwright compile blur.py -o generated --check      # in CI: are these up to date?
"""

from __future__ import annotations

import argparse
import importlib
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ._failure import Failure, UsageError
from ._options import add_loading_options

if TYPE_CHECKING:
    from .. import Procedure

_Texts = dict[Path, str | bytes]


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", metavar="FILE", nargs="+", type=Path, help="a Python file")
    add("-o", "--outdir", metavar="DIR", type=Path, default=Path(), help="(default: .)")
    add("-s", "--stem", help="write one STEM.c and STEM.h (default: a pair named for each FILE)")
    add("-t", "--target", help="write this target's files (default: c, or cuda if needed)")
    add_loading_options(parser)
    add("--arch", help="the GPU to write STEM.cu for, in place of STEM.c (default: sm_80)")
    add(
        "--exo-abi",
        action="store_true",
        help="void functions that take a context pointer first, and abort on failure",
    )
    add("--check", action="store_true", help="write nothing; fail if a file is missing or stale")
    add("-q", "--quiet", action="store_true", help="print errors only")
    add = parser.add_argument_group("for build systems").add_argument
    add("--depfile", metavar="PATH", type=Path, help="rules for Make (default: DIR/STEM.d)")
    add("--no-depfile", action="store_true", help="write no such rules")
    add("--stamp", metavar="PATH", type=Path, help="touch this on success; the rules are for it")
    add("--flags", action="store_true", help="also write STEM.flags, for `cc @STEM.flags`")


def run(args: argparse.Namespace) -> int:
    from .._compiler.runtime.files import is_current, write_together
    from ._depfile import rules

    libraries = _libraries(args)
    texts: _Texts = {}
    depfiles: dict[Path, str] = {}
    reports = []
    for stem, files in libraries.items():
        outputs, procs, inputs = _library(stem, files, args)
        depfile = args.depfile or args.outdir / f"{stem}.d"
        _refuse_to_overwrite([*outputs, depfile, *filter(None, [args.stamp])], args.files)
        inputs -= {os.path.abspath(path) for path in outputs}
        text = rules([args.stamp] if args.stamp else outputs, inputs)
        depfiles[depfile] = depfiles.get(depfile, "") + text
        texts.update(outputs)
        reports.append((list(outputs), ", ".join(dict.fromkeys(p.name() for p in procs))))
    if args.check:
        if stale := [path for path, text in texts.items() if not is_current(path, text)]:
            listed = [f"{path} is {'stale' if path.exists() else 'missing'}" for path in stale]
            raise Failure(f"{', '.join(listed)}\n  hint: run the same command without --check")
        changed = []
    else:
        stamp = {args.stamp: ""} if args.stamp else {}
        changed = write_together({**texts, **({} if args.no_depfile else depfiles), **stamp})
        if args.stamp:
            args.stamp.touch()
    for paths, names in [] if args.quiet else reports:
        written = [path for path in paths if path in changed]
        verb = "wrote" if written else "up to date:"
        print(f"{verb} {' and '.join(map(str, written or paths))}: {names}")
    return 0


def _libraries(args: argparse.Namespace) -> Mapping[str, Sequence[Path]]:
    """The files that go into each, by its stem."""
    files: list[Path] = list({file.resolve(): file for file in args.files}.values())
    if args.stem is not None:
        if not args.stem or Path(args.stem).name != args.stem:
            raise UsageError("--stem must be a file name, without a directory")
        return {args.stem: files}
    if len({file.stem for file in files}) < len(files):
        raise UsageError("two files have one name: compile them together with --stem")
    return {file.stem: [file] for file in files}


def _library(
    stem: str, files: Sequence[Path], args: argparse.Namespace
) -> tuple[_Texts, list[Procedure], set[str]]:
    from ._depfile import watching
    from ._progress import Progress
    from ._sources import as_machine, exported, loading

    procs: list[Procedure] = []
    with watching() as inputs, as_machine(args.machine):
        for file in files:
            _forget_namesakes(file, args.files)
            with loading(file, args) as module:
                procs += exported(module, file)
        with Progress(f"emitting {stem}"):
            texts = _emitted(list(dict.fromkeys(procs)), stem, args)
    inputs.update(os.path.abspath(file) for file in files)
    return {args.outdir / name: text for name, text in texts.items()}, procs, inputs


def _forget_namesakes(file: Path, all_files: Sequence[Path]) -> None:
    """Files in two directories may each have a sibling of one name, such as `common.py`."""
    home = file.resolve().parent
    others = {other.resolve().parent for other in all_files} - {home}
    for name, module in list(sys.modules.items()) if others else ():
        origin = getattr(module, "__dict__", {}).get("__file__")
        if origin and Path(origin).parent in others and (home / Path(origin).name).is_file():
            del sys.modules[name]


def _emitted(procs: Sequence[Procedure], stem: str, args: argparse.Namespace) -> dict[str, str]:
    from .._compiler.runtime.export import emit, source_suffix
    from .._compiler.runtime.toolchain import library_flags
    from ..targets import emit_files

    if args.target not in (None, "c", "cuda"):
        if args.exo_abi or args.arch or args.flags:
            raise UsageError("--exo-abi, --arch and --flags are for the targets c and cuda")
        return emit_files(procs, args.target, stem)
    arch = args.arch or ("sm_80" if args.target == "cuda" else None)
    if arch and arch.startswith("sm_"):
        importlib.import_module("..platforms.cuda", __package__)
    suffix = source_suffix(procs, arch)
    if args.target == "c" and suffix != ".c":
        raise Failure("this is code for a GPU\n  hint: use `--target cuda`, or `CUDA` in CMake")
    library = emit(procs, f"{stem}.h", exo_abi=args.exo_abi, arch=arch)
    texts = {stem + suffix: library.source, f"{stem}.h": library.header}
    if args.flags:
        flags = library_flags(library.features, library.uses_openmp)
        if suffix == ".cu":
            flags = ["-fmad=false", *(f"-Xcompiler={flag}" for flag in flags)]
        texts[f"{stem}.flags"] = " ".join(flags) + "\n"
    return texts


def _refuse_to_overwrite(outputs: Sequence[Path], sources: Sequence[Path]) -> None:
    for path in outputs:
        if any(path.resolve() == source.resolve() for source in sources):
            raise Failure(
                f"writing {path} would destroy the input\n  hint: choose another -o or -s"
            )

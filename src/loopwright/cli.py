"""The `loopwright` command."""

from __future__ import annotations

import argparse
import contextlib
import os
import sys
import traceback
import types
from collections.abc import Iterator, Sequence
from pathlib import Path

from . import __version__
from ._compiler.ir.errors import LoopwrightError
from ._compiler.ir.history import ProcHandle, ancestry
from ._compiler.ir.spelling import TYPES
from ._compiler.runtime.export import compile_procs, source_suffix

__all__ = ["main"]

# Not the file's own name, which could hide a module that it imports.
_MODULE_NAME = "__loopwright_file__"


class _Refusal(Exception):
    """The command cannot go on; the text says why."""


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="loopwright", description="Turn loop nests into C.")
    parser.add_argument("--version", action="version", version=f"loopwright {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    command = commands.add_parser(
        "compile",
        help="write the .c and .h of the procs that a Python file exports",
        description="Run FILE, and write the .c and .h of the procs in its __all__, or else of "
        "every public proc that it defines or derives.",
    )
    command.add_argument("file", metavar="FILE", type=Path, help="a Python file")
    command.add_argument(
        "-o",
        "--outdir",
        metavar="DIR",
        type=Path,
        default=Path(),
        help="where to write (default: .)",
    )
    command.add_argument("-s", "--stem", help="write STEM.c and STEM.h (default: FILE's stem)")
    command.add_argument(
        "--exo-abi",
        action="store_true",
        help="void functions that take a context pointer first, and abort on failure",
    )
    command.add_argument(
        "--arch", help="the GPU to write STEM.cu for, in place of STEM.c (default: sm_80 if needed)"
    )
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status: 0, 1 on failure, or 2 for wrong usage."""
    parser = _parser()
    args = parser.parse_args(argv)
    if args.stem is not None and (not args.stem or Path(args.stem).name != args.stem):
        parser.error("--stem must be a file name, without a directory")
    try:
        _compile(args.file, args.outdir, args.stem or args.file.stem, args.exo_abi, args.arch)
    except _Refusal as refusal:
        print(f"loopwright: {refusal}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _compile(file: Path, outdir: Path, stem: str, exo_abi: bool, arch: str | None) -> None:
    # FILE may change the working directory.
    directory, path = outdir.absolute(), file.absolute()
    try:
        text = file.read_bytes()
    except OSError as error:
        raise _Refusal(f"cannot read {file}: {error.strerror}") from None
    with _as_module(path) as module, _reporting(file):
        exec(compile(text, path, "exec", dont_inherit=True), vars(module))
        procs = _listed(module, file) if hasattr(module, "__all__") else _own(module, path)
        if not procs:
            raise _Refusal(
                f"{file} exports no proc\n"
                "  hint: define one with @proc under a public name, or list one in __all__"
            )
        source = stem + source_suffix(procs, arch)
        compile_procs(procs, directory, source, f"{stem}.h", exo_abi=exo_abi, arch=arch)
    names = ", ".join(dict.fromkeys(proc._root.name for proc in procs))
    print(f"wrote {outdir / source} and {outdir / stem}.h: {names}")


@contextlib.contextmanager
def _as_module(path: Path) -> Iterator[types.ModuleType]:
    """An empty module for the file, which can import its siblings and sees no arguments."""
    module = sys.modules[_MODULE_NAME] = types.ModuleType(_MODULE_NAME)
    module.__file__ = str(path)
    search_path, arguments = list(sys.path), sys.argv
    sys.path.insert(0, str(path.resolve().parent))
    sys.argv = [str(path)]
    try:
        yield module
    finally:
        sys.path[:], sys.argv = search_path, arguments
        sys.modules.pop(_MODULE_NAME, None)


@contextlib.contextmanager
def _reporting(file: Path) -> Iterator[None]:
    """Turn what the user's code raises into one message."""
    try:
        yield
    except _Refusal:
        raise
    except LoopwrightError as error:
        if error.call_site and not _is_users(error.call_site[0], error):
            error.call_site = None
        raise _Refusal(f"{type(error).__name__}: {error}") from None
    except SystemExit:
        raise _Refusal(f"{file} called exit() before anything was compiled") from None
    except Exception as error:
        lines = [f"{type(error).__name__}: {error}"]
        if isinstance(error, SyntaxError):
            lines = [f"{type(error).__name__}: {error.msg}"]
            place = f"{error.filename or file}:{error.lineno or 1}"
            lines.append(f"  at {place}: {(error.text or '').strip()}".rstrip(": "))
        elif frames := _users_frames(error):
            lines.append(f"  at {frames[-1].filename}:{frames[-1].lineno}: {frames[-1].line}")
        elif not isinstance(error, ValueError) or "null bytes" not in str(error):
            raise
        if isinstance(error, NameError) and error.name in TYPES:
            lines.append("  hint: start the file with `from __future__ import annotations`")
        raise _Refusal("\n".join(lines)) from None


def _users_frames(error: BaseException) -> list[traceback.FrameSummary]:
    """Those of the traceback that are neither loopwright's nor an installed library's."""
    ours = (os.path.dirname(__file__) + os.sep, os.path.dirname(os.__file__) + os.sep, "<")
    return [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith(ours) and "site-packages" not in frame.filename
    ]


def _is_users(filename: str, error: BaseException) -> bool:
    return any(frame.filename == filename for frame in _users_frames(error))


def _is_proc(value: object) -> bool:
    return isinstance(value, ProcHandle) and not value._root.instr


def _listed(module: types.ModuleType, file: Path) -> list[ProcHandle]:
    names = module.__all__
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise _Refusal(f"the __all__ of {file} must be a list of names")
    if missing := [name for name in names if not hasattr(module, name)]:
        raise _Refusal(f"the __all__ of {file} has `{missing[0]}`, which it does not define")
    return [value for name in names if _is_proc(value := getattr(module, name))]


def _own(module: types.ModuleType, path: Path) -> list[ProcHandle]:
    """The public procs that the file made, without the earlier steps of a schedule."""
    others = [m for m in list(sys.modules.values()) if isinstance(m, types.ModuleType)]
    elsewhere = {
        id(value)
        for other in others
        if other is not module
        for value in list(object.__getattribute__(other, "__dict__").values())
        if issubclass(type(value), ProcHandle)
    }
    procs: list[ProcHandle] = [
        value
        for name, value in vars(module).items()
        if not name.startswith("_") and _is_proc(value)
        if id(value) not in elsewhere or _is_made_in(value, path)
    ]
    superseded = {
        earlier
        for proc in procs
        for earlier in ancestry(proc._root)
        if earlier is not proc._root and earlier.name == proc._root.name
    }
    return [proc for proc in procs if proc._root not in superseded]


def _is_made_in(proc: ProcHandle, path: Path) -> bool:
    root = proc._root
    if root.step:
        return bool(root.step.call_site and root.step.call_site[0] == str(path))
    return bool(root.span and root.span.filename == str(path))

"""The `loopwright` command.

Command NAME is the module `_NAME`, with `configure(parser)` and `run(args) -> exit status`. Its
docstring is its help. It imports the compiler inside `run`, so that `--help` answers at once.
"""

from __future__ import annotations

import argparse
import atexit
import gc
import importlib
import os
import sys
from collections.abc import Sequence

from .. import __version__
from ._failure import Failure, UsageError, reporting
from ._interrupts import MESSAGE, STATUS, interruptible

__all__ = ["main"]

_COMMANDS = {
    "compile": "write the source and header of the procs that Python files export",
    "run": "run a proc on random or given inputs, and show its outputs",
    "bench": "time a proc against the limits of this machine",
    "trace": "write a web page that steps through a schedule",
    "tune": "search for the fastest schedule of a proc",
    "doctor": "check the compilers, CPU, GPU and extras, and say what to install",
    "cmake-dir": "print the directory of the CMake package",
}

_EXAMPLE = """\
example:
  loopwright compile kernels.py -o build

`loopwright COMMAND --help` describes a command. The exit status is 0 on success,
1 on failure, 2 on wrong usage and 130 after Ctrl-C."""


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status: 0, 1 on failure, or 2 for wrong usage."""
    words = sys.argv[1:] if argv is None else list(argv)
    if argv is None:
        # Nearly all that a short run makes lives to its end, so collecting it is time lost.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    try:
        name = _main_parser().parse_args(words[:1]).command
        command = importlib.import_module("._" + name.replace("-", "_"), __name__)
        description, found, example = (command.__doc__ or "").partition("example:\n")
        parser = _parser(f"loopwright {name}", description, found + example)
        command.configure(parser)
        args = parser.parse_intermixed_args(words[1:])
        with interruptible(), reporting():
            status: int = command.run(args)
            sys.stdout.flush()
        return status
    except UsageError as error:
        parser.error(str(error))
    except Failure as failure:
        print(f"loopwright: {failure}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(MESSAGE, file=sys.stderr)
        return STATUS
    except BrokenPipeError:
        # Python would complain again as it flushes on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1


def _parser(prog: str, description: str, epilog: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog,
        description=description,
        epilog=epilog,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"loopwright {__version__}")
    return parser


def _main_parser() -> argparse.ArgumentParser:
    listing = "".join(f"\n  {name:<10} {summary}" for name, summary in _COMMANDS.items())
    parser = _parser("loopwright", f"Turn loop nests into fast kernels.\n{listing}", _EXAMPLE)
    parser.add_argument("command", metavar="COMMAND", choices=_COMMANDS, help="one of the above")
    return parser

"""The names of the `loopwright` module, which it imports on first use."""

from ._compiler.define import config, instr, parse_proc, proc
from ._compiler.formats.documents import dump, dumps, load, loads
from ._compiler.ir.config import Config
from ._compiler.ir.display import display_at_the_prompt
from ._compiler.ir.extern import Extern
from ._compiler.ir.memory import DRAM, Memory
from ._compiler.ir.nodes import ScalarType as ExoType
from ._compiler.ir.tracebacks import trim_tracebacks
from ._compiler.procedure import Procedure
from ._compiler.rewrite.guidance.differences import diff
from ._compiler.rewrite.guidance.mismatches import why_not_replace
from ._compiler.rewrite.guidance.options import options
from ._compiler.runtime.build import build
from ._compiler.runtime.export import compile_procs, compile_procs_to_strings
from ._compiler.runtime.interpreter import interpret
from ._compiler.runtime.verification import verify
from .errors import (
    AliasError,
    ArgumentTypeError,
    ArgumentValueError,
    BoundsError,
    BuildError,
    ConfigError,
    CursorIndexError,
    CursorKindError,
    CursorNavigationError,
    DeviceError,
    FormatError,
    InterpreterError,
    InvalidCursorError,
    KernelError,
    LimitError,
    LoopwrightError,
    MemGenError,
    MemoryError,
    ParseError,
    ParseFragmentError,
    RaceError,
    SchedulingError,
    TypeCheckError,
    UnificationError,
)

__all__ = [
    "AliasError",
    "ArgumentTypeError",
    "ArgumentValueError",
    "BoundsError",
    "BuildError",
    "Config",
    "ConfigError",
    "CursorIndexError",
    "CursorKindError",
    "CursorNavigationError",
    "DeviceError",
    "DRAM",
    "ExoType",
    "Extern",
    "FormatError",
    "InterpreterError",
    "InvalidCursorError",
    "KernelError",
    "LimitError",
    "LoopwrightError",
    "MemGenError",
    "Memory",
    "MemoryError",
    "ParseError",
    "ParseFragmentError",
    "Procedure",
    "RaceError",
    "SchedulingError",
    "TypeCheckError",
    "UnificationError",
    "build",
    "compile_procs",
    "compile_procs_to_strings",
    "config",
    "diff",
    "dump",
    "dumps",
    "instr",
    "interpret",
    "load",
    "loads",
    "options",
    "parse_proc",
    "proc",
    "verify",
    "why_not_replace",
]

trim_tracebacks(globals())
display_at_the_prompt()

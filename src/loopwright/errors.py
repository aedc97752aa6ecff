"""Every error that loopwright raises on purpose. All derive from `LoopwrightError`."""

from ._compiler.ir.errors import (
    AliasError,
    ArgumentTypeError,
    ArgumentValueError,
    BoundsError,
    BuildError,
    ConfigError,
    Counterexample,
    CursorIndexError,
    CursorKindError,
    CursorNavigationError,
    DeviceError,
    Extern_Typecheck_Error,
    FormatError,
    InterpreterError,
    InvalidCursorError,
    KernelError,
    LimitError,
    LoopwrightError,
    MemGenError,
    MemoryError,
    NotEquivalentError,
    ParseError,
    ParseFragmentError,
    RaceError,
    SchedulingError,
    TypeCheckError,
    UnificationError,
)
from ._compiler.ir.tracebacks import trim_tracebacks

__all__ = [
    "AliasError",
    "ArgumentTypeError",
    "ArgumentValueError",
    "BoundsError",
    "BuildError",
    "ConfigError",
    "Counterexample",
    "CursorIndexError",
    "CursorKindError",
    "CursorNavigationError",
    "DeviceError",
    "Extern_Typecheck_Error",
    "FormatError",
    "InterpreterError",
    "InvalidCursorError",
    "KernelError",
    "LimitError",
    "LoopwrightError",
    "MemGenError",
    "MemoryError",
    "NotEquivalentError",
    "ParseError",
    "ParseFragmentError",
    "RaceError",
    "SchedulingError",
    "TypeCheckError",
    "UnificationError",
    "trim_tracebacks",
]

# A traceback names an error by its module, which should be one that users can import.
for _name in __all__:
    if isinstance(_public := globals()[_name], type):
        _public.__module__ = __name__

"""Call a kernel's library: through caller.c where Python's headers exist, else through ctypes."""

from __future__ import annotations

import contextlib
import ctypes
import importlib.machinery
import importlib.util
import os
import struct
import sys
import sysconfig
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import ModuleType

import numpy as np

from ..ir import nodes as ir
from ..ir.errors import ArgumentTypeError, BuildError, KernelError
from ..ir.nodes import ScalarType
from ..ir.tracebacks import trimmed
from ..ir.traverse import is_buffer
from .arguments import BoundCall, Signature
from .arithmetic import dtype_of
from .cache import compiled
from .dlpack import host_view, is_foreign
from .entry import ADMIT, ENTER, words_of
from .toolchain import CompileFailure, find_compiler

_ALLOCATION_FAILED = 1

# Like the code that they refer to, these last as long as the process.
_extensions: dict[str, ModuleType | None] = {}
_library_locks: dict[Path, threading.Lock] = {}


def kernel_failure(proc: ir.Proc, status: int) -> KernelError:
    why = "could not allocate memory" if status == _ALLOCATION_FAILED else f"gave {status=}"
    return KernelError(f"`{proc.name}` {why}; its outputs may be partly written", at=proc.span)


def bind_positional(
    signature: Signature, args: Sequence[object], keywords: Mapping[str, object]
) -> BoundCall:
    if keywords:
        proc = signature.proc
        raise ArgumentTypeError(
            f"`{proc.name}` takes positional arguments only, not `{next(iter(keywords))}=`",
            at=proc.span,
        )
    return signature.bind(args)


def make_caller(signature: Signature, library: Path, is_reentrant: bool) -> Callable[..., None]:
    proc = signature.proc
    try:
        functions = ctypes.CDLL(str(library), os.RTLD_NOW | os.RTLD_LOCAL)
    except OSError as err:
        is_unlinked = "symbol" in str(err)
        raise BuildError(
            f"`{proc.name}` compiled, but cannot be loaded: {err}",
            hint="name the library that defines it in LOOPWRIGHT_CFLAGS"
            if is_unlinked
            else "set LOOPWRIGHT_CACHE_DIR to a directory from which programs may run",
        ) from None
    enter = functions[ENTER]
    lock = None if is_reentrant else _library_locks.setdefault(library, threading.Lock())

    @trimmed
    def report_failure(status: int) -> None:
        raise kernel_failure(proc, status)

    @trimmed
    def checked_call(*args: object, **keywords: object) -> None:
        if extension and any(map(is_foreign, args)):
            # As numpy arrays they can take the quick path. If that fails, `bind` says why.
            with contextlib.suppress(BufferError):
                return fast_call(*[host_view(a) if is_foreign(a) else a for a in args], **keywords)
        words = words_of(signature, bind_positional(signature, args, keywords))
        with lock or contextlib.nullcontext():
            status = enter((ctypes.c_int64 * len(words))(*words))
        if status:
            report_failure(status)

    extension = _extension()
    if extension is None:
        return checked_call
    addresses = [ctypes.cast(functions[name], ctypes.c_void_p).value for name in (ADMIT, ENTER)]
    table = bytearray(struct.pack("PPqq", *addresses, len(proc.params), len(signature.sizes)))
    for p in proc.params:
        table += struct.pack("6q", *_row(signature, p))
    dtypes = tuple(dtype_of(p.type) for p in proc.params)
    scalar_types = tuple(dtype.type for dtype in dtypes)
    fast_call: Callable[..., None] = extension.bind(
        table, dtypes, scalar_types, np.ndarray, checked_call, report_failure, lock
    )
    return fast_call


def _row(signature: Signature, p: ir.Param) -> tuple[int, ...]:
    """A `Param` of caller.c."""
    if not is_buffer(p):
        kind = "n" if p.type is ScalarType.Size else "?" if p.type.is_bool() else "x"
        return ord(kind), 0, 0, 0, 0, 0
    dtype, alignment = dtype_of(p.type), signature.alignments[p.name]
    is_written = p.name in signature.written
    return ord(dtype.kind), dtype.itemsize, len(p.shape), alignment, is_written, p.is_window


def _extension() -> ModuleType | None:
    includes = [sysconfig.get_path(name) for name in ("include", "platinclude")]
    if not Path(includes[0], "Python.h").is_file():
        return None
    if includes[0] not in _extensions:
        flags = ["-O2", *(f"-I{directory}" for directory in includes)]
        if sys.platform == "darwin":
            flags += ["-undefined", "dynamic_lookup"]
        source = Path(__file__).with_name("caller.c").read_text()
        # The interpreter's build is part of the key, since its headers may change in place.
        files = {"caller.c": source, "python.txt": sys.version + sys.abiflags}
        try:
            path = str(compiled("caller", files, find_compiler(), flags))
            loader = importlib.machinery.ExtensionFileLoader("lw_caller", path)
            spec = importlib.machinery.ModuleSpec("lw_caller", loader, origin=path)
            _extensions[includes[0]] = importlib.util.module_from_spec(spec)
        except (CompileFailure, ImportError):
            _extensions[includes[0]] = None  # Headers that do not work are as good as missing.
    return _extensions[includes[0]]

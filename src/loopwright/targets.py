"""The targets of `build`, and how a platform adds one. See docs/targets.md."""

import typing as _typing

from ._compiler.backend.dialect import GpuDialect, Launch, register_dialect
from ._compiler.backend.gpu_program import Kernel as GpuKernel
from ._compiler.backend.gpu_program import Program as GpuProgram
from ._compiler.backend.library import Entry, Library
from ._compiler.backend.toolkit import Affine, Atom, Facts, checked, gpu_program, writes
from ._compiler.ir.tracebacks import trim_tracebacks as _trim_tracebacks
from ._compiler.runtime.build import c_files, emit_files, host_kernel, register_target, target_names
from ._compiler.runtime.export import emit
from ._compiler.runtime.features import feature_flags
from ._compiler.runtime.hooks import Argument, argument_checker, cached_library
from ._compiler.runtime.host import missing_features
from ._compiler.runtime.hosting import Dispatch, dispatches
from ._compiler.runtime.kernel import Kernel
from ._compiler.runtime.lowering import register_lowering

__all__ = [
    "Affine",
    "Argument",
    "Atom",
    "Dispatch",
    "Entry",
    "Facts",
    "GpuDialect",
    "GpuKernel",
    "GpuProgram",
    "Kernel",
    "Launch",
    "Library",
    "argument_checker",
    "c_files",
    "cached_library",
    "checked",
    "dlpack_view",
    "dispatches",
    "emit",
    "emit_files",
    "feature_flags",
    "gpu_program",
    "host_kernel",
    "missing_features",
    "register_dialect",
    "register_lowering",
    "register_target",
    "target_names",
    "view_at",
    "writes",
]

if _typing.TYPE_CHECKING:
    from ._compiler.runtime.dlpack import dlpack_view, view_at
else:
    # These need numpy, which scheduling does not.
    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from ._compiler.runtime import dlpack

        return getattr(dlpack, name)


_trim_tracebacks(globals())

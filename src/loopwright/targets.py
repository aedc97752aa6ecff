"""The targets of `build`, and how a platform adds one. See docs/targets.md."""

from ._compiler.backend.dialect import GpuDialect, Launch, register_dialect
from ._compiler.backend.gpu_program import Kernel as GpuKernel
from ._compiler.backend.gpu_program import Program as GpuProgram
from ._compiler.backend.library import Entry, Library
from ._compiler.backend.toolkit import Affine, Atom, Facts, checked, gpu_program, writes
from ._compiler.runtime.build import c_files, emit_files, host_kernel, register_target, target_names
from ._compiler.runtime.export import emit
from ._compiler.runtime.features import feature_flags
from ._compiler.runtime.hooks import Argument, argument_checker, cached_library
from ._compiler.runtime.host import missing_features
from ._compiler.runtime.kernel import Kernel
from ._compiler.runtime.lowering import register_lowering

__all__ = [
    "Affine",
    "Argument",
    "Atom",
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
    "writes",
]

"""The targets of `build`, and how a platform adds one, or a GPU's language."""

from ._compiler.backend.dialect import GpuDialect, Launch, register_dialect
from ._compiler.backend.library import Entry, Library
from ._compiler.runtime.build import register_target, target_names
from ._compiler.runtime.export import emit
from ._compiler.runtime.hooks import Argument, argument_checker, cached_library
from ._compiler.runtime.host import missing_features
from ._compiler.runtime.kernel import Kernel

__all__ = [
    "Argument",
    "Entry",
    "GpuDialect",
    "Kernel",
    "Launch",
    "Library",
    "argument_checker",
    "cached_library",
    "emit",
    "missing_features",
    "register_dialect",
    "register_target",
    "target_names",
]

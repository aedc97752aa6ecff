"""The targets of `build`, and how a platform adds one."""

from ._compiler.runtime.build import register_target, target_names
from ._compiler.runtime.host import missing_features
from ._compiler.runtime.kernel import Kernel

__all__ = ["Kernel", "missing_features", "register_target", "target_names"]

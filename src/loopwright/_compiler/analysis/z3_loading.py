"""Importing this keeps z3's library apart from another copy that the process already has.

LLVM links the system's z3, and Mesa's Vulkan driver loads LLVM into the global scope. Ours would
then call that copy's functions in place of its own, and abort.
"""

import ctypes
import importlib.util
import os
from pathlib import Path


def _bind_to_itself() -> None:
    if not hasattr(os, "RTLD_DEEPBIND") or not hasattr(ctypes.CDLL(None), "Z3_mk_config"):
        return
    spec = importlib.util.find_spec("z3")
    if spec and spec.origin:
        # z3 takes the one with a version in its name, if there is one.
        for library in sorted(Path(spec.origin).parent.glob("lib/libz3.so*"))[-1:]:
            ctypes.CDLL(str(library), os.RTLD_DEEPBIND)


_bind_to_itself()

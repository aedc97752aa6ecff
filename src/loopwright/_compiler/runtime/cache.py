"""The build cache: a directory for each set of sources, flags, compiler and CPU.

Every file arrives by atomic rename, the library last. A library is named by its own digest,
since loading a truncated one would crash the process rather than fail.
"""

from __future__ import annotations

import atexit
import contextlib
import functools
import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..ir.errors import BuildError
from .host import cpu_identity
from .toolchain import Compiler, Recipe


def compiled(
    name: str, files: Mapping[str, str], compiler: Compiler | Recipe, flags: Sequence[str]
) -> Path:
    """The library made from the first of `files`, which all lie beside it."""
    label = re.sub(r"[^A-Za-z0-9]", "_", name[:40])
    key = f"{label}-{_digest(repr((files, compiler, flags, cpu_identity())).encode())}"
    contents = {file: text.encode(errors="backslashreplace") for file, text in files.items()}
    failure = None
    for root in (user_root, _private_root):
        try:
            entry = root() / key
            return _intact_library(entry, contents) or _compile(entry, contents, compiler, flags)
        except (OSError, RuntimeError) as err:
            failure = err
    raise BuildError(
        f"cannot write the build cache or a temporary directory: {failure}",
        hint="set LOOPWRIGHT_CACHE_DIR to a writable directory",
    )


def user_root() -> Path:
    if chosen := os.environ.get("LOOPWRIGHT_CACHE_DIR"):
        return Path(chosen).expanduser().absolute()
    base = Path(os.environ.get("XDG_CACHE_HOME", ""))
    return (base if base.is_absolute() else Path.home() / ".cache") / "loopwright"


def is_in_cache(path: Path) -> bool:
    with contextlib.suppress(RuntimeError):  # There may be no home directory.
        return path.is_relative_to(user_root())
    return False


@functools.cache
def _private_root() -> Path:
    """Stands in for a cache that cannot be written, until the process ends."""
    root, owner = tempfile.mkdtemp(prefix="loopwright-"), os.getpid()

    @atexit.register
    def remove() -> None:
        if os.getpid() == owner:  # A forked child exits while its parent still needs it.
            shutil.rmtree(root, ignore_errors=True)

    return Path(root)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _intact_library(entry: Path, contents: Mapping[str, bytes]) -> Path | None:
    with contextlib.suppress(OSError):
        if all((entry / file).read_bytes() == data for file, data in contents.items()):
            for library in sorted(entry.glob("*.so")):
                if _digest(library.read_bytes()) == library.stem:
                    return library
    return None


def _compile(
    entry: Path, contents: Mapping[str, bytes], compiler: Compiler | Recipe, flags: Sequence[str]
) -> Path:
    entry.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".building-", dir=entry.parent) as directory:
        work = Path(directory)
        for file, data in contents.items():
            (work / file).write_bytes(data)
        output = work / "library.so"
        compiler.link(work / next(iter(contents)), flags, output)
        library = entry / f"{_digest(output.read_bytes())}.so"
        entry.mkdir(exist_ok=True)
        for file in contents:
            (work / file).replace(entry / file)
        output.replace(library)
    return library

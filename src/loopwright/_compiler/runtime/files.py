"""Write a set of files whole, or not at all."""

from __future__ import annotations

import contextlib
import os
import signal
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path

from ..ir.errors import BuildError


def _encoded(text: str | bytes) -> bytes:
    return text if isinstance(text, bytes) else text.encode(errors="backslashreplace")


def is_current(path: Path, text: str | bytes) -> bool:
    try:
        return path.is_file() and path.read_bytes() == _encoded(text)
    except OSError:
        return False


def write_together(texts: Mapping[Path, str | bytes]) -> list[Path]:
    """Write each file that would change under another name, and rename them once all are whole.

    Returns those that changed.
    """
    changed = [path for path, text in texts.items() if not is_current(path, text)]
    drafts: dict[Path, Path] = {}
    try:
        for path in changed:
            if path.is_dir():
                raise BuildError(f"cannot write {path}: it is a directory")
            # A rename would replace a pipe or a device, such as /dev/stdout, with a file.
            is_stream = path.exists() and not path.is_file()
            if not is_stream:
                path.parent.mkdir(parents=True, exist_ok=True)
                drafts[path] = path.resolve().with_name(f".loopwright-{os.urandom(8).hex()}.tmp")
            drafts.get(path, path).write_bytes(_encoded(texts[path]))
        with _uninterrupted():
            for path, draft in drafts.items():
                draft.replace(path.resolve())
    except OSError as error:
        is_blocked = isinstance(error, FileExistsError)
        reason = f"{path.parent} is not a directory" if is_blocked else error.strerror
        raise BuildError(f"cannot write {path}: {reason}") from None
    finally:
        for draft in drafts.values():
            with contextlib.suppress(OSError):
                draft.unlink()
    return changed


@contextlib.contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold Ctrl-C back until the end, so that a header never disagrees with its source."""
    previous = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or previous is None:
        yield
        return
    held = []
    signal.signal(signal.SIGINT, lambda *_: held.append(True))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
        if held:
            signal.raise_signal(signal.SIGINT)

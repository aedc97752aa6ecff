"""Make Ctrl-C work while a kernel or the solver runs, when Python cannot raise."""

from __future__ import annotations

import contextlib
import os
import signal
import threading
from collections.abc import Iterator

MESSAGE, STATUS = "loopwright: interrupted", 130

# Far longer than the renames with which outputs are put in place.
_PATIENCE_SECONDS = 1.5


@contextlib.contextmanager
def interruptible() -> Iterator[None]:
    """If Ctrl-C does not soon end the `with`, end the process."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    (signals, wakeup), done = os.pipe(), threading.Event()

    def watch() -> None:
        while (number := os.read(signals, 1)) and not done.is_set():
            if number[0] == signal.SIGINT and not done.wait(_PATIENCE_SECONDS):
                os.write(2, f"{MESSAGE}\n".encode())
                os._exit(STATUS)

    os.set_blocking(wakeup, False)
    previous = signal.set_wakeup_fd(wakeup)
    (watcher := threading.Thread(target=watch, daemon=True)).start()
    try:
        yield
    finally:
        done.set()
        signal.set_wakeup_fd(previous)
        os.write(wakeup, b"\0")
        watcher.join()
        os.close(signals)
        os.close(wakeup)

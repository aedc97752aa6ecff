"""Say what is going on, once it has gone on for a while."""

from __future__ import annotations

import sys
import threading
import time

_QUIET_SECONDS = 1.0
_TERMINAL_SECONDS, _LOG_SECONDS = 0.2, 10.0


class Progress:
    """A status on stderr while in a `with`: one line that changes on a terminal, else a log.

    Set `text` as the work goes on.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._report, daemon=True)

    def __enter__(self) -> Progress:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._done.set()
        self._thread.join()

    def _report(self) -> None:
        start, is_terminal = time.monotonic(), sys.stderr.isatty()
        if self._done.wait(_QUIET_SECONDS if is_terminal else 3 * _QUIET_SECONDS):
            return
        while True:
            line = f"loopwright: {self.text} ({time.monotonic() - start:.0f} s)"
            sys.stderr.write(f"\x1b[K{line}\r" if is_terminal else f"{line}\n")
            sys.stderr.flush()
            if self._done.wait(_TERMINAL_SECONDS if is_terminal else _LOG_SECONDS):
                break
        if is_terminal:
            sys.stderr.write("\x1b[K")
            sys.stderr.flush()

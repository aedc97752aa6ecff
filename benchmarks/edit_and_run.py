"""How long `loopwright --help` takes, and running a small schedule after an edit."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SCHEDULE = """\
from __future__ import annotations
from loopwright import proc
from loopwright.platforms import native
from loopwright.stdlib import *

@proc
def axpy(n: size, a: f32, x: f32[n], y: f32[n]):
    for i in seq(0, n):
        y[i] += a * x[i] + {edit}

fast = vectorize(axpy, "i", native())
"""


def median_seconds(file: Path, *words: str, is_cold: bool = False) -> float:
    times = []
    for k in range(6):
        cache = file.with_name(f"cache{k}" if is_cold else "cache")
        env = os.environ | {"LOOPWRIGHT_CACHE_DIR": str(cache)}
        file.write_text(SCHEDULE.format(edit=time.time() % 1000))
        start = time.perf_counter()
        command = [sys.executable, "-m", "loopwright", *words]
        subprocess.run(command, cwd=file.parent, env=env, stdout=subprocess.DEVNULL, check=True)
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])  # The first may fill caches.


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        file = Path(directory, "axpy.py")
        for words in (["--help"], ["compile", file.name], ["run", file.name]):
            print(f"{median_seconds(file, *words):.2f} s  {' '.join(words)}")
        cold = median_seconds(file, "run", file.name, is_cold=True)
        print(f"{cold:.2f} s  run, with an empty build cache")

"""The CPU time to schedule each GPU app and prove it for all sizes, each in a new process.

Run it as `python -m benchmarks.gpu_scheduling`. It needs no GPU and no compiler.
"""

from __future__ import annotations

import statistics
import subprocess
import sys

SCHEDULES = [
    "cuda_hgemm.schedule_simple",
    "cuda_hgemm.schedule_wmma",
    "cuda_hgemm.schedule",
    "gpu_sgemm.schedule",
    "gpu_softmax.schedule",
    "gpu_transpose.schedule",
]
PROCESSES = 3
PROGRAM = """
import time
from apps import {app}
from loopwright import gpu
start = time.process_time()
gpu.check({schedule}())
print(time.process_time() - start)
"""


def seconds(schedule: str) -> float:
    program = PROGRAM.format(app=schedule.partition(".")[0], schedule=schedule)
    return float(subprocess.check_output([sys.executable, "-c", program]))


def main() -> None:
    for schedule in SCHEDULES:
        median = statistics.median(seconds(schedule) for _ in range(PROCESSES))
        print(f"{schedule:<28}{median:6.2f} s", flush=True)


if __name__ == "__main__":
    main()

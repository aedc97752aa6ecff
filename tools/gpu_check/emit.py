"""Step one: write a folder that checks and times loopwright's CUDA wherever there is a GPU.

Run it as `python -m tools.gpu_check.emit build/gpu-check`. It needs neither a GPU nor nvcc.
"""

from __future__ import annotations

import argparse
import gzip
import json
import pickle
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from apps import cuda_hgemm, gpu_sgemm, gpu_softmax, gpu_transpose
from loopwright import Procedure
from loopwright.platforms import cuda
from loopwright.platforms.cuda.run._build import FLAGS
from loopwright.platforms.cuda.run._program import BRIDGE, make_program
from loopwright.platforms.cuda.testing import _cases
from loopwright.platforms.cuda.testing._shipped import shipped_checks, subjects

HERE = Path(__file__).parent
BATCH = 64  # instructions to a compile, so that compiles can run side by side

# For each app: its problem in problems.py, its schedule, and what its sizes must be multiples of.
APPS: dict[str, tuple[str, Callable[[], Procedure], tuple[int, ...]]] = {
    "hgemm_simple": ("hgemm", cuda_hgemm.schedule_simple, (16, 16, 16)),
    "hgemm_wmma": ("hgemm", cuda_hgemm.schedule_wmma, (16, 16, 16)),
    "hgemm": ("hgemm", cuda_hgemm.schedule, (1, 8, 8)),
    "sgemm": ("sgemm", gpu_sgemm.schedule, (1, 1, 1)),
    "softmax": ("softmax", gpu_softmax.schedule, (1, 1)),
    "transpose": ("transpose", gpu_transpose.schedule, (1, 1)),
}


def write_program(folder: Path, procs: Sequence[Procedure], arch: str) -> list[str]:
    """The symbol by which each proc is entered."""
    program = make_program(procs, arch)
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in program.files.items():
        (folder / name).write_text(text)
    return [launcher.symbol for launcher in program.launchers]


def write_checks(folder: Path, instrs: Sequence[Procedure], arch: str) -> None:
    checks = list(shipped_checks(instrs))
    symbols = write_program(folder, [check.harness for check in checks], arch)
    # Only built-in types, which any Python can read back.
    plain = [
        (
            check.subject.name(),
            symbol,
            [(case.controls, list(map(tuple, case.buffers)), case.ulps) for case in check.cases],
        )
        for check, symbol in zip(checks, symbols, strict=True)
    ]
    (folder / "cases.pickle.gz").write_bytes(gzip.compress(pickle.dumps(plain, 4), 3, mtime=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    archs = [name for name, arch in cuda.ARCHITECTURES.items() if arch.capability >= 80]
    parser.add_argument("--arch", choices=archs, default=cuda.DEFAULT_ARCHITECTURE)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="every Nth instruction")
    options = parser.parse_args()
    if options.every < 1:
        parser.error("--every must be positive")
    folder, arch = options.folder, options.arch

    instrs, batches = subjects(arch)[:: options.every], []
    for start in range(0, len(instrs), BATCH):
        batches.append(f"instructions/{start // BATCH}")
        write_checks(folder / batches[-1], instrs[start : start + BATCH], arch)
    apps = {}
    for name, (problem, schedule, multiples) in APPS.items():
        (symbol,) = write_program(folder / "apps" / name, [schedule()], arch)
        apps[name] = {"problem": problem, "symbol": symbol, "multiples": multiples}

    for name in ("support", "cublas"):
        (folder / name).mkdir(exist_ok=True)
        shutil.copyfile(HERE / f"{name}.cu", folder / name / "main.cu")
        shutil.copyfile(folder / batches[0] / BRIDGE, folder / name / BRIDGE)
    (folder / "gpu_check").mkdir(exist_ok=True)
    # The last replaces the runner's own _cases.py, which only imports it.
    for module in (*(HERE / "runner").glob("*.py"), Path(_cases.__file__)):
        shutil.copyfile(module, folder / "gpu_check" / module.name)
    (folder / "run.py").write_text("from gpu_check.main import main\n\nmain()\n")
    manifest = {"arch": arch, "flags": FLAGS, "instructions": batches, "apps": apps}
    (folder / "manifest.json").write_text(json.dumps(manifest, indent=2) + "\n")
    print(f"Wrote {len(instrs)} instruction checks and {len(apps)} apps.")
    print(f"Next, where there are a GPU, nvcc and numpy: python {folder / 'run.py'}")


if __name__ == "__main__":
    main()

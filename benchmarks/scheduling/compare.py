"""Time the same schedules under loopwright and under Exo.

    python benchmarks/scheduling/compare.py --install-exo

Every run is a fresh process with an empty cache, and the two libraries take turns. Times are the
median CPU time of the process. "schedule" counts the definition of the procs, every rewrite and the
emission of C, and whatever a library imports lazily for those.
"""

import argparse
import difflib
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from reference import CASES, matches_numpy

HERE = Path(__file__).resolve().parent
EXO_ENVIRONMENT = HERE.parents[1] / "build" / "exo-venv"
EXO_REQUIREMENT = "exo-lang==1.0.0"
PYTHONS = {"loopwright": Path(sys.executable), "exo": EXO_ENVIRONMENT / "bin" / "python"}
EXO_MODULES = {"loopwright.memories": "exo.libs.memories", "loopwright.externs": "exo.libs.externs"}


def install_exo():
    """Exo gets an environment of its own, since it may pin other versions of the solvers."""
    subprocess.run([sys.executable, "-m", "venv", EXO_ENVIRONMENT], check=True)
    subprocess.run([PYTHONS["exo"], "-m", "pip", "install", "-q", EXO_REQUIREMENT], check=True)


def for_exo(text):
    """The schedule with its import lines changed, and nothing else."""

    def renamed(match):
        return "from " + EXO_MODULES.get(match[1], match[1].replace("loopwright", "exo"))

    return re.sub(r"^from (loopwright\S*)", renamed, text, flags=re.MULTILINE)


def run(library, kernel, bytecode):
    text = (HERE / "schedules" / f"{kernel}.py").read_text()
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, f"{kernel}.py")
        script.write_text(for_exo(text) if library == "exo" else text)
        env = {**os.environ, "LOOPWRIGHT_CACHE_DIR": folder, "PYTHONPYCACHEPREFIX": bytecode}
        env.pop("PYTHONDONTWRITEBYTECODE", None)
        command = [PYTHONS[library], HERE / "run_one.py", script]
        done = subprocess.run(command, env=env, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{kernel} failed under {library}:\n{done.stderr}")
    return json.loads(done.stdout.splitlines()[-1])


def report_times(runs):
    def median(library, *stages):
        return statistics.median(sum(run[stage] for stage in stages) for run in runs[library])

    for label, stages in [
        ("import", ["import"]),
        ("schedule", ["rewrite", "emit"]),
        ("  of which C", ["emit"]),
        ("total", ["import", "rewrite", "emit"]),
    ]:
        line = f"  {label:14}{median('loopwright', *stages):9.3f} s"
        if "exo" in runs:
            exo = median("exo", *stages)
            line += f"{exo:9.3f} s{exo / median('loopwright', *stages):8.1f}x"
        print(line)


def report_texts(ours, theirs, show_difference):
    old, new = unbroken_lines(theirs), unbroken_lines(ours)
    difference = list(difflib.unified_diff(old, new, "exo", "loopwright", n=0, lineterm=""))
    if difference:
        changed = sum(line.startswith("+") for line in difference[2:])
        print(f"  printed procs: {changed} of {len(new)} lines differ, apart from line breaks")
    else:
        print(f"  printed procs: {'identical' if ours == theirs else 'only line breaks differ'}")
    if show_difference and difference:
        print(*difference, sep="\n")


def unbroken_lines(text):
    lines, depth = [], 0
    for line in text.splitlines():
        if depth:
            lines[-1] += ("" if lines[-1][-1] in "([:" else " ") + line.strip()
        else:
            lines.append(line)
        depth += sum(map(line.count, "([")) - sum(map(line.count, ")]"))
    return lines


def compare(kernel, libraries, options, bytecode):
    """Print the figures for one kernel, and say whether every result was right."""
    runs = {library: [] for library in libraries}
    # The first turn is not timed: it compiles each library's bytecode, as installing it does.
    checked = {library: run(library, kernel, bytecode) for library in libraries}
    for _ in range(options.runs):
        for library in libraries:
            runs[library].append(run(library, kernel, bytecode))

    print(f"{kernel:16}" + "".join(f"{library:>11}" for library in libraries))
    report_times(runs)
    right = {
        library: matches_numpy(kernel, result["name"], result["c"], takes_context=library == "exo")
        for library, result in checked.items()
    }
    print(f"  {'equals numpy':14}" + "".join(f"{'yes' if r else 'NO':>11}" for r in right.values()))
    if "exo" in checked:
        report_texts(checked["loopwright"]["text"], checked["exo"]["text"], options.diff)
    sys.stdout.flush()
    return all(right.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", choices=CASES, action="append", help="run this kernel only")
    parser.add_argument("--runs", type=int, default=3, help="timed runs of each (default: 3)")
    parser.add_argument("--install-exo", action="store_true", help="into build/exo-venv, first")
    parser.add_argument("--without-exo", action="store_true", help="time loopwright alone")
    parser.add_argument("--diff", action="store_true", help="show where the printed procs differ")
    options = parser.parse_args()
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    if options.install_exo:
        install_exo()
    if not options.without_exo and not PYTHONS["exo"].exists():
        parser.error("Exo is not installed: pass --install-exo, or --without-exo")
    libraries = ["loopwright"] if options.without_exo else list(PYTHONS)
    with tempfile.TemporaryDirectory() as bytecode:
        right = [compare(kernel, libraries, options, bytecode) for kernel in options.only or CASES]
    sys.exit(0 if all(right) else 1)


if __name__ == "__main__":
    main()

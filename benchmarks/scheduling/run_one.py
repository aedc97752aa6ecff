"""Run one schedule file, and print its times and results as JSON. compare.py starts this.

It imports neither library itself, so it runs in the environment of either.
"""

import ast
import json
import runpy
import sys
import time
from pathlib import Path


def callees(block):
    for stmt in block:
        if hasattr(stmt, "subproc") and not stmt.subproc().is_instr():
            yield stmt.subproc()
        for part in ("body", "orelse"):
            if hasattr(stmt, part) and getattr(stmt, part)():
                yield from callees(getattr(stmt, part)())


def main(path):
    tree = ast.parse(Path(path).read_text())
    tree.body = [s for s in tree.body if isinstance(s, ast.ImportFrom)]
    imports = compile(tree, path, "exec")

    start = time.process_time()
    exec(imports, {})
    imported = time.process_time()
    p = runpy.run_path(path)["schedule"]()
    scheduled = time.process_time()
    c = p.c_code_str()
    emitted = time.process_time()

    texts = dict.fromkeys(map(str, [*callees(p.body()), p]))
    result = {
        "import": imported - start,
        "rewrite": scheduled - imported,
        "emit": emitted - scheduled,
        "name": p.name(),
        "text": "\n\n".join(texts),
        "c": c,
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main(sys.argv[1])

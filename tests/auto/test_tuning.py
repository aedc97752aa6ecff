from __future__ import annotations

import concurrent.futures
import os
import runpy
import shutil
import signal
import sqlite3
import threading
from pathlib import Path

import numpy as np
import pytest

from loopwright import *
from loopwright.cli import main
from loopwright.errors import FormatError
from loopwright.primitives import *
from loopwright.stdlib import autotune
from loopwright.stdlib._tuning.records import Key, Store, Trial
from loopwright.testing import assert_equivalent

SIZES = {"m": 256, "n": 256}


@proc
def double(m: size, n: size, x: f32[m, n], y: f32[m, n]):
    for i in seq(0, m):
        for j in seq(0, n):
            y[i, j] = 2.0 * x[i, j]


def tiled(p, tile):
    return divide_loop(p, "j", tile, ["jo", "ji"], perfect=tile == 7, tail="cut")


def by_template(p, how):
    """A row's instruction whose C may not do what its body says."""
    templates = {
        "right": "for (int j = 0; j < {n}; j++) (&{y_data})[j] = 2 * (&{x_data})[j];",
        "wrong": "for (int j = 0; j < {n}; j++) (&{y_data})[j] = 3 * (&{x_data})[j];",
        "crashes": "abort();",
        "hangs": "for (volatile int go = 1; go;) {{}}",
        "broken": "not C",
    }
    row = parse_proc(
        "def row(n: size, x: [f32][n], y: [f32][n]):\n for j in seq(0, n):\n  y[j] = 2.0 * x[j]"
    )
    return replace(p, "for j in _: _", make_instr(row, templates[how]))


def outcomes(tuned):
    return {next(iter(trial.params.values())): trial.outcome for trial in tuned.trials}


def recorded(path):
    with sqlite3.connect(path) as db:
        return db.execute("SELECT params, seconds FROM trials").fetchall()


@pytest.fixture
def store(tmp_path):
    return tmp_path / "records é.db"


def test_a_search_finds_a_proc_and_resumes(store):
    first = autotune(double, tiled, {"tile": [8, 7, 16]}, sizes=SIZES, store=store, seconds=0)
    assert outcomes(first) == {8: "timed"}
    before = recorded(store)
    tuned = autotune(double, tiled, {"tile": [8, 7, 16]}, sizes=SIZES, store=store)
    assert outcomes(tuned) == {8: "timed", 7: "refused", 16: "timed"}
    assert recorded(store)[:1] == before
    assert tuned.seconds == min(seconds for _, seconds in recorded(store))
    assert tuned.proc.derives_from(double)
    x, y = np.ones((3, 21), np.float32), np.empty((3, 21), np.float32)
    build(tuned.proc)(x, y)
    np.testing.assert_array_equal(y, 2)


def test_the_model_prunes_a_hopeless_candidate(store):
    def forking(p, in_each_row):
        return parallelize_loop(p, "j", 2) if in_each_row else p

    tuned = autotune(double, forking, {"in_each_row": [False, True]}, sizes=SIZES, store=store)
    assert outcomes(tuned) == {False: "timed", True: "pruned"}


@pytest.mark.slow
def test_a_bad_candidate_costs_one_trial(store):
    space = {"how": ["crashes", "wrong", "hangs", "broken", "right"]}
    tuned = autotune(double, by_template, space, sizes=SIZES, store=store, timeout=12)
    expected = "crashed", "wrong", "hung", "failed", "timed"
    assert outcomes(tuned) == dict(zip(space["how"], expected, strict=True))
    assert tuned.params == {"how": "right"}


@pytest.mark.slow
def test_records_of_a_schedule_that_has_changed_are_not_believed(store):
    def schedule(p, how):
        return by_template(p, meaning)

    meaning = "right"
    autotune(double, schedule, {"how": [1]}, sizes=SIZES, store=store)
    meaning = "wrong"
    with pytest.raises(SchedulingError, match="elements of `y` differ"):
        autotune(double, schedule, {"how": [1]}, sizes=SIZES, store=store)


@pytest.mark.slow
def test_a_cluster_survives_the_loss_of_a_worker(store):
    distributed = pytest.importorskip("distributed", reason="needs `pip install distributed`")
    cluster = distributed.LocalCluster(2, 1, host="127.0.0.1", dashboard_address=None)
    with cluster, distributed.Client(cluster) as client:
        killed = []

        def kill_a_busy_worker():
            while not killed and not finished.wait(0.05):
                busy = [address for address, tasks in client.processing().items() if tasks]
                if busy and store.exists() and recorded(store):
                    (nanny,) = (w for w in cluster.workers.values() if w.worker_address == busy[0])
                    os.kill(nanny.pid, signal.SIGKILL)
                    killed.append(busy[0])

        finished, killer = threading.Event(), threading.Thread(target=kill_a_busy_worker)
        killer.start()
        try:
            space = {"tile": [8, 16, 32, 64, 128]}
            options = {"executor": client.get_executor(), "jobs": 2, "prune": False, "seconds": 600}
            tuned = autotune(double, tiled, space, sizes=SIZES, store=store, **options)
        finally:
            finished.set()
            killer.join()
    assert killed
    assert outcomes(tuned) == dict.fromkeys(space["tile"], "timed")


@pytest.mark.slow
def test_the_command_writes_a_schedule_that_replays(tmp_path, store, capsys):
    (tmp_path / "kernel.py").write_text(
        f"from __future__ import annotations\nfrom loopwright import *\n@proc\n{double}\n"
    )
    (tmp_path / "random.py").write_text("raise SystemExit('this hides a module of Python')")
    arguments = [tmp_path / "kernel.py", "m=64", "n=64", "--seconds", "3", "--store", store]
    assert main(["tune", *map(str, arguments), "-o", str(tmp_path / "tuned.py")]) == 0
    assert "the best of" in capsys.readouterr().out
    replayed = runpy.run_path(str(tmp_path / "tuned.py"))
    assert_equivalent(double, replayed["p"])
    assert replayed["p"].derives_from(replayed["algorithm"])


def test_tuners_that_share_a_store_lose_nothing(store):
    def fill(who):
        own = Store(store, Key("p", "{}", "m", f"schedule {who % 2}"))
        for k in range(10):
            own.add(Trial({"who": who, "k": k}, "timed", 1.0))

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(fill, range(4)))
    assert len(recorded(store)) == 40


def test_a_version_1_store_opens(store):
    shutil.copy(Path(__file__).with_name("tuning-v1.db"), store)
    assert Store(store, Key("f00d", '{"n": 64}', '{"name": "avx2"}', "tiled")).trials() == [
        Trial({"tile": [8, 4]}, "timed", 2.5e-6, "", "beef"),
        Trial({"tile": [1, 1]}, "hung", None, "it was stopped after 30 s", "cafe"),
    ]


def spoiled(path, sql):
    with sqlite3.connect(path) as db:
        db.execute(sql)


DAMAGE = {
    "not a database": lambda path: path.write_bytes(b"my notes\n" * 100),
    "malformed|truncated": lambda path: path.write_bytes(path.read_bytes()[:-2000]),
    "malformed|corrupt": lambda path: path.write_bytes(path.read_bytes()[:4096] + b"\xff" * 8192),
    "version 2": lambda path: spoiled(path, "PRAGMA user_version = 2"),
    "not a store": lambda path: spoiled(path, "PRAGMA application_id = 7"),
    "larger than": lambda path: os.truncate(path, 2**28 + 4096),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_a_bad_store_is_refused_by_name_and_kept(store, cause):
    shutil.copy(Path(__file__).with_name("tuning-v1.db"), store)
    DAMAGE[cause](store)
    before = store.stat()
    with pytest.raises(FormatError, match=f"records é.db.*({cause})"):
        autotune(double, tiled, {"tile": [8]}, sizes=SIZES, store=store)
    assert (store.stat().st_size, store.stat().st_mtime_ns) == (before.st_size, before.st_mtime_ns)


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ({"sizes": {"m": 4}}, "lacks n"),
        ({"space": None}, "both"),
        ({"space": {"tile": []}}, "no values"),
        ({"space": {"tile": [object()]}}, "cannot be recorded"),
        ({"space": {"tile": [7]}}, "none of 1 candidates"),
        ({"executor": 2}, "Executor"),
        ({"seconds": -1}, "times"),
    ],
)
def test_bad_arguments(store, arguments, cause):
    given = {"schedule": tiled, "space": {"tile": [8]}, "sizes": SIZES, "store": store}
    with pytest.raises(LoopwrightError, match=cause):
        autotune(double, **given | arguments)

import contextlib
import copy
import importlib
import json
import pickle
import pkgutil
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from loopwright import *
from loopwright import platforms
from loopwright.platforms import x86
from loopwright.primitives import divide_loop, make_instr
from support.stored_procs import SCOPE, Dial, copy8, every_form, negate

TEXT = dumps(every_form)


def results(p, run=interpret):
    x = np.linspace(-1, 2, 24, dtype=np.float32).reshape(3, 8)
    outputs = [np.zeros((3, 8), np.float32), np.zeros(2, np.uint8), np.zeros(1)]
    run(p, True, 1.5, x, np.int32([1, 9, 3]), *outputs)
    return [output.tolist() for output in outputs]


def edited(change, text=TEXT):
    data = json.loads(text)
    del data["sha256"]
    change(data)
    return json.dumps(data)


def test_a_scheduled_proc_comes_back_equal_with_no_lineage():
    p = divide_loop(every_form, "i #1", 2, ["io", "ii"], tail="cut")
    q = loads(dumps(p), SCOPE)
    assert q.fingerprint() == p.fingerprint() and q.c_code_str() == p.c_code_str()
    assert results(q) == results(every_form) and dumps(q) == dumps(p)
    assert q.find("negate(_)").subproc() == negate
    assert not q.history and not q.derives_from(every_form) and not q.is_eq(p)


def test_no_c_is_stored_and_the_users_own_things_come_from_the_scope():
    assert "template" not in TEXT and "global" not in TEXT
    for name in "Scratch", "twice", "negate":
        with pytest.raises(FormatError, match=f"needs the .* `{name}`"):
            loads(TEXT, {key: value for key, value in SCOPE.items() if key != name})
    without_config = [value for value in SCOPE.values() if value is not Dial]
    assert loads(TEXT, without_config).find("Dial.on = _").config() is Dial
    other = make_instr(parse_proc(str(negate).replace("-src[0]", "src[0]")), "")
    with pytest.raises(FormatError, match="another body"):
        loads(TEXT, SCOPE | {"negate": other})


def test_a_config_that_is_not_supplied_is_made_anew():
    p = parse_proc("def f(x: f32):\n    Dial.gain = x")
    assert loads(dumps(p)).fingerprint() == p.fingerprint()
    with pytest.raises(FormatError, match="other fields"):
        loads(dumps(p), [Config("Dial", [("gain", ExoType.F64)])])


def test_a_pickle_carries_the_users_own_instructions():
    q = pickle.loads(pickle.dumps(every_form))
    assert q.c_code_str() == every_form.c_code_str() and results(q) == results(every_form)
    assert pickle.loads(pickle.dumps(x86.mm256_add_ps)) == x86.mm256_add_ps


def test_another_process_agrees_on_the_fingerprint_and_the_text():
    script = (
        "import pickle, sys, loopwright\n"
        "from support.stored_procs import every_form as p\n"
        "q = pickle.load(sys.stdin.buffer)\n"
        "print(p.fingerprint(), q.fingerprint(), loopwright.dumps(p), end='')"
    )
    done = subprocess.run(
        [sys.executable, "-c", script],
        input=pickle.dumps(every_form),
        capture_output=True,
        cwd=Path(__file__).parents[1],
    )
    digest = every_form.fingerprint()
    assert done.stdout.decode() == f"{digest} {digest} {TEXT}", done.stderr


def shipped_by(package):
    module = importlib.import_module(f"loopwright.platforms.{package}")
    found = [getattr(module, name) for name in module.__all__]
    found += module.instructions() if "instructions" in module.__all__ else []
    if package == "cuda":
        found += [module.shared(padding=8, dynamic=True), module.shuffle_xor(5, "i32")]
    for machine in [module.SVE_VLS(256).machine] if package == "sve" else []:
        found += [machine.vector_memory, machine.instr("load", "f32"), machine.instr("add", "i32")]
    return found


PACKAGES = [
    m.name for m in pkgutil.iter_modules(platforms.__path__) if m.ispkg and m.name[0] != "_"
]


@pytest.mark.slow
@pytest.mark.parametrize("package", PACKAGES)
def test_all_that_a_platform_ships_is_found_by_name_in_another_process(package):
    things = shipped_by(package)
    procs = [thing for thing in things if isinstance(thing, Procedure)]
    assert all(loads(dumps(p)) == p for p in procs)
    memories = {param.mem for p in procs for param in p.node().params}
    memories |= {x for x in things if isinstance(x, type) and issubclass(x, Memory)} - {Memory}
    holders = [parse_proc("def f(x: f32[8] @ M):\n    pass", {"M": memory}) for memory in memories]
    texts = [dumps(p) for p in procs[:: len(procs) // 20 + 1] + procs[-2:] + holders]
    script = (
        "import json, sys; from loopwright import dumps, loads\n"
        "assert all(dumps(loads(text)) == text for text in json.load(sys.stdin))\n"
        "assert not {'jax', 'wgpu', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], input=json.dumps(texts), text=True, check=True)


def entry(**fields):
    return edited(lambda data: data["entries"].insert(0, fields))


def body(*stmts):
    return edited(lambda data: data["entries"][-1]["body"].extend(stmts))


REFUSED = {
    "is truncated": [TEXT[:0], TEXT[:1], TEXT[: len(TEXT) // 2], TEXT[:-9], TEXT[:-2]],
    "checksum": [TEXT.replace("1e-05", "1e-06")],
    "newer format, version 2": [TEXT.replace('"version": 1', '"version": 2, "more": 0')],
    "is oversized": [" " * (2**25 + 1), "[" * 10**5],
    "not a stored proc": ["[]", '{"a": 1}'],
    "is corrupt": [
        b"\xff\xfe",
        "def f(): pass",
        TEXT.replace('"version": 1', '"version": 1, "version": 1'),
        edited(lambda data: data["entries"][-1].update(template="abort();")),
        edited(lambda data: data["entries"][-1].update(history=[])),
        edited(lambda data: data["entries"][-1].update(proc="f(){} int g")),
        entry(memory="M", object=0),
        entry(memory="DRAM.tiled((2,))"),
        body({"alloc": "t; abort()", "type": "f32"}),
        body({"write": "top", "at": [], "value": ["number", "1+1"]}),
        body({"write": "n", "at": [], "value": 1}),
        body({"write": "top", "at": [], "value": "row"}),
    ],
    "which this loopwright lacks": [
        entry(**{"extern": "dumps", "from": "json"}),
        entry(**{"memory": "x", "from": "..cli"}),
        entry(**{"proc": "instr", "from": "x86"}),
        entry(**{"memory": "mm256_add_ps", "from": "x86"}),
    ],
    "fails its checks: .* out of the bounds": [body({"write": "bits", "at": [2], "value": 0})],
}


@pytest.mark.parametrize("words", REFUSED)
def test_a_bad_file_is_refused_by_name(words, tmp_path):
    path = tmp_path / "kernel.json"
    for text in REFUSED[words]:
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        with pytest.raises(FormatError, match=f"kernel.json .*{words}"):
            load(path, SCOPE)


def test_only_a_sound_file_is_replaced(tmp_path):
    path = tmp_path / "kernel.json"
    for text in TEXT[:-9], TEXT.replace('"version": 1', '"version": 2'), "notes":
        path.write_text(text)
        with pytest.raises(FormatError, match="kernel.json"):
            dump(copy8, path)
        assert path.read_text() == text
    path.write_text(TEXT)
    dump(copy8, path)
    assert load(path).fingerprint() == copy8.fingerprint() and list(tmp_path.iterdir()) == [path]


def slots(data):
    for key in list(data) if isinstance(data, dict) else range(len(data)):
        yield data, key
        if isinstance(data[key], dict | list):
            yield from slots(data[key])


def test_a_damaged_document_gives_a_refusal_or_a_sound_proc():
    rng, loaded = random.Random(0), 0

    def damage(data):
        (holder, key), (source, other) = rng.sample(list(slots(data)), 2)
        odd = [None, True, -1, 2**70, 1.5, "", [], {}, "size", "i", "y"]
        if rng.random() < 0.2:
            del holder[key]
        else:
            holder[key] = rng.choice(odd) if rng.random() < 0.4 else copy.deepcopy(source[other])

    for _ in range(100):
        try:
            p = loads(edited(damage), SCOPE)
        except FormatError:
            continue
        loaded += 1
        assert loads(dumps(p), SCOPE).fingerprint() == p.fingerprint()
        with contextlib.suppress(LoopwrightError):
            verify(p)
    assert 0 < loaded < 50

"""Run many procs as C, in one executable, against the interpreter's outcomes."""

import io
import os
import re
import struct
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from loopwright._compiler.backend.library import emit_library
from loopwright._compiler.runtime.entry import enter_function

from . import meaning
from .faults import Fault
from .trial import no_stray_exception

STRICT = ["-std=c11", "-Wall", "-Wextra", "-Werror", "-ffp-contract=off"]
SANITIZED = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
# The same checks in less code, which compiles faster; a report then says less.
_TERSE = ["-fsanitize-undefined-trap-on-error"]

_FIELDS = struct.Struct("dqqq")
_GLUE = """
#include "kernels.c"
#include <stdint.h>
#define LW_ENTRY_EXPORT __attribute__((no_sanitize("address", "undefined"))) static
#define LW_ENTRY_RESET (void)0
struct fields {{ double gain; int64_t count, on, step; }};
{state}
void fuzz_set_fields(const struct fields *f) {{
    CFG.gain = (float)f->gain, CFG.count = f->count, CFG.on = f->on, CFG.step = f->step;
}}
void fuzz_get_fields(struct fields *f) {{
    *f = (struct fields){{CFG.gain, CFG.count, CFG.on, CFG.step}};
}}
{entries}
int (*const fuzz_kernels[])(const int64_t *) = {{{names}}};
"""
_OWN_STATE = "static struct { float gain; int64_t count, on, step; } CFG;"


def compiler():
    return os.environ.get("CC", "cc").split()


def _sources(states):
    library = emit_library([state.kernel for state in states], "kernels.h")
    names = [f"enter{k}" for k in range(len(states))]
    entries = [
        line
        for name, state in zip(names, states, strict=True)
        for line in enter_function(state.kernel, library.entries[state.kernel], name)
    ]
    has_state = "lw_thread_context" in library.source
    glue = _GLUE.format(
        state="#define CFG lw_thread_context.Cfg" if has_state else _OWN_STATE,
        entries="\n".join(entries),
        names=", ".join(names),
    )
    return {"kernels.c": library.source, "kernels.h": library.header, "glue.c": glue}


def _span(array):
    """All the memory that an array reaches over."""
    last = sum((n - 1) * step for n, step in zip(array.shape, array.strides, strict=True))
    return last + array.itemsize


def _over(memory, array):
    return np.ndarray(array.shape, array.dtype, memory, strides=array.strides)


def _request(number, state, given):
    call, words, buffers = meaning.bound(state.kernel, given), [], []
    for param in state.kernel.params:
        if array := call.arrays.get(param.name):
            memory = bytearray(_span(array.data))
            _over(memory, array.data)[...] = array.data
            buffers.append(struct.pack("qq", len(words), len(memory)) + memory)
            words += [0, *array.strides, *array.shape]
        else:
            words.append(call.values[param.name])
    head = struct.pack(f"{len(words) + 3}q", number, len(words), *words, len(buffers))
    return head + b"".join(buffers) + _FIELDS.pack(*given.configs.values())


def _answer(stream, given):
    arrays = {name: v for name, v in given.args.items() if isinstance(v, np.ndarray)}
    status = stream.read(8)
    memories = {name: stream.read(_span(array)) for name, array in arrays.items()}
    fields = stream.read(_FIELDS.size)
    if any(status) or len(fields) < _FIELDS.size:
        return None
    buffers = {name: _over(memories[name], array) for name, array in arrays.items()}
    return meaning.Outcome(buffers, dict(zip(meaning.FIELDS, _FIELDS.unpack(fields), strict=True)))


def _execute(sources, flags, requests):
    with tempfile.TemporaryDirectory() as directory:
        for name, text in sources.items():
            Path(directory, name).write_text(text)
        harness = Path(__file__).with_name("harness.c")
        command = [*compiler(), *STRICT, *flags, "-pipe", "glue.c", harness, "-lm", "-o", "run"]
        built = subprocess.run(command, cwd=directory, capture_output=True, text=True)
        if built.returncode:
            warning = re.search(r"\[-W[^\]]*\]", built.stderr)
            raise Fault(
                f"the C does not compile {warning[0] if warning else ''}", built.stderr[:1500]
            )
        return subprocess.run([Path(directory, "run")], input=requests, capture_output=True)


def check(states, flags):
    """Raise the first fault of any of the states, with that state as `culprit` if it is known."""
    with no_stray_exception():
        sources = _sources(states)
        runs = [
            (number, state, given, want)
            for number, state in enumerate(states)
            for given, want in zip(state.inputs, state.outcomes, strict=True)
            if want
        ]
        requests = b"".join(_request(*each[:3]) for each in runs)
    is_terse = len(states) > 1 and SANITIZED[0] in flags
    result = _execute(sources, flags + _TERSE * is_terse, requests)
    stream, report = io.BytesIO(result.stdout), result.stderr.decode(errors="replace")[:1500]
    for _, state, given, want in runs:
        got = _answer(stream, given)
        if problem := meaning.difference(want, got) if got else report:
            fault = Fault(
                f"the C {'differs' if got else 'fails'}", f"{problem}\n{meaning.shown(given)}"
            )
        elif not got:
            fault = Fault("the C fails")
        else:
            continue
        fault.culprit = state
        raise fault
    if result.returncode:
        raise Fault("the C fails", report)


def faults(states, flags):
    """The states whose C is wrong, each with its fault. It gives up after a few."""
    found, batches = [], [states]
    while batches and len(found) < 3:
        if not (batch := batches.pop()):
            continue
        try:
            check(batch, flags)
        except Fault as fault:
            if len(batch) == 1:
                found.append((batch[0], fault))
            elif culprit := getattr(fault, "culprit", None):
                at = batch.index(culprit)
                batches += [[s for s in batch[at:] if s.case[0] != culprit.case[0]], [culprit]]
            else:
                batches += [batch[len(batch) // 2 :], batch[: len(batch) // 2]]
    return found

"""Rounds of fuzzing. A round depends on its seed alone, and shares one C executable."""

import random
from collections import Counter
from dataclasses import dataclass, field

from loopwright import ir
from loopwright._compiler.ir.history import Trust
from loopwright._compiler.ir.traverse import call_order

from . import native, trial
from .faults import Case, Fault, Finding, primitive_of
from .moves import MOVES, WEIGHTS, step_for
from .picker import Picker
from .programs import generate

_STEPS_PER_PROGRAM = 15
_MOST_STATEMENTS = 11
_MOST_PROGRAMS_PER_REWRITE = 100


@dataclass
class Tally:
    """`accepted` counts the checked rewrites that changed their proc."""

    accepted: Counter = field(default_factory=Counter)
    refused: Counter = field(default_factory=Counter)
    other: Counter = field(default_factory=Counter)
    findings: list = field(default_factory=list)

    def add(self, other):
        self.accepted += other.accepted
        self.refused += other.refused
        self.other += other.other
        self.findings += other.findings


class Round:
    def __init__(self, seed, only=()):
        self.rng, self.only = random.Random(seed), list(only)
        self.tally, self.states = Tally(), []

    def run(self, target, c_flags):
        """With `c_flags` None, nothing is compiled."""
        for _ in range(target * _MOST_PROGRAMS_PER_REWRITE):
            if self.tally.accepted.total() >= target:
                break
            self._program()
        if c_flags is not None:
            self.tally.other["procs run as C"] += len(self.states)
            for state, fault in native.faults(self.states, c_flags):
                self._found(fault, state.case)
        return self.tally

    def _found(self, fault, case):
        self.tally.findings.append(Finding(fault.kind, fault.detail, case))

    def _sample(self, items):
        return self.rng.sample(items, min(len(items), 2))

    def _program(self):
        text, suited = generate(self.rng)
        if self.only and set(self.only).isdisjoint(suited) and self.rng.random() < 0.95:
            return None
        try:
            first = state = trial.start(text)
        except Fault as fault:
            return self._found(fault, Case(text))
        self.tally.other["programs" if first else "programs set aside"] += 1
        steps = _STEPS_PER_PROGRAM if not self.only else 3
        for number in range(steps if first else 0):
            favoured = self.only or (suited if number < 3 or self.rng.random() < 0.1 else ())
            step = self._choose(state, favoured)
            try:
                after = self._attempt(state, step) if step else None
            except Fault as fault:
                return self._found(fault, state.case.then(step))
            if after and _can_go_on(after):
                state = after
            if self.rng.random() < (0.5 if number < 3 else 0.08):
                state = first

    def _choose(self, state, favoured):
        pick = Picker(self.rng, state.p)
        names = self.rng.sample(favoured, len(favoured))
        names += self.rng.choices(list(MOVES), list(WEIGHTS.values()), k=30)
        return next(filter(None, (step_for(name, pick) for name in names)), None)

    def _attempt(self, state, step):
        name, tally = primitive_of(step), self.tally
        q = trial.apply(state, step)
        if q is None:
            tally.refused[name] += 1
            return None
        if q.fingerprint() == state.p.fingerprint():
            tally.other["steps that changed nothing"] += 1
            return None
        after = trial.check(state, step, q, self._sample)
        if q.node().step.trust is Trust.UNSAFE:
            tally.other["unchecked steps"] += 1
            return None
        tally.accepted[name] += 1
        tally.other["comparisons spoilt by rounding"] += after.has_rounded
        if after.is_emittable:
            self.states.append(after)
        else:
            tally.other["results that emission rightly refuses"] += 1
        return after


def _can_go_on(state):
    procs = call_order([state.p.node()])
    is_small = sum(1 for _ in ir.walk(procs[-1].body)) <= _MOST_STATEMENTS
    return is_small and any(state.outcomes) and not state.p.is_instr()


def run_round(seed, target, c_flags=None, only=()):
    return Round(seed, only).run(target, c_flags)

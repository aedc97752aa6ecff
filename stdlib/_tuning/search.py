"""Schedule candidates, rank them by the model, and time the promising ones."""

from __future__ import annotations

import concurrent.futures as futures
import time
from collections.abc import Callable
from typing import NamedTuple

from loopwright import ArgumentTypeError, BuildError, LoopwrightError, Procedure, SchedulingError
from loopwright.platforms import Machine

from .._cost import predict_time
from .records import Store, Trial
from .space import Params, Space
from .trial import Job, Report, Runner

_POOL = 3  # candidates that are scheduled ahead, for the model to choose among
_HOPELESS = 3.0  # times the best one's prediction
_LAST_TRIES = 8  # in all, if the budget is spent and nothing has been timed


class Candidate(NamedTuple):
    params: Params
    proc: Procedure
    fingerprint: str
    predicted: float
    is_retry: bool = False


class Search:
    """`modelled` is the machine to predict for, or None to prune nothing."""

    def __init__(
        self,
        job: Job,
        schedule: Callable[..., Procedure],
        space: Space,
        store: Store,
        modelled: Machine | None,
        runner: Runner,
    ) -> None:
        self._job, self._schedule, self._space = job, schedule, space
        self._store, self._modelled, self._runner = store, modelled, runner
        self.trials: list[Trial] = []
        self._recorded = store.trials()
        self._by_fingerprint = {trial.candidate: trial for trial in self._recorded}
        self._pool: list[Candidate] = []
        self._running: dict[futures.Future[Report], Candidate] = {}
        self._best: Candidate | None = None
        self._fastest = float("inf")

    def run(self, seconds: float, jobs: int, progress: bool | None) -> tuple[float, Candidate]:
        from tqdm.auto import tqdm

        start = time.monotonic()
        self._resume()
        layout = "tuning {percentage:3.0f}%|{bar}| {elapsed}{postfix}"
        is_hidden = None if progress is None else not progress
        with tqdm(total=seconds or 1, bar_format=layout, disable=is_hidden) as bar:
            try:
                while self._advance(jobs, is_late=time.monotonic() - start >= seconds):
                    best = f", best {1e6 * self._fastest:.4g} us" if self._best else ""
                    bar.set_postfix_str(
                        f"{len(self.trials)} of {self._space.size} tried{best}", False
                    )
                    bar.update(min(time.monotonic() - start, bar.total) - bar.n)
            finally:
                for waiting in self._running:
                    waiting.cancel()
        if not self._best:
            first = "".join(f"; {t.params} {t.outcome}: {t.detail}" for t in self.trials[:3])
            raise SchedulingError(f"none of {len(self.trials)} candidates could be timed{first}")
        return self._fastest, self._best

    def _advance(self, jobs: int, is_late: bool) -> bool:
        """Take one step. False if none is left."""
        if is_late:
            jobs = int(not self._best and len(self.trials) < _LAST_TRIES)
        if len(self._running) < jobs:
            wants_more = len(self._pool) < (_POOL if self._best and self._modelled else 1)
            if (
                wants_more
                and (params := self._space.next(self._best and self._best.params)) is not None
            ):
                self._admit(params)
                return True
            if self._pool:
                self._pool.sort(key=lambda candidate: candidate.predicted)
                self._try(self._pool.pop(0))
                return True
        finished = futures.wait(self._running, None, futures.FIRST_COMPLETED).done
        for each in finished:
            self._finish(each)
        return bool(finished)

    def _resume(self) -> None:
        """Skip the recorded choices, unless the schedule has since come to give other code."""
        points = ((self._space.point(trial.params), trial) for trial in self._recorded)
        records = [trial._replace(params=params) for params, trial in points if params is not None]
        if timed := [(trial.seconds, trial) for trial in records if trial.seconds]:
            seconds, fastest = min(timed, key=lambda pair: pair[0])
            self._admit(dict(fastest.params))
            if self._pool and self._pool[0].fingerprint == fastest.candidate:
                self.trials, self._fastest, self._best = records, seconds, self._pool.pop()
            for trial in self.trials or [fastest]:
                self._space.take(dict(trial.params))

    def _admit(self, params: Params) -> None:
        try:
            proc = self._schedule(self._job.reference, **params)
        except LoopwrightError as error:
            self.trials.append(Trial(params, "refused", detail=error.message))
            return
        if not isinstance(proc, Procedure):
            raise ArgumentTypeError(f"`schedule` must return a Procedure, not {proc!r}")
        predicted = predict_time(proc, self._modelled, **self._job.sizes) if self._modelled else 0
        self._pool.append(Candidate(params, proc, proc.fingerprint(), predicted))

    def _try(self, candidate: Candidate) -> None:
        if twin := self._by_fingerprint.get(candidate.fingerprint):
            self._record(candidate, Report(twin.outcome, twin.seconds, twin.detail))
        elif self._best and candidate.predicted > _HOPELESS * self._best.predicted:
            detail = f"predicted at {candidate.predicted / self._best.predicted:.1f} times the best"
            self.trials.append(
                Trial(candidate.params, "pruned", None, detail, candidate.fingerprint)
            )
        else:
            self._find_expected()
            self._running[self._runner.start(self._job._replace(candidate=candidate.proc))] = (
                candidate
            )

    def _find_expected(self) -> None:
        if self._job.expected is None:
            # The plain proc may be a hundred times slower than a candidate.
            report = self._runner.start(self._job, patience=20).result()
            if report.outcome != "timed":
                name = self._job.reference.name()
                raise BuildError(f"`{name}` itself {report.outcome}: {report.detail}")
            self._job = self._job._replace(expected=report.outputs)

    def _finish(self, done: futures.Future[Report]) -> None:
        candidate = self._running.pop(done)
        try:
            report = done.result()
        except Exception as error:  # Its worker was lost, and each executor says so differently.
            if candidate.is_retry or isinstance(error, futures.BrokenExecutor):
                raise BuildError(
                    f"the executor failed: {error!r}", hint="tune again, to go on from the records"
                ) from error
            self._pool.append(candidate._replace(is_retry=True))
        else:
            self._record(candidate, report)

    def _record(self, candidate: Candidate, report: Report) -> None:
        outcome, seconds, detail, _ = report
        trial = Trial(candidate.params, outcome, seconds, detail, candidate.fingerprint)
        self._store.add(trial)
        self.trials.append(trial)
        self._by_fingerprint[candidate.fingerprint] = trial
        if seconds and seconds < self._fastest:
            self._fastest, self._best = seconds, candidate

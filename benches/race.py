"""Times casita and its peers in turn, and checks that their answers agree."""

import gc
import math
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy

ROUNDS = 5


def warm_memory() -> None:
    """Some virtual machines hand idle free pages back to their host, and whoever takes one next pays for it:
    a job that writes files does, and one whose allocator has kept its memory does not."""
    numpy.ones(2 << 30, numpy.uint8)


@dataclass
class Runner:
    work: Callable[[], Any]
    answer: Callable[[Any], float] = float
    """A number that sums up what the work returned. It is not timed, and may free the result."""


@dataclass
class Race:
    job: str
    target: float | None
    """The least ratio of the fastest peer's time to casita's."""
    runners: dict[str, Runner]
    seconds: dict[str, list[float]] = field(default_factory=dict)

    def run(self, warm: bool = False) -> "Race":
        # The first round warms caches for everyone, and is not counted.
        for counted in [False] + [True] * ROUNDS:
            answers = {}
            for name, runner in self.runners.items():
                gc.collect()
                if warm:
                    warm_memory()
                start = time.perf_counter()
                result = runner.work()
                if counted:
                    self.seconds.setdefault(name, []).append(time.perf_counter() - start)
                answers[name] = runner.answer(result)
                del result
            if not all(math.isclose(answer, answers["casita"], rel_tol=1e-9) for answer in answers.values()):
                raise AssertionError(f"{self.job}: the answers differ: {answers}")
        self.runners = {}
        return self

    def median(self, name: str) -> float:
        return statistics.median(self.seconds[name])

    @property
    def ratio(self) -> float | None:
        peers = [self.median(name) for name in self.seconds if name != "casita"]
        return min(peers) / self.median("casita") if peers else None

    def milliseconds(self, name: str) -> str:
        """The median, with the range."""
        figures = (self.median(name), min(self.seconds[name]), max(self.seconds[name]))
        digits = 0 if figures[0] >= 0.01 else 2
        return "{} ({}-{})".format(*(f"{1000 * seconds:,.{digits}f}" for seconds in figures))

    def row(self) -> str:
        peers = sorted((name for name in self.seconds if name != "casita"), key=self.median)
        times = ", ".join(f"{name} {self.milliseconds(name)}" for name in peers)
        ratio = "" if self.ratio is None else f"{self.ratio:.2f}x"
        missed = self.ratio is not None and self.target is not None and self.ratio < self.target
        target = "" if self.target is None else f"{self.target}x" + (", **missed**" if missed else "")
        return f"| {self.job} | {self.milliseconds('casita')} | {times} | {ratio} | {target} |"


HEADER = "| Job | casita, ms | Peers, ms | Speed | Target |\n|---|---|---|---|---|"

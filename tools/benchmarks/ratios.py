"""Compares tools by short rounds in turn, and says how sure each ratio is.

A machine drifts by more than the differences of interest, so each time is divided by the median of
its round. Processes of one tool differ too, by where their memory lies. So a tool has several, and
the interval of a ratio comes from the spread between them.
"""

import math
import random
from collections import defaultdict
from statistics import fmean, median, variance
from typing import NamedTuple

from subject import Subject

# Student's t for a two-sided 95% interval, by degrees of freedom. More count as the last.
STUDENT_T = (12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26, 2.23, 2.20, 2.18, 2.16, 2.14)


class Ratio(NamedTuple):
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.3f} ({self.low:.3f} to {self.high:.3f})"

    def against(self, target: float) -> str:
        if self.high <= target:
            return "met"
        return "MISSED" if self.low > target else "too close to tell"


class Comparison:
    def __init__(self, tools: list[str], rounds: list[list[float]]) -> None:
        """Each round has one time for each process, and `tools` names the tool of each."""
        self.typical = median(median(times) for times in rounds)
        relative = [[time / median(times) for time in times] for times in rounds]
        # For each tool, the logarithm of the typical relative time of each of its processes.
        self.processes: dict[str, list[float]] = defaultdict(list)
        for tool, own in zip(tools, zip(*relative, strict=True), strict=True):
            self.processes[tool].append(math.log(median(own)))

    def time(self, tool: str) -> float:
        return self.typical * math.exp(fmean(self.processes[tool]))

    def ratio(self, tool: str, baseline: str) -> Ratio:
        """With its 95% interval. Both need the same number of processes, and at least two."""
        own, other = self.processes[tool], self.processes[baseline]
        difference = fmean(own) - fmean(other)
        error = math.sqrt((variance(own) + variance(other)) / len(own))
        margin = STUDENT_T[min(2 * len(own) - 2, len(STUDENT_T)) - 1] * error
        return Ratio(*(math.exp(difference + offset) for offset in (0, -margin, margin)))


def compare(
    subjects: list[Subject], warm_up: str, line: str, rounds: int, cores: int
) -> Comparison:
    for subject in subjects:
        subject.send(warm_up)
    for subject in subjects:
        subject.receive()
        subject.pin(cores)
    # The order changes, so that no process always follows the same one.
    shuffler = random.Random(0)
    times = []
    for _ in range(rounds):
        answers = {each: each.ask(line) for each in shuffler.sample(subjects, len(subjects))}
        times.append([answers[subject] for subject in subjects])
    return Comparison([subject.tool for subject in subjects], times)

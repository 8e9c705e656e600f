"""Compares tools by short rounds in turn, and says how sure each ratio is.

A shared machine changes its speed many times a second, by more than the differences of interest.
So each turn is compared with the turns just before and after it. Processes of one tool differ too,
by where their memory lies. So a tool has several, and the interval of a ratio comes from the spread
between them.
"""

import math
import random
import time
from collections import defaultdict
from statistics import fmean, median, variance
from typing import NamedTuple

from subject import Subject

# Student's t for a two-sided 95% interval, by degrees of freedom. More count as the last.
STUDENT_T = (12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26, 2.23, 2.20, 2.18, 2.16, 2.14)
# A turn is compared with this many on each side.
NEIGHBOURS = 2
# A neighbour's own cost must be known to compare with it, so the costs are refined this often.
REFINEMENTS = 6


class Turn(NamedTuple):
    process: int
    time: float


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


def relative_costs(turns: list[Turn], processes: int) -> list[float]:
    """For each process, the logarithm of its time, less that of a typical process."""
    costs = [0.0] * processes
    for _ in range(REFINEMENTS):
        slowness = [math.log(turn.time) - costs[turn.process] for turn in turns]
        excesses: list[list[float]] = [[] for _ in costs]
        for place, turn in enumerate(turns):
            before = slowness[max(0, place - NEIGHBOURS) : place]
            after = slowness[place + 1 : place + 1 + NEIGHBOURS]
            excesses[turn.process].append(slowness[place] - fmean(before + after))
        costs = [cost + median(own) for cost, own in zip(costs, excesses, strict=True)]
    return costs


class Comparison:
    def __init__(self, tools: list[str], turns: list[Turn]) -> None:
        """`tools` names the tool of each process, and the turns are in the order that they ran."""
        costs = relative_costs(turns, len(tools))
        self.typical = median(turn.time / math.exp(costs[turn.process]) for turn in turns)
        self.processes: dict[str, list[float]] = defaultdict(list)
        for tool, cost in zip(tools, costs, strict=True):
            self.processes[tool].append(cost)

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
    subjects: list[Subject], warm_up: str, line: str, seconds: float, cores: int
) -> Comparison:
    for subject in subjects:
        subject.send(warm_up)
    for subject in subjects:
        subject.receive()
        subject.pin(cores)
    # The order changes, so that no process always follows the same one.
    shuffler = random.Random(0)
    turns: list[Turn] = []
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        order = shuffler.sample(range(len(subjects)), len(subjects))
        turns += [Turn(process, subjects[process].ask(line)) for process in order]
    return Comparison([subject.tool for subject in subjects], turns)

"""The statistics of the speed benchmark, on made-up times."""

import random

import pytest
from ratios import Comparison, Ratio, Turn

COSTS = {"none": 1.0, "none again": 1.0, "dearer": 1.02}


def made_up(seed):
    """The machine jumps between two speeds, processes differ by 0.5%, and a few turns stray."""
    chance = random.Random(seed)
    tools = [*COSTS] * 5
    costs = [COSTS[tool] * chance.gauss(1, 0.005) for tool in tools]
    turns = []
    is_slow = False
    for _ in range(24):
        for process in chance.sample(range(len(tools)), len(tools)):
            is_slow ^= chance.random() < 0.05
            disturbance = chance.gauss(1, 0.01) * (2 if chance.random() < 0.05 else 1)
            turns.append(Turn(process, (14 if is_slow else 9) * costs[process] * disturbance))
    return Comparison(tools, turns)


def test_two_percent_is_told_apart_and_intervals_hold_the_truth():
    comparisons = [made_up(seed) for seed in range(200)]
    dearer = [comparison.ratio("dearer", "none") for comparison in comparisons]
    equal = [comparison.ratio("none again", "none") for comparison in comparisons]
    assert sum(ratio.low > 1 for ratio in dearer) >= 180
    assert sum(ratio.low <= 1.02 <= ratio.high for ratio in dearer) >= 180
    assert sum(ratio.low <= 1 <= ratio.high for ratio in equal) >= 180


def test_a_steady_machine_gives_each_tool_its_time():
    times = {"none": 10, "dearer": 17}
    tools = [*times] * 3
    chance = random.Random(0)
    order = [process for _ in range(20) for process in chance.sample(range(6), 6)]
    comparison = Comparison(tools, [Turn(process, times[tools[process]]) for process in order])
    assert {tool: comparison.time(tool) for tool in times} == pytest.approx(times, rel=0.002)


@pytest.mark.parametrize(
    ("target", "words"), [(1.05, "met"), (1.03, "too close to tell"), (1.01, "MISSED")]
)
def test_target_is_judged_by_the_whole_interval(target, words):
    assert Ratio(1.03, 1.02, 1.04).against(target) == words

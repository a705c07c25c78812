"""Seeded simulations of separate runs: the intervals hold at their stated rate."""

import numpy as np
import pytest

from convbench.compare import intervals
from convbench.compare.exemptions import Policy
from convbench.compare.matching import match_separate
from convbench.compare.verdicts import judge_comparison
from convbench.errors import Status
from convbench.report_io.device import Device
from convbench.report_io.fields import Fields
from convbench.report_io.model import Case, Report

CASES = 16
TRIALS = 300
MAX_MISSES = 24  # a true rate of 5% gives 15 on average, and more than this once in a hundred

# The logarithm of each sample's error, as cases by workers.
NOISES = {
    "normal": lambda rng, shape: rng.normal(0, 0.02, shape),
    "heavy tails": lambda rng, shape: 0.02 * rng.standard_t(1.5, shape).clip(-200, 200),
    "interruptions": lambda rng, shape: (
        rng.normal(0, 0.01, shape) + (rng.random(shape) < 0.1) * rng.exponential(0.7, shape)
    ),
    "two speeds": lambda rng, shape: rng.normal(0, 0.01, shape) + 0.2 * (rng.random(shape) < 0.3),
    "slow workers": lambda rng, shape: rng.normal(0, 0.01, shape) + rng.normal(0, 0.03, shape[1]),
    "warming up": lambda rng, shape: rng.normal(0, 0.01, shape) + np.linspace(0, 0.1, shape[1]),
}


def simulate_run(rng, noise, count, factor):
    samples = factor * np.geomspace(1e3, 1e5, CASES)[:, None] * np.exp(noise(rng, (CASES, count)))
    no_fields = Fields({}, None, "")
    medians = np.median(samples, axis=1).tolist()
    cases = [Case(str(i), medians[i], row, no_fields) for i, row in enumerate(samples.tolist())]
    return Report(None, no_fields, False, Device("simulation"), {case.name: case for case in cases})


def count_misses(noise, counts, change=0.07):
    """In how many trials any case's or total's interval leaves out the true change."""
    rng = np.random.default_rng(1)
    missed = 0
    for _ in range(TRIALS):
        runs = map(simulate_run, (rng, rng), (noise, noise), counts, (1, 1 + change))
        comparison = match_separate(*runs)
        rows = comparison.cases + comparison.totals
        missed += any(not row.change.low <= change <= row.change.high for row in rows)
    return missed


# Three samples can all miss a second speed, and no method could tell: the docs state that limit.
SETTINGS = [
    (noise, counts)
    for noise in NOISES
    for counts in ((3, 3), (6, 6), (12, 12), (10, 30))
    if (noise, counts) != ("two speeds", (3, 3))
]


@pytest.mark.parametrize(("noise", "counts"), SETTINGS, ids=str)
def test_all_intervals_hold_together_in_95_percent_of_comparisons(noise, counts):
    assert count_misses(NOISES[noise], counts) <= MAX_MISSES


def test_the_simulation_catches_intervals_that_are_too_narrow(monkeypatch):
    original = intervals.estimate_changes
    monkeypatch.setattr(
        intervals, "estimate_changes", lambda pairs, alpha: original(pairs, alpha * len(pairs))
    )
    assert count_misses(NOISES["normal"], (12, 12)) > 2 * MAX_MISSES


@pytest.mark.parametrize("noise", NOISES)
def test_drift_between_runs_raises_no_alarm_and_hides_no_doubling(noise):
    rng = np.random.default_rng(2)
    alarms = caught = 0
    for _ in range(100):
        # Totals of two such runs differ by 7% at the 95th percentile.
        base, new = (simulate_run(rng, NOISES[noise], 12, rng.lognormal(0, 0.025)) for _ in "ab")
        alarms += judge_comparison(match_separate(base, new), Policy()).status == Status.FAILED
        slowed = new.cases["3"]
        slowed.time_ns *= 2
        slowed.samples_ns = [2 * sample for sample in slowed.samples_ns]
        worst = judge_comparison(match_separate(base, new), Policy()).comparison.cases[0]
        caught += worst.name == "3" and worst.fails
    assert alarms <= 1
    assert caught >= 90


@pytest.mark.parametrize("noise", NOISES)
def test_a_large_slowdown_of_the_total_is_seldom_ruled_out(noise):
    rng = np.random.default_rng(3)
    passed = 0
    for _ in range(TRIALS):
        base, new = (simulate_run(rng, NOISES[noise], 12, factor) for factor in (1, 1.15))
        passed += judge_comparison(match_separate(base, new), Policy()).status == Status.OK
    assert passed <= MAX_MISSES

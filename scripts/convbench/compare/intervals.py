"""Intervals for the change between two separate runs.

The method is Yuen's: Student's t on the trimmed mean of the logarithms, which is robust to heavy
tails. It measures the noise within each run. The threshold allows for drift between the runs.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from convbench import libraries
from convbench.report_io.model import Case, Change

MIN_SAMPLE_COUNT = 3
TRIM_FRACTION = 0.2  # at each end


class Estimate(NamedTuple):
    """One side's time, and the statistics of its logarithm."""

    time_ns: float
    log_mean: float
    standard_error: float = 0
    degrees_of_freedom: float = 0  # 0 if the samples are too few
    spread: float = 0  # the winsorised standard deviation of one sample
    deviations: Sequence[float] = ()  # one per sample; their Euclidean norm is `standard_error`


def estimate_case(case: Case) -> Estimate:
    count = case.aggregate.repetition_count if case.aggregate else len(case.samples_ns)
    if count < MIN_SAMPLE_COUNT:
        return Estimate(case.time_ns, math.log(case.time_ns))
    if case.aggregate:
        spread = case.aggregate.relative_stddev
        error = spread / count**0.5
        return Estimate(case.time_ns, math.log(case.time_ns), error, count - 1, spread)

    logs = [math.log(sample) for sample in case.samples_ns]
    # Trimming fewer than eight samples leaves too few degrees of freedom to decide anything.
    trim_count = int(TRIM_FRACTION * count) if count >= 8 else 0
    trimmed = sorted(logs)[trim_count : count - trim_count]
    low, high = trimmed[0], trimmed[-1]
    winsorised = [low if value < low else high if value > high else value for value in logs]
    winsorised_mean = sum(winsorised) / count
    scale = (len(trimmed) * (len(trimmed) - 1)) ** -0.5
    deviations = [(value - winsorised_mean) * scale for value in winsorised]
    error = math.hypot(*deviations)
    log_mean = sum(trimmed) / len(trimmed)
    return Estimate(case.time_ns, log_mean, error, len(trimmed) - 1, error * count**0.5, deviations)


def estimate_sum(time_ns: float, terms: Sequence[Estimate]) -> Estimate:
    """Samples with the same index come from one worker or repetition, and may be correlated."""
    trimmed_sum = sum(math.exp(term.log_mean) for term in terms)
    if not all(term.degrees_of_freedom for term in terms):
        return Estimate(time_ns, math.log(trimmed_sum))

    groups: dict[tuple[int, float], list[tuple[float, Estimate]]] = defaultdict(list)
    for term in terms:
        weight = math.exp(term.log_mean) / trimmed_sum
        groups[len(term.deviations), term.degrees_of_freedom].append((weight, term))
    errors = []
    spread = 0.0
    for (count, degrees_of_freedom), group in groups.items():
        if count:
            scaled = ([weight * value for value in term.deviations] for weight, term in group)
            error = math.hypot(*map(sum, zip(*scaled, strict=True)))
        else:
            error = sum(weight * term.standard_error for weight, term in group)
        errors.append((error, degrees_of_freedom))
        spread += error * (count or degrees_of_freedom + 1) ** 0.5
    # Groups cannot be aligned by index, so assume full correlation between them.
    error = sum(error for error, _ in errors)
    return Estimate(time_ns, math.log(trimmed_sum), error, pool_degrees_of_freedom(errors), spread)


def pool_degrees_of_freedom(errors: Sequence[tuple[float, float]]) -> float:
    """The Welch-Satterthwaite equation, on pairs of standard error and degrees of freedom."""
    divisor = sum(error**4 / degrees_of_freedom for error, degrees_of_freedom in errors)
    if not divisor:
        return sum(degrees_of_freedom for _, degrees_of_freedom in errors)
    return sum(error**2 for error, _ in errors) ** 2 / divisor


def get_degrees_of_freedom(base: Estimate, new: Estimate) -> float:
    errors = [(side.standard_error, side.degrees_of_freedom) for side in (base, new)]
    # At small alpha, Welch's value is too high when one side has many more samples.
    cap = 2 * min(base.degrees_of_freedom, new.degrees_of_freedom)
    return min(pool_degrees_of_freedom(errors), cap)


def estimate_changes(pairs: Sequence[tuple[Estimate, Estimate]], alpha: float) -> list[Change]:
    """Returns the change of each (base, new) pair. `alpha` is the family-wise error rate."""
    changes = [Change(new.time_ns / base.time_ns - 1) for base, new in pairs]
    degrees_of_freedom = {
        index: get_degrees_of_freedom(base, new)
        for index, (base, new) in enumerate(pairs)
        if base.degrees_of_freedom and new.degrees_of_freedom
    }
    if not degrees_of_freedom:
        return changes

    libraries.require("scipy")
    from scipy.special import stdtrit  # scipy.stats takes three times as long to import

    probability = 1 - alpha / len(degrees_of_freedom) / 2
    quantiles = stdtrit(list(degrees_of_freedom.values()), probability).tolist()
    for index, quantile in zip(degrees_of_freedom, quantiles, strict=True):
        base, new = pairs[index]
        log_ratio = new.log_mean - base.log_mean
        half_width = min(quantile * math.hypot(base.standard_error, new.standard_error), 20)
        estimate = changes[index].estimate
        # The estimate is the ratio of the medians; widen the interval to include it.
        low, high = math.expm1(log_ratio - half_width), math.expm1(log_ratio + half_width)
        changes[index] = Change(estimate, min(low, estimate), max(high, estimate))
    return changes

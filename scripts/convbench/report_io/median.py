"""The median's confidence interval, for samples that come without one."""

import math
from collections.abc import Sequence

ALPHA = 0.05


def get_median_interval(samples: Sequence[float]) -> tuple[float, float] | None:
    """Returns the distribution-free 95% interval, or None for fewer than six samples."""
    count = len(samples)
    tail_probability, rank = 0.0, 0
    while True:
        # The binomial probability that exactly `rank` samples are below the true median.
        log_ways = math.lgamma(count + 1) - math.lgamma(rank + 1) - math.lgamma(count - rank + 1)
        tail_probability += math.exp(log_ways - count * math.log(2))
        if tail_probability > ALPHA / 2:
            break
        rank += 1
    ordered = sorted(samples)
    return (ordered[rank - 1], ordered[-rank]) if rank else None

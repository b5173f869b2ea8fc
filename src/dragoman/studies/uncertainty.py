"""A score over several seeds, and whether two such scores differ by more than chance."""

import math
import statistics
from collections.abc import Sequence

# The 97.5th percentile of Student's t, by degrees of freedom from 1. The last serves for any more.
_STUDENT = (12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262)


def margin(first: Sequence[float], second: Sequence[float]) -> float | None:
    """Half the 95% confidence interval of the difference between two means, by Student's two-sample test.

    None unless one of the two has several values.
    """
    freedom = len(first) + len(second) - 2
    if freedom < 1 or not first or not second:
        return None
    squares = sum(len(values) * statistics.pvariance(values) for values in (first, second))
    t = _STUDENT[min(freedom, len(_STUDENT)) - 1]
    return t * math.sqrt(squares / freedom * (1 / len(first) + 1 / len(second)))


def spread(values: Sequence[float], digits: int) -> str:
    """The mean and the standard deviation, as in "27.4 ± 0.3"."""
    mean = f"{statistics.fmean(values):.{digits}f}"
    return f"{mean} ± {statistics.stdev(values):.{digits}f}" if len(values) > 1 else mean


def percentage(share: float, count: int) -> str:
    """A share of `count` trials and half its 95% interval (Agresti and Coull's), as in "63% ± 7"."""
    centre = (share * count + 2) / (count + 4)
    return f"{share:.0%} ± {196 * math.sqrt(centre * (1 - centre) / (count + 4)):.0f}"

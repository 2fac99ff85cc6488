"""How far an accuracy, or the difference between two, can be trusted."""

import math
from typing import NamedTuple

import numpy as np

_Z = 1.959963984540054  # 95 % of a normal distribution is within so many deviations


def interval(right: int, clips: int) -> list[float]:
    """Wilson's 95 % interval for an accuracy, from 0 to 1."""
    from scipy.stats import binomtest  # slow to import, and prediction does not need it

    return [float(end) for end in binomtest(right, clips).proportion_ci(method="wilson")]


class Comparison(NamedTuple):
    """Two runs on the same clips. Shares are from 0 to 1."""

    clips: int
    only_first: int  # clips that the first run gets right, and the second wrong
    only_second: int
    difference: float  # the second's top-1 minus the first's
    interval: tuple[float, float]  # of that difference, at 95 %
    p_value: float  # of the exact, two-sided McNemar test

    def describe(self, first: str, second: str) -> list[str]:
        """The comparison in sentences, given the names of the runs."""
        low, high = (100 * end for end in self.interval)
        verdict = "is unlikely to be" if self.p_value < 0.05 else "could well be"
        return [
            f"From {first} to {second}, top-1 changes by {100 * self.difference:+.1f} points "
            f"(95 % interval {low:+.1f} to {high:+.1f}).",
            f"Of {self.clips:,} clips, only {first} is right on {self.only_first:,}, and only "
            f"{second} on {self.only_second:,}.",
            f"McNemar's exact test gives p = {self.p_value:.2g}, so the difference {verdict} due "
            "to the choice of clips. The test says nothing about other seeds.",
        ]


def paired_test(first: np.ndarray, second: np.ndarray) -> Comparison:
    """McNemar's test, with Bonett and Price's interval for the difference.

    Args:
        first: Whether the first run is right, for each clip.
        second: The same for the second run.
    """
    from scipy.stats import binomtest

    clips, lost, won = len(first), int((first & ~second).sum()), int((second & ~first).sum())
    # One clip is added to each kind of disagreement, so that the interval is never empty.
    centre, disagreeing = (won - lost) / (clips + 2), (won + lost + 2) / (clips + 2)
    reach = _Z * math.sqrt((disagreeing - centre**2) / (clips + 2))
    ends = max(centre - reach, -1.0), min(centre + reach, 1.0)
    p_value = float(binomtest(won, won + lost).pvalue) if won + lost else 1.0
    return Comparison(clips, lost, won, (won - lost) / clips, ends, p_value)

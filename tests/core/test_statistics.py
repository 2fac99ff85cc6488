import math

import numpy as np
import pytest
from scipy.stats import multinomial

from skeljax.core.statistics import interval, paired_test


def outcomes(clips, only_first, only_second):
    place = np.arange(clips)
    return place >= only_second, (place < only_second) | (place >= only_first + only_second)


@pytest.mark.parametrize(("right", "clips"), [(81, 263), (0, 20), (430, 430)])
def test_wilsons_ends_are_where_the_score_test_starts_to_reject(right, clips):
    low, high = interval(right, clips)
    assert 0 <= low <= right / clips <= high <= 1
    for end in (low, high):
        assert (right / clips - end) ** 2 == pytest.approx(1.959964**2 * end * (1 - end) / clips)


@pytest.mark.parametrize(("lost", "won"), [(2, 10), (7, 1), (3, 3), (0, 0)])
def test_mcnemars_p_is_twice_the_binomial_tail(lost, won):
    found = paired_test(*outcomes(50, lost, won))
    tail = sum(math.comb(lost + won, k) for k in range(min(lost, won) + 1)) / 2 ** (lost + won)
    assert found[:4] == (50, lost, won, (won - lost) / 50)
    assert found.p_value == pytest.approx(min(1, 2 * tail))


def test_the_interval_of_a_difference_holds_the_truth_95_times_in_100():
    counts = [(lost, won, 60 - lost - won) for lost in range(14) for won in range(22)]
    low, high = np.transpose([paired_test(*outcomes(60, *each[:2])).interval for each in counts])
    for lose, win in [(0.05, 0.15), (0.08, 0.08)]:
        chances = multinomial.pmf(counts, 60, [lose, win, 1 - lose - win])
        assert 0.94 < chances[(low <= win - lose) & (win - lose <= high)].sum() < 0.975

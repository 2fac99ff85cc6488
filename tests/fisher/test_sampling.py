import numpy as np
from scipy.stats import chisquare

from skeljax.fisher.sampling import Reservoir


def numbered_sample(size):
    """Descriptor n of step s is (n, s). Step 1 has only the multiples of 4, and step 2 has none."""
    number = np.arange(20_000).reshape(800, 1, 25)
    x = np.stack(np.broadcast_arrays(number, np.arange(3)[:, None]), -1).astype(np.float32)
    valid = np.concatenate([number >= 0, number % 4 == 0, number < 0], axis=1)
    sample = Reservoir(3, size, 2, np.random.default_rng(0))
    for clips in np.split(np.arange(800), [3, 400, 700]):
        sample.add(x[clips], valid[clips])
    return sample


def test_the_sample_is_uniform_over_valid_descriptors_without_repeats():
    sample = numbered_sample(2000)
    assert sample.seen.tolist() == [20_000, 5000, 0]
    assert sample.filled.tolist() == [2000, 2000, 0]
    for step, spacing in enumerate([1, 4]):
        numbers, steps = sample.rows[step].T
        assert len(set(numbers)) == 2000
        assert (steps == step).all() and (numbers % spacing == 0).all()
        assert chisquare(np.histogram(numbers, 20, (0, 20_000))[0]).pvalue > 0.01


def test_a_large_reservoir_keeps_everything():
    np.testing.assert_array_equal(numbered_sample(6000).rows[1, :5000, 0], np.arange(0, 20_000, 4))


def test_steps_enter_the_pooled_sample_by_their_share():
    steps = numbered_sample(2000).pooled()[:, 1].astype(int)
    assert np.bincount(steps).tolist() == [1600, 400]

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import Ridge, RidgeCV

from skeljax.fisher import familiarity, fit_ridge
from skeljax.fisher.ridge import PENALTIES, USUAL


def clusters(count, width, seed=0, noise=2.0):
    labels, centres = np.arange(count) % 4, np.random.default_rng(9).normal(size=(4, width))
    return centres[labels] + noise * np.random.default_rng(seed).normal(size=(count, width)), labels


@pytest.mark.parametrize(("count", "width"), [(40, 100), (100, 12)])
def test_the_fit_and_its_penalty_are_scikit_learns(count, width):
    x, labels = clusters(count, width)
    ridge, wanted, unit = fit_ridge(x, labels, 4), np.eye(4)[labels], x.var(0).sum()
    oracle = RidgeCV(unit * PENALTIES).fit(x, wanted)
    assert unit * ridge.penalty == pytest.approx(oracle.alpha_)
    new = clusters(9, width, 1)[0]
    scores = (new @ ridge.kernel + ridge.bias) / ridge.temperature
    np.testing.assert_allclose(scores, oracle.predict(new), atol=1e-5)
    refitted = Ridge(oracle.alpha_).fit(x[3:], wanted[3:])
    np.testing.assert_allclose(ridge.without(np.arange(3)), refitted.predict(x[:3]), atol=1e-5)


def test_probabilities_are_as_sure_as_they_are_right():
    ridge, (new, labels) = fit_ridge(*clusters(300, 60, noise=4), 4), clusters(4000, 60, 1, 4)
    found = softmax(new @ ridge.kernel + ridge.bias, 1)
    right = np.mean(found.argmax(1) == labels)
    assert right < 0.85 and found.max(1).mean() == pytest.approx(right, abs=0.05)


def test_identical_vectors_and_a_class_without_clips_stay_finite():
    ridge = fit_ridge(np.ones((4, 3), np.float32), np.array([0, 0, 0, 2]), 3)
    assert np.isfinite(ridge.kernel).all() and ridge.bias.argmax() == 0


@pytest.mark.parametrize("named", [True, False])
def test_new_people_are_familiar_although_retakes_are_nearly_alike(named):
    def people(seed):
        x, labels = clusters(200, 50, seed, noise=0.7)
        jitter = 0.05 * np.random.default_rng(seed + 1).normal(size=(800, 50))
        return x.repeat(4, 0) + jitter, labels.repeat(4), (np.arange(800) // 16).astype(str)

    (x, labels, groups), new = people(0), people(2)[0]
    ridge = fit_ridge(x, labels, 4)
    limit = familiarity.limit(x, labels, groups if named else np.full(800, ""), ridge)
    scores = (new @ ridge.kernel + ridge.bias) / ridge.temperature
    passed = familiarity.unfamiliarity(familiarity.distances(new, x), scores) <= limit
    assert 0.9 <= passed.mean() <= 0.99


def test_retakes_of_one_class_do_not_decide_for_classes_of_one_clip():
    x, labels = clusters(4, 50, noise=0.5)
    more = np.concatenate([x, x[:1] + 0.01, x[:1] - 0.01]), np.append(labels, [0, 0])
    limits = []
    for vectors, classes in ((x, labels), more):
        ridge = fit_ridge(vectors, classes, 4)
        assert (ridge.penalty, ridge.temperature) == USUAL
        limits.append(familiarity.limit(vectors, classes, np.full(len(classes), "")))
    new = familiarity.distances(clusters(100, 50, 1, 0.5)[0], x).min(1)
    assert new.max() < min(limits)

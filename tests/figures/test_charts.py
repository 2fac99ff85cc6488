import itertools

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics import confusion_matrix, recall_score

from skeljax.core.scores import Scores
from skeljax.data.readers.arrays import clip_from_array
from skeljax.figures import adjacency, charts, confusion, probes
from skeljax.figures.style import styled
from skeljax.settings import Fisher
from tests.inference import tiny


def generated(classes, seed=0):
    rng, labels = np.random.default_rng(seed), np.repeat(np.arange(classes), 8)
    logits = rng.normal(size=(len(labels), classes)) + 2.5 * np.eye(classes)[labels]
    names = tuple(f"a class with a name that goes on and on, number {i}" for i in range(classes))
    return Scores(np.arange(len(labels)).astype(str), labels, softmax(logits, 1), names)


def test_counts_pairs_and_gains_agree_with_scikit_learn():
    before, after = generated(9), generated(9, seed=1)
    expected = confusion_matrix(after.labels, after.probabilities.argmax(1))
    counts = confusion.count(after)
    np.testing.assert_array_equal(counts, np.pad(expected, ((0, 0), (0, 1))))
    mistakes = expected[~np.eye(9, dtype=bool)]
    ranked = [expected[pair] for pair in confusion.confused_pairs(counts)]
    assert ranked == sorted(mistakes[mistakes > 0], reverse=True)
    with styled():
        shown = confusion.matrix(counts, after.classes).axes[0].images[0].get_array()
    np.testing.assert_allclose(shown, 100 * expected / 8)

    old, new = (
        recall_score(s.labels, s.probabilities.argmax(1), average=None) for s in (before, after)
    )
    changes = zip(after.classes, 100 * (new - old), strict=True)
    assert charts.class_gains(before, after) == pytest.approx({k: v for k, v in changes if v})


@pytest.mark.parametrize("classes", [60, 400])
def test_labels_are_distinct_and_never_overlap(classes):
    scores = generated(classes)
    counts = confusion.count(scores)
    with styled():
        for drawn in (
            confusion.matrix(counts, scores.classes),
            confusion.matrix(counts, scores.classes, confusion.most_confused(counts)),
            charts.gains(charts.class_gains(scores, generated(classes, seed=1))),
        ):
            drawn.draw_without_rendering()
            for labels in (drawn.axes[0].get_xticklabels(), drawn.axes[0].get_yticklabels()):
                assert len({label.get_text() for label in labels}) == len(labels) > 3
                boxes = [label.get_window_extent() for label in labels]
                assert not any(one.overlaps(other) for one, other in itertools.pairwise(boxes))


def test_the_adjacency_is_the_mean_attention_of_the_bodies_that_are_there():
    trained, values = tiny.trained(connectivity=True), tiny.recording(8)
    x = values[0, ..., :2] - values[0, ..., :2].mean((0, 1))
    x /= np.sqrt(np.square(x - x.mean(1, keepdims=True)).sum(-1).mean())
    query, key = (trained.weights[f"encoder/fronts/0/connectivity/{w}"] for w in ("query", "key"))
    expected = softmax((x @ query) @ (x @ key).mT / 4, -1).mean(0)
    found = probes.implicit_adjacency(trained, [clip_from_array(values, tiny.SHAPE.skeleton)])
    np.testing.assert_allclose(found, expected, atol=1e-5)
    heaviest = np.sort(expected[~np.eye(17, dtype=bool)])[::-1][: adjacency.LINKS]
    np.testing.assert_array_equal([expected[link] for link in adjacency.strongest(found)], heaviest)


def test_fisher_values_differ_by_the_signed_root():
    clip = clip_from_array(tiny.recording(8), tiny.SHAPE.skeleton)
    without, powered = probes.fisher_values(tiny.trained(Fisher(hidden=4)), [clip])
    root = np.sign(without) * np.sqrt(abs(without))
    assert np.linalg.norm(without) == pytest.approx(1)
    np.testing.assert_allclose(powered, root / np.linalg.norm(root), atol=1e-6)


def test_the_adjacency_is_drawn_on_an_ordinary_and_whole_pose():
    usual = tiny.recording(1)[..., :2]
    lacking = usual * (np.arange(17) > 0)[:, None]
    poses = [tiny.recording(1, seed=1)[..., :2], 0 * usual, lacking, lacking, 3 * usual + 50]
    chosen = adjacency.plain_pose([clip_from_array(pose, tiny.SHAPE.skeleton) for pose in poses])
    np.testing.assert_array_equal(chosen.joints, poses[-1])

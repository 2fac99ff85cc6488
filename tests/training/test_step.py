"""Rates, optimisers and averaging, against values that are worked out here."""

import dataclasses

import jax
import numpy as np
import pytest
from scipy.special import softmax

from skeljax.errors import UserError
from skeljax.settings import Schedule
from skeljax.tasks.classification import Classification
from skeljax.training.optimiser import learning_rate
from tests.training import small
from tests.training.linear import SCHEDULE, TARGETS, VECTORS, initial, program, update

KERNEL, PLAIN = "head/output/kernel", Schedule(epochs=1, batch_size=16, warmup_epochs=0)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, {0: 0, 10: 0.05, 20: 0.1, 40: 0.05 + 0.05 / 2**0.5, 60: 0.05, 100: 0}),
        ({"warmup_epochs": 0}, {0: 0.1, 50: 0.05, 100: 0}),
        ({"warmup_epochs": 30}, {25: 0.05, 50: 0.1, 75: 0.05}),
        ({"milestones": (5, 8)}, {10: 0.05, 20: 0.1, 49: 0.1, 50: 0.01, 79: 0.01, 80: 0.001}),
        ({"milestones": (5,), "warmup_epochs": 0}, {0: 0.1, 49: 0.1, 50: 0.01, 99: 0.01}),
    ],
)
def test_learning_rates(changes, expected):
    rate = learning_rate(Schedule(**{"epochs": 10, "warmup_epochs": 2} | changes), updates=100)
    assert {step: float(rate(step)) for step in expected} == pytest.approx(expected, abs=1e-7)


def first_step(**changes):
    """The kernel before and after one step on all clips, and its gradient by hand."""
    schedule = dataclasses.replace(PLAIN, **changes)
    before = initial(schedule).parameters.named()
    errors = softmax(VECTORS @ before[KERNEL] + before["head/output/bias"], 1)
    errors[np.arange(16), TARGETS.labels] -= 1
    after = update(program(schedule), initial(schedule))[0].parameters.named()
    return before[KERNEL], after[KERNEL], VECTORS.T @ errors / 16, errors.mean(0)


def test_sgd_has_nesterovs_momentum_and_an_l2_penalty():
    before, after, gradient, _ = first_step(weight_decay=0.5)
    np.testing.assert_allclose(after, before - 0.1 * 1.9 * (gradient + 0.5 * before), atol=1e-6)


def test_adamw_decays_apart_from_the_gradient():
    before, after, gradient, _ = first_step(optimiser="adamw", weight_decay=0.5)
    np.testing.assert_allclose(after, before - 0.1 * (np.sign(gradient) + 0.5 * before), atol=1e-5)


def test_gradients_are_clipped_by_their_global_norm():
    before, after, gradient, bias = first_step(clip_gradients=0.01, weight_decay=0.0)
    clipped = 0.01 * gradient / np.sqrt((gradient**2).sum() + (bias**2).sum())
    np.testing.assert_allclose(after, before - 0.1 * 1.9 * clipped, atol=1e-7)


def test_an_optimiser_keeps_its_own_initial_state():
    before, after, gradient, _ = first_step(optimiser="adagrad", weight_decay=0.0)
    expected = before - 0.1 * gradient / np.sqrt(0.1 + gradient**2)
    np.testing.assert_allclose(after, expected, atol=1e-6)


def test_muon_moves_a_kernel_equally_in_every_direction_and_the_rest_as_adam():
    before, after, gradient, bias = first_step(optimiser="muon", weight_decay=0.0)
    left, sizes, right = np.linalg.svd(gradient, full_matrices=False)
    # The gradient of a softmax lacks one direction. Five Newton-Schulz steps bring the rest near 1.
    moved = left.T @ (before - after) @ right.T / (0.1 * 0.2 * np.sqrt(16))
    np.testing.assert_allclose(moved[:2, :2], np.eye(2), atol=0.33)
    assert abs(moved[0, 1]) < 1e-3 and sizes[0] > 1.1 * sizes[1]
    schedule = dataclasses.replace(PLAIN, optimiser="muon")
    start, end = initial(schedule), update(program(schedule), initial(schedule))[0]
    change = end.weights["head/output/bias"] - start.weights["head/output/bias"]
    np.testing.assert_allclose(change / abs(change[0]), -np.sign(bias), atol=1e-3)


def test_the_average_forgets_the_start_and_then_spans_its_share():
    schedule = dataclasses.replace(PLAIN, averaging=0.1)
    state, expected = initial(schedule), 0
    for horizon in [1, 1, 1, 1, 1, 1.25, 1.5, 1.75, 2, 2, 2, 2]:
        state, _ = update(program(schedule, steps=20), state)
        expected += (np.float64(state.parameters.named()[KERNEL]) - expected) / horizon
    np.testing.assert_allclose(state.weights[KERNEL], expected, atol=1e-6)
    assert abs(state.parameters.named()[KERNEL] - expected).max() > 1e-3


def test_micro_batches_add_up_to_the_whole_batch():
    finals = []
    for parts in (1, 2):
        schedule = dataclasses.replace(SCHEDULE, micro_batches=parts)
        state = initial(schedule)
        for batch in np.arange(16).reshape(2 * parts, -1):
            state, _ = update(program(schedule), state, batch)
        finals.append(jax.device_get(state.parameters).named())
    for name, value in initial().parameters.named().items():
        np.testing.assert_allclose(finals[0][name], finals[1][name], atol=1e-6)
        assert abs(finals[0][name] - value).max() > 1e-3


def test_balancing_gives_every_class_the_same_weight():
    data = dataclasses.replace(small.dataset(), train=np.arange(small.TEST_CLIPS + 8, 51))
    task = Classification(small.recipe({"schedule.balance": True}).runs[0], None)
    labels, weights = (each[data.train] for each in task.targets(data))
    assert np.bincount(labels).tolist() == [3, 11, 10]
    np.testing.assert_allclose(np.bincount(labels, weights), 8, rtol=1e-6)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"schedule.micro_batches": 3}, "multiple of 3"),
        ({"schedule.optimiser": "adma"}, "no optimiser 'adma'.*adamw"),
        ({"losses": "cross_entropy:much"}, "NAME:WEIGHT"),
    ],
)
def test_a_step_that_cannot_be_built_stores_nothing(tmp_path, changes, message):
    with pytest.raises(UserError, match=message):
        small.trainer(tmp_path, changes)
    assert not any(tmp_path.iterdir())

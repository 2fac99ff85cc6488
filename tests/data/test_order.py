import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from skeljax.data.order import Order, in_turn


@st.composite
def orders(draw):
    bodies = np.array(draw(st.lists(st.integers(0, 4), min_size=2, max_size=60)))
    positions = 3 * np.arange(len(bodies))
    return Order(positions, bodies, draw(st.integers(1, len(bodies))), draw(st.integers(0, 99)))


@given(orders())
def test_an_epoch_repeats_no_clip_and_no_batch_outgrows_the_packing(order):
    for index in range(4):
        epoch = order.epoch(index)
        assert len(np.intersect1d(epoch, order.positions)) == epoch.size
        assert len(order.positions) - order.batch_size < epoch.size
        bodies = order.bodies[epoch // 3].sum(1)
        assert bodies.max() <= order.most_bodies
        assert np.ptp(bodies) <= np.ptp(order.bodies)


@given(orders(), st.integers(0, 40), st.integers(0, 40))
def test_resuming_at_any_step_gives_the_same_batches(order, start, more):
    whole = [batch.tolist() for batch in order.batches(0, 80)]
    assert len(whole) == 80
    assert [b.tolist() for b in order.batches(start, start + more)] == whole[start : start + more]


@given(st.lists(st.integers(0, 2), min_size=12, max_size=60), st.sampled_from([2, 3, 6]))
def test_no_group_outgrows_its_own_packing(bodies, groups):
    order = Order(np.arange(len(bodies)), np.array(bodies), 12, seed=0, groups=groups)
    by_group = order.bodies[order.epoch(0)].reshape(-1, 12 // groups).sum(1)
    assert len(np.unique(order.epoch(0))) == order.epoch(0).size
    assert by_group.max() <= order.most_bodies and np.ptp(by_group) <= 2


def test_clips_are_drawn_evenly_and_meet_every_other():
    order = Order(np.arange(22), 1 + np.arange(22) % 3 // 2, 4, seed=0)
    together = np.zeros((22, 22))
    for batch in order.batches(0, 2000):
        together[np.ix_(batch, batch)] += 1
    np.testing.assert_allclose(together.diagonal(), 2000 * 4 / 22, rtol=0.06)
    assert together.all()


def test_seeds_and_epochs_differ():
    orders = [Order(np.arange(40), np.ones(40, int), 8, seed) for seed in (0, 1)]
    assert len({order.epoch(index).tobytes() for order in orders for index in (0, 1)}) == 4


@given(st.integers(1, 40), st.integers(1, 20))
def test_evaluation_takes_every_clip_in_turn(clips, size):
    batches = np.array(in_turn(5 + np.arange(clips), size))
    assert batches.shape == (-(-clips // size), size)
    assert batches.ravel()[:clips].tolist() == list(range(5, 5 + clips))

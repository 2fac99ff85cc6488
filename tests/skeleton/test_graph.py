import numpy as np
import pytest

from skeljax.errors import UserError
from skeljax.models.backbones.stgcnpp import with_tips_on_hands
from skeljax.skeleton import Skeleton, builtin_skeletons, graph, load_skeleton

CHAIN = Skeleton.from_tree("chain", {"a": None, "b": "a", "c": "b"})
RULES = {
    "stgcn_uniform": lambda skeleton: graph.partitioned(skeleton, "uniform"),
    "stgcn_distance": lambda skeleton: graph.partitioned(skeleton, "distance"),
    "stgcn_spatial": lambda skeleton: graph.partitioned(skeleton, "spatial"),
    "stgcn_spatial_hop2": lambda skeleton: graph.partitioned(skeleton, "spatial", hops=2),
    "inout": graph.in_out,
    "efficientgcn": graph.efficientgcn,
}


@pytest.mark.reference
def test_graphs_equal_the_authors(shared):
    stored = np.load(shared / "reference/golden/graphs.npz")
    assert len(stored) == 18
    for key, expected in stored.items():
        rule, layout = key.split("/")
        skeleton = load_skeleton(layout.removesuffix("_pyskl"))
        if layout.endswith("_pyskl"):
            skeleton = with_tips_on_hands(skeleton)
        np.testing.assert_allclose(RULES[rule](skeleton), expected, atol=1e-12, err_msg=key)


@pytest.mark.parametrize("strategy", ["uniform", "distance", "spatial"])
def test_each_joint_averages_over_its_neighbours(strategy):
    for skeleton in builtin_skeletons().values():
        whole = graph.partitioned(skeleton, strategy).sum(0)
        np.testing.assert_allclose(whole.sum(0), 1)
        assert np.count_nonzero(whole) == 3 * len(skeleton) - 2


def test_a_chain_worked_out_by_hand():
    _, inward, outward = graph.partitioned(CHAIN, "spatial")
    np.testing.assert_allclose(inward, [[0, 0, 0], [1 / 2, 0, 0], [0, 1 / 3, 0]])
    np.testing.assert_allclose(outward, [[0, 1 / 3, 0], [0, 0, 1 / 2], [0, 0, 0]])
    np.testing.assert_allclose(graph.symmetric(CHAIN)[0], [1 / 2, 6**-0.5, 0])
    np.testing.assert_allclose(graph.in_out(CHAIN)[1], np.eye(3, k=1))


def test_an_unknown_strategy_is_refused():
    with pytest.raises(UserError, match="spatial"):
        graph.partitioned(CHAIN, "radial")

"""Adjacency matrices [K, V, V] of a skeleton: entry [k, v, w] is what joint v sends to w."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from skeljax.errors import UserError
from skeljax.skeleton import Skeleton, load_skeleton

Adjacency = Float[np.ndarray, "K V V"]
Edges = Sequence[tuple[int, int]]


def partitioned(skeleton: Skeleton, strategy: str, hops: int = 1, extra: Edges = ()) -> Adjacency:
    """ST-GCN's graph: each joint averages over those within `hops`, shared among K subsets.

    `uniform` has one subset, `distance` one for each number of hops, and `spatial` splits those
    by direction. As in the released weights, distances to the centre are capped at `hops` too.
    """
    distance = _distances(len(skeleton), [*skeleton.edges, *extra], hops)
    near = np.isfinite(distance)
    if strategy == "uniform":
        subsets = [near]
    elif strategy == "distance":
        subsets = [distance == hop for hop in range(hops + 1)]
    elif strategy == "spatial":
        to_centre = distance[skeleton.centre]
        inward = to_centre[:, None] >= to_centre[None, :]
        subsets = [distance == 0]
        subsets += [
            (distance == hop) & way for hop in range(1, hops + 1) for way in (inward, ~inward)
        ]
    else:
        raise UserError(f"The partition {strategy!r} is not one of uniform, distance, spatial.")
    return np.stack(subsets) / near.sum(0)


def efficientgcn(skeleton: Skeleton) -> Adjacency:
    """Joints 0, 1 and 2 hops away, each divided by the number of joints within ten hops."""
    # On OpenPose's 18 joints, its authors link the hips as well.
    hips = [(8, 11)] if skeleton == load_skeleton("openpose18") else []
    return partitioned(skeleton, "distance", hops=10, extra=hips)[:3]


def in_out(skeleton: Skeleton) -> Adjacency:
    """The graph of CTR-GCN and ST-GCN++: self, parent to child, and children to parent."""
    down = np.zeros((len(skeleton), len(skeleton)))
    for joint, parent in skeleton.edges:
        down[parent, joint] = 1
    up = down.T / np.maximum(down.sum(1), 1)
    return np.stack([np.eye(len(skeleton)), down, up])


def symmetric(skeleton: Skeleton) -> Float[np.ndarray, "V V"]:
    """D^-1/2 (A + I) D^-1/2, the natural adjacency of the connectivity module."""
    linked = np.isfinite(_distances(len(skeleton), skeleton.edges, 1))
    degree = linked.sum(0)
    return linked / np.sqrt(np.outer(degree, degree))


def _distances(joints: int, edges: Edges, hops: int) -> Float[np.ndarray, "V V"]:
    """Path lengths, infinite beyond `hops`."""
    linked = np.eye(joints, dtype=bool)
    for one, other in edges:
        linked[one, other] = linked[other, one] = True
    reached = np.eye(joints, dtype=bool)
    distance = np.where(reached, 0, np.inf)
    for hop in range(1, hops + 1):
        reached = reached @ linked
        distance[reached & np.isinf(distance)] = hop
    return distance

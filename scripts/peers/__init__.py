"""PyTorch versions of the models, which the benchmark compares against.

Each maps raw joints [N, M, T, V, C] to logits, and stores its state under the names of the
published implementation. Inside, features are [N·M, C, T, V].
"""

from functools import partial

from torch import nn

from peers.connectivity import ConnectivitySTGCN
from peers.ctrgcn import CTRGCN
from peers.efficientgcn import EfficientGCN
from peers.stgcn import STGCN
from peers.stgcnpp import STGCNPlusPlus
from skeljax.skeleton import Skeleton

MODELS = {
    "efficientgcn_b0": partial(EfficientGCN, scale=0),
    "efficientgcn_b2": partial(EfficientGCN, scale=2),
    "efficientgcn_b4": partial(EfficientGCN, scale=4),
    "efficientgcn_b0_epsep": partial(EfficientGCN, scale=0, epsep=True),
    "stgcn": STGCN,
    "stgcn_connectivity": ConnectivitySTGCN,
    "stgcnpp": STGCNPlusPlus,
    "ctrgcn": CTRGCN,
}


def build(name: str, skeleton: Skeleton, classes: int) -> nn.Module:
    """A model for three coordinates a joint. CTR-GCN takes exactly two body slots."""
    return MODELS[name](skeleton, classes)

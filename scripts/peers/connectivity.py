"""ST-GCN behind the connectivity features and the long-range difference."""

import torch
from torch import Tensor, nn

from peers import layers
from peers.stgcn import STGCN
from skeljax.skeleton import Skeleton, graph


def _dense_relu(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, outputs, bias=False), nn.ReLU())


class Connectivity(nn.Module):
    """σ((σ(A W₃) + σ(softmax(X W₁ (X W₂)ᵀ / √width) W₄) / 2) W₅), with σ the ReLU."""

    def __init__(self, skeleton: Skeleton, width: int = 16, hidden: int = 32) -> None:
        super().__init__()
        self.adjacency = nn.Buffer(layers.tensor(graph.symmetric(skeleton)))
        self.query = nn.Linear(3, width, bias=False)
        self.key = nn.Linear(3, width, bias=False)
        self.natural = _dense_relu(len(skeleton), hidden)
        self.implicit = _dense_relu(len(skeleton), hidden)
        self.output = _dense_relu(hidden, 3)

    def forward(self, x: Tensor) -> Tensor:
        # W₁ W₂ᵀ is only 3 × 3, so it is multiplied out first.
        form = self.query.weight.T @ self.key.weight * self.key.out_features**-0.5
        attention = (x @ form @ x.mT).softmax(-1)
        return self.output(self.natural(self.adjacency) + 0.5 * self.implicit(attention))


class LongRangeDifference(nn.Module):
    """σ(σ((X[t − gap] − X[t]) W₆) W₇), where frame 0 stands for those before it."""

    def __init__(self, hidden: int = 32, gap: int = 5) -> None:
        super().__init__()
        self.gap = gap
        self.hidden, self.output = _dense_relu(3, hidden), _dense_relu(hidden, 3)

    def forward(self, x: Tensor) -> Tensor:
        earlier = (torch.arange(x.shape[2], device=x.device) - self.gap).clamp(min=0)
        return self.output(self.hidden(x.index_select(2, earlier) - x))


class ConnectivitySTGCN(nn.Module):
    def __init__(self, skeleton: Skeleton, classes: int) -> None:
        super().__init__()
        self.connectivity = Connectivity(skeleton)
        self.difference = LongRangeDifference()
        self.backbone = STGCN(skeleton, classes)

    def forward(self, joints: Tensor) -> Tensor:
        return self.backbone(joints + self.connectivity(joints) + self.difference(joints))

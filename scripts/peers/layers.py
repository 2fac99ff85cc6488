"""Layers that the peers share."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

# (input width, output width, stride) of the ten blocks of ST-GCN and its descendants.
TEN_BLOCKS = (
    (3, 64, 1),
    *[(64, 64, 1)] * 3,
    (64, 128, 2),
    *[(128, 128, 1)] * 2,
    (128, 256, 2),
    *[(256, 256, 1)] * 2,
)


def conv(
    inputs: int, outputs: int, kernel: int = 1, stride: int = 1, dilation: int = 1, groups: int = 1
) -> nn.Conv2d:
    """A convolution over time; by default, the same affine map at each frame and joint."""
    padding = dilation * (kernel - 1) // 2
    return nn.Conv2d(inputs, outputs, (kernel, 1), (stride, 1), (padding, 0), (dilation, 1), groups)


def conv_bn(inputs: int, outputs: int, *after: nn.Module, **options: int) -> nn.Sequential:
    return nn.Sequential(conv(inputs, outputs, **options), nn.BatchNorm2d(outputs), *after)


def named(**layers: nn.Module) -> nn.Sequential:
    return nn.Sequential(OrderedDict(layers))


def named_conv_bn(inputs: int, outputs: int, **options: int) -> nn.Sequential:
    return named(conv=conv(inputs, outputs, **options), bn=nn.BatchNorm2d(outputs))


def shortcut(
    inputs: int, outputs: int, stride: int = 1, projection: Callable[..., nn.Module] = conv_bn
) -> nn.Module:
    same = inputs == outputs and stride == 1
    return nn.Identity() if same else projection(inputs, outputs, stride=stride)


def max_pool(stride: int) -> nn.MaxPool2d:
    return nn.MaxPool2d((3, 1), (stride, 1), (1, 0))


def tensor(matrix: np.ndarray) -> Tensor:
    return torch.tensor(matrix, dtype=torch.float32)


def graph_conv(x: Tensor, projection: nn.Conv2d, adjacency: Tensor) -> Tensor:
    """Projects to K subsets of channels, and sums what each joint receives through each.

    Joints are mixed on the narrower side of the projection. In channels-last memory, every
    reshape of the features is a view.
    """
    (rows, inputs, frames, joints), subsets = x.shape, len(adjacency)

    def mix(matrix: Tensor, features: Tensor) -> Tensor:
        by_frame = features.permute(0, 2, 3, 1).reshape(rows * frames, matrix.shape[1], -1)
        mixed = torch.bmm(matrix.expand(rows * frames, -1, -1), by_frame)
        return mixed.view(rows, frames, joints, -1)

    if inputs * subsets > projection.out_channels:
        return mix(adjacency.permute(2, 1, 0).flatten(1), projection(x)).permute(0, 3, 1, 2)
    received = mix(adjacency.permute(2, 0, 1).flatten(0, 1), x)
    weight = projection.weight.view(subsets, -1, inputs).transpose(0, 1).flatten(1)
    bias = adjacency.sum(1).T @ projection.bias.view(subsets, -1)
    return functional.linear(received, weight).add_(bias).permute(0, 3, 1, 2)


def pool(x: Tensor, clips: int) -> Tensor:
    """The mean over bodies, frames and joints."""
    return x.mean((2, 3)).unflatten(0, (clips, -1)).mean(1)


class InputNorm(nn.BatchNorm1d):
    """Batch norm for each joint and coordinate, and if asked each slot: joints to features."""

    def __init__(self, joints: int, slots: int = 1) -> None:
        super().__init__(slots * joints * 3)

    def forward(self, joints: Tensor) -> Tensor:
        by_frame = joints.transpose(1, 2)
        normed = super().forward(by_frame.reshape(-1, self.num_features)).view(by_frame.shape)
        return normed.transpose(1, 2).flatten(0, 1).contiguous().permute(0, 3, 1, 2)


class Classifier(nn.Linear):
    """A linear layer, which also loads a weight that was stored as a pointwise convolution's."""

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *rest: Any) -> None:
        state[prefix + "weight"] = state[prefix + "weight"].flatten(1)
        super()._load_from_state_dict(state, prefix, *rest)


class Branches(nn.ModuleList):
    """Layers side by side, concatenated on channels."""

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([branch(x) for branch in self], dim=1)


class Block(nn.Module):
    """ReLU(layers(x) + shortcut(x)), with no shortcut in a network's first block."""

    def __init__(self, inputs: int, outputs: int, stride: int, **layers: nn.Module) -> None:
        super().__init__()
        self.order = tuple(layers)
        for name, layer in layers.items():
            self.add_module(name, layer)
        first = inputs == TEN_BLOCKS[0][0]
        self.residual = None if first else shortcut(inputs, outputs, stride, named_conv_bn)

    def forward(self, x: Tensor) -> Tensor:
        y = x
        for name in self.order:
            y = getattr(self, name)(y)
        return functional.relu_(y if self.residual is None else y.add_(self.residual(x)))

"""ST-GCN, without dropout."""

import torch
from torch import Tensor, nn

from peers import layers
from skeljax.skeleton import Skeleton, graph


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, first: bool) -> None:
        super().__init__()
        self.gcn = layers.named(conv=layers.conv(inputs, 3 * outputs))
        self.tcn = nn.Sequential(
            nn.BatchNorm2d(outputs),
            nn.ReLU(inplace=True),
            *layers.conv_bn(outputs, outputs, kernel=9, stride=stride),
        )
        self.residual = None if first else layers.shortcut(inputs, outputs, stride)

    def forward(self, x: Tensor, adjacency: Tensor) -> Tensor:
        y = self.tcn(layers.graph_conv(x, self.gcn.conv, adjacency))
        return (y if self.residual is None else y.add_(self.residual(x))).relu_()


class STGCN(nn.Module):
    def __init__(self, skeleton: Skeleton, classes: int) -> None:
        super().__init__()
        self.A = nn.Buffer(layers.tensor(graph.partitioned(skeleton, "spatial")))
        self.data_bn = layers.InputNorm(len(skeleton))
        self.st_gcn_networks = nn.ModuleList(
            Block(*shape, first=index == 0) for index, shape in enumerate(layers.TEN_BLOCKS)
        )
        self.edge_importance = nn.ParameterList(torch.ones_like(self.A) for _ in layers.TEN_BLOCKS)
        self.fcn = layers.Classifier(256, classes)

    def forward(self, joints: Tensor) -> Tensor:
        x = self.data_bn(joints)
        for block, importance in zip(self.st_gcn_networks, self.edge_importance, strict=True):
            x = block(x, self.A * importance)
        return self.fcn(layers.pool(x, len(joints)))

"""CTR-GCN."""

import torch
from torch import Tensor, nn

from peers import layers
from skeljax.skeleton import Skeleton, graph


class Subset(nn.Module):
    """A graph for each channel: the shared one, refined by differences between joints."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        inner = max(8, inputs // 8)
        self.conv1, self.conv2 = layers.conv(inputs, inner), layers.conv(inputs, inner)
        self.conv3, self.conv4 = layers.conv(inputs, outputs), layers.conv(inner, outputs)

    def forward(self, x: Tensor, time_mean: Tensor, shared: Tensor, alpha: Tensor) -> Tensor:
        differences = self.conv1(time_mean) - self.conv2(time_mean).mT  # [sender, receiver]
        refined = alpha * self.conv4(differences.tanh()) + shared.T
        # A matrix product gives channels-first values from any layout, as the mixing needs them.
        weight = self.conv3.weight.flatten(1).expand(len(x), -1, -1)
        values = torch.baddbmm(self.conv3.bias[:, None], weight, x.flatten(2))
        return values.unflatten(2, x.shape[2:]) @ refined.contiguous()


class Spatial(nn.Module):
    def __init__(self, inputs: int, outputs: int, skeleton: Skeleton) -> None:
        super().__init__()
        self.PA = nn.Parameter(layers.tensor(graph.in_out(skeleton)))
        self.alpha = nn.Parameter(torch.zeros(1))
        self.convs = nn.ModuleList(Subset(inputs, outputs) for _ in range(3))
        self.bn = nn.BatchNorm2d(outputs)
        self.down = layers.shortcut(inputs, outputs)

    def forward(self, x: Tensor) -> Tensor:
        time_mean = x.mean(2, keepdim=True)  # it commutes with the projections, so it goes first
        y = [subset(x, time_mean, self.PA[k], self.alpha) for k, subset in enumerate(self.convs)]
        y = y[0].add(y[1]).add_(y[2]).contiguous(memory_format=torch.channels_last)
        return self.bn(y).add_(self.down(x)).relu_()


def temporal(width: int, stride: int) -> nn.Module:
    part = width // 4

    def narrowed(*after: nn.Module) -> nn.Module:
        return layers.conv_bn(width, part, nn.ReLU(inplace=True), *after)

    branches = [
        narrowed(layers.named_conv_bn(part, part, kernel=5, stride=stride)),
        narrowed(layers.named_conv_bn(part, part, kernel=5, stride=stride, dilation=2)),
        narrowed(layers.max_pool(stride), nn.BatchNorm2d(part)),
        layers.conv_bn(width, part, stride=stride),
    ]
    return layers.named(branches=layers.Branches(branches))


class CTRGCN(nn.Module):
    def __init__(self, skeleton: Skeleton, classes: int, slots: int = 2) -> None:
        super().__init__()
        self.data_bn = layers.InputNorm(len(skeleton), slots)
        self.blocks = [
            layers.Block(a, b, stride, gcn1=Spatial(a, b, skeleton), tcn1=temporal(b, stride))
            for a, b, stride in layers.TEN_BLOCKS
        ]
        for number, block in enumerate(self.blocks, start=1):
            self.add_module(f"l{number}", block)
        self.fc = nn.Linear(256, classes)

    def forward(self, joints: Tensor) -> Tensor:
        x = self.data_bn(joints)
        for block in self.blocks:
            x = block(x)
        return self.fc(layers.pool(x, len(joints)))

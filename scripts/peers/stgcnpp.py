"""ST-GCN++."""

from torch import Tensor, nn

from peers import layers
from skeljax.skeleton import Skeleton, graph


class Spatial(nn.Module):
    def __init__(self, inputs: int, outputs: int, skeleton: Skeleton) -> None:
        super().__init__()
        self.A = nn.Parameter(layers.tensor(graph.in_out(skeleton)))
        self.conv = layers.conv(inputs, 3 * outputs)
        self.bn = nn.BatchNorm2d(outputs)
        self.down = layers.shortcut(inputs, outputs)

    def forward(self, x: Tensor) -> Tensor:
        return self.bn(layers.graph_conv(x, self.conv, self.A)).add_(self.down(x)).relu_()


def temporal(width: int, stride: int) -> nn.Module:
    part = width // 6

    def dilated(narrow: int, dilation: int) -> nn.Module:
        over_time = layers.named(conv=layers.conv(narrow, narrow, 3, stride, dilation))
        return layers.conv_bn(width, narrow, nn.ReLU(inplace=True), over_time)

    branches = [
        dilated(width - 5 * part, 1),
        *(dilated(part, dilation) for dilation in (2, 3, 4)),
        layers.conv_bn(width, part, nn.ReLU(inplace=True), layers.max_pool(stride)),
        layers.conv(width, part, stride=stride),
    ]
    mix = nn.Sequential(nn.BatchNorm2d(width), nn.ReLU(inplace=True), layers.conv(width, width))
    return layers.named(branches=layers.Branches(branches), transform=mix, bn=nn.BatchNorm2d(width))


class STGCNPlusPlus(nn.Module):
    def __init__(self, skeleton: Skeleton, classes: int) -> None:
        super().__init__()
        blocks = [
            layers.Block(a, b, stride, gcn=Spatial(a, b, skeleton), tcn=temporal(b, stride))
            for a, b, stride in layers.TEN_BLOCKS
        ]
        data_bn = layers.InputNorm(len(skeleton))
        self.backbone = layers.named(data_bn=data_bn, gcn=nn.Sequential(*blocks))
        self.cls_head = layers.named(fc_cls=nn.Linear(256, classes))

    def forward(self, joints: Tensor) -> Tensor:
        return self.cls_head(layers.pool(self.backbone(joints), len(joints)))

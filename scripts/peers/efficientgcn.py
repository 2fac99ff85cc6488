"""EfficientGCN, with SG or EpSep temporal layers."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from peers import layers
from skeljax.skeleton import Skeleton, graph

STEM = 64
BASE_STAGES = ((48, 0.5, 1), (24, 0.5, 1), (64, 1, 2), (128, 1, 2))  # width, depth, stride


class GraphConv(nn.Module):
    def __init__(self, inputs: int, outputs: int, adjacency: Tensor) -> None:
        super().__init__()
        self.A = nn.Buffer(adjacency.clone())
        self.edge = nn.Parameter(torch.ones_like(adjacency))
        self.gcn = layers.conv(inputs, len(adjacency) * outputs)

    def forward(self, x: Tensor) -> Tensor:
        return layers.graph_conv(x, self.gcn, self.A * self.edge)


class Activated(nn.Module):
    """swish(BN(conv(x)) + shortcut(x))."""

    def __init__(self, conv: nn.Module, inputs: int, outputs: int) -> None:
        super().__init__()
        self.conv, self.bn = conv, nn.BatchNorm2d(outputs)
        self.residual = layers.shortcut(inputs, outputs)

    def forward(self, x: Tensor) -> Tensor:
        return functional.silu(self.bn(self.conv(x)).add_(self.residual(x)))


class Temporal(nn.Module):
    def __init__(self, width: int, stride: int, epsep: bool) -> None:
        super().__init__()
        wide, narrow = 2 * width, width // 2
        if epsep:
            chain = layers.named(
                expand_conv=layers.conv_bn(width, wide, nn.SiLU()),
                depth_conv=layers.conv_bn(
                    wide, wide, nn.SiLU(), kernel=5, stride=stride, groups=wide
                ),
                point_conv=layers.conv_bn(wide, width),
            )
        else:
            chain = layers.named(
                depth_conv1=layers.conv_bn(width, width, nn.SiLU(), kernel=5, groups=width),
                point_conv1=layers.conv_bn(width, narrow),
                point_conv2=layers.conv_bn(narrow, width, nn.SiLU()),
                depth_conv2=layers.conv_bn(width, width, kernel=5, stride=stride, groups=width),
            )
        self.chain = list(chain)
        for name, layer in chain.named_children():
            self.add_module(name, layer)
        self.residual = layers.shortcut(width, width, stride)

    def forward(self, x: Tensor) -> Tensor:
        y = x
        for layer in self.chain:
            y = layer(y)
        return y.add_(self.residual(x))


class Attention(nn.Module):
    """ST-JointAtt: a gate for each frame times a gate for each joint."""

    def __init__(self, width: int, inner: int) -> None:
        super().__init__()
        self.att = nn.ModuleDict(
            {
                "fcn": layers.conv_bn(width, inner, nn.Hardswish()),
                "conv_t": layers.conv(inner, width),
                "conv_v": layers.conv(inner, width),
            }
        )
        self.bn = nn.BatchNorm2d(width)

    def forward(self, x: Tensor) -> Tensor:
        # Written on [N, T, V, C], so that the gates and the gradients stay channels-last.
        y = x.permute(0, 2, 3, 1)
        pooled = torch.cat([y.mean(2), y.mean(1)], dim=1)[:, :, None].permute(0, 3, 1, 2)
        frames, joints = self.att.fcn(pooled).split(x.shape[2:], dim=2)
        by_frame = self.att.conv_t(frames).sigmoid().permute(0, 2, 3, 1).contiguous()
        by_joint = self.att.conv_v(joints).sigmoid().permute(0, 3, 2, 1).contiguous()
        gated = (y * by_frame * by_joint).permute(0, 3, 1, 2)
        return functional.silu(self.bn(gated).add_(x))


def graph_layer(inputs: int, outputs: int, adjacency: Tensor) -> nn.Module:
    return Activated(GraphConv(inputs, outputs, adjacency), inputs, outputs)


def stages(
    inputs: int, shapes: list[tuple[int, int, int]], adjacency: Tensor, epsep: bool
) -> dict[str, nn.Module]:
    built = {}
    for index, (width, depth, stride) in enumerate(shapes):
        built[f"block-{index}_scn"] = graph_layer(inputs, width, adjacency)
        for layer in range(depth):
            built[f"block-{index}_tcn-{layer}"] = Temporal(width, 1 if layer else stride, epsep)
        built[f"block-{index}_att"] = Attention(width, width // (4 if epsep else 2))
        inputs = width
    return built


class EfficientGCN(nn.Module):
    def __init__(self, skeleton: Skeleton, classes: int, scale: int, epsep: bool = False) -> None:
        super().__init__()
        has_spine = "spine_mid" in skeleton.joints
        self.root = skeleton.joints.index("spine_mid") if has_spine else skeleton.centre
        parents = torch.tensor(skeleton.rooted_at(self.root).parents)
        self.parents = nn.Buffer(parents, persistent=False)
        adjacency = layers.tensor(graph.efficientgcn(skeleton))
        shapes = [
            (max(16, 16 * round(width * 1.2**scale / 16)), round(depth * 1.35**scale), stride)
            for width, depth, stride in BASE_STAGES
        ]
        self.input_branches = nn.ModuleList(
            layers.named(
                init_bn=nn.BatchNorm2d(6),
                stem_scn=graph_layer(6, STEM, adjacency),
                stem_tcn=Activated(layers.conv(STEM, STEM, 5), STEM, STEM),
                **stages(STEM, shapes[:2], adjacency, epsep),
            )
            for _ in range(3)
        )
        self.main_stream = layers.named(**stages(3 * shapes[1][0], shapes[2:], adjacency, epsep))
        fc = layers.Classifier(shapes[-1][0], classes)
        self.classifier = layers.named(dropout=nn.Dropout(0.25), fc=fc)

    def branch_inputs(self, joints: Tensor) -> list[Tensor]:
        """Joints, velocities and bones, each [N·M, 6, T, V]."""
        p = joints.flatten(0, 1)
        steps = torch.cat([p[:, 1:-1] - p[:, :-2], p[:, 2:] - p[:, :-2]], dim=-1)
        bones = p - p.index_select(2, self.parents)
        angles = (bones / (bones.norm(dim=-1, keepdim=True) + 1e-4)).arccos()
        inputs = [
            torch.cat([p, p - p[:, :, self.root, None]], dim=-1),
            functional.pad(steps, (0, 0, 0, 0, 0, 2)),
            torch.cat([bones, angles], dim=-1),
        ]
        return [x.permute(0, 3, 1, 2) for x in inputs]

    def forward(self, joints: Tensor) -> Tensor:
        branches = zip(self.input_branches, self.branch_inputs(joints), strict=True)
        x = self.main_stream(torch.cat([branch(x) for branch, x in branches], dim=1))
        return self.classifier(layers.pool(x, len(joints)))

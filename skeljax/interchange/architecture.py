"""Tells a checkpoint's architecture from the names and shapes of its arrays."""

import itertools
from typing import Any, NamedTuple

from skeljax.errors import UserError, require_choice
from skeljax.interchange.mapping import State
from skeljax.interchange.names import TABLES

MAX_BLOCKS, MAX_WIDTH = 32, 1024


class Family(NamedTuple):
    """The config of a publication, and the stored arrays that give its model's sizes away."""

    config: str
    first: str  # the first projection
    graph: str
    classifier: str
    blocks: str = ""  # an array for each block, as long as the block is wide
    mark: str = ""  # an array that tells it from the later families, if they share the others


_STGCNPP = Family(
    "stgcnpp",
    "backbone.gcn.0.gcn.conv.weight",
    "backbone.gcn.0.gcn.A",
    "cls_head.fc_cls.weight",
    "backbone.gcn.{0}.gcn.bn.weight",
)
_DGSTGCN = _STGCNPP._replace(config="dgstgcn", first="backbone.gcn.0.gcn.pre.0.weight")
_PROTOTYPES = "backbone.prn.query_matrix.weight"

FAMILIES = {
    "efficientgcn": Family(
        "tefv",
        "input_branches.0.stem_scn.conv.gcn.weight",
        "input_branches.0.stem_scn.conv.A",
        "classifier.fc.weight",
    ),
    "stgcn": Family(
        "stgcn",
        "st_gcn_networks.0.gcn.conv.weight",
        "A",
        "fcn.weight",
        "st_gcn_networks.{0}.tcn.0.weight",
    ),
    "protogcn": _DGSTGCN._replace(config="protogcn", mark=_PROTOTYPES),
    "dgstgcn": _DGSTGCN._replace(mark=_DGSTGCN.first),
    "stgcnpp": _STGCNPP,
    "ctrgcn": Family(
        "ctrgcn", "l1.gcn1.convs.0.conv3.weight", "l1.gcn1.PA", "fc.weight", "l{1}.gcn1.bn.weight"
    ),
}


class Architecture(NamedTuple):
    config: str
    settings: dict[str, Any]  # overrides of that config
    joints: int
    channels: int  # of a joint: its coordinates, and perhaps its confidence
    classes: int


def recognise(state: State, backbone: str | None = None) -> Architecture:
    """The likeliest architecture, or that of `backbone`. Importing the weights proves it."""
    if backbone:
        require_choice("backbone", backbone, TABLES)
    name = backbone.partition("_")[0] if backbone else _family_of(state)
    family = FAMILIES[name]

    def size(array: str, axis: int) -> int:
        if array not in state:
            raise UserError(f"it has no {array}, which {backbone or name} needs.")
        if state[array].ndim <= axis or not state[array].size:
            raise UserError(f"its {array} has the shape {state[array].shape}, unlike {name}'s.")
        return state[array].shape[axis]

    settings: dict[str, Any] = {"backbone": name}
    channels = size(family.first, 1)
    if name == "efficientgcn":
        scaling = {192: 2, 272: 4}.get(size(family.classifier, 1), 0)
        suffix = "_epsep" if any(".expand_conv." in array for array in state) else ""
        settings["backbone"] = backbone or f"{name}_b{scaling}{suffix}"
        channels //= 2
    else:
        arrays = (family.blocks.format(block, block + 1) for block in itertools.count())
        blocks = [next(arrays), *itertools.takewhile(state.__contains__, arrays)]
        settings |= _stages({array: size(array, 0) for array in blocks})
    if name == "stgcn":
        partitions = {1: "uniform", 2: "distance"}
        settings["network.partition"] = partitions.get(size(family.graph, 0), "spatial")
        settings["network.edge_importance"] = "edge_importance.0" in state
    if name == "protogcn":
        settings["network.prototypes"] = size(_PROTOTYPES, 0)
        settings["network.contrastive_width"] = size("cls_head.csc_loss.cl_fc.weight", 0)
    sizes = size(family.graph, 1), channels, size(family.classifier, 0)
    return Architecture(family.config, settings, *sizes)


def _family_of(state: State) -> str:
    for name, family in FAMILIES.items():
        signs = [family.mark] if family.mark else [family.graph, family.first]
        if any(array in state for array in signs):
            return name
    raise UserError(
        f"its first array, {next(iter(state)):.80}, is not of EfficientGCN, ST-GCN, ST-GCN++, "
        "CTR-GCN, DG-STGCN or ProtoGCN as their authors name them."
    )


def _stages(widths: dict[str, int]) -> dict[str, Any]:
    """Blocks of one width form a stage, and each stage doubles the width."""
    if len(widths) > MAX_BLOCKS or max(widths.values()) > MAX_WIDTH:
        raise UserError(f"it has more than {MAX_BLOCKS} blocks or {MAX_WIDTH} channels.")
    for (_, before), (array, width) in itertools.pairwise(widths.items()):
        if width not in (before, 2 * before):
            raise UserError(f"its {array} has {width} channels, and not {before} or {2 * before}.")
    depths = tuple(len(list(stage)) for _, stage in itertools.groupby(widths.values()))
    return {"network.width": min(widths.values()), "network.depths": depths}

"""The built-in backbones, by the names that the setting `backbone` takes."""

import functools

from skeljax.core import extensions
from skeljax.models.backbone import Backbone
from skeljax.models.backbones.ctrgcn import CTRGCN
from skeljax.models.backbones.dgstgcn import DGSTGCN
from skeljax.models.backbones.efficientgcn import EfficientGCN, ExpandedLayer, SandglassLayer
from skeljax.models.backbones.motiongcn import MotionGCN
from skeljax.models.backbones.protogcn import ProtoGCN
from skeljax.models.backbones.stgcn import STGCN
from skeljax.models.backbones.stgcnpp import STGCNPlusPlus

BACKBONES: dict[str, Backbone] = {
    **{
        f"efficientgcn_b{scaling}{suffix}": functools.partial(
            EfficientGCN, scaling=scaling, layer=layer
        )
        for suffix, layer in (("", SandglassLayer), ("_epsep", ExpandedLayer))
        for scaling in (0, 2, 4)
    },
    "stgcn": STGCN,
    "stgcnpp": STGCNPlusPlus,
    "ctrgcn": CTRGCN,
    "dgstgcn": DGSTGCN,
    "protogcn": ProtoGCN,
    "motiongcn": MotionGCN,
}


def find_backbone(name: str) -> Backbone:
    """A built-in backbone, or that of an extension."""
    return extensions.find("backbone", name, BACKBONES)

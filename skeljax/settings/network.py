"""The settings of the groups `network` and `fisher`."""

import dataclasses
import math
from typing import Any

from skeljax.settings.fields import setting

NORMALISATIONS = ("none", "power", "l2", "power_l2")
# Each kind of Fisher head, with the settings that only it has.
FISHER_KINDS = {"paper": ("temporal", "hidden", "dropout"), "parts": ("scales",)}
_POSITIVE = (1, math.inf)


@dataclasses.dataclass(frozen=True)
class Network:
    """The connectivity paper's modules, which go before any backbone, and that backbone."""

    backbone: str = "efficientgcn_b0"
    stream: str = "joint"
    # The fields of the backbone's own `Settings`. Users set them as network.NAME too.
    options: dict[str, Any] = dataclasses.field(default_factory=dict, hash=False)
    bones: str = setting(
        "tree",
        "A bone stream follows the layout's tree, or leads away from a nose as in the papers.",
        ("tree", "nose"),
    )
    connectivity: bool = setting(False, "Adds natural and implicit connections to each joint.")
    difference: bool = setting(False, "Adds long-range differences between frames.")
    gap: int = setting(5, "The frames between the ends of such a difference.", within=_POSITIVE)
    attention: int = setting(
        16, "The width of the implicit adjacency's projections.", within=_POSITIVE
    )
    hidden: int = setting(32, "The hidden width of both modules.", within=_POSITIVE)
    embedding: int = setting(0, "Projects the coordinates to this width first, unless it is 0.")


@dataclasses.dataclass(frozen=True)
class Fisher:
    """A Fisher-vector head."""

    temporal: bool = setting(True, "TEFV, with a GMM for each time step. Otherwise classic FV.")
    components: int = setting(1, "The components of each GMM.", within=_POSITIVE)
    normalisation: str = setting("power_l2", "How the vectors are normalised.", NORMALISATIONS)
    hidden: int = setting(512, "The width of the hidden layer.", within=_POSITIVE)
    dropout: float = setting(0.25, "The rate of dropout after it.", within=(0, 0.99))
    kind: str = setting(
        "paper",
        "`parts` encodes each body part over stretches of time, and is solved in closed form. "
        "`paper` is TEFV as published, with a trained head. Unless you give the kind, `tune`, "
        "`head.*`, `fisher.temporal`, `fisher.hidden` and `fisher.dropout` choose `paper`.",
        tuple(FISHER_KINDS),
    )
    scales: tuple[int, ...] = setting(
        (1, 2, 4), "For `parts`, a clip is cut into so many stretches, in turn.", within=(1, 64)
    )

"""Every setting, with its meaning and default. Configs are built from these and resolve to them."""

import dataclasses

from skeljax.settings.inputs import SIZES, Augmentation, Inputs
from skeljax.settings.reading import BODY_CHOICES, Reading

__all__ = ["BODY_CHOICES", "SIZES", "Augmentation", "Inputs", "Reading"]

NORMALISATIONS = ("none", "power", "l2", "power_l2")


@dataclasses.dataclass(frozen=True)
class Network:
    """The layers between a pose and its feature map."""

    backbone: str = "efficientgcn_b0"
    stream: str = "joint"  # joint, bone, joint_motion or bone_motion; each may end in _spherical
    # ST-GCN, ST-GCN++ and CTR-GCN. EfficientGCN's name gives its size.
    width: int = 64  # channels of the first stage; each further stage doubles them
    depths: tuple[int, ...] = (4, 3, 3)  # blocks in each stage
    initialisation: str = "authors"  # or he, which suits short runs of ST-GCN better
    # ST-GCN alone
    partition: str = "spatial"  # uniform, distance or spatial
    edge_importance: bool = True
    dropout: float = 0.0
    # The modules in front of any backbone
    connectivity: bool = False
    difference: bool = False
    gap: int = 5  # frames between the ends of a long-range difference
    attention: int = 16  # width of the implicit adjacency's projections
    hidden: int = 32  # hidden width of both modules
    embedding: int = 0  # project coordinates to this width first; 0 leaves them as they are


@dataclasses.dataclass(frozen=True)
class Fisher:
    """A Fisher-vector head."""

    temporal: bool = True  # TEFV, with a GMM for each time step; otherwise classic FV
    components: int = 1
    normalisation: str = "power_l2"  # none, power, l2 or power_l2
    hidden: int = 512
    dropout: float = 0.25


@dataclasses.dataclass(frozen=True)
class Schedule:
    """One run of gradient descent."""

    optimiser: str = "sgd"  # sgd (Nesterov, momentum 0.9) or adam
    epochs: int = 0  # 0 chooses by the size of the dataset
    batch_size: int = 0  # over all devices; 0 chooses by the size of the dataset
    micro_batches: int = 1  # accumulate gradients over this many parts, each normalised alone
    learning_rate: float = 0.1
    warmup_epochs: int = 5
    milestones: tuple[int, ...] = ()  # epochs at which the rate falls tenfold; none gives a cosine
    weight_decay: float = 4e-4
    label_smoothing: float = 0.0
    averaging: float = 0.0  # end with a moving average of the weights over this share of the run

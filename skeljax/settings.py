"""Every setting, with its meaning and default. Configs are built from these and resolve to them."""

import dataclasses

BODY_CHOICES = ("tracked", "energy", "first")
SIZES = ("radius", "bone")
NORMALISATIONS = ("none", "power", "l2", "power_l2")


@dataclasses.dataclass(frozen=True)
class Reading:
    """How files become clips. Prediction reads with the settings of training."""

    bodies: str = "tracked"  # tracked (by id or by position), energy, or first (as listed)
    slots: int = 2  # the most bodies kept from a clip; a dataset that never has as many uses fewer
    max_frames: int = 300  # longer clips are thinned to this
    skeleton: str = ""  # a built-in layout or a JSON file, for files that do not name their joints
    split: str = ""  # which split of a processed dataset that holds several, such as xsub
    dimensions: int = 0  # 2 or 3: whether a third value is confidence or z; 0 decides from the data


@dataclasses.dataclass(frozen=True)
class Inputs:
    """How a clip becomes a network's input. It is stored with the weights."""

    frames: int = 64
    timing: str = "resample"  # resample to `frames`, pad with zeros, or loop
    trim: float = 0.0  # the share left off each end before resampling
    fill_gaps: bool = True  # a joint that is lost stays where it was last seen
    centre: str = "clip"  # clip (its mean), first_frame or every_frame (the spine), or none
    align: bool = False  # turn the first frame's spine onto z and its shoulders onto x
    scale: bool = True  # measure in body sizes, so that units do not matter
    size: str = "radius"  # a body's mean radius, or bone: its mean bone, which no posture changes
    views: int = 1  # test views, whose probabilities are averaged
    mirror_views: bool = False  # mirror every second view


@dataclasses.dataclass(frozen=True)
class Augmentation:
    """Random changes to training clips. The defaults change nothing."""

    crop: float = 1.0  # keep at least this share of a clip, when resampling
    jitter: bool = False  # uniform sampling: a random moment of each segment, not its middle
    window: int = 0  # train on a window of this many frames, when padding or looping
    rotate: tuple[float, ...] = (0.0, 0.0, 0.0)  # ± radians about x, y and z; 2-D data uses z
    scale: float = 0.0  # stretch each axis by 1 ± this
    flip: bool = False  # mirror half of the clips
    drop_joints: float = 0.0  # the chance that a joint is hidden for the whole clip
    drift: bool = False  # ST-GCN's moving camera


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

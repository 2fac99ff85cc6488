"""Every setting, with its meaning and default. Configs are built from these and resolve to them."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class Reading:
    """How files become clips. Prediction reads with the settings of training."""

    bodies: str = "tracked"  # tracked (by id or by position), energy, or first (as listed)
    slots: int = 2  # the most bodies kept from a clip; a dataset that never has as many uses fewer
    max_frames: int = 300  # longer clips are thinned to this
    skeleton: str = ""  # a built-in layout or a JSON file, for files that do not name their joints
    split: str = ""  # which split of a processed dataset that holds several, such as xsub
    dimensions: int = 0  # 2 or 3: whether a third value is confidence or z; 0 decides from the data

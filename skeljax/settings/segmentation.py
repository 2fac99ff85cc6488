"""The settings of the group `segmentation`."""

import dataclasses

from skeljax.settings.fields import setting

TASK = "segmentation"


@dataclasses.dataclass(frozen=True)
class Segmentation:
    """A model that labels every frame of untrimmed recordings."""

    width: int = setting(64, "The channels of the temporal head.", within=(4, 4096))
    stages: int = setting(
        2, "Stacks of dilated convolutions. Each refines the one before it.", within=(1, 8)
    )
    dropout: float = setting(0.3, "The rate of dropout in the head.", within=(0, 0.99))
    lookahead: int = setting(
        32, "The least number of later frames that the model sees before it labels a frame."
    )
    speed: float = setting(
        2.0, "Training plays stretches up to so many times faster or slower.", within=(1, 4)
    )
    splice: float = setting(
        0.5,
        "The share of training stretches that go on with another one, so that the order of the "
        "actions is not learned.",
        within=(0, 1),
    )
    mirror: bool = setting(
        True, "Classes whose names differ in left and right learn from each other's mirror images."
    )
    steadiness: float = setting(0.15, "The weight of the loss on changes from frame to frame.")
    background: tuple[str, ...] = setting(
        ("background", "idle", "no action", "none"), "Labels that mean the same as no label."
    )
    # What the training recordings were like.
    overlapping: bool = False  # whether a frame may have several labels
    by_person: bool = False  # whether labels belong to one body each, and not to the scene
    fps: float = 0.0  # 0 if it is not known

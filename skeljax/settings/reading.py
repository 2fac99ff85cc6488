"""The settings of the group `reading`."""

import dataclasses
import math
from pathlib import Path

from skeljax.settings.fields import setting

BODY_CHOICES = ("tracked", "energy", "first")
UP_CHOICES = ("", "x", "y", "z", "-x", "-y", "-z")


@dataclasses.dataclass(frozen=True)
class Reading:
    """How files become clips. Prediction reads with the settings of training."""

    bodies: str = setting(
        "tracked",
        "Which bodies are kept: tracked by id or position, those with the most energy, or the "
        "first that the file lists.",
        BODY_CHOICES,
    )
    slots: int = setting(2, "The most bodies that are kept from a clip.", within=(1, math.inf))
    max_frames: int = setting(300, "Longer clips are thinned to this.", within=(1, math.inf))
    skeleton: str = setting(
        "", "A built-in layout or a JSON file, for files that do not name their joints."
    )
    split: str = setting("", "The split of a processed dataset that holds several, such as xsub.")
    dimensions: int = setting(
        0, "With 2 a third value is a confidence, with 3 it is z; 0 lets the data say.", (0, 2, 3)
    )
    up: str = setting(
        "",
        "The axis that points up, where files do not state it. Clips are turned so that y is up, "
        "or in 2-D down, as in an image.",
        UP_CHOICES,
    )
    axes: str = setting(
        "", "Which of a joint's values are x, y and z: y,x for MoveNet, or x,z,-y, for instance."
    )
    scale: float = setting(
        1.0,
        "Multiplies the coordinates, for a model that depends on units: 0.001 for millimetres.",
        within=(1e-12, 1e12),
    )
    fps: float = setting(0.0, "The frame rate of files that do not state theirs; 0 is unknown.")
    repair: bool = setting(
        True, "Removes padding, placeholders, stray joints and false people from each clip."
    )
    keep_copies_together: bool = setting(
        True, "An automatic split keeps each person, and copies such as c1_flip, on one side."
    )
    joints: tuple[str, ...] = setting(
        (), "Keeps only these joints or parts, as in arms,hands, or all but some, as in -face."
    )
    columns: str = setting(
        "",
        "What a table's columns or a flat array's values are, as in time,25*xyzc, or other names "
        "for its headings, as in Bild=frame.",
    )
    estimator: str = setting(
        "mediapipe", "What finds the poses in videos: mediapipe, or an extension's."
    )
    pose_model: str = setting("", "The file of the estimator's weights, in place of the download.")
    pose_people: int = setting(
        1, "The most people that are looked for in a video's frame.", within=(1, 100)
    )

    def __post_init__(self) -> None:
        if self.pose_model:  # A model must find it from any folder.
            path = Path(self.pose_model).expanduser().absolute()
            object.__setattr__(self, "pose_model", str(path))

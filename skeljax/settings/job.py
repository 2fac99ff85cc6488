"""The settings that have no group."""

import dataclasses
import math

from skeljax.settings.fields import setting


@dataclasses.dataclass(frozen=True)
class Job:
    """Which runs a job trains, and on which split."""

    seed: int = setting(
        0,
        "Decides the initial weights, the order of clips, augmentation and dropout.",
        within=(0, 2**31 - 1),
    )
    backbone: str = setting(
        "efficientgcn_b0", "The network that turns poses into features: built in, or your own."
    )
    streams: tuple[str, ...] = setting(
        ("joint",),
        "A run for each of joint, bone and kbone. Any may end in _motion, _spherical or both, "
        "and ctrgcn:bone gives a stream its own backbone.",
    )
    fusion: tuple[float, ...] = setting((), "A weight for each stream. Without any, all are equal.")
    tefv: bool = setting(False, "Adds a Fisher-vector head to each stream, and fuses the two.")
    tune: bool = setting(
        False,
        "After that head, trains the backbone through it too. With `transfer`, fine-tunes a copy "
        "of the backbone, and fuses it with the frozen one.",
    )
    task: str = setting("classification", "What the backbones learn: built in, or your own.")
    losses: tuple[str, ...] = setting(
        ("cross_entropy",), "The terms of the backbones' loss, each as NAME or NAME:WEIGHT."
    )
    precision: str = setting(
        "auto",
        "The type of the activations in training. Auto is bfloat16 on an accelerator that has it, "
        "and otherwise float32. Mixed is float32 with large products in bfloat16.",
        ("auto", "float32", "bfloat16", "mixed"),
    )
    start_from: str = setting(
        "", "A trained run or a PyTorch checkpoint, whose network is taken over."
    )
    transfer: bool = setting(
        False,
        "Retargets the clips to the skeleton of `start_from`, and fits a Fisher head to its frozen "
        "network. Otherwise that network is fine-tuned on the clips' own skeleton.",
    )
    reuse: str = setting("", "A trained run that stands in for the backbone, and is not trained.")
    fold: int = setting(
        1,
        "Which fold is the test split. Without folds, it seeds a custom dataset's random split.",
        within=(1, math.inf),
    )
    folds: str = setting(
        "", "Divides a custom dataset into so many folds, or with `subjects` into one a subject."
    )
    validation: bool = setting(
        False, "Scores a quarter of the training clips, and never looks at the test split."
    )
    validate_every: int = setting(
        0,
        "Scores validation clips after every so many epochs, and leaves them out of training. "
        "0 means never, or every epoch with `validation` or `keep_best`.",
    )
    keep_best: bool = setting(False, "Keeps the epoch that is best on validation, not the last.")

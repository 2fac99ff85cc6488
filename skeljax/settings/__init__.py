"""Every setting, with its meaning and default. docs/settings.md is generated from these."""

from skeljax.settings.inputs import SIZES, Augmentation, Inputs
from skeljax.settings.job import Job
from skeljax.settings.network import NORMALISATIONS, Fisher, Network
from skeljax.settings.reading import BODY_CHOICES, Reading
from skeljax.settings.schedule import Schedule
from skeljax.settings.segmentation import Segmentation

__all__ = [
    "BODY_CHOICES",
    "GROUPS",
    "NORMALISATIONS",
    "SIZES",
    "Augmentation",
    "Fisher",
    "Inputs",
    "Job",
    "Network",
    "Reading",
    "Schedule",
    "Segmentation",
]

# The groups of a config, as in --config.inputs.frames=64. The fields of `Job` have no group.
GROUPS: dict[str, type] = {
    "reading": Reading,
    "inputs": Inputs,
    "augmentation": Augmentation,
    "network": Network,
    "fisher": Fisher,
    "segmentation": Segmentation,
    "schedule": Schedule,
    "head": Schedule,
    "tuning": Schedule,
}

"""What is learned. A task gives the trainer its examples, its forward pass and its loss."""

from skeljax.core import extensions
from skeljax.runtime.hardware import Hardware
from skeljax.settings.recipe import Run
from skeljax.tasks.classification import Classification
from skeljax.tasks.fisher import FisherClassification
from skeljax.tasks.ridge import RidgeClassification
from skeljax.tasks.segmentation import FrameClassification

Task = Classification  # Every task derives from it, and overrides what it does otherwise.
TASKS = {
    "classification": Classification,
    "fisher": FisherClassification,
    "segmentation": FrameClassification,
    "ridge": RidgeClassification,
}


def task_of(run: Run, hardware: Hardware) -> Task:
    """The run's task: a built-in one, or that of an extension."""
    return extensions.find("task", run.task, TASKS)(run, hardware)

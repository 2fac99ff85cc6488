"""The settings that a conversion can change. The others are the weights', or only for training."""

import dataclasses

from skeljax.settings import Inputs

_READING = ("bodies", "slots", "max_frames", "split", "dimensions", "repair")
SETTINGS = (
    *(f"inputs.{field.name}" for field in dataclasses.fields(Inputs)),
    *(f"reading.{name}" for name in _READING),
)

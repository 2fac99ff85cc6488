"""Small untrained models, and generated recordings for them."""

import functools

import numpy as np

from skeljax.core.clip import ClipShape
from skeljax.models.recogniser import Recogniser
from skeljax.models.weights import weights_of
from skeljax.settings import Inputs, Network
from skeljax.settings.spec import Spec, Trained
from skeljax.skeleton import load_skeleton

CLASSES = ("=1+1", "$x^$ <b>", "挥手, café")
SHAPE = ClipShape(load_skeleton("coco17"), 2, has_confidence=True, slots=2, max_frames=40)


@functools.cache
def trained(fisher=None, connectivity=False):
    network = Network("stgcn", options={"width": 8, "depths": (1, 1)}, connectivity=connectivity)
    spec = Spec(
        SHAPE,
        CLASSES,
        inputs=Inputs(frames=8, size="radius"),
        network=network,
        fisher=fisher,
        typical_frames=16,
    )
    return Trained(spec, {k: np.asarray(v) for k, v in weights_of(Recogniser(spec)).items()})


def recording(frames, people=1, seed=0):
    """[people, frames, 17, 3]: pixels and a confidence. People stand far apart."""
    rng = np.random.default_rng(seed)
    pose = rng.uniform(100, 300, (people, 1, 17, 2)) + 1000 * np.arange(people).reshape(-1, 1, 1, 1)
    joints = pose + rng.normal(0, 15, (people, frames, 17, 2))
    return np.concatenate([joints, rng.uniform(0.3, 1, (people, frames, 17, 1))], -1, dtype="f")

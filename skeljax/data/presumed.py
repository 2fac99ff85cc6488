"""The appearance of models that did not record one, where their dataset's conventions are known."""

import functools

from skeljax.data import demo
from skeljax.data.appearance import Appearance
from skeljax.data.datasets import nw_ucla, penn_action, sbu, utd_mhad
from skeljax.data.datasets.published import facts
from skeljax.settings.spec import Spec
from skeljax.skeleton import Skeleton


def appearance_of(spec: Spec) -> Appearance:
    """What the model recorded, or else what its classes say of it."""
    if spec.appearance:
        return Appearance.from_json(spec.appearance, spec.shape.skeleton)
    own = (demo.CLASSES, nw_ucla.CLASSES, sbu.CLASSES, utd_mhad.CLASSES)
    # Other tools' copies of NTU and Kinetics are often turned or scaled, but published weights,
    # which have no typical length, take the originals.
    published = not spec.typical_frames
    ntu = published and spec.classes[:60] == tuple(facts("ntu.json")["classes"][:60])
    if spec.shape.dimensions == 3 and (ntu or spec.classes in map(tuple, own)):
        return _kinect(spec.shape.skeleton)
    if published and spec.classes == tuple(facts("kinetics.json")["classes"]):
        return Appearance("-y", size=(0.003, 0.1, 0.5))  # in shares of the image
    return Appearance("-y" if spec.classes == tuple(penn_action.CLASSES) else "")


@functools.cache
def _kinect(skeleton: Skeleton) -> Appearance:
    """Generated people stand in for real ones: in metres, with y up, and mostly facing -z."""
    actions = range(len(demo.CLASSES))
    clips = [
        demo.perform(action, (action + take) % 16, take) for action in actions for take in (0, 1)
    ]
    return Appearance.of([clip.on(skeleton) for clip in clips], "y")

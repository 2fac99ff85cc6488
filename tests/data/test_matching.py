"""Generated people, in other joints, axes and units, are brought back to their own."""

import dataclasses

import numpy as np
import pytest

from skeljax.core.clip import Clip, ClipShape
from skeljax.data import demo
from skeljax.data.appearance import Appearance
from skeljax.data.matching import match
from skeljax.models.preprocessing import fixed_views, preprocess
from skeljax.models.retargeting import retarget
from skeljax.settings import Inputs
from skeljax.settings.spec import Spec
from skeljax.skeleton import load_skeleton
from skeljax.storage.records import as_json, spec_from

CLIPS = [demo.perform(action, action, 0).take(slice(1), slice(32)) for action in range(8)]
RAW = Inputs(32, "pad", centre="none", scale=False)


def spec_of(clips, inputs):
    shape = ClipShape(clips[0].skeleton, clips[0].joints.shape[-1], False, 2, 32)
    return Spec(shape, ("a", "b"), inputs=inputs, appearance=Appearance.of(clips).to_json())


def retargeted(clips, origin):
    spec = spec_of(clips, Inputs(32))
    spec = dataclasses.replace(spec, retargeting=match(spec, origin))
    assert spec_from(as_json(spec)) == spec
    poses = preprocess(
        spec.shape.batch(clips), fixed_views(spec.inputs)[0], spec.inputs, spec.shape
    )
    return np.asarray(retarget(poses, spec.retargeting).joints)


@pytest.mark.parametrize("axes", [np.eye(3), [[-1, 0, 0], [0, 0, 1], [0, 1, 0]]])
def test_a_raw_network_gets_its_joints_in_metres_where_its_people_stood(axes):
    layout = load_skeleton("kinect20")
    own = [Clip(1000 * clip.on(layout).joints @ axes + 50, layout) for clip in CLIPS]
    found = retargeted(own, spec_of(CLIPS, RAW))
    assert not found[:, 1].any()
    found, true = found[:, 0], np.array([clip.joints[0] for clip in CLIPS])
    centres = [each.mean((1, 2), keepdims=True) for each in (found, true)]
    assert abs(centres[0] - np.median(centres[1], 0)).max() < 0.15
    errors = np.linalg.norm(found - centres[0] - true + centres[1], axis=-1).mean((0, 1))
    assert errors.max() < 0.08  # for the five estimated joints too


def test_flat_clips_stand_upright_before_a_deep_network_and_the_reverse():
    flat = [Clip(300 * clip.joints[..., :2] * [1, -1], clip.skeleton) for clip in CLIPS]
    head, foot = (CLIPS[0].skeleton.joints.index(name) for name in ("head", "left_foot"))
    deep = retargeted(flat, spec_of(CLIPS, RAW))[:, 0, 0]
    assert np.median(deep[:, head, 1] - deep[:, foot, 1]) > 1.2 and np.ptp(deep[..., 2]) < 1e-4
    image = retargeted(CLIPS, spec_of(flat, Inputs(32)))[:, 0, 0]
    assert np.median(image[:, head, 1] - image[:, foot, 1]) < -6  # bones

import contextlib
import dataclasses
import functools
import json

import numpy as np
import pytest

from skeljax.core.clip import Clip, ClipShape
from skeljax.data import cleaning, conventions, demo
from skeljax.data.appearance import Appearance
from skeljax.data.conforming import Conformer, Conventions
from skeljax.data.datasets import penn_action
from skeljax.data.memory import in_memory
from skeljax.data.misfits import MisfitError
from skeljax.data.survey import survey
from skeljax.errors import UserError
from skeljax.settings import Inputs, Reading
from skeljax.settings.spec import Spec
from skeljax.skeleton import load_skeleton

NTU, MEDIAPIPE = load_skeleton("ntu25"), load_skeleton("mediapipe33")
TRAINING = [demo.perform(action, subject, 0) for action in range(12) for subject in range(4)]
NEW = [dataclasses.replace(demo.perform(action, 17, 1), up="") for action in range(12)]
WAVE = NEW[demo.CLASSES.index("wave")]


def as_image(clip):
    return Clip(300 - 100 * clip.joints[..., :2], clip.skeleton)


def recorded(clips, up="", **settings):
    shape = ClipShape(clips[0].skeleton, clips[0].joints.shape[-1], False, 2, 300)
    appearance = json.loads(json.dumps(Appearance.of(clips, up).to_json()))
    return Conformer(Spec(shape, ("a", "b"), appearance=appearance, **settings))


@functools.cache
def conformer(dimensions=3, scale=True):
    clips = TRAINING if dimensions == 3 else [as_image(clip) for clip in TRAINING]
    return recorded(clips, inputs=Inputs(scale=scale))


def refusal(model, clip, stated=None):
    with pytest.raises(MisfitError) as caught:
        model(clip, stated)
    return caught.value


def changed(clip, axes, up=""):
    """`axes` gives, for each new axis, the old one (from 1) and its sign."""
    joints = clip.joints[..., np.abs(axes) - 1] * np.sign(axes)
    return Clip(joints, clip.skeleton, up=up)


def test_new_people_pass_unchanged_in_any_units_and_facing_any_way():
    for clip in NEW:
        assert conformer()(clip)[1:3] == ({}, ())
        np.testing.assert_array_equal(conformer()(clip).clip.joints, clip.joints)
        conformer()(Clip(changed(clip, [3, 2, -1]).joints * 1000, NTU))
        conformer(2)(as_image(clip))


@pytest.mark.parametrize(
    ("axes", "cure"),
    [
        ([1, -2, 3], {"axes": "x,-y,z"}),
        ([1, 3, 2], {"axes": "x,z,y"}),
        ([-1, 3, 2], {"up": "z"}),
        ([-1, -2, 3], {"up": "-y"}),
        ([2, 1], {"axes": "y,x"}),
        ([1, -2], {"up": "y"}),
    ],
)
def test_other_axes_are_refused_with_an_option_that_restores_the_clip(axes, cure):
    model, clip = conformer(len(axes)), WAVE if len(axes) == 3 else as_image(WAVE)
    error = refusal(model, changed(clip, axes))
    assert error.cure == cure
    assert "--{}={}".format(*cure, *cure.values()) in str(error)
    cured = model(changed(clip, axes), Conventions(**cure))
    np.testing.assert_array_equal(cured.clip.joints, clip.joints)
    assert "axes were taken as" in cured.notes[0]
    model(changed(clip, axes), Conventions(check=False))


@pytest.mark.parametrize(("axes", "up"), [([-1, 3, 2], "z"), ([-1, -2, 3], "-y")])
def test_stated_axes_are_converted_either_way(axes, up):
    np.testing.assert_array_equal(conformer()(changed(WAVE, axes, up)).clip.joints, WAVE.joints)
    other = recorded([changed(clip, axes) for clip in TRAINING])
    found = other(dataclasses.replace(WAVE, up="y")).clip
    np.testing.assert_array_equal(found.joints, changed(WAVE, axes).joints)


@pytest.mark.parametrize("up", conventions.ups(3))
def test_no_turn_mirrors_a_body(up):
    matrix = conventions.turn(up, "y", 3)
    assert np.linalg.det(matrix) == 1
    assert (matrix @ conventions.direction(up, 3)).tolist() == [0, 1, 0]


def test_a_mirrored_clip_is_not_passed_off_as_turned():
    frontal = recorded([clip for clip in TRAINING if len(clip.joints) == 1])
    error = refusal(frontal, changed(WAVE, [1, -3, 2]), Conventions(up="z"))
    assert "faces another way" in str(error)
    assert error.cure == {"axes": "x,z,-y"}


def test_somebody_may_fall_or_lie_where_up_is_known_or_training_had_it():
    lying = changed(WAVE, [2, -1, 3])
    fall = Clip(np.concatenate([WAVE.joints[:, :8], lying.joints], 1), NTU)
    conformer()(fall, Conventions(repair=False))
    assert "the axes are right, give --up=y" in str(refusal(conformer(), lying))
    conformer()(lying, Conventions(up="y"))
    conformer()(dataclasses.replace(lying, up="y"))
    recorded(TRAINING + [changed(clip, [2, -1, 3]) for clip in TRAINING[:4]])(lying)


def test_animals_seen_from_above_may_head_any_way():
    rng, image = np.random.default_rng(0), as_image(WAVE)

    def headed():
        cos, sin = np.cos(angle := rng.uniform(0, 7)), np.sin(angle)
        return Clip(image.joints @ np.array([[cos, sin], [-sin, cos]]), NTU)

    model = recorded([headed() for _ in range(12)])
    assert all(model(headed()).notes == () for _ in range(40))


@pytest.mark.parametrize("dimensions", [2, 3])
def test_another_order_of_joints_is_refused(dimensions):
    clip = WAVE if dimensions == 3 else as_image(WAVE)
    shuffled = Clip(clip.joints[:, :, np.random.default_rng(0).permutation(25)], NTU)
    assert "not in the order of ntu25" in str(refusal(conformer(dimensions), shuffled))


def test_noise_is_not_blamed_on_a_convention():
    assert conformer()(Clip(np.random.default_rng(0).normal(size=(1, 30, 25, 3)), NTU)).notes == ()


def test_a_model_that_depends_on_units_names_the_factor():
    millimetres = Clip(WAVE.joints * 1000, NTU)
    assert refusal(conformer(scale=False), millimetres).cure == {"scale": 0.001}
    found = conformer(scale=False)(millimetres, Conventions(scale=0.001)).clip
    np.testing.assert_allclose(found.joints, WAVE.joints, rtol=1e-6)


def test_missing_joints_are_named_and_estimated():
    lost = ["spine_base", "spine_mid", "spine_shoulder", "left_thumb"]
    part = WAVE.on(NTU.only([joint for joint in NTU.joints if joint not in lost]))
    found = conformer()(part)
    assert found.notes[0].endswith(f"estimated from others: {', '.join(lost)}.")
    assert np.linalg.norm(found.clip.joints - WAVE.joints, axis=-1).mean((0, 1)).max() < 0.05


def landmarks(world):
    """MediaPipe's two kinds of landmarks, for the waving person."""
    nearest = {"pinky": "hand", "index": "hand", "heel": "ankle", "foot_index": "foot"}
    names = []
    for joint in MEDIAPIPE.joints:
        side, _, part = joint.partition("_")
        name = f"{side}_{nearest.get(part, part)}"
        names.append(NTU.joints.index(name if name in NTU.joints else "head"))
    joints = WAVE.joints[:, :, names] * (-1, -1, 1)
    joints -= joints[:, :, 23:25].mean(2, keepdims=True)
    return Clip(joints if world else joints * (0.2, 0.3, 2) + (0.5, 0.5, 0), MEDIAPIPE, up="-y")


def test_mediapipes_world_landmarks_suit_a_kinect_model_and_its_image_ones_do_not():
    found = conformer()(landmarks(world=True)).clip.joints
    expected = WAVE.joints - WAVE.joints[:, :, [12, 16]].mean(2, keepdims=True)
    assert np.linalg.norm(found - expected, axis=-1).mean() < 0.03
    assert "world landmarks" in str(refusal(conformer(), landmarks(world=False)))
    with pytest.raises(UserError, match="3-D, but the model takes 2-D"):
        conformer(2)(landmarks(world=True))


def test_image_landmarks_lose_their_z_unless_it_is_asked_for():
    image = landmarks(world=False)
    flat = cleaning.clean(image, Reading())
    np.testing.assert_array_equal(flat.clip.joints, image.joints[..., :2])
    assert cleaning.summary([flat.repairs]) == [cleaning.IMAGE_DEPTH]
    found = recorded([flat.clip] * 3)(image)
    assert (found.clip.digest, found.notes) == (flat.clip.digest, (cleaning.IMAGE_DEPTH,))
    assert cleaning.clean(image, Reading(dimensions=3)).clip.digest == image.digest
    assert recorded([image] * 3)(image).clip.digest == image.digest
    assert cleaning.clean(landmarks(world=True), Reading()).clip.joints.shape[-1] == 3


def test_the_settings_of_training_apply_to_new_clips_too():
    reading = Reading(up="z", scale=0.001)
    raw = [Clip(changed(clip, [-1, 3, 2]).joints * 1000, NTU) for clip in (WAVE, *TRAINING)]
    first, *cleaned = (cleaning.clean(clip, reading).clip for clip in raw)
    np.testing.assert_allclose(first.joints, WAVE.joints, rtol=1e-6)
    model = recorded(cleaned, "y", reading=reading)
    assert model(raw[0]).clip.digest == first.digest


def test_two_dimensions_of_a_3d_clip_are_an_image():
    clip = cleaning.clean(dataclasses.replace(WAVE, up="y"), Reading(dimensions=2)).clip
    np.testing.assert_array_equal(clip.joints, -WAVE.joints[..., :2])


@pytest.mark.parametrize("axes", ["x,x", "x", "x;y", "u,v", "--x,y"])
def test_impossible_axes_are_refused(axes):
    with pytest.raises(UserError, match="two or three of x, y and z"):
        Conventions(axes=axes)


def test_an_older_model_is_protected_unless_it_takes_raw_input():
    shape, reading = ClipShape(NTU, 3, False, 2, 300), Reading(repair=False)
    older = Conformer(Spec(shape, demo.CLASSES, reading, typical_frames=60))
    padded = Clip(np.pad(WAVE.joints, [(0, 0), (0, 9), (0, 0), (0, 0)]), NTU)
    assert older(padded).repairs == {cleaning.PADDING: 9}
    assert refusal(older, changed(WAVE, [-1, 3, 2])).cure == {"up": "z"}
    paper = Conformer(dataclasses.replace(older.spec, inputs=Inputs(fill_gaps=False)))
    assert paper(padded).clip.digest == padded.digest
    assert "--repair removes them" in paper(padded).notes[0]
    assert paper(padded, Conventions(repair=True)).clip.digest == WAVE.digest


def test_the_survey_measures_lengths_before_thinning():
    clips = [Clip(np.tile(clip.joints[:, :40], (1, 3, 1, 1)), NTU) for clip in NEW]
    reading = Reading(max_frames=20)
    found = survey(in_memory(clips, np.arange(12) % 2, reading), reading)
    assert (found["typical_frames"], found["appearance"]["up"]) == (120, "y")
    assert found["appearance"]["size"][1] == pytest.approx(0.2, abs=0.03)


@pytest.mark.reference
def test_real_clips_of_people_lying_down_are_seldom_refused(shared):
    listing = penn_action.catalogue(shared / "datasets/penn_action", Reading(), 1).list_clips()
    entries = [entry for entry in listing.entries if entry.side == "train"]
    model = recorded([cleaning.repair(entry.read())[0] for entry in entries[::3]])
    lying = [e for e in entries[1::3] if listing.classes[e.label] in ("situp", "bench_press")]
    accepted = 0
    for entry in lying:
        with contextlib.suppress(MisfitError):
            accepted += bool(model(dataclasses.replace(entry.read(), up="")))
    assert accepted >= len(lying) - 1 > 30


def test_a_model_of_a_part_takes_that_part_as_training_did():
    reading = Reading(joints=("upper_body",), up="z")
    whole = demo.perform(0, 0, 0)
    trained = cleaning.clean(whole, reading).clip
    spec = Spec(ClipShape(trained.skeleton, 3, False, 2, 300), ("a", "b"), reading)
    found = Conformer(spec)(whole, Conventions(check=False))
    assert len(trained.skeleton) == 19 and not any("mapped" in note for note in found.notes)
    np.testing.assert_array_equal(found.clip.joints, trained.joints)

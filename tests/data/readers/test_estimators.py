import json

import numpy as np
import pytest

from skeljax.data.readers import read_clip
from skeljax.errors import UserError
from skeljax.settings import Reading
from skeljax.skeleton import load_skeleton
from tests.pose_files import COCO, alphapose, coco, mmpose, motion, saved, values, write_openpose

BODY25 = load_skeleton("body25")


def pair(skeleton=COCO, **options):
    """Two people, and their frames with the smaller listed first in every other one."""
    people = np.stack(
        [motion(skeleton, 12, **options), motion(skeleton, 12, at=900, scale=0.6, **options)]
    )
    return people, [
        list(frame[:: 1 if t % 2 else -1]) for t, frame in enumerate(people.swapaxes(0, 1))
    ]


PEOPLE, FRAMES = pair()


@pytest.fixture
def read(tmp_path):
    return lambda text, **reading: read_clip(saved(tmp_path / "a.json", text), Reading(**reading))


@pytest.mark.parametrize("name", ["body25", "body25b", "openpose18"])
def test_openpose_frames_are_read_in_numeric_order_and_its_model_recognised(tmp_path, name):
    people, frames = pair(load_skeleton(name))
    people[:, 4], frames[4] = 0, [np.zeros(0)]
    folder = write_openpose(tmp_path / "clip", frames, "cam2_frame{}.json")
    saved(folder / ".DS_Store", b"\0")
    saved(folder / "._cam2_frame1.json", b"\0")
    clip = read_clip(folder, Reading(), expected=load_skeleton("ntu25"))
    assert clip.skeleton.name == name
    np.testing.assert_array_equal(values(clip), people)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("other_0_keypoints.json", "{}", "not named as frames of one recording"),
        ("clip_01_keypoints.json", "{}", "are both frame 1"),
        ("clip_1_keypoints.json", '{"people": [', "clip_1_keypoints.json: is not valid JSON"),
        ("clip_1_keypoints.json", "{}", "clip_1_keypoints.json has no 'people'"),
        ("clip_1_keypoints.json", '{"people": [{"pose_keypoints": [1, 2, 1]}]}', "a pose of 1 "),
        ("clip_1000000000_keypoints.json", '{"people": []}', "jumps from frame 11"),
    ],
)
def test_a_bad_openpose_frame_is_named(tmp_path, name, text, cause):
    folder = write_openpose(tmp_path / "clip", pair(BODY25)[1])
    saved(folder / name, text)
    with pytest.raises(UserError, match=cause):
        read_clip(folder, Reading())


@pytest.mark.parametrize("write", [alphapose, mmpose])
@pytest.mark.parametrize(
    "change", [str, str.upper, lambda text: "\ufeff" + text.replace(",", ",\r\n")]
)
def test_people_without_ids_are_followed(read, write, change):
    clip = read(change(write(FRAMES)))
    assert clip.skeleton == COCO
    np.testing.assert_array_equal(values(clip), PEOPLE)


def test_track_ids_overrule_position(read):
    people = PEOPLE.copy()
    people[:, 6:, :, :2] += np.float32([600, -600])[:, None, None, None]
    frames = [frame[::-1] for frame in people.swapaxes(0, 1)]
    np.testing.assert_array_equal(values(read(alphapose(frames, [[7, 3]] * 12))), people)


def test_bodies_can_be_taken_as_listed(read):
    clip = read(alphapose(FRAMES), bodies="first", slots=1)
    np.testing.assert_array_equal(values(clip)[0], [frame[0] for frame in FRAMES])


def test_mmpose_names_for_human36m_are_understood(read):
    h36m = load_skeleton("h36m17")
    own = {
        "spine_base": "root",
        "spine_mid": "spine",
        "spine_shoulder": "thorax",
        "neck": "neck_base",
    }
    names = [own.get(joint, joint).replace("ankle", "foot") for joint in h36m.joints]
    people, frames = pair(h36m, dimensions=3)
    clip = read(mmpose(frames, names))
    assert clip.skeleton == h36m
    np.testing.assert_array_equal(values(clip), people)


def test_the_mmpose_inferencer_names_no_joints(read):
    with pytest.raises(UserError, match="skeleton=coco17 or"):
        read(mmpose(FRAMES, ()))
    np.testing.assert_array_equal(values(read(mmpose(FRAMES, ()), skeleton="coco17")), PEOPLE)


def test_coco_flags_are_not_confidences(read):
    poses = motion()
    poses[..., 2] = np.arange(17) % 3
    clip = read(coco(poses))
    assert clip.confidence is None
    np.testing.assert_array_equal(clip.joints[0], poses[..., :2] * (poses[..., 2:] > 0))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (coco(motion()[:1]), "a single image"),
        (coco(motion(), "{}0000.jpg"), "6 separate photographs"),
        (coco(motion(), "video{0}/{0}.jpg"), "not named as frames of one recording"),
        (alphapose([[motion()[0]] * 101]), "more than 100 people"),
        (alphapose(FRAMES).replace('"keypoints": [', '"keypoints": [1,', 1), "detection 1: "),
        (mmpose(FRAMES).replace('"frame_id": 2,', '"frame_id": 1,'), "frame 1 is listed twice"),
        (mmpose(FRAMES, COCO.joints[:5]), "names 5 joints, but a pose has 17"),
        ('{"people": []}', "single OpenPose frame"),
        (json.dumps({"clip": {"label": "run"}}), "an index of labels"),
        ('{"a": 1}', "not poses from"),
        ('{"a": 1, "a": 2}', "same key twice"),
        ("[]", "no pose"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: "" if len(value) > 80 else None,
)
def test_other_documents_are_refused_with_the_cause(read, text, cause):
    with pytest.raises(UserError, match=f"a.json: .*{cause}"):
        read(text)

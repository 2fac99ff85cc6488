import numpy as np
import pytest

from skeljax.core.clip import Clip, ClipShape
from skeljax.errors import UserError
from skeljax.skeleton import load_skeleton

COCO = load_skeleton("coco17")


def counting(bodies=1, frames=4):
    return np.arange(1.0, 1 + bodies * frames * 34).reshape(bodies, frames, 17, 2)


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e300])
def test_a_joint_with_one_bad_coordinate_is_unseen(bad):
    joints = counting()
    joints[0, 1, 2, 0] = bad
    clip = Clip(joints, COCO, np.ones((1, 4, 17)))
    assert clip.joints.dtype == np.float32
    assert np.argwhere(~clip.joints.any(-1)).tolist() == [[0, 1, 2]]
    assert np.argwhere(clip.confidence == 0).tolist() == [[0, 1, 2]]


@pytest.mark.parametrize("shape", [(4, 17, 2), (1, 4, 18, 2), (1, 4, 17, 4)])
def test_joints_must_fit_the_skeleton(shape):
    with pytest.raises(UserError, match="coco17"):
        Clip(np.ones(shape), COCO)


def test_confidence_must_fit_the_joints():
    with pytest.raises(UserError, match="confidence of shape"):
        Clip(counting(), COCO, np.ones((1, 4)))


def test_thinning_keeps_both_ends_and_the_confidence_in_step():
    joints = counting(frames=9)
    clip = Clip(joints, COCO, joints[..., 0]).thinned(3)
    np.testing.assert_array_equal(clip.joints, joints[:, [0, 4, 8]])
    np.testing.assert_array_equal(clip.confidence, clip.joints[..., 0])


def test_joints_map_by_name_and_the_absent_are_unseen():
    target = load_skeleton("openpose18")
    clip = Clip(counting(), COCO, np.ones((1, 4, 17))).on(target)
    np.testing.assert_array_equal(clip.joints[:, :, 4], counting()[:, :, 10])  # the right wrist
    assert np.flatnonzero(~clip.joints.any((0, 1, 3))).tolist() == [target.joints.index("neck")]
    assert clip.confidence.sum() == 4 * 17


def test_a_body_does_not_map_to_a_hand():
    with pytest.raises(UserError, match="only 0 of the 21 joints"):
        Clip(counting(), COCO).on(load_skeleton("hand21"))


def test_a_batch_pads_thins_and_fills_in_confidence():
    short, crowded = (
        Clip(counting(1, 2), COCO),
        Clip(counting(3, 5), COCO, np.full((3, 5, 17), 0.5)),
    )
    batch = ClipShape(COCO, 2, True, slots=2, max_frames=3).batch([short, crowded])
    assert batch.length.tolist() == [2, 3]
    np.testing.assert_array_equal(batch.joints[1], crowded.joints[:2, ::2])
    assert batch.joints[0].sum() == short.joints.sum()
    assert batch.confidence[..., 0].tolist() == [[[1, 1, 0], [0, 0, 0]], [[0.5] * 3] * 2]

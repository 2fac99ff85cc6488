import functools

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

from skeljax.core.clip import Clip, ClipShape
from skeljax.errors import UserError
from skeljax.models.augmentation import augment
from skeljax.models.preprocessing import fixed_views, preprocess
from skeljax.settings import SIZES, Augmentation, Inputs
from skeljax.skeleton import load_skeleton

NTU = ClipShape(load_skeleton("ntu25"), 3, False, 2, 300)
COCO = ClipShape(load_skeleton("coco17"), 2, True, 2, 40)
RAW = functools.partial(Inputs, fill_gaps=False, centre="none", scale=False)
jitted = jax.jit(preprocess, static_argnums=(2, 3))


def poses(joints, inputs, shape=COCO, view=0):
    batch = shape.batch([Clip(joints, shape.skeleton)])
    return np.asarray(jitted(batch, fixed_views(inputs)[view], inputs, shape).joints[0])


def augmented(joints, inputs, shape=COCO, **settings):
    batch = shape.batch([Clip(joints, shape.skeleton)] * 64)
    draw = jax.jit(augment, static_argnums=(2, 3, 4))
    return jax.device_get(draw(batch, jax.random.key(0), Augmentation(**settings), inputs, shape))


def person(frames, seed=0, shape=(17, 2)):
    return np.random.default_rng(seed).uniform(1, 2, (1, frames, *shape))


def clock(frames):
    """A body whose coordinates are its frame's number, from 1."""
    return np.ones((1, frames, 17, 2)) * np.arange(1, frames + 1)[:, None, None]


@given(st.integers(1, 40))
def test_resampling_is_linear_interpolation(frames):
    joints = person(frames, frames)
    moments = (np.arange(16) + 0.5) * frames / 16 - 0.5
    expected = np.apply_along_axis(lambda x: np.interp(moments, range(frames), x), 0, joints[0])
    first, absent = poses(joints, RAW(16))
    np.testing.assert_allclose(first, expected, atol=1e-5)
    assert not absent.any()


@given(st.sampled_from([1e-3, 1.0, 640.0, 1e3]), st.floats(-20, 20), st.sampled_from(SIZES))
def test_units_and_position_do_not_matter(unit, shift, size):
    joints = np.concatenate([person(20), person(20, 1) + 1])
    seen = np.ones((2, 20, 17, 1))
    seen[0, 5:9] = seen[1, :, 3] = 0
    moved = poses((joints + shift) * unit * seen, Inputs(16, size=size))
    np.testing.assert_allclose(moved, poses(joints * seen, Inputs(16, size=size)), atol=1e-4)


def test_the_mean_bone_counts_only_bones_in_view():
    joints, lost = person(4), 9
    joints[:, :, lost] = 0
    bones = [(a, b) for a, b in enumerate(COCO.skeleton.parents) if a != b and lost not in (a, b)]
    size = np.mean([np.linalg.norm(joints[0, :, a] - joints[0, :, b], axis=1) for a, b in bones])
    scaled = poses(joints, Inputs(4, centre="none", size="bone"))
    np.testing.assert_allclose(scaled[:1], joints / size, rtol=1e-5)


def test_without_a_bone_in_view_the_radius_serves():
    joints = person(4) * np.isin(np.arange(17), [9, 10])[:, None]  # the wrists
    by_bone, by_radius = (poses(joints, Inputs(4, size=size)) for size in ("bone", "radius"))
    np.testing.assert_allclose(by_bone, by_radius, atol=1e-6)


def test_a_lost_joint_stays_where_it_was_seen():
    joints = clock(16)
    joints[0, :3, 0] = joints[0, 6:15, 0] = joints[0, :, 1] = 0
    filled = poses(joints, Inputs(16, centre="none", scale=False))[0, :, :, 0]
    assert filled[:, 0].tolist() == [4] * 4 + [5] + [6] * 10 + [16]
    assert not filled[:, 1].any()
    assert set(poses(joints, RAW(32))[0, :, 0, 0].clip(max=4).tolist()) == {0, 4}


def test_padding_and_looping():
    assert poses(clock(3), RAW(8, "pad"))[0, :, 0, 0].tolist() == [1, 2, 3, 0, 0, 0, 0, 0]
    assert poses(clock(3), RAW(8, "loop"))[0, :, 0, 0].tolist() == [1, 2, 3, 1, 2, 3, 1, 2]
    assert poses(clock(12), RAW(8, "pad"))[0, :, 0, 0].tolist() == [1, 2, 3, 4, 5, 6, 7, 8]


def test_padding_is_zeros_even_where_gaps_are_filled_and_holding_is_not():
    joints = clock(3)
    joints[0, 2, 0] = 0
    for timing, fill_gaps, lost, seen in [
        ("pad", True, [1, 2, 2, 0, 0], [1, 2, 3, 0, 0]),
        ("hold", True, [1, 2, 2, 2, 2], [1, 2, 3, 3, 3]),
        ("hold", False, [1, 2, 0, 0, 0], [1, 2, 3, 3, 3]),
    ]:
        found, _, confidence = augmented(joints, RAW(5, timing, fill_gaps=fill_gaps))
        assert found[0, 0, :, :2, 0].T.tolist() == [lost, seen]
        assert confidence[0, 0, :, 1, 0].tolist() == [1, 1, 1, 0, 0]


def test_views_are_the_whole_clip_then_crops_and_mirror_images():
    inputs, joints = RAW(20, views=6, mirror_views=True), person(20)
    whole, mirrored = (poses(joints, inputs, view=view)[0] for view in (0, 1))
    np.testing.assert_allclose(mirrored[:, 5], whole[:, 6] * [-1, 1])  # the two shoulders
    ends = [poses(clock(20), inputs, view=view)[0, [0, -1], 0, 0] for view in (0, 2, 4)]
    np.testing.assert_allclose(ends, [[1, 20], [1, 17], [4, 20]], atol=1e-4)


def test_aligning_needs_three_dimensions():
    with pytest.raises(UserError, match="needs 3-D"):
        poses(person(8), Inputs(8, align=True))


@pytest.mark.reference
@pytest.mark.parametrize("name", ["A001", "A050"])
def test_the_authors_pipelines(shared, name):
    golden = np.load(shared / "reference/golden/preprocess.npz")

    def bodies(key):
        return golden[key].transpose(3, 1, 2, 0)

    agcn = Inputs(300, "loop", fill_gaps=False, centre="every_frame", align=True, scale=False)
    ours = poses(bodies(f"{name}/agcn_selected"), agcn, NTU)
    np.testing.assert_allclose(ours, bodies(f"{name}/agcn_normalised"), atol=1e-5)
    ours = poses(bodies("resize/x"), RAW(64, trim=0.025), NTU)
    np.testing.assert_allclose(ours, bodies("resize/y"), atol=1e-5)
    row = golden[f"{name}/ctrgcn_row"].reshape(300, 2, 25, 3).swapaxes(0, 1)
    row = row[:, row.any((0, 2, 3))]
    uncentred = (row + np.float32([1, 2, 3])) * row.any((2, 3), keepdims=True)
    centre = Inputs(300, "pad", fill_gaps=False, centre="first_frame", scale=False)
    np.testing.assert_allclose(poses(uncentred, centre, NTU)[:, : row.shape[1]], row, atol=1e-5)


def test_default_augmentation_is_the_test_view():
    np.testing.assert_allclose(
        augmented(person(30), Inputs(16)).joints[5], poses(person(30), Inputs(16)), atol=1e-5
    )


def test_rotation_keeps_distances_and_its_own_axis():
    joints = person(4, shape=(25, 3))
    turned = augmented(joints, RAW(4), NTU, rotate=(0, 1.0, 0)).joints[:, 0, 0]
    np.testing.assert_allclose(pdist(turned[7]), pdist(joints[0, 0]), atol=1e-5)
    np.testing.assert_allclose(turned[7, :, 1], joints[0, 0, :, 1], atol=1e-6)
    angles = np.arctan2(turned[:, 0, 2], turned[:, 0, 0])
    assert 1.7 < np.ptp(angles) <= 2


def test_crops_and_windows_stay_inside_the_clip():
    times = augmented(clock(40), RAW(8), crop=0.5, jitter=True).joints[:, 0, :, 0, 0]
    assert times.min() >= 1 and times.max() <= 40 and (np.diff(times) > 0).all()
    assert np.ptp(times, axis=1).min() < 22 < 32 < np.ptp(times, axis=1).max()
    windows = augmented(clock(20), RAW(20, "pad"), window=15).joints[:, 0, :, 0, 0]
    assert set(windows[:, 0].tolist()) == {1, 2, 3, 4, 5, 6}
    assert (np.diff(windows) == 1).all()


def test_drift_moves_steadily_and_spares_confidence_and_absent_bodies():
    still = np.repeat(person(1), 9, axis=1)
    still[0, :, 2] = 0
    joints, _, confidence = augmented(still, RAW(9), drift=True)
    assert not joints[:, 1].any() and not joints[:, 0, :, 2].any()
    np.testing.assert_array_equal(confidence[:, 0, :, :, 0].min(0), still[0].any(-1))
    bone = (joints[:, 0, :, 1] - joints[:, 0, :, 0]) @ [1, 1j]
    change = bone / ((still[0, 0, 1] - still[0, 0, 0]) @ [1, 1j])
    assert set(np.abs(change[:, 0]).round(3)) == {0.9, 1.0, 1.1}
    assert set(np.angle(change[:, -1], deg=True).round(1)) == {-10, -5, 0, 5, 10}
    np.testing.assert_allclose(np.diff(np.angle(change), 2), 0, atol=1e-4)


def test_flips_and_dropped_joints():
    joints, seen, confidence = augmented(person(4), RAW(4), flip=True, drop_joints=0.25)
    assert seen[:, 0].mean() == pytest.approx(0.75, abs=0.05)
    np.testing.assert_array_equal(confidence, joints.any(-1, keepdims=True))
    assert 20 < (joints[:, 0, 0, :, 0].sum(1) < 0).sum() < 44

"""The authors' choices of frames and joints, against their rules as stated here in NumPy."""

import json

import jax
import numpy as np
import pytest
from scipy.stats import chisquare

from skeljax.core.clip import Clip, ClipShape
from skeljax.errors import UserError
from skeljax.models.augmentation import augment
from skeljax.models.preprocessing import fixed_views
from skeljax.models.recogniser import Recogniser
from skeljax.models.streams import from_the_nose
from skeljax.settings import Augmentation, Inputs, Network
from skeljax.settings.spec import Spec
from skeljax.skeleton import Skeleton, load_skeleton
from tests.models.test_preprocessing import COCO, NTU, RAW, augmented, jitted, person, poses

STICK = ClipShape(Skeleton.from_tree("stick", {"a": None, "b": "a"}), 2, False, 1, 300)
draw = jax.jit(augment, static_argnums=(2, 3, 4))


def clocks(lengths):
    times = np.arange(1.0, 301)[None, :, None, None] * np.ones((2, 2))
    return STICK.batch([Clip(times[:, :length], STICK.skeleton) for length in lengths])


def moments(poses):
    return np.asarray(poses.joints)[:, 0, :, 0, 0] - 1


def drawn(length, inputs, **settings):
    batch = clocks([length] * 2000)
    return moments(draw(batch, jax.random.key(length), Augmentation(**settings), inputs, STICK))


def assert_uniform(values, choices):
    found, counts = np.unique(values, return_counts=True)
    assert found.tolist() == list(choices)
    assert chisquare(counts).pvalue > 1e-3


def assert_pyskl_allows(chosen, length, frames):
    steps = np.arange(frames)
    if length < frames:
        assert (chosen == (chosen[..., :1] + steps) % length).all()
    elif length < 2 * frames:
        assert set(np.diff(chosen, prepend=-1, append=length).ravel()) <= {1, 2}
    else:
        assert (steps * length // frames <= chosen).all()
        assert (chosen < (steps + 1) * length // frames).all()


def test_pyskl_loops_a_short_clip_from_any_frame():
    chosen = drawn(37, RAW(100, "sample", views=10), jitter=True)
    assert_pyskl_allows(chosen, 37, 100)
    assert_uniform(chosen[:, 0], range(37))


def test_pyskl_skips_single_frames_anywhere():
    chosen = drawn(130, RAW(100, "sample", views=10), jitter=True)
    assert_pyskl_allows(chosen, 130, 100)
    assert_uniform(np.nonzero(np.diff(chosen, prepend=-1, append=130) == 2)[1], range(101))


def test_pyskl_takes_any_frame_of_each_segment():
    chosen = drawn(250, RAW(100, "sample", views=10), jitter=True)
    assert_pyskl_allows(chosen, 250, 100)
    assert_uniform(chosen[:, 0], [0, 1])
    assert_uniform(chosen[:, -1], [247, 248, 249])


def test_pyskls_test_views_for_every_length():
    inputs, lengths = RAW(100, "sample", views=10), range(1, 301)
    batch = clocks(lengths)
    views = np.stack([moments(jitted(batch, v, inputs, STICK)) for v in fixed_views(inputs)], 1)
    for length, chosen in zip(lengths, views, strict=True):
        assert_pyskl_allows(chosen, length, 100)
        if length < 100:
            starts = [(i if length < 10 else i * length // 10) % length for i in range(10)]
            assert chosen[:, 0].tolist() == starts
        elif length > 101 and length not in (199, 200):
            assert len(np.unique(chosen, axis=0)) == 10
    # Stored models depend on these draws.
    assert views[249, 0, :6].tolist() == [0, 2, 5, 7, 11, 12]
    unjittered = draw(batch, jax.random.key(0), Augmentation(), inputs, STICK)
    np.testing.assert_array_equal(moments(unjittered), views[:, 0])


@pytest.mark.parametrize("length", [40, 64, 100, 200])
def test_ctrgcn_crops_whole_frames_and_no_fewer_than_64(length):
    chosen = drawn(length, RAW(64, trim=0.025), crop=0.5, crop_frames=64)
    shares = np.linspace(0.5, 1, 10_000, endpoint=False)
    allowed = np.minimum(length, np.maximum(64, np.floor(shares * length)))
    sizes = np.round((chosen[:, 40] - chosen[:, 8]) * 2)
    assert set(sizes) == set(allowed)
    assert sizes.mean() == pytest.approx(allowed.mean(), rel=0.02)
    within = np.clip((np.arange(64) + 0.5) * sizes[:, None] / 64 - 0.5, 0, sizes[:, None] - 1)
    starts = np.round(chosen - within)[:, :1]
    np.testing.assert_allclose(chosen, starts + within, atol=1e-3)
    assert starts.min() == 0 and (starts[:, 0] + sizes).max() == length


@pytest.mark.reference
@pytest.mark.parametrize("name", ["A001", "A050"])
def test_a_view_is_normalised_as_the_whole_clip_was(shared, name):
    golden = np.load(shared / "reference/golden/preprocess.npz")
    raw, expected = golden[f"{name}/pyskl_keypoint"], golden[f"{name}/pyskl_normalised"]
    raw = raw[np.argsort(-raw.any((2, 3)).sum(1), kind="stable")]
    raw = raw[:, raw[0].any((1, 2))]
    inputs = Inputs(100, "sample", 0, False, "clip_start", align=True, scale=False, views=10)
    length = raw.shape[1]
    looped = expected[:, (7 * length // 10 + np.arange(100)) % length]
    np.testing.assert_allclose(poses(raw, inputs, NTU, 7)[: len(raw)], looped, atol=4e-3)


@pytest.mark.reference
def test_ctrgcns_test_view(shared):
    golden = np.load(shared / "reference/golden/preprocess.npz")
    row = golden["A001/ctrgcn_row"].reshape(300, 2, 25, 3).swapaxes(0, 1)
    row = row[:, row.any((0, 2, 3))]
    uncentred = (row + np.float32([1, 2, 3])) * row.any((2, 3), keepdims=True)
    inputs = Inputs(64, trim=0.025, fill_gaps=False, centre="clip_start", scale=False)
    expected = golden["A001/ctrgcn_test_input"].transpose(3, 1, 2, 0)
    np.testing.assert_allclose(poses(uncentred, inputs, NTU), expected, atol=1e-5)


def test_a_mirrored_crop_keeps_the_origin_of_the_clips_start():
    joints = person(20)
    joints[0, :2] = 0
    plain, centred = (
        poses(joints, Inputs(20, centre=centre, scale=False, views=6, mirror_views=True), view=5)[0]
        for centre in ("none", "clip_start")
    )
    np.testing.assert_allclose(centred, plain - joints[0, 2, 0] * [-1, 1], atol=1e-6)


@pytest.mark.reference
@pytest.mark.parametrize("layout", ["coco17", "openpose18", "ntu25"])
def test_pyskls_bones(shared, layout):
    tables = json.loads((shared / "reference/data/graphs.json").read_text())[layout]
    variants = [each for name, each in tables["variants"].items() if "pyskl" in name]
    expected = tables["parents"] if layout == "ntu25" else variants[0]
    assert list(from_the_nose(load_skeleton(layout)).parents) == expected


@pytest.mark.parametrize("length", [5, 11, 30])
def test_pyskl_derives_a_stream_before_it_samples(length):
    rng = np.random.default_rng(0)
    joints, sure = person(length)[0], rng.uniform(0.1, 1, (length, 17))
    partner = [0, 0, 0, 1, 2, 0, 0, 5, 6, 7, 8, 0, 0, 11, 12, 13, 14]
    bones, bones_sure = joints - joints[:, partner], (sure + sure[:, partner]) / 2
    motion = np.diff(bones, axis=0, append=bones[-1:])
    motion_sure = (bones_sure + np.concatenate([bones_sure[1:], bones_sure[-1:]])) / 2

    inputs = RAW(8, "sample", views=3)
    network = Network("stgcn", "bone_motion", {"width": 6, "depths": (1,)}, bones="nose")
    model = Recogniser(Spec(COCO, ("a", "b"), inputs=inputs, network=network))
    view, batch = (
        fixed_views(inputs)[1],
        COCO.batch([Clip(joints[None], COCO.skeleton, sure[None])]),
    )
    (found,), _, found_sure = jax.jit(
        lambda batch: model.encoder.inputs(model.poses(batch, view).values[0])
    )(batch)
    chosen = moments(jitted(clocks([length]), view, inputs, STICK))[0].astype(int)
    np.testing.assert_allclose(found[0].swapaxes(0, 1), motion[chosen], atol=1e-6)
    np.testing.assert_allclose(found_sure[0, ..., 0].T, motion_sure[chosen], atol=1e-6)


def test_a_model_that_cannot_align_its_clips_is_refused_with_the_remedy():
    with pytest.raises(UserError, match=r"--config\.inputs\.align=false"):
        Recogniser(Spec(COCO, ("a", "b"), inputs=Inputs(align=True)))


def test_swapping_sides_negates_nothing():
    joints = np.concatenate([person(4, seed, (25, 3)) for seed in (0, 1)]).astype(np.float32)
    left, right = [4, 5, 6, 7, 12, 13, 14, 15, 21, 22], [8, 9, 10, 11, 16, 17, 18, 19, 23, 24]
    swapped = joints.copy()
    swapped[:, :, left + right] = joints[:, :, right + left]
    found = augmented(joints, RAW(4), NTU, swap_sides=True).joints
    same, other = ((found == each).all((1, 2, 3, 4)) for each in (joints, swapped))
    assert (same ^ other).all() and 20 < other.sum() < 44


@pytest.mark.parametrize(
    ("shape", "limbs"),
    [
        (NTU, [(4, 5, 6, 7, 21, 22), (8, 9, 10, 11, 23, 24), (12, 13, 14, 15), (16, 17, 18, 19)]),
        (COCO, [(5, 7, 9), (6, 8, 10), (11, 13, 15), (12, 14, 16)]),
    ],
)
def test_one_whole_limb_is_dropped(shape, limbs):
    joints = person(4, shape=(len(shape.skeleton), shape.dimensions)).repeat(2, 0)
    lost = ~augmented(joints, RAW(4), shape, drop_limb=0.5).joints.any(-1)
    assert (lost == lost[:, :1, :1]).all() and 20 < lost.any((1, 2, 3)).sum() < 44
    assert {tuple(np.flatnonzero(clip[0, 0])) for clip in lost} == {(), *limbs}


def test_dropping_a_limb_needs_limbs():
    hand = ClipShape(load_skeleton("hand21"), 2, False, 1, 4)
    with pytest.raises(UserError, match="drop_limb needs"):
        augmented(person(4, shape=(21, 2)), RAW(4), hand, drop_limb=0.2)

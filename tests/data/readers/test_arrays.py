import numpy as np
import pytest

from skeljax.data.readers import read_clip
from skeljax.data.readers.arrays import clip_from_array
from skeljax.errors import UserError
from skeljax.settings import Reading
from tests.pose_files import COCO, motion, saved, values

PIXELS, SOLID = motion(), motion(dimensions=3)
FRACTIONS = PIXELS / np.float32([1000, 1000, 1])
READING = Reading(skeleton="coco17")


@pytest.mark.parametrize(
    ("array", "stated", "dimensions"),
    [
        (PIXELS[..., :2], None, 2),
        (PIXELS, None, 2),
        (PIXELS * [1, 1, 1.2], None, 2),
        (SOLID, None, 3),
        (SOLID[..., :3], None, 3),
        (SOLID[..., :3] / 100, None, 3),
        (SOLID[..., :3] / 1000 - 0.3, None, 3),
        (SOLID[..., :3] / 100, 2, 3),
        (FRACTIONS, 2, 2),
        (FRACTIONS, 3, 3),
    ],
)
def test_confidence_is_kept_apart_from_coordinates(array, stated, dimensions):
    clip = clip_from_array(array, COCO, dimensions=stated)
    np.testing.assert_array_equal(clip.joints[0], array[..., :dimensions].astype(np.float32))
    if array.shape[-1] == dimensions:
        assert clip.confidence is None
    else:
        np.testing.assert_array_equal(clip.confidence[0], array[..., -1].astype(np.float32))


@pytest.mark.parametrize("array", [FRACTIONS, PIXELS * [1, 1, 4], PIXELS * [1, 1, 0]])
def test_a_doubtful_third_value_is_asked_about(array):
    with pytest.raises(UserError, match=r"--config\.reading\.dimensions=2"):
        clip_from_array(array, COCO)


def test_a_plain_confidence_is_not_taken_for_z():
    with pytest.raises(UserError, match="and not 3-D"):
        clip_from_array(PIXELS, COCO, dimensions=3)


@pytest.mark.parametrize("places", [[300, 700, 300], range(300, 3000, 300)])
def test_clips_in_one_array_are_not_taken_for_bodies(tmp_path, places):
    clips = np.stack(
        [motion(frames=10, at=place) + seed / 100 for seed, place in enumerate(places)]
    )
    path = saved(tmp_path / "a.npy", clips)
    with pytest.raises(UserError, match=f"{len(clips)} entries that look like separate clips"):
        read_clip(path, READING)
    assert len(read_clip(path, Reading(skeleton="coco17", slots=9)).joints) == len(clips)


def test_a_slot_goes_to_a_body_that_is_there_or_to_that_of_most_energy(tmp_path):
    bodies = np.stack([0 * PIXELS, motion(scale=0.5), motion(at=900)])
    path = saved(tmp_path / "a.npy", bodies)
    for choice, row in [("tracked", 1), ("energy", 2)]:
        clip = read_clip(path, Reading(choice, slots=1, skeleton="coco17"))
        np.testing.assert_array_equal(values(clip), bodies[[row]])


def test_separate_confidence_marks_unseen_joints():
    confidence = np.ones((6, 17))
    confidence[2, 5] = 0
    clip = clip_from_array(FRACTIONS.tolist(), COCO, confidence)
    assert clip.joints.shape == (1, 6, 17, 3)
    assert np.argwhere(~clip.joints[0].any(-1)).tolist() == [[2, 5]]


def test_a_confidence_that_was_never_filled_in_hides_nothing():
    clip = clip_from_array(SOLID * [1, 1, 1, 0], COCO)
    assert clip.confidence is None and clip.joints.all()


@pytest.mark.parametrize("store", [np.asarray, np.asfortranarray, lambda a: a.astype(">f8")])
def test_a_file_gives_its_first_bodies(tmp_path, store):
    bodies = np.stack([motion(seed=seed, at=300 * seed + 300) for seed in range(4)])
    clip = read_clip(saved(tmp_path / "a.npy", store(bodies)), READING)
    np.testing.assert_array_equal(values(clip), bodies[:2])


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.ones((6, 53)), "no known layout has its 53 unnamed columns"),
        (np.ones((17, 3)), "is that of one frame"),
        (np.ones((17, 3, 40)), "2 to 4 values a joint"),
        (np.ones((0, 17, 2)), "its shape"),
        (np.ones((40, 2, 17, 2)), "40 bodies in 2 frames"),
        (np.ones((3, 40, 17, 2)), r"could be \[values, frames, joints, bodies\]"),
        (np.full((6, 17, 2), np.nan), "no pose"),
        (np.full((6, 17, 2), "a"), "not numbers"),
        (np.array([{}]), "not a whole .npy file of numbers"),
    ],
)
def test_other_arrays_are_refused(tmp_path, array, cause):
    with pytest.raises(UserError, match=f"a.npy: .*{cause}"):
        read_clip(saved(tmp_path / "a.npy", array), READING)


def test_a_file_that_claims_a_billion_frames_is_refused(tmp_path):
    with (tmp_path / "a.npy").open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (10**9, 17, 2)}
        np.lib.format.write_array_header_1_0(file, header)
        file.write(bytes(1000))
    with pytest.raises(UserError, match="not a whole"):
        read_clip(tmp_path / "a.npy", READING)

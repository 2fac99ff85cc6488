import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skeljax.data.readers import ntu
from skeljax.errors import UserError
from skeljax.settings import Reading
from tests import ntu_files
from tests.ntu_files import FIRST_ID, flawed, frames_of, furniture, person, text

LIVELY, CALM = person(30, seed=1, motion=0.4), person(30, seed=2, motion=0.01)
GOOD = text(frames_of([LIVELY[:3]]), "\n")


def joints_of(frames, **settings):
    return ntu.read(text(frames), Reading(**settings)).joints


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, np.array(expected), atol=1e-5, strict=True)


@pytest.mark.parametrize(
    "saved",
    [
        GOOD.replace(b"\n", b"\r\n"),
        GOOD.replace(b"\n", b" \n\n"),
        GOOD.replace(b" ", b"\t"),
        b"\xef\xbb\xbf" + GOOD.rstrip(),
        GOOD.replace(b" 2\n", b" -nan(ind)\n"),
    ],
    ids=["crlf", "blank lines", "tabs", "bom", "nan in an unused field"],
)
def test_files_as_they_are_saved(saved):
    clip, repairs = ntu.read_and_repair(saved, Reading())
    assert_close(clip.joints, [LIVELY[:3]])
    assert not repairs


def test_people_keep_their_slots_when_the_file_reorders_them():
    frames = [now[:: (-1) ** time] for time, now in enumerate(frames_of([CALM, LIVELY]))]
    assert_close(joints_of(frames), [LIVELY, CALM])
    assert_close(joints_of(frames, bodies="first")[:, 1], [LIVELY[1], CALM[1]])
    assert_close(joints_of(frames, slots=1), [LIVELY])


@pytest.mark.parametrize(
    ("flaw", "repair", "expected"),
    [
        ("gaps", "frames without a body dropped: 2", np.delete(LIVELY, [0, 15], 0)),
        ("ghost", "brief ghosts removed: 1", LIVELY),
        ("furniture", "wide ghosts removed: 1", LIVELY),
        ("changed id", "changes of id joined: 1", LIVELY),
    ],
)
def test_flaws_are_mended_and_reported(flaw, repair, expected):
    clip, repairs = ntu.read_and_repair(text(flawed(frames_of([LIVELY]), flaw)), Reading())
    assert_close(clip.joints, [expected])
    assert repairs == [repair]


def test_a_joint_that_is_nan_becomes_unseen():
    clip, repairs = ntu.read_and_repair(text(flawed(frames_of([LIVELY]), "nan")), Reading())
    expected = LIVELY.copy()
    expected[15, 7] = 0
    assert_close(clip.joints, [expected])
    assert "not finite" in repairs[0]


def test_the_last_body_is_never_taken_for_a_ghost():
    assert_close(joints_of(frames_of([furniture(30)])), [furniture(30)])
    assert_close(joints_of(frames_of([CALM[:5], LIVELY[:5]])), [LIVELY[:5], CALM[:5]])
    assert_close(joints_of(frames_of([furniture(30), 2 * furniture(30)])), [2 * furniture(30)])


@pytest.mark.parametrize("frame", [0, 3, 7])
def test_a_ghost_does_not_replace_the_person_of_a_short_clip(frame):
    frames = frames_of([CALM[:8]])
    frames[frame] = [(7, 2 * LIVELY[0]), *frames[frame]]
    assert_close(joints_of(frames), [CALM[:8]])


def test_two_people_in_a_single_frame_stay_two():
    assert len(joints_of(frames_of([CALM[:1], LIVELY[:1]]))) == 2


def test_a_long_recording_keeps_its_empty_frames():
    expected = LIVELY.copy()
    expected[[0, 15]] = 0
    clip = ntu.read_in_time(text(flawed(frames_of([LIVELY]), "gaps")), Reading())
    assert_close(clip.joints, [expected])


def test_two_bodies_under_one_id_stay_apart():
    frames = [[(FIRST_ID, a), (FIRST_ID, b)] for a, b in zip(CALM, LIVELY, strict=True)]
    assert_close(joints_of(frames), [LIVELY, CALM])


def test_a_third_person_needs_a_third_slot():
    middling = person(30, seed=1, motion=0.3)
    data = text(frames_of([CALM, middling, LIVELY]))
    assert ntu.read_and_repair(data, Reading()).repairs == ["further bodies left out: 1"]
    assert_close(ntu.read(data, Reading(slots=3)).joints, [LIVELY, middling, CALM])


def test_energy_keeps_the_largest_bodies_and_every_frame():
    frames = [[], *frames_of([CALM, furniture(30), LIVELY])]
    joints = joints_of(frames, bodies="energy")
    assert_close(joints[:, 1:], [furniture(30), LIVELY])
    assert not joints[:, 0].any()


@pytest.mark.parametrize("bodies", ["tracked", "energy", "first"])
@pytest.mark.parametrize("frames", [[], [[], []]])
def test_a_file_without_a_body_gives_zeros(frames, bodies):
    joints = joints_of(frames, bodies=bodies)
    assert joints.size
    assert not joints.any()


def with_line(number, line):
    lines = GOOD.split(b"\n")
    lines[number - 1] = line
    return b"\n".join(lines)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "empty"),
        (with_line(1, b"1000000000"), "claims 1,000,000,000 frames"),
        (with_line(1, b"9" * 5000), "line 1: expected the number of frames"),
        (with_line(1, b"4"), "last frames are missing"),
        (with_line(1, b"2"), "line 58: expected the end of the file"),
        (with_line(2, b"1000000000"), "line 30: expected a body's id"),
        (with_line(2, b"-1"), "line 2: expected the number of bodies"),
        (with_line(4, b"20"), "line 4: expected the number of joints"),
        (with_line(40, b"0.1 x 3 0 0 0 0 0 0 0 0 2"), "line 40: expected a joint's"),
        (with_line(40, b"0.1 0. 2 3 0 0 0 0 0 0 0 0 2"), "line 40: expected a joint's"),
        (b"\n\n" + with_line(40, b"0.1 0.2 3"), "line 42: expected a joint's"),
        (GOOD[:-500], "truncated.*frame 3 of 3"),
    ],
    ids=range(12),
)
def test_damage_is_refused_with_its_place(data, message):
    with pytest.raises(UserError, match=message):
        ntu.read(data, Reading())


@given(st.integers(0, len(GOOD) - 3))
def test_no_truncation_goes_unnoticed(size):
    with pytest.raises(UserError):
        ntu.read(GOOD[:size], Reading())


@given(st.lists(st.sets(st.integers(0, 3)), min_size=1, max_size=40))
def test_tracking_never_invents_or_repeats_a_pose(present):
    people = [ntu_files.person(40, seed) for seed in range(4)]
    frames = [[(who, people[who][time]) for who in now] for time, now in enumerate(present)]
    given_poses = np.array([pose for now in frames for _, pose in now]).reshape(-1, 75)
    poses = joints_of(frames).reshape(-1, 75)
    poses = poses[poses.any(1)]
    matches = abs(poses[:, None] - given_poses).max(-1, initial=0) < 1e-5
    assert (matches.sum(1) == 1).all()
    assert (matches.sum(0) <= 1).all()
    assert bool(len(poses)) == bool(len(given_poses))


@pytest.mark.reference
@pytest.mark.parametrize("action", ["A001", "A050"])
def test_each_choice_of_bodies_matches_its_reference(shared, action):
    folder = shared / "reference/golden"
    golden = np.load(folder / "preprocess.npz")
    data = next(folder.glob(f"skeleton/*{action}*")).read_bytes()

    def two_slots(bodies):
        joints = ntu.read(data, Reading(bodies=bodies)).joints
        return np.pad(joints, [(0, 2 - len(joints)), (0, 0), (0, 0), (0, 0)])

    for bodies, name in [("first", "stgcn"), ("energy", "agcn_selected")]:
        expected = golden[f"{action}/{name}"].transpose(3, 1, 2, 0)
        np.testing.assert_allclose(two_slots(bodies), expected, atol=1e-5)
    joints = two_slots("tracked")
    origin = joints[0, joints[0].any((1, 2))][0, 1]
    centred = np.where(joints.any((2, 3), keepdims=True), joints - origin, 0)
    rows = np.pad(centred.swapaxes(0, 1).reshape(-1, 150), [(0, 300 - joints.shape[1]), (0, 0)])
    np.testing.assert_allclose(rows, golden[f"{action}/ctrgcn_row"], atol=1e-5)

import numpy as np
import pytest

from skeljax.data.readers import read_chunks, read_clip
from skeljax.errors import UserError
from skeljax.settings import Reading
from tests.pose_files import motion, saved, values, wide

POSES = motion()
FRAMES = np.array([10, 11, 12, 15, 16, 17])


@pytest.fixture
def read(tmp_path):
    return lambda text, **reading: read_clip(saved(tmp_path / "a.csv", text), Reading(**reading))


def numbers(clip):
    """The file's numbers of the frames that show somebody."""
    return (clip.start + clip.step * np.flatnonzero(clip.joints.any((0, 2, 3)))).tolist()


@pytest.mark.parametrize("lost", ["," * 51, "", "wave" + "," * 51, "x" + ",nan" * 51])
def test_rows_in_which_somebody_was_lost_keep_their_places(read, lost):
    header, *rows = wide(POSES, frames="x" * 6).replace("frame", "note").splitlines()
    clip = read("\n".join([header, *[lost] * 10, *rows[:3], lost, lost, *rows[3:]]))
    assert numbers(clip) == FRAMES.tolist()


def test_blank_lines_between_all_rows_and_empty_rows_at_the_end_are_not_frames(read):
    text = wide(POSES).replace("frame", "note").replace("\n", "\r\r\n") + ",,,\n" * 9
    np.testing.assert_array_equal(values(read(text))[0], POSES)


@pytest.mark.parametrize(
    ("heading", "cells", "first", "fps"),
    [
        ("Time (s)", (FRAMES / 30).round(3), 10, 30),
        ("timestamp", FRAMES / 25, 10, 25),
        ("timestamp_ms", FRAMES * 1000 // 30, 10, 30),
        ("time", [f"0:{frame / 10:04.1f}" for frame in FRAMES], 10, 10),
        ("time", [f"2024-05-01 09:00:{frame / 10:06.3f}" for frame in FRAMES], 0, 10),
        ("timestamp", 1.7e9 + FRAMES / 20, 0, 20),
        ("timestamp", FRAMES * 40, 10, 0),
        ("", FRAMES, 10, 0),
    ],
)
def test_a_column_of_times_places_the_rows_and_gives_the_rate(read, heading, cells, first, fps):
    clip = read(wide(POSES, frames=cells).replace("frame", heading))
    assert (numbers(clip), clip.fps) == ((FRAMES - 10 + first).tolist(), fps)


def test_the_files_own_rate_comes_before_the_setting(read):
    text = wide(POSES, frames=[f"{frame},{frame / 25}" for frame in FRAMES])
    assert read(text.replace("frame", "frame,time"), fps=60).fps == 25
    assert read(text.replace("frame", "frame,note"), fps=60).fps == 60


def test_a_coarse_clock_gives_only_the_rate(read):
    poses = motion(frames=25)
    clip = read(wide(poses, frames=(np.arange(25) + 7) // 10).replace("frame", "seconds"))
    assert clip.fps == 10
    np.testing.assert_array_equal(values(clip)[0], poses)


def test_an_uneven_stride_neither_drifts_nor_leaves_gaps(tmp_path, monkeypatch):
    monkeypatch.setattr("skeljax.data.readers.recording.PIECE_FRAMES", 21)
    frames = 100 + np.arange(60) * 5 // 2
    path = saved(tmp_path / "a.csv", wide(motion(frames=60), frames=frames))
    found = [number for piece in read_chunks(path, Reading()) for number in numbers(piece)]
    np.testing.assert_allclose(found, frames, atol=0.5)


def test_rows_stay_near_their_times_when_the_rate_changes(read):
    seconds = np.cumsum([0.05] * 30 + [0.025] * 20 + [0.1] * 10).round(3)
    poses = motion(frames=60)
    poses[:, 0, 0] = seconds
    clip = read(wide(poses, frames=seconds).replace("frame", "time"))
    stated = clip.joints[0, :, 0, 0]
    np.testing.assert_allclose(np.divide(numbers(clip), clip.fps), stated[stated > 0], atol=0.04)


@pytest.mark.parametrize(
    ("cells", "cause"),
    [([0, 1, 2, 0, 1, 2], "line 5: the time 0 is before"), ("abcdef", "line 2: 'a' .* not a time")],
)
def test_times_that_cannot_place_the_rows_are_refused(read, cells, cause):
    with pytest.raises(UserError, match=cause):
        read(wide(POSES, frames=cells).replace("frame", "time"))

import dataclasses
import shutil
import subprocess
import sys
import threading

import numpy as np
import pytest

from skeljax.data import video
from skeljax.data.readers import read_clip
from skeljax.data.store import open_dataset
from skeljax.data.video import extraction
from skeljax.errors import UserError
from skeljax.settings import Reading
from tests import videos
from tests.conftest import ROOT
from tests.videos import Squares

READING = Reading(estimator="squares")


def middles(clip):
    return clip.joints.mean(2)


def classes(folder, count=3):
    for label, y in [("high", 30), ("low", 60)]:
        for number in range(count):
            videos.write(folder / label / f"{number}.mp4", videos.walk(10, y + 2 * number))
    return folder


def test_a_video_is_a_clip_in_its_own_pixels_and_time(tmp_path):
    places = [None, None, (500, 100), (510, 100), None, (530, 100), None]
    pictures = [videos.picture(place, size=(1920, 128)) for place in places]
    clip = read_clip(videos.write(tmp_path / "a.mp4", pictures, 25), READING)
    assert (clip.fps, clip.start, clip.step, clip.up) == (25, 0, 1, "-y")
    assert Squares.pictures == [(64, 960, 3)] * 7
    np.testing.assert_allclose(middles(clip)[0], [place or (0, 0) for place in places], atol=1)


def test_people_keep_their_slots(tmp_path):
    pictures = [videos.picture((30, 30) if t > 1 else None, (120, 60)) for t in range(6)]
    path = videos.write(tmp_path / "a.mp4", pictures)
    assert len(read_clip(path, READING).joints) == 1
    both = read_clip(path, dataclasses.replace(READING, pose_people=2))
    np.testing.assert_allclose(middles(both)[..., 0], [[120] * 6, [0, 0, *[30] * 4]], atol=1)


def test_poses_are_found_once_until_the_video_or_the_weights_change(tmp_path):
    path, weights = videos.write(tmp_path / "a.mp4", videos.walk(5)), tmp_path / "weights"
    weights.write_text("one")
    reading = dataclasses.replace(READING, pose_model=str(weights))
    copy = shutil.copy(path, tmp_path / "b.mp4")
    video.extract([path, copy, tmp_path / "c.csv"], reading)
    first = read_clip(path.rename(tmp_path / "moved.mp4"), reading)
    assert len(Squares.pictures) == 5
    assert len(read_clip(videos.write(copy, videos.walk(6)), reading)) == 6
    weights.write_text("another")
    assert read_clip(copy, reading).estimator != first.estimator
    assert len(Squares.pictures) == 5 + 6 + 6


def test_cores_share_one_video(tmp_path, monkeypatch):
    monkeypatch.setattr(extraction, "PIECE_FRAMES", 10)
    monkeypatch.setattr(extraction.joblib, "cpu_count", lambda: 3)
    together, track = threading.Barrier(3, timeout=60), Squares.track
    monkeypatch.setattr(Squares, "track", lambda *given: (together.wait(), track(*given))[1])
    clip = read_clip(videos.write(tmp_path / "a.mp4", videos.walk(25)), READING)
    np.testing.assert_allclose(middles(clip)[0, :, 0], 20 + np.arange(25), atol=0.6)


def test_a_killed_extraction_continues(tmp_path, monkeypatch):
    path = videos.write(tmp_path / "a.mp4", videos.walk(50))
    code = f"""
import os, signal
from skeljax.core import extensions
from skeljax.data import video
from skeljax.settings import Reading
import videos
class Fatal(list):
    def append(self, shape):
        self += [shape]
        len(self) < 35 or os.kill(os.getpid(), signal.SIGKILL)
videos.Squares.pictures, video.extraction.PIECE_FRAMES = Fatal(), 10
video.extraction.joblib.cpu_count = lambda: 1
extensions.add(videos)
video.extract([{str(path)!r}], Reading(estimator="squares"))
"""
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT / "tests").returncode == -9
    (piece,) = tmp_path.glob("data/skeljax/poses/*/1.npy")
    piece.write_bytes(piece.read_bytes()[:200])
    monkeypatch.setattr(extraction, "PIECE_FRAMES", 10)
    clip = read_clip(path, READING)
    assert len(Squares.pictures) == 30  # the damaged piece, and the last two
    np.testing.assert_allclose(middles(clip)[0, :, 0], 20 + np.arange(50), atol=0.6)


def test_a_damaged_video_is_named_and_the_others_are_kept(tmp_path):
    source = classes(tmp_path / "videos")
    (source / "high" / "bad.mp4").write_bytes((source / "high" / "0.mp4").read_bytes()[:900])
    with pytest.raises(UserError, match=r"high/bad\.mp4: is damaged"):
        open_dataset("custom", source, READING)
    assert len(Squares.pictures) == 60
    (source / "high" / "bad.mp4").unlink()
    dataset = open_dataset("custom", source, READING)
    assert (len(Squares.pictures), len(dataset.ids), dataset.classes) == (60, 6, ("high", "low"))
    assert dataset.estimator == video.identity(READING)


def test_an_index_cuts_a_zipped_video_by_seconds(tmp_path):
    videos.write(tmp_path / "all" / "a.mp4", videos.walk(60), 20)
    rows = "file,label,start_seconds,end_seconds,split\n"
    rows += "a.mp4,x,0,1,train\na.mp4,y,1,1.5,train\na.mp4,x,2,2.5,test\n"
    (tmp_path / "all" / "index.csv").write_text(rows)
    archive = shutil.make_archive(tmp_path / "zipped", "zip", tmp_path, "all")
    dataset = open_dataset("custom", archive, READING)
    (batch,) = dataset.fetch([dataset.test])
    np.testing.assert_allclose(batch.joints[0, 0, :10].mean(1)[:, 0], np.arange(60, 70), atol=0.6)
    assert (batch.length.tolist(), len(Squares.pictures)) == ([10], 60)


def test_videos_beside_their_poses_are_not_read_twice():
    poses = ["a/1.csv", "a/runDLC_resnet.csv", "a/x_keypoints", "a/anna.npy", "a/take_1.csv"]
    twins = {
        "a/1.mp4",
        "a/1_drawn.mp4",
        "a/run.avi",
        "a/x.mp4",
        "raw_videos/a/anna.mov",
        "videos/1.avi",
    }
    others = {"a/10.mp4", "a/1_2.mp4", "a/annabel.mp4", "b/1.mp4", "a/take.mp4", "videos/2.mp4"}
    others |= {"b/videos/1.mp4", "play video/1.mp4", "a/anna_fast.mp4"}
    assert video.beside_poses(twins | others, poses) == twins


@pytest.mark.parametrize(
    ("track", "message"),
    [
        (lambda _, pictures: [np.ones((1, 5, 3)) for _ in pictures], r"gave \(1, 5, 3\)"),
        (lambda _, pictures: [[] for _ in pictures][1:], "gave too few"),
    ],
)
def test_an_estimator_that_breaks_its_interface_is_told_so(tmp_path, monkeypatch, track, message):
    monkeypatch.setattr(Squares, "track", track)
    with pytest.raises(UserError, match=message):
        read_clip(videos.write(tmp_path / "a.mp4", videos.walk(3)), READING)


def test_settings_that_cannot_apply_are_refused(tmp_path):
    path = videos.write(tmp_path / "a.mp4", videos.walk(3))
    with pytest.raises(UserError, match=r"In 3-D, the estimator squares must give .*17, 4"):
        read_clip(path, dataclasses.replace(READING, dimensions=3))
    with pytest.raises(UserError, match=r"gone\.task: there is no such file of pose weights"):
        read_clip(path, Reading(pose_model="gone.task"))
    with pytest.raises(UserError, match=r"reading\.pose_people is for videos"):
        open_dataset("demo", None, Reading(pose_people=2))

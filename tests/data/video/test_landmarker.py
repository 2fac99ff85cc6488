"""MediaPipe itself. Its weights come from the reference data, or from a local server."""

import dataclasses
import functools
import http.server
import sys
import threading
import zipfile

import numpy as np
import pytest

from skeljax import pose
from skeljax.data import video
from skeljax.data.readers import read_clip
from skeljax.data.store import open_dataset
from skeljax.data.video import extraction
from skeljax.data.video.decoding import Video
from skeljax.errors import UserError
from skeljax.settings import Reading
from tests import videos
from tests.dataset_files import zipped


@pytest.fixture
def reading(shared):
    return Reading(pose_model=str(shared / "reference/pose_model/pose_landmarker_full.task"))


@pytest.fixture
def filmed(shared, tmp_path):
    """Gives the pictures of one of JHMDB's training videos."""

    def pictures(name, frames=6):
        with zipfile.ZipFile(shared / "datasets/jhmdb/six_classes.zip") as archive:
            (path := tmp_path / "real.avi").write_bytes(archive.read(f"train/{name}.avi"))
        return [frame.picture(320) for frame in Video.open(path).frames()][:frames]

    return pictures


@pytest.mark.reference
def test_a_phones_video_gives_the_upright_pose(tmp_path, reading, filmed):
    pictures = filmed("golf/00")
    upright = read_clip(videos.write(tmp_path / "a.mp4", pictures), reading)
    path = videos.write(tmp_path / "b.mp4", [np.rot90(each).copy() for each in pictures])
    videos.note_turn(path, 0, 1, -1, 0)
    assert np.median(abs(read_clip(path, reading).joints - upright.joints)) < 2  # pixels
    in_space = read_clip(path, dataclasses.replace(reading, dimensions=3))
    nose, heel = (upright.skeleton.joints.index(name) for name in ("nose", "left_heel"))
    assert 80 < upright.joints[0, 0, heel, 1] - upright.joints[0, 0, nose, 1] < 240
    assert 1 < in_space.joints[0, 0, heel, 1] - in_space.joints[0, 0, nose, 1] < 1.9  # metres


@pytest.mark.reference
@pytest.mark.parametrize("dimensions", [2, 3])
def test_poses_do_not_depend_on_the_video_before(
    tmp_path, monkeypatch, reading, filmed, dimensions
):
    reading = dataclasses.replace(reading, dimensions=dimensions)
    monkeypatch.setattr(extraction.joblib, "cpu_count", lambda: 1)
    paths = [videos.write(tmp_path / f"{n}.mp4", filmed(f"{n}/00")) for n in ("pullup", "golf")]
    video.extract(paths, reading)
    second = read_clip(paths[1], reading)
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "another"))
    assert read_clip(paths[1], reading).digest == second.digest


@pytest.mark.reference
def test_a_second_look_finds_somebody_dim_but_nobody_in_a_still_room(tmp_path, reading, filmed):
    pictures = filmed("sit/04", 29)
    clip = read_clip(videos.write(tmp_path / "dim.mkv", pictures, codec="ffv1"), reading)
    hips = np.median(clip.joints[0, :, 23:25].mean(1), 0)
    np.testing.assert_allclose(hips, (208, 125), atol=25)  # as seen on the picture
    with pytest.raises(UserError, match="holds no pose"):
        read_clip(videos.write(tmp_path / "still.mp4", filmed("jump/13", 1) * 8), reading)


@pytest.mark.reference
def test_a_dataset_of_videos_keeps_17_joints_unless_others_are_chosen(tmp_path, reading, filmed):
    for name in ("train/golf/00", "train/pullup/00", "test/golf/01"):
        videos.write(tmp_path / f"all/{name}.mp4", filmed(name.partition("/")[2], 2))

    def joints(**settings):
        chosen = dataclasses.replace(reading, **settings)
        return len(open_dataset("custom", tmp_path / "all", chosen).shape.skeleton)

    assert (joints(), joints(skeleton="mediapipe33"), joints(joints=("feet",))) == (17, 33, 6)


def test_weights_download_once(tmp_path, monkeypatch):
    (tmp_path / "site").mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "site")
    path = videos.write(tmp_path / "a.mp4", videos.walk(2))
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        monkeypatch.setenv("SKELJAX_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "*")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        with pytest.raises(UserError, match=r"could not be downloaded.* as --pose-model=FILE"):
            pose.main([str(path), f"--output={tmp_path}"])
        (served := tmp_path / "site/pose_landmarker_full.task").write_bytes(zipped({"a": b"b"}))
        name = video.identity(Reading())
        server.shutdown()
    assert name == video.identity(Reading()) == video.identity(Reading(pose_model=str(served)))
    with pytest.raises(UserError, match=r"full\.task: is not a \.task file of MediaPipe's"):
        read_clip(path, Reading())


@pytest.mark.parametrize("package", ["av", "mediapipe"])
def test_without_the_extra_the_error_says_what_to_install(tmp_path, monkeypatch, package):
    path = videos.write(tmp_path / "a.mp4", videos.walk(2))
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(UserError, match=r"pip install 'skeljax\[video\]'"):
        read_clip(path, Reading())  # and not that the weights are missing too


def test_without_a_library_of_the_system_the_error_says_what_to_install(tmp_path, monkeypatch):
    path = videos.write(tmp_path / "a.mp4", videos.walk(2))
    (tmp_path / "mediapipe.py").write_text("raise ImportError('libGL.so.1: cannot open')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "mediapipe", raising=False)
    with pytest.raises(UserError, match=r"libGL\.so\.1.*apt-get install libgl1"):
        read_clip(path, Reading(pose_model=str(path)))

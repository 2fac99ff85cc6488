"""`pose`, `predict`, `show` and `report` on videos."""

import dataclasses
import io
import json

import numpy as np
import pytest
from PIL import Image

from skeljax import pose, predict, report, show
from skeljax.core.scores import Scores
from skeljax.data.readers import read_clip
from skeljax.data.store import open_dataset
from skeljax.data.survey import survey
from skeljax.data.untrimmed import own
from skeljax.data.untrimmed.store import open_store
from skeljax.data.video.camera import Camera
from skeljax.data.video.decoding import Video
from skeljax.errors import UserError
from skeljax.inference.model import Model
from skeljax.recipes.config import load_config
from skeljax.recipes.resolution import resolve
from skeljax.settings import Reading
from skeljax.settings.spec import Trained
from skeljax.storage.workdir import WorkDirectory
from skeljax.training.results import record
from skeljax.training.trainer import identity
from tests import videos
from tests.inference import tiny
from tests.videos import Squares

READING = Reading(estimator="squares")


@pytest.fixture(scope="module")
def squares_model():
    spec, weights = tiny.trained()
    spec = dataclasses.replace(spec, reading=READING, estimator="circles (version 1)")
    return Model({"tiny": tiny.trained()._replace(spec=spec, weights=weights)}, [1.0])


@pytest.fixture
def model(squares_model, monkeypatch):
    monkeypatch.setattr(predict, "load_model", lambda path, **options: squares_model)
    return squares_model


def rows(capsys):
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


@pytest.mark.parametrize("people", [1, 2])
def test_saved_poses_read_back_as_the_video_does(tmp_path, people):
    places = [(), ((30, 30), (120, 60)), (None, (121, 60)), (), ((33, 30), (123, 60)), ()]
    path = videos.write(tmp_path / "a.mp4", [videos.picture(*each) for each in places], 25)
    options = ["--estimator=squares", f"--pose-people={people}", f"--output={tmp_path}/a.csv"]
    pose.main([str(path), *options])
    saved = read_clip(tmp_path / "a.csv", Reading())
    direct = read_clip(path, dataclasses.replace(READING, pose_people=people))
    assert saved.joints.shape == (people, 6, 17, 2)
    assert (saved.digest, saved.fps, saved.start) == (direct.digest, 25, 0)


def test_class_folders_of_videos_become_class_folders_of_poses(tmp_path, capsys):
    source, output = tmp_path / "videos", tmp_path / "poses"
    for y, name in enumerate(["train/a/1.mp4", "train/b/1.avi", "test/a/2.MOV"]):
        videos.write(source / name, videos.walk(9, 30 + 2 * y))
    videos.write(source / "test/b/nobody.mp4", [videos.picture()] * 3)
    (source / "test/b/bad.mp4").write_text("not a video")
    command = [str(source), "--estimator=squares", f"--output={output}"]
    with pytest.raises(SystemExit, match="1"):
        pose.main(command)
    out, err = capsys.readouterr()
    assert "4 of 5 videos" in out
    assert "bad.mp4: is damaged" in err and "nobody.mp4: Nobody was found" in err
    dataset = open_dataset("custom", output, Reading())
    assert (len(dataset.train), dataset.bodies[dataset.test].tolist()) == (2, [1, 0])

    (output / "train/a/1.csv").write_text("my corrections")
    with pytest.raises(SystemExit, match="1"):
        pose.main(command)
    assert "1.csv: exists, and holds something else" in capsys.readouterr().err
    assert (output / "train/a/1.csv").read_text() == "my corrections"
    assert len(Squares.pictures) == 30
    videos.write(source / "train/a/1.avi", videos.walk(2))
    with pytest.raises(UserError, match="would both be saved as"):
        pose.main(command)


def test_a_video_is_predicted_as_its_poses_are(model, tmp_path, capsys):
    path, bad = videos.write(tmp_path / "a.mp4", videos.walk(20)), tmp_path / "bad.mp4"
    bad.write_text("not a video")
    with pytest.raises(SystemExit, match="1"):
        predict.main(["--model=m", "--json", "--no-check", str(bad), str(path)])
    (row,) = rows(capsys)
    joints = videos.BODY + np.c_[20 + np.arange(20), [40] * 20][:, None]
    expected = model.predict(joints, np.full((20, 17), 0.9), check=False)
    assert row["top5"] == pytest.approx(expected.top(), abs=0.01)
    assert "found by squares" in row["notes"][0] and "trained on by circles" in row["notes"][0]


def test_a_camera_gives_a_files_windows_as_they_come_and_stores_nothing(model, tmp_path, capsys):
    path = videos.write(tmp_path / "a.mp4", videos.walk(64), 20)
    live = model.windows(Camera(path), check=False)
    assert next(live).end == 16 and len(Squares.pictures) < 24
    live.close()
    with pytest.raises(UserError, match="there is no camera or video at"):
        next(model.windows(Camera(tmp_path / "video0")))
    predict.main(["--model=m", "--json", "--no-check", "--stride=8", f"--camera={path}"])
    assert not list(tmp_path.glob("data/skeljax/poses/*"))
    printed, windows = rows(capsys), list(model.windows(path, stride=8, check=False))
    assert [row["end_seconds"] for row in printed] == pytest.approx(np.arange(16, 65, 8) / 20)
    assert [row["probability"] for row in printed] == pytest.approx(
        [window.probability for window in windows], abs=1e-5
    )


@pytest.mark.parametrize("labels", [[], ["--model=m"], ["--model=m", "--segments"]])
def test_show_draws_on_the_upright_video(model, tmp_path, labels):
    path = videos.write(tmp_path / "a.mp4", [videos.picture(), *videos.walk(19, 60)], 25)
    videos.note_turn(path, -1, 0, 0, 1)
    options = [*labels, "--no-check"] if labels else ["--estimator=squares"]
    show.main([str(path), f"--output={tmp_path}/drawn.mp4", *options])
    drawn = Video.open(tmp_path / "drawn.mp4")
    pictures = [frame.picture(1000) for frame in drawn.frames()]
    assert (len(pictures), drawn.fps, pictures[0].shape) == (20, 25, (96, 160, 3))
    # The squares have no blue, but bones and letters do.
    assert videos.centre(pictures[0][30:], 2) is None
    np.testing.assert_allclose(videos.centre(pictures[-1][30:], 2), (160 - 38, 30), atol=5)
    assert (videos.centre(pictures[-1][:30], 2) is not None) == bool(labels)
    with pytest.raises(UserError, match="that is the video itself"):
        show.main([str(path), f"--output={path}", *options])


def test_a_report_shows_a_videos_frames_only_if_asked(tmp_path):
    videos.write(tmp_path / "all" / "a.mp4", videos.walk(90), 10)
    index, workdir = tmp_path / "all" / "index.csv", WorkDirectory(tmp_path / "run")
    index.write_text(
        "file,label,start,end,split\na.mp4,x,0,20,train\na.mp4,y,30,50,train\na.mp4,x,70,75,test\n"
    )
    recipe = resolve(load_config("configs/stgcn.py:custom", {"reading.estimator": "squares"}))
    dataset, (spec, weights) = open_dataset("custom", index, recipe.reading), tiny.trained()
    workdir.begin(recipe, identity(dataset), index, dataset.shape.skeleton)
    spec = dataclasses.replace(spec, **survey(dataset, recipe.reading))
    name = recipe.runs[0].name
    workdir.run(name).save_model(Trained(spec, weights))
    wrong = Scores(dataset.ids[2:], np.array([0]), np.array([[0.2, 0.8]]), dataset.classes)
    record(workdir, recipe, {name: wrong}, dataset)

    def mistake(*options):
        report.main([f"--workdir={workdir.path}", *options])
        return Image.open(io.BytesIO((workdir.path / "figures/mistake-1.gif").read_bytes()))

    filmed = mistake("--frames")
    assert (filmed.n_frames, filmed.size) == (5, (160, 96))
    first = np.array(filmed.convert("RGB"))
    np.testing.assert_allclose(videos.centre(first, 2), (20 + 70, 40), atol=5)
    assert np.median(mistake().convert("L")) == 255  # on white, and not on the black video


def test_recordings_may_be_videos(tmp_path):
    for name, y in [("a", 30), ("b", 60)]:
        videos.write(tmp_path / "all" / f"{name}.mp4", videos.walk(40, y), 20)
    rows = "file,label,start_seconds,end_seconds\na.mp4,x,0.5,1\nb.mp4,x,1,2\n"
    (tmp_path / "all" / "index.csv").write_text(rows)
    store = open_store(own.corpus(tmp_path / "all", READING), READING, [])
    assert [tuple(track.events[0])[:2] for track in store.tracks] == [(10, 20), (20, 40)]
    assert store.estimator.startswith("squares")
